// Runs the Python engine as a child process, restarts it when it fails, and sends it questions.
//
// Each question is one line of JSON on the engine's stdin, and each answer is one on its stdout:
//
//   → {"id": 7, "kind": "step", "sessionId": "s1", "expiresAt": 1798620981624, …}
//   ← {"id": 7, "answer": {"handled": true}}
//
// A question that gets no answer in time resolves to undefined, so dsh never waits for long.
import childProcess from 'node:child_process'
import crypto from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { attempt, errorText, readLaunch, sharedDir } from './common.mjs'

/** @import { Launch } from './common.mjs' */

/**
 * @typedef {{ sessionId?: string, [field: string]: unknown }} Question
 */

/** The same number as in ctxtray/connection/presence.py. */
const PROTOCOL = 3
/** How long an ordinary step waits for the engine. */
export const STEP_TIMEOUT_MS = 1500
/** How long any other question waits. */
export const LONG_TIMEOUT_MS = 10_000
/** How long past its deadline an answer may be before the engine counts as hung. */
const HUNG_MS = 20_000
/** The pause before a restart doubles with each failure, between these limits. */
const FIRST_RETRY_MS = 250
const MAX_RETRY_MS = 30_000
/** How long an engine must run before we trust that it is not crashing in a loop. */
const STABLE_MS = 10_000
const MAX_STDERR_LENGTH = 2000

/** The engine's process, and the questions that wait for its answers. */
export class Engine {
  /** @type {import('node:child_process').ChildProcessWithoutNullStreams | undefined} */
  #child
  /**
   * What to call with the answer to each open question, by the question's id.
   * @type {Map<number, (answer: any) => void>}
   */
  #waiting = new Map()
  /**
   * The session id of each unanswered question that is past its deadline, by the question's id.
   * @type {Map<number, string | undefined>}
   */
  #overdue = new Map()
  /** @type {Promise<void> | undefined} */
  #starting
  /** @type {NodeJS.Timeout | undefined} */
  #retryTimer
  #retryMs = FIRST_RETRY_MS
  #lastId = 0
  #ready = false
  /**
   * Why the last engine ended. It is undefined once a new one is ready.
   * @type {string | undefined}
   */
  #fault

  /**
   * @param {string} home
   * @param {string} profile
   * @param {() => Promise<void>} wake Has the engine look for work. It is called after a start, and
   *   after a missed deadline.
   */
  constructor(home, profile, wake) {
    this.home = home
    this.profile = profile
    this.wake = wake
  }

  get ready() {
    return this.#ready
  }

  get fault() {
    return this.#fault
  }

