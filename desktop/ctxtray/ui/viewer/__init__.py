"""The viewer, a window for reading, searching and exporting sessions.

`window` assembles it, and `session` holds the open session. Logs are never read on the UI thread:
the widgets send functions from `ctxtray.viewer_backend` to a worker process, and draw the results.
The last window of a session is called *live*.
"""
