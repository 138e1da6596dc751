"""Storage for the text that a session takes from one context window into the next.

- Notes are Markdown files that the model writes for itself: see `notebook`.
- Keeps are standing instructions from the user, such as "never push to main". `keeps` stores them,
  and `keep_editing` validates the user's changes.
- `forks` and `continuation` copy both to a new session, and `sources` reads both for a rollover.
"""
