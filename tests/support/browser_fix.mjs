// The wheel of dsh 0.2.1rc2 nests one package where its own page cannot import it, and the page then
// does not load. This plugin mends that for the tests.
import { registerHooks } from 'node:module'

const PACKAGE = '@deepseek-ai/dsh-host-directory-picker'
const SNAPSHOT = process.platform === 'win32' ? 'C:/snapshot' : 'snapshot'
const parentURL = `file:///${SNAPSHOT}/node/node_modules/@deepseek-ai/dsh/node_modules/${PACKAGE}-browse/lib/index.js`

export function apply() {
  registerHooks({
    resolve: (name, context, next) =>
      next(name, name === PACKAGE ? { ...context, parentURL } : context),
  })
}
