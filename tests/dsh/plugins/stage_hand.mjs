// Sets up what a rollover must carry: a skill, plan mode, the person's answers, and a prompt that is taken back.
import { randomUUID } from 'node:crypto'

export const inject = ['tools', 'skills']

export function apply(ctx) {
  const output = { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] }
  const register = (name, execute) =>
    ctx.tools.register({
      name,
      description: name,
      parameters: { type: 'object', properties: {} },
      output,
      execute,
    })

  ctx.skills.register({
    name: 'release',
    description: 'How to release',
    source: 'runtime',
    content: 'Tag, then build.',
  })
  register('enter_plan_mode', async (_args, { agent }) => {
    const planMode = ctx.get('agentPresets')?.serviceFor(agent, 'planMode') ?? ctx.get('planMode')
    return planMode.set(agent, true)
  })
  register('withdraw_prompt', async (_args, { agent: { session } }) => {
    const seqs = ctx
      .get('tokenMeter')
      .measure(session)
      .nodes.map((node) => node.seq)
    const seq = seqs.find((at) =>
      JSON.stringify(session.eventAt(at).data.content ?? '').includes('WITHDRAWN'),
    )
    const source =
      session.header.version >= 4 ? { kind: 'plugin:undo' } : { kind: 'plugin', plugin: 'undo' }
    const message = {
      id: randomUUID(),
      role: 'user',
      content: [{ type: 'text', text: '(undone)' }],
      source,
    }
    const surfaceOp = { op: 'replace', startSeq: seq, endSeq: seq }
    session.append('user/message', message, { surfaceOp, sourceEventSeqs: [seq] })
    return 'Withdrawn.'
  })
  ctx.on(
    'user-questions/request',
    async ({ questions }) => ({
      answers: questions.map(({ id, options }) => ({ id, selected: [options[0].label] })),
    }),
    { prepend: true, global: true },
  )
}
