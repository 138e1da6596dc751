"""A session's word index: which messages hold which words. It holds no text, so hits are read from the log.

SQLite's FTS5 was not used: it cannot find a piece of a word, and a damaged page of it gives a wrong answer in silence.
"""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, count
from operator import add

import msgspec
import zstandard
from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive import cache
from ctxtray.archive.history import History, current_history
from ctxtray.archive.outline import Item
from ctxtray.archive.search.query import texts_of
from ctxtray.archive.search.words import SEAM, Probe, with_seams, words_of
from ctxtray.archive.tracker import only_appended
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import LogFile, Stamp
from ctxtray.logs.events import Message, Role
from ctxtray.logs.follow import Cursor

KIND = "index"

_FULL_ENTRIES = 255  # a message adds two at most, and an entry's number must fit in a byte
_FULL_WORDS = 200_000
_FEW_SEGMENTS, _FEW_MESSAGES = 4, 40


class Entry(Struct, array_like=True, gc=False):
    """A message's text. A call of `ctx_history` or its result, an echo, has an entry apart from the rest."""

    row: int
    role: Role
    echo: bool
    words: int


class Postings(Struct, array_like=True):
    """Where a segment's words occur."""

    entries: list[Entry]
    places: bytes
    """Word after word, the number of the entry at each occurrence."""
    place_starts: bytes
    """An array that says where each word's places start, and where the last one's end."""
    line_starts: bytes
    """An array of the line feeds in the vocabulary, each of which starts a word."""

    def occurrences(self, vocabulary: bytes, probe: Probe) -> tuple[bytearray, bytearray]:
        """The places of the words that the probe finds: in the query's own form, and in others."""
        places, lines = (
            memoryview(self.place_starts).cast("I"),
            memoryview(self.line_starts).cast("I"),
        )
        same, other, at = bytearray(), bytearray(), -1
        while (at := vocabulary.find(probe.start, at + 1)) >= 0:
            match = probe.pattern and probe.pattern.match(vocabulary, at)
            if match or not probe.pattern:
                line = bisect_right(lines, at) - 1
                (other if match and match.lastindex else same).extend(
                    self.places[places[line] : places[line + 1]]
                )
                at = lines[line + 1] - 1
        return same, other

    def with_all(self, vocabulary: bytes, pieces: list[Probe]) -> set[int]:
        """The numbers of the entries that may hold a text, given its `pieces_of`."""
        numbers = set(range(len(self.entries)))
        for piece in pieces:
            if numbers:
                numbers.intersection_update(self.occurrences(vocabulary, piece)[0])
        return numbers


class Segment(Struct, array_like=True):
    """The index of a run of messages. Its two halves are packed apart, since most searches need only the first."""

    first_row: int
    packed_vocabulary: memoryview
    packed_postings: memoryview

    def vocabulary(self) -> bytes:
        return zstandard.decompress(self.packed_vocabulary)

    def postings(self) -> Postings:
        return _decode_postings(zstandard.decompress(self.packed_postings))


class Index(Struct):
    """A log's segments, and how far into the log they reach."""

    stamp: Stamp | None
    cursor: Cursor
    next_row: int
    title: str | None
    sound: bool
    segments: list[Segment]

    def rows_that_may_hold(self, pieces: list[Probe]) -> set[int]:
        rows: set[int] = set()
        for segment in self.segments:
            vocabulary = segment.vocabulary()
            if all(piece.start in vocabulary for piece in pieces):
                postings = segment.postings()
                rows.update(
                    postings.entries[number].row for number in postings.with_all(vocabulary, pieces)
                )
        return rows


_decode_postings = msgspec.msgpack.Decoder(Postings).decode
_decode_segment = msgspec.msgpack.Decoder(Segment).decode


def _encode_index(index: Index) -> Iterator[bytes]:
    """The index without its segments, then each segment, every record after its length."""
    for record in map(msgspec.msgpack.encode, [replace(index, segments=[]), *index.segments]):
        yield len(record).to_bytes(4) + record


