"""A transcript as a column of strips. A strip's height is a guess until the strip has been on screen."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import attrgetter
from typing import Literal

from PySide6.QtGui import QFontMetrics, QImage

from ctxtray.archive.steps import Step
from ctxtray.ui.common import theme
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.transcript.typeset import Typeset, face
from ctxtray.viewer_backend.shapes import PREVIEW, Card, Paragraph, Place, Section, Source

END = sys.maxsize

_CARD_GAP = 12
_SECTION_GAP = GRID
_GUESSED_COLUMNS = 100
_OPEN_AT_FIRST = ("event", "keep", "note")
_place, _height = attrgetter("place"), attrgetter("height")

CardKey = tuple[int, int]
SectionKey = tuple[int, int, int]


@dataclass(slots=True, eq=False)
class Strip:
    """A horizontal slice of a card: its heading, a chunk of text, or the space between."""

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
    """The strips of a list of sources, with the cards that are loaded and the sections that are unfolded."""

    sources: list[Source] = field(default_factory=list)
    cards: dict[int, list[Card]] = field(default_factory=dict)
    unfolded: set[SectionKey] = field(default_factory=set)
    all: list[Strip] = field(default_factory=list)
    tops: list[int] = field(default_factory=lambda: [0])
    """Of each strip, and then the whole height."""

    def adopt(self, sources: Sequence[Source]) -> None:
        """Keep what is loaded of every source that has stayed in its place."""
        same = {
            number
            for number, (old, new) in enumerate(zip(self.sources, sources, strict=False))
            if old == new
        }
        line = int(face("output")[1])
        waiting = [
            Strip("wait", (number, 0, -1, 0), line * _guessed_lines(source))
            for number, source in enumerate(sources)
            if number not in same
        ]
        self.all = sorted(
            [strip for strip in self.all if strip.place[0] in same] + waiting, key=_place
        )
        self.cards = {number: cards for number, cards in self.cards.items() if number in same}
        last = len(self.sources) - 1  # a step that is still getting its results stays unfolded
        self.unfolded = {key for key in self.unfolded if key[0] in same or key[0] == last}
        self.sources = list(sources)

    def fill(self, number: int, cards: list[Card]) -> None:
        self.cards[number] = cards
        self.unfolded |= {
            (number, index, 0) for index, card in enumerate(cards) if card.look in _OPEN_AT_FIRST
        }
        made = [
            strip
            for index, card in enumerate(cards)
            for strip in self._card_strips(number, index, card)
        ]
        self._replace((number,), made)

    def set_unfolded(self, key: SectionKey, unfolded: bool) -> None:
        (self.unfolded.add if unfolded else self.unfolded.discard)(key)
        self._replace(key, list(self._section_strips(key, self.section(key))))

    def measure(self) -> None:
        self.tops = [0, *accumulate(map(_height, self.all))]

    @property
    def height(self) -> int:
        return self.tops[-1]

    def holding(self, place: Place) -> Strip:
        return self.all[self._index_of(place)]

    def top_of(self, place: Place) -> int:
        """The top of the strip that holds this place."""
        return self.tops[self._index_of(place)]

    def at(self, y: float) -> Strip:
        return self.all[self._index_at(y)]

    def between(self, top: float, bottom: float) -> list[Strip]:
        return self.all[self._index_at(top) : self._index_at(bottom) + 1]

    def extent(self, key: Sequence[int]) -> tuple[int, int]:
        """The top and bottom of a card."""
        first, last = self._slice(tuple(key[:2]))
        return self.tops[first], self.tops[last]

    def card(self, place: Sequence[int]) -> Card | None:
        cards = self.cards.get(place[0], [])
        return cards[place[1]] if place[1] < len(cards) else None

    def section(self, place: Sequence[int]) -> Section:
        return self.cards[place[0]][place[1]].sections[place[2]]

    def _index_of(self, place: Place) -> int:
        return max(0, bisect_right(self.all, place, key=_place) - 1)

    def _index_at(self, y: float) -> int:
        return min(max(0, bisect_right(self.tops, y) - 1), len(self.all) - 1)

    def _slice(self, prefix: tuple[int, ...]) -> tuple[int, int]:
        after = (*prefix[:-1], prefix[-1] + 1)
        return bisect_left(self.all, prefix, key=_place), bisect_left(self.all, after, key=_place)

    def _replace(self, prefix: tuple[int, ...], strips: list[Strip]) -> None:
        first, last = self._slice(prefix)
        self.all[first:last] = strips

    def _card_strips(self, number: int, index: int, card: Card) -> Iterator[Strip]:
        heading = QFontMetrics(theme.font()).height() + 2 * GRID + 2
        yield Strip("head", (number, index, -1, 0), heading if card.title else 0)
        for at, section in enumerate(card.sections):
            yield from self._section_strips((number, index, at), section)
        yield Strip("foot", (number, index, END, 0), gap_after(card))

    def _section_strips(self, key: SectionKey, section: Section) -> Iterator[Strip]:
        line = int(face(section.form)[1])
        unfolded = key in self.unfolded and section.starts
        if not unfolded and not section.preview:
            return
        yield Strip("seam", (*key, -1), seam_height(self.cards[key[0]][key[1]], section))
        if unfolded:
            guess = (
                line
                * max(1, section.lines, section.length // _GUESSED_COLUMNS)
                // len(section.starts)
            )
            yield from (
                Strip("text", (*key, start), guess, chunk)
                for chunk, start in enumerate(section.starts)
            )
        else:
            guess = line * max(len(section.preview), section.preview_end // _GUESSED_COLUMNS)
            yield Strip("text", (*key, 0), guess, paragraphs=section.preview)
        if section.image:
            yield Strip("image", (*key, END - 2), 0)
        if section.starts:
            yield Strip("fold", (*key, END - 1), line + 6)
        yield Strip("seam", (*key, END), _SECTION_GAP)


def _guessed_lines(source: Source) -> int:
    return 7 * len(source.shown) if isinstance(source, Step) else 3


def gap_after(card: Card | None) -> int:
    """A card that has no frame needs no room below."""
    return 0 if card and card.look in ("assistant", "run") else _CARD_GAP


def seam_height(card: Card, section: Section) -> int:
    """Above a section: room for a dividing line, and for its title."""
    if section.form == "reasoning":
        return QFontMetrics(theme.font("caption")).height() + 2
    if section.title:
        return QFontMetrics(theme.font()).height() + 2 * GRID
    return _SECTION_GAP if card.look in ("tool", "event") else 0
