"""One session by window: an outline in memory, and any message's text a seek away."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import zstandard

from ctxtray.archive import cache
from ctxtray.archive.outline import Item, Outline, Window
from ctxtray.archive.readings import remember
from ctxtray.archive.tracker import ReaderState, Tracker
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.logs.decode import Unreadable, decode, parse
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Break, Event, Message
from ctxtray.logs.seek import lines_at
from ctxtray.rules.session.state import Node, Point

_KIND = "outline"
_decode = msgspec.msgpack.Decoder(tuple[ReaderState, Outline]).decode


class History(Tracker):
    """A session's windows and messages. It reads the log when it is made, and `refresh` follows growth.

    It goes on from the cache, unless `on_message` is given: that is shown every message, so the whole log is read.
    """

    outline: Outline

    def __init__(
        self, log: LogFile, on_message: Callable[[Item, Message], None] | None = None
    ) -> None:
        self._on_message, state = on_message, None
        if not on_message and (data := cache.load(log, _KIND)):
            with suppress(msgspec.DecodeError, zstandard.ZstdError):
                state, self.outline = _decode(zstandard.decompress(data))
        super().__init__(log, state=state)
        # A pass over the log also serves `status` and `sessions`.
        if self.refresh() and remember(self):
            cache.store(
                log,
                _KIND,
                zstandard.compress(msgspec.msgpack.encode((self.state, self.outline)), 1),
            )

    def _start(self, state: ReaderState | None = None) -> None:
        super()._start(state)
        self.outline = self.outline if state else Outline()
        # The listener must not refer to self: in a cycle, a large outline would stay until the next collection.
        add, session, cursor, on_message = (
            self.outline.add,
            self.state.session,
            self.state.cursor,
            self._on_message,
        )

        def add_to_outline(event: Event, removed: Sequence[Node]) -> None:
            if (
                (item := add(session, cursor, event, removed))
                and on_message
                and isinstance(event, Message)
            ):
                on_message(item, event)

        self._listeners.append(add_to_outline)

    @property
    def windows(self) -> list[Window]:
        """Oldest first; the last is the live one."""
        session, outline = self.state.session, self.outline
        times = outline.opened_at(session), session.updated_at
        live = Window(
            len(outline.closed) + 1, None, None, session.surface_tokens, *times, list(outline.live)
        )
        return [*outline.closed, live]

    def window(self, window_no: int) -> Window:
        windows = self.windows
        if not 1 <= window_no <= len(windows):
            message = _("There is no window #{number}: this session has windows 1 to {last}.")
            raise CtxtrayError(message.format(number=window_no, last=len(windows)))
        return windows[window_no - 1]

    def items(self, window_no: int) -> list[Item | Break]:
        """A window in reading order, with the breaks of a damaged log in their places."""
        window, outline = self.window(window_no), self.outline
        found: list[Item | Break] = []
        for standing in window.surface:
            for item in (*outline.superseded.get(standing.row, ()), standing):
                found += [*outline.breaks.get(item.row, ()), item]
        if window.live:
            found += filter(
                None, [*outline.last_breaks, self._unreadable or self.state.cursor.bad_tail]
            )
        return found

    def all_items(self) -> Iterator[tuple[int, Item]]:
        """Every message once, with its window's number."""
        superseded = self.outline.superseded
        for window in self.windows:
            for standing in window.surface:
                for item in superseded.get(standing.row, ()):
                    yield window.window_no, item
                yield window.window_no, standing

    @property
    def points(self) -> list[Point]:
        """Every request, as the provider counted it."""
        return self.outline.points

    def locate(self, seq: int) -> tuple[int, Item] | None:
        """A message's window and item, by its own seq or its pruned copy's. None if the seq is no message."""
        return next(
            (found for found in self.all_items() if seq in (found[1].seq, found[1].pruned_seq)),
            None,
        )

    def nearest(self, seq: int) -> tuple[int, Item] | None:
        """As `locate`, but any other event leads to the message closest to it."""
        return self.locate(seq) or min(
            self.all_items(), key=lambda found: abs(found[1].seq - seq), default=None
        )

    def messages(self, seqs: Iterable[int]) -> list[Message]:
        """In the order asked. A pruned copy gives its original; a seq that is no message is left out."""
        found: dict[int, list[Item]] = {seq: [] for seq in seqs}
        for _window_no, item in self.all_items():
            for seq in (item.seq, item.pruned_seq):
                if seq in found:
                    found[seq].append(item)
        return self.load(
            list({item.row: item for items in found.values() for item in items}.values())
        )

    def load(self, items: Sequence[Item]) -> list[Message]:
        """One message for each item."""
        messages = {item.row: message for item, message in self.stream(items)}
        return [messages[item.row] for item in items]

    def stream(self, items: Iterable[Item]) -> Iterator[tuple[Item, Message]]:
        """Each item with its message, in the log's order, and read only as they are asked for."""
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
        """Events of any type exactly as logged, in the order asked. A seq that the log lacks is refused."""
        found = self.outline.rows_of(seqs)
        if missing := [seq for seq, rows in found.items() if not rows]:
            message = _("The log holds no event with seq {seq}. Its last is {last}.")
            raise CtxtrayError(message.format(seq=missing[0], last=self.session.next_seq - 1))
        # Format 0 packs several seqs into one line, which is given once.
        rows = {self.outline.place(row): row for rows in found.values() for row in rows}
        try:
            return [parse(line) for line in self.lines(list(rows.values()))]
        except Unreadable:
            raise self._rewritten() from None

    def lines(self, rows: Sequence[int]) -> list[bytes]:
        """The log's own bytes for these rows."""
        places = [self.outline.place(row) for row in rows]
        lines = dict(lines_at(self.log, places))
        if len(lines) < len(set(places)):
            raise self._rewritten()
        return [lines[place] for place in places]

    def _rewritten(self) -> CtxtrayError:
        """Bytes that we had read have changed, which following a log's end cannot notice. The next read starts over."""
        cache.forget(self.log)
        self.state.stamp = (0, 0, -1)  # no file has this inode
        return CtxtrayError(_("The log was rewritten while it was being read. Try again."))


_recent = lru_cache(maxsize=1)(History)


def current_history(log: LogFile) -> History:
    """For a worker, which is asked about one session again and again: the last History is kept, and refreshed."""
    history = _recent(log)
    history.refresh()
    return history
