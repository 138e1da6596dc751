// Putting the person's keeps into each request.
import crypto from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { attempt, shared } from './common.mjs'

/** @import { Directive } from './bridge.mjs' */
/** @import { Dsh } from './common.mjs' */

/**
 * The person's keeps, in the engine's words. dsh 0.2 takes them as standing text, and sends them
 * again whenever they change or a compaction takes them. An older dsh gets notices.
 */
export class Keeps {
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
      const digest = crypto.createHash('sha256').update(owner).digest('hex').slice(0, 16)
      return fs.readFileSync(path.join(shared, 'keeps', `${scope}-${digest}.txt`), 'utf8')
    })
  }
}
