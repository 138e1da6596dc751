// Context Tray's bridge, a dsh plugin. It forwards hooks, tools and commands to the Python engine,
// and appends the events that the engine asks for. It decides nothing, and whatever goes wrong
// here, dsh carries on without us. The questions and answers are in ctxtray/engine/protocol.py.
//
// `ctxtray connect` joins the modules of this folder into one file. So no two of them may declare
// the same name, and Node's own modules are imported only by their default names.
import crypto from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import url from 'node:url'
import { keepingCheckpoint } from './checkpoint.mjs'
import { adoptHome, attempt, describe, factsOf, readLaunch, shared } from './common.mjs'
import { HostCompaction } from './compaction.mjs'
import { Continuer } from './continuer.mjs'
import { Engine, LONG_MS, STEP_MS, TICK_MS } from './engine.mjs'
import { Keeps } from './keeps.mjs'
import { Page } from './page.mjs'
import { makeCut, makeTrim } from './writes.mjs'

/** @import { Dsh } from './common.mjs' */
/** @import { Question } from './engine.mjs' */
/** @import { Cut, Trim } from './writes.mjs' */

/**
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
 */

export const inject = ['agents', 'sessions']

/** How often one hook is asked about, with a cut or a trim in between. */
const ROUNDS = 8
const KEPT_COMMANDS = 8
/** The engine hears of a call with these words before it runs. No other call waits for it. */
const MAY_REPLACE_CHECKPOINT = /checkpoint|handoff/i
const DOWN =
  "Context Tray's engine is not answering. Carry on without it; `ctxtray doctor` names the cause."

/**
 * Return whether the agent is not running and has nothing queued.
 * @param {Dsh} agent
 */
function isIdle(agent) {
  return agent.status === 'idle' && !agent.inbox.hasPending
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
      () => ctx.get('profileContext')?.name ?? path.basename(url.fileURLToPath(ctx.baseUrl)),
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
    this.#keeps.register(ctx)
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
      const commandId = crypto.randomUUID()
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
    const notices = [
      ...this.#keeps.prepareRequest(agent.session, directive),
      ...(directive.messages ?? []),
    ]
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
  async #beforeTool(call, next) {
    const { agent, name, arguments: args } = call
    if (attempt(() => MAY_REPLACE_CHECKPOINT.test(JSON.stringify(args)))) {
      await this.#consult(agent, 'execute', { name, arguments: args }, LONG_MS)
    }
    // Our skill stays while the engine is down, and tells the model that it need make no copy.
    const isUnguarded = !this.engine.ready && this.#offer.skills.length > 0
    return isUnguarded ? keepingCheckpoint(this.ctx, call, next) : next()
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
    for (const notice of this.#keeps.prepareRequest(agent.session, directive)) {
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
