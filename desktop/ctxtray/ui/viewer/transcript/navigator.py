"""Tracks a transcript's current card and text selection, and scrolls to them.

The keyboard, the mouse and search results all move through the transcript by calling `Navigator`.

A transcript is a list of *sources*, such as the agent's steps, and each is shown as cards. A card
is drawn as horizontal slices, called strips, whose positions run from BEFORE its text to its END.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ctxtray.archive.search.hits import Match
from ctxtray.archive.steps import Step, ToolRun
from ctxtray.text import clip
from ctxtray.ui.viewer.transcript.loader import Loader
from ctxtray.ui.viewer.transcript.scroller import MARGIN, Scroller
from ctxtray.ui.viewer.transcript.strips import BEFORE, END
from ctxtray.ui.viewer.widgets import announce, clamp
from ctxtray.viewer_backend.cards import locate
from ctxtray.viewer_backend.models import Card, CardKey, MatchLocation, Position, SectionKey

_LONGEST_ANNOUNCEMENT = 600
_SCROLL_STEPS_PER_KEY = 3


class CardCommand(NamedTuple):
    """An entry in a card's context menu.

    It is offered for the cards for which `applies` is true. If it has an icon, it also gets a
    button in the card's heading.
    """

    name: str
    applies: Callable[[Card], object]
    run: Callable[[Card], object]
    keys: str = ""
    icon: str = ""


def buttons(commands: list[CardCommand], card: Card) -> list[CardCommand]:
    """Return the commands that have a button in this card's heading, from right to left."""
    return [command for command in commands if command.icon and command.applies(card)]


class Selection(NamedTuple):
    """A text selection. `end` is before `start` if the user selected backwards."""

    start: Position
    end: Position


@dataclass
class _Target:
    """A message that we are scrolling to, which may take several loads to reach.

    `source` is the index of the source that holds it, and `row` its event's index in the log.
    """

    source: int
    row: int
    locating: bool
    """Whether the worker has yet to say where the match is shown."""
    location: MatchLocation | None = None
    """Where the search match is, or None to scroll to the top of the message."""


