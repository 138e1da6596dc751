"""The sentences that we show to the user or send to the model.

They are kept here so that the tray, the viewer, the command line and dsh's page use the same words.
The exception is the text of a new window, which is written in `rules.carry`.
"""
