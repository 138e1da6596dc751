"""A table of contents for a session: its windows and their messages, without the text.

The "surface" is the list of messages that the model is currently sent. A rollover or a summary
replaces most of them with one message, and the messages that it removed form a closed "window". dsh
can also "prune" a long tool result, by replacing it on the surface with a shortened copy. A "trim"
of ours does the same with a one-line stub. In every case the log keeps the original.

A "row" is an event's position in the log, counted from 0. In an intact log it equals the event's
seq, but unlike the seq it stays unique in a damaged one.
"""

import struct
from array import array
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.logs.calls import has_failed
from ctxtray.logs.follow import Cursor
from ctxtray.logs.seek import Place
from ctxtray.rules.carry.anchor_format import trigger_of
from ctxtray.rules.session.state import ClosedBy, RequestSize, Session
from ctxtray.text import well_formed

# Three integers for each row: the event's seq, and the offset and line number that find it again.
_ROW = struct.Struct("qqq")


class Item(Struct, array_like=True, gc=False):
    """One message without its text. A pruned tool result and its copy share one Item."""

    seq: int
    role: ev.Role
    label: str
    """The tool of a result, an assistant's tools ("read, bash"), or who injected the message."""
    time: int
    row: int
    tokens: int = 0
    """dsh's token count for the message, or for its shortened copy if it has one."""
    is_error: bool = False
    """The tool call failed. Unlike dsh, we include commands with a non-zero exit status."""
    inherited: bool = False
    """The session is a fork, and this message was copied from its parent."""
    pruned_seq: int | None = None
    """The seq of the shortened copy that the model was sent instead, if any."""
    superseded: bool = False
    """A later message replaced this one, as a new system prompt replaces the old."""
    has_text: bool = False
    """This is an assistant message with text besides its reasoning and its tool calls."""
    trimmed: bool = False
    """The copy at `pruned_seq` was made by our trim, and not by dsh."""

    @property
    def surface_seq(self) -> int:
        """The seq of the version that the model was sent: the shortened copy, or the original."""
        return self.seq if self.pruned_seq is None else self.pruned_seq

    @property
    def tools(self) -> list[str]:
        """The names of the tools that the message calls, or of the one whose result it is."""
        return self.label.split(", ") if self.label and self.role in ("assistant", "tool") else []


class Window(Struct):
    """One context window, with the messages that it held when it ended."""

    window_no: int
    closed_by: ClosedBy | None
    """None for the live window, which is the one that the model is still working in."""
    trigger: str | None
    """The reason for the rollover that closed it, if a rollover did."""
    tokens: int
    opened_at: int
    ended_at: int
    """When it was closed. For the live window, the time of the last event."""
    surface: list[Item]
    """Its messages, in the order in which the model was sent them."""

    @property
    def live(self) -> bool:
        """Whether the window is still open."""
        return self.closed_by is None

    @property
    def seqs(self) -> list[int]:
        """The seqs of its messages, as the model was sent them."""
        return [item.surface_seq for item in self.surface]


