"""What a rollover carries into the new window: a pure function of the log, the notes and the keeps.

`plan.plan_rollover` is the entry point. It shares one budget between the anchor, which is the message
that opens the window, and the tail, which is the newest steps as they are. Most of the anchor is
the journal: `journal` collects it, `entries` words its lines, and `ladder` fits it.

Words that these modules share:

surface  The list of messages that the model is sent.
cut      The place on the surface before which a rollover archives everything.
journal  What the person and the agent said and did, with a short line for each call.
notes    Files that the agent has written for itself.
keeps    The person's standing instructions, which go into every window.
focus    What the person asks the new window to concentrate on.
"""
