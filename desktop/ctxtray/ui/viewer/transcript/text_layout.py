"""Wraps a chunk of styled paragraphs to a given width, and paints it.

This uses `QTextLayout` rather than Qt's rich text, so nothing in a session is ever interpreted as
markup. What is shown can differ from the logged text, for example by hidden Markdown marks. An
*offset* is always an index into the logged text, and `Paragraph.offsets` maps between the two.
A paragraph's `line` is its line of the logged text, which may wrap into several on screen.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QPainter,
    QTextCharFormat,
    QTextLayout,
    QTextOption,
)

from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import draw_icon
from ctxtray.ui.common.theme import GRID, Colors
from ctxtray.ui.viewer.widgets import clamp, fill_rounded, translucent
from ctxtray.viewer_backend.models import Line, LineKind, Paragraph, Style, TextType

_INDENT = 3 * GRID
_CODE_PADDING = 12
_MARKER_WIDTH = 100  # room for a bullet or a number, to the left of a list item
_PROSE_SCALE = 1.08
_MONO_LINE_SPACING = 1.25
_LINE_SPACING = 1.35
_HEADING_SCALES = {"h1": 1.35, "h2": 1.18, "h3": 1.0}
_MONO_FORMS = ("arguments", "code", "diff", "output", "event")
_PADDED_KINDS = ("cell", "head-cell", "h1", "h2", "h3", "code-top", "code-end")
_BLANK_HEIGHTS = {"gap": GRID, "rule": 2 * GRID, **dict.fromkeys(_PADDED_KINDS, GRID)}
_CODE_COLORS: dict[int, tuple[str, str]] = {  # light, dark
    Style.KEYWORD: ("#8a3fb3", "#cfa3f0"),
    Style.STRING: ("#1d7a46", "#8fd0a3"),
    Style.NUMBER: ("#985b00", "#f2bb63"),
    Style.NAME: ("#2660b0", "#8dbbf5"),
}

Span = tuple[int, int]
"""The start and the end of a range."""
Highlights = Callable[[Paragraph], Iterable[tuple[Span, QTextCharFormat]]]
"""A function that returns the highlighted ranges of a paragraph, each with its format."""


@dataclass(slots=True)
class _LaidOut:
    """A paragraph, broken into lines and placed."""

    paragraph: Paragraph
    layout: QTextLayout
    box: QRectF
    """The paragraph's rectangle, including its padding."""
    origin: QPointF
    """The top left corner of its text."""


class LineFont(NamedTuple):
    """A font with a fixed line height and baseline, which keep lines even when Qt mixes fonts."""

    font: QFont
    line_height: int
    baseline: int


def line_font(form: TextType, kind: LineKind = "text") -> LineFont:
    """Return the font and line metrics for a kind of paragraph in a type of section."""
    return _cached_line_font(form, kind, theme.font().key())


@lru_cache(64)
def _cached_line_font(form: TextType, kind: LineKind, _application_font: str) -> LineFont:
    """Compute `line_font`. `_application_font` only invalidates the cache when the font changes."""
    mono = form in _MONO_FORMS or kind == "code"
    if mono:
        font = theme.mono_font()
    else:
        font = theme.font("caption" if kind == "code-top" else "body")
        if form in ("prose", "typed", "reasoning"):
            font.setPointSizeF(font.pointSizeF() * _PROSE_SCALE * _HEADING_SCALES.get(kind, 1))
    if kind in _HEADING_SCALES or kind == "head-cell":
        font.setWeight(QFont.Weight.DemiBold)
    metrics = QFontMetricsF(font)
    line_height = round(metrics.height() * (_MONO_LINE_SPACING if mono else _LINE_SPACING))
    space_above = (line_height - metrics.height()) / 2
    return LineFont(font, line_height, baseline=round(space_above + metrics.ascent()))


@lru_cache(128)
def _format(style: int, colors: Colors) -> QTextCharFormat:
    """Return the format of a `Style`, which is either a colour or a mix of flags such as BOLD."""
    theme_colors: dict[int, str] = {
        Style.FAINT: colors.faint,
        Style.COMMENT: colors.muted,
        Style.ADDED: colors.good,
        Style.REMOVED: colors.danger,
        Style.CONTROL: colors.danger,
    }
    text_format = QTextCharFormat()
    if style in _CODE_COLORS:
        light, dark = _CODE_COLORS[style]
        text_format.setForeground(QColor(dark if colors.dark else light))
    elif style in theme_colors:
        text_format.setForeground(QColor(theme_colors[style]))
    else:
        if style & Style.BOLD:
            text_format.setFontWeight(QFont.Weight.DemiBold)
        text_format.setFontItalic(bool(style & Style.ITALIC))
        text_format.setFontStrikeOut(bool(style & Style.STRUCK))
        if style & Style.CODE:
            text_format.setFontFamilies([theme.mono_font().family()])
            text_format.setFontPointSize(theme.mono_font().pointSizeF())
            text_format.setBackground(translucent(colors.muted, 0.14))
    return text_format


