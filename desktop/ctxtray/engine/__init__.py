"""The process that makes every decision for the bridge, which is our plugin inside dsh.

`server` reads each question, `core` decides whether we act at all, and `hooks` passes it on: to
`inbox_handlers` for the person's commands, `slash` for those typed in dsh, and `automatic` for
what we do unasked. The model's tools are in `tools`.
"""
