"""Scrolls a transcript, and lays out only the text that is on screen.

A transcript is divided into horizontal slices, called strips. A strip's height is an estimate until
its text has been laid out, so the total height keeps changing as the user scrolls.
`Scroller.keeping_position` corrects the scroll bar for this, so that the content does not jump.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtWidgets import QAbstractScrollArea

from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.transcript.strips import Strip, Strips
from ctxtray.ui.viewer.transcript.text_layout import TextLayout
from ctxtray.viewer_backend.models import PREVIEW, Position, Source

MARGIN = 2 * GRID  # around the column of cards
PADDING = 2 * GRID  # between a card's edge and its text

_WIDEST_COLUMN = 104 * GRID
_GUTTER = GRID  # at the left, for the bar beside the current card
_PAGE_OVERLAP = 4 * GRID  # what stays on screen after Page Down
_REASONING_INDENT = 12
# Once more strips than this hold text or images, all but a few of the distant ones are unloaded.
_MOST_LOADED_STRIPS = 80
_KEPT_DISTANT_STRIPS = 20


class Scroller(QObject):
    """Holds a transcript's strips, and positions them in a scroll area."""

    refreshed = Signal()
    """Emitted whenever the visible strips may have changed."""

    def __init__(self, area: QAbstractScrollArea) -> None:
        super().__init__(area)
        self.strips = Strips()
        self.viewport = area.viewport()
        self.bar = area.verticalScrollBar()
        self.bar.setSingleStep(3 * GRID)
        self.bar.valueChanged.connect(self._scrolled)
        self._loaded: dict[Strip, None] = {}
        """The strips that hold text or an image, oldest first. The dict is an ordered set."""
        self._correcting = False
        """Whether we are moving the scroll bar ourselves, rather than the user."""
        self._at_end = False
        self._laid_out_width = 0.0

    @property
    def top(self) -> int:
        """The y coordinate, in the whole transcript, of the viewport's top edge."""
        return self.bar.value() - MARGIN

    @property
    def at_end(self) -> bool:
        """Whether the view is scrolled to the end. If so, it follows new messages."""
        return self._at_end or not self.bar.maximum()

    def visible(self, screens_around: int = 0) -> list[Strip]:
        """Return the strips on screen, plus those within `screens_around` screens of it."""
        height = self.viewport.height()
        extra = screens_around * height
        return self.strips.between(self.top - extra, self.top + height + extra)

    def column(self) -> QRectF:
        """Return the part of the viewport that cards occupy. It is centred and of limited width."""
        room = self.viewport.width() - _GUTTER
        width = min(_WIDEST_COLUMN, room - 2 * MARGIN)
        return QRectF(_GUTTER + (room - width) // 2, 0, width, self.viewport.height())

    def box(self, strip: Strip) -> QRectF:
        """Return a strip's rectangle in the viewport."""
        column = self.column()
        top = self.strips.top_of(strip.position) - self.top
        return QRectF(column.left(), top, column.width(), strip.height)

    def text_left(self, strip: Strip) -> float:
        """Return the x coordinate of a strip's text in the viewport."""
        left = self.column().left() + PADDING
        if self.strips.section(strip.position).form == "reasoning":
            left += _REASONING_INDENT
        return left

    def clear(self, *, at_end: bool) -> None:
        """Remove all strips. With `at_end`, the content that comes next is scrolled to its end."""
        self.strips = Strips()
        self._loaded = {}
        self._at_end = at_end

    def set_sources(self, sources: Sequence[Source]) -> None:
        """Show these sources, such as the agent's steps. A view at the end stays at the end."""
        if self.strips.all:
            self._at_end = self.at_end
        with self.keeping_position():
            self.strips.set_sources(sources)
        self.refresh()

    def scroll_to(self, top: float) -> None:
        """Scroll so that this y coordinate of the transcript is at the viewport's top edge."""
        self._at_end = False
        self.bar.setValue(round(top) + MARGIN)
        self.refresh()

    def hold_at(self, position: Position, y: float) -> None:
        """Scroll so that the strip containing `position` is `y` pixels below the viewport's top."""
        for _attempt in range(2):  # laying out what comes into view may move it once
            self.scroll_to(self.strips.top_of(position) - y)

    @contextmanager
    def keeping_position(self, fixed: Strip | None = None) -> Iterator[None]:
        """Keep the content still on screen while the `with` block changes strips or their heights.

        The strip `fixed` keeps its place, or a visible strip if none is given. Afterwards the
        strips are measured again, and the scroll bar's range is updated.
        """
        strips = self.strips
        if fixed:
            self._at_end = False
        elif self.bar.value() > 0:  # a view at the very top just stays there
            fixed = min(self.visible(), key=_unsteadiness, default=None)
        offset = self.top - strips.top_of(fixed.position) if fixed else 0
        yield
        strips.measure()
        self._correct_bar(top=strips.top_of(fixed.position) + offset if fixed else -MARGIN)

    def _correct_bar(self, top: int) -> None:
        """Fit the scroll bar to the strips, and move it to `top` unless it follows the end."""
        height = self.viewport.height()
        self._correcting = True
        self.bar.setPageStep(height - _PAGE_OVERLAP)
        self.bar.setMaximum(max(0, self.strips.height + 2 * MARGIN - height))
        self.bar.setEnabled(self.bar.maximum() > 0)
        self.bar.setValue(self.bar.maximum() if self._at_end else top + MARGIN)
        self._correcting = False

    def refresh(self) -> None:
        """Lay out the visible text, repaint, and emit `refreshed`."""
        if not self.viewport.isVisible():
            return
        # One strip at a time, since each new height changes which others are on screen.
        for strip in iter(self._next_to_lay_out, None):
            with self.keeping_position():
                self.lay_out(strip)
        self._release_distant()
        self.viewport.update()
        self.refreshed.emit()

    def relayout(self, *, restyled: bool = False) -> None:
        """Lay the text out again after a resize. `restyled` means a new font or new colours."""
        with self.keeping_position():
            if restyled or self._laid_out_width != self.column().width():
                for strip in self._loaded:
                    strip.layout = None
        self._laid_out_width = self.column().width()
        self.refresh()

    def lay_out(self, strip: Strip) -> TextLayout:
        """Return the layout of a strip's text. Creating it also sets the strip's real height."""
        if strip.layout is None:
            width = self.column().right() - PADDING - self.text_left(strip)
            form = self.strips.section(strip.position).form
            strip.layout = TextLayout(strip.paragraphs or [], form, width)
            strip.height = round(strip.layout.height)
            self.track(strip)
        return strip.layout

    def track(self, strip: Strip) -> None:
        """Record that a strip holds text or an image, so that it can be unloaded later."""
        self._loaded[strip] = None

    def _next_to_lay_out(self) -> Strip | None:
        """Return the first visible strip whose text is loaded but not laid out.

        A view that follows the end keeps its bottom edge still, so there the last one is taken.
        """
        strips = reversed(self.visible()) if self._at_end else self.visible()
        waiting = (strip for strip in strips if strip.paragraphs is not None and not strip.layout)
        return next(waiting, None)

    def _scrolled(self, value: int) -> None:
        if not self._correcting:
            self._at_end = value == self.bar.maximum()
            self.refresh()

    def _release_distant(self) -> None:
        """Free the text and images of strips far from the screen, if too many are loaded."""
        if len(self._loaded) <= _MOST_LOADED_STRIPS:
            return
        near = set(self.visible(screens_around=1))
        distant = [strip for strip in self._loaded if strip not in near]
        for strip in distant[:-_KEPT_DISTANT_STRIPS]:
            del self._loaded[strip]
            strip.layout = None
            strip.image = None
            if strip.chunk != PREVIEW:  # a preview comes with its card, and is never fetched again
                strip.paragraphs = None


def _unsteadiness(strip: Strip) -> tuple[bool, bool]:
    """Sort strips whose height is final first, and placeholders last."""
    return strip.layout is None, strip.kind == "placeholder"
