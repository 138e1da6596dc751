"""Mouse handling for a transcript: hovering, tooltips, clicks and text selection.

A transcript is a column of cards, and each card is drawn as horizontal slices, called strips. What
a click does depends on the kind of strip under the mouse.
"""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QElapsedTimer, QEvent, QObject, QPointF, Qt, QTimer
from PySide6.QtGui import QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QToolTip

from ctxtray.archive.headings import item_heading
from ctxtray.ui.common.formats import key_names
from ctxtray.ui.common.widgets import tooltip_text
from ctxtray.ui.viewer.transcript.drawing import button_at
from ctxtray.ui.viewer.transcript.navigator import CardCommand, Navigator, buttons
from ctxtray.ui.viewer.transcript.scroller import Scroller
from ctxtray.ui.viewer.transcript.strips import Strip
from ctxtray.ui.viewer.widgets import clamp
from ctxtray.viewer_backend.models import Position

_DRAG_SCROLL_MS = 30
_CLICKABLE = ("heading", "expander")
_CURSORS = {
    "text": Qt.CursorShape.IBeamCursor,
    "heading": Qt.CursorShape.PointingHandCursor,
    "expander": Qt.CursorShape.PointingHandCursor,
}


class Hover(NamedTuple):
    """What is under the mouse: a strip, and the command of a button in a card's heading."""

    strip: Strip | None = None
    command: CardCommand | None = None


class Pointer(QObject):
    """An event filter on the viewport that turns mouse events into calls to the navigator.

    A click on a card's heading makes that card the current one, and calls `activate`.
    """

    def __init__(
        self,
        scroller: Scroller,
        navigator: Navigator,
        commands: list[CardCommand],
        activate: Callable[[], None],
    ) -> None:
        super().__init__(scroller)
        self.hover = Hover()
        self._scroller = scroller
        self._navigator = navigator
        self._commands = commands
        self._activate = activate
        self._dragged_to: QPointF | None = None
        """Where the mouse is while it selects text, and None at other times."""
        self._drag_timer = QTimer(scroller, interval=_DRAG_SCROLL_MS)
        self._since_double_click = QElapsedTimer()
        self._drag_timer.timeout.connect(self._drag)
        scroller.viewport.setMouseTracking(True)
        scroller.viewport.installEventFilter(self)

    def eventFilter(self, _viewport: QObject, event: QEvent) -> bool:
        kind = event.type()
        if isinstance(event, QHelpEvent):
            tip = tooltip_text(self._tip(QPointF(event.pos())))
            QToolTip.showText(event.globalPos(), tip, self._scroller.viewport)
        elif kind == QEvent.Type.Leave:
            self._set_hover(Hover())
        elif not isinstance(event, QMouseEvent):
            return False
        elif kind == QEvent.Type.MouseMove:
            self._move(event.position())
        elif kind == QEvent.Type.MouseButtonRelease:
            self._dragged_to = None
            self._drag_timer.stop()
        elif kind == QEvent.Type.MouseButtonPress:
            self._press(event)
        elif kind == QEvent.Type.MouseButtonDblClick:
            self._select_word(event.position(), whole_line=False)
        return True

    def _press(self, event: QMouseEvent) -> None:
        navigator = self._navigator
        point = event.position()
        strip, command = self._under(point)
        if strip is None:
            return
        navigator.target = None  # a click cancels any scrolling to a message
        navigator.set_current(strip.position.card_key)
        if event.button() != Qt.MouseButton.LeftButton:
            return
        # Qt has no event for a triple click.
        timer = self._since_double_click
        is_triple_click = timer.isValid() and timer.elapsed() <= QApplication.doubleClickInterval()
        if command and navigator.card:
            command.run(navigator.card)
        elif strip.kind == "heading":
            self._activate()
        elif strip.kind == "expander":
            navigator.toggle(strip.position.section_key)
        elif is_triple_click:
            self._select_word(point, whole_line=True)
        else:
            position = self._position_at(point)
            if navigator.selection and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                navigator.select(navigator.selection.start, position)
            else:
                navigator.select(position, position)
            self._dragged_to = point

    def _move(self, point: QPointF) -> None:
        if self._dragged_to is None:
            self._set_hover(self._under(point))
        else:
            self._dragged_to = point
            self._drag_timer.start()
            self._drag()

    def _set_hover(self, hover: Hover) -> None:
        if hover == self.hover:
            return
        self.hover = hover
        kind = hover.strip.kind if hover.strip else ""
        self._scroller.viewport.setCursor(_CURSORS.get(kind, Qt.CursorShape.ArrowCursor))
        self._scroller.viewport.update()

    def _drag(self) -> None:
        """Extend the selection to the mouse, and scroll while the mouse is outside the viewport."""
        selection = self._navigator.selection
        if self._dragged_to is None or selection is None:
            return
        y = self._dragged_to.y()
        beyond = y - clamp(y, 0, self._scroller.viewport.height())
        if beyond:
            self._scroller.scroll_to(self._scroller.top + beyond / 2)
        self._navigator.select(selection.start, self._position_at(self._dragged_to))

    def _select_word(self, point: QPointF, *, whole_line: bool) -> None:
        strip = self._under(point).strip
        if not (strip and strip.layout and strip.paragraphs):
            return
        offset = self._position_at(point).offset
        start, end = strip.layout.word_at(offset, whole_line=whole_line)
        section = strip.position.section_key
        self._navigator.select(Position(*section, start), Position(*section, end))
        if not whole_line:
            self._since_double_click.start()

    def _tip(self, point: QPointF) -> str:
        strip, command = self._under(point)
        if command:
            return f"{command.name}  {key_names(command.keys)}".strip()
        if strip is None or strip.kind != "heading":
            return ""
        card = self._scroller.strips.card(strip.position)
        if card is None:
            return ""
        heading = item_heading(card.item) if card.item else ""
        return "\n".join(line for line in (heading, card.detail, card.options) if line)

    def _under(self, point: QPointF) -> Hover:
        """Return the strip and the button at a point in the viewport."""
        strips = self._scroller.strips
        if not strips.all:
            return Hover()
        strip = strips.at(point.y() + self._scroller.top)
        box = self._scroller.box(strip)
        card = strips.card(strip.position)
        # `at` returns the nearest strip, even for a point beside or below the cards.
        if strip.kind in _CLICKABLE and not box.contains(point):
            return Hover()
        if card and strip.kind == "heading":
            offered = buttons(self._commands, card)
            slot = button_at(box, point.x())
            if 0 <= slot < len(offered):
                return Hover(strip, offered[slot])
        return Hover(strip)

    def _position_at(self, point: QPointF) -> Position:
        """Return the position in the text that is nearest to a point in the viewport."""
        scroller = self._scroller
        strip = scroller.strips.at(point.y() + scroller.top)
        if strip.layout and strip.paragraphs:
            inside = point - QPointF(scroller.text_left(strip), scroller.box(strip).top())
            return Position(*strip.position.section_key, strip.layout.offset_at(inside))
        return Position(*strip.position.section_key, max(0, strip.position.offset))
