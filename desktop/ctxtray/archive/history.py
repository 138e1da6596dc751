"""Access to a session's windows and messages, including those that the model no longer sees.

    history = History(log)
    items = history.window(1).surface  # the messages of the first window, without their text
    messages = history.load(items)  # the same messages with their text

Only an `Outline` of the session is kept in memory, and cached on disk. The text of a message is
read from the log when it is asked for. An `Item` is a message without its text, and its `row` is
its position in the log, which unlike its seq is unique even in a damaged log.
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
from ctxtray.rules.session.state import Node, RequestSize

_KIND = "outline"
_decode = msgspec.msgpack.Decoder(tuple[ReaderState, Outline]).decode


class History(Tracker):
    """A Tracker that also knows where each message of the session is.

    The methods that read from the log raise CtxtrayError if it has been rewritten since the last
    `refresh`.
    """

    outline: Outline

    def __init__(
        self,
        log: LogFile,
        on_message: Callable[[Item, Message], None] | None = None,
        *,
        with_subjects: bool = False,
    ) -> None:
        """Read the log to its end, resuming from the cache if possible.

        If `on_message` is given, the cache is not used, and it is called for every message in the
        log. `with_subjects` also records which file or command each tool call was about.
        """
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
        # Do not replace a state that has the calls' subjects with one that lacks them. They could
        # be recovered only by reading the whole log again.
        if self.session.with_subjects or not has_cached_subjects(self.log):
            remember(self)

    def _start(self, state: ReaderState | None = None) -> None:
        super()._start(state)
        if state is None:
            self.outline = Outline()
        # The listener must not refer to self. That would be a reference cycle, which keeps a large
        # outline in memory until the next garbage collection.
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
        """Return a window by its number, counted from 1. Raise CtxtrayError if there is none."""
        windows = self.windows
        if not 1 <= window_no <= len(windows):
            message = _("There is no window #{number}: this session has windows 1 to {last}.")
            raise CtxtrayError(message.format(number=window_no, last=len(windows)))
        return windows[window_no - 1]

    def items(self, window_no: int) -> list[Item | Break]:
        """Return a window's messages in reading order, with a Break wherever the log is damaged.

        A message that was superseded comes just before the one that replaced it.
        """
        window = self.window(window_no)
        outline = self.outline
        items: list[Item | Break] = []
        for current in window.surface:
            for item in (*outline.superseded.get(current.row, ()), current):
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
    def request_sizes(self) -> list[RequestSize]:
        """The prompt size of every request to the model, oldest first."""
        return self.outline.request_sizes

    def gauged_windows(self, live_tokens: int | None) -> list[Window]:
        """Return the windows, with the sizes that the gauge showed instead of dsh's rough counts.

        A closed window gets the size of its last request, and the live one gets `live_tokens`.
        Where that is unknown, dsh's count stays.
        """
        windows = self.windows
        sizes: dict[int, int | None] = {size.window_no: size.tokens for size in self.request_sizes}
        sizes[len(windows)] = live_tokens
        return [
            replace(window, tokens=sizes.get(window.window_no) or window.tokens)
            for window in windows
        ]

    def locate(self, seq: int) -> tuple[int, Item] | None:
        """Return the window number and Item of the message with this seq, or None.

        The seq of a pruned copy, which is a shortened version of a tool result, finds the original.
        """
        for window_no, item in self.all_items():
            if seq in (item.seq, item.pruned_seq):
                return window_no, item
        return None

    def nearest(self, seq: int) -> tuple[int, Item] | None:
        """Like `locate`, but fall back on the message with the closest seq."""
        found = self.locate(seq)
        if found:
            return found
        return min(self.all_items(), key=lambda pair: abs(pair[1].seq - seq), default=None)

    def messages(self, seqs: Iterable[int]) -> list[Message]:
        """Read and return the messages with these seqs, in the order given.

        The seq of a pruned copy gives the original. A seq that is not a message's is left out.
        """
        by_seq: dict[int, list[Item]] = {seq: [] for seq in seqs}
        for _window_no, item in self.all_items():
            for seq in (item.seq, item.pruned_seq):
                if seq in by_seq:
                    by_seq[seq].append(item)
        distinct = {item.row: item for items in by_seq.values() for item in items}
        return self.load(list(distinct.values()))

    def load(self, items: Sequence[Item]) -> list[Message]:
        """Read and return the message of each item, in the order given."""
        messages = {item.row: message for item, message in self.stream(items)}
        return [messages[item.row] for item in items]

    def stream(self, items: Iterable[Item]) -> Iterator[tuple[Item, Message]]:
        """Yield each item with its message, in the log's order. Each is read only when needed."""
        unread = {self.outline.place(item.row): item for item in items}
        with suppress(Unreadable):
            for place, line in lines_at(self.log, list(unread)):
                message = decode(line)
                if not isinstance(message, Message) or message.seq != unread[place].seq:
                    break
                yield unread.pop(place), message
        if unread:  # a line is gone, or no longer holds the same message
            raise self._invalidate()

    def raw(self, seqs: Iterable[int]) -> list[dict[str, Any]]:
        """Return the JSON objects of the events with these seqs, in the order given.

        The events can be of any type. Raise CtxtrayError if the log lacks one of the seqs.
        """
        rows_by_seq = self.outline.rows_of(seqs)
        missing = [seq for seq, rows in rows_by_seq.items() if not rows]
        if missing:
            message = _("The log holds no event with seq {seq}. Its last is {last}.")
            raise CtxtrayError(message.format(seq=missing[0], last=self.session.next_seq - 1))
        # dsh's oldest log format packs several events into one line. Return such a line only once.
        rows = {self.outline.place(row): row for rows in rows_by_seq.values() for row in rows}
        try:
            return [parse(line) for line in self.lines(list(rows.values()))]
        except Unreadable:
            raise self._invalidate() from None

    def lines(self, rows: Sequence[int]) -> list[bytes]:
        """Return the lines of these rows exactly as they are in the log, in the order given."""
        places = [self.outline.place(row) for row in rows]
        lines = dict(lines_at(self.log, places))
        if len(lines) < len(set(places)):
            raise self._invalidate()
        return [lines[place] for place in places]

    def _invalidate(self) -> CtxtrayError:
        """Discard what is known of a rewritten log, and return the error to raise.

        `refresh` checks only the end of the log, so it can miss a change further back. After this
        call, it starts over.
        """
        cache.forget(self.log)
        self.state.stamp = Stamp(size=0, modified_ns=0, inode=-1)  # no file has this inode
        return CtxtrayError(_("The log was rewritten while it was being read. Try again."))


_last_history = lru_cache(maxsize=1)(History)


def current_history(log: LogFile) -> History:
    """Return an up-to-date History of the log.

    The last one is kept in memory, since a worker often gets several jobs in a row for the same
    log.
    """
    history = _last_history(log)
    history.refresh()
    return history
