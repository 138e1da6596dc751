// Making the new session for `ctxtray continue`.
import { describe } from './common.mjs'
import { LONG_MS } from './engine.mjs'

/** @import { Dsh } from './common.mjs' */
/** @import { Engine } from './engine.mjs' */

/**
 * @typedef {{ mode: string, policy: string, preset?: string | null }} Permissions
 * @typedef {{
 *   sessionId: string, cwd: string, earlierId: string, preset: string | null,
 *   model: { provider: string, model: string } | null, permissions: Permissions | null,
 *   planMode: boolean, title: string, openings: Record<number, { id: string }>, reply: string,
 * }} ContinueOrder
 */

/** Makes the sessions that continue others. Each step is skipped if it was done before a crash. */
export class Continuer {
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
    if (order.planMode) session.append('plan/mode', { active: true })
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