def _decode_index(data: bytes) -> Index:
    records: list[memoryview] = []
    rest = memoryview(data)
    while rest or not records:
        end = 4 + int.from_bytes(rest[:4])
        records.append(rest[4:end])
        rest = rest[end:]
    return replace(
        msgspec.msgpack.decode(records[0], type=Index),
        segments=list(map(_decode_segment, records[1:])),
    )


def current_index(log: LogFile) -> Index:
    """The index of the log as it is now. It is built if there is none to go on from."""
    if index := existing_index(log):
        return index
    builder = _Builder([])
    return _stored(log, builder.finish(History(log, on_message=builder.add)))


def existing_index(log: LogFile) -> Index | None:
    """The stored index, extended if the log has grown. None if it is missing, damaged, or of another log."""
    with suppress(msgspec.DecodeError, OSError, CtxtrayError):
        index = _decode_index(cache.load(log, KIND) or b"")
        if index.stamp == (stamp := log.stamp()):
            return index
        if index.stamp and index.segments and only_appended(log, index.stamp, stamp, index.cursor):
            return _extended(index, current_history(log))
    return None


def _extended(index: Index, history: History) -> Index:
    """A few new messages of a long session get a segment that is not stored, since that would rewrite the whole file.

    Otherwise the last segment is made again, so that a log that grows by small steps does not get many small ones.
    """
    *kept, last = index.segments
    items = [item for _window_no, item in history.all_items() if item.row >= last.first_row]
    new = [item for item in items if item.row >= index.next_row]
    passing = len(index.segments) > _FEW_SEGMENTS and len(new) <= _FEW_MESSAGES
    builder = _Builder(index.segments if passing else kept)
    for item, message in history.stream(new if passing else items):
        builder.add(item, message)
    extended = builder.finish(history)
    return extended if passing else _stored(history.log, extended)


def _stored(log: LogFile, index: Index) -> Index:
    # A damaged log is always read afresh, since it may be mended in place.
    if not (index.sound and cache.store(log, KIND, _encode_index(index))):
        cache.discard(log, KIND)
    return index


class _Builder:
    """Turns messages, in the log's order, into segments."""

    def __init__(self, segments: list[Segment]) -> None:
        self._segments = segments
        self._entries: list[Entry] = []
        self._places: defaultdict[bytes, bytearray] = defaultdict(bytearray)
        self._words = self._next_row = 0

    def add(self, item: Item, message: Message) -> None:
        places, self._next_row = self._places, item.row + 1
        for echo in (False, True):
            if texts := [
                text for _block, text, is_echo in texts_of(item, message) if is_echo == echo
            ]:
                words, number = words_of("\n".join(texts)), len(self._entries)
                for word in words:
                    places[word].append(number)
                self._entries.append(Entry(item.row, item.role, echo, len(words)))
                self._words += len(words)
        if len(self._entries) >= _FULL_ENTRIES or self._words >= _FULL_WORDS:
            self._close_segment()

    def finish(self, history: History) -> Index:
        self._close_segment()
        session, state = history.session, history.state
        return Index(
            state.stamp,
            state.cursor,
            self._next_row,
            session.title,
            session.health == "ok",
            self._segments,
        )

    def _close_segment(self) -> None:
        if self._entries:
            lines, places = with_seams(self._places), list(self._places.values())
            # A word with seams stands twice: in parts for ranking, and whole for exact search.
            for number in [number for number, line in enumerate(lines) if SEAM[0] in line]:
                lines.append(lines[number].replace(SEAM, b""))
                places.append(places[number])
            place_starts, line_starts = (
                accumulate(map(len, each), initial=0) for each in (places, lines)
            )
            starts = array("I", place_starts), array("I", map(add, line_starts, count()))
            postings = msgspec.msgpack.encode(
                Postings(self._entries, b"".join(places), *map(bytes, starts))
            )
            vocabulary = b"\n".join([b"", *lines, b""])
            self._segments.append(
                Segment(self._entries[0].row, _packed(vocabulary), _packed(postings))
            )
        self._entries, self._words = [], 0
        self._places.clear()


def _packed(data: bytes) -> memoryview:
    return memoryview(
        bytearray(zstandard.compress(data, 1))
    )  # a copy, since zstandard keeps room for the worst case
