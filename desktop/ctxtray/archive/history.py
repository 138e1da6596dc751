"""Reading one session window by window.

Only an outline of the messages is kept in memory. Their text is read from the log when asked for.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import zstandard
from msgspec.structs import replace

from ctxtray.archive import cache
from ctxtray.archive.outline import Item, Outline, Window
from ctxtray.archive.readings import encode_for_cache, has_cached_subjects, remember
from ctxtray.archive.tracker import ReaderState, Tracker
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.logs.decode import Unreadable, decode, parse
from ctxtray.logs.discovery import LogFile, Stamp
from ctxtray.logs.events import Break, Event, Message
from ctxtray.logs.seek import lines_at
from ctxtray.rules.session.state import Node, Point

_KIND = "outline"
_decode = msgspec.msgpack.Decoder(tuple[ReaderState, Outline]).decode


class History(Tracker):
    """A session's windows and messages. It reads the log at once, and `refresh` follows growth.

    It goes on from the cache, unless `on_message` is given: that is shown every message, so the
    whole log is read.
    """

    outline: Outline

    def __init__(
        self,
        log: LogFile,
        on_message: Callable[[Item, Message], None] | None = None,
        *,
        with_subjects: bool = False,
    ) -> None:
        self._on_message = on_message
        state = None
        cached = None if on_message else cache.load(log, _KIND)
        if cached:
            with suppress(msgspec.DecodeError, zstandard.ZstdError):
                state, self.outline = _decode(zstandard.decompress(cached))
        super().__init__(log, state=state, with_subjects=with_subjects)

        changed = self.refresh()
        if changed:
            self._store()

    def _store(self) -> None:
        """Cache the outline, and also the state, which `status` and `sessions` read."""
        data = encode_for_cache(self.session, (self.state, self.outline))
        if data:
            cache.store(self.log, _KIND, [zstandard.compress(data, level=1)])
        # Subjects that were overwritten could be recovered only by reading the whole log again.
        if self.session.with_subjects or not has_cached_subjects(self.log):
            remember(self)

    def _start(self, state: ReaderState | None = None) -> None:
        super()._start(state)
        if state is None:
            self.outline = Outline()
        # The listener must not refer to self: in a cycle, a large outline would stay until the
        # next collection.
        outline = self.outline
        session = self.state.session
        cursor = self.state.cursor
        on_message = self._on_message

        def add_to_outline(event: Event, _removed: Sequence[Node]) -> None:
            item = outline.add(event, cursor)
            outline.add_details(event, session)
            if item and on_message and isinstance(event, Message):
                on_message(item, event)

        self._listeners.append(add_to_outline)

    @property
    def windows(self) -> list[Window]:
        """The session's windows, oldest first. The last is the live one."""
        session = self.state.session
        live = Window(
            window_no=len(self.outline.closed) + 1,
            closed_by=None,
            trigger=None,
            tokens=session.surface_tokens,
            opened_at=self.outline.live_opened_at,
            ended_at=session.updated_at,
            surface=list(self.outline.live),
        )
        return [*self.outline.closed, live]

    def window(self, window_no: int) -> Window:
        """Return the window with this number. A number that the session lacks is refused."""
        windows = self.windows
        if not 1 <= window_no <= len(windows):
            message = _("There is no window #{number}: this session has windows 1 to {last}.")
            raise CtxtrayError(message.format(number=window_no, last=len(windows)))
        return windows[window_no - 1]

    def items(self, window_no: int) -> list[Item | Break]:
        """Return a window in reading order, with the breaks of a damaged log in their places."""
        window = self.window(window_no)
        outline = self.outline
        items: list[Item | Break] = []
        for standing in window.surface:
            for item in (*outline.superseded.get(standing.row, ()), standing):
                items += outline.breaks.get(item.row, ())
                items.append(item)
        if window.live:
            items += outline.last_breaks
            fault = self._unreadable or self.state.cursor.bad_tail
            if fault:
                items.append(fault)
        return items

    def all_items(self) -> Iterator[tuple[int, Item]]:
        """Yield every message once, with the number of its window, in reading order."""
        return self.outline.all_items()

    @property
    def points(self) -> list[Point]:
        """Every request, as the provider counted it."""
        return self.outline.points

    def gauged_windows(self, live_tokens: int | None) -> list[Window]:
        """Return the windows with the sizes that the gauge gave them, and not at dsh's flat price.

        A closed window has the size of its last request.
        """
        windows = self.windows
        sizes: dict[int, int | None] = {point.window_no: point.prompt for point in self.points}
        sizes[len(windows)] = live_tokens
        return [
            replace(window, tokens=sizes.get(window.window_no) or window.tokens)
            for window in windows
        ]

    def locate(self, seq: int) -> tuple[int, Item] | None:
        """Return a message's window and item, by its own seq or its pruned copy's."""
        for window_no, item in self.all_items():
            if seq in (item.seq, item.pruned_seq):
                return window_no, item
        return None

    def nearest(self, seq: int) -> tuple[int, Item] | None:
        """Locate the message with this seq, or else the one that is closest to it."""
        return self.locate(seq) or min(
            self.all_items(), key=lambda found: abs(found[1].seq - seq), default=None
        )

    def messages(self, seqs: Iterable[int]) -> list[Message]:
        """Return the messages with these seqs, in the order asked.

        A pruned copy gives its original, and a seq that is no message is left out.
        """
        by_seq: dict[int, list[Item]] = {seq: [] for seq in seqs}
        for _window_no, item in self.all_items():
            for seq in (item.seq, item.pruned_seq):
                if seq in by_seq:
                    by_seq[seq].append(item)
        distinct = {item.row: item for items in by_seq.values() for item in items}
        return self.load(list(distinct.values()))

    def load(self, items: Sequence[Item]) -> list[Message]:
        """Return the message of each item, in the order asked."""
        messages = {item.row: message for item, message in self.stream(items)}
        return [messages[item.row] for item in items]

    def stream(self, items: Iterable[Item]) -> Iterator[tuple[Item, Message]]:
        """Yield each item with its message, in the log's order, reading only as far as asked."""
        unread = {self.outline.place(item.row): item for item in items}
        with suppress(Unreadable):
            for place, line in lines_at(self.log, list(unread)):
                message = decode(line)
                if not isinstance(message, Message) or message.seq != unread[place].seq:
                    break
                yield unread.pop(place), message
        if unread:
            raise self._rewritten()

    def raw(self, seqs: Iterable[int]) -> list[dict[str, Any]]:
        """Return events of any type as logged, in the order asked. An unknown seq is refused."""
        rows_by_seq = self.outline.rows_of(seqs)
        missing = [seq for seq, rows in rows_by_seq.items() if not rows]
        if missing:
            message = _("The log holds no event with seq {seq}. Its last is {last}.")
            raise CtxtrayError(message.format(seq=missing[0], last=self.session.next_seq - 1))
        # Format 0 packs several seqs into one line, which is given once.
        rows = {self.outline.place(row): row for rows in rows_by_seq.values() for row in rows}
        try:
            return [parse(line) for line in self.lines(list(rows.values()))]
        except Unreadable:
            raise self._rewritten() from None

    def lines(self, rows: Sequence[int]) -> list[bytes]:
        """Return the log's own bytes for these rows."""
        places = [self.outline.place(row) for row in rows]
        lines = dict(lines_at(self.log, places))
        if len(lines) < len(set(places)):
            raise self._rewritten()
        return [lines[place] for place in places]

    def _rewritten(self) -> CtxtrayError:
        """Make the next read start over, and return the error that says so.

        Bytes that were read before have changed, which following a log's end cannot notice.
        """
        cache.forget(self.log)
        self.state.stamp = Stamp(size=0, modified_ns=0, inode=-1)  # no file has this inode
        return CtxtrayError(_("The log was rewritten while it was being read. Try again."))


_recent = lru_cache(maxsize=1)(History)


def current_history(log: LogFile) -> History:
    """Return a log's History. The last one is kept, since a worker is often asked for it again."""
    history = _recent(log)
    history.refresh()
    return history