  /** Wait for an engine that is starting, unless the last one failed. */
  async waitForStart() {
    if (!this.#ready && !this.#fault) await this.#starting
  }

  /**
   * Return whether this question should be sent now.
   *
   * While an answer about a session is overdue, its steps go on without asking. Tool calls and
   * commands are still sent, since a note or a checkpoint would otherwise be lost.
   * @param {string} kind
   * @param {string} [sessionId]
   */
  accepts(kind, sessionId) {
    if (!this.#ready) return false
    if (['tool', 'execute', 'command'].includes(kind)) return true
    return ![...this.#overdue.values()].includes(sessionId)
  }

  /** Start a new engine, in place of any that runs. */
  start() {
    this.#starting = this.#start()
    return this.#starting
  }

  async #start() {
    this.stop()
    try {
      this.#spawn(readLaunch())
    } catch (error) {
      this.#fail(errorText(error))
      return
    }
    const child = this.#child
    const hello = { protocol: PROTOCOL, profile: this.profile, fault: this.#fault }
    const greeted = await this.#send('hello', hello, LONG_TIMEOUT_MS)
    if (child !== this.#child) return // it has ended or been replaced meanwhile
    if (!greeted) {
      this.#fail('it did not start in time')
      return
    }
    this.#ready = true
    this.#fault = undefined
    setTimeout(() => {
      if (child === this.#child) this.#retryMs = FIRST_RETRY_MS
    }, STABLE_MS).unref()
    await this.wake()
  }

  /** Ask a healthy engine to exit, or kill any other. Open questions resolve to undefined. */
  stop() {
    clearTimeout(this.#retryTimer)
    if (this.#ready && this.#overdue.size === 0) this.#child?.stdin.end()
    else this.#child?.kill('SIGKILL')
    this.#child = undefined
    this.#ready = false
    for (const resolve of this.#waiting.values()) resolve(undefined)
    this.#overdue.clear()
  }

  /**
   * Ask a question. The answer is undefined if the engine is missing, dead or slow.
   * @param {string} kind
   * @param {Question} question
   * @param {number} timeoutMs
   * @returns {Promise<any>}
   */
  async ask(kind, question, timeoutMs) {
    if (!this.accepts(kind, question.sessionId)) return undefined
    return this.#send(kind, question, timeoutMs)
  }

  /**
   * Write a question to the engine, and return the promise of its answer.
   * @param {string} kind
   * @param {Question} question
   * @param {number} timeoutMs
   */
  #send(kind, question, timeoutMs) {
    this.#lastId += 1
    const id = this.#lastId
    const line = JSON.stringify({ ...question, id, kind, expiresAt: Date.now() + timeoutMs })
    return new Promise((resolve) => {
      // If dsh itself was busy, the answer may already be in the pipe. Node reads that before it
      // runs the `setImmediate` callback.
      const timer = setTimeout(() => {
        setImmediate(() => this.#onTimeout(id, kind, question.sessionId))
      }, timeoutMs)
      this.#waiting.set(id, (answer) => {
        clearTimeout(timer)
        this.#waiting.delete(id)
        resolve(answer)
      })
      this.#child?.stdin.write(`${line}\n`)
    })
  }

  /**
   * Stop waiting for an answer.
   *
   * A slow answer about one session is no reason to restart the engine. We send a wake instead,
   * which concerns no session, and restart the engine only if that goes unanswered too.
   * @param {number} id
   * @param {string} kind
   * @param {string} [sessionId]
   */
  #onTimeout(id, kind, sessionId) {
    const resolve = this.#waiting.get(id)
    if (!resolve) return
    if (kind !== 'tool' && kind !== 'page') this.#overdue.set(id, sessionId)
    resolve(undefined)
    if (sessionId) {
      this.wake()
      return
    }
    setTimeout(() => {
      if (this.#overdue.has(id)) this.#fail('it stopped answering')
    }, HUNG_MS).unref()
  }

  /**
   * Start the process, and listen to its output and for its end.
   * @param {Launch} launch
   */
  #spawn({ command, env }) {
    const [program, ...args] = command
    const options = { cwd: this.home, env: { ...process.env, ...env }, windowsHide: true }
    const child = childProcess.spawn(program, [...args, this.home], options)
    this.#child = child

    // The engine never keeps dsh from exiting.
    child.unref()
    for (const stream of [child.stdin, child.stdout, child.stderr]) {
      stream.on('error', () => {}) // `close` reports it
      Reflect.get(stream, 'unref')?.call(stream)
    }

    let partialLine = ''
    child.stdout.setEncoding('utf8').on('data', (text) => {
      const lines = (partialLine + text).split('\n')
      partialLine = lines.pop() ?? ''
      for (const line of lines) this.#receive(line)
    })

    let errorOutput = ''
    child.stderr.setEncoding('utf8').on('data', (text) => {
      errorOutput = (errorOutput + text).slice(-MAX_STDERR_LENGTH)
    })
    child.on('error', (error) => {
      if (child === this.#child) this.#fail(errorText(error))
    })
    child.on('close', (code, signal) => {
      if (child !== this.#child) return
      const ending = signal ?? `code ${code}`
      const lastLine = errorOutput.trim().split('\n').at(-1)
      this.#fail(errorText(`it ended with ${ending} ${lastLine}`.trim()))
    })
  }

  /**
   * Pass one line of the engine's output to the question that it answers.
   * @param {string} line
   */
  #receive(line) {
    const message = attempt(() => JSON.parse(line))
    if (!message) return
    const resolve = this.#waiting.get(message.id)
    if (resolve) resolve(message.answer ?? undefined)
    const wasOverdue = this.#overdue.delete(message.id)
    if (wasOverdue) this.wake() // a late answer is dropped, so any work in it is still to do
  }

  /**
   * Stop a failed engine, and start another after a pause.
   * @param {string} cause
   */
  #fail(cause) {
    // An engine that was running gets one silent restart, since dsh itself may be shutting down.
    if (!this.#ready) attempt(() => this.#recordFault(cause))
    this.#fault = cause
    this.stop()
    this.#retryTimer = setTimeout(() => this.start(), this.#retryMs).unref()
    this.#retryMs = Math.min(2 * this.#retryMs, MAX_RETRY_MS)
  }

  /**
   * Tell the tray and `ctxtray doctor` why the engine does not start.
   * @param {string} message
   */
  #recordFault(message) {
    const file = path.join(sharedDir, 'bridge-fault.json')
    if (message === this.#fault && fs.existsSync(file)) return
    const temporary = path.join(sharedDir, `.${crypto.randomUUID()}.tmp`)
    const fault = { version: 1, time: Date.now(), message }
    fs.writeFileSync(temporary, JSON.stringify(fault), { mode: 0o600 })
    fs.renameSync(temporary, file)
  }
}
