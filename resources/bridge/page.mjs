// Loading our part of dsh's page, and passing its questions on to the engine.
import crypto from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import url from 'node:url'
import { attempt, factsOf, shared } from './common.mjs'
import { LONG_MS, STEP_MS } from './engine.mjs'

/** @import { Dsh } from './common.mjs' */
/** @import { Engine, Question } from './engine.mjs' */

/**
 * Our part of dsh's page, which `ctxtray connect` puts in a folder named by the hash of its files.
 *
 * A broken part would blank the page or stop dsh from starting. So it has no row in the patch file,
 * and we load it only when it is whole, into a series of dsh that it has been run on.
 */
export class Page {
  static ROW = 'ctxtray-page'
  static SERIES = '0.2.'
  static FILES = ['client.js', 'host.mjs', 'package.json']
  /** @type {string | undefined} */
  #folder
  /** @type {Dsh} */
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

  /** Return the page's address while our part is in it. It never holds dsh's token. */
  address() {
    if (!this.#entry) return undefined
    const advertised = attempt(() => new URL(this.ctx.get('webApp').getAdvertisedUrl()))
    return advertised && advertised.origin + advertised.pathname
  }

  /**
   * Pass a question from the page to the engine, and return its view or why there is none.
   * @param {Question} question
   */
  async answer(question) {
    const timeoutMs = question.action === 'view' ? STEP_MS : LONG_MS
    const answer = await this.engine.ask('page', question, timeoutMs)
    return answer?.phase ? { view: answer } : { cause: answer?.reply ?? this.engine.fault }
  }

  /** Load the part that is installed now, in place of any other. */
  update() {
    const hasPage = this.ctx.get('clientModules') && this.ctx.get('webApp')
    const fits = hasPage && factsOf(this.ctx)?.dshVersion?.startsWith(Page.SERIES)
    this.load(fits ? attempt(() => fs.readdirSync(shared).find(Page.#isWhole)) : undefined)
  }

  /** @param {string | undefined} folder The part to load, or undefined for none. */
  load(folder) {
    if (folder === this.#folder) return
    // dsh would serve a script that is damaged later. Polling holds no file open, as Windows needs.
    const script = (/** @type {string} */ part) => path.join(shared, part, 'client.js')
    if (this.#folder) fs.unwatchFile(script(this.#folder), this.#onChange)
    if (folder) fs.watchFile(script(folder), { persistent: false, interval: 500 }, this.#onChange)
    this.#folder = folder
    this.#loading = this.#loading.then(() => this.#replace(folder)).catch(() => {})
  }

  /** @param {string | undefined} folder */
  async #replace(folder) {
    const { loader } = this
    const old = loader.store[Page.ROW]
    // In an upgrade, the row may be the last bridge's still, or the next one's already.
    if (old && (folder || old === this.#entry)) {
      const disposal = old.fiber?.dispose()
      loader.remove(Page.ROW)
      await disposal
    }
    this.#entry = undefined
    if (folder) {
      const plugin = url.pathToFileURL(path.join(shared, folder, 'host.mjs')).href
      await loader.create({ id: Page.ROW, name: plugin })
      this.#entry = loader.store[Page.ROW]
    }
    this.engine.wake()
  }

  /** The root's, since our own context is gone by the time that we unload the part. */
  get loader() {
    return this.ctx.root.get('loader')
  }

  /** @param {string} folder */
  static #isWhole(folder) {
    if (!folder.startsWith('page-')) return false
    const read = (/** @type {string} */ file) => fs.readFileSync(path.join(shared, folder, file))
    const content = attempt(() => Buffer.concat(Page.FILES.map(read))) ?? ''
    return (
      folder === `page-${crypto.createHash('sha256').update(content).digest('hex').slice(0, 12)}`
    )
  }
}
