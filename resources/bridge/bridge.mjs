// Context Tray's bridge, a dsh plugin. It forwards hooks, tools and commands to the Python engine,
// and appends the events that the engine asks for. It decides nothing, and whatever goes wrong
// here, dsh carries on without us.
//
// `Engine` keeps the engine's process alive, `commitCut` and `commitTrim` write to a session,
// `HostCompaction` holds dsh's own summary back, `Keeps` puts the keeps into each request,
// `Page` loads our part of dsh's page, `Continuer` makes new sessions, and `Bridge` ties them to
// dsh's hooks. The questions and answers are described in ctxtray/engine/protocol.py.
import { spawn } from 'node:child_process'
import { createHash, randomUUID } from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'

/**
 * dsh's objects have no published types here. They are checked at run time, before any write.
 * @typedef {any} Dsh
 * @typedef {{ command: string[], env: Record<string, string>, configDir: string }} Launch
 * @typedef {{ sessionId?: string, [field: string]: unknown }} Question
 * @typedef {{
 *   id: string, trigger: string, seq: number, version: number, turn: number | null,
 *   seqs: number[], anchor: object, account: string, resend: number[],
 * }} Cut
 * @typedef {{
 *   mark: string, seq: number, version: number, stubs: { seq: number, text: string }[],
 * }} Trim
 * @typedef {{
 *   cut?: Cut, trim?: Trim, handled?: boolean, recheck?: boolean, retry?: boolean,
 *   messages?: object[], followup?: object, resumeGoal?: boolean, reply?: unknown,
 *   failed?: boolean, late?: boolean, keeps?: { text?: string, notice?: object, toldAt?: number },
 * }} Directive
 * @typedef {{
 *   tools: { name: string, description: string, parameters: object, output: object }[],
 *   commands: { name: string, description: string }[],
 *   skills: { name: string, description: string, content: string }[],
 * }} Offer
 * @typedef {{ mode: string, policy: string, preset?: string | null }} Permissions
 * @typedef {{
 *   sessionId: string, cwd: string, earlierId: string, preset: string | null,
 *   model: { provider: string, model: string } | null, permissions: Permissions | null,
 *   title: string, openings: Record<number, { id: string }>, reply: string,
 * }} ContinueOrder
 */

export const name = 'ctxtray'
export const inject = ['agents', 'sessions']

/** The same number as in ctxtray/connection/presence.py. */
const PROTOCOL = 3
/** How long an ordinary step waits for the engine. */
const STEP_MS = 1500
/** How long any other question waits. */
const LONG_MS = 10_000
/** How long after that a silent engine counts as hung. */
const HUNG_MS = 20_000
const TICK_MS = 30_000
const FIRST_RETRY_MS = 250
/** How often one hook is asked about, with a cut or a trim in between. */
const ROUNDS = 8
const KEPT_COMMANDS = 8
/** The engine hears of a call with these words before it runs. No other call waits for it. */
const MAY_REPLACE_CHECKPOINT = /checkpoint|handoff/i
const DOWN =
  "Context Tray's engine is not answering. Carry on without it; `ctxtray doctor` names the cause."
const DISAGREES = "dsh's own view of the window differs from the log's; nothing was written"

/** The folder of all that we share with the tray. It holds this file, or a copy of it. */
let shared = path.dirname(fileURLToPath(import.meta.url))

/**
 * Return an error's message, shortened.
 * @param {unknown} error
 */
function describe(error) {
  return String(error instanceof Error ? error.message : error).slice(0, 300)
}

/**
 * Return what the action returns, or undefined if it throws.
 * @template T
 * @param {() => T} action
 * @returns {T | undefined}
 */
function attempt(action) {
  try {
    return action()
  } catch {
    return undefined
  }
}

/**
 * Return whether the agent is not running and has nothing queued.
 * @param {Dsh} agent
 */
function isIdle(agent) {
  return agent.status === 'idle' && !agent.inbox.hasPending
}

/**
 * Read how the engine is started.
 * @returns {Launch}
 */
function readLaunch() {
  return JSON.parse(fs.readFileSync(path.join(shared, 'engine.json'), 'utf8'))
}

/**
 * Return dsh's home, and point `shared` into it. It need not be the folder above this file: Node
 * resolves links in our path, and a copied home loads the original's bridge until it is mended.
 * @param {Dsh} ctx
 * @returns {string}
 */
function adoptHome(ctx) {
  const home = attempt(() => ctx.get('dshHomePath')())
  const isConnected = attempt(() => fs.existsSync(path.join(home, name, 'engine.json')))
  if (!isConnected) return path.dirname(shared)
  shared = fs.realpathSync(path.join(home, name))
  return home
}

/**
 * Return which dsh this is and where it keeps its sessions, once it has a store.
 * @param {Dsh} ctx
 */
function factsOf(ctx) {
  const store = ctx.get('sessionPersistence')
  if (!store) return undefined
  const manifest = attempt(() =>
    JSON.parse(fs.readFileSync(ctx.get('profileContext').installAnchor, 'utf8')),
  )
  /** @param {unknown} value */
  const text = (value) => (typeof value === 'string' ? value : undefined)
  return {
    dshVersion: text(manifest?.version),
    store: text(store.name),
    sessionRoot: text(store.root),
  }
}

/** The engine's process: one JSON line for each question, and one for each answer. */
class Engine {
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
    const child = spawn(program, [...args, this.home], options)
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
    const draft = path.join(shared, `.${randomUUID()}.tmp`)
    const fault = { version: 1, time: Date.now(), message }
    fs.writeFileSync(draft, JSON.stringify(fault), { mode: 0o600 })
    fs.renameSync(draft, file)
  }
}

