"""Pure decisions. Nothing here touches a file or a clock.

- `session` folds a log's events into a session's state, and `status` reads its numbers.
- `policy` decides when a window ends. `policy.lines` sets the limit.
- `carry` decides what a rollover takes into the new window, and `masking` what it hides.
- `toasts` decides when a toast appears and when it goes.
- `diagnosis` says what fills a window, and `usage` what a session has cost.
- `wording` holds the sentences.
"""
