"""The virtual list that shows messages, notes and raw events."""
