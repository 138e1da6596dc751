"""A source's cards, the chunks of their text, and the exact text between two places."""

import json
from collections.abc import Container, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.headings import failure_facts, run_heading
from ctxtray.archive.search.hits import Match
from ctxtray.archive.steps import Step, ToolRun, steps_of
from ctxtray.clock import moment
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.events import Break, TurnEnd
from ctxtray.notes.notebook import Note
from ctxtray.text import one_line
from ctxtray.viewer_backend.overview import history_at
from ctxtray.viewer_backend.paragraphs import Passage
from ctxtray.viewer_backend.shapes import (
    Card,
    Keep,
    Paragraph,
    Place,
    RawEvent,
    Source,
    Spot,
    WindowLink,
)
from ctxtray.viewer_backend.step_cards import Draft, step_cards

_last: tuple[SessionRef, Source, list[Draft]] | None = None
"""Scrolling through a huge message asks for the same source again and again."""


def load_cards(ref: SessionRef, sources: Sequence[Source]) -> list[list[Card]]:
    return [[_finish(*draft) for draft in _drafts(ref, source)] for source in sources]


def load_chunks(
    ref: SessionRef, wanted: Sequence[tuple[Source, int, int, int]]
) -> list[list[Paragraph]]:
    """Each is a source, a card, a section and a chunk."""
    return [
        _drafts(ref, source)[card][1][section].chunk(chunk)
        for source, card, section, chunk in wanted
    ]


def text_between(
    ref: SessionRef,
    sources: Sequence[Source],
    start: Place,
    end: Place,
    unfolded: Container[tuple[int, int, int]],
) -> str:
    """The text between two places, with an empty line between blocks. `sources` run from the start's to the end's."""
    pieces = []
    for number, source in enumerate(sources, start[0]):
        for card, (_card, passages) in enumerate(_read(ref, source)):
            has_rendering = any(passage.is_rendering for passage in passages)
            for section, passage in enumerate(passages):
                here = number, card, section
                repeated = has_rendering and passage.hidden and here not in unfolded
                if start[:3] <= here <= end[:3] and not repeated:
                    first, last = (
                        start[3] if here == start[:3] else 0,
                        end[3] if here == end[:3] else None,
                    )
                    pieces.append(passage.text[first:last])
    return "\n\n".join(filter(None, pieces))


def locate(ref: SessionRef, source: Source, row: int, match: Match) -> Spot | None:
    """Where a search's match is shown: in a rendering if one has its text, or else in the logged text."""
    for card, (_card, passages) in enumerate(_drafts(ref, source)):
        own = {
            section: passage
            for section, passage in enumerate(passages)
            if passage.origin == (row, match.block)
        }
        if not own:
            continue
        (logged_at, logged), *renderings = own.items()
        matched = logged.text[match.start : match.end]
        with suppress(ValueError):
            matched = json.loads(f'"{matched}"') if logged.form == "arguments" else matched
        for section, rendering in renderings:
            if (start := rendering.text.find(matched)) >= 0:
                return Spot(card, section, start, start + len(matched))
        return Spot(card, logged_at, match.start, match.end)
    return None


def live_gists(ref: SessionRef, seqs: Sequence[int]) -> dict[int, str]:
    """A few words for each of these messages of the live window: what its call was about, or how it begins."""
    history, gists = history_at(ref), dict.fromkeys(seqs, "")
    for source in steps_of(history, len(history.windows)):
        if isinstance(source, Step) and any(item.seq in gists for item in source.items):
            seq_at = {item.row: item.seq for item in source.items}
            blocks = [
                (card, passage) for card, passages in _read(ref, source) for passage in passages
            ]
            for card, passage in sorted(
                blocks, key=lambda block: len(block[1].text)
            ):  # the longest has the last word
                if (seq := seq_at[passage.origin[0]]) in gists:
                    gists[seq] = f"{card.title} · {card.detail or one_line(passage.text)}"
    return gists


def logged_line(ref: SessionRef, seq: int) -> str:
    history = history_at(ref)
    history.raw([seq])  # refuses a seq that the log lacks
    return b"\n".join(history.lines(history.outline.rows_of([seq])[seq])).decode()


def _drafts(ref: SessionRef, source: Source) -> list[Draft]:
    global _last
    if _last is None or _last[:2] != (ref, source):
        _last = None
        try:
            _last = ref, source, _read(ref, source)
        except (CtxtrayError, OSError) as error:
            return [(Card("break", _("This cannot be shown")), [Passage(explain(error), "remark")])]
    return _last[2]


def _finish(card: Card, passages: list[Passage]) -> Card:
    return replace(card, sections=[passage.section() for passage in passages])


def _read(ref: SessionRef, source: Source) -> list[Draft]:
    match source:
        case Step():
            history = history_at(ref)
            return list(step_cards(source, history.load(source.shown), history.session.cwd))
        case ToolRun():
            return [
                (
                    Card(
                        "run",
                        *run_heading(source),
                        icon="up" if source.unfolded else "right",
                        link=source,
                    ),
                    [],
                )
            ]
        case TurnEnd():
            words = Passage(source.error.message if source.error else "", "remark")
            return [(Card("break", _("The turn failed"), failure_facts(source)), [words])]
        case Break():
            return [(Card("break", _("Break in the log")), [Passage(source.note, "remark")])]
        case WindowLink():
            title = (
                _("Continue in window #{number}")
                if source.onward
                else _("Back to window #{number}")
            )
            icon = "onward" if source.onward else "back"
            return [
                (
                    Card(
                        "link",
                        title.format(number=source.window_no),
                        source.detail,
                        icon=icon,
                        link=source,
                    ),
                    [],
                )
            ]
        case RawEvent():
            return [_event(event, source.seq) for event in history_at(ref).raw([source.seq])]
        case Keep():
            title, about = (
                _("Keep {number}").format(number=source.number),
                _("goes into every new window"),
            )
            return [
                (
                    Card("keep", title, about, icon="pin", link=source),
                    [Passage(source.text, "typed")],
                )
            ]
        case Note():
            return [
                (
                    Card("note", one_line(source.title), moment(source.modified_at)),
                    [Passage(source.text(), "prose")],
                )
            ]


def _event(event: dict[str, Any], seq: int) -> Draft:
    text = json.dumps(event, ensure_ascii=False, indent=2)
    return Card("event", one_line(event["type"]), f"seq {seq}"), [Passage(text, "event")]
