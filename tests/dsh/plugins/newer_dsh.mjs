// Gives dsh 0.2.1 two changes that upstream's source has made since: `session.eventAt` is not for
// plugins, and a model switch calls `compactPressure` from a listener that runs before ours. Here
// that call fails the turn, as it does upstream when the summary cannot make room.
export function apply(ctx) {
  ctx.on('agent/created', ({ agent: { session } }) => {
    const eventAt = session.eventAt
    Object.defineProperty(session, 'eventAt', {
      get: () => (/bridge-\w+\.mjs/.test(new Error().stack.split('\n')[2]) ? undefined : eventAt),
    })
  })
  const serviceFor = (agent) =>
    ctx.get('agentPresets').serviceFor(agent, 'compaction')[Symbol.for('cordis.original')]
  ctx.on('agent/created', ({ agent }) => {
    Object.getPrototypeOf(serviceFor(agent)).compactPressure = async () => {
      throw new Error('MODEL_SWITCH_COMPACTION_FAILED')
    }
  })
  ctx.on('agent/request', async ({ agent, signal }, next) => {
    const [config, previous] = [await next(), agent.session.requestHeader()]
    if (previous && previous.config.model !== config.model) {
      await serviceFor(agent).compactPressure(agent, { ...previous, config }, signal, true)
    }
    return config
  })
}
