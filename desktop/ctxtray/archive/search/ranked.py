"""Ranked search: exact hits first, then messages by their words, in any order and not all needed.

Each session gives a shortlist, so that sessions can be read in parallel. The shortlists are then
ranked together.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from math import log1p

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.history import current_history
from ctxtray.archive.outline import Item
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.archive.search.index import Entry, Segment, current_index
from ctxtray.archive.search.query import Filters, Matcher, Query, texts_of
from ctxtray.archive.search.terms import Probe, Term, pieces_of, terms_of
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Message

_PRESENCE = 1000  # how much likelier a word is asked for because a message has it than by chance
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
    exact: bool = False
    """The index says that it may hold the query as it is. In a shortlist, it does."""


class Shortlist(Struct):
    """A session's best messages, with what is needed to weigh them against other sessions'."""

    log: LogFile
    sound: bool
    holding: Counter[int]
    """For each term's number, how many messages have it."""
    words: int
    candidates: list[Candidate] = []


class _Scorer:
    """Scores messages by the statistics of these sessions together.

    This is query likelihood with light smoothing: a term counts by the logarithm of how much
    denser it is in the message than elsewhere. Unlike BM25, it keeps a long message that has every
    word above a short one that has one.
    """

    def __init__(self, shortlists: Sequence[Shortlist], terms: list[Term]) -> None:
        words = sum(each.words for each in shortlists)
        holding = [sum(each.holding[number] for each in shortlists) for number in range(len(terms))]
        self._rarities = [_PRESENCE * words / max(1, count) for count in holding]
        self._weights = [_STOP_WORD if term.stop_word else 1 for term in terms]

    def of_message(self, candidate: Candidate) -> float:
        score = 0.0
        for term, count in candidate.counts.items():
            density = count**_REPEAT_POWER / candidate.entry.words
            score += self._weights[term] * log1p(self._rarities[term] * density)
        return score * _RETOLD.get(candidate.entry.role, 1)

    def of_passage(self, terms: Iterable[int]) -> float:
        return sum(self._weights[term] * log1p(self._rarities[term]) for term in terms)


def shortlists_of(logs: Sequence[LogFile], query: Query, limit: int | None) -> list[Shortlist]:
    """Return each log's best `limit` messages. A log that has no index gets one."""
    terms = terms_of(query.text)
    pieces = pieces_of(query.text)
    return [_shortlist(log, query, terms, pieces, limit) for log in logs]


def best_hits(
    shortlists: Sequence[Shortlist],
    query: Query,
    limit: int | None,
    most_inexact: int | None = None,
) -> list[SessionHits]:
    """Return the hits, best first, so that a session can come more than once.

    A damaged session comes even if it has no hit.
    """
    terms = terms_of(query.text)
    scorer = _Scorer(shortlists, terms)
    best = [(each.log, candidate) for each in shortlists for candidate in each.candidates]
    best.sort(key=lambda found: (found[1].exact, scorer.of_message(found[1])), reverse=True)
    best = best[:limit]
    if most_inexact is not None:
        exact_count = sum(candidate.exact for _log, candidate in best)
        best = best[: exact_count + most_inexact]

    rows: dict[LogFile, set[int]] = {each.log: set() for each in shortlists if not each.sound}
    for log, candidate in best:
        rows.setdefault(log, set()).add(candidate.entry.row)

    matcher = Matcher(query)
    sessions: dict[LogFile, SessionHits] = {}
    hits: dict[tuple[LogFile, int], Hit] = {}
    for log, wanted in rows.items():
        history = current_history(log)
        sessions[log] = SessionHits.of(log, history.session, [])
        admitted = query.filters.admitted(history.outline, wanted)
        for item, message in history.stream(item for _window_no, item in admitted.values()):
            exact = matcher.first_in(message, item.label)
            match = exact or _best_passage(query, item, message, terms, scorer)
            hits[log, item.row] = Hit.of(*admitted[item.row], match, exact=bool(exact))

    results = []
    for log, run in groupby(best, key=lambda found: found[0]):
        keys = [(log, candidate.entry.row) for _log, candidate in run]
        results.append(replace(sessions[log], hits=[hits[key] for key in keys if key in hits]))
    return results + [sessions[log] for log, wanted in rows.items() if not wanted]


