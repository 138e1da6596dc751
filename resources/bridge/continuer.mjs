// Creates the new session for `ctxtray continue`, which carries on the work of an earlier one.
//
// The engine describes the session in an order. Its first message, the opening, holds the earlier
// session's record. dsh hides a session until it has had a turn, so we run one for the opening, and
// answer it ourselves with a fixed reply. No model is called.
//
// After a crash the engine gives the same order again, and each step that is done is skipped.
import { errorText } from './common.mjs'
import { LONG_TIMEOUT_MS } from './engine.mjs'

/** @import { Dsh } from './common.mjs' */
/** @import { Engine } from './engine.mjs' */

/**
 * ctxtray/engine/protocol.py explains the order's fields.
 * @typedef {{ mode: string, policy: string, preset?: string | null }} Permissions
 * @typedef {{
 *   sessionId: string, cwd: string, earlierId: string, preset: string | null,
 *   model: { provider: string, model: string } | null, permissions: Permissions | null,
 *   planMode: boolean, title: string, openings: Record<number, { id: string }>, reply: string,
 * }} ContinueOrder
 */

/** The start of an opening's message id, as in ctxtray/logs/events.py. */
const OPENING_ID_PREFIX = 'ctxtray-continues-v1:'
/** How long the engine may take to read the earlier sessions. */
const ORDER_TIMEOUT_MS = 300_000
/** @type {Permissions} */
const NARROWEST_PERMISSIONS = { mode: 'read-only', policy: 'ask' }

