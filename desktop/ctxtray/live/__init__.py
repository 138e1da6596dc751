"""Sessions as they stand now: their logs, joined with what running engines publish."""
