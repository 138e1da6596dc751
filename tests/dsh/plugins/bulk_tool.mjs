// A tool with no cap on its output, as an MCP server's may be.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'bulk',
    description: 'Returns this many characters.',
    parameters: { type: 'object', properties: { size: { type: 'number' } } },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    execute: async ({ size }) => `${'row '.repeat(size / 4)}BULK-END`,
  })
}
