// A dsh whose meter has changed shape in what it shows to plugins.
export const inject = ['tokenMeter']

export function apply(ctx) {
  const meter = ctx.tokenMeter[Symbol.for('cordis.original')]
  const measure = meter.measure
  meter.measure = function (...rest) {
    const reading = measure.apply(this, rest)
    if (!new Error().stack.includes('bridge-')) return reading
    return { ...reading, nodes: reading.nodes.map(({ seq, tokens }) => ({ seq, price: tokens })) }
  }
}
