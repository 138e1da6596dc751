"""Reading sessions from their logs: listing, browsing, searching, exporting and adding up usage.

`catalog` finds the sessions. `tracker` keeps a session's state up to date with its log, and
`history` adds access to its messages. `cache` and `workers` make all of this fast.
"""
