"""Formats an export as JSON Lines, for `export.Export`.

The first row is a header. Each message follows as the event that dsh logged. Collapsed tool calls,
failed turns and damage in the log get rows whose type starts with `ctxtray/`. docs/formats.md
describes them all.
"""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import to_builtins

from ctxtray.archive.history import History
from ctxtray.archive.outline import Window
from ctxtray.archive.steps import Entry, Step, ToolRun, shown_items
from ctxtray.logs.decode import parse, without_fragments
from ctxtray.logs.events import Break, TurnEnd
from ctxtray.rules.masking import Masker

_VERSION = 1


class JsonlWriter:
    """Formats a session's header and entries as lines of JSON. It mirrors `MarkdownWriter`."""

    def __init__(self, history: History, masker: Masker | None, windows: list[Window]) -> None:
        self._history = history
        self._masker = masker
        self._windows = windows

    def opening(self) -> str:
        """Return the header row."""
        session = self._history.session
        about = {"sessionId": session.id, "title": session.title, "cwd": session.cwd}
        windows = [{"windowNo": window.window_no, "seqs": window.seqs} for window in self._windows]
        head = {"type": "ctxtray/export", "version": _VERSION, "masked": self._masker is not None}
        return _line({**head, **self._masked(about), "windows": windows})

    def window(self, _window: Window) -> str:
        """Return nothing, since the header lists the windows."""
        return ""

    def entries(self, batch: list[Entry]) -> Iterator[str]:
        """Yield the rows of these entries, whose messages are read in one pass."""
        # One event for each shown message of the whole batch. Each step takes its share in turn.
        events = map(parse, self._history.lines([item.row for item in shown_items(batch)]))
        for entry in batch:
            if isinstance(entry, Step):
                for event in islice(events, len(entry.shown)):
                    if self._masker:
                        # Streamed fragments can split a secret, which would then escape masking.
                        yield _line(self._masked(without_fragments(event)))
                    else:
                        yield _line(event)
            else:
                yield _line(self._masked(_own_row(entry)))

    def _masked(self, value: Any) -> Any:
        """Return a JSON value with every string in it masked, including the keys."""
        if isinstance(value, dict):
            return {self._masked(key): self._masked(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._masked(inner) for inner in value]
        return self._masker(value) if self._masker and isinstance(value, str) else value


def _own_row(entry: ToolRun | Break | TurnEnd) -> dict[str, Any]:
    """Return the row for an entry that is not a logged message."""
    if isinstance(entry, ToolRun):
        seqs = [item.seq for item in entry.folded]
        return {
            "type": "ctxtray/steps",
            "calls": entry.calls,
            "failed": entry.failures,
            "seqs": seqs,
        }
    if isinstance(entry, TurnEnd):
        return {
            "type": "ctxtray/error",
            "seq": entry.seq,
            "time": entry.time,
            **to_builtins(entry.error),
        }
    return {"type": "ctxtray/break", "note": entry.note}


def _line(value: object) -> str:
    # json escapes everything but ASCII, which preserves lone surrogates and control characters.
    return json.dumps(value, separators=(",", ":")) + "\n"
