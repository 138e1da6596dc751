"""Ranked search, which also finds messages that have only some of the query's words.

Messages that contain the query's exact text come first. Within the exact and the other hits, the
order is by score.

The search has two phases, so that sessions can be read in parallel. First, `shortlists_of` picks
the best messages of each session from its index. Then `best_hits` ranks the shortlists together,
and reads the winners from their logs.

A "term" is one word of the query, in any of its forms. An index is divided into segments, whose
"entries" are the indexed messages. An "echo" is a call of our history tool, or its result.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from math import log1p

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.content import block_text
from ctxtray.archive.history import current_history
from ctxtray.archive.outline import Item
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.archive.search.index import Entry, Segment, current_index
from ctxtray.archive.search.query import Filters, Matcher, Query, is_echo
from ctxtray.archive.search.terms import Term, required_fragments, terms_of
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Message

# A large factor makes it matter more that a message has a term at all than how often it has it.
_PRESENCE_FACTOR = 1000
_REPEAT_EXPONENT = 0.3  # ten occurrences of a word count about twice as much as one
_OTHER_FORM_WEIGHT = 0.01  # what "cached" counts for, if the query has "cache"
_STOP_WORD_WEIGHT = 0.25
_ROLE_WEIGHTS = {"anchor": 0.7, "summary": 0.7}  # these repeat what other messages said first

_MAX_OCCURRENCES = 50  # of one term in one block, when the best passage is chosen
_BATCH_GROWTH = 4  # each batch of messages that is read is this many times the size of the last


class Candidate(Struct, array_like=True, gc=False):
    """A message that may be among the best."""

    entry: Entry
    counts: dict[int, float]
    """How often it contains each term, by the term's position in the query."""
    exact: bool = False
    """It contains the query's exact text. Until it has been read, this means only that it may."""


class Shortlist(Struct):
    """A session's best messages, and the statistics needed to compare them with other sessions'."""

    log: LogFile
    is_healthy: bool
    messages_with_term: Counter[int]
    """How many of the session's messages contain each term, by the term's position."""
    word_count: int
    """How many words the session has in all."""
    candidates: list[Candidate] = []


class _Scorer:
    """Scores messages, using the word statistics of the given sessions together.

    The model is query likelihood with light smoothing: each term adds the logarithm of how much
    more frequent it is in the message than elsewhere. Unlike BM25, this ranks a long message that
    has every word above a short one that has only one. Before any weights, a term adds:

        log(1 + _PRESENCE_FACTOR * its frequency in the message / its frequency in the sessions)
    """

    def __init__(self, shortlists: Sequence[Shortlist], terms: list[Term]) -> None:
        word_count = sum(shortlist.word_count for shortlist in shortlists)
        self._rarities = []
        for term_no in range(len(terms)):
            messages = sum(shortlist.messages_with_term[term_no] for shortlist in shortlists)
            self._rarities.append(_PRESENCE_FACTOR * word_count / max(1, messages))
        self._weights = [_STOP_WORD_WEIGHT if term.is_stop_word else 1 for term in terms]

    def score_message(self, candidate: Candidate) -> float:
        """Return how well a message matches the query. Higher is better."""
        score = 0.0
        for term_no, count in candidate.counts.items():
            frequency = count**_REPEAT_EXPONENT / candidate.entry.word_count
            score += self._weights[term_no] * log1p(self._rarities[term_no] * frequency)
        return score * _ROLE_WEIGHTS.get(candidate.entry.role, 1)

    def score_passage(self, term_nos: Iterable[int]) -> float:
        """Return the score of a short passage that contains these terms."""
        return sum(self._weights[term_no] * log1p(self._rarities[term_no]) for term_no in term_nos)


def shortlists_of(logs: Sequence[LogFile], query: Query, limit: int | None) -> list[Shortlist]:
    """Return the best `limit` messages of each log. A log that has no index is indexed first."""
    terms = terms_of(query.text)
    fragments = required_fragments(query.text)
    return [_shortlist(log, query, terms, fragments, limit) for log in logs]


