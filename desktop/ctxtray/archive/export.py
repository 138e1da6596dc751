"""Exports a session, or one of its context windows, as Markdown or JSONL.

`ctxtray export` and the viewer both use `Export`. It reads the messages in batches, so that a
session of any size needs little memory. `export_markdown` and `export_jsonl` format them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from ctxtray.archive.export_jsonl import JsonlWriter
from ctxtray.archive.export_markdown import MarkdownWriter
from ctxtray.archive.history import History
from ctxtray.archive.outline import Window
from ctxtray.archive.steps import Entry, conversation, shown_items, steps_of
from ctxtray.errors import CtxtrayError
from ctxtray.files import replacing
from ctxtray.i18n import _
from ctxtray.rules.masking import Masker

Format = Literal["markdown", "jsonl"]

SUFFIXES = {"markdown": ".md", "jsonl": ".jsonl"}

_LONGEST_NAME = 48
# Windows reserves these file names for devices.
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d", re.IGNORECASE)
_TOKENS_PER_BATCH = 250_000
_ENTRIES_PER_BATCH = 250


class Export:
    """An export. Iterating over it yields its text in pieces, while `progress` goes from 0 to 1."""

    def __init__(
        self,
        history: History,
        kind: Format,
        window_no: int | None,
        masker: Masker | None,
        *,
        conversation: bool = False,
    ) -> None:
        """Prepare an export of window `window_no`, or of the whole session if that is None.

        `masker` hides secrets and personal data, and None leaves the text as it is. With
        `conversation`, each run of tool calls is collapsed into one line.
        """
        self._history = history
        self._collapses_calls = conversation
        self._windows = history.windows if window_no is None else [history.window(window_no)]
        self._writer: MarkdownWriter | JsonlWriter
        if kind == "markdown":
            self._writer = MarkdownWriter(history, masker)
        else:
            self._writer = JsonlWriter(history, masker, self._windows)
        self.progress = 0.0

    def __iter__(self) -> Iterator[str]:
        yield self._writer.opening()
        listed = [(window, self._entries(window)) for window in self._windows]
        total = sum(len(entries) for _window, entries in listed)
        written = 0
        for window, entries in listed:
            yield self._writer.window(window)
            for batch in _batches(entries):
                yield "".join(self._writer.entries(batch))
                written += len(batch)
                self.progress = written / total

    def save(
        self,
        path: Path,
        *,
        overwrite: bool = False,
        report: Callable[[float], None] | None = None,
        draft_name: str | None = None,
    ) -> None:
        """Write the export atomically, to a file that only the user can read.

        `report` is called with the progress, and may raise to cancel. `draft_name` names the
        temporary file, so that the caller can delete it if this process is killed. Raise
        CtxtrayError if `path` must not be written to.
        """
        path = path.resolve()
        if path.is_relative_to(self._history.log.root.resolve()):
            raise CtxtrayError(
                _("{path} is among dsh's session logs. Export to another folder.").format(path=path)
            )
        if path.exists() and not path.is_file():
            raise CtxtrayError(
                _("{path} is not a regular file. Choose another name.").format(path=path)
            )
        if path.exists() and not overwrite:
            raise CtxtrayError(
                _("{path} already exists. Choose another name, or replace it.").format(path=path)
            )
        with replacing(path, draft_name) as file:
            for piece in self:
                file.write(piece.encode())
                if report:
                    report(self.progress)

    def _entries(self, window: Window) -> Sequence[Entry]:
        """Return what a window's transcript lists: steps, runs of tool calls, and faults."""
        steps = steps_of(self._history, window.window_no)
        return list(conversation(steps)) if self._collapses_calls else steps


def file_name(
    title: str, session_id: str, kind: Format, window_no: int | None, *, masked: bool
) -> str:
    """Return a file name made from the session's title.

    A masked export is named after the session's id instead, since the title may be private.
    """
    name = "" if masked else _as_file_name(title)
    name = name or _as_file_name(session_id) or "session"
    if window_no:
        name += f"-window-{window_no}"
    return name + SUFFIXES[kind]


def _as_file_name(text: str) -> str:
    """Return the text's first words joined by hyphens, or "" if that is not a valid file name."""
    name = "-".join(re.findall(r"\w+", text))[:_LONGEST_NAME].rstrip("-")
    return "" if _WINDOWS_DEVICE.fullmatch(name) else name


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    tokens = 0
    for entry in entries:
        if tokens > _TOKENS_PER_BATCH or len(batch) >= _ENTRIES_PER_BATCH:
            yield batch
            batch = []
            tokens = 0
        batch.append(entry)
        tokens += sum(item.tokens for item in shown_items([entry]))
    if batch:
        yield batch