/**
 * Read logged events by seq. dsh has deprecated `eventAt` for a service that some profiles lack.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {number[]} seqs
 * @returns {Promise<Dsh[]>}
 */
function readEvents(ctx, session, seqs) {
  /** @param {number} seq */
  const query = async (seq) => {
    const found = await ctx.get('sessionQuery').readEvent({ sessionId: session.header.id, seq })
    return found.target
  }
  return Promise.all(seqs.map((seq) => session.eventAt?.(seq) ?? query(seq)))
}

/**
 * Return the messages that the model sees, each with the tokens that dsh's meter will take off.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @returns {{ seq: number, tokens: number }[]}
 */
function meteredSurface(ctx, session) {
  const { nodes } = ctx.get('tokenMeter').measure(session)
  return nodes.map((/** @type {Dsh} */ node) => ({
    seq: node.seq,
    tokens: node.heuristicTokens ?? node.tokens,
  }))
}

/**
 * Replace tool results as dsh's own pruner does. Outside an open turn this would ruin the session.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Trim} trim
 * @param {Dsh[]} originals The events that the trim's stubs replace.
 */
function commitTrim(ctx, session, { version, stubs }, originals) {
  const tokensAt = new Map(meteredSurface(ctx, session).map(({ seq, tokens }) => [seq, tokens]))
  const agrees = originals.every(
    ({ type, seq }) => type === 'tool/result' && Number.isSafeInteger(tokensAt.get(seq)),
  )
  if (!agrees || session.header.version !== version) throw new Error(DISAGREES)
  for (const [index, { seq, text }] of stubs.entries()) {
    const { data } = originals[index]
    const stub = [{ type: 'text', text }]
    // Before format 4, a result's content is wrapped in one more block.
    const content = version < 4 ? [{ ...data.message.content[0], content: stub }] : stub
    session.append('compaction/prune', {
      shadowedRange: { start: seq, end: seq },
      shadowedSeqs: [seq],
      shadowedTokenCount: tokensAt.get(seq),
    })
    const replacing = {
      surfaceOp: { op: 'replace', startSeq: seq, endSeq: seq },
      sourceEventSeqs: [seq],
    }
    session.append('tool/result', { ...data, message: { ...data.message, content } }, replacing)
  }
}

/**
 * Append dsh's four compaction events. All is checked before the first, and the last always comes.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Cut} cut
 * @param {Dsh[]} resent The events to append again after the cut.
 */
function commitCut(ctx, session, cut, resent) {
  const { id: compactionId, turn, seqs } = cut
  const start = seqs[0]
  const end = seqs.at(-1)
  const surface = meteredSurface(ctx, session)
  const first = surface.findIndex((node) => node.seq === start)
  const nodes = surface.slice(first, first + seqs.length)
  const shadowedTokenCount = nodes.reduce((sum, node) => sum + node.tokens, 0)
  const agrees =
    first >= 0 &&
    seqs.every((seq, index) => seq === nodes[index]?.seq) &&
    session.header.version === cut.version &&
    Number.isSafeInteger(shadowedTokenCount)
  if (!agrees) throw new Error(DISAGREES)

  const opened = session.append('compaction/start', { compactionId, turn })
  try {
    const summary = session.append('compaction/summary', {
      compactionId,
      summary: [{ type: 'text', text: cut.account }],
      shadowedRange: { start, end },
      shadowedSeqs: seqs,
      shadowedTokenCount,
      provider: name,
      model: 'none',
    })
    session.append('user/message', cut.anchor, {
      surfaceOp: { op: 'replace', startSeq: start, endSeq: end },
      sourceEventSeqs: [opened.seq, summary.seq, ...seqs],
    })
    session.append('compaction/end', { compactionId, turn })
  } catch (error) {
    session.append('compaction/end', { compactionId, turn, error: describe(error) || 'failed' })
    throw error
  }
  for (const { data } of resent) {
    session.append('user/message', { ...data, id: randomUUID() }, { surfaceOp: 'append' })
  }
}

/**
 * Make a trim, unless the session has moved on since the engine planned it.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Trim} trim
 */
async function makeTrim(ctx, session, trim) {
  const seqs = trim.stubs.map((stub) => stub.seq)
  const originals = await readEvents(ctx, session, seqs)
  if (session.seq === trim.seq) commitTrim(ctx, session, trim, originals)
}

/**
 * Make a cut and return true, unless the session has moved on since the engine planned it.
 * @param {Dsh} ctx
 * @param {Dsh} agent
 * @param {Cut} cut
 */
async function makeCut(ctx, agent, cut) {
  const { session } = agent
  const resent = await readEvents(ctx, session, cut.resend)
  if (session.seq !== cut.seq) return false
  if (cut.turn !== null) {
    commitCut(ctx, session, cut, resent)
    return true
  }
  if (agent.status !== 'idle') return false
  // Between turns, maintenance keeps /compact and the next prompt out. It runs its job at once.
  await agent.runMaintenance(async () => commitCut(ctx, session, cut, resent))
  return true
}

/** dsh's own automatic summary. It stands down only for a step that the engine has handled. */
class HostCompaction {
  /**
   * The agents whose current step the engine has handled.
   * @type {WeakSet<object>}
   */
  handled = new WeakSet()
  /**
   * Each wrapper that we have put on a service, with its place.
   * @type {Map<Function, [service: Dsh, method: string]>}
   */
  #wrappers = new Map()

  /** @param {(agent: Dsh, config: Dsh, signal: AbortSignal) => Promise<boolean>} handlesSwitch */
  constructor(handlesSwitch) {
    this.handlesSwitch = handlesSwitch
  }

