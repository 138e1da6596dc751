// Offers a tool that needs approval, and plays a person who refuses it.
export const inject = ['tools']

export function apply(ctx) {
  const first = { prepend: true, global: true }
  ctx.tools.register({
    name: 'deploy',
    description: 'Needs approval.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    execute: async () => 'Deployed.',
  })
  const ask = (call, next) => (call.name === 'deploy' ? { kind: 'ask' } : next())
  ctx.on('tools/pre-execute', ask, first)
  ctx.on('approval/request', async () => 'rejected', first)
}
