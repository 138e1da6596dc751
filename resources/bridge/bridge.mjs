// Context Tray's bridge, a dsh plugin. It forwards hooks, tools and commands to the Python engine and appends the
// events that the engine asks for. It decides nothing, and whatever goes wrong here, dsh carries on without us.
import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'

/**
 * dsh's objects have no published types here, so they are checked at run time, before anything is written.
 * @typedef {any} Dsh
 * @typedef {{ command: string[], env: Record<string, string>, configDir: string }} Launch
 * @typedef {{ sessionId?: string, [field: string]: unknown }} Question
 * @typedef {{ id: string, trigger: string, seq: number, version: number, turn: number | null, seqs: number[],
 *   anchor: object, account: string, resend: number[] }} Cut
 * @typedef {{ mark: string, seq: number, version: number, stubs: { seq: number, text: string }[] }} Trim
 * @typedef {{ cut?: Cut, trim?: Trim, handled?: boolean, recheck?: boolean, retry?: boolean, messages?: object[],
 *   followup?: object, resumeGoal?: boolean, reply?: unknown, failed?: boolean, late?: boolean }} Directive
 * @typedef {{ tools: { name: string, description: string, parameters: object, output: object }[],
 *   commands: { name: string, description: string }[],
 *   skills: { name: string, description: string, content: string }[] }} Offer
 */

export const name = 'ctxtray'
export const inject = ['agents', 'sessions']

const PROTOCOL = 3
const STEP_MS = 1500
const LONG_MS = 10_000
const HUNG_MS = 20_000
const TICK_MS = 30_000
const FIRST_RETRY_MS = 250
const ROUNDS = 8
const KEPT_COMMANDS = 8
const DOWN =
  "Context Tray's engine is not answering. Carry on without it; `ctxtray doctor` names the cause."
const DISAGREES = "dsh's own view of the window differs from the log's; nothing was written"

const shared = path.dirname(fileURLToPath(import.meta.url))

/** @param {unknown} error */
const describe = (error) => String(error instanceof Error ? error.message : error).slice(0, 300)

/**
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

/** Not running, and with nothing queued. @param {Dsh} agent */
const isIdle = (agent) => agent.status === 'idle' && !agent.inbox.hasPending

/** @returns {Launch} */
const readLaunch = () => JSON.parse(fs.readFileSync(path.join(shared, 'engine.json'), 'utf8'))

/**
 * Node resolves links in our own path, so the folder above `shared` need not be the home.
 * @param {Dsh} ctx @returns {string}
 */
function homeOf(ctx) {
  const home = attempt(() => ctx.get('dshHomePath')())
  const holdsUs = attempt(() => fs.realpathSync(path.join(home, name)) === fs.realpathSync(shared))
  return holdsUs ? home : path.dirname(shared)
}

/** Which dsh this is, and where it keeps its sessions. @param {Dsh} ctx */
function factsOf(ctx) {
  const store = ctx.get('sessionPersistence')
  const manifest = attempt(() =>
    JSON.parse(fs.readFileSync(ctx.get('profileContext').installAnchor, 'utf8')),
  )
  /** @param {unknown} value */
  const text = (value) => (typeof value === 'string' ? value : undefined)
  return (
    store && {
      dshVersion: text(manifest?.version),
      store: text(store.name),
      sessionRoot: text(store.root),
    }
  )
}

/** The engine's process: one JSON line for each question, one for each answer. */
class Engine {
  /** @type {import('node:child_process').ChildProcessWithoutNullStreams | undefined} */
  #child
  /** @type {Map<number, (answer: any) => void>} */
  #waiting = new Map()
  /** Questions past their deadline, each with its session. @type {Map<number, string | undefined>} */
  #overdue = new Map()
  /** @type {Promise<void> | undefined} */
  #starting
  /** @type {NodeJS.Timeout | undefined} */
  #retry
  #retryMs = FIRST_RETRY_MS
  #lastId = 0
  #ready = false
  /** @type {string | undefined} */
  #fault

  /** @param {string} home @param {string} profile @param {() => Promise<void>} onReady */
  constructor(home, profile, onReady) {
    this.home = home
    this.profile = profile
    this.onReady = onReady
  }

  get ready() {
    return this.#ready
  }

