"""The reader's place in a transcript: the current card, the selection, folding, and going to a message."""

from dataclasses import dataclass
from functools import partial

from ctxtray.archive.search.hits import Match
from ctxtray.archive.steps import Step, ToolRun
from ctxtray.text import clip
from ctxtray.ui.viewer.transcript.loader import Loader
from ctxtray.ui.viewer.transcript.scroller import MARGIN, Scroller
from ctxtray.ui.viewer.transcript.strips import END, CardKey, SectionKey
from ctxtray.ui.viewer.widgets import announce
from ctxtray.viewer_backend.cards import locate
from ctxtray.viewer_backend.shapes import Card, Place, Spot

_LONGEST_ANNOUNCEMENT = 600


@dataclass
class _Target:
    """A message that is being scrolled to."""

    source: int
    row: int
    locating: bool
    """The worker has yet to say where the match is shown."""
    spot: Spot | None = None


class Navigator:
    """Keeps the current card and the selection, and scrolls so that they can be seen."""

    def __init__(self, scroller: Scroller, loader: Loader) -> None:
        self.current: CardKey | None = None
        self.selection: tuple[Place, Place] | None = None
        """Where it was started, and where it was taken."""
        self.target: _Target | None = None
        self._scroller, self._loader, self._seeking = scroller, loader, False
        scroller.arranged.connect(self._seek)

    @property
    def card(self) -> Card | None:
        return self._scroller.strips.card(self.current) if self.current else None

    @property
    def has_selection(self) -> bool:
        return self.selection is not None and self.selection[0] != self.selection[1]

    def reveal(self, row: int, match: Match | None = None) -> None:
        """Go to the message in this row of the log, and select the match."""
        for number, source in enumerate(self._scroller.strips.sources):
            shown = (
                source.shown
                if isinstance(source, Step)
                else source.items
                if isinstance(source, ToolRun)
                else []
            )
            if any(item.row == row for item in shown):
                self.target = _Target(number, row, locating=match is not None)
                if match:
                    self._loader.ask(
                        locate, source, row, match, done=partial(self._located, self.target)
                    )
                self._scroller.arrange()
                return

    def set_current(self, key: CardKey) -> None:
        self.current = key
        if (card := self.card) and (view := self._scroller.viewport.parentWidget()):
            text = " ".join(
                paragraph.text for section in card.sections for paragraph in section.preview
            )
            spoken = clip(
                ". ".join(filter(None, [card.title, card.detail, *card.marks, text])),
                _LONGEST_ANNOUNCEMENT,
            )
            view.setAccessibleDescription(spoken)
            announce(view, spoken)
        self._scroller.viewport.update()

    def select(self, start: Place, end: Place) -> None:
        self.selection = start, end
        self._scroller.viewport.update()

    def select_card(self) -> None:
        if self.current:
            self.select((*self.current, -1, 0), (*self.current, END, 0))

    def extend_selection(self, characters: int) -> None:
        if self.current:
            start, end = self.selection or 2 * ((*self.current, 0, 0),)
            self.select(start, (*end[:3], max(0, end[3] + characters)))

    def step(self, direction: int, *, reading: bool = False) -> None:
        """Go to the next or previous card. When `reading`, first scroll through the rest of this one."""
        scroller, strips = self._scroller, self._scroller.strips
        screen_top, height = scroller.top, scroller.viewport.height()
        keys = list(dict.fromkeys(strip.place[:2] for strip in scroller.visible()))
        if not keys:
            return
        if self.current is None or self.current not in keys:
            self.set_current(
                next((key for key in keys if strips.extent(key)[0] >= screen_top), keys[0])
            )
            return
        top, bottom = strips.extent(self.current)
        if reading and (bottom > screen_top + height if direction > 0 else top < screen_top):
            scroller.scroll_to(screen_top + direction * 3 * scroller.bar.singleStep())
            return
        self.selection = None
        self.set_current(key := strips.at(bottom if direction > 0 else top - 1).place[:2])
        top, bottom = strips.extent(key)
        lowest, highest = sorted((top - MARGIN, bottom + MARGIN - height))
        if bottom - top > height - 2 * MARGIN:
            scroller.scroll_to(highest if reading and direction < 0 else lowest)
        else:
            scroller.scroll_to(min(max(screen_top, lowest), highest))

    def toggle(self, *keys: SectionKey) -> None:
        """Unfold these sections of one card, or fold them if all are unfolded."""
        scroller, strips = self._scroller, self._scroller.strips
        unfold = not strips.unfolded.issuperset(keys)
        for key in keys:
            with scroller.steady(strips.holding((key[0], key[1], -1, 0))):
                strips.set_unfolded(key, unfold)
            top, bottom = strips.extent(key)
            scroller.scroll_to(top - MARGIN if bottom < scroller.top + 2 * MARGIN else scroller.top)

    def _located(self, target: _Target, spot: Spot | None) -> None:
        target.locating, target.spot = False, spot
        self._seek()

    def _seek(self) -> None:
        """Get one step nearer to the target: its source, then its chunk, must each be loaded first."""
        if self.target and not self.target.locating and not self._seeking:
            self._seeking = True
            if self._approach(self.target):
                self.target = None
            self._seeking = False

    def _approach(self, target: _Target) -> bool:
        scroller, strips, spot = self._scroller, self._scroller.strips, target.spot
        if target.source not in strips.cards:
            scroller.scroll_to(strips.extent((target.source, 0))[0] - MARGIN)
            return target.source >= len(strips.sources)
        if spot is None:
            cards = strips.cards[target.source]
            index = next(
                (
                    index
                    for index, card in enumerate(cards)
                    if card.item and card.item.row == target.row
                ),
                0,
            )
            self.set_current((target.source, index))
            scroller.hold_at((target.source, index, -1, 0), MARGIN)
            return True
        key = target.source, spot.card, spot.section
        self.set_current(key[:2])
        self.select(place := (*key, spot.start), (*key, spot.end))
        if spot.end > strips.section(key).preview_end and key not in strips.unfolded:
            self.toggle(key)
        strip = strips.holding(place)
        if strip.paragraphs is None:
            scroller.scroll_to(strips.top_of(place))
            return False
        with scroller.steady(strip):
            inside = scroller.typeset(strip).top_of(spot.start) if strip.paragraphs else 0
        scroller.hold_at(place, scroller.viewport.height() // 3 - inside)
        return True
