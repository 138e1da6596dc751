"""Scrolling through strips, typesetting only those on screen, without a jump when a guessed height was wrong."""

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

_COLUMN = 104 * GRID
_KEPT_STRIPS = 80


class Scroller(QObject):
    """Holds a transcript's strips, and places them in a scroll area."""

    arranged = Signal()
    """What is on screen has changed."""

    def __init__(self, area: QAbstractScrollArea) -> None:
        super().__init__(area)
        self.strips, self.viewport, self.bar = Strips(), area.viewport(), area.verticalScrollBar()
        self.bar.setSingleStep(3 * GRID)
        self.bar.valueChanged.connect(self._scrolled)
        self._loaded: dict[Strip, None] = {}
        self._moving = self._at_end = False
        self._width = 0.0

    @property
    def top(self) -> int:
        """The height, among the strips, of the viewport's upper edge."""
        return self.bar.value() - MARGIN

    @property
    def at_end(self) -> bool:
        return self._at_end or not self.bar.maximum()

    def visible(self, screens_around: int = 0) -> list[Strip]:
        height = self.viewport.height()
        return self.strips.between(
            self.top - screens_around * height, self.top + (1 + screens_around) * height
        )

    def column(self) -> QRectF:
        """Where cards stand, in the viewport. Lines stay short enough to read on a wide screen."""
        room = self.viewport.width()
        width = min(_COLUMN, room - 2 * MARGIN - GRID)
        return QRectF((room - width + GRID) // 2, 0, width, self.viewport.height())

    def box(self, strip: Strip) -> QRectF:
        column = self.column()
        return QRectF(
            column.left(), self.strips.top_of(strip.place) - self.top, column.width(), strip.height
        )

    def text_left(self, strip: Strip) -> float:
        return (
            self.column().left()
            + PADDING
            + 12 * (self.strips.section(strip.place).form == "reasoning")
        )

    def clear(self, *, at_end: bool) -> None:
        self.strips, self._loaded, self._at_end = Strips(), {}, at_end

    def adopt(self, sources: Sequence[Source]) -> None:
        """Show these sources. A reader at the end stays at the end."""
        self._at_end = self.at_end if self.strips.all else self._at_end
        with self.steady():
            self.strips.adopt(sources)
        self.arrange()

    def scroll_to(self, top: float) -> None:
        self._at_end = False
        self.bar.setValue(round(top) + MARGIN)
        self.arrange()

    def hold_at(self, place: Place, y: float) -> None:
        """Scroll until this place's strip stands at `y`. Typesetting what comes into view may move it once."""
        for _attempt in range(2):
            self.scroll_to(self.strips.top_of(place) - y)

    @contextmanager
    def steady(self, fixed: Strip | None = None) -> Iterator[None]:
        """While strips change, keep this one, or one that the reader can see, where it is on screen."""
        strips, bar, height = self.strips, self.bar, self.viewport.height()
        at_start = not fixed and not bar.value()
        self._at_end &= fixed is None
        fixed = fixed or min(
            self.visible(),
            key=lambda each: (each.typeset is None, each.kind == "wait"),
            default=None,
        )
        offset = self.top - strips.top_of(fixed.place) if fixed else 0
        yield
        strips.measure()
        self._moving = True
        bar.setPageStep(height - 4 * GRID)
        bar.setMaximum(max(0, strips.height + 2 * MARGIN - height))
        bar.setEnabled(bar.maximum() > 0)
        if self._at_end:
            bar.setValue(bar.maximum())
        else:
            bar.setValue(
                strips.top_of(fixed.place) + offset + MARGIN if fixed and not at_start else 0
            )
        self._moving = False

    def arrange(self) -> None:
        if not self.viewport.isVisible():
            return
        while unset := [
            strip for strip in self.visible() if strip.paragraphs is not None and not strip.typeset
        ]:
            with self.steady():
                self.typeset(unset[-1 if self._at_end else 0])
        self._release_distant()
        self.viewport.update()
        self.arranged.emit()

    def rearrange(self, *, restyled: bool = False) -> None:
        """Follow a change of size, font or colours."""
        with self.steady():
            for strip in self._loaded if restyled or self._width != self.column().width() else ():
                strip.typeset = None
        self._width = self.column().width()
        self.arrange()

    def typeset(self, strip: Strip) -> Typeset:
        if strip.typeset is None:
            width = self.column().right() - PADDING - self.text_left(strip)
            strip.typeset = Typeset(
                strip.paragraphs or [], self.strips.section(strip.place).form, width
            )
            strip.height = round(strip.typeset.height)
            self.track(strip)
        return strip.typeset

    def track(self, strip: Strip) -> None:
        """Note that a strip holds memory, which is released when the reader has moved far from it."""
        self._loaded[strip] = None

    def _scrolled(self, value: int) -> None:
        if not self._moving:
            self._at_end = value == self.bar.maximum()
            self.arrange()

    def _release_distant(self) -> None:
        if len(self._loaded) > _KEPT_STRIPS:
            near = set(self.visible(1))
            for strip in [strip for strip in self._loaded if strip not in near][
                : -_KEPT_STRIPS // 4
            ]:
                del self._loaded[strip]
                strip.typeset = strip.image = None
                strip.paragraphs = strip.paragraphs if strip.chunk == PREVIEW else None
