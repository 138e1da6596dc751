"""A session's windows and messages, without their text.

The "surface" is the list of messages that the model is sent, and a window is the surface between
two compactions. dsh "prunes" a long tool result by replacing it on the surface with a shortened
copy, and a "trim" of ours does the same with a one-line stub. The log keeps the original.
"""

import struct
from array import array
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.logs.calls import has_failed
from ctxtray.logs.follow import Cursor
from ctxtray.logs.seek import Place
from ctxtray.rules.carry.anchor_format import trigger_of
from ctxtray.rules.session.state import ClosedBy, Node, Point, Session

_ROW = struct.Struct("qqq")  # an event's seq, and the offset and line of its Place


class Item(Struct, array_like=True, gc=False):
    """A message. A pruned tool result is one item, under its original's seq."""

    seq: int
    role: ev.Role
    label: str
    """A result's tool, the tools that the assistant called, or who injected the message."""
    time: int
    tokens: int
    """What dsh's meter counts for it, as it stands in the window."""
    row: int
    """Its position in the log, which is unique even where a damaged log repeats a seq."""
    is_error: bool = False
    """The call failed. Unlike dsh, we count a command that ended with an error too."""
    inherited: bool = False
    pruned_seq: int | None = None
    """The shortened copy that the model saw instead."""
    superseded: bool = False
    """A later message took its place, as a new system prompt does. It is listed before that one."""
    has_text: bool = False
    """The assistant wrote something besides its reasoning and its calls."""
    trimmed: bool = False
    """The copy at `pruned_seq` is the stub of a trim."""

    @property
    def surface_seq(self) -> int:
        """The seq under which the model saw it."""
        return self.seq if self.pruned_seq is None else self.pruned_seq

    @property
    def tools(self) -> list[str]:
        """The tools that it calls, or whose result it is."""
        return self.label.split(", ") if self.label and self.role in ("assistant", "tool") else []


class Window(Struct):
    """The surface between two compactions, as it stood at its end."""

    window_no: int
    closed_by: ClosedBy | None
    trigger: str | None
    """Why our rollover closed it."""
    tokens: int
    opened_at: int
    ended_at: int
    """When it closed, or the last event's time."""
    surface: list[Item]
    """What its cut took, or what is live, in the model's order."""

    @property
    def live(self) -> bool:
        return self.closed_by is None

    @property
    def seqs(self) -> list[int]:
        return [item.surface_seq for item in self.surface]


class Outline(Struct):
    """Where each message of a session stands in its log, and which window holds it."""

    closed: list[Window] = []
    live: list[Item] = []
    """The live window: one item for each node of the session's surface, in the same order."""
    superseded: dict[int, list[Item]] = {}
    """The messages that were replaced, by the row of the item that took their place."""
    breaks: dict[int, list[ev.Break]] = {}
    """The damaged places, by the row of the item that follows them."""
    last_breaks: list[ev.Break] = []
    """The damaged places that no item follows yet."""
    failed_turns: dict[int, list[ev.TurnEnd]] = {}
    """The turns that ended with an error, by the row of the item that they follow."""
    points: list[Point] = []
    rows: bytearray = bytearray()
    """One packed `_ROW` for each event, which takes far less memory than a list of tuples."""

    def add(
        self, session: Session, cursor: Cursor, event: ev.Event, removed: Sequence[Node]
    ) -> Item | None:
        """Record an event that the session has just applied, and return its item if it has one."""
        if event.seq < 0:
            if isinstance(event, ev.Break):
                self.last_breaks.append(event)
            return None
        self.rows += _ROW.pack(event.seq, cursor.offset, cursor.line)
        if type(event) is ev.Other:
            for seq in range(event.seq + 1, event.seq + event.span):
                self.rows += _ROW.pack(seq, cursor.offset, cursor.line)
        elif type(event) is ev.Message:
            if event.usage:
                self._add_point(session.points)
            return self._add_message(session, event, removed)
        elif type(event) is ev.Attempt and event.usage:
            self._add_point(session.points)
        elif type(event) is ev.TurnEnd and event.error and self.live:
            self.failed_turns.setdefault(self.live[-1].row, []).append(event)
        elif type(event) is ev.SeedEnd and event.inherited:
            closed = [window.surface for window in self.closed]
            for surface in [*closed, self.live, *self.superseded.values()]:
                for item in surface:
                    item.inherited = True
        return None

    def place(self, row: int) -> Place:
        """Return where a row stands in the log's file."""
        _seq, offset, line = _ROW.unpack_from(self.rows, row * _ROW.size)
        return offset, line

    def rows_of(self, seqs: Iterable[int]) -> dict[int, list[int]]:
        """Return the rows that carry each of these seqs: one, unless the log is damaged."""
        rows_by_seq: dict[int, list[int]] = {seq: [] for seq in seqs}
        all_seqs = array("q", self.rows)[::3]  # the first of each row's three numbers
        for row, seq in enumerate(all_seqs):
            if seq in rows_by_seq:
                rows_by_seq[seq].append(row)
        return rows_by_seq

    def _add_point(self, recent: list[Point]) -> None:
        """Copy the newest of the session's points, of which it keeps only the recent ones."""
        # If the provider reported the same request again, the session has replaced its last point.
        # Then the one before its newest is not our last, and ours must be replaced too.
        if self.points and recent[-2:-1] != self.points[-1:]:
            self.points.pop()
        self.points.append(recent[-1])

    def _add_message(
        self, session: Session, message: ev.Message, removed: Sequence[Node]
    ) -> Item | None:
        """Change `live` as the message has changed the surface, and return the new item if any."""
        index = len(self.live)
        if message.replaces:
            index = next(i for i, node in enumerate(session.surface) if node.seq == message.seq)
        node = session.surface[index]
        taken = self.live[index : index + len(removed)]

        replaces_one = message.replaces and [old.seq for old in removed] == [message.replaces[0]]
        if replaces_one and message.role == "tool":  # a pruned copy, which gets no item of its own
            original = taken[0]
            original.pruned_seq = message.seq
            original.tokens = node.tokens
            original.trimmed = node.trimmed
            return None

        label = ", ".join(dict.fromkeys(session.open_calls.values())) if node.calls else node.label
        row = len(self.rows) // _ROW.size - 1
        item = Item(message.seq, message.role, label, message.time, node.tokens, row)
        if message.role == "tool":
            item.is_error = has_failed(label, message.text, is_error=message.is_error)
        item.has_text = message.role == "assistant" and bool(message.text.strip())
        self.live[index : index + len(removed)] = [item]
        if self.last_breaks:
            self.breaks[row] = self.last_breaks
            self.last_breaks = []

        if session.window_no > len(self.closed) + 1:
            self._close_window(session, message, taken)
        elif taken:
            self.superseded[row] = []
            for old in taken:
                old.superseded = True
                self.superseded[row] += self.superseded.pop(old.row, [])
                self.superseded[row].append(old)
        return item

    def _close_window(self, session: Session, opener: ev.Message, taken: list[Item]) -> None:
        closing = session.closings[-1]
        window = Window(
            window_no=closing.window_no,
            closed_by=closing.by,
            trigger=trigger_of(opener.text) if closing.by == "rollover" else None,
            tokens=closing.tokens,
            opened_at=self.opened_at(session),
            ended_at=closing.time,
            surface=taken,
        )
        self.closed.append(window)

    def opened_at(self, session: Session) -> int:
        """Return when the live window opened."""
        return self.closed[-1].ended_at if self.closed else session.created_at
