"""The reader's place in a transcript: the current card, its commands, the selection and folds."""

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
from ctxtray.ui.viewer.widgets import announce
from ctxtray.viewer_backend.cards import locate
from ctxtray.viewer_backend.shapes import Card, CardKey, Place, SectionKey, Spot

_LONGEST_ANNOUNCEMENT = 600
_SCROLL_STEPS_PER_KEY = 3


class CardCommand(NamedTuple):
    """An entry of a card's menu. One with an icon is also a button in the card's heading."""

    name: str
    applies: Callable[[Card], object]
    run: Callable[[Card], object]
    keys: str = ""
    icon: str = ""


def buttons(commands: list[CardCommand], card: Card) -> list[CardCommand]:
    """Return the commands that are buttons in this card's heading, from the right."""
    return [command for command in commands if command.icon and command.applies(card)]


class Selection(NamedTuple):
    """Where a selection was started, and where it was taken, which may be earlier."""

    start: Place
    end: Place


@dataclass
class _Target:
    """A message that is being scrolled to: the number of its source, and its row in the log."""

    source: int
    row: int
    locating: bool
    """Whether the worker has yet to say where the match is shown."""
    spot: Spot | None = None


class Navigator:
    """Keeps the current card and the selection, and scrolls so that they can be seen."""

    def __init__(self, scroller: Scroller, loader: Loader) -> None:
        self.current: CardKey | None = None
        self.selection: Selection | None = None
        self.target: _Target | None = None
        self._scroller = scroller
        self._loader = loader
        self._seeking = False
        scroller.arranged.connect(self._seek)

    @property
    def card(self) -> Card | None:
        """The current card, if there is one and it is loaded."""
        return self._scroller.strips.card(self.current) if self.current else None

    @property
    def has_selection(self) -> bool:
        """Whether the selection holds any text, and is not just a clicked place."""
        return self.selection is not None and self.selection.start != self.selection.end

    def reveal(self, row: int, match: Match | None = None) -> None:
        """Go to the message in this row of the log, and select the match."""
        for number, source in enumerate(self._scroller.strips.sources):
            if not isinstance(source, Step | ToolRun):
                continue
            items = source.shown if isinstance(source, Step) else source.items
            if any(item.row == row for item in items):
                self.target = _Target(number, row, locating=match is not None)
                if match:
                    done = partial(self._located, self.target)
                    self._loader.ask(locate, source, row, match, done=done)
                self._scroller.arrange()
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

    def select(self, start: Place, end: Place) -> None:
        self.selection = Selection(start, end)
        self._scroller.viewport.update()

    def select_card(self) -> None:
        """Select all of the current card."""
        if self.current:
            self.select(Place(*self.current, BEFORE, 0), Place(*self.current, END, 0))

    def extend_selection(self, characters: int) -> None:
        """Move the selection's end. Without a selection, begin at the current card's start."""
        if self.current:
            card_start = Place(*self.current, 0, 0)
            start, end = self.selection or (card_start, card_start)
            self.select(start, end._replace(offset=max(0, end.offset + characters)))

    def step(self, direction: int, *, reading: bool = False) -> None:
        """Go to the next or previous card. When `reading`, first scroll through this one."""
        scroller = self._scroller
        strips = scroller.strips
        height = scroller.viewport.height()
        on_screen = [strip.place.card_key for strip in scroller.visible()]
        if not on_screen:
            return
        if self.current is None or self.current not in on_screen:
            # Begin at the first card whose heading is on screen.
            with_heading = (key for key in on_screen if strips.extent(key).top >= scroller.top)
            self.set_current(next(with_heading, on_screen[0]))
            return

        top, bottom = strips.extent(self.current)
        if direction > 0:
            more_to_read = bottom > scroller.top + height
            neighbour = strips.at(bottom).place.card_key
        else:
            more_to_read = top < scroller.top
            neighbour = strips.at(top - 1).place.card_key
        if reading and more_to_read:
            scroller.scroll_to(
                scroller.top + direction * _SCROLL_STEPS_PER_KEY * scroller.bar.singleStep()
            )
            return

        self.selection = None
        self.set_current(neighbour)
        top, bottom = strips.extent(neighbour)
        showing_start = top - MARGIN
        showing_end = bottom + MARGIN - height
        if showing_end <= showing_start:  # the card fits on screen, so scroll as little as we can
            scroller.scroll_to(min(max(scroller.top, showing_end), showing_start))
        elif reading and direction < 0:
            scroller.scroll_to(showing_end)
        else:
            scroller.scroll_to(showing_start)

    def toggle(self, *keys: SectionKey) -> None:
        """Unfold these sections of one card, or fold them if all are unfolded."""
        scroller = self._scroller
        strips = scroller.strips
        unfold = not strips.unfolded.issuperset(keys)
        for key in keys:
            heading = strips.holding(Place(*key.card_key, BEFORE, 0))
            with scroller.steady(heading):
                strips.set_unfolded(key, unfold)
            top, bottom = strips.extent(key.card_key)
            folded_out_of_sight = bottom < scroller.top + 2 * MARGIN
            scroller.scroll_to(top - MARGIN if folded_out_of_sight else scroller.top)

    def _located(self, target: _Target, spot: Spot | None) -> None:
        target.locating = False
        target.spot = spot
        self._seek()

    def _seek(self) -> None:
        if not self.target or self.target.locating or self._seeking:
            return
        self._seeking = True  # scrolling emits `arranged`, which calls us again
        arrived = self._approach(self.target)
        self._seeking = False
        if arrived:
            self.target = None

    def _approach(self, target: _Target) -> bool:
        """Scroll towards the target, and return whether it is reached or given up.

        Its source and then its chunk must be loaded first, which scrolling to them brings about.
        """
        scroller = self._scroller
        strips = scroller.strips
        if target.source not in strips.cards:
            scroller.scroll_to(strips.extent(CardKey(target.source, 0)).top - MARGIN)
            return target.source >= len(strips.sources)  # it is gone, so we give up

        spot = target.spot
        if spot is None:
            rows = [card.item.row if card.item else None for card in strips.cards[target.source]]
            card_no = rows.index(target.row) if target.row in rows else 0
            self.set_current(CardKey(target.source, card_no))
            scroller.hold_at(Place(target.source, card_no, BEFORE, 0), MARGIN)
            return True

        key = SectionKey(target.source, spot.card, spot.section)
        place = Place(*key, spot.start)
        self.set_current(key.card_key)
        self.select(place, Place(*key, spot.end))
        if spot.end > strips.section(key).preview_end and key not in strips.unfolded:
            self.toggle(key)
        strip = strips.holding(place)
        if strip.paragraphs is None:
            scroller.scroll_to(strips.top_of(place))
            return False
        with scroller.steady(strip):
            line_top = scroller.typeset(strip).top_of(spot.start) if strip.paragraphs else 0
        scroller.hold_at(place, scroller.viewport.height() // 3 - line_top)
        return True
