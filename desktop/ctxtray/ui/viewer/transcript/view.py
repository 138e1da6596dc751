"""The transcript's widget, with its keys and its menu."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QMenu

from ctxtray.archive.catalog import SessionRef
from ctxtray.i18n import _, ngettext
from ctxtray.text import well_formed
from ctxtray.ui.common.formats import key_names
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.transcript.canvas import Canvas
from ctxtray.ui.viewer.transcript.loader import Loader
from ctxtray.ui.viewer.transcript.navigator import CardCommand, Navigator
from ctxtray.ui.viewer.transcript.pointer import Pointer
from ctxtray.ui.viewer.transcript.scroller import Scroller
from ctxtray.ui.viewer.transcript.strips import END
from ctxtray.viewer_backend.cards import text_between
from ctxtray.viewer_backend.shapes import Card, Place, SectionKey, Source

Key = Qt.Key


class Transcript(QAbstractScrollArea):
    """A column of cards of any length. Its owner may add to `commands`."""

    link_followed = Signal(object)
    told = Signal(str)
    """What was done, or what failed, in a sentence."""

    def __init__(self, worker: Worker, name: str) -> None:
        super().__init__()
        self.commands = [
            CardCommand(
                _("Copy"),
                keys="Ctrl+C",
                applies=lambda _card: self.navigator.has_selection,
                run=lambda _card: self.copy(),
            ),
            CardCommand(
                _("Copy the whole message"),
                icon="copy",
                applies=lambda card: card.sections,
                run=lambda _card: self.fetch_text(self.put_on_clipboard, whole_card=True),
            ),
            CardCommand(
                _("Fold or unfold"),
                keys="Return",
                applies=_can_fold,
                run=lambda _card: self.activate(),
            ),
            CardCommand(
                _("Show or hide the logged text"),
                keys="L",
                applies=lambda card: any(section.hidden for section in card.sections),
                run=partial(self._toggle, hidden=True),
            ),
        ]
        self.scroller = Scroller(self)
        self.loader = Loader(worker, self.scroller, self.told.emit)
        self.navigator = Navigator(self.scroller, self.loader)
        self.pointer = Pointer(self.scroller, self.navigator, self.commands, self.activate)
        self.canvas = Canvas(self.scroller, self.navigator, self.commands)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    @property
    def sources(self) -> list[Source]:
        return self.scroller.strips.sources

    def show_sources(
        self, ref: SessionRef, sources: Sequence[Source], *, at_end: bool = False
    ) -> None:
        """Show another transcript, from its start or from its end."""
        self.loader.ref = ref
        self.navigator.current = None
        self.navigator.selection = None
        self.navigator.target = None
        self.scroller.clear(at_end=at_end)
        self.scroller.adopt(sources)

    def update_sources(self, sources: Sequence[Source]) -> None:
        """Show the same transcript, grown or changed. A selection stays if its text is the same."""
        if self.navigator.selection:
            stop = max(self.navigator.selection).source + 1
            if list(sources[:stop]) != self.sources[:stop]:
                self.navigator.selection = None
        self.scroller.adopt(sources)

    def activate(self) -> None:
        """Follow the current card's link, or else fold or unfold its text."""
        card = self.navigator.card
        if card and card.link:
            self.link_followed.emit(card.link)
        elif card:
            self._toggle(card, hidden=not _can_fold(card))

    def fetch_text(self, done: Callable[[str], object], *, whole_card: bool = False) -> None:
        """Hand `done` the selected text, or else all that the current card shows."""
        navigator = self.navigator
        unfolded = set(self.scroller.strips.unfolded)
        if navigator.selection and navigator.has_selection and not whole_card:
            start, end = sorted(navigator.selection)
        elif navigator.current and navigator.card:
            key = navigator.current
            shown = (
                index
                for index, section in enumerate(navigator.card.sections)
                if section.preview or (*key, index) in unfolded
            )
            start = Place(*key, next(shown, 0), 0)
            end = Place(*key, END, 0)
        else:
            return
        sources = self.sources[start.source : end.source + 1]
        self.loader.ask(text_between, sources, start, end, unfolded, done=done)

    def copy(self) -> None:
        """Copy the selection, or else the current card."""
        self.fetch_text(self.put_on_clipboard)

    def put_on_clipboard(self, text: str) -> None:
        """Copy this text, and tell the person."""
        if not text:
            return
        QGuiApplication.clipboard().setText(well_formed(text))  # Qt would drop half an emoji unseen
        message = ngettext("Copied {count:,} character.", "Copied {count:,} characters.", len(text))
        self.told.emit(message.format(count=len(text)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        bar = self.scroller.bar
        navigator = self.navigator
        moves: dict[int, Callable[[], object]] = {
            Key.Key_Down: partial(navigator.step, 1, reading=True),
            Key.Key_Up: partial(navigator.step, -1, reading=True),
            Key.Key_J: partial(navigator.step, 1),
            Key.Key_K: partial(navigator.step, -1),
            Key.Key_Return: self.activate,
            Key.Key_Enter: self.activate,
            Key.Key_Space: partial(bar.triggerAction, bar.SliderAction.SliderPageStepAdd),
            Key.Key_Home: partial(bar.triggerAction, bar.SliderAction.SliderToMinimum),
            Key.Key_End: partial(bar.triggerAction, bar.SliderAction.SliderToMaximum),
        }
        if event.modifiers() == Qt.KeyboardModifier.ShiftModifier:
            moves[Key.Key_Space] = partial(bar.triggerAction, bar.SliderAction.SliderPageStepSub)
            moves[Key.Key_Left] = partial(navigator.extend_selection, -1)
            moves[Key.Key_Right] = partial(navigator.extend_selection, 1)
        by_keys = {QKeySequence(command.keys): command for command in self.commands if command.keys}
        command = by_keys.get(QKeySequence(event.keyCombination()))
        card = navigator.card

        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            navigator.select_card()
        elif event.key() in moves:
            navigator.target = None
            moves[event.key()]()
        elif card and command and command.applies(card):
            command.run(card)
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        card = self.navigator.card
        if card is None:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for command in self.commands:
            if command.applies(card):
                text = f"{command.name}\t{key_names(command.keys)}"
                menu.addAction(text, partial(command.run, card))
        menu.popup(event.globalPos())

    def paintEvent(self, event: QPaintEvent) -> None:
        self.canvas.paint(self.pointer.hover, focused=self.hasFocus())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.scroller.rearrange()

    def showEvent(self, event: QShowEvent) -> None:
        self.scroller.arrange()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange):
            self.scroller.rearrange(restyled=True)
        super().changeEvent(event)

    def _toggle(self, card: Card, *, hidden: bool) -> None:
        """Fold or unfold the card's hidden sections, or else those that have a preview."""
        current = self.navigator.current
        if current:
            keys = [
                SectionKey(*current, index)
                for index, section in enumerate(card.sections)
                if section.chunk_starts and section.hidden == hidden
            ]
            self.navigator.toggle(*keys)


def _can_fold(card: Card) -> bool:
    return any(section.chunk_starts and not section.hidden for section in card.sections)