  /** An engine that is starting is worth the wait, unless the last one failed. */
  async started() {
    if (!this.#ready && !this.#fault) await this.#starting
  }

  /**
   * A session's step never queues behind its late answer. A tool call does, or a note would be lost.
   * @param {string} kind @param {string} [sessionId]
   */
  takes(kind, sessionId) {
    return (
      this.#ready &&
      (kind === 'tool' || kind === 'command' || ![...this.#overdue.values()].includes(sessionId))
    )
  }

  start() {
    this.#starting = this.#start()
    return this.#starting
  }

  async #start() {
    this.stop()
    try {
      this.#spawn(readLaunch())
    } catch (error) {
      return this.#lost(describe(error))
    }
    const child = this.#child
    const hello = { protocol: PROTOCOL, profile: this.profile, fault: this.#fault }
    const greeted = await this.#send('hello', hello, LONG_MS)
    if (child !== this.#child) return
    if (!greeted) return this.#lost('it did not start in time')
    this.#ready = true
    this.#fault = undefined
    this.#later(() => {
      if (child === this.#child) this.#retryMs = FIRST_RETRY_MS // it has lasted, so it is not crashing in a loop
    }, LONG_MS)
    await this.onReady()
  }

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
   * Resolves to undefined if the engine is missing, dead or slow.
   * @param {string} kind @param {Question} question @param {number} deadline
   * @returns {Promise<any>}
   */
  async ask(kind, question, deadline) {
    return this.takes(kind, question.sessionId) ? this.#send(kind, question, deadline) : undefined
  }

  /** @param {string} kind @param {Question} question @param {number} deadline */
  #send(kind, question, deadline) {
    const id = ++this.#lastId
    const line = `${JSON.stringify({ ...question, id, kind, expiresAt: Date.now() + deadline })}\n`
    return new Promise((resolve) => {
      // If dsh itself was busy, the answer may be waiting in the pipe, which is read before immediates run.
      const timer = setTimeout(
        () => setImmediate(() => this.#giveUp(id, kind, question.sessionId)),
        deadline,
      )
      this.#waiting.set(id, (answer) => {
        clearTimeout(timer)
        this.#waiting.delete(id)
        resolve(answer)
      })
      this.#child?.stdin.write(line)
    })
  }

  /**
   * One session's trouble is no reason to restart the engine. Only a late wake, which is nobody's, shows that it hangs.
   * @param {number} id @param {string} kind @param {string} [sessionId]
   */
  #giveUp(id, kind, sessionId) {
    const resolve = this.#waiting.get(id)
    if (!resolve) return
    if (kind !== 'tool') this.#overdue.set(id, sessionId)
    resolve(undefined)
    if (sessionId) this.onReady()
    else this.#later(() => this.#overdue.has(id) && this.#lost('it stopped answering'), HUNG_MS)
  }

  /** @param {Launch} launch */
  #spawn({ command, env }) {
    const options = { cwd: this.home, env: { ...process.env, ...env }, windowsHide: true }
    const child = spawn(command[0], [...command.slice(1), this.home], options)
    this.#child = child
    let [unread, complaint] = ['', '']
    child.on('error', (error) => child === this.#child && this.#lost(describe(error)))
    child.on('close', (code, signal) => {
      const cause = complaint.trim().split('\n').at(-1)
      if (child === this.#child)
        this.#lost(describe(`it ended with ${signal ?? `code ${code}`} ${cause}`.trim()))
    })
    for (const stream of [child.stdin, child.stdout, child.stderr]) {
      stream.on('error', () => {}) // `close` reports it
      Reflect.get(stream, 'unref')?.call(stream) // the engine never keeps dsh from exiting
    }
    child.unref()
    child.stderr.setEncoding('utf8').on('data', (text) => {
      complaint = (complaint + text).slice(-2000)
    })
    child.stdout.setEncoding('utf8').on('data', (text) => {
      const lines = (unread + text).split('\n')
      unread = lines.pop() ?? ''
      for (const line of lines) this.#receive(attempt(() => JSON.parse(line)))
    })
  }

  /** @param {{ id: number, answer: unknown } | undefined} line */
  #receive(line) {
    if (!line) return
    this.#waiting.get(line.id)?.(line.answer ?? undefined)
    if (this.#overdue.delete(line.id)) this.onReady() // a late answer is dropped; look again
  }

  /** @param {string} cause */
  #lost(cause) {
    // An engine that was running gets one silent restart, since dsh itself may be shutting down.
    if (!this.#ready) attempt(() => this.#record(cause))
    this.#fault = cause
    this.stop()
    this.#retry = this.#later(() => this.start(), this.#retryMs)
    this.#retryMs = Math.min(2 * this.#retryMs, TICK_MS)
  }

  /** @param {string} message */
  #record(message) {
    if (message === this.#fault && fs.existsSync(path.join(shared, 'bridge-fault.json'))) return
    const draft = path.join(shared, `.${randomUUID()}.tmp`)
    fs.writeFileSync(draft, JSON.stringify({ version: 1, time: Date.now(), message }), {
      mode: 0o600,
    })
    fs.renameSync(draft, path.join(shared, 'bridge-fault.json'))
  }

  /** @param {() => unknown} action @param {number} delay */
  #later(action, delay) {
    return setTimeout(action, delay).unref()
  }
}

