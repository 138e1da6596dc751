"""A window or a session as Markdown or JSONL, written piece by piece."""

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
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d", re.IGNORECASE)
_TOKENS_PER_LOAD = 250_000
_ENTRIES_PER_LOAD = 250


class Export:
    """A file's text, made piece by piece as it is iterated, while `progress` runs from 0 to 1."""

    def __init__(
        self,
        history: History,
        kind: Format,
        window_no: int | None,
        masker: Masker | None,
        *,
        conversation: bool = False,
    ) -> None:
        """With no window it is the whole session, and with no masker it is verbatim.

        A `conversation` has each run of tool steps folded into one line.
        """
        self._history = history
        self._conversation = conversation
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
        """Write the file whole or not at all, for the user alone. `report` may raise, to cancel."""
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
        steps = steps_of(self._history, window.window_no)
        return list(conversation(steps)) if self._conversation else steps


def file_name(
    title: str, session_id: str, kind: Format, window_no: int | None, *, masked: bool
) -> str:
    """Name an export by its title. A masked one gets the id, which gives nothing away."""
    name = "" if masked else _as_file_name(title)
    name = name or _as_file_name(session_id) or "session"
    if window_no:
        name += f"-window-{window_no}"
    return name + SUFFIXES[kind]


def _as_file_name(text: str) -> str:
    """Return the text's first words joined by hyphens, or "" if they can name no file."""
    name = "-".join(re.findall(r"\w+", text))[:_LONGEST_NAME].rstrip("-")
    return "" if _WINDOWS_DEVICE.fullmatch(name) else name


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Yield as many entries at a time as may be in memory at once."""
    batch: list[Entry] = []
    tokens = 0
    for entry in entries:
        if tokens > _TOKENS_PER_LOAD or len(batch) >= _ENTRIES_PER_LOAD:
            yield batch
            batch = []
            tokens = 0
        batch.append(entry)
        tokens += sum(item.tokens for item in shown_items([entry]))
    if batch:
        yield batch
