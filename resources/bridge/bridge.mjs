// The entry point of the bridge, which is Context Tray's plugin for dsh.
//
// The bridge makes no decisions. It forwards dsh's hooks, tool calls and slash commands to the
// engine, a Python process, and carries out the answers. Whatever goes wrong here, dsh carries on
// without us. ctxtray/engine/protocol.py defines the questions and the answers.
//
// This module starts the other parts, and wakes the engine whenever there may be work for it.
//
// `ctxtray connect` joins the modules of this folder into one file. So no two of them may declare
// the same name, and Node's own modules are imported only by their default names.
import fs from 'node:fs'
import path from 'node:path'
import url from 'node:url'
import { attempt, dshFacts, errorText, findHome, readLaunch, sharedDir } from './common.mjs'
import { Continuer } from './continuer.mjs'
import { Engine, LONG_TIMEOUT_MS } from './engine.mjs'
import { AgentHooks } from './hooks.mjs'
import { PageLoader } from './page.mjs'
import { Registry } from './registry.mjs'

/** @import { Dsh } from './common.mjs' */
/** @import { Question } from './engine.mjs' */

/** The services that dsh must have ready before it calls `apply`. */
export const inject = ['agents', 'sessions']

/** How often we wake the engine unprompted, since some file systems report no changes. */
const POLL_MS = 30_000
/** Services that dsh may load after us, and that change what we can do. */
const OPTIONAL_SERVICES = ['sessionController', 'sessionPersistence', 'commands', 'skills']

/** Owns the parts of the bridge, from the moment dsh loads the plugin until it unloads it. */
class Bridge {
  /**
   * The watcher of each folder, by the folder's path.
   * @type {Map<string, fs.FSWatcher>}
   */
  #watchers = new Map()
  /** @type {Promise<void>} */
  #lastWake = Promise.resolve()
  #isWakeQueued = false
  #isClosed = false

  /** @param {Dsh} ctx */
  constructor(ctx) {
    this.ctx = ctx
    this.engine = new Engine(findHome(ctx), profileName(ctx), () => this.wake())
    this.hooks = new AgentHooks(ctx, this.engine)
    this.registry = new Registry(ctx, this.hooks.client, () => this.wake())
    this.page = new PageLoader(ctx, this.engine)
    this.continuer = new Continuer(ctx, this.engine)
  }

  /** Listen to dsh and to our folders, and start the engine. */
  async open() {
    const { ctx } = this
    const poll = setInterval(() => this.wake(), POLL_MS).unref()
    ctx.effect(() => () => {
      clearInterval(poll)
      this.#close()
    })

    // It returns nothing, since dsh would wait for a promise.
    const wake = () => {
      this.wake()
    }
    ctx.on('agent/created', () => {
      this.registry.update()
      wake()
    })
    ctx.on('agent/disposed', () => {
      setImmediate(wake)
    })
    ctx.inject(['clientModules', 'webApp'], wake)
    for (const service of OPTIONAL_SERVICES) ctx.inject([service], wake)
    ctx.on('ctxtray/page', (/** @type {Question} */ question) => this.page.answer(question))

    this.hooks.listen()
    this.continuer.listen()
    this.#watchFolders()
    await this.engine.start()
  }

  #close() {
    this.#isClosed = true
    this.engine.stop()
    this.hooks.close()
    this.page.load(undefined)
    for (const watcher of this.#watchers.values()) watcher.close()
    this.registry.close()
  }

  /** Have the engine look for work. Wakes run one at a time, and at most one waits. */
  wake() {
    if (!this.#isWakeQueued) {
      this.#isWakeQueued = true
      this.#lastWake = this.#lastWake.then(() => this.#wake()).catch(() => {})
    }
    return this.#lastWake
  }

  /** Tell the engine which sessions are loaded, and start on the agenda that it answers with. */
  async #wake() {
    this.#isWakeQueued = false
    if (this.#isClosed) return
    this.#watchFolders()
    this.page.update()

    const controller = this.ctx.get('sessionController')
    /** @type {Map<string, Dsh>} */
    const agents = new Map()
    for (const agent of this.ctx.agents.list()) agents.set(agent.session.header.id, agent)
    const question = {
      sessions: [...agents.keys()],
      loadsSessions: Boolean(controller),
      clashes: [...this.registry.clashes],
      lateSummaries: [...this.hooks.lateSummaries],
      dsh: dshFacts(this.ctx),
      pageUrl: this.page.address(),
    }
    const agenda = await this.engine.ask('wake', question, LONG_TIMEOUT_MS)
    if (!agenda?.offer) return

    for (const summary of question.lateSummaries) this.hooks.lateSummaries.delete(summary)
    this.hooks.hasSkills = agenda.offer.skills.length > 0
    this.registry.update(agenda.offer)
    for (const id of agenda.visit) this.hooks.whileIdle(agents.get(id), { turnEnded: false })
    for (const id of agenda.load) Promise.resolve(controller.resolveAgent(id)).catch(() => {})
    if (agenda.continues) this.continuer.run()
  }

  /** Wake the engine for a new command or setting, and restart it when engine.json is written. */
  #watchFolders() {
    /** @param {string | null} file */
    const wakeUnlessTemporary = (file) => {
      if (!file?.startsWith('.')) this.wake()
    }
    this.#watch(path.join(sharedDir, 'inbox'), wakeUnlessTemporary)
    this.#watch(attempt(readLaunch)?.configDir, wakeUnlessTemporary)
    this.#watch(sharedDir, (file) => {
      if (file?.startsWith('page-')) this.wake()
      if (file !== 'engine.json') return
      if (attempt(readLaunch)) this.engine.start()
      else this.wake() // `ctxtray disconnect` has deleted the file
    })
  }

  /**
   * Watch a folder, if it exists and is not watched yet.
   * @param {string | undefined} folder
   * @param {(file: string | null) => void} onChange
   */
  #watch(folder, onChange) {
    if (!folder || this.#watchers.has(folder)) return
    const watcher = attempt(() =>
      fs.watch(folder, { persistent: false }, (_event, file) => onChange(file)),
    )
    if (!watcher) return
    watcher.on('error', () => this.#watchers.delete(folder))
    this.#watchers.set(folder, watcher)
  }
}

/**
 * Return the name of dsh's profile, such as "web", or an empty string if it is unknown.
 * @param {Dsh} ctx
 * @returns {string}
 */
function profileName(ctx) {
  const read = () =>
    ctx.get('profileContext')?.name ?? path.basename(url.fileURLToPath(ctx.baseUrl))
  return attempt(read) ?? ''
}

/**
 * Start the bridge. dsh calls this when it loads the plugin.
 * @param {Dsh} ctx
 */
export async function apply(ctx) {
  try {
    await new Bridge(ctx).open()
  } catch (error) {
    // Throwing would stop dsh 0.1.5 from starting.
    attempt(() => ctx.logger.warn(`ctxtray: ${errorText(error)}`))
  }
}
