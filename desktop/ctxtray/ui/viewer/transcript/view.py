"""The transcript widget, which shows messages as a scrolling column of cards.

It is used for a session's messages, its notes, and raw events. The owner passes a list of
*sources*, such as the agent's steps, and a worker process turns those near the screen into cards.
This module handles keys and the context menu, and delegates the rest to its neighbours.
"""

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
from ctxtray.viewer_backend.models import Card, Position, SectionKey, Source

Key = Qt.Key


class Transcript(QAbstractScrollArea):
    """A scrolling column of cards. The owner may append to `commands`, the cards' context menu."""

    link_followed = Signal(object)
    notified = Signal(str)
    """Carries a sentence for the user about something that was done or has failed."""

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
                applies=_can_expand,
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
        self.loader = Loader(worker, self.scroller, self.notified.emit)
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
        """Replace the content, and scroll to its start, or with `at_end` to its end."""
        self.loader.ref = ref
        self.navigator.current = None
        self.navigator.selection = None
        self.navigator.target = None
        self.scroller.clear(at_end=at_end)
        self.scroller.set_sources(sources)

    def update_sources(self, sources: Sequence[Source]) -> None:
        """Update the content. The scroll position is kept, and so is an unaffected selection."""
        if self.navigator.selection:
            stop = max(self.navigator.selection).source + 1
            if list(sources[:stop]) != self.sources[:stop]:
                self.navigator.selection = None
        self.scroller.set_sources(sources)

    def activate(self) -> None:
        """Follow the current card's link, or else expand or collapse its text."""
        card = self.navigator.card
        if card and card.link:
            self.link_followed.emit(card.link)
        elif card:
            self._toggle(card, hidden=not _can_expand(card))

    def fetch_text(self, done: Callable[[str], object], *, whole_card: bool = False) -> None:
        """Load the selected text from the worker, and pass it to `done`.

        If nothing is selected, or with `whole_card`, that is the current card's text.
        """
        navigator = self.navigator
        expanded = set(self.scroller.strips.expanded)
        if navigator.selection and navigator.has_selection and not whole_card:
            start, end = sorted(navigator.selection)
        elif navigator.current and navigator.card:
            key = navigator.current
            shown = (
                index
                for index, section in enumerate(navigator.card.sections)
                if section.preview or (*key, index) in expanded
            )
            start = Position(*key, next(shown, 0), 0)  # after any hidden sections
            end = Position(*key, END, 0)
        else:
            return
        sources = self.sources[start.source : end.source + 1]
        self.loader.ask(text_between, sources, start, end, expanded, done=done)

    def copy(self) -> None:
        """Copy the selection, or else the current card."""
        self.fetch_text(self.put_on_clipboard)

    def put_on_clipboard(self, text: str) -> None:
        if not text:
            return
        # Qt would silently drop a lone surrogate, so it is replaced with a visible character.
        QGuiApplication.clipboard().setText(well_formed(text))
        message = ngettext("Copied {count:,} character.", "Copied {count:,} characters.", len(text))
        self.notified.emit(message.format(count=len(text)))

    def _movement_keys(self, *, shift: bool) -> dict[int, Callable[[], object]]:
        """Return the action of each key that scrolls, selects or activates a card."""
        bar = self.scroller.bar
        navigator = self.navigator
        moves: dict[int, Callable[[], object]] = {
            Key.Key_Down: partial(navigator.step, 1, scroll_first=True),
            Key.Key_Up: partial(navigator.step, -1, scroll_first=True),
            Key.Key_J: partial(navigator.step, 1),
            Key.Key_K: partial(navigator.step, -1),
            Key.Key_Return: self.activate,
            Key.Key_Enter: self.activate,
            Key.Key_Space: partial(bar.triggerAction, bar.SliderAction.SliderPageStepAdd),
            Key.Key_Home: partial(bar.triggerAction, bar.SliderAction.SliderToMinimum),
            Key.Key_End: partial(bar.triggerAction, bar.SliderAction.SliderToMaximum),
        }
        if shift:
            moves[Key.Key_Space] = partial(bar.triggerAction, bar.SliderAction.SliderPageStepSub)
            moves[Key.Key_Left] = partial(navigator.extend_selection, -1)
            moves[Key.Key_Right] = partial(navigator.extend_selection, 1)
        return moves

    def keyPressEvent(self, event: QKeyEvent) -> None:
        navigator = self.navigator
        moves = self._movement_keys(shift=event.modifiers() == Qt.KeyboardModifier.ShiftModifier)
        by_keys = {QKeySequence(command.keys): command for command in self.commands if command.keys}
        command = by_keys.get(QKeySequence(event.keyCombination()))
        card = navigator.card

        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            navigator.select_card()
        elif event.key() in moves:
            navigator.target = None  # the key cancels any scrolling to a message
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
        self.scroller.relayout()

    def showEvent(self, event: QShowEvent) -> None:
        self.scroller.refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange):
            self.scroller.relayout(restyled=True)
        super().changeEvent(event)

    def _toggle(self, card: Card, *, hidden: bool) -> None:
        """Expand or collapse either the card's hidden sections, or those that have a preview.

        A hidden section shows nothing while collapsed, like the JSON of an edit beside its diff.
        """
        current = self.navigator.current
        if current:
            keys = [
                SectionKey(*current, index)
                for index, section in enumerate(card.sections)
                if section.chunk_starts and section.hidden == hidden
            ]
            self.navigator.toggle(*keys)


def _can_expand(card: Card) -> bool:
    """Return whether the card has a section that is longer than its preview."""
    return any(section.chunk_starts and not section.hidden for section in card.sections)