def _range(start: int, length: int, text_format: QTextCharFormat) -> QTextLayout.FormatRange:
    span = QTextLayout.FormatRange()
    span.start = start
    span.length = length
    span.format = text_format
    return span


def _break_lines(layout: QTextLayout, width: float, metrics: LineFont) -> float:
    """Wrap a layout's text at this width, and return the height of its lines."""
    height = 0.0
    layout.beginLayout()
    text_line = layout.createLine()
    while text_line.isValid():
        text_line.setLineWidth(width)
        text_line.setPosition(QPointF(0, height + metrics.baseline - text_line.ascent()))
        height += metrics.line_height
        text_line = layout.createLine()
    layout.endLayout()
    return height


def _column_edges(line: Line, width: float) -> tuple[float, float]:
    """Return a paragraph's left and right edge. Its indentation takes at most half the width."""
    quote_indent = 2 * GRID if line.quoted else 0
    margin = min(line.indent * _INDENT + quote_indent, width / 2)
    left_share, right_share = line.columns
    return margin + left_share * (width - margin), margin + right_share * (width - margin)


def shown_span(paragraph: Paragraph, start: int, end: int) -> Span:
    """Convert a range of the logged text to the corresponding range of the paragraph's text."""
    offsets = paragraph.offsets
    last = len(offsets) - 1
    return bisect_left(offsets, start, hi=last), bisect_left(offsets, end, hi=last)


