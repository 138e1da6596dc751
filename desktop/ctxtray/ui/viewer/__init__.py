"""The viewer, a window for reading, searching and exporting sessions.

`window` assembles it, and `session` holds the open session. Logs are never read on the UI thread:
the widgets send functions from `ctxtray.viewer_backend` to a worker process, and draw the results.

Two terms are used throughout. A *context window* is the part of a session between two rollovers or
summaries, and the last one is *live*. A *seq* is the number that dsh gives each event in a log.
"""