class Outline(Struct):
    """Records which window holds each message, and where each event is in the log file.

    Pass every event to `add`, in order. That is enough to place the messages. To have token counts
    and the other details too, also pass each event to `add_details`.
    """

    closed: list[Window] = []
    live: list[Item] = []
    """The messages of the live window, in the same order as the session's surface."""
    live_opened_at: int = 0
    superseded: dict[int, list[Item]] = {}
    """The messages that were replaced, by the row of the message that replaced them."""
    breaks: dict[int, list[ev.Break]] = {}
    """The damaged parts of the log, by the row of the message that follows them."""
    last_breaks: list[ev.Break] = []
    """The damaged parts that no message follows yet."""
    is_damaged: bool = False
    """Whether there was any break, or a message replaced others that the log does not hold."""
    failed_turns: dict[int, list[ev.TurnEnd]] = {}
    """The turns that ended with an error, by the row of their last message."""
    request_sizes: list[RequestSize] = []
    called_tools: dict[str, str] = {}
    """The tool names of the latest assistant message's calls, by call id."""
    rows: bytearray = bytearray()
    """One packed `_ROW` for each event. This takes far less memory than a list of tuples."""

    def add(self, event: ev.Event, cursor: Cursor) -> Item | None:
        """Record the event that `cursor` is at. Return its Item, if it is a new message."""
        if event.seq < 0:  # a Break or the Header, which take no row
            if type(event) is ev.Break:
                self.last_breaks.append(event)
                self.is_damaged = True
            elif type(event) is ev.Header and not self.closed:
                self.live_opened_at = event.time
            return None

        self.rows += _ROW.pack(event.seq, cursor.offset, cursor.line)
        if type(event) is ev.Message:
            return self._add_message(event)
        if type(event) is ev.Other and event.span > 1:
            # dsh's oldest log format packs several events into one line. Each still gets a row.
            for seq in range(event.seq + 1, event.seq + event.span):
                self.rows += _ROW.pack(seq, cursor.offset, cursor.line)
        elif type(event) is ev.TurnEnd and event.error and self.live:
            self.failed_turns.setdefault(self.live[-1].row, []).append(event)
        elif type(event) is ev.SeedEnd and event.inherited:
            # A fork's log begins with a copy of its parent's events, and this marks where it ends.
            for _window_no, item in self.all_items():
                item.inherited = True
        return None

    def add_details(self, event: ev.Event, session: Session) -> None:
        """Fill in sizes and outcomes for an event that `add` and `session` have both just seen."""
        if type(event) is ev.Attempt and event.usage:
            self._add_request_size(session.request_sizes)
        if type(event) is not ev.Message:
            return
        if event.usage:
            self._add_request_size(session.request_sizes)
        if event.closes_window:
            self.closed[-1].tokens = session.closings[-1].tokens

        index = -1  # a message that replaces nothing was appended
        if event.replaces:
            index = next(i for i, node in enumerate(session.surface) if node.seq == event.seq)
        item = self.live[index]
        item.tokens = session.surface[index].tokens
        if item.pruned_seq is not None:
            item.trimmed = session.surface[index].trimmed
        elif event.role == "tool":
            item.is_error = has_failed(item.label, event.text, is_error=event.is_error)
        elif event.role == "assistant":
            item.has_text = bool(event.text.strip())

    def all_items(self) -> Iterator[tuple[int, Item]]:
        """Yield every message once, with the number of its window, in reading order."""
        surfaces = [window.surface for window in self.closed] + [self.live]
        for window_no, surface in enumerate(surfaces, 1):
            for item in surface:
                for replaced in self.superseded.get(item.row, ()):
                    yield window_no, replaced
                yield window_no, item

    def place(self, row: int) -> Place:
        """Return where a row is in the log file."""
        _seq, offset, line = _ROW.unpack_from(self.rows, row * _ROW.size)
        return offset, line

    def rows_of(self, seqs: Iterable[int]) -> dict[int, list[int]]:
        """Return the rows of each seq. A seq has several rows only in a damaged log."""
        rows_by_seq: dict[int, list[int]] = {seq: [] for seq in seqs}
        all_seqs = array("q", self.rows)[::3]  # the first of each row's three numbers
        for row, seq in enumerate(all_seqs):
            if seq in rows_by_seq:
                rows_by_seq[seq].append(row)
        return rows_by_seq

    def _add_message(self, message: ev.Message) -> Item | None:
        """Add a message to the live window, and return its Item. A pruned copy gets none."""
        row = len(self.rows) // _ROW.size - 1
        item = Item(message.seq, message.role, self._label_of(message), message.time, row)
        if message.replaces is None:
            self.live.append(item)
        else:
            first_seq, last_seq = message.replaces
            span = self._find_span(first_seq, last_seq)
            replaced = self.live[span]
            replaces_one = len(replaced) == 1 and replaced[0].surface_seq == first_seq
            if message.role == "tool" and replaces_one:  # it is a pruned copy
                replaced[0].pruned_seq = message.seq
                return None
            self.live[span] = [item]
            if message.closes_window:
                self._close_window(message, replaced)
            elif replaced:
                self._supersede(replaced, item)

        if self.last_breaks:
            self.breaks[row] = self.last_breaks
            self.last_breaks = []
        return item

    def _label_of(self, message: ev.Message) -> str:
        """Return a message's label. An assistant's calls are kept, to label their results."""
        if message.role == "tool":
            return self.called_tools.get(message.call_id, "")
        if message.role == "assistant":
            self.called_tools = {}
            for block in message.blocks:
                if block.type == "tool-call":
                    self.called_tools[well_formed(block.id)] = well_formed(block.name)
            return ", ".join(dict.fromkeys(self.called_tools.values()))
        return "" if message.role == "person" else well_formed(message.source)

    def _find_span(self, first: int, last: int) -> slice:
        """Return the range of `live` from the message with seq `first` to that with seq `last`."""
        seqs = [item.surface_seq for item in self.live]
        has_system_message = bool(self.live) and self.live[0].role == "system"
        span, is_found = ev.replaced_range(seqs, first, last, has_system_message=has_system_message)
        if not is_found:
            self.is_damaged = True
        return span

    def _close_window(self, opener: ev.Message, items: list[Item]) -> None:
        """Make a closed window of `items`. `opener` is the message that has replaced them."""
        is_rollover = opener.role == "anchor"
        window = Window(
            window_no=len(self.closed) + 1,
            closed_by="rollover" if is_rollover else "summary",
            trigger=trigger_of(opener.text) if is_rollover else None,
            tokens=0,  # set by `add_details`
            opened_at=self.live_opened_at,
            ended_at=opener.time,
            surface=items,
        )
        self.closed.append(window)
        self.live_opened_at = opener.time

    def _supersede(self, replaced: list[Item], successor: Item) -> None:
        """List the replaced messages, and any that they had replaced, under their successor."""
        earlier = []
        for item in replaced:
            item.superseded = True
            earlier += self.superseded.pop(item.row, [])
            earlier.append(item)
        self.superseded[successor.row] = earlier

    def _add_request_size(self, recent: list[RequestSize]) -> None:
        """Copy the newest size from the session, which keeps only the `recent` ones."""
        # When a provider reports the same request twice, the session overwrites its last size
        # instead of adding one. Our last size is then not its last but one, and must go too.
        if self.request_sizes:
            follows_our_last = len(recent) > 1 and recent[-2] == self.request_sizes[-1]
            if not follows_our_last:
                self.request_sizes.pop()
        self.request_sizes.append(recent[-1])
