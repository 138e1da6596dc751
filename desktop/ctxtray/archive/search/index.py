"""A word index for one session, which records which messages contain which words.

The index only narrows a search down. The hits themselves are always read from the log.

An index is a list of segments, each of which covers up to about 255 consecutive messages. When the
log grows, only the last segment is rebuilt. A segment has two parts. Its vocabulary lists the words
that occur, one on each line. Its postings list, for each word, the messages in which it occurs.
These are the segment's "entries", numbered from 0. For "fix the bug" and "the the end":

    vocabulary  fix  the      bug  end
    postings    0    0, 1, 1  0    1

SQLite's FTS5 would not do here. It cannot find a part of a word, and a damaged page in it gives a
wrong answer without any error.
"""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from re import Pattern

import msgspec
import zstandard
from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive import cache
from ctxtray.archive.content import block_text
from ctxtray.archive.history import History, current_history
from ctxtray.archive.outline import Item
from ctxtray.archive.search.query import is_echo
from ctxtray.archive.search.terms import PART_SEPARATOR, mark_parts, words_of
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import LogFile, Stamp
from ctxtray.logs.events import Message, Role
from ctxtray.logs.follow import Cursor, only_appended

KIND = "index"
"""The name of the index among a log's cache files."""

# A segment is closed when it reaches either size. A message adds at most two entries, so an
# entry's number always fits in one byte.
_FULL_ENTRIES = 255
_FULL_WORDS = 200_000

# An index with more segments than this is not saved again until it has this many new messages.
_FEW_SEGMENTS = 4
_FEW_MESSAGES = 40

_LENGTH_BYTES = 4  # in the cache file, each record comes after its length


class Entry(Struct, array_like=True, gc=False):
    """An indexed message. One that is partly an echo has two entries: the echo and the rest."""

    row: int
    """The message's position in the log."""
    role: Role
    is_echo: bool
    """It is a call of our history tool or its result, and so only repeats an earlier search."""
    word_count: int


class Postings(Struct, array_like=True):
    """Says in which entries each word of a segment's vocabulary occurs.

    For the example at the top of this file, `entry_numbers` is 0 0 1 1 0 1, `group_starts` is
    0 1 4 5 6, and `word_positions` is 0 4 8 12 16.
    """

    entries: list[Entry]
    entry_numbers: bytes
    """One byte for each occurrence of a word: the index of its entry. Grouped by word."""
    group_starts: bytes
    """A packed array of where each word's group starts in `entry_numbers`, and the last ends."""
    word_positions: bytes
    """A packed array of the position in the vocabulary of the line feed before each word."""

    def occurrences(
        self, vocabulary: bytes, fragment: bytes, pattern: Pattern[bytes] | None = None
    ) -> tuple[bytearray, bytearray]:
        """Return an entry number for each occurrence of a word that contains `fragment`.

        If `pattern` is given, it must also match where the fragment is. Its group matches another
        form of the query's word, such as "cached" for "cache". Those occurrences are returned
        second, and all the rest first.
        """
        group_starts = memoryview(self.group_starts).cast("I")
        word_positions = memoryview(self.word_positions).cast("I")
        same_form = bytearray()
        other_forms = bytearray()
        position = vocabulary.find(fragment)
        while position >= 0:
            match = pattern.match(vocabulary, position) if pattern else None
            if pattern and not match:
                position = vocabulary.find(fragment, position + 1)
                continue
            word_no = bisect_right(word_positions, position) - 1
            numbers = self.entry_numbers[group_starts[word_no] : group_starts[word_no + 1]]
            if match and match.lastindex:
                other_forms += numbers
            else:
                same_form += numbers
            position = vocabulary.find(fragment, word_positions[word_no + 1])  # from the next word
        return same_form, other_forms

    def entries_with_all(self, vocabulary: bytes, fragments: list[bytes]) -> set[int]:
        """Return the numbers of the entries that contain every one of these fragments."""
        numbers = set(range(len(self.entries)))
        for fragment in fragments:
            with_fragment, _other_forms = self.occurrences(vocabulary, fragment)
            numbers.intersection_update(with_fragment)
            if not numbers:
                break
        return numbers


class Segment(Struct, array_like=True):
    """The index of some consecutive messages.

    Its two parts are compressed separately, since most searches need only the vocabulary.
    """

    first_row: int
    packed_vocabulary: memoryview
    packed_postings: memoryview

    def vocabulary(self) -> bytes:
        """Decompress and return the words, each between two line feeds."""
        return zstandard.decompress(self.packed_vocabulary)

    def postings(self) -> Postings:
        """Decompress and return the postings."""
        return _decode_postings(zstandard.decompress(self.packed_postings))


class Index(Struct):
    """The word index of one log."""

    stamp: Stamp | None
    """The state of the log file when it was indexed."""
    cursor: Cursor
    """How far the log was read."""
    next_row: int
    """The row after that of the last indexed message."""
    title: str | None
    is_healthy: bool
    """False if the log is damaged or unsupported. Such an index is never saved."""
    segments: list[Segment]

    def candidate_rows(self, fragments: list[bytes]) -> set[int]:
        """Return the rows of the messages that contain all these words or parts of words."""
        rows: set[int] = set()
        for segment in self.segments:
            vocabulary = segment.vocabulary()
            if all(fragment in vocabulary for fragment in fragments):
                postings = segment.postings()
                numbers = postings.entries_with_all(vocabulary, fragments)
                rows.update(postings.entries[number].row for number in numbers)
        return rows


_decode_postings = msgspec.msgpack.Decoder(Postings).decode
_decode_segment = msgspec.msgpack.Decoder(Segment).decode


