"""Exact search of a large log that has no index, by decoding only the lines that may be hits or that cut a window.

A hit's window and tool normally come from `History`, which folds every event. That takes twice as long as this.
"""

from ctxtray.archive.outline import Item
from ctxtray.archive.search.hits import Hit, SessionHits
from ctxtray.archive.search.query import Matcher
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Message, Title
from ctxtray.logs.sift import Sifter
from ctxtray.text import well_formed


class _Windows:
    """Tells a message's window from the replacements alone. A replacement stands where the seqs that it took stood."""

    def __init__(self) -> None:
        self._extents: dict[int, tuple[int, int]] = {}
        self._cuts: list[int] = []

    def note(self, message: Message, first: int, last: int) -> None:
        self._extents[message.seq] = self._extent(first)[0], self._extent(last)[1]
        if message.role in ("anchor", "summary"):
            self._cuts.append(message.seq)

    def number_of(self, seq: int) -> int:
        place = self._extent(seq)[0]
        for number, cut in enumerate(self._cuts, 1):
            if cut > seq and self._extents[cut][0] <= place <= self._extents[cut][1]:
                return number
        return len(self._cuts) + 1

    def _extent(self, seq: int) -> tuple[int, int]:
        return self._extents.get(seq, (seq, seq))


def find_by_sifting(log: LogFile, matcher: Matcher, limit: int | None) -> SessionHits:
    """Raises Unsiftable unless the log is sound."""
    sifter, windows, title, hits = Sifter(log), _Windows(), None, []
    for event in sifter.outline_and_events_with(matcher.query.text):
        if type(event) is Title:
            title = well_formed(event.title)
        elif type(event) is Message:
            if event.replaces:
                windows.note(event, *event.replaces)
            pruned_copy = event.role == "tool" and event.replaces and len(set(event.replaces)) == 1
            if not pruned_copy and matcher.anywhere_in(event):
                # In a sound log, a row's number is its seq.
                item = Item(
                    event.seq,
                    event.role,
                    well_formed(_label(sifter, event)),
                    event.time,
                    0,
                    event.seq,
                )
                if match := matcher.first_in(item, event):
                    hits.append((item, match))
    placed = ((windows.number_of(item.seq), item, match) for item, match in hits)
    found = [
        Hit.of(number, item, match)
        for number, item, match in placed
        if matcher.query.filters.admits(number, item)
    ]
    return SessionHits(
        log, well_formed(sifter.header.id), title, sifter.last_time, "ok", found[:limit]
    )


def _label(sifter: Sifter, message: Message) -> str:
    if message.role == "tool":
        return sifter.tool_of(message)
    if message.role == "assistant":
        return ", ".join(dict.fromkeys(call.name for call in message.calls))
    return "" if message.role == "person" else message.source
