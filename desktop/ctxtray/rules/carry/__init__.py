"""Decides what a rollover carries into the new context window.

The newest steps, the *tail*, stay unchanged after the anchor. The result is a pure function of the
log, the agent's notes and the person's keeps, so the preview and the real rollover agree.

`plan.plan_rollover` is the entry point. It uses the other modules in this order:

1. `recap` has collected a `journal` and a `work_state` while the log was read.
2. `room` works out how many tokens the new window can take.
3. `cut` chooses where the tail begins.
4. `anchor` writes the anchor. `entries` words the journal's lines, and `ladder` chooses which fit.
"""
