"""Searching the messages of sessions, either for an exact text or ranked by relevance.

Start with `runner.Search`, which takes a `query.Query` and yields the results defined in `hits`.
`exact` and `ranked` implement the two kinds of search. Both use the word index in `index`, and
`terms` says what a word is.
"""
