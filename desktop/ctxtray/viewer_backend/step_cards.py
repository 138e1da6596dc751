"""A step's cards: one for what was said, and one for each call with its result."""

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
from ctxtray.viewer_backend.paragraphs import Passage
from ctxtray.viewer_backend.shapes import Card, Form, Origin, SubagentLink

Draft = tuple[Card, list[Passage]]
"""A card that has no sections yet, and the whole text of each section that it will have."""

_ROLE_FORMS: dict[Role, Form] = {
    "person": "typed",
    "anchor": "typed",
    "assistant": "prose",
    "summary": "prose",
    "tool": "output",
}
_BODY_FORMS: dict[str, Form] = {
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
    """A call's result: what the outline knows of it, and its text."""

    item: Item
    message: Message


def step_cards(step: Step, messages: list[Message], cwd: str | None) -> Iterator[Draft]:
    """Yield the cards of a step, given the messages of the items that it shows."""
    item = step.items[0]
    message = messages[0]
    said = _passages(item, message)
    if step.words_only:
        said = [passage for passage in said if passage.form != "reasoning"]
    if said or not message.calls:
        card, passages = _message_card(item, message, said)
        if step.words_only and message.calls:
            card = replace(card, title="")
        yield card, passages

    results = {
        index: _Result(step.shown[index], messages[index]) for index in range(1, len(messages))
    }
    for block, result_index in paired_calls(messages):
        call = message.blocks[block]
        result = results.pop(result_index) if result_index else None
        if is_spoken(call.name) or not step.words_only:
            yield from _call_cards(item, block, call, result, cwd)
    for stray_item, stray in results.values():  # results that answer none of the calls
        yield _message_card(stray_item, stray, _passages(stray_item, stray))


def _message_card(item: Item, message: Message, passages: list[Passage]) -> Draft:
    """Make a message's card. An anchor or a late answer is shown readably, above its raw text."""
    names_itself = item.role in ("person", "assistant", "anchor", "summary")
    detail = "" if names_itself else one_line(message.notice or item.label)
    card = Card(item.role, role_name(item.role), detail, item_marks(item), item)
    if len(passages) != 1:
        return card, passages
    logged = passages[0]
    if item.role == "anchor":
        parts = sections(logged.text)
        if len(parts) > 1:
            passages += [logged.rendered(text, "part", title) for title, text in parts]
    elif item.role == "injected" and item.label == LATE_ANSWER:
        answer = late_answer(logged.text)
        if answer:
            card = Card("person", _("Your answer"), "", item_marks(item), item)
            passages.append(_rendered(logged, answer))
    is_routine = item.role == "system" or message.source in (OWN_SOURCE, *RESENT_AFTER_CUT)
    logged.hidden = is_routine or len(passages) > 1 or logged.text == card.detail
    return card, passages


def _call_cards(
    caller: Item, block: int, call: Block, result: _Result | None, cwd: str | None
) -> Iterator[Draft]:
    """Yield the card of a call with its result, and a link if it has started a subagent."""
    item = result.item if result else caller
    answer = result.message.text if result else ""
    view = view_of_call(call.name, call.arguments, answer, cwd)
    arguments = Passage(
        call.arguments, "arguments", Origin(caller.row, block), hidden=view.complete
    )
    passages = [arguments]
    if view.body:
        passages.append(_rendered(arguments, view.body))
    marks = item_marks(item)
    if result:
        for output in _passages(result.item, result.message, view.language):
            output.hidden = view.body is not None and view.body.holds_result
            passages.append(output)
    else:
        marks = [_("no result"), *marks]

    kind = read_call(call.name, call.arguments).kind
    title = one_line(call.name, 60)
    icon = _ICONS.get(kind, "")
    yield Card("tool", title, view.subject, marks, item, icon=icon, options=view.options), passages
    if kind == "subagent" and view.body and not item.is_error:
        link = SubagentLink(started_subagent(answer), view.body.text, caller.time)
        title = _("Open the subagent's session")
        yield Card("link", title, view.subject, icon="right", link=link), []


def _rendered(logged: Passage, body: CallBody) -> Passage:
    return logged.rendered(body.text, _BODY_FORMS[body.kind], language=body.language)


def _passages(item: Item, message: Message, language: str = "") -> list[Passage]:
    """Return a passage for each block that is no call. `language` is that of a quoted file."""
    passages = []
    text_form: Form = "typed" if message.source == GOAL else _ROLE_FORMS.get(item.role, "context")
    for index, block in enumerate(message.blocks):
        if block.type == "opaque":
            attachment = attachment_of(block)
            caption = _("Attachment: {what}").format(what=attachment.description)
            image = attachment.stored_at if attachment.kind == "image" else None
            passages.append(Passage(caption, "remark", Origin(item.row, index), image=image))
        elif block.text:
            form: Form = "reasoning" if block.type == "reasoning" else text_form
            passages.append(Passage(block.text, form, Origin(item.row, index), language))
    return passages