def best_hits(
    shortlists: Sequence[Shortlist],
    query: Query,
    limit: int | None,
    max_inexact: int | None = None,
) -> list[SessionHits]:
    """Rank the shortlists together, and return up to `limit` hits, best first.

    At most `max_inexact` of the hits lack the exact text. A session is listed again each time that
    the ranking returns to it. A damaged session with no hit is listed at the end.
    """
    terms = terms_of(query.text)
    scorer = _Scorer(shortlists, terms)

    # Choose the winners.
    ranking = [(each.log, candidate) for each in shortlists for candidate in each.candidates]
    ranking.sort(key=lambda pair: (pair[1].exact, scorer.score_message(pair[1])), reverse=True)
    ranking = ranking[:limit]
    if max_inexact is not None:
        exact_count = sum(candidate.exact for _log, candidate in ranking)
        ranking = ranking[: exact_count + max_inexact]

    # Read them, opening each log only once. A damaged log is opened even if it has no winner.
    rows_by_log: dict[LogFile, set[int]] = {
        shortlist.log: set() for shortlist in shortlists if not shortlist.is_healthy
    }
    for log, candidate in ranking:
        rows_by_log.setdefault(log, set()).add(candidate.entry.row)
    sessions = {
        log: _read_hits(log, rows, query, terms, scorer) for log, rows in rows_by_log.items()
    }

    # Put them back into the order of the ranking.
    hits = {(log, hit.row): hit for log, session in sessions.items() for hit in session.hits}
    results = []
    for log, group in groupby(ranking, key=lambda pair: pair[0]):
        keys = [(log, candidate.entry.row) for _log, candidate in group]
        results.append(replace(sessions[log], hits=[hits[key] for key in keys if key in hits]))
    return results + [sessions[log] for log, rows in rows_by_log.items() if not rows]


def _shortlist(
    log: LogFile, query: Query, terms: list[Term], fragments: list[bytes], limit: int | None
) -> Shortlist:
    """Return the best `limit` messages of one log, with the exact matches first."""
    index = current_index(log)
    shortlist = Shortlist(log, index.is_healthy, messages_with_term=Counter(), word_count=0)
    candidates: list[Candidate] = []
    for segment in index.segments:
        candidates += _look_up(segment, terms, fragments, shortlist)
    if candidates and query.filters != Filters():
        admitted = query.filters.admitted(current_history(log).outline)
        candidates = [each for each in candidates if each.entry.row in admitted]
    candidates.sort(key=_Scorer([shortlist], terms).score_message, reverse=True)

    likely_exact = [
        each for each in candidates if each.exact and (query.echoes or not each.entry.is_echo)
    ]
    exact = _confirm_exact(log, query, likely_exact, limit)
    shortlist.candidates = list(exact.values())[:limit]

    # Fill up with the other messages that have at least one term that is not a stop word.
    keyword_nos = {term_no for term_no, term in enumerate(terms) if not term.is_stop_word}
    for candidate in candidates:
        if len(shortlist.candidates) == limit:
            break
        has_keyword = not keyword_nos.isdisjoint(candidate.counts)
        if has_keyword and not candidate.entry.is_echo and candidate.entry.row not in exact:
            shortlist.candidates.append(replace(candidate, exact=False))
    return shortlist


