// Registers our tools, slash commands and skills with dsh.
//
// The engine defines them, and sends the definitions as its "offer" on each wake. A call of a tool
// or a command is forwarded to the engine.
import crypto from 'node:crypto'
import { attempt } from './common.mjs'
import { LONG_TIMEOUT_MS } from './engine.mjs'

/** @import { SessionClient } from './client.mjs' */
/** @import { Dsh } from './common.mjs' */

/**
 * @typedef {{
 *   tools: { name: string, description: string, parameters: object, output: object }[],
 *   commands: { name: string, description: string }[],
 *   skills: { name: string, description: string, content: string }[],
 * }} Offer
 */

const ENGINE_DOWN =
  "Context Tray's engine is not answering. Carry on without it; `ctxtray doctor` names the cause."

/** Keeps what is registered with dsh equal to the engine's latest offer. */
export class Registry {
  /**
   * The names that another plugin has taken, such as "tools/ctx_notes".
   * @type {Set<string>}
   */
  clashes = new Set()
  /** @type {Offer} */
  #offer = { tools: [], commands: [], skills: [] }
  /**
   * The function that unregisters each definition, by the definition's JSON. The name would not do
   * as a key, since a new engine may redefine it.
   * @type {Map<string, () => void>}
   */
  #disposers = new Map()
  #isClosed = false

  /**
   * @param {Dsh} ctx
   * @param {SessionClient} client
   * @param {() => void} onClash Called when a name turns out to be taken.
   */
  constructor(ctx, client, onClash) {
    this.ctx = ctx
    this.client = client
    this.onClash = onClash
  }

  /**
   * Register what the offer has, and unregister the rest.
   * @param {Offer} offer By default, the last one.
   */
  update(offer = this.#offer) {
    this.#offer = offer
    if (this.#isClosed) return
    // A duplicate name stops dsh 0.1.5 from starting. Once there is an agent, every other plugin
    // has registered its names, so only our own call can fail.
    const hasAgent = attempt(() => this.ctx.agents.list().length > 0)
    if (this.#disposers.size === 0 && !hasAgent) return

    const wanted = new Map(this.#definitions().map((entry) => [JSON.stringify(entry), entry]))
    for (const [key, dispose] of this.#disposers) {
      if (wanted.has(key)) continue
      this.#disposers.delete(key)
      attempt(dispose)
    }
    for (const [key, { service, definition }] of wanted) {
      const label = `${service}/${definition.name}`
      if (this.#disposers.has(key) || this.clashes.has(label) || !this.ctx.get(service)) continue
      try {
        this.#disposers.set(key, this.ctx.get(service).register(definition))
      } catch {
        this.clashes.add(label)
        this.onClash()
      }
    }
  }

  /** Unregister everything, for good. */
  close() {
    this.#isClosed = true
    for (const dispose of this.#disposers.values()) attempt(dispose)
  }

  /** Return the offer in dsh's form, with the name of the service that takes each definition. */
  #definitions() {
    const { tools, commands, skills } = this.#offer
    return [
      ...tools.map((tool) => ({ service: 'tools', definition: this.#tool(tool) })),
      ...commands.map((command) => ({ service: 'commands', definition: this.#command(command) })),
      ...skills.map((skill) => ({
        service: 'skills',
        definition: { source: 'runtime', ...skill },
      })),
    ]
  }

  /**
   * Return dsh's definition of a tool that the engine runs.
   * @param {Offer['tools'][number]} tool
   */
  #tool(tool) {
    /**
     * @param {unknown} _args
     * @param {unknown} value
     */
    const render = (_args, value) => [
      { type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) },
    ]
    /**
     * @param {object} args
     * @param {Dsh} call
     */
    const execute = async (args, { agent }) => {
      let meterTokens
      if (tool.name === 'context_pressure') {
        meterTokens = attempt(() => this.ctx.get('tokenMeter').measure(agent.session).totalTokens)
      }
      const question = { name: tool.name, arguments: args, meterTokens }
      const { reply, failed } = await this.client.ask(agent, 'tool', question, LONG_TIMEOUT_MS)
      if (failed || reply === undefined) throw new Error(String(reply ?? ENGINE_DOWN))
      return reply
    }
    return { ...tool, output: { schema: tool.output, render }, execute }
  }

  /**
   * Return dsh's definition of a slash command that the engine runs.
   * @param {Offer['commands'][number]} command
   */
  #command(command) {
    /** @param {Dsh} call */
    const handler = async ({ agent, rawInput }) => {
      const commandId = crypto.randomUUID()
      const question = { name: command.name, input: rawInput ?? '', commandId }
      const directive = await this.client.ask(agent, 'command', question, LONG_TIMEOUT_MS)
      const { reply, failed, followup } = directive
      if (followup) agent.followup(followup)
      if (!failed && reply !== undefined) return { kind: 'success', text: reply }
      this.client.abandonCommand(agent, commandId)
      return { kind: 'error', text: reply ?? `❌ ${ENGINE_DOWN}` }
    }
    return { ...command, handler }
  }
}
