// The browser side of Context Tray in dsh's page. It adds the round rollover button and the
// messages above the input box, and opens the session that an address ending in #ctxtray=ID names.
//
// It makes no decisions. It polls host.mjs for a `View`, which ctxtray/engine/page.py fills in, and
// draws that with dsh's own copy of React.
//
// An exception in the factory or in `apply` would blank dsh's whole page. So those only define
// things, and all other code runs from `start`, where an exception removes only our part.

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
 */

/**
 * What is drawn for one session. `refusal` says why a click on the grey button did nothing, and
 * `dismissed` holds the ids of the messages that the person has closed.
 * @typedef {{ view?: View, refusal?: Message, dismissed: string[] }} State
 */

Reflect.get(window, '__ModuleLoader__').load({
  id: 'ctxtray-page',
  /** @param {(name: string) => Dsh} importModule */
  factory(importModule) {
    /** After dsh shows a change we poll fast for a while, since its log gets the change later. */
    const FAST_POLL_MS = 300
    const FAST_POLL_DURATION_MS = 1500
    /** How often we poll while the engine or dsh is not answering. */
    const OUTAGE_POLL_MS = 3000
    const REQUEST_TIMEOUT_MS = 15_000

    /** The few texts that do not come from the engine. */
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

    /** The tray's icons, as SVG paths on a 16 × 16 grid. */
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
     * Return the view of a disabled button, with `detail` as the reason.
     * @param {string} detail
     * @returns {View}
     */
    function greyView(detail) {
      return { phase: 'grey', title: words().rollover, detail, againMs: OUTAGE_POLL_MS }
    }

    /**
     * Send a question, and return the engine's view. Return a grey view if there is no answer,
     * or undefined if the server is busy with other tabs' questions.
     * @param {object} question
     * @returns {Promise<View | undefined>}
     */
    async function fetchView(question) {
      try {
        const response = await fetch('api/ctxtray', {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ ...question, language: language() }),
          signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
        })
        const { view, busy, cause } = await response.json()
        if (view || busy) return view
        return greyView(cause ? `${words().noEngine} (${cause})` : words().noEngine)
      } catch {
        return greyView(words().noDsh)
      }
    }

    /**
     * Holds one session's state for React, and polls for its view while it is on the screen.
     *
     * It does not use long polling, since a browser has only six connections for all of dsh's tabs.
     */
    class SessionStore {
      /** @type {State} */
      state = { dismissed: [] }
      /** @type {Set<() => void>} */
      #listeners = new Set()
      /** Questions are sent one at a time, so that an old answer never replaces a newer one. */
      #queue = Promise.resolve()
      #openQuestions = 0
      #isActing = false
      #fastUntil = 0
      #nextPollAt = Infinity
      /** @type {ReturnType<typeof setTimeout> | undefined} */
      #timer

      /** @param {string} sessionId */
      constructor(sessionId) {
        this.sessionId = sessionId
      }

      /**
       * Call `listener` whenever the state changes. Return the function that unsubscribes it.
       * @param {() => void} listener
       */
      subscribe = (listener) => {
        this.#listeners.add(listener)
        this.#schedulePoll(0)
        return () => this.#listeners.delete(listener)
      }

      /** Poll fast for a moment, because something may have changed. */
      refresh() {
        this.#fastUntil = performance.now() + FAST_POLL_DURATION_MS
        this.#schedulePoll(FAST_POLL_MS)
      }

      /**
       * Send the person's command. If the button is grey, or turns grey, show the reason.
       * @param {'rollover' | 'cancel'} action
       */
      async act(action) {
        const { view } = this.state
        if (this.#isActing || !view) return
        if (action === 'cancel' || view.phase === 'ready') {
          this.#isActing = true
          await this.#send({ action, windowNo: view.windowNo })
          this.#isActing = false
        }
        const after = this.state.view
        if (after?.phase !== 'grey') return
        const hasNewReceipt = after.receipt && after.receipt.id !== view.receipt?.id
        if (hasNewReceipt) return // the receipt gives the reason
        const id = `refusal ${performance.now()}`
        this.#setState({ refusal: { id, tone: 'grey', title: '', text: after.detail } })
      }

      /**
       * Hide the message with this id.
       * @param {string} id
       */
      dismiss(id) {
        this.#setState({ dismissed: [...this.state.dismissed, id] })
      }

      /**
       * Poll after this delay, unless a poll is due sooner.
       * @param {number} delayMs
       */
      #schedulePoll(delayMs) {
        const dueAt = performance.now() + delayMs
        if (dueAt >= this.#nextPollAt) return
        clearTimeout(this.#timer)
        this.#nextPollAt = dueAt
        this.#timer = setTimeout(() => {
          this.#nextPollAt = Infinity
          const isVisible = this.#listeners.size > 0 && !document.hidden
          if (isVisible && this.#openQuestions === 0) this.#send({ action: 'view' })
        }, delayMs)
      }

      /**
       * Send a question after any earlier ones, show the answer, and schedule the next poll.
       * @param {object} question
       */
      #send(question) {
        this.#openQuestions += 1
        this.#queue = this.#queue.then(async () => {
          const view = await fetchView({ ...question, sessionId: this.sessionId })
          this.#openQuestions -= 1
          if (view) this.#setView(view)
          const isFast = performance.now() < this.#fastUntil
          this.#schedulePoll(view && !isFast ? view.againMs : FAST_POLL_MS)
        })
        return this.#queue
      }

      /**
       * Show a new view. A refusal stays only for as long as its reason holds.
       * @param {View} view
       */
      #setView(view) {
        if (JSON.stringify(view) === JSON.stringify(this.state.view)) return
        const { refusal } = this.state
        this.#setState({ view, refusal: refusal?.text === view.detail ? refusal : undefined })
      }

      /** @param {Partial<State>} fields */
      #setState(fields) {
        this.state = { ...this.state, ...fields }
        for (const listener of this.#listeners) listener()
      }
    }

    /**
     * Add the button and the messages to dsh's slots.
     * @param {Dsh} ctx
     * @param {(sessionId: string) => SessionStore} storeFor
     */
    function addViews(ctx, storeFor) {
      const { createElement: h, Fragment, useSyncExternalStore } = importModule('react')

      /**
       * @param {SessionStore} store
       * @returns {State}
       */
      const useStore = (store) => useSyncExternalStore(store.subscribe, () => store.state)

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

      /**
       * Draw the gauge as a ring, around the icon for the button's phase.
       * @param {{ view: View }} props
       */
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

      /**
       * Draw the button that rolls the session over.
       * @param {{ sessionId: string }} props
       */
      function RoundButton({ sessionId }) {
        const store = storeFor(sessionId)
        const view = useStore(store).view ?? greyView(words().connecting)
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
          act: () => store.act('rollover'),
          onPointerEnter: () => store.refresh(),
          onFocus: () => store.refresh(),
        }
        return h(Control, props, h(Ring, { view }))
      }

      /**
       * Draw one message, with its action and a button that dismisses it.
       * @param {{ store: SessionStore, kind: string, message?: Message }} props
       */
      function MessageBar({ store, kind, message }) {
        if (!message || store.state.dismissed.includes(message.id)) return null
        const { action, title } = message
        const text = h('p', null, title ? h('b', null, title) : null, ' ', message.text)
        let button = null
        if (action) {
          const className = 'ctxtray-control ctxtray-action'
          button = h(Control, { className, act: () => store.act(action) }, words()[action])
        }
        const cross = h('path', { d: GLYPHS.close, stroke: 'currentColor', strokeWidth: 1.4 })
        const close = h(
          Control,
          { 'aria-label': words().dismiss, act: () => store.dismiss(message.id) },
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

      /**
       * Draw the warning about a filling window, and below it the answer to the last click.
       * @param {{ sessionId: string }} props
       */
      function Messages({ sessionId }) {
        const store = storeFor(sessionId)
        const { view, refusal, dismissed } = useStore(store)
        const hasRefusal = refusal && !dismissed.includes(refusal.id)
        return h(
          Fragment,
          null,
          h(MessageBar, { store, kind: 'notice', message: view?.notice }),
          h(MessageBar, { store, kind: 'receipt', message: hasRefusal ? refusal : view?.receipt }),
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
     * Refresh a session's store when dsh reports a change to that session. Refresh all of them when
     * the tab comes back into view, or its language changes.
     * @param {Dsh} ctx
     * @param {Map<string, SessionStore>} stores
     * @param {AbortSignal} signal
     */
    function followChanges(ctx, stores, signal) {
      let before = ctx.sessions.list.getSnapshot().byId
      const refreshChanged = () => {
        const { byId } = ctx.sessions.list.getSnapshot()
        for (const [id, store] of stores) {
          if (byId[id] !== before[id]) store.refresh()
        }
        before = byId
      }
      const refreshAll = () => {
        for (const store of stores.values()) store.refresh()
      }
      ctx.effect(() => ctx.sessions.list.subscribe(refreshChanged))
      document.addEventListener('visibilitychange', refreshAll, { signal })
      const observer = new MutationObserver(refreshAll)
      observer.observe(document.documentElement, { attributeFilter: ['lang'] })
      signal.addEventListener('abort', () => observer.disconnect())
    }

    /**
     * Open the session that `#ctxtray=ID` names, as soon as it is in dsh's list.
     * @param {Dsh} ctx
     * @param {AbortSignal} signal
     */
    function followAddress(ctx, signal) {
      /** @type {string | null} */
      let wanted = null
      const openIfListed = () => {
        const id = wanted
        if (!id || !Object.hasOwn(ctx.sessions.list.getSnapshot().byId, id)) return
        wanted = null
        ctx.uiWorkspace.openSession(id)
      }
      const readFragment = () => {
        wanted = new URLSearchParams(location.hash.slice(1)).get('ctxtray')
        // Remove the fragment. Otherwise a reload would open that session again, and going to the
        // same address a second time would raise no event.
        if (wanted) history.replaceState(history.state, '', location.pathname + location.search)
        openIfListed()
      }
      ctx.effect(() => ctx.sessions.list.subscribe(openIfListed))
      addEventListener('hashchange', readFragment, { signal })
      readFragment()
    }

    /**
     * Add our parts to the page. They are removed again when dsh unloads the plugin.
     * @param {Dsh} ctx
     */
    function start(ctx) {
      const lifetime = new AbortController()
      ctx.effect(() => () => lifetime.abort())
      /** @type {Map<string, SessionStore>} */
      const stores = new Map()
      addViews(ctx, (sessionId) => {
        const store = stores.get(sessionId) ?? new SessionStore(sessionId)
        stores.set(sessionId, store)
        return store
      })
      followChanges(ctx, stores, lifetime.signal)
      followAddress(ctx, lifetime.signal)
    }

    return {
      /** @param {Dsh} ctx */
      apply(ctx) {
        ctx.inject(['slots', 'sessions', 'uiWorkspace'], start)
      },
    }
  },
})
