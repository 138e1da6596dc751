// Holding dsh's own automatic summary back.

/** @import { Dsh } from './common.mjs' */

/** dsh's own automatic summary. It stands down only for a step that the engine has handled. */
export class HostCompaction {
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