def current_index(log: LogFile) -> Index:
    """Return an up-to-date index of the log. If it has none, build and save one."""
    index = existing_index(log)
    if index is None:
        builder = _Builder(segments=[])
        history = History(log, on_message=builder.add)
        index = builder.finish(history)
        _save(log, index)
    return index


def existing_index(log: LogFile) -> Index | None:
    """Return the log's saved index, updated with any new messages.

    Return None if no index is saved, or if the log was rewritten since.
    """
    data = cache.load(log, KIND)
    if not data:
        return None
    with suppress(msgspec.DecodeError, OSError, CtxtrayError):
        index = _decode_index(data)
        stamp = log.stamp()
        if index.stamp == stamp:
            return index
        if index.stamp and index.segments and only_appended(log, index.stamp, stamp, index.cursor):
            return _extend(index, current_history(log))
    return None


def _extend(index: Index, history: History) -> Index:
    """Return an index that also has the messages appended since `index` was built."""
    *earlier_segments, last_segment = index.segments
    items = [item for _window_no, item in history.all_items() if item.row >= last_segment.first_row]
    new_items = [item for item in items if item.row >= index.next_row]

    # For a few new messages, it is not worth writing the whole file of a long session again.
    should_save = len(index.segments) <= _FEW_SEGMENTS or len(new_items) > _FEW_MESSAGES
    if should_save:
        # Rebuild the last segment too. Otherwise every small update would add a tiny segment.
        builder = _Builder(earlier_segments)
    else:
        builder = _Builder(index.segments)
        items = new_items

    for item, message in history.stream(items):
        builder.add(item, message)
    extended = builder.finish(history)
    if should_save:
        _save(history.log, extended)
    return extended


def _save(log: LogFile, index: Index) -> None:
    """Write the index to the cache. If that is not possible, delete the outdated one."""
    is_saved = False
    if index.is_healthy:  # a damaged log is always read again, since it may be repaired in place
        is_saved = cache.store(log, KIND, _encode_index(index))
    if not is_saved:
        cache.forget(log, KIND)


def _encode_index(index: Index) -> Iterator[bytes]:
    """Yield the records of the cache file: the index without its segments, then each segment."""
    for part in [replace(index, segments=[]), *index.segments]:
        record = msgspec.msgpack.encode(part)
        yield len(record).to_bytes(_LENGTH_BYTES) + record


def _decode_index(data: bytes) -> Index:
    """Read what `_encode_index` wrote."""
    records = []
    rest = memoryview(data)
    while rest:
        end = _LENGTH_BYTES + int.from_bytes(rest[:_LENGTH_BYTES])
        records.append(rest[_LENGTH_BYTES:end])
        rest = rest[end:]
    header, *segments = records
    index = msgspec.msgpack.decode(header, type=Index)
    index.segments = [_decode_segment(segment) for segment in segments]
    return index


class _Builder:
    """Builds an Index. Call `add` for each message in the log's order, and then `finish`."""

    def __init__(self, segments: list[Segment]) -> None:
        """New segments are appended to the given ones."""
        self._segments = segments
        self._next_row = 0
        # The segment that is being built.
        self._entries: list[Entry] = []
        self._entry_numbers: defaultdict[bytes, bytearray] = defaultdict(bytearray)  # by word
        self._word_count = 0

    def add(self, item: Item, message: Message) -> None:
        """Index the next message."""
        self._next_row = item.row + 1
        texts_by_echo: dict[bool, list[str]] = defaultdict(list)
        for block in message.blocks:
            text = "" if block.type == "opaque" else block_text(block)
            if text:
                texts_by_echo[is_echo(message, block, item.label)].append(text)

        entry_numbers = self._entry_numbers  # a local name is faster in the loop over words
        for echo, texts in texts_by_echo.items():
            words = words_of("\n".join(texts))
            number = len(self._entries)
            for word in words:
                entry_numbers[word].append(number)
            self._entries.append(Entry(item.row, item.role, echo, len(words)))
            self._word_count += len(words)

        if len(self._entries) >= _FULL_ENTRIES or self._word_count >= _FULL_WORDS:
            self._close_segment()

    def finish(self, history: History) -> Index:
        """Return the index. `history` is where the messages came from."""
        self._close_segment()
        return Index(
            stamp=history.state.stamp,
            cursor=history.state.cursor,
            next_row=self._next_row,
            title=history.session.title,
            is_healthy=history.session.health == "ok",
            segments=self._segments,
        )

    def _close_segment(self) -> None:
        """Compress the entries collected so far into a Segment, and start an empty one."""
        if not self._entries:
            return
        words = mark_parts(self._entry_numbers)
        groups = list(self._entry_numbers.values())
        # List a camelCase word twice: in parts for ranked search, and whole for exact search.
        separator = ord(PART_SEPARATOR)
        compounds = [word_no for word_no, word in enumerate(words) if separator in word]
        for word_no in compounds:
            words.append(words[word_no].replace(PART_SEPARATOR, b""))
            groups.append(groups[word_no])

        vocabulary = b"\n".join([b"", *words, b""])
        word_positions = array("I", accumulate([len(word) + 1 for word in words], initial=0))
        group_starts = array("I", accumulate(map(len, groups), initial=0))
        postings = Postings(
            self._entries, b"".join(groups), bytes(group_starts), bytes(word_positions)
        )
        segment = Segment(
            first_row=self._entries[0].row,
            packed_vocabulary=_compress(vocabulary),
            packed_postings=_compress(msgspec.msgpack.encode(postings)),
        )
        self._segments.append(segment)

        self._entries = []
        self._entry_numbers.clear()
        self._word_count = 0


def _compress(data: bytes) -> memoryview:
    """Compress data, and copy the result, since zstandard's own buffer is far too large."""
    return memoryview(bytearray(zstandard.compress(data, level=1)))
