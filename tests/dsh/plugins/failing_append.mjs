// Makes one append throw: the next of the event type that the file `trap` names.
import fs from 'node:fs'

export function apply(ctx, { trap }) {
  ctx.on('agent/created', ({ agent: { session } }) => {
    const append = session.append.bind(session)
    session.append = (type, ...rest) => {
      if (fs.existsSync(trap) && fs.readFileSync(trap, 'utf8') === type) {
        fs.unlinkSync(trap)
        throw new Error('the append was refused')
      }
      return append(type, ...rest)
    }
  })
}