  /**
   * Wrap this agent's compaction service. Return its terms, and whether it can be held back.
   * @param {Dsh} ctx
   * @param {Dsh} agent
   */
  attach(ctx, agent) {
    const found = ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction')
    if (!found) return { auto: false }
    const service = found[Symbol.for('cordis.original')] ?? found
    const yields = this.#wrap(service, 'compactIfNeeded', (agent) => this.handled.has(agent))
    // After dsh 0.2.1 a model switch goes straight to this method, perhaps before our listener.
    this.#wrap(service, 'compactPressure', (agent, header, signal, isSwitch) => {
      if (isSwitch !== true) return false
      return this.handlesSwitch(agent, header?.config, signal)
    })
    const config = service.config ?? {}
    return {
      auto: config.auto,
      thresholdRatio: config.thresholdRatio,
      headroomTokens: config.headroomTokens,
      retainRatio: config.retainRatio,
      retainTokens: config.retainTokens,
      modelPolicies: config.modelPolicies,
      yields,
    }
  }

  /** Take our wrappers off. */
  restore() {
    for (const [wrapper, [service, method]] of this.#wrappers) {
      if (service[method] === wrapper) delete service[method]
    }
  }

  /**
   * Have a method do nothing for the calls that `holdsBack` chooses. Return whether that worked.
   * @param {Dsh} service
   * @param {string} method
   * @param {(...call: Dsh[]) => boolean | Promise<boolean>} holdsBack
   */
  #wrap(service, method, holdsBack) {
    const original = service[method]
    if (typeof original === 'function' && !Object.hasOwn(service, method)) {
      /**
       * @this {Dsh}
       * @param {Dsh[]} call
       */
      async function wrapper(...call) {
        const heldBack = await holdsBack(...call)
        return heldBack ? null : original.apply(this, call)
      }
      const wrapped = Reflect.set(service, method, wrapper)
      if (wrapped) this.#wrappers.set(wrapper, [service, method])
    }
    return this.#wrappers.has(service[method])
  }
}

/**
 * Our part of dsh's page, which `ctxtray connect` puts in a folder named by the hash of its files.
 *
 * A broken part would blank the page or stop dsh from starting. So it has no row in the patch file,
 * and we load it only when it is whole, into a series of dsh that it has been run on.
 */
class Page {
  static ROW = 'ctxtray-page'
  static SERIES = '0.2.'
  static FILES = ['client.js', 'host.mjs', 'package.json']
  /** @type {string | undefined} */
  #folder
  /** @type {Dsh} */
  #entry
  #loading = Promise.resolve()
  #onChange = () => this.engine.wake()

  /**
   * @param {Dsh} ctx
   * @param {Engine} engine
   */
  constructor(ctx, engine) {
    this.ctx = ctx
    this.engine = engine
  }

