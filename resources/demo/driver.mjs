// Types the demo's prompts into `dsh web`. Each line of input is one prompt, and the end of the
// input ends dsh, so that it cannot outlive the demo.
import { randomUUID } from 'node:crypto'
import { createInterface } from 'node:readline'

export const inject = ['sessionController', 'sessions']

export function apply(ctx, { turnEnded }) {
  async function say({ sessionId, text }) {
    const controller = ctx.sessionController
    await ctx.get('loader').await()
    const found = await controller.resolveAgent(sessionId)
    if (found.error) await controller.create({ sessionId, cwd: process.cwd() })
    const { agent } = await controller.resolveAgent(sessionId)
    const content = [{ type: 'text', text }]
    agent.followup({ id: randomUUID(), role: 'user', content, source: { kind: 'user' } })
    await agent.whenIdle()
    await ctx.sessions.flush(agent.session)
    process.stdout.write(`${turnEnded}\n`)
  }

  function fail(error) {
    process.stdout.write(`${error.message}\n`, () => process.exit(1))
  }

  const input = createInterface({ input: process.stdin })
  input.on('line', (line) => say(JSON.parse(line)).catch(fail))
  input.on('close', () => process.exit())
}
