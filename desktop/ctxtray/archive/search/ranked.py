"""Ranked search: exact hits first, then messages by their words, in any order and not all needed.

Each session gives a shortlist, so that sessions can be read in parallel. The lists are then ranked together.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby, islice
from math import log1p
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.history import current_history
from ctxtray.archive.outline import Item
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.archive.search.index import Entry, Segment, current_index
from ctxtray.archive.search.query import Filters, Matcher, Query
from ctxtray.archive.search.words import Probe, Term, pieces_of, terms_of
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Message

_PRESENCE = (
    1000  # how much more likely a word is to be asked for because a message has it than by chance
)
_REPEAT_POWER = 0.3
_OTHER_FORM = 0.01  # of an occurrence, as "cached" is for "cache"
_STOP_WORD = 0.25
_RETOLD = {"anchor": 0.7, "summary": 0.7}  # they repeat what other messages said first
_MOST_PLACES = 50  # of one term in one text, when the best passage is chosen


class Candidate(Struct, array_like=True, gc=False):
    """A message that may be among the best."""

    entry: Entry
    counts: dict[int, float]
    """How often it has each term, by the term's number."""
    exact: bool


class Shortlist(Struct):
    """A session's best messages, with what is needed to weigh them against other sessions'."""

    log: LogFile
    sound: bool
    holding: list[int]
    """For each term, how many messages have it."""
    words: int
    candidates: list[Candidate] = []


class _Scorer:
    """Scores messages by the statistics of these sessions together.

    This is query likelihood with light smoothing: a term counts by the logarithm of how much denser it is in the
    message than elsewhere. Unlike BM25 it keeps a long message that has every word above a short one that has one.
    """

    def __init__(self, shortlists: Sequence[Shortlist], terms: list[Term]) -> None:
        words = sum(each.words for each in shortlists)
        holding = [sum(each.holding[number] for each in shortlists) for number in range(len(terms))]
        self._rarities = [_PRESENCE * words / max(1, count) for count in holding]
        self._weights = [_STOP_WORD if term.stop_word else 1 for term in terms]

    def __call__(self, candidate: Candidate) -> float:
        return self.of_all(
            [candidate.entry], {term: {0: count} for term, count in candidate.counts.items()}
        )[0]

    def of_all(
        self, entries: Sequence[Entry], occurrences: Mapping[int, Mapping[int, float]]
    ) -> list[float]:
        """A score for each entry. `occurrences` says for each term how often each entry has it."""
        scores = [0.0] * len(entries)
        for term, counts in occurrences.items():
            weight, rarity = self._weights[term], self._rarities[term]
            for number, count in counts.items():
                scores[number] += weight * log1p(
                    rarity * count**_REPEAT_POWER / entries[number].words
                )
        return [
            score * _RETOLD.get(entry.role, 1) for score, entry in zip(scores, entries, strict=True)
        ]

    def of_passage(self, terms: Iterable[int]) -> float:
        return sum(self._weights[term] * log1p(self._rarities[term]) for term in terms)


class _Lookup(Struct):
    """What one segment says of a query. Entries are known by their numbers."""

    entries: list[Entry]
    occurrences: dict[int, dict[int, float]]
    may_be_exact: set[int]

    def candidate(self, number: int, *, exact: bool) -> Candidate:
        counts = {
            term: counts[number] for term, counts in self.occurrences.items() if number in counts
        }
        return Candidate(self.entries[number], counts, exact)


_Scored = tuple[float, int, _Lookup, int]
"""A score, a row, and where its entry is. These are made for every message that has a term, so they are kept light."""


def shortlists_of(logs: Sequence[LogFile], query: Query, limit: int | None) -> list[Shortlist]:
    terms, pieces = terms_of(query.text), pieces_of(query.text)
    return [_shortlist(log, query, terms, pieces, limit) for log in logs]


def best_hits(
    shortlists: Sequence[Shortlist],
    query: Query,
    limit: int | None,
    most_inexact: int | None = None,
) -> list[SessionHits]:
    """Best first, so a session can come more than once. A damaged session comes even if it has no hit."""
    matcher, terms = Matcher(query), terms_of(query.text)
    score = _Scorer(shortlists, terms)
    everyone = [(each.log, candidate) for each in shortlists for candidate in each.candidates]
    best = sorted(everyone, key=lambda found: (found[1].exact, score(found[1])), reverse=True)[
        :limit
    ]
    if most_inexact is not None:
        del best[sum(candidate.exact for _log, candidate in best) + most_inexact :]
    rows: dict[LogFile, set[int]] = {each.log: set() for each in shortlists if not each.sound}
    for log, candidate in best:
        rows.setdefault(log, set()).add(candidate.entry.row)
    sessions: dict[LogFile, SessionHits] = {}
    hits: dict[tuple[LogFile, int], Hit] = {}
    for log, wanted in rows.items():
        history = current_history(log)
        sessions[log], admitted = (
            SessionHits.of(history, []),
            query.filters.admitted(history, wanted),
        )
        for item, message in history.stream(item for _window_no, item in admitted.values()):
            exact = matcher.first_in(item, message)
            match = exact or _best_passage(query, item, message, terms, score)
            hits[log, item.row] = Hit.of(*admitted[item.row], match, exact=bool(exact))
    ordered = [
        (log, hit) for log, candidate in best if (hit := hits.get((log, candidate.entry.row)))
    ]
    runs = [
        replace(sessions[log], hits=[hit for _log, hit in run])
        for log, run in groupby(ordered, itemgetter(0))
    ]
    return runs + [sessions[log] for log, wanted in rows.items() if not wanted]


