"""The decisions of Context Tray, as pure functions. Nothing here reads a file or a clock.

- `session` builds a session's state from its log, and `status` computes the numbers that are shown.
- `policy` decides when a context window rolls over. The limit is set in `policy.lines`.
- `toasts` decides when a toast appears and disappears.
- `carry` decides what a rollover takes into the new window, and `masking` hides secrets in it.
- `diagnosis` explains what fills a window, and `usage` adds up tokens and their cost.
- `wording` holds the sentences for the user and for the model.
"""
