"""The rules for making room in a context window.

- `lines` computes the limit, and the other token thresholds.
- `automatic` decides what happens near those thresholds, using the history in `progress`.
- `trim` selects old tool results that can be removed without a rollover.
"""
