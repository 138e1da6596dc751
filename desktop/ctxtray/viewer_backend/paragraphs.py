"""A block's text as paragraphs that are ready to be set, a chunk at a time."""

import re
import signal
import sys
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ctxtray.text import inert
from ctxtray.viewer_backend import code
from ctxtray.viewer_backend.markdown import markdown
from ctxtray.viewer_backend.shapes import PREVIEW, Form, Line, Paragraph, Section, Style

_CHUNK_CHARACTERS = 2000
_CHUNK_LINES = 60
_MOST_CHUNKS = 8000
_LONGEST_STYLED = 200_000
_STYLING_SECONDS = 1.0
_FOLDS: dict[Form, tuple[int, int]] = {
    "prose": (40, 2400),
    "typed": (24, 2400),
    "part": (10, 1000),
    "diff": (20, 1600),
    "code": (10, 800),
    "reasoning": (2, 260),
    "context": (3, 300),
    "arguments": (4, 320),
    "output": (6, 600),
}
"""The lines and characters that a folded section shows. A text only a little longer is not folded."""

_RUN = re.compile(rb"(.)\1*+", re.DOTALL)
_UNUSUAL = re.compile("[^\t -~\xa0-\u2027\u202f-\u2065\u206a-\ud7ff\ue000-\uffff]")

Styled = tuple[list[Line], bytearray]


@dataclass
class Passage:
    """The whole text of a section. It stays in the worker, and gives out a preview and chunks."""

    text: str
    form: Form
    origin: tuple[int, int] = (-1, 0)
    """The item's row and the block's index."""
    language: str = ""
    title: str = ""
    hidden: bool = False
    """It shows nothing until it is unfolded, since it is routine, or the heading or a rendering says the same."""
    is_rendering: bool = False
    image: str | None = None

    def rendered(self, text: str, form: Form, title: str = "", language: str = "") -> "Passage":
        """A passage that shows this one, or a part of it, in a form that is easier to read."""
        return Passage(text, form, self.origin, language, title, is_rendering=True)

    def section(self) -> Section:
        end, origin = (
            0 if self.hidden else self._preview_end,
            None if self.is_rendering else self.origin,
        )
        starts = self._starts if end < len(self.text) else []
        preview = self.chunk(PREVIEW) if end else []
        return Section(
            self.form,
            origin,
            len(self.text),
            self._lines,
            end,
            preview,
            starts,
            self.title,
            self.image,
        )

    def chunk(self, number: int) -> list[Paragraph]:
        if number == PREVIEW:
            start, end = 0, self._preview_end
        else:
            start, end = [*self._starts[number : number + 2], len(self.text)][:2]
        if number == PREVIEW or len(self.text) > _LONGEST_STYLED:
            text = self.text[start:end]
            lines, styles = (
                self._style(text) if number == PREVIEW or self.form == "event" else _plain(text)
            )
            return [_paragraph(text, line, styles, start) for line in lines]
        lines, styles = self._whole
        last = end + (end == len(self.text))
        inside = [
            line for line in lines if start <= line.start < last or line.start < start < line.end
        ]
        clipped = [
            replace(line, start=max(start, line.start), end=min(end, line.end)) for line in inside
        ]
        return [_paragraph(self.text, line, styles, 0) for line in clipped]

    @cached_property
    def _lines(self) -> int:
        return self.text.count("\n") + (not self.text.endswith("\n"))

    @cached_property
    def _preview_end(self) -> int:
        lines, characters = _FOLDS.get(self.form, (_CHUNK_LINES, _CHUNK_CHARACTERS))
        shown_lines = (
            self.text.count("\\n", 0, 2 * characters) if self.form == "arguments" else self._lines
        )
        if shown_lines <= lines * 1.5 and len(self.text) <= characters * 1.5:
            return len(self.text)
        return self._cut(0, lines, characters, "\\n" if self.form == "arguments" else "\n")

    @cached_property
    def _starts(self) -> list[int]:
        starts, lines = [0], max(_CHUNK_LINES, self._lines // _MOST_CHUNKS)
        while (end := self._cut(starts[-1], lines, _CHUNK_CHARACTERS, "\n")) < len(self.text):
            starts.append(end)
        return starts

    @cached_property
    def _whole(self) -> Styled:
        return self._style(self.text)

    def _cut(self, start: int, lines: int, characters: int, newline: str) -> int:
        """The end of a piece with at most so many lines and characters: after a line if possible, else a word."""
        piece = self.text[start : start + characters]
        *whole, rest = piece.split(newline, lines)
        if len(whole) < lines and start + characters >= len(self.text):
            return len(self.text)
        if len(whole) == lines or len(rest) < characters * 0.75:
            return start + len(piece) - len(rest)
        return start + (piece.rfind(" ", characters // 2) + 1 or characters)

    def _style(self, text: str) -> Styled:
        with suppress(TimeoutError, RecursionError), _deadline():
            match self.form:
                case "prose" | "reasoning" | "context":
                    return markdown(text)
                case "arguments" | "event":
                    return code.json_text(text, reflow=self.form == "arguments")
                case "output":
                    return code.output(text, self.language)
                case "code":
                    return list(code.plain_lines(text)), code.highlight(text, self.language)
                case "part":
                    return code.anchor_part(text)
                case "diff":
                    return code.diff(text, self.language)
                case "checklist":
                    return code.checklist(text)
        return _plain(text)


def _plain(text: str) -> Styled:
    return list(code.plain_lines(text)), bytearray(len(text))


@contextmanager
def _deadline() -> Iterator[None]:
    """Crafted text can make a lexer's patterns run away. Windows has no such timer."""
    if sys.platform == "win32":
        yield
        return

    def give_up(*_frame: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _STYLING_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _paragraph(text: str, line: Line, styles: bytearray, base: int) -> Paragraph:
    """`text` starts at `base` in the logged text."""
    pieces: list[str] = []
    offsets = array("i")
    runs = []
    for start, end, style in _stretches(text, line, styles):
        at, piece = len(offsets), text[start:end]
        if style == Style.CONTROL:
            piece = inert(piece) if piece not in "\u2028\u2029" else ascii(piece)[1:-1]
        if len(piece) == end - start and piece[0] <= "\uffff":
            offsets.extend(range(base + start, base + end))
        else:
            offsets.extend([base + start] * max(2, len(piece)))
        pieces.append(piece)
        if style:
            runs.append((at, len(offsets) - at, style))
    offsets.append(base + line.end)
    return Paragraph(
        replace(line, start=base + line.start, end=base + line.end), "".join(pieces), offsets, runs
    )


def _stretches(text: str, line: Line, styles: bytearray) -> Iterator[tuple[int, int, int]]:
    """Runs of one style. A control character, or one that takes two UTF-16 units, is a run of its own."""
    for run in _RUN.finditer(styles, line.start, line.end):
        (start, end), style = run.span(), styles[run.start()]
        if style == Style.HIDDEN:
            continue
        for found in _UNUSUAL.finditer(text, start, end):
            if found.start() > start:
                yield start, found.start(), style
            yield *found.span(), style if found[0] > "\uffff" else Style.CONTROL
            start = found.end()
        if end > start:
            yield start, end, style