/** Carries out the `continue` commands, one at a time. */
export class Continuer {
  /**
   * The order that is being carried out.
   * @type {ContinueOrder | undefined}
   */
  #order
  #running = Promise.resolve()
  /**
   * The ids of the sessions whose next request we answer in the model's place.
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

  /** Intercept the model request that an opening would cause. */
  listen() {
    const { ctx } = this
    ctx.on('agent/pre-step', this.#beforeStep.bind(this), { prepend: true })
    /**
     * @param {Dsh} request
     * @param {() => Dsh} next
     */
    const stream = (request, next) => {
      const isOurs = this.#answering.delete(request.sessionId)
      return isOurs ? this.#streamReply() : next()
    }
    ctx.on('llm/stream', stream, { prepend: true })
  }

  /** Carry out the oldest waiting command. Its receipt causes a wake, which starts the next. */
  run() {
    this.#running = this.#running.then(() => this.#run()).catch(() => {})
  }

  /** Ask the engine for an order, carry it out, and report the outcome. */
  async #run() {
    await this.ctx.get('loader')?.await() // or a model that is still loading would seem missing
    // The engine reads the old permissions from the log, and they may just have been narrowed.
    const { sessions } = this.ctx
    await Promise.allSettled(sessions.list().map((/** @type {Dsh} */ each) => sessions.flush(each)))
    const question = { makesSessions: Boolean(this.ctx.get('sessionController')) }
    const order = await this.engine.ask('continue', question, ORDER_TIMEOUT_MS)
    if (!order?.sessionId) return
    this.#order = order
    const result = await this.#createSession(order).catch((error) => ({
      error: errorText(error),
    }))
    this.#order = undefined
    const outcome = { ...result, sessionId: order.sessionId }
    await this.engine.ask('continue', { ...question, outcome }, LONG_TIMEOUT_MS)
  }

  /**
   * Create the session and run its opening turn. Return the outcome for the engine.
   * @param {ContinueOrder} order
   */
  async #createSession(order) {
    const { ctx } = this
    const { sessionId, model } = order
    const missing = await this.#findMissing(order)
    if (missing) return missing

    const controller = ctx.get('sessionController')
    const agent = await this.#loadAgent(order)
    const { session } = agent
    await this.#findWorkspace(order)?.attachSession(sessionId)

    const opening = order.openings[session.header.version]
    let { title } = order
    if (opening) {
      // dsh's own `selectModel` would also make this model the person's default.
      if (model) controller.agents.selectForNextRequest(agent, model)
      title = (await controller.rename({ sessionId, title })).title
      // A crash may have left the opening queued, and it must be sent only once.
      for (const { id } of agent.inbox.nextTurn) {
        if (id.startsWith(OPENING_ID_PREFIX)) agent.inbox.remove(id)
      }
      agent.followup(opening)
      await agent.whenIdle()
      this.#answering.delete(sessionId)
    }
    await ctx.sessions.flush(session)
    return { title, narrowed: this.#permissionsFor(order) === NARROWEST_PERMISSIONS }
  }

  /**
   * Return the sidebar's workspace that has the earlier session, or else the one for its folder.
   * @param {ContinueOrder} order
   */
  #findWorkspace({ earlierId, cwd }) {
    /** @type {Dsh[]} */
    const workspaces = this.ctx.get('workspaceRegistry').list()
    const ofEarlier = workspaces.find((workspace) => workspace.sessionIds.includes(earlierId))
    return ofEarlier ?? workspaces.find((workspace) => workspace.path === cwd)
  }

  /**
   * Create or resume the session, and return its agent.
   *
   * The permissions are appended as soon as the session exists, so it never has dsh's default ones.
   * @param {ContinueOrder} order
   */
  async #loadAgent(order) {
    const { sessionId, cwd, preset } = order
    const controller = this.ctx.get('sessionController')
    /** @param {Dsh} session */
    const setPermissions = (session) => {
      const isUnopened = session.header.id === sessionId && order.openings[session.header.version]
      if (isUnopened) this.#appendPermissions(session, order)
    }
    const loaded = this.ctx.agents.get(sessionId)
    if (loaded) setPermissions(loaded.session)
    const stopListening = this.ctx.on('session/created', setPermissions, { prepend: true })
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
   * Name the earlier session's preset or model if dsh no longer has it. Return undefined otherwise.
   * @param {ContinueOrder} order
   */
  async #findMissing({ preset, model }) {
    try {
      if (preset) await this.ctx.get('agentPresets').resolve(preset)
    } catch {
      return { missingPreset: preset }
    }
    if (!model) return undefined
    const llm = this.ctx.get('llm')
    /** @type {Dsh[]} */
    const providers = llm.listProviders()
    const hasProvider = providers.some(({ id }) => id === model.provider)
    /** @type {Dsh[]} */
    const models = hasProvider ? await llm.listModels(model.provider) : []
    if (models.some(({ id }) => id === model.model)) return undefined
    return { missingModel: `${model.provider}/${model.model}` }
  }

  /**
   * Return the earlier session's permissions, or the narrowest if they are unknown.
   *
   * They also count as unknown if their preset is gone, since it may have restricted them further.
   * @param {ContinueOrder} order
   */
  #permissionsFor({ permissions }) {
    if (!permissions) return NARROWEST_PERMISSIONS
    const { preset } = permissions
    const isGone = preset && !this.ctx.get('permissionPresets')?.names.includes(preset)
    return isGone ? NARROWEST_PERMISSIONS : permissions
  }

  /**
   * Append the events that set the session's permissions and plan mode.
   * @param {Dsh} session
   * @param {ContinueOrder} order
   */
  #appendPermissions(session, order) {
    const { mode, policy, preset } = this.#permissionsFor(order)
    if (preset) session.append('permission/preset', { preset })
    session.append('sandbox/mode', { mode })
    session.append('approval/policy', { policy })
    if (order.planMode) session.append('plan/mode', { active: true })
  }

  /**
   * Mark the session for our own reply if this step has an opening, and no prompt of the person's.
   * @param {Dsh} step
   * @param {() => Promise<Dsh>} next
   */
  #beforeStep({ agent, messages }, next) {
    const hasOpening = messages.some((/** @type {Dsh} */ { id }) =>
      id?.startsWith(OPENING_ID_PREFIX),
    )
    const hasPrompt = messages.some((/** @type {Dsh} */ { source }) => source?.kind === 'user')
    if (hasOpening && !hasPrompt) this.#answering.add(agent.session.header.id)
    else this.#answering.delete(agent.session.header.id)
    return next()
  }

  /** Yield our reply in the chunks that dsh expects from a model. */
  async *#streamReply() {
    const text = this.#order?.reply ?? 'This is Context Tray, not the model.'
    yield { type: 'block-start', index: 0, blockType: 'text' }
    yield { type: 'text-delta', index: 0, text }
    yield { type: 'block-end', index: 0, block: { type: 'text', text } }
    yield { type: 'finish', reason: { kind: 'stop' } }
  }
}
