// Holds one of our tool names, as the plugins that we replace do.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'ctx_notes',
    description: 'The rival.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    execute: async () => 'rival',
  })
}
