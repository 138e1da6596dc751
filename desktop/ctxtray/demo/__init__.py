"""`ctxtray demo`: real dsh on a temporary home, talking to a scripted model on this machine.

`model` is the fake model's HTTP server, `dsh` runs dsh, and `story` scripts what both say.
"""
