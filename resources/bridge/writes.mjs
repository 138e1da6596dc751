// Appends the events of a rollover or a trim to a session, through dsh's own interface.
//
// A session's log only grows, and each event has a number, its seq. The messages that the model is
// sent are the "surface", and a new event can replace a range of them. A cut, which makes a
// rollover, replaces the old messages with one, the anchor. A trim replaces tool results with short
// stubs.
//
// The engine plans both from the log on disk. A wrong event can keep a session from ever opening
// again, so each plan is compared with dsh's own surface before anything is appended.
import crypto from 'node:crypto'
import { errorText, name } from './common.mjs'

/** @import { Dsh } from './common.mjs' */

/**
 * These are `CutOrder` and `TrimOrder` of ctxtray/engine/protocol.py, which explains the fields.
 * @typedef {{
 *   id: string, trigger: string, seq: number, version: number, turn: number | null,
 *   seqs: number[], anchor: object, account: string, resend: number[],
 * }} Cut
 * @typedef {{
 *   mark: string, seq: number, version: number, stubs: { seq: number, text: string }[],
 * }} Trim
 */

const MISMATCH_ERROR = "dsh's own view of the window differs from the log's; nothing was written"

/**
 * Return the events with these seqs.
 *
 * dsh has deprecated `eventAt` in favour of `sessionQuery`, but some profiles lack that service.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {number[]} seqs
 * @returns {Promise<Dsh[]>}
 */
function readEvents(ctx, session, seqs) {
  /** @param {number} seq */
  const query = async (seq) => {
    const found = await ctx.get('sessionQuery').readEvent({ sessionId: session.header.id, seq })
    return found.target
  }
  return Promise.all(seqs.map((seq) => session.eventAt?.(seq) ?? query(seq)))
}

/**
 * Return the seq of each message on the surface, with the tokens that dsh counts for it.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @returns {{ seq: number, tokens: number }[]}
 */
function measureSurface(ctx, session) {
  const { nodes } = ctx.get('tokenMeter').measure(session)
  return nodes.map((/** @type {Dsh} */ node) => ({
    seq: node.seq,
    tokens: node.heuristicTokens ?? node.tokens,
  }))
}

/**
 * Replace tool results as dsh's own pruner does. Outside an open turn this would ruin the session.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Trim} trim
 * @param {Dsh[]} originals The events that the trim's stubs replace.
 */
function appendTrim(ctx, session, { version, stubs }, originals) {
  const tokensAt = new Map(measureSurface(ctx, session).map(({ seq, tokens }) => [seq, tokens]))
  const matchesPlan = originals.every(
    ({ type, seq }) => type === 'tool/result' && Number.isSafeInteger(tokensAt.get(seq)),
  )
  if (!matchesPlan || session.header.version !== version) throw new Error(MISMATCH_ERROR)
  for (const [index, { seq, text }] of stubs.entries()) {
    const { data } = originals[index]
    const stub = [{ type: 'text', text }]
    // Before format 4, a result's content is wrapped in one more block.
    const content = version < 4 ? [{ ...data.message.content[0], content: stub }] : stub
    session.append('compaction/prune', {
      shadowedRange: { start: seq, end: seq },
      shadowedSeqs: [seq],
      shadowedTokenCount: tokensAt.get(seq),
    })
    const replacing = {
      surfaceOp: { op: 'replace', startSeq: seq, endSeq: seq },
      sourceEventSeqs: [seq],
    }
    session.append('tool/result', { ...data, message: { ...data.message, content } }, replacing)
  }
}

/**
 * Append dsh's four compaction events: the start, the summary, the anchor and the end.
 *
 * If the plan does not match dsh's surface, it throws before the first. After any later error it
 * still appends the end, which dsh needs to resume the session.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Cut} cut
 * @param {Dsh[]} resent The events to append again after the cut.
 */
function appendCut(ctx, session, cut, resent) {
  const { id: compactionId, turn, seqs } = cut
  const start = seqs[0]
  const end = seqs.at(-1)
  const surface = measureSurface(ctx, session)
  const first = surface.findIndex((node) => node.seq === start)
  const nodes = surface.slice(first, first + seqs.length)
  const shadowedTokenCount = nodes.reduce((sum, node) => sum + node.tokens, 0)
  const matchesPlan =
    first >= 0 &&
    seqs.every((seq, index) => seq === nodes[index]?.seq) &&
    session.header.version === cut.version &&
    Number.isSafeInteger(shadowedTokenCount)
  if (!matchesPlan) throw new Error(MISMATCH_ERROR)

  const opened = session.append('compaction/start', { compactionId, turn })
  try {
    const summary = session.append('compaction/summary', {
      compactionId,
      summary: [{ type: 'text', text: cut.account }],
      shadowedRange: { start, end },
      shadowedSeqs: seqs,
      shadowedTokenCount,
      provider: name,
      model: 'none',
    })
    session.append('user/message', cut.anchor, {
      surfaceOp: { op: 'replace', startSeq: start, endSeq: end },
      sourceEventSeqs: [opened.seq, summary.seq, ...seqs],
    })
    session.append('compaction/end', { compactionId, turn })
  } catch (error) {
    session.append('compaction/end', { compactionId, turn, error: errorText(error) })
    throw error
  }
  for (const { data } of resent) {
    session.append('user/message', { ...data, id: crypto.randomUUID() }, { surfaceOp: 'append' })
  }
}

/**
 * Make a trim, unless the session has new events since the engine planned it.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Trim} trim
 */
export async function makeTrim(ctx, session, trim) {
  const seqs = trim.stubs.map((stub) => stub.seq)
  const originals = await readEvents(ctx, session, seqs)
  if (session.seq === trim.seq) appendTrim(ctx, session, trim, originals)
}

/**
 * Make a cut and return true. Return false if the session has changed since the engine planned it.
 * @param {Dsh} ctx
 * @param {Dsh} agent
 * @param {Cut} cut
 */
export async function makeCut(ctx, agent, cut) {
  const { session } = agent
  const resent = await readEvents(ctx, session, cut.resend)
  if (session.seq !== cut.seq) return false
  if (cut.turn !== null) {
    appendCut(ctx, session, cut, resent)
    return true
  }
  if (agent.status !== 'idle') return false
  // Between turns, this holds off /compact and the next prompt. It runs the function at once.
  await agent.runMaintenance(async () => appendCut(ctx, session, cut, resent))
  return true
}
