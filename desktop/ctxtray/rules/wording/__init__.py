"""Sentences for people, the same in the terminal, the tray and the viewer."""
