// No installable dsh ships a second session store, so this gives the real one the name of dsh's
// SQLite store.
export const name = 'other-store'
export const inject = ['sessionPersistence']

export function apply(ctx) {
  ctx.sessionPersistence[Symbol.for('cordis.original')].name = 'session-persistence-sqlite'
}
