"""Painting the strips, with the current card, the selection and the matches of a search."""

from collections.abc import Iterator, Mapping
from functools import partial

from PySide6.QtGui import QColor, QPainter, QTextCharFormat

from ctxtray.archive.search.hits import Match
from ctxtray.archive.search.query import Query
from ctxtray.ui.common import theme
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.transcript import drawing
from ctxtray.ui.viewer.transcript.navigator import CardCommand, Navigator, buttons
from ctxtray.ui.viewer.transcript.pointer import Hover
from ctxtray.ui.viewer.transcript.scroller import Scroller
from ctxtray.ui.viewer.transcript.strips import END, Strip, gap_after
from ctxtray.ui.viewer.transcript.typeset import Span, shown_span
from ctxtray.ui.viewer.widgets import tint
from ctxtray.viewer_backend.shapes import Paragraph

_FRAME_OVERHANG = 4 * GRID  # how far beyond the viewport a card's frame is drawn


class Canvas:
    """Paints what is on screen."""

    def __init__(
        self, scroller: Scroller, navigator: Navigator, commands: list[CardCommand]
    ) -> None:
        self._scroller = scroller
        self._navigator = navigator
        self._commands = commands
        self._query: Query | None = None
        self._matches: Mapping[int, Match] = {}

    def highlight(self, query: Query | None, matches: Mapping[int, Match]) -> None:
        """Mark the matches of a search.

        A regular expression could take long enough to freeze the window. So for one we mark only
        the `matches` that the search found, which are given by their row in the log.
        """
        self._query = query
        self._matches = matches
        self._scroller.viewport.update()

    def paint(self, hover: Hover, *, focused: bool) -> None:
        """Paint the frames of the visible cards, and then their strips."""
        scroller = self._scroller
        viewport = scroller.viewport
        visible = scroller.visible()
        with smooth_painter(viewport) as painter:
            painter.fillRect(viewport.rect(), QColor(theme.colors().surface))
            for key in dict.fromkeys(strip.place.card_key for strip in visible):
                card = scroller.strips.card(key)
                top, bottom = (edge - scroller.top for edge in scroller.strips.extent(key))
                # The frame of a huge message reaches further than a painter can. It is cut off on
                # the grid, so that the dashes of an edge do not crawl while scrolling.
                box = scroller.column()
                box.setTop(max(top, -_FRAME_OVERHANG - (-top % GRID)))
                box.setBottom(min(bottom - gap_after(card), viewport.height() + _FRAME_OVERHANG))
                if card:
                    current = key == self._navigator.current
                    drawing.draw_frame(painter, box, card, current=current, focused=focused)
                else:
                    drawing.draw_placeholder(painter, box)
            for strip in visible:
                self._paint_strip(painter, strip, hover)

    def _paint_strip(self, painter: QPainter, strip: Strip, hover: Hover) -> None:
        strips = self._scroller.strips
        box = self._scroller.box(strip)
        hovered, command = hover
        card = strips.card(strip.place)
        if card is None or not strip.height or strip.kind == "foot" or strip.place.offset == END:
            return
        if strip.kind == "head":
            key = strip.place.card_key
            icons = []
            if key == self._navigator.current or (hovered and hovered.place.card_key == key):
                icons = [button.icon for button in buttons(self._commands, card)]
            hovered_icon = command.icon if command else ""
            drawing.draw_heading(painter, box, card, icons, hovered_icon=hovered_icon)
            return
        section = strips.section(strip.place)
        if section.form == "reasoning":
            drawing.draw_reasoning_bar(painter, box)
        if strip.kind == "seam":
            drawing.draw_seam(painter, box, section)
            return
        box.setLeft(self._scroller.text_left(strip))
        if strip.kind == "fold":
            unfolded = strip.place.section_key in strips.unfolded
            drawing.draw_fold(painter, box, section, unfolded=unfolded, hovered=strip is hovered)
        elif strip.image is not None and not strip.image.isNull():
            drawing.draw_image(painter, box, strip.image)
        elif strip.typeset:
            painter.save()
            painter.translate(box.topLeft())
            visible = -int(box.top()), self._scroller.viewport.height() - int(box.top())
            color = drawing.text_color(card, section)
            strip.typeset.paint(painter, visible, color, partial(self._marks, strip))
            painter.restore()

    def _marks(self, strip: Strip, paragraph: Paragraph) -> Iterator[tuple[Span, QTextCharFormat]]:
        """Yield the spans of a paragraph that are matched or selected, each with its look."""
        origin = self._scroller.strips.section(strip.place).origin
        if origin:
            match = self._matches.get(origin.row)
            if match and match.block == origin.block:
                yield shown_span(paragraph, match.start, match.end), _mark(selected=False)
        if self._query and not self._query.regex:
            for span in self._query.spans(paragraph.text):
                # Qt counts in UTF-16 units.
                start, end = (len(paragraph.text[:edge].encode("utf-16-le")) // 2 for edge in span)
                yield (start, end), _mark(selected=False)
        if self._navigator.selection:
            first, last = sorted(self._navigator.selection)
            section = strip.place.section_key
            if first.section_key <= section <= last.section_key:
                start = first.offset if first.section_key == section else 0
                end = last.offset if last.section_key == section else END
                yield shown_span(paragraph, start, end), _mark(selected=True)


def _mark(*, selected: bool) -> QTextCharFormat:
    look = QTextCharFormat()
    colors = theme.colors()
    look.setBackground(QColor(colors.accent) if selected else tint(colors.accent, 0.3))
    look.setForeground(QColor(colors.on_accent if selected else colors.text))
    return look
