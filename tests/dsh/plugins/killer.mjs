// Kills dsh once an event of the type that the file `trap` names has been saved.
import fs from 'node:fs'

export const inject = ['sessions']

export function apply(ctx, { trap }) {
  ctx.on('session/event', async (session, { type }) => {
    if (!fs.existsSync(trap) || fs.readFileSync(trap, 'utf8') !== type) return
    await ctx.sessions.flush(session)
    process.kill(process.pid, 'SIGKILL')
  })
}
