"""Turns a block of a message's text into styled paragraphs, one chunk at a time.

A message can be megabytes long, so it is never laid out whole. While collapsed, it shows a preview
of its start. When expanded, it is split into chunks of about one screen, which the transcript
requests as they come into view.
"""

import re
import signal
import sys
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from ctxtray.text import inert
from ctxtray.viewer_backend import code
from ctxtray.viewer_backend.code import Styled
from ctxtray.viewer_backend.markdown import markdown
from ctxtray.viewer_backend.models import PREVIEW, Line, Origin, Paragraph, Section, Style, TextType


class _Size(NamedTuple):
    """The most that a piece of text may hold."""

    lines: int
    characters: int


_CHUNK_SIZE = _Size(lines=60, characters=2000)
_MOST_CHUNKS = 8000  # a text with very many lines gets more lines per chunk
_LONGEST_STYLED = 200_000  # in characters; longer texts are shown without styling
_STYLING_SECONDS = 1.0
_PREVIEW_SIZES: dict[TextType, _Size] = {
    "prose": _Size(lines=40, characters=2400),
    "typed": _Size(lines=24, characters=2400),
    "part": _Size(lines=10, characters=1000),
    "diff": _Size(lines=20, characters=1600),
    "code": _Size(lines=10, characters=800),
    "reasoning": _Size(lines=2, characters=260),
    "context": _Size(lines=3, characters=300),
    "arguments": _Size(lines=4, characters=320),
    "output": _Size(lines=6, characters=600),
}
_LONG_LINE_SHARE = 0.75  # a line that fills this much of a piece is split, not left to the next
_PREVIEW_SLACK = 1.5  # a text of up to this many times the preview's size is shown in full

_NOT_FROM_LOG = Origin(row=-1, block=0)
_SPELLED_SEPARATORS = {"\u2028": r"\u2028", "\u2029": r"\u2029"}  # Qt would break the line there
_LAST_SINGLE_UNIT = "\uffff"  # a later character takes two UTF-16 units

_SAME_STYLE = re.compile(rb"(.)\1*+", re.DOTALL)  # a run of equal bytes
# Finds what this does not list: control characters except the tab, line separators, overrides of
# the text's direction, lone surrogates, and characters that take two UTF-16 units, such as emoji.
_UNUSUAL = re.compile("[^\t -~\xa0-\u2027\u202f-\u2065\u206a-\ud7ff\ue000-\uffff]")


