// Listens to each agent's loop, and lets the engine act at each stage of it.
//
// A turn runs from a prompt to the agent's last answer, and each model request in it is a step.
// dsh calls a hook with the event and with `next`, which runs the remaining listeners. dsh's own
// automatic summary is among those, so the engine is asked first.
import { runGuardingCheckpoint } from './checkpoint.mjs'
import { SessionClient } from './client.mjs'
import { attempt } from './common.mjs'
import { DshCompaction } from './compaction.mjs'
import { LONG_TIMEOUT_MS, STEP_TIMEOUT_MS } from './engine.mjs'
import { Keeps } from './keeps.mjs'

/** @import { Directive } from './client.mjs' */
/** @import { Dsh } from './common.mjs' */
/** @import { Engine } from './engine.mjs' */

/** Only a tool call whose arguments hold one of these words waits for the engine. */
const MAY_REPLACE_CHECKPOINT = /checkpoint|handoff/i

/** Forwards dsh's hooks to the engine, and applies its answers to the step or the turn. */
export class AgentHooks {
  /**
   * The summaries that dsh made because the engine was late, until the engine has been told.
   * @type {Set<object>}
   */
  lateSummaries = new Set()
  /** Whether the engine's last offer had skills. They stay registered while it is down. */
  hasSkills = false
  #compaction = new DshCompaction((agent, config, signal) =>
    this.#reportModel(agent, config, signal),
  )
  #keeps = new Keeps()
  /**
   * The number of the turn in which each agent took its last step.
   * @type {WeakMap<object, number>}
   */
  #turns = new WeakMap()
  /**
   * The sessions whose current hook is going on without the engine's answer.
   * @type {WeakSet<object>}
   */
  #unanswered = new WeakSet()
  /**
   * The agents that have made a request since they were loaded.
   * @type {WeakSet<object>}
   */
  #hasRequested = new WeakSet()
  /**
   * The agents about which the engine wants to be asked again, once their step's model is known.
   * @type {WeakSet<object>}
   */
  #toRecheck = new WeakSet()

  /**
   * @param {Dsh} ctx
   * @param {Engine} engine
   */
  constructor(ctx, engine) {
    this.ctx = ctx
    this.engine = engine
    this.client = new SessionClient(ctx, engine, (agent) => ({
      host: this.#compaction.attach(ctx, agent),
      hasStandingText: this.#keeps.hasStandingText,
    }))
  }

  /** Add our listeners. dsh removes them when it unloads the plugin. */
  listen() {
    const { ctx } = this
    // Prepended, so that they run ahead of dsh's own compaction.
    ctx.on('agent/pre-step', this.#beforeStep.bind(this), { prepend: true })
    ctx.on('agent/request', this.#beforeRequest.bind(this), { prepend: true })
    ctx.on('agent/request-error', this.#afterRequestError.bind(this), { prepend: true })
    ctx.on('tools/execute', this.#beforeTool.bind(this))
    ctx.on('agent/status', (/** @type {Dsh} */ { agent, status }) => {
      if (status === 'idle') setImmediate(() => this.whileIdle(agent, { turnEnded: true }))
    })
    ctx.on('session/event', (/** @type {Dsh} */ session, /** @type {Dsh} */ { type, seq }) => {
      if (type !== 'compaction/summary' || !this.#unanswered.has(session)) return
      this.lateSummaries.add({ sessionId: session.header.id, seq })
      this.engine.wake()
    })
    this.#keeps.register(ctx)
  }

  /** Give dsh its automatic summary back. */
  close() {
    this.#compaction.restore()
  }

  /**
   * Ask the engine about an agent that is between turns, and start a turn if it says so.
   * @param {Dsh} agent
   * @param {{ turnEnded: boolean }} question
   */
  async whileIdle(agent, question) {
    if (agent?.status !== 'idle') return
    const { followup, resumeGoal } = await this.client.ask(agent, 'idle', question, LONG_TIMEOUT_MS)
    if (!followup) return
    if (resumeGoal) {
      try {
        const goals = this.ctx.get('goals')
        const { id, revision } = goals.get(agent)
        goals.resume(agent, { id, revision })
        return
      } catch {
        // The goal cannot be resumed, so the follow-up message starts the turn.
      }
    }
    attempt(() => agent.followup(followup))
  }

  /**
   * Ask the engine before a step, and add its messages to the step's input.
   * @param {Dsh} event
   * @param {() => Promise<Dsh>} next
   */
  async #beforeStep({ agent, turn, step, messages }, next) {
    this.#turns.set(agent, turn)
    const first = !this.#hasRequested.has(agent)
    // Before the first step, the engine has the whole log to read.
    const timeoutMs = first ? LONG_TIMEOUT_MS : STEP_TIMEOUT_MS
    const directive = await this.client.ask(agent, 'step', { turn, first, messages }, timeoutMs)
    if (directive.recheck) this.#toRecheck.add(agent)
    else this.#toRecheck.delete(agent)

    const decision = await this.#runOtherListeners(agent, directive, next)
    const keepNotices = this.#keeps.prepareRequest(agent.session, directive)
    const notices = [...keepNotices, ...(directive.messages ?? [])]
    // dsh ends the turn if a first step has no input, or if a plugin has removed a step's input.
    // Adding a message would keep that turn going.
    const endsTurn = decision.messages?.length === 0 && (step === 1 || messages.length > 0)
    if (decision.kind !== 'enter' || notices.length === 0 || endsTurn) return decision
    return { ...decision, messages: [...decision.messages, ...notices] }
  }

  /**
   * Ask the engine before a request whose model may be new. No earlier hook sees a model switch.
   * @param {Dsh} event
   * @param {() => Promise<Dsh>} next
   */
  async #beforeRequest({ agent, turn, signal }, next) {
    this.#turns.set(agent, turn)
    const config = await next()
    const previous = attempt(() => agent.session.requestHeader().config)
    const isSwitch =
      previous && (previous.provider !== config?.provider || previous.model !== config?.model)
    const isResumed = previous && !this.#hasRequested.has(agent)
    const wantsRecheck = this.#toRecheck.delete(agent)
    if (wantsRecheck || isSwitch || isResumed) await this.#reportModel(agent, config, signal)
    this.#hasRequested.add(agent)
    return config
  }

  /**
   * Tell the engine the coming request's model and limits, so that it can roll over if it must.
   * Return true if the engine has dealt with the request's size, and dsh need not summarise.
   * @param {Dsh} agent
   * @param {Dsh} config
   * @param {AbortSignal} signal
   * @returns {Promise<boolean>}
   */
  async #reportModel(agent, config, signal) {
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
      const directive = await this.client.ask(agent, 'route', question, LONG_TIMEOUT_MS)
      return directive.handled === true
    } catch {
      return false // if the request is too large, the engine is asked again after the error
    }
  }

  /**
   * Let the engine save a copy of CHECKPOINT.md before a tool call can replace it.
   *
   * Our hand-off skill promises the model that copy, so we make it ourselves if the engine is down.
   * @param {Dsh} call
   * @param {() => Promise<Dsh>} next
   */
  async #beforeTool(call, next) {
    const { agent, name, arguments: args } = call
    if (attempt(() => MAY_REPLACE_CHECKPOINT.test(JSON.stringify(args)))) {
      await this.client.ask(agent, 'execute', { name, arguments: args }, LONG_TIMEOUT_MS)
    }
    if (this.hasSkills && !this.engine.ready) return runGuardingCheckpoint(this.ctx, call, next)
    return next()
  }

  /**
   * Ask the engine after any failed request. If that was too large, it rolls over and we retry.
   * @param {Dsh} event
   * @param {() => Promise<Dsh>} next
   */
  async #afterRequestError({ agent, turn, step, signal }, next) {
    if (signal?.aborted) return next()
    const directive = await this.client.ask(agent, 'overflow', { turn, step }, LONG_TIMEOUT_MS)
    const retry = { kind: 'retry' }
    const action = directive.retry ? retry : await this.#runOtherListeners(agent, directive, next)
    if (action?.kind !== 'retry') return action
    // A retry skips the hook before a step, so the keeps' notice has to be appended directly.
    for (const notice of this.#keeps.prepareRequest(agent.session, directive)) {
      attempt(() => agent.session.append('user/message', notice, { surfaceOp: 'append' }))
    }
    return action
  }

  /**
   * Run a hook's remaining listeners. If the engine has handled the step, dsh does not summarise.
   * @param {Dsh} agent
   * @param {Directive} directive
   * @param {() => Promise<Dsh>} next
   */
  async #runOtherListeners(agent, { handled, late }, next) {
    if (handled) this.#compaction.suppressed.add(agent)
    if (late) this.#unanswered.add(agent.session)
    try {
      return await next()
    } finally {
      this.#compaction.suppressed.delete(agent)
      this.#unanswered.delete(agent.session)
    }
  }
}
