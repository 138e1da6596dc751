// The route through which our button in dsh's page reaches the engine. dsh serves it only to a
// browser that has logged in. The bridge loads this plugin, and answers its `ctxtray/page` event.

/**
 * @typedef {any} Dsh
 * @typedef {{ action: string, sessionId: string, language: string, windowNo?: number }} Question
 */

export const name = 'ctxtray-page'
export const inject = ['connection']

const ACTIONS = ['view', 'rollover', 'cancel']
const LANGUAGES = ['en', 'zh']
const MAX_BODY_BYTES = 2048
/** If a body is not read to its end, the connection drops, and the refusal may be lost with it. */
const MAX_READ_BYTES = 65_536
/** A browser has six connections for all of dsh's tabs, and a slow engine must not fill them. */
const MOST_WAITING = 2

/**
 * Return a request's body, or undefined if it is too large.
 * @param {Request} request
 */
async function readBody(request) {
  let body = Buffer.alloc(0)
  if (!request.body) return ''
  const reader = request.body.getReader()
  while (body.length <= MAX_READ_BYTES) {
    const { done, value } = await reader.read()
    if (done) return body.length <= MAX_BODY_BYTES ? body.toString() : undefined
    body = Buffer.concat([body, value])
  }
  return undefined
}

/**
 * Return the question that a body spells, with no other field, or undefined if it is malformed.
 * @param {string} body
 * @returns {Question | undefined}
 */
function parseQuestion(body) {
  try {
    const { action, sessionId, language, windowNo } = JSON.parse(body)
    if (!ACTIONS.includes(action) || !LANGUAGES.includes(language)) return undefined
    // A lone surrogate is no text, and can name no session.
    if (typeof sessionId !== 'string' || !/^\P{Surrogate}+$/u.test(sessionId)) return undefined
    if (action !== 'rollover') return { action, sessionId, language }
    if (!Number.isSafeInteger(windowNo) || windowNo < 1) return undefined
    return { action, sessionId, language, windowNo }
  } catch {
    return undefined
  }
}

/**
 * Add the route. dsh calls this when it loads the plugin.
 * @param {Dsh} ctx
 */
export function apply(ctx) {
  let waiting = 0
  /**
   * The bridge's last answer, if it came without the engine's.
   * @type {object | undefined}
   */
  let outage

  /** @param {Request} request */
  async function answer(request) {
    const body = await readBody(request)
    if (body === undefined) return new Response('too large', { status: 413 })
    const question = parseQuestion(body)
    if (!question) return new Response('malformed', { status: 400 })
    if (question.action === 'view' && waiting >= MOST_WAITING) {
      return Response.json(outage ?? { busy: true })
    }
    waiting += 1
    try {
      const reply = await ctx.serial('ctxtray/page', question)
      outage = reply?.view ? undefined : reply
      return Response.json(reply ?? {})
    } finally {
      waiting -= 1
    }
  }

  ctx.connection.fetch.register({
    path: '/api/ctxtray',
    methods: ['POST'],
    requestBody: 'streaming',
    fetch: answer,
  })
}
