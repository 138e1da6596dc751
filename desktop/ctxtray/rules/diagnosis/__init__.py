"""The diagnosis of a context window: what fills it, and what the user should do.

`checkup.diagnose` is the entry point. It draws on `findings` and `startup`.
"""