  /** Return the page's address while our part is in it. It never holds dsh's token. */
  address() {
    if (!this.#entry) return undefined
    const url = attempt(() => new URL(this.ctx.get('webApp').getAdvertisedUrl()))
    return url && url.origin + url.pathname
  }

  /**
   * Pass a question from the page to the engine, and return its view or why there is none.
   * @param {Question} question
   */
  async answer(question) {
    const timeoutMs = question.action === 'view' ? STEP_MS : LONG_MS
    const answer = await this.engine.ask('page', question, timeoutMs)
    return answer?.phase ? { view: answer } : { cause: answer?.reply ?? this.engine.fault }
  }

  /** Load the part that is installed now, in place of any other. */
  update() {
    const hasPage = this.ctx.get('clientModules') && this.ctx.get('webApp')
    const fits = hasPage && factsOf(this.ctx)?.dshVersion?.startsWith(Page.SERIES)
    this.load(fits ? attempt(() => fs.readdirSync(shared).find(Page.#isWhole)) : undefined)
  }

  /** @param {string | undefined} folder The part to load, or undefined for none. */
  load(folder) {
    if (folder === this.#folder) return
    // dsh would serve a script that is damaged later. Polling holds no file open, as Windows needs.
    const script = (/** @type {string} */ part) => path.join(shared, part, 'client.js')
    if (this.#folder) fs.unwatchFile(script(this.#folder), this.#onChange)
    if (folder) fs.watchFile(script(folder), { persistent: false, interval: 500 }, this.#onChange)
    this.#folder = folder
    this.#loading = this.#loading.then(() => this.#replace(folder)).catch(() => {})
  }

  /** @param {string | undefined} folder */
  async #replace(folder) {
    const { loader } = this
    const old = loader.store[Page.ROW]
    // In an upgrade, the row may be the last bridge's still, or the next one's already.
    if (old && (folder || old === this.#entry)) {
      const disposal = old.fiber?.dispose()
      loader.remove(Page.ROW)
      await disposal
    }
    this.#entry = undefined
    if (folder) {
      const plugin = pathToFileURL(path.join(shared, folder, 'host.mjs')).href
      await loader.create({ id: Page.ROW, name: plugin })
      this.#entry = loader.store[Page.ROW]
    }
    this.engine.wake()
  }

  /** The root's, since our own context is gone by the time that we unload the part. */
  get loader() {
    return this.ctx.root.get('loader')
  }

  /** @param {string} folder */
  static #isWhole(folder) {
    if (!folder.startsWith('page-')) return false
    const read = (/** @type {string} */ file) => fs.readFileSync(path.join(shared, folder, file))
    const content = attempt(() => Buffer.concat(Page.FILES.map(read))) ?? ''
    return folder === `page-${createHash('sha256').update(content).digest('hex').slice(0, 12)}`
  }
}

/** Makes the sessions that continue others. Each step is skipped if it was done before a crash. */
class Continuer {
  /** How the id of the message that opens such a session begins, as in ctxtray/logs/events.py. */
  static OPENING = 'ctxtray-continues-v1:'
  /** How long the engine may take to read the old sessions. */
  static READ_MS = 300_000
  /** @type {Permissions} */
  static NARROWEST = { mode: 'read-only', policy: 'ask' }
  /** @type {ContinueOrder | undefined} */
  #order
  #running = Promise.resolve()
  /**
   * The sessions whose next request we answer in the model's place.
   * @type {Set<string>}
   */
  #answering = new Set()

  /**
   * @param {Dsh} ctx
   * @param {Engine} engine
   */
  constructor(ctx, engine) {
    this.ctx = ctx
    this.engine = engine
  }

  listen() {
    const { ctx } = this
    ctx.on('agent/pre-step', this.#beforeStep.bind(this), { prepend: true })
    /**
     * @param {Dsh} request
     * @param {() => Dsh} next
     */
    const stream = (request, next) => {
      const isOurs = this.#answering.delete(request.sessionId)
      return isOurs ? this.#reply() : next()
    }
    ctx.on('llm/stream', stream, { prepend: true })
  }

  /** Carry out the oldest waiting command, after any that is under way. Its receipt wakes us. */
  run() {
    this.#running = this.#running.then(() => this.#run()).catch(() => {})
  }

  async #run() {
    await this.ctx.get('loader')?.await() // a model that is not loaded yet is not missing
    // The engine reads the old permissions from the log, and they may just have been narrowed.
    const { sessions } = this.ctx
    await Promise.allSettled(sessions.list().map((/** @type {Dsh} */ each) => sessions.flush(each)))
    const question = { makesSessions: Boolean(this.ctx.get('sessionController')) }
    const order = await this.engine.ask('continue', question, Continuer.READ_MS)
    if (!order?.sessionId) return
    this.#order = order
    const result = await this.#make(order).catch((error) => ({
      error: describe(error) || 'failed',
    }))
    this.#order = undefined
    const outcome = { ...result, sessionId: order.sessionId }
    await this.engine.ask('continue', { ...question, outcome }, LONG_MS)
  }

  /** @param {ContinueOrder} order */
  async #make(order) {
    const { ctx } = this
    const { sessionId, cwd, model } = order
    const missing = await this.#missing(order)
    if (missing) return missing

    const controller = ctx.get('sessionController')
    const agent = await this.#load(order)
    const { session } = agent
    const workspaces = ctx.get('workspaceRegistry').list()
    const workspace =
      workspaces.find((/** @type {Dsh} */ each) => each.sessionIds.includes(order.earlierId)) ??
      workspaces.find((/** @type {Dsh} */ each) => each.path === cwd)
    await workspace?.attachSession(sessionId)

    const opening = order.openings[session.header.version]
    let { title } = order
    if (opening) {
      // dsh's own `selectModel` would also make this model the person's default.
      if (model) controller.agents.selectForNextRequest(agent, model)
      title = (await controller.rename({ sessionId, title })).title
      // dsh hides a session until it has had a turn.
      for (const { id } of agent.inbox.nextTurn) {
        if (id.startsWith(Continuer.OPENING)) agent.inbox.remove(id)
      }
      agent.followup(opening)
      await agent.whenIdle()
      this.#answering.delete(sessionId)
    }
    await ctx.sessions.flush(session)
    return { title, narrowed: this.#permissions(order) === Continuer.NARROWEST }
  }

  /**
   * Create or resume the session. Its permissions come first, so it never has dsh's default ones.
   * @param {ContinueOrder} order
   */
  async #load(order) {
    const { sessionId, cwd, preset } = order
    const controller = this.ctx.get('sessionController')
    /** @param {Dsh} session */
    const permit = (session) => {
      const isUnopened = session.header.id === sessionId && order.openings[session.header.version]
      if (isUnopened) this.#permit(session, order)
    }
    const loaded = this.ctx.agents.get(sessionId)
    if (loaded) permit(loaded.session)
    const stopListening = this.ctx.on('session/created', permit, { prepend: true })
    try {
      const { error } = await controller.resolveAgent(sessionId)
      if (error && error.code !== 'session/not-found') throw error
      if (error) await controller.create({ sessionId, cwd, agentPreset: preset ?? undefined })
    } finally {
      stopListening()
    }
    return this.ctx.agents.get(sessionId)
  }

  /**
   * Return which of the old session's preset and model dsh no longer has, if any.
   * @param {ContinueOrder} order
   */
  async #missing({ preset, model }) {
    try {
      if (preset) await this.ctx.get('agentPresets').resolve(preset)
    } catch {
      return { missingPreset: preset }
    }
    if (!model) return undefined
    const llm = this.ctx.get('llm')
    const hasProvider = llm
      .listProviders()
      .some((/** @type {Dsh} */ { id }) => id === model.provider)
    const models = hasProvider ? await llm.listModels(model.provider) : []
    if (models.some((/** @type {Dsh} */ { id }) => id === model.model)) return undefined
    return { missingModel: `${model.provider}/${model.model}` }
  }

  /**
   * Return the old permissions, or the narrowest. A preset that is gone may have been their guard.
   * @param {ContinueOrder} order
   */
  #permissions({ permissions }) {
    if (!permissions) return Continuer.NARROWEST
    const { preset } = permissions
    const isGone = preset && !this.ctx.get('permissionPresets')?.names.includes(preset)
    return isGone ? Continuer.NARROWEST : permissions
  }

