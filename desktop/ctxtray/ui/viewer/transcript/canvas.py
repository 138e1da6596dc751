"""Paints the visible part of a transcript.

A transcript is a column of cards, and each card is divided into horizontal slices, called strips.
`Canvas` decides what to paint where, and the functions in `drawing` paint it.
"""

from collections.abc import Iterator, Mapping
from functools import partial

from PySide6.QtGui import QColor, QPainter, QTextCharFormat

from ctxtray.archive.search.hits import Match
from ctxtray.archive.search.query import Query
from ctxtray.ui.common import theme
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID, RADIUS
from ctxtray.ui.viewer.transcript import drawing
from ctxtray.ui.viewer.transcript.navigator import CardCommand, Navigator, buttons
from ctxtray.ui.viewer.transcript.pointer import Hover
from ctxtray.ui.viewer.transcript.scroller import Scroller
from ctxtray.ui.viewer.transcript.strips import END, Strip, gap_after
from ctxtray.ui.viewer.transcript.text_layout import Span, shown_span
from ctxtray.ui.viewer.widgets import fill_rounded, translucent
from ctxtray.viewer_backend.models import Card, CardKey, Paragraph

_FRAME_OVERHANG = 4 * GRID  # how far beyond the viewport a card's frame is drawn


class Canvas:
    """Paints the cards, with the current card, the selection and search matches highlighted."""

    def __init__(
        self, scroller: Scroller, navigator: Navigator, commands: list[CardCommand]
    ) -> None:
        self._scroller = scroller
        self._navigator = navigator
        self._commands = commands
        self._query: Query | None = None
        self._matches: Mapping[int, Match] = {}

    def highlight(self, query: Query | None, matches: Mapping[int, Match]) -> None:
        """Set the search whose matches are highlighted. None clears them.

        `matches` are those that the search has found, by their row in the log. A plain query is
        also matched against all visible text, but a regular expression is not, as it could freeze
        the UI.
        """
        self._query = query
        self._matches = matches
        self._scroller.viewport.update()

    def paint(self, hover: Hover, *, focused: bool) -> None:
        viewport = self._scroller.viewport
        visible = self._scroller.visible()
        with smooth_painter(viewport) as painter:
            painter.fillRect(viewport.rect(), QColor(theme.colors().surface))
            for key in dict.fromkeys(strip.position.card_key for strip in visible):
                self._paint_frame(painter, key, focused=focused)
            for strip in visible:
                card = self._scroller.strips.card(strip.position)
                is_below_section = strip.position.offset == END
                is_empty_space = strip.kind == "margin" or is_below_section
                if card and strip.height and not is_empty_space:
                    self._paint_strip(painter, strip, card, hover)

    def _paint_frame(self, painter: QPainter, key: CardKey, *, focused: bool) -> None:
        scroller = self._scroller
        card = scroller.strips.card(key)
        extent = scroller.strips.extent(key)
        top = extent.top - scroller.top
        bottom = extent.bottom - scroller.top - gap_after(card)
        # A huge card exceeds QPainter's range of coordinates, so its frame is clipped. A dashed
        # border repeats every GRID pixels, so the top loses a multiple of that to keep it still.
        dash_phase = -top % GRID
        box = scroller.column()
        box.setTop(max(top, -_FRAME_OVERHANG - dash_phase))
        box.setBottom(min(bottom, scroller.viewport.height() + _FRAME_OVERHANG))
        if card:
            current = key == self._navigator.current
            drawing.draw_frame(painter, box, card, current=current, focused=focused)
        else:  # it is not loaded yet
            fill_rounded(painter, box, theme.colors().window, RADIUS)

    def _paint_strip(self, painter: QPainter, strip: Strip, card: Card, hover: Hover) -> None:
        strips = self._scroller.strips
        box = self._scroller.box(strip)
        hovered, command = hover
        if strip.kind == "heading":
            key = strip.position.card_key
            icons = []
            if key == self._navigator.current or (hovered and hovered.position.card_key == key):
                icons = [button.icon for button in buttons(self._commands, card)]
            hovered_icon = command.icon if command else ""
            drawing.draw_heading(painter, box, card, icons, hovered_icon=hovered_icon)
            return
        section = strips.section(strip.position)
        if section.form == "reasoning":
            drawing.draw_reasoning_bar(painter, box)
        if strip.kind == "padding":  # the space above the section
            drawing.draw_section_header(painter, box, section)
            return
        box.setLeft(self._scroller.text_left(strip))
        if strip.kind == "expander":
            expanded = strip.position.section_key in strips.expanded
            drawing.draw_expander(
                painter, box, section, expanded=expanded, hovered=strip is hovered
            )
        elif strip.image is not None and not strip.image.isNull():
            drawing.draw_image(painter, box, strip.image)
        elif strip.layout:
            painter.save()
            painter.translate(box.topLeft())
            visible = -int(box.top()), self._scroller.viewport.height() - int(box.top())
            color = drawing.text_color(card, section)
            strip.layout.paint(painter, visible, color, partial(self._highlights, strip))
            painter.restore()

    def _highlights(
        self, strip: Strip, paragraph: Paragraph
    ) -> Iterator[tuple[Span, QTextCharFormat]]:
        """Yield the ranges of a paragraph that are matched or selected, each with its format."""
        origin = self._scroller.strips.section(strip.position).origin
        if origin:
            match = self._matches.get(origin.row)
            if match and match.block == origin.block:
                span = shown_span(paragraph, match.start, match.end)
                yield span, _highlight_format(selected=False)
        if self._query and not self._query.regex:
            for span in self._query.spans(paragraph.text):
                # Qt counts in UTF-16 units, of 2 bytes each.
                start, end = (len(paragraph.text[:edge].encode("utf-16-le")) // 2 for edge in span)
                yield (start, end), _highlight_format(selected=False)
        if self._navigator.selection:
            first, last = sorted(self._navigator.selection)
            section = strip.position.section_key
            if first.section_key <= section <= last.section_key:
                start = first.offset if first.section_key == section else 0
                end = last.offset if last.section_key == section else END
                yield shown_span(paragraph, start, end), _highlight_format(selected=True)


def _highlight_format(*, selected: bool) -> QTextCharFormat:
    text_format = QTextCharFormat()
    colors = theme.colors()
    if selected:
        text_format.setBackground(QColor(colors.accent))
        text_format.setForeground(QColor(colors.on_accent))
    else:
        text_format.setBackground(translucent(colors.accent, 0.3))
        text_format.setForeground(QColor(colors.text))
    return text_format