@dataclass
class SectionText:
    """The full text of a card's section. It stays in the worker, which sends only parts of it."""

    text: str
    form: TextType
    origin: Origin = _NOT_FROM_LOG
    language: str = ""
    title: str = ""
    hidden: bool = False
    """Whether it has no preview, because it is boilerplate or another section shows it better."""
    is_rendering: bool = False
    """Whether it is a reformatted version of the logged text, such as a diff."""
    image: str | None = None

    def rendered(
        self, text: str, form: TextType, title: str = "", language: str = ""
    ) -> "SectionText":
        """Return a more readable version of this text, which keeps its origin in the log."""
        return SectionText(text, form, self.origin, language, title, is_rendering=True)

    def section(self) -> Section:
        """Return the `Section` for the UI, with the preview and the start of each chunk."""
        preview_end = 0 if self.hidden else self._preview_end
        return Section(
            form=self.form,
            origin=None if self.is_rendering else self.origin,
            length=len(self.text),
            lines=self._line_count,
            preview_end=preview_end,
            preview=self.chunk(PREVIEW) if preview_end else [],
            chunk_starts=self._chunk_starts if preview_end < len(self.text) else [],
            title=self.title,
            image=self.image,
        )

    def chunk(self, number: int) -> list[Paragraph]:
        """Return the paragraphs of one chunk. The number `PREVIEW` selects the preview."""
        if number == PREVIEW:
            text = self.text[: self._preview_end]
            lines, styles = self._style(text)
            return [_paragraph(text, line, styles) for line in lines]

        is_last = number == len(self._chunk_starts) - 1
        start = self._chunk_starts[number]
        end = len(self.text) if is_last else self._chunk_starts[number + 1]
        if len(self.text) > _LONGEST_STYLED:
            # Only a raw event's JSON can be styled without the text that comes before the chunk.
            text = self.text[start:end]
            lines, styles = self._style(text) if self.form == "event" else _plain(text)
            return [_paragraph(text, line, styles, base=start) for line in lines]

        lines, styles = self._styled
        paragraphs = []
        for line in lines:
            begins_inside = start <= line.start and (is_last or line.start < end)
            runs_into = line.start < start < line.end
            if begins_inside or runs_into:
                clipped = replace(line, start=max(start, line.start), end=min(end, line.end))
                paragraphs.append(_paragraph(self.text, clipped, styles))
        return paragraphs

    @cached_property
    def _line_count(self) -> int:
        return self.text.removesuffix("\n").count("\n") + 1

    @cached_property
    def _preview_end(self) -> int:
        """The length of the preview, which is the whole text if that is short."""
        size = _PREVIEW_SIZES.get(self.form, _CHUNK_SIZE)
        if self.form == "arguments":
            newline = "\\n"  # as JSON escapes it
            line_count = self.text.count(newline, 0, 2 * size.characters)
        else:
            newline = "\n"
            line_count = self._line_count
        has_few_lines = line_count <= size.lines * _PREVIEW_SLACK
        if has_few_lines and len(self.text) <= size.characters * _PREVIEW_SLACK:
            return len(self.text)
        return self._piece_end(0, size, newline)

    @cached_property
    def _chunk_starts(self) -> list[int]:
        lines = max(_CHUNK_SIZE.lines, self._line_count // _MOST_CHUNKS)
        size = _CHUNK_SIZE._replace(lines=lines)
        starts = [0]
        end = self._piece_end(0, size)
        while end < len(self.text):
            starts.append(end)
            end = self._piece_end(end, size)
        return starts

    @cached_property
    def _styled(self) -> Styled:
        return self._style(self.text)

    def _piece_end(self, start: int, size: _Size, newline: str = "\n") -> int:
        """Return where a piece of at most this size ends: after a line, or else after a word."""
        piece = self.text[start : start + size.characters]
        *whole_lines, rest = piece.split(newline, size.lines)
        after_whole_lines = start + len(piece) - len(rest)
        if len(whole_lines) == size.lines:  # the limit on lines came first
            return after_whole_lines
        if start + len(piece) == len(self.text):
            return len(self.text)
        if len(rest) < size.characters * _LONG_LINE_SHARE:
            return after_whole_lines
        space = piece.rfind(" ", size.characters // 2)  # only in the second half
        return start + (space + 1 if space >= 0 else len(piece))

    def _style(self, text: str) -> Styled:
        """Split the text into lines and style it. It stays plain if styling takes too long."""
        with suppress(TimeoutError, RecursionError), _deadline():
            match self.form:
                case "prose" | "reasoning" | "context":
                    return markdown(text)
                case "arguments" | "event":
                    return code.json_text(text, reflow=self.form == "arguments")
                case "output":
                    return code.output(text, self.language)
                case "code":
                    return code.plain_lines(text), code.highlight(text, self.language)
                case "part":
                    return code.anchor_part(text)
                case "diff":
                    return code.diff(text, self.language)
                case "checklist":
                    return code.checklist(text)
        return _plain(text)


def _plain(text: str) -> Styled:
    return code.plain_lines(text), bytearray(len(text))


@contextmanager
def _deadline() -> Iterator[None]:
    """Raise TimeoutError if the block takes too long, as a lexer can on unusual text.

    On Windows it does nothing, since that has no such timer.
    """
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


def _paragraph(text: str, line: Line, styles: bytearray, base: int = 0) -> Paragraph:
    """Return a line's visible text, with its styles and the map back to the logged text.

    The map counts in UTF-16 units, as Qt does. For "**hi** 🧾", it is [2, 3, 6, 7, 7, 8].
    `text` may be only a part of the logged text, and `base` is the offset at which it starts.
    """
    pieces = []
    offsets = array("i")
    runs = []
    for start, end, style in _style_runs(text, line, styles):
        run_start = len(offsets)
        piece = text[start:end]
        if style == Style.CONTROL:
            piece = _SPELLED_SEPARATORS.get(piece) or inert(piece)
        is_one_unit_each = len(piece) == end - start and piece[0] <= _LAST_SINGLE_UNIT
        if is_one_unit_each:
            offsets.extend(range(base + start, base + end))
        else:
            # One logged character is shown as several units: spelled out, or a surrogate pair.
            offsets.extend([base + start] * max(2, len(piece)))
        pieces.append(piece)
        if style:
            runs.append((run_start, len(offsets) - run_start, style))
    offsets.append(base + line.end)
    logged_line = replace(line, start=base + line.start, end=base + line.end)
    return Paragraph(logged_line, "".join(pieces), offsets, runs)


def _style_runs(text: str, line: Line, styles: bytearray) -> Iterator[tuple[int, int, int]]:
    """Yield the start, end and style of each visible run of equally styled characters.

    A control character, or one that takes two UTF-16 units, is always a run of its own.
    """
    for run in _SAME_STYLE.finditer(styles, line.start, line.end):
        start, end = run.span()
        style = styles[start]
        if style == Style.HIDDEN:
            continue
        for unusual in _UNUSUAL.finditer(text, start, end):
            if unusual.start() > start:
                yield start, unusual.start(), style
            is_control = unusual[0] <= _LAST_SINGLE_UNIT
            yield unusual.start(), unusual.end(), Style.CONTROL if is_control else style
            start = unusual.end()
        if end > start:
            yield start, end, style
