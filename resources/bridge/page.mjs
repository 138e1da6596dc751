// Loads the plugin that adds our button to dsh's page, and forwards its questions to the engine.
//
// `ctxtray connect` copies that plugin from resources/page into a folder named by the hash of its
// files. A damaged copy would blank the page or stop dsh from starting. So dsh's configuration does
// not list it, and we load it ourselves, only while its files match the hash.
import crypto from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import url from 'node:url'
import { attempt, dshFacts, sharedDir } from './common.mjs'
import { LONG_TIMEOUT_MS, STEP_TIMEOUT_MS } from './engine.mjs'

/** @import { Dsh } from './common.mjs' */
/** @import { Engine, Question } from './engine.mjs' */

const PAGE_PLUGIN_ID = 'ctxtray-page'
const PAGE_FILES = ['client.js', 'host.mjs', 'package.json']
/** The page plugin is loaded only into the versions of dsh that it has been tested on. */
const PAGE_DSH_SERIES = '0.2.'
const SCRIPT_POLL_MS = 500

/** Loads, replaces and unloads the page plugin as its files change. */
export class PageLoader {
  /**
   * The name of the folder that is loaded, or is about to be.
   * @type {string | undefined}
   */
  #folder
  /**
   * The plugin's entry in dsh's loader, while it is loaded.
   * @type {Dsh}
   */
  #entry
  #loading = Promise.resolve()
  #onChange = () => this.engine.wake()

  /**
   * @param {Dsh} ctx
   * @param {Engine} engine
   */
  constructor(ctx, engine) {
    this.ctx = ctx
    this.engine = engine
  }

  /** Return the page's address without dsh's token, or undefined if we are not in the page. */
  address() {
    if (!this.#entry) return undefined
    const advertised = attempt(() => new URL(this.ctx.get('webApp').getAdvertisedUrl()))
    return advertised && advertised.origin + advertised.pathname
  }

  /**
   * Forward a question from the page. Return `view`, which says what to draw, or else `cause`.
   * @param {Question} question
   */
  async answer(question) {
    const timeoutMs = question.action === 'view' ? STEP_TIMEOUT_MS : LONG_TIMEOUT_MS
    const answer = await this.engine.ask('page', question, timeoutMs)
    return answer?.phase ? { view: answer } : { cause: answer?.reply ?? this.engine.fault }
  }

  /** Load the copy that is installed now, or unload the plugin if there is no intact one. */
  update() {
    const hasPage = this.ctx.get('clientModules') && this.ctx.get('webApp')
    const isSupported = hasPage && dshFacts(this.ctx)?.dshVersion?.startsWith(PAGE_DSH_SERIES)
    const findFolder = () => fs.readdirSync(sharedDir).find(isIntactPageFolder)
    this.load(isSupported ? attempt(findFolder) : undefined)
  }

  /**
   * Load the plugin from this folder, in place of any other copy.
   * @param {string | undefined} folder Undefined only unloads it.
   */
  load(folder) {
    if (folder === this.#folder) return
    // The script is watched, since dsh would go on serving it after it was damaged. Polling holds
    // no file open, so Windows can still delete the folder.
    const script = (/** @type {string} */ name) => path.join(sharedDir, name, 'client.js')
    if (this.#folder) fs.unwatchFile(script(this.#folder), this.#onChange)
    const polling = { persistent: false, interval: SCRIPT_POLL_MS }
    if (folder) fs.watchFile(script(folder), polling, this.#onChange)
    this.#folder = folder
    this.#loading = this.#loading.then(() => this.#replace(folder)).catch(() => {})
  }

  /** @param {string | undefined} folder */
  async #replace(folder) {
    // We use the root context, since our own is gone by the time that we unload the plugin.
    const loader = this.ctx.root.get('loader')
    const old = loader.store[PAGE_PLUGIN_ID]
    // During an upgrade, the entry may belong to another bridge. We replace the previous bridge's,
    // but must not unload the next one's.
    if (old && (folder || old === this.#entry)) {
      const disposal = old.fiber?.dispose()
      loader.remove(PAGE_PLUGIN_ID)
      await disposal
    }
    this.#entry = undefined
    if (folder) {
      const plugin = url.pathToFileURL(path.join(sharedDir, folder, 'host.mjs')).href
      await loader.create({ id: PAGE_PLUGIN_ID, name: plugin })
      this.#entry = loader.store[PAGE_PLUGIN_ID]
    }
    this.engine.wake()
  }
}

/**
 * Return whether this is a folder of the page plugin whose files match the hash in its name.
 * @param {string} folder
 */
function isIntactPageFolder(folder) {
  if (!folder.startsWith('page-')) return false
  const read = (/** @type {string} */ file) => fs.readFileSync(path.join(sharedDir, folder, file))
  const content = attempt(() => Buffer.concat(PAGE_FILES.map(read))) ?? ''
  const digest = crypto.createHash('sha256').update(content).digest('hex').slice(0, 12)
  return folder === `page-${digest}`
}