def _shortlist(
    log: LogFile, query: Query, terms: list[Term], pieces: list[Probe], limit: int | None
) -> Shortlist:
    index = current_index(log)
    shortlist = Shortlist(log, index.sound, Counter(), 0)
    candidates: list[Candidate] = []
    for segment in index.segments:
        candidates += _look_up(segment, terms, pieces, shortlist)
    if candidates and query.filters != Filters():
        admitted = query.filters.admitted(current_history(log).outline)
        candidates = [each for each in candidates if each.entry.row in admitted]
    candidates.sort(key=_Scorer([shortlist], terms).of_message, reverse=True)

    possible = [each for each in candidates if each.exact and (query.echoes or not each.entry.echo)]
    exact = _really_exact(log, query, possible, limit)
    telling = {number for number, term in enumerate(terms) if not term.stop_word}
    others = (
        replace(each, exact=False)
        for each in candidates
        if each.entry.row not in exact
        and not each.entry.echo
        and not telling.isdisjoint(each.counts)
    )
    shortlist.candidates = [*exact.values(), *islice(others, limit)][:limit]
    return shortlist


def _look_up(
    segment: Segment, terms: list[Term], pieces: list[Probe], totals: Shortlist
) -> list[Candidate]:
    """Return a segment's messages that have a term or may be exact, and count them in `totals`."""
    vocabulary = segment.vocabulary()
    postings = segment.postings()
    totals.words += sum(entry.words for entry in postings.entries)

    counts: dict[int, dict[int, float]] = defaultdict(dict)  # by entry, then by term
    for number, term in enumerate(terms):
        same_form, other_forms = postings.occurrences(vocabulary, term.probe)
        for entry, count in Counter(other_forms).items():
            counts[entry][number] = count * _OTHER_FORM
        for entry, count in Counter(same_form).items():
            counts[entry][number] = count
        totals.holding[number] += len(set(same_form + other_forms))

    may_be_exact = postings.with_all(vocabulary, pieces)
    return [
        Candidate(postings.entries[entry], counts[entry], entry in may_be_exact)
        for entry in sorted(counts.keys() | may_be_exact)
    ]


def _really_exact(
    log: LogFile, query: Query, possible: list[Candidate], limit: int | None
) -> dict[int, Candidate]:
    """Return those that do hold the text, by row. Growing portions are read until enough do."""
    if not possible:
        return {}
    history = current_history(log)
    matcher = Matcher(query)
    admitted = query.filters.admitted(history.outline, {each.entry.row for each in possible})
    unread = [each for each in possible if each.entry.row in admitted]
    enough = limit or len(unread)
    portion_size = enough
    exact: dict[int, Candidate] = {}
    while unread and len(exact) < enough:
        portion = unread[:portion_size]
        del unread[:portion_size]
        portion_size *= 4
        messages = history.stream(admitted[each.entry.row][1] for each in portion)
        rows = {item.row for item, message in messages if matcher.first_in(message, item.label)}
        exact |= {each.entry.row: each for each in portion if each.entry.row in rows}
    return exact


def _best_passage(
    query: Query, item: Item, message: Message, terms: list[Term], scorer: _Scorer
) -> Match:
    """Return the first word of the passage whose different terms weigh most."""
    reach = query.context * 2 // 3
    best = (0, "", (0, 0))
    best_weight = -1.0
    for block, text, is_echo in texts_of(message, item.label):
        if is_echo and not query.echoes:
            continue
        places = sorted(
            (*found.span(), number)
            for number, term in enumerate(terms)
            for found in islice(re.finditer(term.in_text, text), _MOST_PLACES)
        )
        for at, (start, end, _number) in enumerate(places or [(0, 0, 0)]):
            near = places[at : bisect_left(places, (start + reach,))]
            weight = scorer.of_passage({number for _start, _end, number in near})
            if weight > best_weight:
                best = (block, text, (start, end))
                best_weight = weight
    block, text, span = best
    return Match.within(text, span, query.context, message, block)
