// Plays the person at dsh's page, who answers only when the test puts a file in `folder`. See
// person.py.
import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

export const inject = ['tools']

export function apply(ctx, { folder }) {
  async function when(name) {
    while (!existsSync(join(folder, name))) await sleep(10, undefined, { ref: false })
    rmSync(join(folder, name))
  }
  const first = { prepend: true, global: true }
  const output = { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] }
  const register = (name, description, execute) =>
    ctx.tools.register({
      name,
      description,
      parameters: { type: 'object', properties: {} },
      output,
      execute,
    })

  register('deploy', 'Needs approval.', async () => 'Deployed.')
  register('build', 'Starts a background job.', async (_args, { agent }) => {
    const run = () => ({ cancel() {}, done: when('job').then(() => ({ status: 'completed' })) })
    return ctx.get('jobs').start({ kind: 'build', label: 'make all', owner: agent.id, run })
  })
  ctx.on(
    'tools/pre-execute',
    (exec, next) => (exec.name === 'deploy' ? { kind: 'ask' } : next()),
    first,
  )
  ctx.on('approval/request', () => when('answer').then(() => 'allowed-once'), first)
  ctx.on(
    'user-questions/request',
    async ({ questions }) => {
      await when('answer')
      return { answers: questions.map(({ id, options }) => ({ id, selected: [options[0].label] })) }
    },
    first,
  )
}
