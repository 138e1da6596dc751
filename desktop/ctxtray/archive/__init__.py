"""Sessions as read from their logs: readings, windows, search and export."""
