"""Scrolling through strips, typesetting only those on screen.

A strip's real height is known only once it is typeset. The scroll bar is corrected as heights
change, so that what the reader sees does not jump.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtWidgets import QAbstractScrollArea

from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.transcript.strips import Strip, Strips
from ctxtray.ui.viewer.transcript.typeset import Typeset
from ctxtray.viewer_backend.shapes import PREVIEW, Place, Source

MARGIN = 2 * GRID
PADDING = 2 * GRID

_WIDEST_COLUMN = 104 * GRID
_REASONING_INDENT = 12
_MOST_LOADED_STRIPS = 80
_KEPT_DISTANT_STRIPS = 20


class Scroller(QObject):
    """Holds a transcript's strips, and places them in a scroll area."""

    arranged = Signal()
    """What is on screen has changed."""

    def __init__(self, area: QAbstractScrollArea) -> None:
        super().__init__(area)
        self.strips = Strips()
        self.viewport = area.viewport()
        self.bar = area.verticalScrollBar()
        self.bar.setSingleStep(3 * GRID)
        self.bar.valueChanged.connect(self._scrolled)
        self._loaded: dict[Strip, None] = {}  # a set that keeps its order
        self._correcting = False
        """Whether we are moving the scroll bar ourselves, and not the reader."""
        self._at_end = False
        self._width = 0.0

    @property
    def top(self) -> int:
        """The height, among the strips, of the viewport's upper edge."""
        return self.bar.value() - MARGIN

    @property
    def at_end(self) -> bool:
        """Whether the reader is at the end, and so follows the transcript as it grows."""
        return self._at_end or not self.bar.maximum()

    def visible(self, screens_around: int = 0) -> list[Strip]:
        """Return the strips on screen, and those within so many screens above and below."""
        height = self.viewport.height()
        extra = screens_around * height
        return self.strips.between(self.top - extra, self.top + height + extra)

    def column(self) -> QRectF:
        """Return where cards stand in the viewport. On a wide screen, lines stay short."""
        room = self.viewport.width()
        width = min(_WIDEST_COLUMN, room - 2 * MARGIN - GRID)
        return QRectF((room - width + GRID) // 2, 0, width, self.viewport.height())

    def box(self, strip: Strip) -> QRectF:
        """Return a strip's rectangle in the viewport."""
        column = self.column()
        top = self.strips.top_of(strip.place) - self.top
        return QRectF(column.left(), top, column.width(), strip.height)

    def text_left(self, strip: Strip) -> float:
        """Return where a strip's text begins in the viewport."""
        left = self.column().left() + PADDING
        if self.strips.section(strip.place).form == "reasoning":
            left += _REASONING_INDENT
        return left

    def clear(self, *, at_end: bool) -> None:
        """Drop all strips. The next sources are shown from their end, or from their start."""
        self.strips = Strips()
        self._loaded = {}
        self._at_end = at_end

    def adopt(self, sources: Sequence[Source]) -> None:
        """Show these sources. A reader at the end stays at the end."""
        if self.strips.all:
            self._at_end = self.at_end
        with self.steady():
            self.strips.adopt(sources)
        self.arrange()

    def scroll_to(self, top: float) -> None:
        """Scroll until this height is at the viewport's upper edge."""
        self._at_end = False
        self.bar.setValue(round(top) + MARGIN)
        self.arrange()

    def hold_at(self, place: Place, y: float) -> None:
        """Scroll until this place's strip stands at `y` in the viewport."""
        for _attempt in range(2):  # typesetting what comes into view may move it once
            self.scroll_to(self.strips.top_of(place) - y)

    @contextmanager
    def steady(self, fixed: Strip | None = None) -> Iterator[None]:
        """While strips change, keep this one, or a visible one, where it is on screen."""
        strips = self.strips
        bar = self.bar
        if fixed:
            self._at_end = False
        elif bar.value() > 0:
            # Prefer a strip whose height is final, and then any that is loaded.
            fixed = min(
                self.visible(),
                key=lambda strip: (strip.typeset is None, strip.kind == "wait"),
                default=None,
            )
        offset = self.top - strips.top_of(fixed.place) if fixed else 0

        yield

        strips.measure()
        height = self.viewport.height()
        self._correcting = True
        bar.setPageStep(height - 4 * GRID)
        bar.setMaximum(max(0, strips.height + 2 * MARGIN - height))
        bar.setEnabled(bar.maximum() > 0)
        if self._at_end:
            bar.setValue(bar.maximum())
        elif fixed:
            bar.setValue(strips.top_of(fixed.place) + offset + MARGIN)
        else:
            bar.setValue(0)
        self._correcting = False

    def arrange(self) -> None:
        """Typeset what is on screen, repaint, and emit `arranged`."""
        if not self.viewport.isVisible():
            return
        # One strip at a time, since each new height changes which others are on screen.
        while True:
            not_typeset = [
                strip
                for strip in self.visible()
                if strip.paragraphs is not None and not strip.typeset
            ]
            if not not_typeset:
                break
            with self.steady():
                self.typeset(not_typeset[-1] if self._at_end else not_typeset[0])
        self._release_distant()
        self.viewport.update()
        self.arranged.emit()

    def rearrange(self, *, restyled: bool = False) -> None:
        """Follow a change of size, font or colours."""
        with self.steady():
            if restyled or self._width != self.column().width():
                for strip in self._loaded:
                    strip.typeset = None
        self._width = self.column().width()
        self.arrange()

    def typeset(self, strip: Strip) -> Typeset:
        """Return a strip's laid-out text. Laying it out gives the strip its real height."""
        if strip.typeset is None:
            width = self.column().right() - PADDING - self.text_left(strip)
            form = self.strips.section(strip.place).form
            strip.typeset = Typeset(strip.paragraphs or [], form, width)
            strip.height = round(strip.typeset.height)
            self.track(strip)
        return strip.typeset

    def track(self, strip: Strip) -> None:
        """Note that a strip holds memory, to be released when the reader is far from it."""
        self._loaded[strip] = None

    def _scrolled(self, value: int) -> None:
        if not self._correcting:
            self._at_end = value == self.bar.maximum()
            self.arrange()

    def _release_distant(self) -> None:
        if len(self._loaded) <= _MOST_LOADED_STRIPS:
            return
        near = set(self.visible(screens_around=1))
        distant = [strip for strip in self._loaded if strip not in near]
        for strip in distant[:-_KEPT_DISTANT_STRIPS]:
            del self._loaded[strip]
            strip.typeset = None
            strip.image = None
            if strip.chunk != PREVIEW:  # a preview comes with its card, and is never fetched again
                strip.paragraphs = None