class Navigator:
    """Holds the current card and the selection, and keeps them in view."""

    def __init__(self, scroller: Scroller, loader: Loader) -> None:
        self.current: CardKey | None = None
        self.selection: Selection | None = None
        self.target: _Target | None = None
        self._scroller = scroller
        self._loader = loader
        self._seeking = False
        scroller.refreshed.connect(self._seek)

    @property
    def card(self) -> Card | None:
        """The current card, if there is one and it is loaded."""
        return self._scroller.strips.card(self.current) if self.current else None

    @property
    def has_selection(self) -> bool:
        """Whether the selection holds any text, and is not just a clicked place."""
        return self.selection is not None and self.selection.start != self.selection.end

    def reveal(self, row: int, match: Match | None = None) -> None:
        """Scroll to the message in this row of the log, and select `match` if it is given."""
        for number, source in enumerate(self._scroller.strips.sources):
            if not isinstance(source, Step | ToolRun):
                continue
            items = source.shown if isinstance(source, Step) else source.items
            if any(item.row == row for item in items):
                self.target = _Target(number, row, locating=match is not None)
                if match:
                    done = partial(self._located, self.target)
                    self._loader.ask(locate, source, row, match, done=done)
                self._scroller.refresh()
                return

    def set_current(self, key: CardKey) -> None:
        """Make this card the current one, and have a screen reader say it."""
        self.current = key
        card = self.card
        view = self._scroller.viewport.parentWidget()
        if card and view:
            text = " ".join(
                paragraph.text for section in card.sections for paragraph in section.preview
            )
            parts = [card.title, card.detail, *card.marks, text]
            spoken = clip(". ".join(part for part in parts if part), _LONGEST_ANNOUNCEMENT)
            view.setAccessibleDescription(spoken)
            announce(view, spoken)
        self._scroller.viewport.update()

    def select(self, start: Position, end: Position) -> None:
        self.selection = Selection(start, end)
        self._scroller.viewport.update()

    def select_card(self) -> None:
        if self.current:
            self.select(Position(*self.current, BEFORE, 0), Position(*self.current, END, 0))

    def extend_selection(self, characters: int) -> None:
        """Move the selection's end. Without a selection, begin at the current card's start."""
        if self.current:
            card_start = Position(*self.current, 0, 0)
            start, end = self.selection or (card_start, card_start)
            self.select(start, end._replace(offset=max(0, end.offset + characters)))

    def step(self, direction: int, *, scroll_first: bool = False) -> None:
        """Move to the next (1) or the previous (-1) card.

        With `scroll_first`, the rest of the current card is scrolled into view before moving on.
        """
        scroller = self._scroller
        strips = scroller.strips
        on_screen = [strip.position.card_key for strip in scroller.visible()]
        if not on_screen:
            return
        if self.current is None or self.current not in on_screen:
            # Begin at the first card whose heading is on screen.
            with_heading = (key for key in on_screen if strips.extent(key).top >= scroller.top)
            self.set_current(next(with_heading, on_screen[0]))
            return

        top, bottom = strips.extent(self.current)
        if direction > 0:
            more_to_read = bottom > scroller.top + scroller.viewport.height()
            neighbour = strips.at(bottom).position.card_key
        else:
            more_to_read = top < scroller.top
            neighbour = strips.at(top - 1).position.card_key
        if scroll_first and more_to_read:
            distance = _SCROLL_STEPS_PER_KEY * scroller.bar.singleStep()
            scroller.scroll_to(scroller.top + direction * distance)
            return

        self.selection = None
        self.set_current(neighbour)
        self._scroll_into_view(neighbour, prefer_end=scroll_first and direction < 0)

    def _scroll_into_view(self, key: CardKey, *, prefer_end: bool) -> None:
        """Scroll to a card. If it is taller than the viewport, show its start or its end."""
        scroller = self._scroller
        height = scroller.viewport.height()
        top, bottom = scroller.strips.extent(key)
        showing_start = top - MARGIN
        showing_end = bottom + MARGIN - height
        if showing_end <= showing_start:  # the card fits on screen, so scroll as little as we can
            scroller.scroll_to(clamp(scroller.top, showing_end, showing_start))
        elif prefer_end:
            scroller.scroll_to(showing_end)
        else:
            scroller.scroll_to(showing_start)

    def toggle(self, *keys: SectionKey) -> None:
        """Expand these sections of one card, or collapse them if all are already expanded."""
        scroller = self._scroller
        strips = scroller.strips
        expand = not strips.expanded.issuperset(keys)
        for key in keys:
            heading = strips.containing(Position(*key.card_key, BEFORE, 0))
            with scroller.keeping_position(heading):
                strips.set_expanded(key, expand)
            top, bottom = strips.extent(key.card_key)
            now_off_screen = bottom < scroller.top + 2 * MARGIN
            scroller.scroll_to(top - MARGIN if now_off_screen else scroller.top)

    def _located(self, target: _Target, location: MatchLocation | None) -> None:
        target.locating = False
        target.location = location
        self._seek()

    def _seek(self) -> None:
        """Take the next step towards the target, if there is one. This runs after every refresh."""
        if not self.target or self.target.locating or self._seeking:
            return
        self._seeking = True  # scrolling emits `refreshed`, which calls us again
        arrived = self._approach(self.target)
        self._seeking = False
        if arrived:
            self.target = None

    def _approach(self, target: _Target) -> bool:
        """Scroll towards the target. Return True once it is reached, or no longer exists.

        Content is loaded only near the screen. So we first scroll to the target's placeholder, then
        to the chunk that holds the match, and finally to the match's line.
        """
        scroller = self._scroller
        strips = scroller.strips
        if target.source not in strips.cards:
            scroller.scroll_to(strips.extent(CardKey(target.source, 0)).top - MARGIN)
            return target.source >= len(strips.sources)  # it is gone, so we give up

        if target.location:
            return self._approach_match(target.source, target.location)
        rows = [card.item.row if card.item else None for card in strips.cards[target.source]]
        card_no = rows.index(target.row) if target.row in rows else 0
        self.set_current(CardKey(target.source, card_no))
        scroller.hold_at(Position(target.source, card_no, BEFORE, 0), MARGIN)
        return True

    def _approach_match(self, source: int, location: MatchLocation) -> bool:
        """Select a match and scroll to it. Return False while its text is not loaded."""
        scroller = self._scroller
        strips = scroller.strips
        key = SectionKey(source, location.card, location.section)
        position = Position(*key, location.start)
        self.set_current(key.card_key)
        self.select(position, Position(*key, location.end))
        if location.end > strips.section(key).preview_end and key not in strips.expanded:
            self.toggle(key)
        strip = strips.containing(position)
        if strip.paragraphs is None:
            scroller.scroll_to(strips.top_of(position))
            return False
        with scroller.keeping_position(strip):
            line_top = scroller.lay_out(strip).top_of(location.start) if strip.paragraphs else 0
        a_third_down = scroller.viewport.height() // 3
        scroller.hold_at(position, a_third_down - line_top)
        return True
