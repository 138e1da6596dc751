// Writes down dsh's own reading before each request, as a line of JSON in the file `readings`.
import fs from 'node:fs'

export const inject = ['sessionProjections']

export function apply(ctx, { readings }) {
  ctx.on('agent/request', ({ agent: { session } }, next) => {
    const { projectedTokens } = ctx.sessionProjections.snapshot(session).values.contextPressure
    fs.appendFileSync(
      readings,
      `${JSON.stringify([session.header.id, session.seq, projectedTokens])}\n`,
    )
    return next()
  })
}
