// What all parts of the bridge share: our folder in dsh's home, and a few helpers.
import fs from 'node:fs'
import path from 'node:path'
import url from 'node:url'

/**
 * dsh's objects have no published types here. They are checked at run time, before any write.
 * @typedef {any} Dsh
 * @typedef {{ command: string[], env: Record<string, string>, configDir: string }} Launch
 */

/** The plugin's name, which is also that of our folder. */
export const name = 'ctxtray'

/** The folder of all that we share with the tray. It holds this file, or a copy of it. */
export let shared = path.dirname(url.fileURLToPath(import.meta.url))

/**
 * Return an error's message, shortened.
 * @param {unknown} error
 */
export function describe(error) {
  return String(error instanceof Error ? error.message : error).slice(0, 300)
}

/**
 * Return what the action returns, or undefined if it throws.
 * @template T
 * @param {() => T} action
 * @returns {T | undefined}
 */
export function attempt(action) {
  try {
    return action()
  } catch {
    return undefined
  }
}

/**
 * Read how the engine is started.
 * @returns {Launch}
 */
export function readLaunch() {
  return JSON.parse(fs.readFileSync(path.join(shared, 'engine.json'), 'utf8'))
}

/**
 * Return dsh's home, and point `shared` into it. It need not be the folder above this file: Node
 * resolves links in our path, and a copied home loads the original's bridge until it is mended.
 * @param {Dsh} ctx
 * @returns {string}
 */
export function adoptHome(ctx) {
  const home = attempt(() => ctx.get('dshHomePath')())
  const isConnected = attempt(() => fs.existsSync(path.join(home, name, 'engine.json')))
  if (!isConnected) return path.dirname(shared)
  shared = fs.realpathSync(path.join(home, name))
  return home
}

/**
 * Return which dsh this is and where it keeps its sessions, once it has a store.
 * @param {Dsh} ctx
 */
export function factsOf(ctx) {
  const store = ctx.get('sessionPersistence')
  if (!store) return undefined
  const manifest = attempt(() =>
    JSON.parse(fs.readFileSync(ctx.get('profileContext').installAnchor, 'utf8')),
  )
  /** @param {unknown} value */
  const text = (value) => (typeof value === 'string' ? value : undefined)
  return {
    dshVersion: text(manifest?.version),
    store: text(store.name),
    sessionRoot: text(store.root),
  }
}
