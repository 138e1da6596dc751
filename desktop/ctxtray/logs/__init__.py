"""Reading dsh's session logs as typed events. Only this package knows dsh's format versions.

A log is a file with one JSON object on each line, usually compressed. `discovery` finds the logs,
`frames` reads their lines, `decode` and `wire` turn each line into one of the `events`, and
`follow` ties these together. Most callers need only `follow.read_rows`.
"""
