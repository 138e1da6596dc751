// Saves the old text of CHECKPOINT.md, the agent's hand-off file, when a tool call replaces it.
// The engine normally does that, so this is used only while the engine is down.
import fs from 'node:fs'
import path from 'node:path'
import { attempt } from './common.mjs'

/** @import { Dsh } from './common.mjs' */

const CHECKPOINT = 'CHECKPOINT.md'

/**
 * Run a tool call, and save a dated copy of the checkpoint if the call has changed it.
 *
 * The checkpoint is the one that the call's arguments name, or else the working folder's.
 * @param {Dsh} ctx
 * @param {Dsh} call
 * @param {() => Promise<Dsh>} run
 */
export async function runGuardingCheckpoint(ctx, { agent, arguments: args }, run) {
  const file = attempt(() => {
    const { session } = agent
    const folder = ctx.get('workingDirectory')?.get(session) ?? session.header.cwd
    const named = String(args?.file_path ?? args?.path)
    return path.resolve(folder, path.basename(named) === CHECKPOINT ? named : CHECKPOINT)
  })
  const stat = file ? attempt(() => fs.statSync(file)) : undefined
  if (!file || !stat?.isFile()) return run()

  const old = attempt(() => fs.readFileSync(file))
  try {
    return await run()
  } finally {
    const isUnchanged = attempt(() => old?.equals(fs.readFileSync(file)))
    if (old && !isUnchanged) {
      const copy = path.join(path.dirname(file), `CHECKPOINT.${fileTimestamp(stat.mtime)}.md`)
      attempt(() => fs.writeFileSync(copy, old, { flag: 'wx', mode: stat.mode }))
    }
  }
}

/**
 * Return a local time as 20261230-091500-250. The milliseconds keep it apart from other copies.
 * @param {Date} time
 */
function fileTimestamp(time) {
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000)
  return local.toISOString().replace(/[-:Z]/g, '').replace(/[T.]/g, '-')
}
