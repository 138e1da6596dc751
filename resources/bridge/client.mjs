// Asks the engine about one session, and makes the changes to that session's log that it orders.
//
// The engine's answer is called a directive. It may order a cut, which is the change that makes a
// rollover, or a trim, which shortens tool results. We then append those events and repeat the
// question with the outcome, until a directive orders nothing more. That one is returned.
import { attempt, errorText } from './common.mjs'
import { makeCut, makeTrim } from './writes.mjs'

/** @import { Dsh } from './common.mjs' */
/** @import { Engine, Question } from './engine.mjs' */
/** @import { Cut, Trim } from './writes.mjs' */

/**
 * ctxtray/engine/protocol.py explains the fields, except `late`. We set that one ourselves if the
 * engine is running but has not answered in time.
 * @typedef {{
 *   cut?: Cut, trim?: Trim, handled?: boolean, recheck?: boolean, retry?: boolean,
 *   messages?: object[], followup?: object, resumeGoal?: boolean, reply?: unknown,
 *   failed?: boolean, late?: boolean, keeps?: { text?: string, notice?: object, toldAt?: number },
 * }} Directive
 */

/** How often one question is asked at most, with a cut or a trim in between. */
const MAX_ROUNDS = 8
const MAX_ABANDONED_COMMANDS = 8

/** Sends the questions about each agent's session to the engine, one after another. */
export class SessionClient {
  /**
   * The promise of each agent's latest question, for which its next one waits.
   * @type {WeakMap<object, Promise<unknown>>}
   */
  #queues = new WeakMap()
  /**
   * The ids of each agent's latest slash commands that we reported as failed.
   * @type {WeakMap<object, string[]>}
   */
  #abandoned = new WeakMap()

  /**
   * @param {Dsh} ctx
   * @param {Engine} engine
   * @param {(agent: Dsh) => object} extraFields Returns more fields for each question.
   */
  constructor(ctx, engine, extraFields) {
    this.ctx = ctx
    this.engine = engine
    this.extraFields = extraFields
  }

  /**
   * Ask a question about an agent's session, and return the engine's last directive.
   *
   * It never rejects. With no answer the directive is empty, and dsh does as it would without us.
   * @param {Dsh} agent
   * @param {string} kind
   * @param {Question} question
   * @param {number} timeoutMs
   * @returns {Promise<Directive>}
   */
  async ask(agent, kind, question, timeoutMs) {
    await this.engine.waitForStart()
    if (!agent) return {}
    if (!this.engine.accepts(kind, agent.session.header.id)) return { late: this.engine.ready }
    const run = () => this.#askAndApply(agent, kind, question, timeoutMs).catch(() => ({}))
    if (kind === 'tool') return run() // it appends nothing, and no step may wait for it
    const previous = this.#queues.get(agent) ?? Promise.resolve()
    const directive = previous.then(run)
    this.#queues.set(agent, directive)
    return directive
  }

  /**
   * Make sure that a slash command which we reported as failed never runs.
   *
   * The engine may have queued it before it stopped answering, so later questions carry its id.
   * @param {Dsh} agent
   * @param {string} commandId
   */
  abandonCommand(agent, commandId) {
    const earlier = this.#abandoned.get(agent) ?? []
    this.#abandoned.set(agent, [...earlier, commandId].slice(-MAX_ABANDONED_COMMANDS))
  }

  /**
   * Ask the engine. If it orders a cut or a trim, make it and ask again with the outcome.
   * @param {Dsh} agent
   * @param {string} kind
   * @param {Question} question
   * @param {number} timeoutMs
   * @returns {Promise<Directive>}
   */
  async #askAndApply(agent, kind, question, timeoutMs) {
    const { ctx } = this
    let outcome
    /** @type {Record<string, string>} */
    const trimErrors = {}
    /**
     * What we return if the engine stops answering. After a cut, it reports that cut.
     * @type {Directive}
     */
    let fallback = {}
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const state = this.#sessionState(agent, kind)
      await ctx.sessions.flush(agent.session) // the engine reads the log from disk
      /** @type {Question} */
      const fullQuestion = { ...question, ...state, outcome, trimErrors }
      /** @type {Directive | undefined} */
      const directive = await this.engine.ask(kind, fullQuestion, timeoutMs)
      if (!directive) return { ...fallback, late: this.engine.ready }

      const { cut, trim } = directive
      if (trim && kind === 'step') {
        try {
          await makeTrim(ctx, agent.session, trim)
        } catch (error) {
          trimErrors[trim.mark] = errorText(error)
        }
      } else if (cut) {
        try {
          const wasMade = await makeCut(ctx, agent, cut)
          if (!wasMade) continue
          outcome = { id: cut.id, trigger: cut.trigger }
          fallback = { handled: true, retry: true, reply: directive.reply }
        } catch (error) {
          outcome = { id: cut.id, trigger: cut.trigger, error: errorText(error) }
        }
      } else {
        const isNoLongerIdle = kind === 'idle' && !isIdle(agent)
        return isNoLongerIdle ? {} : directive
      }
    }
    return fallback
  }

  /**
   * Return the fields that every question about a session has.
   * @param {Dsh} agent
   * @param {string} kind
   */
  #sessionState(agent, kind) {
    return {
      sessionId: agent.session.header.id,
      seq: agent.session.seq,
      resting: agent.status === 'idle',
      idle: isIdle(agent),
      goal: kind === 'idle' ? attempt(() => this.ctx.get('goals').get(agent).phase) : undefined,
      abandoned: this.#abandoned.get(agent),
      ...this.extraFields(agent),
    }
  }
}

/**
 * Return whether the agent is not running and has nothing queued.
 * @param {Dsh} agent
 */
function isIdle(agent) {
  return agent.status === 'idle' && !agent.inbox.hasPending
}
