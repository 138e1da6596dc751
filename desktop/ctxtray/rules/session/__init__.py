"""The state of a session, built from the events in its log.

`state.Session` holds the state, and `fold.apply` updates it with one event. The other modules each
look after one part of it:

- `meter` and `estimate` measure the context window, in dsh's way and in ours.
- `requests` records what each request showed, with `count_check` and `provider_errors`.
- `activity` tracks whether the agent is working, waiting or done.
- `preamble` and `subjects` record what the window contains, for the diagnosis and for trims.
"""