/**
 * Logged events by seq. dsh has deprecated `eventAt` for its query service, which some profiles lack.
 * @param {Dsh} ctx @param {Dsh} session @param {number[]} seqs
 * @returns {Promise<Dsh[]>}
 */
function readEvents(ctx, session, seqs) {
  /** @param {number} seq */
  const query = async (seq) =>
    (await ctx.get('sessionQuery').readEvent({ sessionId: session.header.id, seq })).target
  return Promise.all(seqs.map((seq) => session.eventAt?.(seq) ?? query(seq)))
}

/**
 * What the model sees, at the prices that dsh's meter will subtract.
 * @param {Dsh} ctx @param {Dsh} session
 * @returns {{ seq: number, price: number }[]}
 */
function pricedSurface(ctx, session) {
  const { nodes } = ctx.get('tokenMeter').measure(session)
  return nodes.map((/** @type {Dsh} */ node) => ({
    seq: node.seq,
    price: node.heuristicTokens ?? node.tokens,
  }))
}

/**
 * Replace tool results as dsh's own pruner does. Outside an open turn this would ruin the session.
 * @param {Dsh} ctx @param {Dsh} session @param {Trim} trim @param {Dsh[]} originals
 */
function commitTrim(ctx, session, { version, stubs }, originals) {
  const prices = new Map(pricedSurface(ctx, session).map(({ seq, price }) => [seq, price]))
  const agrees = originals.every(
    ({ type, seq }) => type === 'tool/result' && Number.isSafeInteger(prices.get(seq)),
  )
  if (!agrees || session.header.version !== version) throw new Error(DISAGREES)
  for (const [index, { seq, text }] of stubs.entries()) {
    const { data } = originals[index]
    const stub = [{ type: 'text', text }]
    const content = version < 4 ? [{ ...data.message.content[0], content: stub }] : stub
    session.append('compaction/prune', {
      shadowedRange: { start: seq, end: seq },
      shadowedSeqs: [seq],
      shadowedTokenCount: prices.get(seq),
    })
    const replacing = {
      surfaceOp: { op: 'replace', startSeq: seq, endSeq: seq },
      sourceEventSeqs: [seq],
    }
    session.append('tool/result', { ...data, message: { ...data.message, content } }, replacing)
  }
}

/**
 * Append dsh's four compaction events. All is checked before the first, and the bracket is always closed.
 * @param {Dsh} ctx @param {Dsh} session @param {Cut} cut @param {Dsh[]} carried
 */
function commitCut(
  ctx,
  session,
  { id: compactionId, version, turn, seqs, anchor, account },
  carried,
) {
  const surface = pricedSurface(ctx, session)
  const first = surface.findIndex((node) => node.seq === seqs[0])
  const nodes = surface.slice(first, first + seqs.length)
  const shadowedTokenCount = nodes.reduce((sum, node) => sum + node.price, 0)
  const agrees = first >= 0 && seqs.every((seq, index) => seq === nodes[index]?.seq)
  if (!agrees || session.header.version !== version || !Number.isSafeInteger(shadowedTokenCount)) {
    throw new Error(DISAGREES)
  }
  const [start, end] = [seqs[0], seqs.at(-1)]
  const opened = session.append('compaction/start', { compactionId, turn })
  try {
    const summary = session.append('compaction/summary', {
      compactionId,
      summary: [{ type: 'text', text: account }],
      shadowedRange: { start, end },
      shadowedSeqs: seqs,
      shadowedTokenCount,
      provider: name,
      model: 'none',
    })
    session.append('user/message', anchor, {
      surfaceOp: { op: 'replace', startSeq: start, endSeq: end },
      sourceEventSeqs: [opened.seq, summary.seq, ...seqs],
    })
    session.append('compaction/end', { compactionId, turn })
  } catch (error) {
    session.append('compaction/end', { compactionId, turn, error: describe(error) || 'failed' })
    throw error
  }
  for (const { data } of carried)
    session.append('user/message', { ...data, id: randomUUID() }, { surfaceOp: 'append' })
}