class TextLayout:
    """Laid-out paragraphs, which can be painted and can convert between points and text offsets."""

    def __init__(self, paragraphs: Sequence[Paragraph], form: TextType, width: float) -> None:
        kinds = {paragraph.line.kind for paragraph in paragraphs}
        self._fonts = {kind: line_font(form, kind) for kind in kinds}
        self._option = QTextOption()
        self._option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._option.setTabStopDistance(4 * QFontMetricsF(theme.mono_font()).horizontalAdvance(" "))
        self._paragraphs: list[_LaidOut] = []
        self.height = 0.0
        top = 0.0
        for paragraph in paragraphs:
            left_edge, _right_edge = paragraph.line.columns
            if left_edge == 0:  # a table row's other cells keep the first cell's top
                top = self.height
            laid_out = self._lay_out(paragraph, top, width)
            self._paragraphs.append(laid_out)
            self.height = max(self.height, laid_out.box.bottom())

    def _lay_out(self, paragraph: Paragraph, top: float, width: float) -> _LaidOut:
        line = paragraph.line
        left, right = _column_edges(line, width)
        left_padding = _CODE_PADDING if line.kind.startswith("code") else 0
        right_padding = 2 * GRID if line.kind.endswith("cell") else left_padding
        top_padding = 4 if line.kind in _PADDED_KINDS else 0

        layout = self._styled_layout(paragraph)
        text_width = max(GRID, right - left - left_padding - right_padding)
        height = _break_lines(layout, text_width, self._fonts[line.kind]) + 2 * top_padding
        if not paragraph.text:
            height = _BLANK_HEIGHTS.get(line.kind, height)
        box = QRectF(left, top, right - left, height)
        return _LaidOut(paragraph, layout, box, QPointF(left + left_padding, top + top_padding))

    def _styled_layout(self, paragraph: Paragraph) -> QTextLayout:
        layout = QTextLayout(paragraph.text, self._fonts[paragraph.line.kind].font)
        layout.setTextOption(self._option)
        layout.setCacheEnabled(True)
        if paragraph.runs:
            colors = theme.colors()
            formats = [
                _range(start, length, _format(style, colors))
                for start, length, style in paragraph.runs
            ]
            layout.setFormats(formats)
        return layout

    def paint(self, painter: QPainter, visible: Span, color: str, highlights: Highlights) -> None:
        """Paint the paragraphs that overlap `visible`, a range of y coordinates."""
        top, bottom = visible
        for laid_out in self._paragraphs:
            if laid_out.box.bottom() < top or laid_out.box.top() > bottom:
                continue
            paragraph = laid_out.paragraph
            _draw_background(painter, paragraph.line, laid_out.box)
            _draw_bullet(painter, paragraph.line, laid_out.box, self._fonts[paragraph.line.kind])
            painter.setPen(QColor(theme.colors().muted if paragraph.line.quoted else color))
            highlighted = [
                _range(start, end - start, text_format)
                for (start, end), text_format in highlights(paragraph)
                if end > start
            ]
            laid_out.layout.draw(painter, laid_out.origin, highlighted)

    def offset_at(self, point: QPointF) -> int:
        """Return the offset in the logged text that is nearest to a point."""
        above = [each for each in self._paragraphs if each.box.top() <= point.y()]
        if not above:
            above = self._paragraphs[:1]
        row = [each for each in above if each.box.top() == above[-1].box.top()]  # a table's cells
        laid_out = next((cell for cell in row if point.x() < cell.box.right()), row[-1])
        inside = point - laid_out.origin
        line_height = self._fonts[laid_out.paragraph.line.kind].line_height
        line_no = clamp(int(inside.y() // line_height), 0, laid_out.layout.lineCount() - 1)
        position = laid_out.layout.lineAt(line_no).xToCursor(inside.x())
        return laid_out.paragraph.offsets[position]

    def top_of(self, offset: int) -> float:
        """Return the top of the line that shows this offset of the logged text."""
        laid_out, position = self._find(offset)
        return laid_out.origin.y() + laid_out.layout.lineForTextPosition(position).y()

    def word_at(self, offset: int, *, whole_line: bool) -> Span:
        """Return the span of the word, or of the whole line, at this offset of the logged text."""
        laid_out, position = self._find(offset)
        offsets = laid_out.paragraph.offsets
        if whole_line:
            return offsets[0], offsets[-1]
        end = laid_out.layout.nextCursorPosition(position, QTextLayout.CursorMode.SkipWords)
        start = laid_out.layout.previousCursorPosition(end, QTextLayout.CursorMode.SkipWords)
        # Qt counts in UTF-16 units of 2 bytes, and takes the spaces after a word with it.
        units = laid_out.paragraph.text.encode("utf-16-le")
        word = units[2 * start : 2 * end].decode("utf-16-le", "replace")
        end -= len(word) - len(word.rstrip())
        if end <= start:
            return offsets[start], offsets[start]
        return offsets[start], offsets[end - 1] + 1

    def _find(self, offset: int) -> tuple[_LaidOut, int]:
        """Return the paragraph that shows this logged offset, and the position in it."""
        reaching = (each for each in self._paragraphs if offset <= each.paragraph.line.end)
        laid_out = next(reaching, self._paragraphs[-1])
        position, _end = shown_span(laid_out.paragraph, offset, offset)
        return laid_out, position


def _draw_background(painter: QPainter, line: Line, box: QRectF) -> None:
    """Draw what lies behind a paragraph: a quote's bar, a fill, or a rule."""
    colors = theme.colors()
    if line.quoted:
        painter.fillRect(QRectF(0, box.top(), 2, box.height()), QColor(colors.outline))
    if line.kind.startswith("code"):
        # A code block is one rounded box, but is painted line by line. So each line's box is
        # stretched and then clipped, which cuts off the corners except at the block's two ends.
        above = 0 if line.kind == "code-top" else 2 * GRID
        below = 0 if line.kind == "code-end" else 2 * GRID
        painter.save()
        painter.setClipRect(box, Qt.ClipOperation.IntersectClip)
        fill_rounded(painter, box.adjusted(0, -above, 0, below), colors.window, radius=6)
        painter.restore()
    elif line.kind in ("added", "removed"):
        color = colors.good if line.kind == "added" else colors.danger
        painter.fillRect(box.adjusted(-GRID, 0, GRID, 0), translucent(color, 0.13))
    elif line.kind in ("rule", "cell"):
        y = box.center().y() if line.kind == "rule" else box.top()
        painter.fillRect(QRectF(box.left(), y, box.width(), 1), QColor(colors.line))


def _draw_bullet(painter: QPainter, line: Line, box: QRectF, font: LineFont) -> None:
    """Draw a paragraph's checkbox, bullet or number, to the left of its first line."""
    colors = theme.colors()
    if line.checkbox:
        active = colors.accent_text
        by_state = {"completed": colors.good, "in_progress": active, "chosen": active}
        color = by_state.get(line.checkbox, colors.muted)
        middle = box.top() + font.line_height / 2
        draw_icon(painter, line.checkbox, color, box.left() - _INDENT - 2, middle)
    if line.marker:
        area = QRectF(box.left() - _MARKER_WIDTH - GRID, box.top(), _MARKER_WIDTH, font.line_height)
        alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.setFont(font.font)
        painter.setPen(QColor(colors.muted))
        painter.drawText(area, alignment, line.marker)
