"""The mouse in a transcript: hovering, clicking and selecting."""

from collections.abc import Callable

from PySide6.QtCore import QElapsedTimer, QEvent, QObject, QPointF, Qt, QTimer
from PySide6.QtGui import QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QToolTip

from ctxtray.archive.headings import item_heading
from ctxtray.ui.common.formats import key_names
from ctxtray.ui.common.widgets import tooltip_text
from ctxtray.ui.viewer.transcript.commands import CardCommand, buttons
from ctxtray.ui.viewer.transcript.drawing import button_at
from ctxtray.ui.viewer.transcript.navigator import Navigator
from ctxtray.ui.viewer.transcript.scroller import Scroller
from ctxtray.ui.viewer.transcript.strips import Strip
from ctxtray.viewer_backend.shapes import Place

Hover = tuple[Strip | None, CardCommand | None]
"""The strip under the pointer, and the button."""

_CLICKABLE = ("head", "fold")
_SHAPES = {"text": Qt.CursorShape.IBeamCursor} | dict.fromkeys(
    _CLICKABLE, Qt.CursorShape.PointingHandCursor
)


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
        self._scroller, self._navigator, self._commands, self._activate = (
            scroller,
            navigator,
            commands,
            activate,
        )
        self._dragged_to: QPointF | None = None
        self._drag_scroll, self._double_clicked = QTimer(scroller, interval=30), QElapsedTimer()
        self._drag_scroll.timeout.connect(self._drag)
        scroller.viewport.setMouseTracking(True)
        scroller.viewport.installEventFilter(self)

    def eventFilter(self, _viewport: QObject, event: QEvent) -> bool:
        kind = event.type()
        if isinstance(event, QHelpEvent):
            QToolTip.showText(
                event.globalPos(),
                tooltip_text(self._tip(QPointF(event.pos()))),
                self._scroller.viewport,
            )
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
        elif self._select_word(event.position(), whole_line=False):
            self._double_clicked.start()
        return True

    def _press(self, event: QMouseEvent) -> None:
        navigator, (strip, command) = self._navigator, self._under(event.position())
        if strip is None:
            return
        navigator.target = None
        navigator.set_current(strip.place[:2])
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if command and navigator.card:
            command.run(navigator.card)
        elif strip.kind == "head":
            self._activate()
        elif strip.kind == "fold":
            navigator.toggle(strip.place[:3])
        elif self._double_clicked.isValid() and not self._double_clicked.hasExpired(
            QApplication.doubleClickInterval()
        ):
            self._select_word(event.position(), whole_line=True)
        else:
            place, extending = (
                self._place_at(event.position()),
                event.modifiers() & Qt.KeyboardModifier.ShiftModifier,
            )
            navigator.select(
                navigator.selection[0] if navigator.selection and extending else place, place
            )
            self._dragged_to = event.position()

    def _move(self, point: QPointF) -> None:
        if self._dragged_to is None:
            self._set_hover(self._under(point))
        else:
            self._dragged_to = point
            self._drag_scroll.start()
            self._drag()

    def _set_hover(self, hover: Hover) -> None:
        if hover != self.hover:
            self.hover, viewport = hover, self._scroller.viewport
            viewport.setCursor(
                _SHAPES.get(hover[0].kind if hover[0] else "", Qt.CursorShape.ArrowCursor)
            )
            viewport.update()

    def _drag(self) -> None:
        if self._dragged_to is not None and (selection := self._navigator.selection):
            y = self._dragged_to.y()
            if beyond := y - min(max(0, y), self._scroller.viewport.height()):
                self._scroller.scroll_to(self._scroller.top + beyond / 2)
            self._navigator.select(selection[0], self._place_at(self._dragged_to))

    def _select_word(self, point: QPointF, *, whole_line: bool) -> bool:
        strip = self._under(point)[0]
        if not (strip and strip.typeset and strip.paragraphs):
            return False
        start, end = strip.typeset.word_at(self._place_at(point)[3], whole_line=whole_line)
        self._navigator.select((*strip.place[:3], start), (*strip.place[:3], end))
        return True

    def _tip(self, point: QPointF) -> str:
        strip, command = self._under(point)
        if command:
            return f"{command.name}  {key_names(command.keys)}".strip()
        card = self._scroller.strips.card(strip.place) if strip and strip.kind == "head" else None
        lines = (
            [item_heading(card.item) if card.item else "", card.detail, card.options]
            if card
            else []
        )
        return "\n".join(filter(None, lines))

    def _under(self, point: QPointF) -> Hover:
        strips = self._scroller.strips
        if not strips.all:
            return None, None
        strip = strips.at(point.y() + self._scroller.top)
        box, card = self._scroller.box(strip), strips.card(strip.place)
        if strip.kind in _CLICKABLE and not box.contains(point):
            return None, None
        offered = buttons(self._commands, card) if card and strip.kind == "head" else []
        return strip, dict(enumerate(offered)).get(button_at(box, point.x()))

    def _place_at(self, point: QPointF) -> Place:
        scroller = self._scroller
        strip = scroller.strips.at(point.y() + scroller.top)
        if strip.typeset and strip.paragraphs:
            inside = point - QPointF(scroller.text_left(strip), scroller.box(strip).top())
            return *strip.place[:3], strip.typeset.offset_at(inside)
        return *strip.place[:3], max(0, strip.place[3])
