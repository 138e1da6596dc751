"""Worker jobs that load a transcript's content.

A transcript is a list of *sources*, such as the agent's steps. `load_cards` turns sources into
cards with short previews, and `load_chunks` loads more of a long text. The full text stays in the
worker, so copying it and locating search matches in it are jobs too.

A card's section shows either logged text or a *rendering* of it, such as the diff of an edit's JSON
arguments. A *draft* is a card together with the full text of its sections.
"""

import json
from collections.abc import Container, Iterator, Sequence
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
from ctxtray.viewer_backend.models import (
    Card,
    ChunkRequest,
    MatchLocation,
    NumberedKeep,
    Paragraph,
    Position,
    RawEvent,
    SectionKey,
    Source,
    WindowLink,
)
from ctxtray.viewer_backend.overview import history_at
from ctxtray.viewer_backend.paragraphs import SectionText
from ctxtray.viewer_backend.step_cards import CardDraft, step_cards

_last_read: tuple[SessionRef, Source, list[CardDraft]] | None = None
"""The last source that was read. It is cached because each chunk of a long message needs it."""


def load_cards(ref: SessionRef, sources: Sequence[Source]) -> list[list[Card]]:
    """Return the cards of each source, with the preview of each section."""
    loaded = []
    for source in sources:
        cards = []
        for card, texts in _cached_drafts(ref, source):
            sections = [section_text.section() for section_text in texts]
            cards.append(replace(card, sections=sections))
        loaded.append(cards)
    return loaded


def load_chunks(ref: SessionRef, requests: Sequence[ChunkRequest]) -> list[list[Paragraph]]:
    chunks = []
    for request in requests:
        _card, texts = _cached_drafts(ref, request.source)[request.key.card]
        chunks.append(texts[request.key.section].chunk(request.chunk))
    return chunks


def text_between(
    ref: SessionRef,
    sources: Sequence[Source],
    start: Position,
    end: Position,
    expanded: Container[SectionKey],
) -> str:
    """Return the text between two positions, with an empty line between sections.

    `sources` run from the one that holds `start` to the one that holds `end`.
    """
    pieces = []
    for source_no, source in enumerate(sources, start.source):
        for key, section_text in _copyable_texts(ref, source_no, source, expanded):
            if start.section_key <= key <= end.section_key:
                first = start.offset if key == start.section_key else 0
                stop = end.offset if key == end.section_key else None
                pieces.append(section_text.text[first:stop])
    return "\n\n".join(piece for piece in pieces if piece)


def _copyable_texts(
    ref: SessionRef, source_no: int, source: Source, expanded: Container[SectionKey]
) -> Iterator[tuple[SectionKey, SectionText]]:
    """Yield a source's sections, except collapsed ones that would only repeat a rendering."""
    for card_no, (_card, texts) in enumerate(_read_drafts(ref, source)):
        has_rendering = any(section_text.is_rendering for section_text in texts)
        for section_no, section_text in enumerate(texts):
            key = SectionKey(source_no, card_no, section_no)
            is_repeat = has_rendering and section_text.hidden
            if key in expanded or not is_repeat:
                yield key, section_text


def locate(ref: SessionRef, source: Source, row: int, match: Match) -> MatchLocation | None:
    """Return where a search match is shown among a source's cards, or None if it is not.

    `row` is the matching message's row in the log. A rendering that contains the matched text, such
    as a diff, is preferred to the logged text, which may be hidden.
    """
    for card_no, (_card, texts) in enumerate(_cached_drafts(ref, source)):
        of_block = [
            (section_no, section_text)
            for section_no, section_text in enumerate(texts)
            if section_text.origin == (row, match.block)
        ]
        if not of_block:
            continue
        (logged_no, logged), *renderings = of_block  # the logged text always comes first
        matched = logged.text[match.start : match.end]
        if logged.form == "arguments":
            with suppress(ValueError):
                matched = json.loads(f'"{matched}"')  # a rendering has no JSON escapes
        for section_no, rendering in renderings:
            start = rendering.text.find(matched)
            if start >= 0:
                return MatchLocation(card_no, section_no, start, start + len(matched))
        return MatchLocation(card_no, logged_no, match.start, match.end)
    return None


def describe_messages(ref: SessionRef, seqs: Sequence[int]) -> dict[int, str]:
    """Return a one-line description of each of these messages of the latest window, by seq."""
    history = history_at(ref)
    descriptions = dict.fromkeys(seqs, "")
    for source in steps_of(history, len(history.windows)):
        if not isinstance(source, Step):
            continue
        seq_by_row = {item.row: item.seq for item in source.items if item.seq in descriptions}
        if not seq_by_row:
            continue
        # A message is named by its longest block.
        longest: dict[int, int] = {}
        for card, texts in _read_drafts(ref, source):
            for section_text in texts:
                row = section_text.origin.row
                if row in seq_by_row and len(section_text.text) >= longest.get(row, 0):
                    longest[row] = len(section_text.text)
                    about = card.detail or one_line(section_text.text)
                    descriptions[seq_by_row[row]] = f"{card.title} · {about}"
    return descriptions


def logged_line(ref: SessionRef, seq: int) -> str:
    """Return the log's line for the event with this seq, exactly as it was written."""
    history = history_at(ref)
    history.raw([seq])  # raises if the log has no such event
    rows = history.outline.rows_of([seq])[seq]
    return b"\n".join(history.lines(rows)).decode()


def _cached_drafts(ref: SessionRef, source: Source) -> list[CardDraft]:
    """Return a source's cards with their texts. If reading fails, return a card with the error."""
    global _last_read
    if _last_read:
        last_ref, last_source, drafts = _last_read
        if last_ref == ref and last_source == source:
            return drafts
    try:
        drafts = _read_drafts(ref, source)
    except (CtxtrayError, OSError) as error:
        card = Card("break", _("This cannot be shown"))
        return [(card, [SectionText(explain(error), "remark")])]
    _last_read = ref, source, drafts
    return drafts


def _read_drafts(ref: SessionRef, source: Source) -> list[CardDraft]:
    """Build the cards of any kind of source, each with the full text of its sections."""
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
            return [(card, [SectionText(message, "remark")])]
        case Break():
            card = Card("break", _("Break in the log"))
            return [(card, [SectionText(source.note, "remark")])]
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
                drafts.append((card, [SectionText(text, "event")]))
            return drafts
        case NumberedKeep(number, keep):
            title = _("Keep {number}").format(number=number)
            scope = _("for the whole project") if keep.scope == "project" else _("for this session")
            detail = " · ".join(filter(None, [scope, keep.added]))
            card = Card("keep", title, detail, icon="pin", link=source)
            return [(card, [SectionText(keep.text, "typed")])]
        case Note():
            card = Card("note", one_line(source.title), moment(source.modified_at))
            return [(card, [SectionText(source.text(), "prose")])]
