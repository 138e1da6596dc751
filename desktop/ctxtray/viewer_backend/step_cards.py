"""Builds the transcript's cards for one step of a session.

A step is a single message, or an assistant's message with the results of its tool calls. The
message gets one card, and each call shares a card with its result.

An `Item` is a message's entry in the session's outline, which has no text. A step is `words_only`
under "Conversation only", which leaves out reasoning and every call but a question or a plan.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ctxtray.archive.calls import CallBody, late_answer, view_of_call
from ctxtray.archive.content import paired_calls
from ctxtray.archive.headings import item_marks
from ctxtray.archive.outline import Item
from ctxtray.archive.steps import Step, is_spoken
from ctxtray.i18n import _
from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.calls import CallKind, read_call, started_subagent
from ctxtray.logs.events import (
    GOAL,
    LATE_ANSWER,
    OWN_SOURCE,
    RESENT_AFTER_CUT,
    Block,
    Message,
    Role,
)
from ctxtray.rules.wording.rollover import sections
from ctxtray.rules.wording.status import role_name
from ctxtray.text import one_line
from ctxtray.viewer_backend.models import Card, Origin, SubagentLink, TextType
from ctxtray.viewer_backend.paragraphs import SectionText

CardDraft = tuple[Card, list[SectionText]]
"""A card whose `sections` are still empty, with the full text of each section."""

_ROLE_FORMS: dict[Role, TextType] = {
    "person": "typed",
    "anchor": "typed",
    "assistant": "prose",
    "summary": "prose",
    "tool": "output",
}
_BODY_FORMS: dict[str, TextType] = {
    "diff": "diff",
    "code": "code",
    "checklist": "checklist",
    "markdown": "prose",
}
_ICONS: dict[CallKind, str] = {
    "read": "note",
    "search": "search",
    "lookup": "search",
    "write": "edit",
    "edit": "edit",
    "patch": "edit",
    "todos": "checklist",
    "question": "question",
    "plan": "summary",
    "subagent": "subagent",
}


class _Result(NamedTuple):
    """A tool result: its entry in the session's outline, and the loaded message."""

    item: Item
    message: Message


def step_cards(step: Step, messages: list[Message], cwd: str | None) -> Iterator[CardDraft]:
    """Yield a step's cards. `messages` are the loaded messages of `step.shown`, in that order."""
    item = step.items[0]
    message = messages[0]
    said = _section_texts(item, message)
    if step.words_only:
        said = [section_text for section_text in said if section_text.form != "reasoning"]
    if said or not message.calls:
        card, texts = _message_card(item, message, said)
        if step.words_only and message.calls:
            card = replace(card, title="")  # a remark between tool calls has no heading
        yield card, texts

    results = {
        index: _Result(step.shown[index], messages[index]) for index in range(1, len(messages))
    }
    for block, result_index in paired_calls(messages):
        call = message.blocks[block]
        result = results.pop(result_index) if result_index else None
        if is_spoken(call.name) or not step.words_only:
            yield from _call_cards(item, block, call, result, cwd)
    for stray_item, stray in results.values():  # results that answer none of the calls
        yield _message_card(stray_item, stray, _section_texts(stray_item, stray))


def _message_card(item: Item, message: Message, texts: list[SectionText]) -> CardDraft:
    """Return the card of a message, without its tool calls.

    An anchor, or a late answer to the agent's question, is written for the model. It gets a
    readable rendering, and its logged text is hidden.
    """
    title_says_enough = item.role in ("person", "assistant", "anchor", "summary")
    detail = "" if title_says_enough else one_line(message.notice or item.label)
    card = Card(item.role, role_name(item.role), detail, item_marks(item), item)
    if len(texts) != 1:
        return card, texts
    logged = texts[0]
    if item.role == "anchor":
        parts = sections(logged.text)
        if len(parts) > 1:
            texts += [logged.rendered(text, "part", title) for title, text in parts]
    elif item.role == "injected" and item.label == LATE_ANSWER:
        answer = late_answer(logged.text)
        if answer:
            card = Card("person", _("Your answer"), "", item_marks(item), item)
            texts.append(_rendered(logged, answer))
    # Routine are the system prompt, our own notices, and what is sent again after each rollover.
    is_routine = item.role == "system" or message.source in (OWN_SOURCE, *RESENT_AFTER_CUT)
    has_rendering = len(texts) > 1
    logged.hidden = is_routine or has_rendering or logged.text == card.detail
    return card, texts


def _call_cards(
    caller: Item, block: int, call: Block, result: _Result | None, cwd: str | None
) -> Iterator[CardDraft]:
    """Yield the card of a tool call and its result, and a link card if it started a subagent.

    The call is block number `block` of the message `caller`. `result` is None if none has come.
    """
    item = result.item if result else caller
    answer = result.message.text if result else ""
    view = view_of_call(call.name, call.arguments, answer, cwd)
    # A complete view shows every argument in the heading or the body, so the JSON is hidden.
    arguments = SectionText(
        call.arguments, "arguments", Origin(caller.row, block), hidden=view.complete
    )
    texts = [arguments]
    if view.body:
        texts.append(_rendered(arguments, view.body))
    marks = item_marks(item)
    if result:
        for output in _section_texts(result.item, result.message, view.language):
            output.hidden = view.body is not None and view.body.holds_result
            texts.append(output)
    else:
        marks = [_("no result"), *marks]

    kind = read_call(call.name, call.arguments).kind
    title = one_line(call.name, 60)
    icon = _ICONS.get(kind, "")
    yield Card("tool", title, view.subject, marks, item, icon=icon, options=view.options), texts
    if kind == "subagent" and view.body and not item.is_error:
        link = SubagentLink(started_subagent(answer), view.body.text, caller.time)
        title = _("Open the subagent's session")
        yield Card("link", title, view.subject, icon="right", link=link), []


def _rendered(logged: SectionText, body: CallBody) -> SectionText:
    return logged.rendered(body.text, _BODY_FORMS[body.kind], language=body.language)


def _section_texts(item: Item, message: Message, language: str = "") -> list[SectionText]:
    """Return the text of each block except tool calls. `language` is for highlighting a result."""
    texts = []
    text_form = _ROLE_FORMS.get(item.role, "context")
    if message.source == GOAL:
        text_form = "typed"
    for index, block in enumerate(message.blocks):
        if block.type == "opaque":
            attachment = attachment_of(block)
            caption = _("Attachment: {what}").format(what=attachment.description)
            image = attachment.stored_at if attachment.kind == "image" else None
            texts.append(SectionText(caption, "remark", Origin(item.row, index), image=image))
        elif block.text:
            form: TextType = "reasoning" if block.type == "reasoning" else text_form
            texts.append(SectionText(block.text, form, Origin(item.row, index), language))
    return texts
