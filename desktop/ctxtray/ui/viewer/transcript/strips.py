"""A transcript as a column of strips, which are horizontal slices of its cards.

A card with one long section has these strips, from the top: head, seam, text, fold, seam, foot. The
height of a text strip is a guess until it has been on screen.
"""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter
from typing import Literal, NamedTuple

from PySide6.QtGui import QFontMetrics, QImage

from ctxtray.archive.steps import Step
from ctxtray.ui.common import theme
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.transcript.typeset import Typeset, face
from ctxtray.viewer_backend.shapes import (
    PREVIEW,
    Card,
    CardKey,
    Paragraph,
    Place,
    Section,
    SectionKey,
    Source,
)

END = sys.maxsize
"""In a place: after every section of a card, or after every character of a section."""
BEFORE = -1
"""In a place: before the first section, or before the first character."""

_CARD_GAP = 12
_SECTION_GAP = GRID
_GUESSED_COLUMNS = 100
_GUESSED_LINES_PER_MESSAGE = 7
_GUESSED_LINES_OTHERWISE = 3
# These offsets sort an image, and then the "Show all" line, after all of a section's text.
_IMAGE_OFFSET = END - 2
_FOLD_OFFSET = END - 1
_UNFOLDED_AT_FIRST = ("event", "keep", "note")
_place = attrgetter("place")


class Extent(NamedTuple):
    """The heights at which a card begins and ends."""

    top: int
    bottom: int


@dataclass(slots=True, eq=False)
class Strip:
    """A horizontal slice of a card: its heading, a chunk of text, or the space between.

    A `wait` strip stands for a source that is not loaded yet. A `seam` is the space above or below
    a section, a `fold` is its "Show all" line, and a `foot` is the gap below the card.
    """

    kind: Literal["wait", "head", "text", "image", "fold", "seam", "foot"]
    place: Place
    """Strips are sorted by this."""
    height: int
    chunk: int = PREVIEW
    paragraphs: list[Paragraph] | None = None
    typeset: Typeset | None = None
    image: QImage | None = None
    """None until it has been read, and null if it cannot be."""


