"""Sentences for people, the same on every surface, and our notices to the model.

The lines of a rollover's journal are worded in `rules.carry.entries`.
"""
