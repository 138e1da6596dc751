"""The mouse in a transcript: hovering, clicking and selecting.

A transcript is a column of cards, and each card is drawn as horizontal slices, called strips.
"""

from collections.abc import Callable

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
from ctxtray.viewer_backend.shapes import Place

Hover = tuple[Strip | None, CardCommand | None]
"""The strip under the pointer, and the button."""

_DRAG_SCROLL_MS = 30
_CLICKABLE = ("head", "fold")
_CURSORS = {
    "text": Qt.CursorShape.IBeamCursor,
    "head": Qt.CursorShape.PointingHandCursor,
    "fold": Qt.CursorShape.PointingHandCursor,
}


class Pointer(QObject):
    """Turns the viewport's mouse events into moves of the navigator and commands."""

    def __init__(
        self,
        scroller: Scroller,
        navigator: Navigator,
        commands: list[CardCommand],
        activate: Callable[[], None],
    ) -> None:
        super().__init__(scroller)
        self.hover: Hover = None, None
        self._scroller = scroller
        self._navigator = navigator
        self._commands = commands
        self._activate = activate
        self._dragged_to: QPointF | None = None
        self._drag_scroll = QTimer(scroller, interval=_DRAG_SCROLL_MS)
        self._double_clicked = QElapsedTimer()
        self._drag_scroll.timeout.connect(self._drag)
        scroller.viewport.setMouseTracking(True)
        scroller.viewport.installEventFilter(self)

    def eventFilter(self, _viewport: QObject, event: QEvent) -> bool:
        kind = event.type()
        if isinstance(event, QHelpEvent):
            tip = tooltip_text(self._tip(QPointF(event.pos())))
            QToolTip.showText(event.globalPos(), tip, self._scroller.viewport)
        elif kind == QEvent.Type.Leave:
            self._set_hover((None, None))
        elif not isinstance(event, QMouseEvent):
            return False
        elif kind == QEvent.Type.MouseMove:
            self._move(event.position())
        elif kind == QEvent.Type.MouseButtonRelease:
            self._dragged_to = None
            self._drag_scroll.stop()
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
        navigator.target = None
        navigator.set_current(strip.place.card_key)
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if command and navigator.card:
            command.run(navigator.card)
        elif strip.kind == "head":
            self._activate()
        elif strip.kind == "fold":
            navigator.toggle(strip.place.section_key)
        elif self._is_third_click():
            self._select_word(point, whole_line=True)
        else:
            place = self._place_at(point)
            if navigator.selection and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                navigator.select(navigator.selection.start, place)
            else:
                navigator.select(place, place)
            self._dragged_to = point

    def _is_third_click(self) -> bool:
        timer = self._double_clicked
        return timer.isValid() and not timer.hasExpired(QApplication.doubleClickInterval())

    def _move(self, point: QPointF) -> None:
        if self._dragged_to is None:
            self._set_hover(self._under(point))
        else:
            self._dragged_to = point
            self._drag_scroll.start()
            self._drag()

    def _set_hover(self, hover: Hover) -> None:
        if hover == self.hover:
            return
        self.hover = hover
        strip, _command = hover
        kind = strip.kind if strip else ""
        self._scroller.viewport.setCursor(_CURSORS.get(kind, Qt.CursorShape.ArrowCursor))
        self._scroller.viewport.update()

    def _drag(self) -> None:
        """Take the selection to the pointer, and scroll while that is beyond the viewport."""
        selection = self._navigator.selection
        if self._dragged_to is None or selection is None:
            return
        y = self._dragged_to.y()
        beyond = y - min(max(0, y), self._scroller.viewport.height())
        if beyond:
            self._scroller.scroll_to(self._scroller.top + beyond / 2)
        self._navigator.select(selection.start, self._place_at(self._dragged_to))

    def _select_word(self, point: QPointF, *, whole_line: bool) -> None:
        strip, _command = self._under(point)
        if not (strip and strip.typeset and strip.paragraphs):
            return
        offset = self._place_at(point).offset
        start, end = strip.typeset.word_at(offset, whole_line=whole_line)
        section = strip.place.section_key
        self._navigator.select(Place(*section, start), Place(*section, end))
        if not whole_line:
            self._double_clicked.start()

    def _tip(self, point: QPointF) -> str:
        strip, command = self._under(point)
        if command:
            return f"{command.name}  {key_names(command.keys)}".strip()
        if strip is None or strip.kind != "head":
            return ""
        card = self._scroller.strips.card(strip.place)
        if card is None:
            return ""
        heading = item_heading(card.item) if card.item else ""
        return "\n".join(line for line in (heading, card.detail, card.options) if line)

    def _under(self, point: QPointF) -> Hover:
        strips = self._scroller.strips
        if not strips.all:
            return None, None
        strip = strips.at(point.y() + self._scroller.top)
        box = self._scroller.box(strip)
        card = strips.card(strip.place)
        if strip.kind in _CLICKABLE and not box.contains(point):
            return None, None
        if card and strip.kind == "head":
            offered = buttons(self._commands, card)
            slot = button_at(box, point.x())
            if 0 <= slot < len(offered):
                return strip, offered[slot]
        return strip, None

    def _place_at(self, point: QPointF) -> Place:
        scroller = self._scroller
        strip = scroller.strips.at(point.y() + scroller.top)
        if strip.typeset and strip.paragraphs:
            inside = point - QPointF(scroller.text_left(strip), scroller.box(strip).top())
            return Place(*strip.place.section_key, strip.typeset.offset_at(inside))
        return Place(*strip.place.section_key, max(0, strip.place.offset))