  /**
   * @param {Dsh} session
   * @param {ContinueOrder} order
   */
  #permit(session, order) {
    const { mode, policy, preset } = this.#permissions(order)
    if (preset) session.append('permission/preset', { preset })
    session.append('sandbox/mode', { mode })
    session.append('approval/policy', { policy })
  }

  /**
   * Note a step that only opens a session, since no model may be called for it.
   * @param {Dsh} step
   * @param {() => Promise<Dsh>} next
   */
  #beforeStep({ agent, messages }, next) {
    const opens = messages.some((/** @type {Dsh} */ { id }) => id?.startsWith(Continuer.OPENING))
    const asks = messages.some((/** @type {Dsh} */ { source }) => source?.kind === 'user')
    if (opens && !asks) this.#answering.add(agent.session.header.id)
    else this.#answering.delete(agent.session.header.id)
    return next()
  }

  async *#reply() {
    const text = this.#order?.reply ?? 'This is Context Tray, not the model.'
    yield { type: 'block-start', index: 0, blockType: 'text' }
    yield { type: 'text-delta', index: 0, text }
    yield { type: 'block-end', index: 0, block: { type: 'text', text } }
    yield { type: 'finish', reason: { kind: 'stop' } }
  }
}

/**
 * The person's keeps, in the engine's words. dsh 0.2 takes them as standing text, and sends them
 * again whenever they change or a compaction takes them. An older dsh gets notices.
 */
class Keeps {
  hasStandingText = false
  /**
   * What the engine answered at each session's last step, if it answered.
   * @type {WeakMap<object, string | undefined>}
   */
  #texts = new WeakMap()

