// Context Tray in dsh's page: the round button, the messages above the input box, and going to the
// session that an address names. It draws what ctxtray/engine/page.py says, and decides nothing.
//
// A throw in the factory or in `apply` would blank dsh's whole page. So they only define things,
// and all that runs is inside `start`, where a fault removes no more than our part.

/**
 * @typedef {any} Dsh
 * @typedef {{
 *   id: string, tone: string, title: string, text: string, action?: 'rollover' | 'cancel',
 * }} Message
 * @typedef {{
 *   phase: 'ready' | 'waiting' | 'done' | 'grey', title: string, detail: string, reading?: string,
 *   percent?: number, band?: string, windowNo?: number, receipt?: Message, notice?: Message,
 *   againMs: number,
 * }} View
 * @typedef {{ view?: View, remark?: Message, dismissed: string[] }} State
 */

Reflect.get(window, '__ModuleLoader__').load({
  id: 'ctxtray-page',
  /** @param {(name: string) => Dsh} importModule */
  factory(importModule) {
    /** How often we ask just after dsh has shown a change, which its log gets a moment later. */
    const QUICK_MS = 300
    const QUICK_FOR_MS = 1500
    const OUTAGE_MS = 3000
    const GIVE_UP_MS = 15_000

    /** The engine words all else. */
    const WORDS = {
      en: {
        rollover: 'Roll over',
        cancel: 'Cancel',
        dismiss: 'Dismiss',
        connecting: 'Connecting to Context Tray…',
        noEngine: "Context Tray's engine is not answering. `ctxtray doctor` names the cause.",
        noDsh: 'dsh is not answering. Start it, and open the address that it prints.',
      },
      zh: {
        rollover: '换窗',
        cancel: '取消',
        dismiss: '关闭',
        connecting: '正在连接 Context Tray…',
        noEngine: 'Context Tray 的引擎没有响应。运行 `ctxtray doctor` 可查看原因。',
        noDsh: 'dsh 没有响应。请启动 dsh，并打开它输出的地址。',
      },
    }

    /** The tray's icons, on a grid of 16. */
    const ARROW = 'M12.75 5.58A5.33 5.33 0 1 0 12.98 9.91M13 2.4v3.33H9.67'
    const GLYPHS = {
      ready: ARROW,
      grey: ARROW,
      waiting: 'M4.67 2.67h6.66v1.66l-6.66 7.34v1.66h6.66v-1.66L4.67 4.33z',
      done: 'M3.33 8.33l3.34 3.34l6-7',
      close: 'M4 4l8 8M12 4l-8 8',
    }

    // The variables are those of dsh's theme, and the sizes those of its own controls.
    const STYLE = `
      [data-ctxtray] { --tone: var(--dsw-alias-state-business-primary); }
      [data-ctxtray][data-tone=remind] { --tone: var(--dsw-alias-state-warn-primary); }
      [data-ctxtray]:is([data-tone=handoff], [data-tone=failed]) {
        --tone: var(--dsw-alias-state-error-primary);
      }
      [data-ctxtray]:is([data-tone=done], [data-phase=done]) {
        --tone: var(--dsw-alias-state-success-primary);
      }
      [data-ctxtray][data-tone=grey] { --tone: var(--dsw-alias-label-caption); }
      .ctxtray-control {
        display: grid; place-items: center; flex: none; height: 28px; min-width: 28px; padding: 0;
        border: 0; border-radius: 14px; background: none; font: inherit; cursor: pointer;
        color: var(--dsw-alias-label-secondary); outline: none; corner-shape: round;
      }
      .ctxtray-control:hover { background: var(--dsw-alias-interactive-bg-hover); }
      .ctxtray-control:focus-visible {
        box-shadow: 0 0 0 2px var(--dsw-alias-state-business-primary);
      }
      .ctxtray-control[aria-disabled=true] { background: none; cursor: default; }
      .ctxtray-control[data-phase=grey] { color: var(--dsw-alias-label-caption); }
      .ctxtray-control[data-phase=done] { color: var(--tone); }
      .ctxtray-control svg { fill: none; stroke-linecap: round; stroke-linejoin: round; }
      .ctxtray-action {
        padding: 0 12px; color: var(--dsw-alias-label-primary);
        border: 1px solid var(--dsw-alias-border-l2);
      }
      .ctxtray-message {
        box-sizing: border-box; display: flex; align-items: center; gap: 8px; margin: 0 auto;
        width: calc(100% - 2 * var(--dsh-composer-side-clearance, 16px));
        max-width: var(--dsh-composer-card-max-width); padding: 4px 5px 4px 14px;
        border: 1px solid var(--dsw-alias-border-l2); border-radius: var(--dsw-radius-md, 12px);
        background: var(--dsw-alias-bg-layer-1); color: var(--dsw-alias-label-secondary);
        font-size: 13px; line-height: 20px;
      }
      .ctxtray-message::before {
        content: ''; flex: none; width: 8px; height: 8px; border-radius: 4px;
        background: var(--tone); corner-shape: round;
      }
      .ctxtray-message p { flex: 1; min-width: 0; margin: 4px 0; overflow-wrap: anywhere; }
      .ctxtray-message b {
        margin-inline-end: 4px; font-weight: 500; color: var(--dsw-alias-label-primary);
      }`

    const language = () => (document.documentElement.lang.startsWith('zh') ? 'zh' : 'en')
    const words = () => WORDS[language()]

    /**
     * Return a grey button with this reason.
     * @param {string} detail
     * @returns {View}
     */
    function greyView(detail) {
      return { phase: 'grey', title: words().rollover, detail, againMs: OUTAGE_MS }
    }

    /**
     * Put a question to the engine. Return its view, a grey one, or undefined if it is busy.
     * @param {object} question
     * @returns {Promise<View | undefined>}
     */
    async function ask(question) {
      try {
        const response = await fetch('api/ctxtray', {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ ...question, language: language() }),
          signal: AbortSignal.timeout(GIVE_UP_MS),
        })
        const { view, busy, cause } = await response.json()
        if (view || busy) return view
        return greyView(cause ? `${words().noEngine} (${cause})` : words().noEngine)
      } catch {
        return greyView(words().noDsh)
      }
    }

    /**
     * Keeps one session's view fresh while it is on the screen.
     *
     * It asks briefly and never holds a request open, since all tabs share six connections.
     */
    class Feed {
      /** @type {State} */
      state = { dismissed: [] }
      /** @type {Set<() => void>} */
      #listeners = new Set()
      /** One question is out at a time, so that an old answer never replaces a newer one. */
      #queue = Promise.resolve()
      #open = 0
      #clicking = false
      #quickUntil = 0
      #dueAt = Infinity
      /** @type {ReturnType<typeof setTimeout> | undefined} */
      #timer

      /** @param {string} sessionId */
      constructor(sessionId) {
        this.sessionId = sessionId
      }

      /** @param {() => void} listener */
      subscribe = (listener) => {
        this.#listeners.add(listener)
        this.#askIn(0)
        return () => this.#listeners.delete(listener)
      }

      /** Ask soon, and a few times more, because something may have changed. */
      hurry() {
        this.#quickUntil = performance.now() + QUICK_FOR_MS
        this.#askIn(QUICK_MS)
      }

      /**
       * Send the person's command. If the button is grey, before or after, show why.
       * @param {'rollover' | 'cancel'} action
       */
      async act(action) {
        const { view } = this.state
        if (this.#clicking || !view) return
        if (action === 'cancel' || view.phase === 'ready') {
          this.#clicking = true
          await this.#ask({ action, windowNo: view.windowNo })
          this.#clicking = false
        }
        const after = this.state.view
        if (after?.phase !== 'grey') return
        if (after.receipt && after.receipt.id !== view.receipt?.id) return // that says why
        const id = `remark ${performance.now()}`
        this.#change({ remark: { id, tone: 'grey', title: '', text: after.detail } })
      }

      /** @param {string} id */
      dismiss(id) {
        this.#change({ dismissed: [...this.state.dismissed, id] })
      }

      /** @param {number} delayMs */
      #askIn(delayMs) {
        const dueAt = performance.now() + delayMs
        if (dueAt >= this.#dueAt) return
        clearTimeout(this.#timer)
        this.#dueAt = dueAt
        this.#timer = setTimeout(() => {
          this.#dueAt = Infinity
          const isSeen = this.#listeners.size > 0 && !document.hidden
          if (isSeen && this.#open === 0) this.#ask({ action: 'view' })
        }, delayMs)
      }

      /** @param {object} question */
      #ask(question) {
        this.#open += 1
        this.#queue = this.#queue.then(async () => {
          const view = await ask({ ...question, sessionId: this.sessionId })
          this.#open -= 1
          if (view) this.#adopt(view)
          const isHurried = performance.now() < this.#quickUntil
          this.#askIn(view && !isHurried ? view.againMs : QUICK_MS)
        })
        return this.#queue
      }

      /** @param {View} view */
      #adopt(view) {
        if (JSON.stringify(view) === JSON.stringify(this.state.view)) return
        const { remark } = this.state
        this.#change({ view, remark: remark?.text === view.detail ? remark : undefined })
      }

      /** @param {Partial<State>} fields */
      #change(fields) {
        this.state = { ...this.state, ...fields }
        for (const listener of this.#listeners) listener()
      }
    }

    /**
     * Add the button and the messages to dsh's slots.
     * @param {Dsh} ctx
     * @param {(sessionId: string) => Feed} feedOf
     */
    function addViews(ctx, feedOf) {
      const { createElement: h, Fragment, useSyncExternalStore } = importModule('react')

      /**
       * @param {Feed} feed
       * @returns {State}
       */
      const useFeed = (feed) => useSyncExternalStore(feed.subscribe, () => feed.state)

      /**
       * Draw a button that leaves the caret in the person's draft, and acts once on a double click.
       * @param {{ act: () => void, [prop: string]: unknown }} props
       */
      function Control({ act, ...props }) {
        return h('button', {
          type: 'button',
          className: 'ctxtray-control',
          onMouseDown: (/** @type {MouseEvent} */ event) => event.preventDefault(),
          onClick: (/** @type {MouseEvent} */ event) => {
            if (event.detail < 2) act()
          },
          ...props,
        })
      }

      /** @param {{ view: View }} props */
      function Ring({ view }) {
        const circle = { cx: 14, cy: 14, r: 12, strokeWidth: 2, pathLength: 100 }
        const track = h('circle', {
          ...circle,
          stroke: 'var(--dsw-alias-border-l3)',
          strokeDasharray: view.percent === undefined ? '2 6.33' : undefined, // unknown is not zero
        })
        const arc = h('circle', {
          ...circle,
          stroke: 'var(--tone)',
          strokeDasharray: `${view.percent} 100`,
          transform: 'rotate(-90 14 14)',
        })
        const glyph = h('path', {
          d: GLYPHS[view.phase],
          stroke: 'currentColor',
          strokeWidth: 1.5,
          transform: 'translate(7 7) scale(0.875)',
        })
        const size = { width: 28, height: 28, 'aria-hidden': true }
        return h('svg', size, track, view.percent ? arc : null, glyph)
      }

      /** @param {{ sessionId: string }} props */
      function RoundButton({ sessionId }) {
        const feed = feedOf(sessionId)
        const view = useFeed(feed).view ?? greyView(words().connecting)
        const description = view.reading ? `${view.detail}\n${view.reading}` : view.detail
        const props = {
          'data-ctxtray': 'button',
          'data-phase': view.phase,
          'data-tone': view.band,
          'data-percent': view.percent,
          'aria-label': view.title,
          'aria-description': description,
          'aria-disabled': view.phase !== 'ready',
          title: `Context Tray · ${view.title}\n${description}`,
          act: () => feed.act('rollover'),
          onPointerEnter: () => feed.hurry(),
          onFocus: () => feed.hurry(),
        }
        return h(Control, props, h(Ring, { view }))
      }

      /** @param {{ feed: Feed, kind: string, message?: Message }} props */
      function Line({ feed, kind, message }) {
        if (!message || feed.state.dismissed.includes(message.id)) return null
        const { action, title } = message
        const text = h('p', null, title ? h('b', null, title) : null, ' ', message.text)
        let button = null
        if (action) {
          const className = 'ctxtray-control ctxtray-action'
          button = h(Control, { className, act: () => feed.act(action) }, words()[action])
        }
        const cross = h('path', { d: GLYPHS.close, stroke: 'currentColor', strokeWidth: 1.4 })
        const close = h(
          Control,
          { 'aria-label': words().dismiss, act: () => feed.dismiss(message.id) },
          h('svg', { width: 16, height: 16, 'aria-hidden': true }, cross),
        )
        const props = {
          className: 'ctxtray-message',
          role: 'status',
          'data-ctxtray': kind,
          'data-tone': message.tone,
        }
        return h('div', props, text, button, close)
      }

      /** @param {{ sessionId: string }} props */
      function Messages({ sessionId }) {
        const feed = feedOf(sessionId)
        const { view, remark, dismissed } = useFeed(feed)
        const hasRemark = remark && !dismissed.includes(remark.id)
        return h(
          Fragment,
          null,
          h(Line, { feed, kind: 'notice', message: view?.notice }),
          h(Line, { feed, kind: 'receipt', message: hasRemark ? remark : view?.receipt }),
        )
      }

      ctx.effect(() => {
        const style = document.createElement('style')
        style.textContent = STYLE
        document.head.append(style)
        return () => style.remove()
      })
      const slots = { 'conversation.input.right': RoundButton, 'conversation.input.dock': Messages }
      for (const [name, view] of Object.entries(slots)) {
        ctx.slots.inject(name, () => ctx.slots.register({ name, id: 'ctxtray', order: 50 }, view))
      }
    }

    /**
     * Hurry a session's feed when dsh has news of it, and all when the tab or its language changes.
     * @param {Dsh} ctx
     * @param {Map<string, Feed>} feeds
     * @param {AbortSignal} signal
     */
    function followChanges(ctx, feeds, signal) {
      let before = ctx.sessions.list.getSnapshot().byId
      const hurryChanged = () => {
        const { byId } = ctx.sessions.list.getSnapshot()
        for (const [id, feed] of feeds) {
          if (byId[id] !== before[id]) feed.hurry()
        }
        before = byId
      }
      const hurryAll = () => {
        for (const feed of feeds.values()) feed.hurry()
      }
      ctx.effect(() => ctx.sessions.list.subscribe(hurryChanged))
      document.addEventListener('visibilitychange', hurryAll, { signal })
      const observer = new MutationObserver(hurryAll)
      observer.observe(document.documentElement, { attributeFilter: ['lang'] })
      signal.addEventListener('abort', () => observer.disconnect())
    }

    /**
     * Go to the session that `#ctxtray=ID` names, once dsh's list has it.
     * @param {Dsh} ctx
     * @param {AbortSignal} signal
     */
    function followAddress(ctx, signal) {
      /** @type {string | null} */
      let wanted = null
      const go = () => {
        const id = wanted
        if (!id || !Object.hasOwn(ctx.sessions.list.getSnapshot().byId, id)) return
        wanted = null
        ctx.uiWorkspace.openSession(id)
      }
      const readFragment = () => {
        wanted = new URLSearchParams(location.hash.slice(1)).get('ctxtray')
        // Otherwise a reload would come back here, and the same address would raise no event.
        if (wanted) history.replaceState(history.state, '', location.pathname + location.search)
        go()
      }
      ctx.effect(() => ctx.sessions.list.subscribe(go))
      addEventListener('hashchange', readFragment, { signal })
      readFragment()
    }

    /** @param {Dsh} ctx */
    function start(ctx) {
      const life = new AbortController()
      ctx.effect(() => () => life.abort())
      /** @type {Map<string, Feed>} */
      const feeds = new Map()
      addViews(ctx, (sessionId) => {
        const feed = feeds.get(sessionId) ?? new Feed(sessionId)
        feeds.set(sessionId, feed)
        return feed
      })
      followChanges(ctx, feeds, life.signal)
      followAddress(ctx, life.signal)
    }

    return {
      /** @param {Dsh} ctx */
      apply(ctx) {
        ctx.inject(['slots', 'sessions', 'uiWorkspace'], start)
      },
    }
  },
})
