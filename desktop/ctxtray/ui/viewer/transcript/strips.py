"""The transcript's layout, as a sorted list of strips.

A transcript is a column of cards, about one for each message, and a card has sections of text. A
*strip* is a full-width horizontal slice of a card, and is the unit that is loaded and painted. A
card with one long section has these strips:

    heading    the card's icon and title
    padding    the space above the section
    text       the preview, or one strip for each chunk if the section is expanded
    expander   the "Show all" line
    padding    the space below the section
    margin     the gap before the next card

Cards are made from *sources*, such as a step of the agent. Until a source is loaded, a single
placeholder strip stands in for its cards. The heights of placeholders and of text that has not been
on screen are estimates.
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
from ctxtray.ui.viewer.transcript.text_layout import TextLayout, line_font
from ctxtray.ui.viewer.widgets import clamp
from ctxtray.viewer_backend.models import (
    PREVIEW,
    Card,
    CardKey,
    Paragraph,
    Position,
    Section,
    SectionKey,
    Source,
)

# Special values for the `section` and the `offset` of a position. They sort before and after every
# real section number or character offset.
BEFORE = -1
END = sys.maxsize

_CARD_GAP = 12
_SECTION_GAP = GRID
_GUESSED_COLUMNS = 100  # characters in a wrapped line
_GUESSED_LINES_PER_MESSAGE = 7
_GUESSED_LINES_OTHERWISE = 3
# These offsets sort an image, and then the "Show all" line, after all of a section's text.
_IMAGE_OFFSET = END - 2
_EXPANDER_OFFSET = END - 1
_EXPANDED_AT_FIRST = ("event", "keep", "note")  # categories of cards
_sort_key = attrgetter("position")


class Extent(NamedTuple):
    """The y coordinates of a card's top and bottom."""

    top: int
    bottom: int


@dataclass(slots=True, eq=False)
class Strip:
    """A horizontal slice of a card: its heading, a chunk of text, an image, or empty space."""

    kind: Literal["placeholder", "heading", "text", "image", "expander", "padding", "margin"]
    position: Position
    """Its source, card, section and character offset. Strips are sorted by this."""
    height: int
    chunk: int = PREVIEW
    """Which chunk of its section a text strip shows."""
    paragraphs: list[Paragraph] | None = None
    """None until the chunk has been loaded."""
    layout: TextLayout | None = None
    """None until the paragraphs have been laid out."""
    image: QImage | None = None
    """None until it has been loaded. An image that cannot be read is a null QImage."""


