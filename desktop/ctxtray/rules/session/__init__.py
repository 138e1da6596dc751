"""A session's state, folded from its events, and the meters that size it."""
