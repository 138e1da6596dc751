// Writes down dsh's own flat price of a request that has a new header, as a line of JSON in `file`.
import fs from 'node:fs'

export const inject = ['sessionProjections']

export function apply(ctx, { file }) {
  ctx.on('session/event', (session, event) => {
    if (event.type !== 'request/header') return
    queueMicrotask(() => {
      const { contextBreakdown } = ctx.sessionProjections.snapshot(session).values
      fs.appendFileSync(file, `${JSON.stringify(contextBreakdown)}\n`)
    })
  })
}