def _shortlist(
    log: LogFile, query: Query, terms: list[Term], pieces: list[Probe], limit: int | None
) -> Shortlist:
    index = current_index(log)
    lookups = [_look_up(segment, terms, pieces) for segment in index.segments]
    holding = [
        sum(len(lookup.occurrences[term]) for lookup in lookups) for term in range(len(terms))
    ]
    found = Shortlist(
        log,
        index.sound,
        holding,
        sum(entry.words for lookup in lookups for entry in lookup.entries),
    )
    score, telling = (
        _Scorer([found], terms),
        [number for number, term in enumerate(terms) if not term.stop_word],
    )
    by_words: list[_Scored] = []
    may_be_exact: list[_Scored] = []
    for lookup in lookups:
        entries, scores = lookup.entries, score.of_all(lookup.entries, lookup.occurrences)
        holders = set[int]().union(*(lookup.occurrences[term] for term in telling))
        by_words += [
            (scores[at], entries[at].row, lookup, at) for at in holders if not entries[at].echo
        ]
        wanted = (at for at in lookup.may_be_exact if query.echoes or not entries[at].echo)
        may_be_exact += [(scores[at], entries[at].row, lookup, at) for at in wanted]
    if by_words and query.filters != Filters():
        admitted = query.filters.admitted(current_history(log))
        by_words = [each for each in by_words if each[1] in admitted]
    exact = {
        row: lookup.candidate(at, exact=True)
        for _, row, lookup, at in _exact(log, query, may_be_exact, limit)
    }
    others = (
        lookup.candidate(at, exact=False)
        for _, row, lookup, at in _best_first(by_words)
        if row not in exact
    )
    found.candidates = list(islice(chain(exact.values(), others), limit))
    return found


def _best_first(scored: list[_Scored]) -> list[_Scored]:
    return sorted(scored, key=itemgetter(0), reverse=True)


def _look_up(segment: Segment, terms: list[Term], pieces: list[Probe]) -> _Lookup:
    vocabulary, postings = segment.vocabulary(), segment.postings()
    counts = {}
    for number, term in enumerate(terms):
        same, other = postings.occurrences(vocabulary, term.probe)
        counts[number] = {
            entry: count * _OTHER_FORM for entry, count in Counter(other).items()
        } | Counter(same)
    return _Lookup(postings.entries, counts, postings.with_all(vocabulary, pieces))


def _exact(log: LogFile, query: Query, possible: list[_Scored], limit: int | None) -> list[_Scored]:
    """Those that do hold the text, best first. They are read in growing portions until there are enough."""
    if not possible:
        return []
    history, matcher = current_history(log), Matcher(query)
    admitted = query.filters.admitted(history, {each[1] for each in possible})
    unread = [each for each in _best_first(possible) if each[1] in admitted]
    exact: list[_Scored] = []
    enough = portion = limit or len(unread)
    while unread and len(exact) < enough:
        messages = history.stream(admitted[each[1]][1] for each in unread[:portion])
        rows = {item.row for item, message in messages if matcher.first_in(item, message)}
        exact += [each for each in unread[:portion] if each[1] in rows]
        unread, portion = unread[portion:], portion * 4
    return exact


def _best_passage(
    query: Query, item: Item, message: Message, terms: list[Term], score: _Scorer
) -> Match:
    """The first word of the passage whose different terms weigh most."""
    best, best_weight = (0, "", 0, 0), -1.0
    for block, text in query.texts(item, message):
        places = sorted(
            (*found.span(), number)
            for number, term in enumerate(terms)
            for found in islice(re.finditer(term.in_text, text), _MOST_PLACES)
        )
        for at, (start, end, _number) in enumerate(places or [(0, 0, 0)]):
            near = places[at : bisect_left(places, (start + query.context * 2 // 3,))]
            if (weight := score.of_passage({place[2] for place in near})) > best_weight:
                best, best_weight = (block, text, start, end), weight
    return Match.within(*best, query.context)
