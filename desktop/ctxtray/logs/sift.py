"""Looking for a text in a log's bytes, so that only the lines that may hold it are decoded."""

import re
from collections import deque
from collections.abc import Iterator
from io import BytesIO

from ctxtray.logs.decode import Unreadable, decode
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Break, Event, Message
from ctxtray.logs.follow import read_header
from ctxtray.logs.frames import Gap, compressed_batches, plain_batches
from ctxtray.logs.limits import OverLimit

_RECENT_BATCHES = 64
_OFTEN_ESCAPED = re.compile(r'["\\/\x00-\x1f]')
_find_other_escape = re.compile(rb"\\u(?!00[01])").search


class Unsiftable(Exception):
    """The log is damaged, unsupported or unusual, so only reading it whole can tell what it holds."""


class Sifter:
    """One pass over a log that decodes few of its lines. Any method may raise Unsiftable."""

    def __init__(self, log: LogFile) -> None:
        header = read_header(log)
        if header is None or header.version > NEWEST_FORMAT:
            raise Unsiftable
        self.header, self.last_time = header, header.time
        self._log = log
        self._recent: deque[bytes] = deque(maxlen=_RECENT_BATCHES)

    def events_with(self, text: str) -> Iterator[Event]:
        """Every event that holds this text, ignoring case, among others that do not."""
        piece = _plain_piece(text)
        for data in self._batches():
            if _may_hold(data, piece):
                yield from _events(data)

    def outline_and_events_with(self, text: str) -> Iterator[Event]:
        """Also every title and replacement. It checks that the log has a line for each seq, and sets `last_time`."""
        piece, lines = _plain_piece(text), 0
        for data in self._batches():
            self._recent.append(data)
            lines += data.count(b"\n")
            if _may_hold(data, piece) or b'"replace"' in data or b'"session/title"' in data:
                yield from _events(data)
        *_earlier, last = _events(self._recent[-1])
        if last.seq + 2 != lines or self.header.seed_length:
            raise Unsiftable
        self.last_time = last.time

    def tool_of(self, result: Message) -> str:
        """The name in the call that the result just given answers."""
        for data in reversed(self._recent):
            if b'"tool-call"' in data:
                earlier = [
                    event
                    for event in _events(data)
                    if type(event) is Message and event.seq < result.seq
                ]
                if names := [
                    call.name
                    for each in earlier
                    for call in each.calls
                    if call.id == result.call_id
                ]:
                    return names[-1]
        raise Unsiftable

    def _batches(self) -> Iterator[bytes]:
        try:
            with self._log.path.open("rb") as file:
                for batch in (compressed_batches if self._log.compressed else plain_batches)(
                    file, 0
                ):
                    if isinstance(batch, Gap):
                        raise Unsiftable
                    if batch.data:
                        yield batch.data
        except (OSError, OverLimit):
            raise Unsiftable from None


def _plain_piece(text: str) -> bytes:
    return max(_OFTEN_ESCAPED.split(text.casefold()), key=len).encode("utf-8", "surrogatepass")


def _may_hold(data: bytes, piece: bytes) -> bool:
    """In JSON that is ASCII and has no other escapes, the text between the usual escapes stands as it is."""
    return not data.isascii() or piece in data.lower() or _find_other_escape(data) is not None


def _events(data: bytes) -> list[Event]:
    try:
        events = [decode(line) for line in BytesIO(data)]
    except Unreadable:
        raise Unsiftable from None
    if any(type(event) is Break for event in events):
        raise Unsiftable
    return events
