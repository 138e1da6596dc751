// Puts the person's keeps into each model request. A keep is a standing instruction, such as
// "Never push".
//
// The engine normally writes the text. If it does not answer, we build the text from the copies
// that ctxtray/notes/keeps.py stores for each session and each project. It looks like this:
//
//   [ctxtray keeps] The person's standing instructions for this session. …
//   <keep added="2026-12-01">Never push</keep>
//   [ctxtray keeps] The person has withdrawn these, so they no longer hold:
//   - Use tabs
import crypto from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import { attempt, sharedDir } from './common.mjs'

/** @import { Directive } from './client.mjs' */
/** @import { Dsh } from './common.mjs' */

const KEEPS_SECTION = 'ctxtray:keeps'

// These four follow the text that ctxtray/rules/carry/keeps.py writes.
const WITHDRAWN_HEADING = '[ctxtray keeps] The person has withdrawn these, so they no longer hold:'
const MAX_WITHDRAWN = 20
const MAX_WITHDRAWN_LENGTH = 200
const KEEP_ELEMENT = /^<keep added="[^"\n]*">(.*?)<\/keep>$/gms

/**
 * Gives dsh the keeps for each request.
 *
 * dsh 0.2 takes them as standing text: a section of its runtime context, which it sends again
 * whenever the text changes or a compaction removes it. An older dsh gets them as a message.
 */
export class Keeps {
  hasStandingText = false
  /**
   * The engine's text at each session's last step, or undefined if the engine did not answer.
   * @type {WeakMap<object, string | undefined>}
   */
  #engineTexts = new WeakMap()

  /**
   * Add our section to dsh's runtime context, if this dsh supports that.
   * @param {Dsh} ctx
   */
  register(ctx) {
    /** @param {Dsh} session */
    const textFor = (session) => this.#engineTexts.get(session) ?? textWithoutEngine(ctx, session)
    const section = {
      name: KEEPS_SECTION,
      order: 900,
      required: true,
      interpolate: false,
      // An exception here would fail the turn.
      text: (/** @type {Dsh} */ { agent }) => attempt(() => textFor(agent.session)) ?? '',
    }
    ctx.inject(['systemPrompt'], (/** @type {Dsh} */ { systemPrompt }) => {
      // Without this method, dsh reads the text before the step's hook, and expands {{x}} in it.
      if (typeof systemPrompt.refreshContext !== 'function') return
      const dispose = attempt(() => systemPrompt.context(section))
      this.hasStandingText = Boolean(dispose)
    })
  }

  /**
   * Remember the engine's text for the coming request, and return the messages to add to that
   * request. Call it after dsh has had its chance to compact.
   * @param {Dsh} session
   * @param {Directive} directive
   * @returns {object[]}
   */
  prepareRequest(session, { keeps }) {
    if (!keeps) {
      this.#engineTexts.delete(session)
      return []
    }
    this.#engineTexts.set(session, keeps.text ?? '')
    const isStillInView = attempt(() => session.surface.nodes.includes(keeps.toldAt))
    return keeps.notice && !isStillInView ? [keeps.notice] : []
  }
}

/**
 * Return the session's keeps from the stored copies, and name those that were withdrawn.
 *
 * A copy is empty once its last keep is removed. So a missing copy, as for a new fork, says nothing
 * about the keeps, and those that the model was last sent still hold.
 * @param {Dsh} ctx
 * @param {Dsh} session
 */
function textWithoutEngine(ctx, session) {
  // A subagent also follows the keeps of the sessions above it, and of the topmost one's project.
  const sessionIds = [session.header.id]
  let { header } = session
  while (header?.origin === 'subagent') {
    sessionIds.push(header.parentSession)
    header = ctx.agents.get(header.parentSession)?.session.header
  }
  const project = (header ?? session.header).cwd

  const sent = attempt(() => lastSentKeeps(session)) ?? ''
  const lists = [
    readCopies('session', sessionIds) ?? keepListIn(sent, 'session'),
    readCopies('project', [project]) ?? keepListIn(sent, 'project'),
  ]
  const withdrawn = withdrawnLines(sent, lists.join('\n'))
  if (withdrawn.length > 0) lists.push(WITHDRAWN_HEADING, ...withdrawn)
  return lists.filter(Boolean).join('\n')
}

/**
 * Return the stored copies of these owners' keeps as one text, or undefined if none can be read.
 * @param {'session' | 'project'} scope
 * @param {string[]} owners Session ids, or a project's directory.
 */
function readCopies(scope, owners) {
  /** @param {string} owner */
  const read = (owner) => {
    const digest = crypto.createHash('sha256').update(owner).digest('hex').slice(0, 16)
    return fs.readFileSync(path.join(sharedDir, 'keeps', `${scope}-${digest}.txt`), 'utf8')
  }
  const copies = owners.map((owner) => attempt(() => read(owner)))
  if (copies.every((copy) => copy === undefined)) return undefined
  return copies.filter(Boolean).join('\n')
}

/**
 * Return our section of the newest runtime context in the session's log, if it has one.
 * @param {Dsh} session
 * @returns {string | undefined}
 */
function lastSentKeeps(session) {
  for (let seq = session.seq - 1; seq >= 0; seq--) {
    const source = session.eventAt(seq).data?.source
    if (source?.kind !== 'runtime-context') continue
    return source.sections.find((/** @type {Dsh} */ each) => each.name === KEEPS_SECTION)?.text
  }
  return undefined
}

/**
 * Return the part of a text that lists the keeps of one scope, with its heading.
 * @param {string} text
 * @param {'session' | 'project'} scope
 */
function keepListIn(text, scope) {
  const lists = text.split(/(?<=<\/keep>)\n(?=\[ctxtray keeps\])/)
  return lists.find((list) => list.split('\n', 1)[0].includes(`for this ${scope}.`)) ?? ''
}

/**
 * Return a line for each keep that the `sent` text lists or withdraws, and that `current` lacks.
 * @param {string} sent
 * @param {string} current
 */
function withdrawnLines(sent, current) {
  /** @param {string} text */
  const linesOf = (text) => [...text.matchAll(KEEP_ELEMENT)].map(([, keep]) => withdrawnLine(keep))
  const afterKeeps = sent.split('</keep>').at(-1) ?? ''
  const withdrawnEarlier = afterKeeps.split('\n').filter((line) => line.startsWith('- '))
  const known = new Set([...withdrawnEarlier, ...linesOf(sent)])
  const holding = new Set(linesOf(current))
  return [...known].filter((line) => !holding.has(line)).slice(-MAX_WITHDRAWN)
}

/**
 * Return a keep as one short line of the list of withdrawn keeps.
 * @param {string} keep
 */
function withdrawnLine(keep) {
  const characters = [...keep.replace(/\s+/g, ' ')]
  if (characters.length <= MAX_WITHDRAWN_LENGTH) return `- ${characters.join('')}`
  return `- ${characters.slice(0, MAX_WITHDRAWN_LENGTH - 1).join('')}…`
}
