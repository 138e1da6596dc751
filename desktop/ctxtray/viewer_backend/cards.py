"""A source's cards, the chunks of their text, and the exact text between two places."""

import json
from collections.abc import Container, Sequence
from contextlib import suppress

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
    NumberedKeep,
    Paragraph,
    Place,
    RawEvent,
    SectionKey,
    Source,
    Spot,
    WindowLink,
)
from ctxtray.viewer_backend.step_cards import Draft, step_cards

_last_read: tuple[SessionRef, Source, list[Draft]] | None = None
"""The source that was read last. Scrolling through a huge message asks for it again and again."""


def load_cards(ref: SessionRef, sources: Sequence[Source]) -> list[list[Card]]:
    """Return the cards of each source, with the preview of each section."""
    loaded = []
    for source in sources:
        cards = []
        for card, passages in _cached_drafts(ref, source):
            sections = [passage.section() for passage in passages]
            cards.append(replace(card, sections=sections))
        loaded.append(cards)
    return loaded


def load_chunks(
    ref: SessionRef, wanted: Sequence[tuple[Source, int, int, int]]
) -> list[list[Paragraph]]:
    """Return these chunks, each named by its source and its card, section and chunk numbers."""
    chunks = []
    for source, card_no, section_no, chunk_no in wanted:
        _card, passages = _cached_drafts(ref, source)[card_no]
        chunks.append(passages[section_no].chunk(chunk_no))
    return chunks


def text_between(
    ref: SessionRef,
    sources: Sequence[Source],
    start: Place,
    end: Place,
    unfolded: Container[SectionKey],
) -> str:
    """Return the text between two places, with an empty line between blocks.

    `sources` run from the one that holds `start` to the one that holds `end`.
    """
    pieces = []
    for source_no, source in enumerate(sources, start.source):
        for card_no, (_card, passages) in enumerate(_read_drafts(ref, source)):
            has_rendering = any(passage.is_rendering for passage in passages)
            for section_no, passage in enumerate(passages):
                section = SectionKey(source_no, card_no, section_no)
                if not start.section_key <= section <= end.section_key:
                    continue
                if has_rendering and passage.hidden and section not in unfolded:
                    continue  # the rendering says the same
                text = passage.text
                if section == end.section_key:
                    text = text[: end.offset]
                if section == start.section_key:
                    text = text[start.offset :]
                if text:
                    pieces.append(text)
    return "\n\n".join(pieces)


def locate(ref: SessionRef, source: Source, row: int, match: Match) -> Spot | None:
    """Return where a match is shown: in a rendering if one has its text, else as it was logged."""
    for card_no, (_card, passages) in enumerate(_cached_drafts(ref, source)):
        of_block = [
            (section_no, passage)
            for section_no, passage in enumerate(passages)
            if passage.origin == (row, match.block)
        ]
        if not of_block:
            continue
        (logged_no, logged), *renderings = of_block
        matched = logged.text[match.start : match.end]
        if logged.form == "arguments":
            with suppress(ValueError):
                matched = json.loads(f'"{matched}"')  # a rendering has no JSON escapes
        for section_no, rendering in renderings:
            start = rendering.text.find(matched)
            if start >= 0:
                return Spot(card_no, section_no, start, start + len(matched))
        return Spot(card_no, logged_no, match.start, match.end)
    return None


def live_gists(ref: SessionRef, seqs: Sequence[int]) -> dict[int, str]:
    """Name each of these live messages by what its call was about, or by how it begins."""
    history = history_at(ref)
    gists = dict.fromkeys(seqs, "")
    for source in steps_of(history, len(history.windows)):
        if not isinstance(source, Step):
            continue
        seq_by_row = {item.row: item.seq for item in source.items if item.seq in gists}
        if not seq_by_row:
            continue
        # A message is named by its longest block.
        longest: dict[int, int] = {}
        for card, passages in _read_drafts(ref, source):
            for passage in passages:
                row = passage.origin.row
                if row in seq_by_row and len(passage.text) >= longest.get(row, 0):
                    longest[row] = len(passage.text)
                    about = card.detail or one_line(passage.text)
                    gists[seq_by_row[row]] = f"{card.title} · {about}"
    return gists


def logged_line(ref: SessionRef, seq: int) -> str:
    """Return the log's own line for an event."""
    history = history_at(ref)
    history.raw([seq])  # refuses a seq that the log lacks
    rows = history.outline.rows_of([seq])[seq]
    return b"\n".join(history.lines(rows)).decode()


def _cached_drafts(ref: SessionRef, source: Source) -> list[Draft]:
    """Return a source's drafts, or a card that says why they cannot be read."""
    global _last_read
    if _last_read:
        last_ref, last_source, drafts = _last_read
        if last_ref == ref and last_source == source:
            return drafts
    try:
        drafts = _read_drafts(ref, source)
    except (CtxtrayError, OSError) as error:
        card = Card("break", _("This cannot be shown"))
        return [(card, [Passage(explain(error), "remark")])]
    _last_read = ref, source, drafts
    return drafts


def _read_drafts(ref: SessionRef, source: Source) -> list[Draft]:
    match source:
        case Step():
            history = history_at(ref)
            return list(step_cards(source, history.load(source.shown), history.session.cwd))
        case ToolRun():
            title, detail, marks = run_heading(source)
            icon = "up" if source.unfolded else "right"
            return [(Card("run", title, detail, marks, icon=icon, link=source), [])]
        case TurnEnd():
            card = Card("break", _("The turn failed"), failure_facts(source))
            message = source.error.message if source.error else ""
            return [(card, [Passage(message, "remark")])]
        case Break():
            card = Card("break", _("Break in the log"))
            return [(card, [Passage(source.note, "remark")])]
        case WindowLink():
            if source.onward:
                title = _("Continue in window #{number}").format(number=source.window_no)
            else:
                title = _("Back to window #{number}").format(number=source.window_no)
            icon = "onward" if source.onward else "back"
            return [(Card("link", title, source.detail, icon=icon, link=source), [])]
        case RawEvent():
            drafts = []
            for event in history_at(ref).raw([source.seq]):
                card = Card("event", one_line(event["type"]), f"seq {source.seq}")
                text = json.dumps(event, ensure_ascii=False, indent=2)
                drafts.append((card, [Passage(text, "event")]))
            return drafts
        case NumberedKeep(number, keep):
            title = _("Keep {number}").format(number=number)
            scope = _("for the whole project") if keep.scope == "project" else _("for this session")
            detail = " · ".join(filter(None, [scope, keep.added]))
            card = Card("keep", title, detail, icon="pin", link=source)
            return [(card, [Passage(keep.text, "typed")])]
        case Note():
            card = Card("note", one_line(source.title), moment(source.modified_at))
            return [(card, [Passage(source.text(), "prose")])]
