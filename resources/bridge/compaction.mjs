// Keeps dsh from summarising a session by itself when the engine has already dealt with its size.
//
// dsh has no interface for this. So we wrap two internal methods of its compaction service, and
// each wrapper decides call by call whether the original runs.

/** @import { Dsh } from './common.mjs' */

/** Wraps dsh's compaction services, of which each agent preset has its own. */
export class DshCompaction {
  /**
   * The agents for which dsh must not summarise right now.
   * @type {WeakSet<object>}
   */
  suppressed = new WeakSet()
  /**
   * The service and the method's name for each wrapper that we have installed.
   * @type {Map<Function, { service: Dsh, method: string }>}
   */
  #wrappers = new Map()

  /**
   * @param {(agent: Dsh, config: Dsh, signal: AbortSignal) => Promise<boolean>} onModelSwitch
   *   Returns true if dsh need not summarise for the new model.
   */
  constructor(onModelSwitch) {
    this.onModelSwitch = onModelSwitch
  }

  /**
   * Wrap this agent's compaction service, if that is not done yet. Return the service's settings,
   * with `yields`, which says whether we can suppress its summary.
   * @param {Dsh} ctx
   * @param {Dsh} agent
   */
  attach(ctx, agent) {
    const found = ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction')
    if (!found) return { auto: false }
    // dsh's plugin framework, Cordis, hands out a proxy of the service.
    const service = found[Symbol.for('cordis.original')] ?? found
    const yields = this.#wrap(service, 'compactIfNeeded', (agent) => this.suppressed.has(agent))
    // After dsh 0.2.1 a model switch goes straight to this method, perhaps before our listener.
    this.#wrap(service, 'compactPressure', (agent, header, signal, isSwitch) => {
      if (isSwitch !== true) return false
      return this.onModelSwitch(agent, header?.config, signal)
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

  /** Remove our wrappers. One that another plugin has since replaced is left alone. */
  restore() {
    for (const [wrapper, { service, method }] of this.#wrappers) {
      if (service[method] === wrapper) delete service[method]
    }
  }

  /**
   * Make a method do nothing whenever `shouldSkip` returns true for its arguments. Return whether
   * our wrapper is in place.
   * @param {Dsh} service
   * @param {string} method
   * @param {(...args: Dsh[]) => boolean | Promise<boolean>} shouldSkip
   */
  #wrap(service, method, shouldSkip) {
    const original = service[method]
    if (typeof original === 'function' && !Object.hasOwn(service, method)) {
      /**
       * @this {Dsh}
       * @param {Dsh[]} args
       */
      async function wrapper(...args) {
        const isSkipped = await shouldSkip(...args)
        return isSkipped ? null : original.apply(this, args)
      }
      const wrapped = Reflect.set(service, method, wrapper)
      if (wrapped) this.#wrappers.set(wrapper, { service, method })
    }
    return this.#wrappers.has(service[method])
  }
}