/** dsh's own automatic summary. It stands down call by call, only for an agent whose step the engine handled. */
class HostCompaction {
  /** @type {WeakSet<object>} */
  handled = new WeakSet()
  /** @type {Map<Function, [service: Dsh, method: string]>} */
  #shadows = new Map()

  /** @param {(agent: Dsh, config: Dsh, signal: AbortSignal) => Promise<boolean>} handlesSwitch */
  constructor(handlesSwitch) {
    this.handlesSwitch = handlesSwitch
  }

  /** The terms that apply to this agent, and whether the summary can be held back. @param {Dsh} ctx @param {Dsh} agent */
  terms(ctx, agent) {
    const found = ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction')
    if (!found) return { auto: false }
    const service = found[Symbol.for('cordis.original')] ?? found
    const { auto, thresholdRatio, headroomTokens, retainRatio, retainTokens, modelPolicies } =
      service.config ?? {}
    const yields = this.#shadow(service, 'compactIfNeeded', (agent) => this.handled.has(agent))
    // After 0.2.1, a model switch goes straight to this method, and may do so before our own listener has run.
    this.#shadow(service, 'compactPressure', (agent, header, signal, isSwitch) => {
      return isSwitch === true && this.handlesSwitch(agent, header?.config, signal)
    })
    return {
      auto,
      thresholdRatio,
      headroomTokens,
      retainRatio,
      retainTokens,
      modelPolicies,
      yields,
    }
  }

  restore() {
    for (const [shadow, [service, method]] of this.#shadows) {
      if (service[method] === shadow) delete service[method]
    }
  }

  /**
   * Have a method of the service do nothing for the calls that `holdsBack` chooses. False if that cannot be done.
   * @param {Dsh} service @param {string} method @param {(...call: Dsh[]) => boolean | Promise<boolean>} holdsBack
   */
  #shadow(service, method, holdsBack) {
    const original = service[method]
    if (typeof original === 'function' && !Object.hasOwn(service, method)) {
      /** @this {Dsh} @param {Dsh[]} call */
      async function shadow(...call) {
        return (await holdsBack(...call)) ? null : original.apply(this, call)
      }
      if (Reflect.set(service, method, shadow)) this.#shadows.set(shadow, [service, method])
    }
    return this.#shadows.has(service[method])
  }
}