@dataclass
class Strips:
    """All strips of a transcript, with its loaded cards and its expanded sections.

    Call `measure` after any change, before looking up coordinates.
    """

    sources: list[Source] = field(default_factory=list)
    cards: dict[int, list[Card]] = field(default_factory=dict)
    """The cards of each source that has been loaded, by the source's index."""
    expanded: set[SectionKey] = field(default_factory=set)
    all: list[Strip] = field(default_factory=list)
    tops: list[int] = field(default_factory=lambda: [0])
    """The y coordinate of each strip. One more entry at the end gives the total height."""

    def set_sources(self, sources: Sequence[Source]) -> None:
        """Replace the sources. Unchanged ones keep their cards, and the rest get placeholders."""
        pairs = enumerate(zip(self.sources, sources, strict=False))
        unchanged = {number for number, (old, new) in pairs if old == new}
        line_height = line_font("output").line_height
        waiting = [
            Strip("placeholder", Position(number, 0, BEFORE, 0), line_height * _guess_lines(source))
            for number, source in enumerate(sources)
            if number not in unchanged
        ]
        kept = [strip for strip in self.all if strip.position.source in unchanged]
        self.all = sorted(kept + waiting, key=_sort_key)
        self.cards = {number: cards for number, cards in self.cards.items() if number in unchanged}
        # The last step changes as its tool results arrive, and that should not collapse it.
        last = len(self.sources) - 1
        staying = unchanged | {last}
        self.expanded = {key for key in self.expanded if key.source in staying}
        self.sources = list(sources)

    def fill(self, number: int, cards: list[Card]) -> None:
        """Replace the placeholder of source `number` with the strips of its loaded cards."""
        self.cards[number] = cards
        strips: list[Strip] = []
        for index, card in enumerate(cards):
            if card.category in _EXPANDED_AT_FIRST:
                self.expanded.add(SectionKey(number, index, 0))
            strips += self._card_strips(CardKey(number, index), card)
        self.all[self._slice((number,))] = strips

    def set_expanded(self, key: SectionKey, expanded: bool) -> None:
        if expanded:
            self.expanded.add(key)
        else:
            self.expanded.discard(key)
        self.all[self._slice(key)] = self._section_strips(key, self.section(key))

    def measure(self) -> None:
        """Recompute `tops` after strips or their heights have changed."""
        self.tops = list(accumulate((strip.height for strip in self.all), initial=0))

    @property
    def height(self) -> int:
        return self.tops[-1]

    def containing(self, position: Position) -> Strip:
        return self.all[self._index_of(position)]

    def top_of(self, position: Position) -> int:
        """Return the y coordinate of the strip that contains this position."""
        return self.tops[self._index_of(position)]

    def at(self, y: float) -> Strip:
        """Return the strip at a y coordinate, or the nearest one."""
        return self.all[self._index_at(y)]

    def between(self, top: float, bottom: float) -> list[Strip]:
        """Return the strips that overlap this range of y coordinates."""
        return self.all[self._index_at(top) : self._index_at(bottom) + 1]

    def extent(self, key: CardKey) -> Extent:
        indexes = self._slice(key)
        return Extent(self.tops[indexes.start], self.tops[indexes.stop])

    def card(self, position: Position | CardKey) -> Card | None:
        """Return the card at this position or key, or None if it is not loaded."""
        cards = self.cards.get(position.source, [])
        return cards[position.card] if position.card < len(cards) else None

    def section(self, position: Position | SectionKey) -> Section:
        return self.cards[position.source][position.card].sections[position.section]

    def _index_of(self, position: Position) -> int:
        return max(0, bisect_right(self.all, position, key=_sort_key) - 1)

    def _index_at(self, y: float) -> int:
        return clamp(bisect_right(self.tops, y) - 1, 0, len(self.all) - 1)

    def _slice(self, prefix: tuple[int, ...]) -> slice:
        """Return the part of `all` whose positions start with `prefix`.

        For example, (3,) selects source 3, and (3, 1) selects only its card 1.
        """
        next_prefix = (*prefix[:-1], prefix[-1] + 1)
        first = bisect_left(self.all, prefix, key=_sort_key)
        return slice(first, bisect_left(self.all, next_prefix, key=_sort_key))

    def _card_strips(self, key: CardKey, card: Card) -> Iterator[Strip]:
        heading_height = QFontMetrics(theme.font()).height() + 2 * GRID + 2
        yield Strip("heading", Position(*key, BEFORE, 0), heading_height if card.title else 0)
        for index, section in enumerate(card.sections):
            yield from self._section_strips(SectionKey(*key, index), section)
        yield Strip("margin", Position(*key, END, 0), gap_after(card))

    def _section_strips(self, key: SectionKey, section: Section) -> Iterator[Strip]:
        expanded = key in self.expanded and bool(section.chunk_starts)
        if not expanded and not section.preview:
            return
        line_height = line_font(section.form).line_height
        card = self.cards[key.source][key.card]
        yield Strip("padding", Position(*key, BEFORE), _header_height(card, section))
        if expanded:
            guessed_lines = max(1, section.lines, section.length // _GUESSED_COLUMNS)
            chunk_height = line_height * guessed_lines // len(section.chunk_starts)
            for chunk, start in enumerate(section.chunk_starts):
                yield Strip("text", Position(*key, start), chunk_height, chunk)
        else:
            guessed_lines = max(len(section.preview), section.preview_end // _GUESSED_COLUMNS)
            height = line_height * guessed_lines
            yield Strip("text", Position(*key, 0), height, paragraphs=section.preview)
        if section.image:
            yield Strip("image", Position(*key, _IMAGE_OFFSET), height=0)
        if section.chunk_starts:
            yield Strip("expander", Position(*key, _EXPANDER_OFFSET), line_height + 6)
        yield Strip("padding", Position(*key, END), _SECTION_GAP)


def _guess_lines(source: Source) -> int:
    if isinstance(source, Step):
        return _GUESSED_LINES_PER_MESSAGE * len(source.shown)
    return _GUESSED_LINES_OTHERWISE


def gap_after(card: Card | None) -> int:
    """Return the space below a card. Cards without a frame need none."""
    return 0 if card and card.category in ("assistant", "run") else _CARD_GAP


def _header_height(card: Card, section: Section) -> int:
    """Return the space above a section, which holds its title or a dividing line."""
    if section.form == "reasoning":
        return QFontMetrics(theme.font("caption")).height() + 2
    if section.title:
        return QFontMetrics(theme.font()).height() + 2 * GRID
    return _SECTION_GAP if card.category in ("tool", "event") else 0
