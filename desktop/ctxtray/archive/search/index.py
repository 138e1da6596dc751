"""A session's word index: which messages hold which words. Hits are read from the log itself.

SQLite's FTS5 was not used: it cannot find a piece of a word, and a damaged page of it gives a wrong
answer in silence.
"""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

import msgspec
import zstandard
from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive import cache
from ctxtray.archive.history import History, current_history
from ctxtray.archive.outline import Item
from ctxtray.archive.search.query import texts_of
from ctxtray.archive.search.terms import SEAM, Probe, with_seams, words_of
from ctxtray.archive.tracker import only_appended
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import LogFile, Stamp
from ctxtray.logs.events import Message, Role
from ctxtray.logs.follow import Cursor

KIND = "index"

_FULL_ENTRIES = 255  # a message adds two at most, and an entry's number must fit in a byte
_FULL_WORDS = 200_000
_FEW_SEGMENTS = 4
_FEW_MESSAGES = 40


class Entry(Struct, array_like=True, gc=False):
    """A message's text. An echo (see `texts_of`) has an entry apart from the rest."""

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
        """Return the places of the words that a probe finds: in its own form, and in others."""
        place_starts = memoryview(self.place_starts).cast("I")
        line_starts = memoryview(self.line_starts).cast("I")
        same_form = bytearray()
        other_forms = bytearray()
        at = vocabulary.find(probe.start)
        while at >= 0:
            match = probe.pattern.match(vocabulary, at) if probe.pattern else None
            if probe.pattern and not match:
                at = vocabulary.find(probe.start, at + 1)
                continue
            line = bisect_right(line_starts, at) - 1
            places = self.places[place_starts[line] : place_starts[line + 1]]
            if match and match.lastindex:
                other_forms += places
            else:
                same_form += places
            at = vocabulary.find(probe.start, line_starts[line + 1])
        return same_form, other_forms

    def with_all(self, vocabulary: bytes, pieces: list[Probe]) -> set[int]:
        """Return the numbers of the entries that may hold a text, given its `pieces_of`."""
        numbers = set(range(len(self.entries)))
        for piece in pieces:
            if numbers:
                numbers.intersection_update(self.occurrences(vocabulary, piece)[0])
        return numbers


class Segment(Struct, array_like=True):
    """The index of a run of messages, in two halves, since most searches unpack only the first."""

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
        """Return the rows of the messages that may hold a text, given its `pieces_of`."""
        rows: set[int] = set()
        for segment in self.segments:
            vocabulary = segment.vocabulary()
            if all(piece.start in vocabulary for piece in pieces):
                postings = segment.postings()
                numbers = postings.with_all(vocabulary, pieces)
                rows.update(postings.entries[number].row for number in numbers)
        return rows


_decode_postings = msgspec.msgpack.Decoder(Postings).decode
_decode_segment = msgspec.msgpack.Decoder(Segment).decode


def current_index(log: LogFile) -> Index:
    """Return the index of the log as it is now. It is built if there is none to go on from."""
    index = existing_index(log)
    if index is None:
        builder = _Builder([])
        index = builder.finish(History(log, on_message=builder.add))
        _store(log, index)
    return index


def existing_index(log: LogFile) -> Index | None:
    """Return the stored index, extended if the log has grown, or None if there is none to use."""
    data = cache.load(log, KIND)
    if not data:
        return None
    with suppress(msgspec.DecodeError, OSError, CtxtrayError):
        index = _decode_index(data)
        stamp = log.stamp()
        if index.stamp == stamp:
            return index
        if index.stamp and index.segments and only_appended(log, index.stamp, stamp, index.cursor):
            return _extended(index, current_history(log))
    return None


def _extended(index: Index, history: History) -> Index:
    """Return the index with the log's new messages in it."""
    *earlier, last = index.segments
    items = [item for _window_no, item in history.all_items() if item.row >= last.first_row]
    new = [item for item in items if item.row >= index.next_row]
    # A few new messages of a long session are not worth writing the whole file again.
    worth_storing = len(index.segments) <= _FEW_SEGMENTS or len(new) > _FEW_MESSAGES
    if worth_storing:
        builder = _Builder(earlier)  # the last is made again, or small steps would give many
    else:
        builder = _Builder(index.segments)
        items = new
    for item, message in history.stream(items):
        builder.add(item, message)
    extended = builder.finish(history)
    if worth_storing:
        _store(history.log, extended)
    return extended


def _store(log: LogFile, index: Index) -> None:
    # A damaged log is always read afresh, since it may be mended in place.
    stored = index.sound and cache.store(log, KIND, _encode_index(index))
    if not stored:
        cache.forget(log, KIND)


def _encode_index(index: Index) -> Iterator[bytes]:
    """Yield the index without its segments and then each segment, each after its length."""
    for record in map(msgspec.msgpack.encode, [replace(index, segments=[]), *index.segments]):
        yield len(record).to_bytes(4) + record


def _decode_index(data: bytes) -> Index:
    records = []
    rest = memoryview(data)
    while rest:
        end = 4 + int.from_bytes(rest[:4])
        records.append(rest[4:end])
        rest = rest[end:]
    index = msgspec.msgpack.decode(records[0], type=Index)
    index.segments = [_decode_segment(record) for record in records[1:]]
    return index


class _Builder:
    """Turns messages, in the log's order, into segments."""

    def __init__(self, segments: list[Segment]) -> None:
        self._segments = segments
        self._entries: list[Entry] = []
        self._places: defaultdict[bytes, bytearray] = defaultdict(bytearray)
        self._words = 0
        self._next_row = 0

    def add(self, item: Item, message: Message) -> None:
        """Index the next message."""
        self._next_row = item.row + 1
        texts: dict[bool, list[str]] = {}
        for _block, text, is_echo in texts_of(message, item.label):
            texts.setdefault(is_echo, []).append(text)
        places = self._places
        for is_echo, group in texts.items():
            words = words_of("\n".join(group))
            number = len(self._entries)
            for word in words:
                places[word].append(number)
            self._entries.append(Entry(item.row, item.role, is_echo, len(words)))
            self._words += len(words)
        if len(self._entries) >= _FULL_ENTRIES or self._words >= _FULL_WORDS:
            self._close_segment()

    def finish(self, history: History) -> Index:
        """Return the index, which reaches as far as this history has read."""
        self._close_segment()
        return Index(
            stamp=history.state.stamp,
            cursor=history.state.cursor,
            next_row=self._next_row,
            title=history.session.title,
            sound=history.session.health == "ok",
            segments=self._segments,
        )

    def _close_segment(self) -> None:
        if not self._entries:
            return
        words = with_seams(self._places)
        places = list(self._places.values())
        # A word with seams stands twice: in parts for ranking, and whole for exact search.
        for number in [number for number, word in enumerate(words) if SEAM[0] in word]:
            words.append(words[number].replace(SEAM, b""))
            places.append(places[number])

        vocabulary = b"\n".join([b"", *words, b""])
        line_starts = array("I", accumulate([len(word) + 1 for word in words], initial=0))
        place_starts = array("I", accumulate(map(len, places), initial=0))
        postings = Postings(
            self._entries, b"".join(places), bytes(place_starts), bytes(line_starts)
        )
        packed_postings = _packed(msgspec.msgpack.encode(postings))
        self._segments.append(Segment(self._entries[0].row, _packed(vocabulary), packed_postings))

        self._entries = []
        self._words = 0
        self._places.clear()


def _packed(data: bytes) -> memoryview:
    # A copy, since zstandard keeps room for the worst case.
    return memoryview(bytearray(zstandard.compress(data, 1)))