  /** @param {Dsh} ctx */
  open(ctx) {
    ctx.inject(['systemPrompt'], (/** @type {Dsh} */ { systemPrompt }) => {
      // Without this method, dsh reads the text before the step's hook, and expands {{x}} in it.
      if (typeof systemPrompt.refreshContext !== 'function') return
      /** @param {Dsh} request */
      const text = ({ agent }) => attempt(() => this.#textFor(ctx, agent.session)) ?? ''
      const context = { name: 'ctxtray:keeps', order: 900, required: true, interpolate: false }
      const dispose = attempt(() => systemPrompt.context({ ...context, text }))
      this.hasStandingText = Boolean(dispose)
    })
  }

  /**
   * Take the engine's answer for a request, once dsh has had its chance to compact. Return the
   * notices that must join the request.
   * @param {Dsh} session
   * @param {Directive} directive
   * @returns {object[]}
   */
  take(session, { keeps }) {
    this.#texts.set(session, keeps && (keeps.text ?? ''))
    const isInView = attempt(() => session.surface.nodes.includes(keeps?.toldAt))
    return keeps?.notice && !isInView ? [keeps.notice] : []
  }

  /**
   * Return the engine's text, or else the copies that ctxtray/notes/keeps.py leaves for us.
   * @param {Dsh} ctx
   * @param {Dsh} session
   */
  #textFor(ctx, session) {
    const answered = this.#texts.get(session)
    if (answered !== undefined) return answered
    let { header } = session
    const copies = [Keeps.#copy('session', header.id)]
    while (header?.origin === 'subagent') {
      copies.push(Keeps.#copy('session', header.parentSession))
      header = ctx.agents.get(header.parentSession)?.session.header
    }
    copies.push(Keeps.#copy('project', (header ?? session.header).cwd))
    return copies.filter(Boolean).join('\n')
  }

  /**
   * @param {'session' | 'project'} scope
   * @param {string} owner A session's id, or a project's directory.
   */
  static #copy(scope, owner) {
    return attempt(() => {
      const digest = createHash('sha256').update(owner).digest('hex').slice(0, 16)
      return fs.readFileSync(path.join(shared, 'keeps', `${scope}-${digest}.txt`), 'utf8')
    })
  }
}

/** Passes dsh's hooks, tools and commands to the engine, and carries out its answers. */
class Bridge {
  #host = new HostCompaction((agent, config, signal) => this.#route(agent, config, signal))
  #keeps = new Keeps()
  /**
   * The turn of each agent's last step.
   * @type {WeakMap<object, number>}
   */
  #turns = new WeakMap()
  /**
   * Sessions whose hook is going on without the engine's answer.
   * @type {WeakSet<object>}
   */
  #late = new WeakSet()
  /**
   * The summaries that dsh made in them, until the engine has been told.
   * @type {Set<object>}
   */
  #lateSummaries = new Set()
  /**
   * The ids of the last slash commands that were reported as failed, for each agent.
   * @type {WeakMap<object, string[]>}
   */
  #abandoned = new WeakMap()
  /**
   * Each agent's last conversation with the engine, for which its next one waits.
   * @type {WeakMap<object, Promise<unknown>>}
   */
  #queues = new WeakMap()
  /**
   * Agents that have made a request since they were loaded.
   * @type {WeakSet<object>}
   */
  #routed = new WeakSet()
  /**
   * Agents about which the engine wants to be asked again, once their step's model is known.
   * @type {WeakSet<object>}
   */
  #rechecks = new WeakSet()
  /** @type {Offer} */
  #offer = { tools: [], commands: [], skills: [] }
  /**
   * How to withdraw each thing that we have registered.
   * @type {Map<string, () => void>}
   */
  #registered = new Map()
  /**
   * Names that another plugin holds.
   * @type {Set<string>}
   */
  #clashes = new Set()
  /** @type {Map<string, fs.FSWatcher>} */
  #watchers = new Map()
  /** @type {Promise<void>} */
  #waking = Promise.resolve()
  #wakeQueued = false
  #closed = false

  /** @param {Dsh} ctx */
  constructor(ctx) {
    this.ctx = ctx
    const profile = attempt(
      () => ctx.get('profileContext')?.name ?? path.basename(fileURLToPath(ctx.baseUrl)),
    )
    this.engine = new Engine(adoptHome(ctx), profile ?? '', () => this.wake())
    this.page = new Page(ctx, this.engine)
    this.continuer = new Continuer(ctx, this.engine)
  }

  /** Listen to dsh and to our folders, and start the engine. */
  async open() {
    const { ctx } = this
    // The tick is for file systems that raise no events.
    const tick = setInterval(() => this.wake(), TICK_MS).unref()
    ctx.effect(() => () => {
      clearInterval(tick)
      this.#close()
    })
    // Prepended, so that they run ahead of dsh's own compaction.
    ctx.on('agent/pre-step', this.#beforeStep.bind(this), { prepend: true })
    ctx.on('agent/request', this.#beforeRequest.bind(this), { prepend: true })
    ctx.on('agent/request-error', this.#afterError.bind(this), { prepend: true })
    ctx.on('tools/execute', this.#beforeTool.bind(this))
    ctx.on('agent/status', (/** @type {Dsh} */ { agent, status }) => {
      if (status === 'idle') setImmediate(() => this.#visit(agent, { turnEnded: true }))
    })
    ctx.on('session/event', (/** @type {Dsh} */ session, /** @type {Dsh} */ { type, seq }) => {
      if (type !== 'compaction/summary' || !this.#late.has(session)) return
      this.#lateSummaries.add({ sessionId: session.header.id, seq })
      this.wake()
    })
    ctx.on('agent/created', () => {
      this.#register()
      this.wake()
    })
    ctx.on('ctxtray/page', (/** @type {Question} */ question) => this.page.answer(question))
    ctx.inject(['clientModules', 'webApp'], () => {
      this.wake()
    })
    ctx.on('agent/disposed', () => {
      setImmediate(() => this.wake())
    })
    for (const service of ['sessionController', 'sessionPersistence', 'commands', 'skills']) {
      ctx.inject([service], () => {
        this.wake()
      })
    }
    this.continuer.listen()
    this.#keeps.open(ctx)
    this.#watchFolders()
    await this.engine.start()
  }

  #close() {
    this.#closed = true
    this.engine.stop()
    this.#host.restore()
    this.page.load(undefined)
    for (const watcher of this.#watchers.values()) watcher.close()
    for (const dispose of this.#registered.values()) attempt(dispose)
  }

  /** Wake the engine for a new command or setting, and restart it when engine.json is written. */
  #watchFolders() {
    /** @param {string | null} file */
    const wakeUnlessDraft = (file) => {
      if (!file?.startsWith('.')) this.wake()
    }
    this.#watch(path.join(shared, 'inbox'), wakeUnlessDraft)
    this.#watch(attempt(readLaunch)?.configDir, wakeUnlessDraft)
    this.#watch(shared, (file) => {
      if (file?.startsWith('page-')) this.wake()
      if (file !== 'engine.json') return
      if (attempt(readLaunch)) this.engine.start()
      else this.wake() // we have been disconnected
    })
  }

  /**
   * Watch a folder, if it exists and is not watched yet.
   * @param {string | undefined} folder
   * @param {(file: string | null) => void} onChange
   */
  #watch(folder, onChange) {
    if (!folder || this.#watchers.has(folder)) return
    const watcher = attempt(() =>
      fs.watch(folder, { persistent: false }, (_event, file) => onChange(file)),
    )
    if (!watcher) return
    watcher.on('error', () => this.#watchers.delete(folder))
    this.#watchers.set(folder, watcher)
  }

  /** Queue a wake, unless one is queued already. */
  wake() {
    if (!this.#wakeQueued) {
      this.#wakeQueued = true
      this.#waking = this.#waking.then(() => this.#wake()).catch(() => {})
    }
    return this.#waking
  }

  /** Tell the engine which sessions are loaded, and learn what to offer and where work waits. */
  async #wake() {
    this.#wakeQueued = false
    if (this.#closed) return
    this.#watchFolders()
    this.page.update()
    const loader = this.ctx.get('sessionController')
    /** @type {Map<string, Dsh>} */
    const agents = new Map()
    for (const agent of this.ctx.agents.list()) agents.set(agent.session.header.id, agent)
    const question = {
      sessions: [...agents.keys()],
      loadsSessions: Boolean(loader),
      clashes: [...this.#clashes],
      lateSummaries: [...this.#lateSummaries],
      dsh: factsOf(this.ctx),
      pageUrl: this.page.address(),
    }
    const agenda = await this.engine.ask('wake', question, LONG_MS)
    if (!agenda?.offer) return
    for (const summary of question.lateSummaries) this.#lateSummaries.delete(summary)
    this.#offer = agenda.offer
    this.#register()
    for (const id of agenda.visit) this.#visit(agents.get(id), { turnEnded: false })
    for (const id of agenda.load) Promise.resolve(loader.resolveAgent(id)).catch(() => {})
    if (agenda.continues) this.continuer.run()
  }

  /** Bring the tools, commands and skills that we have registered in line with the offer. */
  #register() {
    if (this.#closed) return
    // Once there is an agent every other plugin has its names, so a clash cannot stop dsh starting.
    const hasAgent = attempt(() => this.ctx.agents.list().length > 0)
    if (this.#registered.size === 0 && !hasAgent) return

    const { tools, commands, skills } = this.#offer
    /** @type {[service: string, definition: Dsh][]} */
    const wanted = []
    for (const tool of tools) wanted.push(['tools', this.#tool(tool)])
    for (const command of commands) wanted.push(['commands', this.#command(command)])
    for (const skill of skills) wanted.push(['skills', { source: 'runtime', ...skill }])
    // The key is the whole definition, since a new engine may redefine a name.
    const wantedByKey = new Map(wanted.map((entry) => [JSON.stringify(entry), entry]))

    for (const [key, dispose] of this.#registered) {
      if (wantedByKey.has(key)) continue
      this.#registered.delete(key)
      attempt(dispose)
    }
    for (const [key, [service, definition]] of wantedByKey) {
      const label = `${service}/${definition.name}`
      if (this.#registered.has(key) || this.#clashes.has(label) || !this.ctx.get(service)) continue
      try {
        this.#registered.set(key, this.ctx.get(service).register(definition))
      } catch {
        this.#clashes.add(label)
        this.wake()
      }
    }
  }

  /**
   * Return dsh's definition of a tool that the engine runs.
   * @param {Offer['tools'][number]} tool
   */
  #tool(tool) {
    /**
     * @param {unknown} _args
     * @param {unknown} value
     */
    const render = (_args, value) => [
      { type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) },
    ]
    /**
     * @param {object} args
     * @param {Dsh} call
     */
    const execute = async (args, { agent }) => {
      let meterTokens
      if (tool.name === 'context_pressure') {
        meterTokens = attempt(() => this.ctx.get('tokenMeter').measure(agent.session).totalTokens)
      }
      const question = { name: tool.name, arguments: args, meterTokens }
      const { reply, failed } = await this.#consult(agent, 'tool', question, LONG_MS)
      if (failed || reply === undefined) throw new Error(String(reply ?? DOWN))
      return reply
    }
    return { ...tool, output: { schema: tool.output, render }, execute }
  }

  /**
   * Return dsh's definition of a slash command that the engine runs.
   * @param {Offer['commands'][number]} command
   */
  #command(command) {
    /** @param {Dsh} call */
    const handler = async ({ agent, rawInput }) => {
      const commandId = randomUUID()
      const question = { name: command.name, input: rawInput ?? '', commandId }
      const { reply, failed, followup } = await this.#consult(agent, 'command', question, LONG_MS)
      if (followup) agent.followup(followup)
      if (!failed && reply !== undefined) return { kind: 'success', text: reply }
      // The engine may have queued it before it fell silent. What we call failed must never run.
      const earlier = this.#abandoned.get(agent) ?? []
      this.#abandoned.set(agent, [...earlier, commandId].slice(-KEPT_COMMANDS))
      return { kind: 'error', text: reply ?? `❌ ${DOWN}` }
    }
    return { ...command, handler }
  }

  /**
   * Ask the engine before a step, and add its notices to the step's input.
   * @param {Dsh} step
   * @param {() => Promise<Dsh>} next
   */
  async #beforeStep({ agent, turn, step, messages }, next) {
    this.#turns.set(agent, turn)
    const first = !this.#routed.has(agent)
    const timeoutMs = first ? LONG_MS : STEP_MS // at first the engine has the whole log to read
    const directive = await this.#consult(agent, 'step', { turn, first, messages }, timeoutMs)
    if (directive.recheck) this.#rechecks.add(agent)
    else this.#rechecks.delete(agent)

    const decision = await this.#leaveToDsh(agent, directive, next)
    const notices = [...this.#keeps.take(agent.session, directive), ...(directive.messages ?? [])]
    // An empty first step ends the turn, as does one whose input a plugin took away. A notice must
    // not revive it.
    const endsTurn = decision.messages?.length === 0 && (step === 1 || messages.length > 0)
    if (decision.kind !== 'enter' || notices.length === 0 || endsTurn) return decision
    return { ...decision, messages: [...decision.messages, ...notices] }
  }

  /**
   * Ask the engine before a request whose model may be new. No earlier hook sees a model switch.
   * @param {Dsh} request
   * @param {() => Promise<Dsh>} next
   */
  async #beforeRequest({ agent, turn, signal }, next) {
    this.#turns.set(agent, turn)
    const config = await next()
    const logged = attempt(() => agent.session.requestHeader().config)
    const switched =
      logged && (logged.provider !== config?.provider || logged.model !== config?.model)
    const resumed = logged && !this.#routed.has(agent)
    const recheck = this.#rechecks.delete(agent)
    if (recheck || switched || resumed) await this.#route(agent, config, signal)
    this.#routed.add(agent)
    return config
  }

  /**
   * Tell the engine the model of the coming request. Return whether it has seen to the room for it.
   * @param {Dsh} agent
   * @param {Dsh} config
   * @param {AbortSignal} signal
   */
  async #route(agent, config, signal) {
    try {
      const { provider, model } = config
      const info = await this.ctx.get('llm').resolveModelInfo(provider, model, signal)
      const route = {
        provider,
        model,
        maxTokens: config.maxTokens ?? info.defaultMaxTokens,
        contextWindow: info.context?.contextWindow,
      }
      const question = { turn: this.#turns.get(agent), route }
      const directive = await this.#consult(agent, 'route', question, LONG_MS)
      return directive.handled === true
    } catch {
      return false // if the request overflows, recovery has another chance
    }
  }

  /**
   * Let the engine read a CHECKPOINT.md before a tool can replace it.
   * @param {Dsh} call
   * @param {() => Promise<Dsh>} next
   */
  async #beforeTool({ agent, name, arguments: args }, next) {
    if (attempt(() => MAY_REPLACE_CHECKPOINT.test(JSON.stringify(args)))) {
      await this.#consult(agent, 'execute', { name, arguments: args }, LONG_MS)
    }
    return next()
  }

  /**
   * Ask the engine after any failed request. It is for the engine to say which were too large.
   * @param {Dsh} error
   * @param {() => Promise<Dsh>} next
   */
  async #afterError({ agent, turn, step, signal }, next) {
    if (signal?.aborted) return next()
    const directive = await this.#consult(agent, 'overflow', { turn, step }, LONG_MS)
    const retry = { kind: 'retry' }
    const action = directive.retry ? retry : await this.#leaveToDsh(agent, directive, next)
    if (action?.kind !== 'retry') return action
    for (const notice of this.#keeps.take(agent.session, directive)) {
      attempt(() => agent.session.append('user/message', notice, { surfaceOp: 'append' }))
    }
    return action
  }

  /**
   * Run dsh's own listeners, its compaction among them, on the terms of the engine's answer.
   * @param {Dsh} agent
   * @param {Directive} directive
   * @param {() => Promise<Dsh>} next
   */
  async #leaveToDsh(agent, { handled, late }, next) {
    if (handled) this.#host.handled.add(agent)
    if (late) this.#late.add(agent.session)
    try {
      return await next()
    } finally {
      this.#host.handled.delete(agent)
      this.#late.delete(agent.session)
    }
  }

  /**
   * Ask the engine about an agent between turns, and start a turn if it says so.
   * @param {Dsh} agent
   * @param {{ turnEnded: boolean }} question
   */
  async #visit(agent, question) {
    if (agent?.status !== 'idle') return
    const { followup, resumeGoal } = await this.#consult(agent, 'idle', question, LONG_MS)
    if (!followup) return
    if (resumeGoal) {
      try {
        const goals = this.ctx.get('goals')
        const { id, revision } = goals.get(agent)
        goals.resume(agent, { id, revision })
        return
      } catch {
        // The goal cannot be resumed, so the followup starts the turn.
      }
    }
    attempt(() => agent.followup(followup))
  }

  /**
   * Put a question about an agent to the engine, after that agent's earlier ones.
   *
   * It never rejects. With no answer the directive is empty, and dsh does as it would without us.
   * @param {Dsh} agent
   * @param {string} kind
   * @param {Question} question
   * @param {number} timeoutMs
   * @returns {Promise<Directive>}
   */
  async #consult(agent, kind, question, timeoutMs) {
    await this.engine.started()
    if (!agent) return {}
    if (!this.engine.takes(kind, agent.session.header.id)) return { late: this.engine.ready }
    const converse = () => this.#converse(agent, kind, question, timeoutMs).catch(() => ({}))
    if (kind === 'tool') return converse() // it appends nothing, and no step may wait for it
    const earlier = this.#queues.get(agent) ?? Promise.resolve()
    const directive = earlier.then(converse)
    this.#queues.set(agent, directive)
    return directive
  }

  /**
   * Ask the engine. If it orders a cut or a trim, make it and ask again with the outcome.
   * @param {Dsh} agent
   * @param {string} kind
   * @param {Question} question
   * @param {number} timeoutMs
   * @returns {Promise<Directive>}
   */
  async #converse(agent, kind, question, timeoutMs) {
    const { ctx } = this
    let outcome
    /** @type {Record<string, string>} */
    const trimErrors = {}
    /**
     * The answer if the engine falls silent after a cut was made.
     * @type {Directive}
     */
    let fallback = {}
    for (let round = 0; round < ROUNDS; round++) {
      const facts = this.#facts(agent, kind)
      await ctx.sessions.flush(agent.session)
      /** @type {Question} */
      const asked = { ...question, ...facts, outcome, trimErrors }
      /** @type {Directive | undefined} */
      const directive = await this.engine.ask(kind, asked, timeoutMs)
      if (!directive) return { ...fallback, late: this.engine.ready }

      const { cut, trim } = directive
      if (trim && kind === 'step') {
        try {
          await makeTrim(ctx, agent.session, trim)
        } catch (error) {
          trimErrors[trim.mark] = describe(error) || 'failed'
        }
      } else if (cut) {
        try {
          const made = await makeCut(ctx, agent, cut)
          if (!made) continue
          outcome = { id: cut.id, trigger: cut.trigger }
          fallback = { handled: true, retry: true, reply: directive.reply }
        } catch (error) {
          outcome = { id: cut.id, trigger: cut.trigger, error: describe(error) }
        }
      } else {
        const noLongerIdle = kind === 'idle' && !isIdle(agent)
        return noLongerIdle ? {} : directive
      }
    }
    return fallback
  }

  /**
   * Return what every question says about its session.
   * @param {Dsh} agent
   * @param {string} kind
   */
  #facts(agent, kind) {
    return {
      sessionId: agent.session.header.id,
      seq: agent.session.seq,
      resting: agent.status === 'idle',
      idle: isIdle(agent),
      host: this.#host.attach(this.ctx, agent),
      goal: kind === 'idle' ? attempt(() => this.ctx.get('goals').get(agent).phase) : undefined,
      abandoned: this.#abandoned.get(agent),
      hasStandingText: this.#keeps.hasStandingText,
    }
  }
}

/**
 * Start the bridge. dsh calls this when it loads the plugin.
 * @param {Dsh} ctx
 */
export async function apply(ctx) {
  try {
    await new Bridge(ctx).open()
  } catch (error) {
    // Throwing would stop dsh 0.1.5 from starting.
    attempt(() => ctx.logger.warn(`ctxtray: ${describe(error)}`))
  }
}
