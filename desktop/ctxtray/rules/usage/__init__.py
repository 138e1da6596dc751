"""Token usage and its cost.

`spending` records what a session's requests used, `prices` knows what tokens cost at a given time,
and `totals` combines the two.
"""
