// Starting the Python engine, keeping it alive, and asking it questions.
import childProcess from 'node:child_process'
import crypto from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { attempt, describe, readLaunch, shared } from './common.mjs'

/** @import { Launch } from './common.mjs' */

/**
 * @typedef {{ sessionId?: string, [field: string]: unknown }} Question
 */

/** The same number as in ctxtray/connection/presence.py. */
const PROTOCOL = 3
/** How long an ordinary step waits for the engine. */
export const STEP_MS = 1500
/** How long any other question waits. */
export const LONG_MS = 10_000
/** How long after that a silent engine counts as hung. */
const HUNG_MS = 20_000
export const TICK_MS = 30_000
const FIRST_RETRY_MS = 250

/** The engine's process: one JSON line for each question, and one for each answer. */
export class Engine {
  /** @type {import('node:child_process').ChildProcessWithoutNullStreams | undefined} */
  #child
  /**
   * What to call with the answer to each open question, by the question's id.
   * @type {Map<number, (answer: any) => void>}
   */
  #waiting = new Map()
  /**
   * The session of each question that is past its deadline, by the question's id.
   * @type {Map<number, string | undefined>}
   */
  #overdue = new Map()
  /** @type {Promise<void> | undefined} */
  #starting
  /** @type {NodeJS.Timeout | undefined} */
  #retry
  #retryMs = FIRST_RETRY_MS
  #lastId = 0
  #ready = false
  /**
   * What ended the last engine, until a new one is ready.
   * @type {string | undefined}
   */
  #fault

  /**
   * @param {string} home
   * @param {string} profile
   * @param {() => Promise<void>} wake Called when the engine has started, or was late.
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
  async started() {
    if (!this.#ready && !this.#fault) await this.#starting
  }

  /**
   * Return whether the engine takes this question now.
   *
   * A step never queues behind its session's late answer. A tool call or a command does, or a note
   * or a checkpoint would be lost.
   * @param {string} kind
   * @param {string} [sessionId]
   */
  takes(kind, sessionId) {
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
      this.#lost(describe(error))
      return
    }
    const child = this.#child
    const hello = { protocol: PROTOCOL, profile: this.profile, fault: this.#fault }
    const greeted = await this.#send('hello', hello, LONG_MS)
    if (child !== this.#child) return // it has ended or been replaced meanwhile
    if (!greeted) {
      this.#lost('it did not start in time')
      return
    }
    this.#ready = true
    this.#fault = undefined
    setTimeout(() => {
      // It has lasted, so it is not crashing in a loop.
      if (child === this.#child) this.#retryMs = FIRST_RETRY_MS
    }, LONG_MS).unref()
    await this.wake()
  }

  /** Let a healthy engine finish, or kill any other. Open questions get no answer. */
  stop() {
    clearTimeout(this.#retry)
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
    if (!this.takes(kind, question.sessionId)) return undefined
    return this.#send(kind, question, timeoutMs)
  }

  /**
   * @param {string} kind
   * @param {Question} question
   * @param {number} timeoutMs
   */
  #send(kind, question, timeoutMs) {
    this.#lastId += 1
    const id = this.#lastId
    const line = JSON.stringify({ ...question, id, kind, expiresAt: Date.now() + timeoutMs })
    return new Promise((resolve) => {
      // If dsh itself was busy, the answer may be in the pipe, which is read before immediates run.
      const timer = setTimeout(() => {
        setImmediate(() => this.#giveUp(id, kind, question.sessionId))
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
   * One session's trouble is no reason to restart the engine. It leads to a wake, which is about no
   * session, and only if that is late too does the engine hang.
   * @param {number} id
   * @param {string} kind
   * @param {string} [sessionId]
   */
  #giveUp(id, kind, sessionId) {
    const resolve = this.#waiting.get(id)
    if (!resolve) return
    if (kind !== 'tool' && kind !== 'page') this.#overdue.set(id, sessionId)
    resolve(undefined)
    if (sessionId) {
      this.wake()
      return
    }
    setTimeout(() => {
      if (this.#overdue.has(id)) this.#lost('it stopped answering')
    }, HUNG_MS).unref()
  }

  /** @param {Launch} launch */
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

    let unread = ''
    child.stdout.setEncoding('utf8').on('data', (text) => {
      const lines = (unread + text).split('\n')
      unread = lines.pop() ?? ''
      for (const line of lines) this.#receive(line)
    })

    let errorOutput = ''
    child.stderr.setEncoding('utf8').on('data', (text) => {
      errorOutput = (errorOutput + text).slice(-2000)
    })
    child.on('error', (error) => {
      if (child === this.#child) this.#lost(describe(error))
    })
    child.on('close', (code, signal) => {
      if (child !== this.#child) return
      const ending = signal ?? `code ${code}`
      const lastLine = errorOutput.trim().split('\n').at(-1)
      this.#lost(describe(`it ended with ${ending} ${lastLine}`.trim()))
    })
  }

  /** @param {string} line */
  #receive(line) {
    const message = attempt(() => JSON.parse(line))
    if (!message) return
    const resolve = this.#waiting.get(message.id)
    if (resolve) resolve(message.answer ?? undefined)
    const wasOverdue = this.#overdue.delete(message.id)
    if (wasOverdue) this.wake() // the late answer is dropped, so look again
  }

  /**
   * Give the engine up, and start another after a pause that grows with each failure.
   * @param {string} cause
   */
  #lost(cause) {
    // An engine that was running gets one silent restart, since dsh itself may be shutting down.
    if (!this.#ready) attempt(() => this.#recordFault(cause))
    this.#fault = cause
    this.stop()
    this.#retry = setTimeout(() => this.start(), this.#retryMs).unref()
    this.#retryMs = Math.min(2 * this.#retryMs, TICK_MS)
  }

  /**
   * Tell the tray and `ctxtray doctor` why the engine does not start.
   * @param {string} message
   */
  #recordFault(message) {
    const file = path.join(shared, 'bridge-fault.json')
    if (message === this.#fault && fs.existsSync(file)) return
    const draft = path.join(shared, `.${crypto.randomUUID()}.tmp`)
    const fault = { version: 1, time: Date.now(), message }
    fs.writeFileSync(draft, JSON.stringify(fault), { mode: 0o600 })
    fs.renameSync(draft, file)
  }
}
