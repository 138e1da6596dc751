"""The functions that the viewer runs in its worker processes, and the data that they return.

Reading a log or highlighting code on a thread would hold the GIL and make the UI stutter, and the
memory would stay in the tray's process. Nothing in this package imports Qt.
"""
