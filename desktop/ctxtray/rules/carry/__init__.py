"""What a rollover carries into the new window: a pure function of the log, the notes and the keeps.

`plan.plan_carry` is the entry point. It shares one budget between the anchor, which is the message
that opens the window, and the tail, which is the newest steps as they are. Most of the anchor is
the journal: `journal` collects it, `entries` words its lines, and `ladder` fits it.
"""
