// The server side of our button in dsh's page. It adds the route POST /api/ctxtray, which client.js
// calls, and which dsh serves only to a browser that has logged in.
//
// A valid question is passed on as the event `ctxtray/page`. The bridge, our main plugin, answers
// that by asking the Python engine.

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
const MAX_OPEN_QUESTIONS = 2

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
 * Parse a request's body, and drop any unknown fields. Return undefined if it is malformed.
 * @param {string} body
 * @returns {Question | undefined}
 */
function parseQuestion(body) {
  try {
    const { action, sessionId, language, windowNo } = JSON.parse(body)
    if (!ACTIONS.includes(action) || !LANGUAGES.includes(language)) return undefined
    // A lone surrogate is not valid Unicode, so it cannot be part of a session's id.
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
  let openQuestions = 0
  /**
   * The last reply, if it said that the engine is not answering.
   * @type {object | undefined}
   */
  let outage

  /** @param {Request} request */
  async function answer(request) {
    const body = await readBody(request)
    if (body === undefined) return new Response('too large', { status: 413 })
    const question = parseQuestion(body)
    if (!question) return new Response('malformed', { status: 400 })
    if (question.action === 'view' && openQuestions >= MAX_OPEN_QUESTIONS) {
      return Response.json(outage ?? { busy: true })
    }
    openQuestions += 1
    try {
      const reply = await ctx.serial('ctxtray/page', question)
      outage = reply?.view ? undefined : reply
      return Response.json(reply ?? {})
    } finally {
      openQuestions -= 1
    }
  }

  ctx.connection.fetch.register({
    path: '/api/ctxtray',
    methods: ['POST'],
    requestBody: 'streaming',
    fetch: answer,
  })
}
