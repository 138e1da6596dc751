"""What the viewer's worker processes run. Nothing here imports Qt.

Decoding a log or highlighting code in a thread would hold the GIL against the UI, and leave its
memory in the tray.
"""
