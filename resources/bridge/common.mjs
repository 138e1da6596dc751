// Small helpers for all parts of the bridge, and the path of our folder in dsh's home.
import fs from 'node:fs'
import path from 'node:path'
import url from 'node:url'

/**
 * `Dsh` is any of dsh's own objects, such as the plugin context `ctx`. We have no types for them.
 * `Launch` is the content of engine.json, which says how to start the engine.
 * @typedef {any} Dsh
 * @typedef {{ command: string[], env: Record<string, string>, configDir: string }} Launch
 */

const MAX_ERROR_LENGTH = 300

/** The plugin's name, which is also that of our folder. */
export const name = 'ctxtray'

/** Our folder in dsh's home, which the tray also uses. `findHome` may change it at the start. */
export let sharedDir = path.dirname(url.fileURLToPath(import.meta.url))

/**
 * Return an error's message, shortened. It is never empty, since that would read as no error.
 * @param {unknown} error
 */
export function errorText(error) {
  const message = String(error instanceof Error ? error.message : error)
  return message.slice(0, MAX_ERROR_LENGTH) || 'failed'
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
 * Read engine.json. It throws if the file is missing or malformed.
 * @returns {Launch}
 */
export function readLaunch() {
  return JSON.parse(fs.readFileSync(path.join(sharedDir, 'engine.json'), 'utf8'))
}

/**
 * Return the path of dsh's home, and point `sharedDir` at our folder in it.
 *
 * That is not always the folder of this file. Node resolves symbolic links in a module's path, and
 * a copied home loads the original's bridge until it is connected again.
 * @param {Dsh} ctx
 * @returns {string}
 */
export function findHome(ctx) {
  const home = attempt(() => ctx.get('dshHomePath')())
  const isConnected = attempt(() => fs.existsSync(path.join(home, name, 'engine.json')))
  if (!isConnected) return path.dirname(sharedDir)
  sharedDir = fs.realpathSync(path.join(home, name))
  return home
}

/**
 * Return dsh's version and where it stores sessions, or undefined until its store has loaded.
 * @param {Dsh} ctx
 */
export function dshFacts(ctx) {
  const store = ctx.get('sessionPersistence')
  if (!store) return undefined
  const manifest = attempt(() =>
    JSON.parse(fs.readFileSync(ctx.get('profileContext').installAnchor, 'utf8')),
  )
  /** @param {unknown} value */
  const ifString = (value) => (typeof value === 'string' ? value : undefined)
  return {
    dshVersion: ifString(manifest?.version),
    store: ifString(store.name),
    sessionRoot: ifString(store.root),
  }
}
