// Times the two hooks that the bridge holds in a step, from outside every other listener.
import fs from 'node:fs'

export const name = 'stopwatch'

export function apply(ctx, { output }) {
  let spent = 0
  const timed = async (_event, next) => {
    const start = performance.now()
    const result = await next()
    spent += performance.now() - start
    return result
  }
  const stop = ctx.on('agent/created', () => {
    stop()
    ctx.on('agent/pre-step', timed, { prepend: true })
    ctx.on(
      'agent/request',
      async (event, next) => {
        const result = await timed(event, next)
        fs.appendFileSync(output, `${spent}\n`)
        spent = 0
        return result
      },
      { prepend: true },
    )
  })
}