@dataclass
class Strips:
    """The strips of a list of sources, with the loaded cards and the unfolded sections."""

    sources: list[Source] = field(default_factory=list)
    cards: dict[int, list[Card]] = field(default_factory=dict)
    unfolded: set[SectionKey] = field(default_factory=set)
    all: list[Strip] = field(default_factory=list)
    tops: list[int] = field(default_factory=lambda: [0])
    """The top of each strip, and then the whole height."""

    def adopt(self, sources: Sequence[Source]) -> None:
        """Change to these sources, keeping what is loaded of each that has stayed in its place."""
        unchanged = set()
        waiting = []
        line_height = face("output").line_height
        for number, source in enumerate(sources):
            if number < len(self.sources) and self.sources[number] == source:
                unchanged.add(number)
            else:
                if isinstance(source, Step):
                    guessed_lines = _GUESSED_LINES_PER_MESSAGE * len(source.shown)
                else:
                    guessed_lines = _GUESSED_LINES_OTHERWISE
                place = Place(number, 0, BEFORE, 0)
                waiting.append(Strip("wait", place, line_height * guessed_lines))
        kept = [strip for strip in self.all if strip.place.source in unchanged]
        self.all = sorted(kept + waiting, key=_place)
        self.cards = {number: cards for number, cards in self.cards.items() if number in unchanged}
        last = len(self.sources) - 1  # a step that is still getting its results stays unfolded
        staying = unchanged | {last}
        self.unfolded = {key for key in self.unfolded if key.source in staying}
        self.sources = list(sources)

    def fill(self, number: int, cards: list[Card]) -> None:
        """Put the strips of a source's cards in the place of its `wait` strip."""
        self.cards[number] = cards
        strips: list[Strip] = []
        for index, card in enumerate(cards):
            if card.look in _UNFOLDED_AT_FIRST:
                self.unfolded.add(SectionKey(number, index, 0))
            strips += self._card_strips(CardKey(number, index), card)
        self._replace((number,), strips)

    def set_unfolded(self, key: SectionKey, unfolded: bool) -> None:
        """Unfold or fold a section."""
        if unfolded:
            self.unfolded.add(key)
        else:
            self.unfolded.discard(key)
        self._replace(key, list(self._section_strips(key, self.section(key))))

    def measure(self) -> None:
        """Work out `tops` again, after strips or their heights have changed."""
        self.tops = list(accumulate((strip.height for strip in self.all), initial=0))

    @property
    def height(self) -> int:
        return self.tops[-1]

    def holding(self, place: Place) -> Strip:
        """Return the strip that holds this place."""
        return self.all[self._index_of(place)]

    def top_of(self, place: Place) -> int:
        """Return the top of the strip that holds this place."""
        return self.tops[self._index_of(place)]

    def at(self, y: float) -> Strip:
        """Return the strip at this height, or the nearest."""
        return self.all[self._index_at(y)]

    def between(self, top: float, bottom: float) -> list[Strip]:
        """Return the strips that reach into this range of heights."""
        return self.all[self._index_at(top) : self._index_at(bottom) + 1]

    def extent(self, key: CardKey) -> Extent:
        """Return the top and the bottom of a card."""
        first, last = self._slice(key)
        return Extent(self.tops[first], self.tops[last])

    def card(self, place: Place | CardKey) -> Card | None:
        """Return the card at this place or key, or None if it is not loaded."""
        cards = self.cards.get(place.source, [])
        return cards[place.card] if place.card < len(cards) else None

    def section(self, place: Place | SectionKey) -> Section:
        """Return the section at this place or key."""
        return self.cards[place.source][place.card].sections[place.section]

    def _index_of(self, place: Place) -> int:
        return max(0, bisect_right(self.all, place, key=_place) - 1)

    def _index_at(self, y: float) -> int:
        return min(max(0, bisect_right(self.tops, y) - 1), len(self.all) - 1)

    def _slice(self, prefix: tuple[int, ...]) -> tuple[int, int]:
        """Return the range of the strips whose place begins with these numbers."""
        after = (*prefix[:-1], prefix[-1] + 1)
        return bisect_left(self.all, prefix, key=_place), bisect_left(self.all, after, key=_place)

    def _replace(self, prefix: tuple[int, ...], strips: list[Strip]) -> None:
        first, last = self._slice(prefix)
        self.all[first:last] = strips

    def _card_strips(self, key: CardKey, card: Card) -> Iterator[Strip]:
        heading_height = QFontMetrics(theme.font()).height() + 2 * GRID + 2
        yield Strip("head", Place(*key, BEFORE, 0), heading_height if card.title else 0)
        for index, section in enumerate(card.sections):
            yield from self._section_strips(SectionKey(*key, index), section)
        yield Strip("foot", Place(*key, END, 0), gap_after(card))

    def _section_strips(self, key: SectionKey, section: Section) -> Iterator[Strip]:
        unfolded = key in self.unfolded and bool(section.chunk_starts)
        if not unfolded and not section.preview:
            return
        line_height = face(section.form).line_height
        card = self.cards[key.source][key.card]
        yield Strip("seam", Place(*key, BEFORE), _seam_height(card, section))
        if unfolded:
            guessed_lines = max(1, section.lines, section.length // _GUESSED_COLUMNS)
            chunk_height = line_height * guessed_lines // len(section.chunk_starts)
            for chunk, start in enumerate(section.chunk_starts):
                yield Strip("text", Place(*key, start), chunk_height, chunk)
        else:
            guessed_lines = max(len(section.preview), section.preview_end // _GUESSED_COLUMNS)
            yield Strip(
                "text", Place(*key, 0), line_height * guessed_lines, paragraphs=section.preview
            )
        if section.image:
            yield Strip("image", Place(*key, _IMAGE_OFFSET), 0)
        if section.chunk_starts:
            yield Strip("fold", Place(*key, _FOLD_OFFSET), line_height + 6)
        yield Strip("seam", Place(*key, END), _SECTION_GAP)


def gap_after(card: Card | None) -> int:
    """Return the room below a card. One that has no frame needs none."""
    return 0 if card and card.look in ("assistant", "run") else _CARD_GAP


def _seam_height(card: Card, section: Section) -> int:
    """Return the room above a section, for a dividing line and for its title."""
    if section.form == "reasoning":
        return QFontMetrics(theme.font("caption")).height() + 2
    if section.title:
        return QFontMetrics(theme.font()).height() + 2 * GRID
    return _SECTION_GAP if card.look in ("tool", "event") else 0