def _look_up(
    segment: Segment, terms: list[Term], fragments: list[bytes], shortlist: Shortlist
) -> list[Candidate]:
    """Return a segment's messages that contain a term, or that may contain the exact text.

    The segment's word statistics are added to those of `shortlist`.
    """
    vocabulary = segment.vocabulary()
    postings = segment.postings()
    shortlist.word_count += sum(entry.word_count for entry in postings.entries)

    counts: dict[int, dict[int, float]] = defaultdict(dict)  # by entry, then by term
    for term_no, term in enumerate(terms):
        same_form, other_forms = postings.occurrences(vocabulary, term.stem, term.in_vocabulary)
        for entry_no, count in Counter(other_forms).items():
            counts[entry_no][term_no] = count * _OTHER_FORM_WEIGHT
        # Where a message has the query's own form of the word, only that form counts.
        for entry_no, count in Counter(same_form).items():
            counts[entry_no][term_no] = count
        shortlist.messages_with_term[term_no] += len(set(same_form + other_forms))

    likely_exact = postings.entries_with_all(vocabulary, fragments)
    return [
        Candidate(postings.entries[entry_no], counts[entry_no], exact=entry_no in likely_exact)
        for entry_no in sorted(counts.keys() | likely_exact)
    ]


def _confirm_exact(
    log: LogFile, query: Query, candidates: list[Candidate], limit: int | None
) -> dict[int, Candidate]:
    """Return the candidates that really contain the query's text, by row and in the same order.

    They are read from the log in growing batches, until at least `limit` are confirmed.
    """
    if not candidates:
        return {}
    history = current_history(log)
    matcher = Matcher(query)
    admitted = query.filters.admitted(history.outline, {each.entry.row for each in candidates})
    items = {row: item for row, (_window_no, item) in admitted.items()}
    unread = [each for each in candidates if each.entry.row in items]

    wanted = limit or len(unread)
    batch_size = wanted
    confirmed: dict[int, Candidate] = {}
    while unread and len(confirmed) < wanted:
        batch = unread[:batch_size]
        del unread[:batch_size]
        batch_size *= _BATCH_GROWTH
        messages = history.stream(items[each.entry.row] for each in batch)
        rows = {item.row for item, message in messages if matcher.first_in(message, item.label)}
        confirmed |= {each.entry.row: each for each in batch if each.entry.row in rows}
    return confirmed


def _read_hits(
    log: LogFile, rows: set[int], query: Query, terms: list[Term], scorer: _Scorer
) -> SessionHits:
    """Read the messages in these rows of a log, and return a Hit for each."""
    history = current_history(log)
    matcher = Matcher(query)
    admitted = query.filters.admitted(history.outline, rows)
    hits = []
    for item, message in history.stream(item for _window_no, item in admitted.values()):
        window_no, _item = admitted[item.row]
        exact_match = matcher.first_in(message, item.label)
        match = exact_match or _best_passage(query, item, message, terms, scorer)
        hits.append(Hit.of(window_no, item, match, exact=exact_match is not None))
    return SessionHits.of(log, history.session, hits)


def _best_passage(
    query: Query, item: Item, message: Message, terms: list[Term], scorer: _Scorer
) -> Match:
    """Choose the snippet for a message that lacks the exact text.

    Every occurrence of a term begins a passage of the snippet's length. The passage whose distinct
    terms score highest wins, and the Match is on its first word.
    """
    passage_length = query.context * 2 // 3  # the part of a snippet that follows the match
    best_score = -1.0
    best_block = 0
    best_text = ""
    best_span = (0, 0)
    for block_index, block in enumerate(message.blocks):
        text = "" if block.type == "opaque" else block_text(block)
        if not text or (not query.echoes and is_echo(message, block, item.label)):
            continue
        occurrences = sorted(
            (found.start(), found.end(), term_no)
            for term_no, term in enumerate(terms)
            for found in islice(re.finditer(term.in_text, text), _MAX_OCCURRENCES)
        )
        # If no term is found, the start of the block serves as an empty passage.
        for first, (start, end, _term_no) in enumerate(occurrences or [(0, 0, 0)]):
            last = bisect_left(occurrences, (start + passage_length,))
            term_nos = {term_no for _start, _end, term_no in occurrences[first:last]}
            score = scorer.score_passage(term_nos)
            if score > best_score:
                best_score = score
                best_block = block_index
                best_text = text
                best_span = (start, end)
    return Match.within(best_text, best_span, query.context, message, best_block)