class Bridge {
  #host = new HostCompaction((agent, config, signal) => this.#route(agent, config, signal))
  /** The turn of each agent's last step. @type {WeakMap<object, number>} */
  #turns = new WeakMap()
  /** Sessions whose hook is going on without the engine's answer. @type {WeakSet<object>} */
  #late = new WeakSet()
  /** The summaries that dsh made in them, until the engine has been told. @type {Set<object>} */
  #lateSummaries = new Set()
  /** The last slash commands that each agent was told had failed. @type {WeakMap<object, string[]>} */
  #abandoned = new WeakMap()
  /** One conversation with the engine at a time for each agent, tool calls apart. @type {WeakMap<object, Promise<unknown>>} */
  #queues = new WeakMap()
  /** Agents that have made a request since they were loaded. @type {WeakSet<object>} */
  #routed = new WeakSet()
  /** @type {WeakSet<object>} */
  #rechecks = new WeakSet()
  /** @type {Offer} */
  #offer = { tools: [], commands: [], skills: [] }
  /** @type {Map<string, () => void>} */
  #registered = new Map()
  /** Names that another plugin holds. @type {Set<string>} */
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
    this.engine = new Engine(homeOf(ctx), profile ?? '', () => this.wake())
  }

  async open() {
    const { ctx } = this
    const tick = setInterval(() => this.wake(), TICK_MS).unref() // for file systems that raise no events
    ctx.effect(() => () => {
      clearInterval(tick)
      this.#close()
    })
    // Prepended, so that they run ahead of dsh's own compaction.
    ctx.on('agent/pre-step', this.#beforeStep.bind(this), { prepend: true })
    ctx.on('agent/request', this.#beforeRequest.bind(this), { prepend: true })
    ctx.on('agent/request-error', this.#afterError.bind(this), { prepend: true })
    ctx.on('agent/status', (/** @type {Dsh} */ { agent, status }) => {
      if (status === 'idle') setImmediate(() => this.#visit(agent, true))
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
    ctx.on('agent/disposed', () => void setImmediate(() => this.wake()))
    for (const service of ['sessionController', 'sessionPersistence', 'commands', 'skills']) {
      ctx.inject([service], () => void this.wake())
    }
    this.#watch()
    await this.engine.start()
  }

  #close() {
    this.#closed = true
    this.engine.stop()
    this.#host.restore()
    for (const watcher of this.#watchers.values()) watcher.close()
    for (const dispose of this.#registered.values()) attempt(dispose)
  }

  #watch() {
    /** @param {string | undefined} folder @param {(file: string | null) => unknown} onChange */
    const watch = (folder, onChange) => {
      if (!folder || this.#watchers.has(folder)) return
      const watcher = attempt(() =>
        fs.watch(folder, { persistent: false }, (_event, file) => onChange(file)),
      )
      watcher?.on('error', () => this.#watchers.delete(folder))
      if (watcher) this.#watchers.set(folder, watcher)
    }
    watch(path.join(shared, 'inbox'), (file) => file?.startsWith('.') || this.wake())
    watch(attempt(readLaunch)?.configDir, (file) => file?.startsWith('.') || this.wake())
    watch(
      shared,
      (file) => file === 'engine.json' && (attempt(readLaunch) ? this.engine.start() : this.wake()),
    )
  }

  /** Tell the engine which sessions are loaded, and learn what to offer and which of them have work waiting. */
  wake() {
    if (!this.#wakeQueued) {
      this.#wakeQueued = true
      this.#waking = this.#waking.then(() => this.#wake()).catch(() => {})
    }
    return this.#waking
  }

  async #wake() {
    this.#wakeQueued = false
    if (this.#closed) return
    this.#watch()
    const loader = this.ctx.get('sessionController')
    /** @type {Map<string, Dsh>} */
    const agents = new Map(
      this.ctx.agents.list().map((/** @type {Dsh} */ agent) => [agent.session.header.id, agent]),
    )
    const [clashes, lateSummaries] = [[...this.#clashes], [...this.#lateSummaries]]
    const question = {
      sessions: [...agents.keys()],
      loadsSessions: !!loader,
      clashes,
      lateSummaries,
    }
    const answer = await this.engine.ask('wake', { ...question, dsh: factsOf(this.ctx) }, LONG_MS)
    if (!answer?.offer) return
    for (const summary of lateSummaries) this.#lateSummaries.delete(summary)
    this.#offer = answer.offer
    this.#register()
    for (const id of answer.visit) this.#visit(agents.get(id), false)
    for (const id of answer.load) Promise.resolve(loader.resolveAgent(id)).catch(() => {})
  }

  /** Not before there is an agent: by then every other plugin has its names, and a clash cannot stop dsh starting. */
  #register() {
    if (
      this.#closed ||
      (this.#registered.size === 0 && !attempt(() => this.ctx.agents.list().length))
    )
      return
    const { tools, commands, skills } = this.#offer
    /** @type {[string, { name: string }][]} */
    const wanted = []
    for (const tool of tools) wanted.push(['tools', this.#tool(tool)])
    for (const command of commands) wanted.push(['commands', this.#command(command)])
    for (const skill of skills) wanted.push(['skills', Object.assign({ source: 'runtime' }, skill)])
    const keys = new Set(wanted.map((entry) => JSON.stringify(entry))) // an upgraded engine may redefine a name
    for (const [key, dispose] of this.#registered) {
      if (!keys.has(key) && this.#registered.delete(key)) attempt(dispose)
    }
    for (const [service, definition] of wanted) {
      const [key, label] = [JSON.stringify([service, definition]), `${service}/${definition.name}`]
      if (this.#registered.has(key) || this.#clashes.has(label) || !this.ctx.get(service)) continue
      try {
        this.#registered.set(key, this.ctx.get(service).register(definition))
      } catch {
        this.#clashes.add(label)
        this.wake()
      }
    }
  }

  /** @param {Offer['tools'][number]} tool */
  #tool({ output, ...tool }) {
    /** @param {unknown} _args @param {unknown} value */
    const render = (_args, value) => [
      { type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) },
    ]
    /** @param {object} args @param {Dsh} call */
    const execute = async (args, { agent }) => {
      const meter = attempt(
        () => tool.name === 'context_pressure' && this.ctx.get('tokenMeter').measure(agent.session),
      )
      const question = { name: tool.name, arguments: args, meterTokens: meter?.totalTokens }
      const { reply, failed } = await this.#consult(agent, 'tool', question, LONG_MS)
      if (failed || reply === undefined) throw new Error(String(reply ?? DOWN))
      return reply
    }
    return { ...tool, output: { schema: output, render }, execute }
  }

  /** @param {Offer['commands'][number]} command */
  #command(command) {
    /** @param {Dsh} call */
    const handler = async ({ agent, rawInput }) => {
      const question = { name: command.name, input: rawInput ?? '', commandId: randomUUID() }
      const { reply, failed, followup } = await this.#consult(agent, 'command', question, LONG_MS)
      if (followup) agent.followup(followup)
      if (!failed && reply !== undefined) return { kind: 'success', text: reply }
      // The engine may have queued it before it fell silent. What is said to have failed must never run.
      this.#abandoned.set(
        agent,
        [...(this.#abandoned.get(agent) ?? []), question.commandId].slice(-KEPT_COMMANDS),
      )
      return { kind: 'error', text: reply ?? `❌ ${DOWN}` }
    }
    return { ...command, handler }
  }

  /** @param {Dsh} step @param {() => Promise<Dsh>} next */
  async #beforeStep({ agent, turn, step, messages }, next) {
    const first = !this.#routed.has(agent)
    this.#turns.set(agent, turn)
    const directive = await this.#consult(
      agent,
      'step',
      { turn, first, messages },
      first ? LONG_MS : STEP_MS,
    )
    this.#rechecks[directive.recheck ? 'add' : 'delete'](agent)
    const decision = await this.#leaveToDsh(agent, directive, next)
    // An empty first step, or one whose input a plugin took away, ends the turn. A reminder must not revive it.
    const ending = decision.messages?.length === 0 && (step === 1 || messages.length > 0)
    if (decision.kind !== 'enter' || !directive.messages || ending) return decision
    return { ...decision, messages: [...decision.messages, ...directive.messages] }
  }

  /** The first place that sees a model switch. @param {Dsh} request @param {() => Promise<Dsh>} next */
  async #beforeRequest({ agent, turn, signal }, next) {
    this.#turns.set(agent, turn)
    const config = await next()
    const logged = attempt(() => agent.session.requestHeader().config)
    const switched =
      logged && (logged.provider !== config?.provider || logged.model !== config?.model)
    if (this.#rechecks.delete(agent) || switched || (logged && !this.#routed.has(agent))) {
      await this.#route(agent, config, signal)
    }
    this.#routed.add(agent)
    return config
  }

  /**
   * Tell the engine which model the coming request goes to, and say whether it has seen to the room for it.
   * @param {Dsh} agent @param {Dsh} config @param {AbortSignal} signal
   */
  async #route(agent, config, signal) {
    try {
      const { provider, model, maxTokens } = config
      const info = await this.ctx.get('llm').resolveModelInfo(provider, model, signal)
      const limits = {
        maxTokens: maxTokens ?? info.defaultMaxTokens,
        contextWindow: info.context?.contextWindow,
      }
      const question = { turn: this.#turns.get(agent), route: { provider, model, ...limits } }
      return (await this.#consult(agent, 'route', question, LONG_MS)).handled === true
    } catch {
      return false // if the request overflows, recovery has another chance
    }
  }

  /** Which errors mean "too large" is for the engine to say. @param {Dsh} error @param {() => Promise<Dsh>} next */
  async #afterError({ agent, turn, step, signal }, next) {
    if (signal?.aborted) return next()
    const directive = await this.#consult(agent, 'overflow', { turn, step }, LONG_MS)
    return directive.retry ? { kind: 'retry' } : this.#leaveToDsh(agent, directive, next)
  }

  /**
   * Run dsh's own listeners, its compaction among them, on the terms of the engine's answer.
   * @param {Dsh} agent @param {Directive} directive @param {() => Promise<Dsh>} next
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

  /** @param {Dsh} agent @param {boolean} turnEnded */
  async #visit(agent, turnEnded) {
    if (agent?.status !== 'idle') return
    const { followup, resumeGoal } = await this.#consult(agent, 'idle', { turnEnded }, LONG_MS)
    if (!followup) return
    const resumed = attempt(() => {
      if (!resumeGoal) return false
      const { id, revision } = this.ctx.get('goals').get(agent)
      this.ctx.get('goals').resume(agent, { id, revision })
      return true
    })
    if (!resumed) attempt(() => agent.followup(followup))
  }

  /**
   * Never rejects: with no answer, the directive is empty and dsh does as it would without us.
   * @param {Dsh} agent @param {string} kind @param {Question} question @param {number} deadline
   * @returns {Promise<Directive>}
   */
  async #consult(agent, kind, question, deadline) {
    await this.engine.started()
    if (!agent) return {}
    if (!this.engine.takes(kind, agent.session.header.id)) return { late: this.engine.ready }
    const converse = () => this.#converse(agent, kind, question, deadline).catch(() => ({}))
    if (kind === 'tool') return converse() // it appends nothing, and no step may wait for it
    const directive = (this.#queues.get(agent) ?? Promise.resolve()).then(converse)
    this.#queues.set(agent, directive)
    return directive
  }

  /**
   * Ask; if the answer is a cut or a trim, make it and ask again with the outcome.
   * @param {Dsh} agent @param {string} kind @param {Question} question @param {number} deadline
   * @returns {Promise<Directive>}
   */
  async #converse(agent, kind, question, deadline) {
    const { ctx } = this
    const { session } = agent
    let outcome
    /** @type {Record<string, string>} */
    const trimErrors = {}
    /** What is true if the engine falls silent after a cut was made. @type {Directive} */
    let soFar = {}
    for (let round = 0; round < ROUNDS; round++) {
      const facts = this.#facts(agent, kind)
      await ctx.sessions.flush(session)
      /** @type {Directive | undefined} */
      const directive = await this.engine.ask(
        kind,
        { ...question, ...facts, outcome, trimErrors },
        deadline,
      )
      if (!directive) return { ...soFar, late: this.engine.ready }
      const { cut, trim } = directive
      if (trim && kind === 'step') {
        try {
          const seqs = trim.stubs.map((stub) => stub.seq)
          const originals = await readEvents(ctx, session, seqs)
          if (session.seq === trim.seq) commitTrim(ctx, session, trim, originals)
        } catch (error) {
          trimErrors[trim.mark] = describe(error) || 'failed'
        }
        continue
      }
      if (!cut) return kind !== 'idle' || isIdle(agent) ? directive : {}
      try {
        const carried = await readEvents(ctx, session, cut.resend)
        if (session.seq !== cut.seq || (cut.turn === null && agent.status !== 'idle')) continue
        // Between turns, maintenance keeps /compact and the next prompt out. It runs its job at once.
        if (cut.turn === null)
          await agent.runMaintenance(async () => commitCut(ctx, session, cut, carried))
        else commitCut(ctx, session, cut, carried)
        outcome = { id: cut.id, trigger: cut.trigger }
        soFar = { handled: true, retry: true, reply: directive.reply }
      } catch (error) {
        outcome = { id: cut.id, trigger: cut.trigger, error: describe(error) }
      }
    }
    return soFar
  }

  /** What every question says about its session. @param {Dsh} agent @param {string} kind */
  #facts(agent, kind) {
    return {
      sessionId: agent.session.header.id,
      seq: agent.session.seq,
      resting: agent.status === 'idle',
      idle: isIdle(agent),
      host: this.#host.terms(this.ctx, agent),
      goal: kind === 'idle' ? attempt(() => this.ctx.get('goals').get(agent).phase) : undefined,
      abandoned: this.#abandoned.get(agent),
    }
  }
}

/** @param {Dsh} ctx */
export async function apply(ctx) {
  try {
    await new Bridge(ctx).open()
  } catch (error) {
    attempt(() => ctx.logger.warn(`ctxtray: ${describe(error)}`)) // throwing would stop dsh 0.1.5 from starting
  }
}
