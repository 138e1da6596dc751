// Appending a rollover or a trim to a session. Each is checked against dsh's own view first.
import crypto from 'node:crypto'
import { describe, name } from './common.mjs'

/** @import { Dsh } from './common.mjs' */

/**
 * @typedef {{
 *   id: string, trigger: string, seq: number, version: number, turn: number | null,
 *   seqs: number[], anchor: object, account: string, resend: number[],
 * }} Cut
 * @typedef {{
 *   mark: string, seq: number, version: number, stubs: { seq: number, text: string }[],
 * }} Trim
 */

const DISAGREES = "dsh's own view of the window differs from the log's; nothing was written"

/**
 * Read logged events by seq. dsh has deprecated `eventAt` for a service that some profiles lack.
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
 * Return the messages that the model sees, each with the tokens that dsh's meter will take off.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @returns {{ seq: number, tokens: number }[]}
 */
function meteredSurface(ctx, session) {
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
function commitTrim(ctx, session, { version, stubs }, originals) {
  const tokensAt = new Map(meteredSurface(ctx, session).map(({ seq, tokens }) => [seq, tokens]))
  const agrees = originals.every(
    ({ type, seq }) => type === 'tool/result' && Number.isSafeInteger(tokensAt.get(seq)),
  )
  if (!agrees || session.header.version !== version) throw new Error(DISAGREES)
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
 * Append dsh's four compaction events. All is checked before the first, and the last always comes.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Cut} cut
 * @param {Dsh[]} resent The events to append again after the cut.
 */
function commitCut(ctx, session, cut, resent) {
  const { id: compactionId, turn, seqs } = cut
  const start = seqs[0]
  const end = seqs.at(-1)
  const surface = meteredSurface(ctx, session)
  const first = surface.findIndex((node) => node.seq === start)
  const nodes = surface.slice(first, first + seqs.length)
  const shadowedTokenCount = nodes.reduce((sum, node) => sum + node.tokens, 0)
  const agrees =
    first >= 0 &&
    seqs.every((seq, index) => seq === nodes[index]?.seq) &&
    session.header.version === cut.version &&
    Number.isSafeInteger(shadowedTokenCount)
  if (!agrees) throw new Error(DISAGREES)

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
    session.append('compaction/end', { compactionId, turn, error: describe(error) || 'failed' })
    throw error
  }
  for (const { data } of resent) {
    session.append('user/message', { ...data, id: crypto.randomUUID() }, { surfaceOp: 'append' })
  }
}

/**
 * Make a trim, unless the session has moved on since the engine planned it.
 * @param {Dsh} ctx
 * @param {Dsh} session
 * @param {Trim} trim
 */
export async function makeTrim(ctx, session, trim) {
  const seqs = trim.stubs.map((stub) => stub.seq)
  const originals = await readEvents(ctx, session, seqs)
  if (session.seq === trim.seq) commitTrim(ctx, session, trim, originals)
}

/**
 * Make a cut and return true, unless the session has moved on since the engine planned it.
 * @param {Dsh} ctx
 * @param {Dsh} agent
 * @param {Cut} cut
 */
export async function makeCut(ctx, agent, cut) {
  const { session } = agent
  const resent = await readEvents(ctx, session, cut.resend)
  if (session.seq !== cut.seq) return false
  if (cut.turn !== null) {
    commitCut(ctx, session, cut, resent)
    return true
  }
  if (agent.status !== 'idle') return false
  // Between turns, maintenance keeps /compact and the next prompt out. It runs its job at once.
  await agent.runMaintenance(async () => commitCut(ctx, session, cut, resent))
  return true
}
