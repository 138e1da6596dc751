"""Painting the strips, with the current card, the selection and the matches of a search."""

from collections.abc import Iterator, Mapping
from functools import partial

from PySide6.QtGui import QColor, QPainter, QTextCharFormat

from ctxtray.archive.search.hits import Match
from ctxtray.archive.search.query import Query
from ctxtray.ui.common import theme
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.style import tint
from ctxtray.ui.viewer.transcript import drawing
from ctxtray.ui.viewer.transcript.commands import CardCommand, buttons
from ctxtray.ui.viewer.transcript.navigator import Navigator
from ctxtray.ui.viewer.transcript.pointer import Hover
from ctxtray.ui.viewer.transcript.scroller import Scroller
from ctxtray.ui.viewer.transcript.strips import END, Strip, gap_after
from ctxtray.ui.viewer.transcript.typeset import Span, shown_span
from ctxtray.viewer_backend.shapes import Paragraph


class Canvas:
    """Paints what is on screen."""

    def __init__(
        self, scroller: Scroller, navigator: Navigator, commands: list[CardCommand]
    ) -> None:
        self._scroller, self._navigator, self._commands = scroller, navigator, commands
        self._query: Query | None = None
        self._matches: Mapping[int, Match] = {}

    def highlight(self, query: Query | None, matches: Mapping[int, Match]) -> None:
        """Mark a search. A regular expression could run away here, so only its `matches`, by row, are marked."""
        self._query, self._matches = query, matches
        self._scroller.viewport.update()

    def paint(self, hover: Hover, *, focused: bool) -> None:
        scroller, viewport, visible = (
            self._scroller,
            self._scroller.viewport,
            self._scroller.visible(),
        )
        with smooth_painter(viewport) as painter:
            painter.fillRect(viewport.rect(), QColor(theme.colors().surface))
            for key in dict.fromkeys(strip.place[:2] for strip in visible):
                top, bottom = (edge - scroller.top for edge in scroller.strips.extent(key))
                card, box = scroller.strips.card(key), scroller.column()
                # The frame of a huge message reaches further than a painter can.
                box.setTop(max(top, -4 * GRID - (-top % GRID)))
                box.setBottom(min(bottom - gap_after(card), viewport.height() + 4 * GRID))
                if card:
                    drawing.draw_frame(
                        painter, box, card, current=key == self._navigator.current, focused=focused
                    )
                else:
                    drawing.draw_placeholder(painter, box)
            for strip in visible:
                self._paint_strip(painter, strip, hover)

    def _paint_strip(self, painter: QPainter, strip: Strip, hover: Hover) -> None:
        strips, box, (hovered, command) = self._scroller.strips, self._scroller.box(strip), hover
        card = strips.card(strip.place)
        if card is None or not strip.height or strip.kind == "foot" or strip.place[3] == END:
            return
        if strip.kind == "head":
            near = strip.place[:2] in (self._navigator.current, hovered and hovered.place[:2])
            icons = [button.icon for button in buttons(self._commands, card)] if near else []
            drawing.draw_heading(
                painter, box, card, icons, hovered_icon=command.icon if command else ""
            )
            return
        section = strips.section(strip.place)
        if section.form == "reasoning":
            drawing.draw_reasoning_bar(painter, box)
        if strip.kind == "seam":
            drawing.draw_seam(painter, box, section)
            return
        box.setLeft(self._scroller.text_left(strip))
        if strip.kind == "fold":
            unfolded = strip.place[:3] in strips.unfolded
            drawing.draw_fold(painter, box, section, unfolded=unfolded, hovered=strip is hovered)
        elif strip.image is not None and not strip.image.isNull():
            drawing.draw_image(painter, box, strip.image)
        elif strip.typeset:
            painter.save()
            painter.translate(box.topLeft())
            visible = -int(box.top()), self._scroller.viewport.height() - int(box.top())
            strip.typeset.paint(
                painter, visible, drawing.text_color(card, section), partial(self._marks, strip)
            )
            painter.restore()

    def _marks(self, strip: Strip, paragraph: Paragraph) -> Iterator[tuple[Span, QTextCharFormat]]:
        section, here = self._scroller.strips.section(strip.place), strip.place[:3]
        if (
            section.origin
            and (match := self._matches.get(section.origin[0]))
            and match.block == section.origin[1]
        ):
            yield shown_span(paragraph, match.start, match.end), _mark(selected=False)
        if self._query and not self._query.regex:
            text = paragraph.text
            for span in self._query.spans(text):
                start, end = (len(text[:at].encode("utf-16-le")) // 2 for at in span)
                yield (start, end), _mark(selected=False)
        if self._navigator.selection:
            first, last = sorted(self._navigator.selection)
            if first[:3] <= here <= last[:3]:
                start, end = (
                    first[3] if first[:3] == here else 0,
                    last[3] if last[:3] == here else END,
                )
                yield shown_span(paragraph, start, end), _mark(selected=True)


def _mark(*, selected: bool) -> QTextCharFormat:
    made, colors = QTextCharFormat(), theme.colors()
    made.setBackground(QColor(colors.accent) if selected else tint(colors.accent, 0.3))
    made.setForeground(QColor(colors.on_accent if selected else colors.text))
    return made
