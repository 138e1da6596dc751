"""One chunk of paragraphs, set at a width. Text goes to `QTextLayout`, which knows no markup and loads nothing."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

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
from ctxtray.ui.viewer.style import style_color, tint
from ctxtray.viewer_backend.shapes import Form, Kind, Paragraph, Style

_INDENT = 3 * GRID
_CODE_PADDING = 12
_HEADING_SCALES = {"h1": 1.35, "h2": 1.18, "h3": 1.0}
_BLANK_HEIGHTS = {"gap": GRID, "rule": 2 * GRID, "code-end": GRID}
_MONO_FORMS = ("arguments", "code", "diff", "output", "event")

Span = tuple[int, int]
Marks = Callable[[Paragraph], Iterable[tuple[Span, QTextCharFormat]]]


@dataclass(slots=True)
class _LaidOut:
    """A paragraph, broken into lines and placed."""

    paragraph: Paragraph
    layout: QTextLayout
    box: QRectF
    origin: QPointF


@lru_cache(64)
def _face(kind: Kind, form: Form, _application_font: str) -> tuple[QFont, float, float]:
    """A font, its line height and its baseline. Both are fixed, so a fallback font does not make lines uneven."""
    mono = form in _MONO_FORMS or kind == "code"
    font = theme.mono_font() if mono else theme.font("caption" if kind == "code-top" else "body")
    if form in ("prose", "typed", "reasoning") and not mono:
        font.setPointSizeF(font.pointSizeF() * 1.08 * _HEADING_SCALES.get(kind, 1))
    if kind in _HEADING_SCALES or kind == "head-cell":
        font.setWeight(QFont.Weight.DemiBold)
    metrics = QFontMetricsF(font)
    height = round(metrics.height() * (1.25 if mono else 1.35))
    return font, height, round((height - metrics.height()) / 2 + metrics.ascent())


def face(form: Form, kind: Kind = "text") -> tuple[QFont, float, float]:
    return _face(kind, form, theme.font().key())


@lru_cache(128)
def _format(style: int, colors: Colors) -> QTextCharFormat:
    made = QTextCharFormat()
    if color := style_color(style):
        made.setForeground(QColor(color))
    elif style < Style.FAINT:
        if style & Style.BOLD:
            made.setFontWeight(QFont.Weight.DemiBold)
        made.setFontItalic(bool(style & Style.ITALIC))
        made.setFontStrikeOut(bool(style & Style.STRUCK))
        if style & Style.CODE:
            made.setFontFamilies([theme.mono_font().family()])
            made.setFontPointSize(theme.mono_font().pointSizeF())
            made.setBackground(tint(colors.muted, 0.14))
    return made


def _range(start: int, length: int, look: QTextCharFormat) -> QTextLayout.FormatRange:
    made = QTextLayout.FormatRange()
    made.start, made.length, made.format = start, length, look
    return made


def shown_span(paragraph: Paragraph, start: int, end: int) -> Span:
    """Where a span of the logged text is in the paragraph."""
    last = len(paragraph.offsets) - 1
    return bisect_left(paragraph.offsets, start, 0, last), bisect_left(
        paragraph.offsets, end, 0, last
    )


class Typeset:
    """Lays paragraphs out, paints them, and maps points to offsets in their text and back."""

    def __init__(self, paragraphs: Sequence[Paragraph], form: Form, width: float) -> None:
        self._paragraphs: list[_LaidOut] = []
        self._faces = {
            kind: face(form, kind) for kind in {paragraph.line.kind for paragraph in paragraphs}
        }
        self._option = QTextOption()
        self._option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._option.setTabStopDistance(4 * QFontMetricsF(theme.mono_font()).horizontalAdvance(" "))
        self.height = top = 0.0
        for paragraph in paragraphs:
            top = top if paragraph.line.columns[0] else self.height
            self._paragraphs.append(self._lay_out(paragraph, top, width))
            self.height = max(self.height, self._paragraphs[-1].box.bottom())

    def _lay_out(self, paragraph: Paragraph, top: float, width: float) -> _LaidOut:
        line, colors = paragraph.line, theme.colors()
        left = min(width / 2, line.indent * _INDENT + line.quoted * 2 * GRID)
        first, last = (left + share * (width - left) for share in line.columns)
        inset = _CODE_PADDING if line.kind.startswith("code") else 0
        spare = 2 * GRID if line.kind.endswith("cell") else inset
        above = (
            4
            if line.kind in ("cell", "head-cell", "h1", "h2", "h3")
            or (inset and line.kind != "code")
            else 0
        )
        font, line_height, baseline = self._faces[line.kind]
        layout = QTextLayout(paragraph.text, font)
        layout.setTextOption(self._option)
        layout.setCacheEnabled(True)
        if paragraph.runs:
            layout.setFormats(
                [
                    _range(start, length, _format(style, colors))
                    for start, length, style in paragraph.runs
                ]
            )
        height = 0.0
        layout.beginLayout()
        while (text_line := layout.createLine()).isValid():
            text_line.setLineWidth(max(GRID, last - first - inset - spare))
            text_line.setPosition(QPointF(0, height + baseline - text_line.ascent()))
            height += line_height
        layout.endLayout()
        height = (
            height + 2 * above
            if paragraph.text
            else _BLANK_HEIGHTS.get(line.kind, GRID if above else height)
        )
        return _LaidOut(
            paragraph,
            layout,
            QRectF(first, top, last - first, height),
            QPointF(first + inset, top + above),
        )

    def paint(self, painter: QPainter, visible: Span, color: str, marks: Marks) -> None:
        """`visible` is the range of heights on screen."""
        for each in self._paragraphs:
            if each.box.bottom() >= visible[0] and each.box.top() <= visible[1]:
                self._decorate(painter, each)
                painter.setPen(
                    QColor(theme.colors().muted if each.paragraph.line.quoted else color)
                )
                marked = [
                    _range(start, end - start, look)
                    for (start, end), look in marks(each.paragraph)
                    if end > start
                ]
                each.layout.draw(painter, each.origin, marked)

    def offset_at(self, point: QPointF) -> int:
        """The nearest place in the logged text."""
        above = [
            each for each in self._paragraphs if each.box.top() <= point.y()
        ] or self._paragraphs[:1]
        row = [each for each in above if each.box.top() == above[-1].box.top()]
        found = next((each for each in row if point.x() < each.box.right()), row[-1])
        inside = point - found.origin
        number = min(
            max(0, int(inside.y() // self._faces[found.paragraph.line.kind][1])),
            found.layout.lineCount() - 1,
        )
        return found.paragraph.offsets[found.layout.lineAt(number).xToCursor(inside.x())]

    def top_of(self, offset: int) -> float:
        found = self._holding(offset)
        return (
            found.origin.y()
            + found.layout.lineForTextPosition(shown_span(found.paragraph, offset, offset)[0]).y()
        )

    def word_at(self, offset: int, *, whole_line: bool) -> Span:
        found = self._holding(offset)
        offsets, layout, words = (
            found.paragraph.offsets,
            found.layout,
            QTextLayout.CursorMode.SkipWords,
        )
        if whole_line:
            return offsets[0], offsets[-1]
        end = layout.nextCursorPosition(shown_span(found.paragraph, offset, offset)[0], words)
        start = layout.previousCursorPosition(end, words)
        word = found.paragraph.text.encode("utf-16-le")[2 * start : 2 * end].decode(
            "utf-16-le", "replace"
        )
        end -= len(word) - len(word.rstrip())
        return offsets[start], offsets[end - 1] + 1 if end > start else offsets[start]

    def _holding(self, offset: int) -> _LaidOut:
        return next(
            (each for each in self._paragraphs if offset <= each.paragraph.line.end),
            self._paragraphs[-1],
        )

    def _decorate(self, painter: QPainter, each: _LaidOut) -> None:
        line, box, colors = each.paragraph.line, each.box, theme.colors()
        if line.quoted:
            painter.fillRect(QRectF(0, box.top(), 2, box.height()), QColor(colors.outline))
        if line.kind.startswith("code"):
            reach = box.adjusted(
                0, -2 * GRID * (line.kind != "code-top"), 0, 2 * GRID * (line.kind != "code-end")
            )
            painter.save()
            painter.setClipRect(box, Qt.ClipOperation.IntersectClip)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.window))
            painter.drawRoundedRect(reach, 6, 6)
            painter.restore()
        elif line.kind in ("added", "removed"):
            color = colors.good if line.kind == "added" else colors.danger
            painter.fillRect(box.adjusted(-GRID, 0, GRID, 0), tint(color, 0.13))
        elif line.kind == "rule":
            painter.fillRect(
                QRectF(box.left(), box.center().y(), box.width(), 1), QColor(colors.line)
            )
        elif line.kind == "cell":
            painter.fillRect(QRectF(box.left(), box.top(), box.width(), 1), QColor(colors.line))
        if line.box:
            inks = {
                "completed": colors.good,
                "in_progress": colors.accent_text,
                "chosen": colors.accent_text,
            }
            middle = box.top() + self._faces[line.kind][1] / 2
            draw_icon(
                painter,
                line.box,
                inks.get(line.box, colors.muted),
                box.left() - _INDENT - 2,
                middle,
            )
        if line.marker:
            font, line_height, _baseline = self._faces[line.kind]
            painter.setFont(font)
            painter.setPen(QColor(colors.muted))
            flags = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(
                QRectF(box.left() - 100 - GRID, box.top(), 100, line_height), flags, line.marker
            )
