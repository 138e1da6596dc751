"""A step's cards: one for what was said, and one for each call with its result."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ctxtray.archive.calls import CallBody, late_answer, view_of_call
from ctxtray.archive.content import paired_calls
from ctxtray.archive.headings import item_marks
from ctxtray.archive.outline import Item
from ctxtray.archive.steps import LATE_ANSWER, Step, is_spoken
from ctxtray.i18n import N_, _
from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.events import GOAL, OWN_SOURCE, RESENT_AFTER_CUT, Block, Message, Role
from ctxtray.rules.carry.layout import anchor_parts
from ctxtray.rules.wording.status import role_name
from ctxtray.text import one_line
from ctxtray.viewer_backend.paragraphs import Passage
from ctxtray.viewer_backend.shapes import Card, Form, SubagentLink

Draft = tuple[Card, list[Passage]]
"""A card that has no sections yet, and their whole texts."""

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
_ANCHOR_PARTS = {
    "keeps": N_("Your keeps"),
    "person": N_("Your words"),
    "state": N_("State of the work"),
    "ledger": N_("What was done"),
}
_TOOL_ICONS = {
    **dict.fromkeys(("edit", "apply_patch", "str_replace_editor", "write"), "edit"),
    **dict.fromkeys(("grep", "glob", "web_search", "ctx_history"), "search"),
    **dict.fromkeys(("subagent", "subagent_fork"), "subagent"),
    **dict.fromkeys(("read", "read_image"), "note"),
    "todo_write": "checklist",
    "ask_user_question": "question",
    "exit_plan_mode": "summary",
}
_STARTED_SUBAGENT = re.compile(r"started subagent (\S+)")


def step_cards(step: Step, messages: list[Message], cwd: str | None) -> Iterator[Draft]:
    """`messages` are those of the items that the step shows."""
    item, message = step.items[0], messages[0]
    said = [
        each for each in _passages(item, message) if each.form != "reasoning" or not step.words_only
    ]
    if said or not message.calls:
        card, passages = _message_card(item, message, said)
        yield replace(card, title="") if step.words_only and message.calls else card, passages
    results = dict(
        zip(range(1, len(messages)), zip(step.shown[1:], messages[1:], strict=True), strict=True)
    )
    for block, answered_by in paired_calls(messages):
        call, result = message.blocks[block], results.pop(answered_by or 0, None)
        if is_spoken(call.name) or not step.words_only:
            yield from _call_cards(item, block, call, result, cwd)
    for stray_item, stray in results.values():
        yield _message_card(stray_item, stray, _passages(stray_item, stray))


def _message_card(item: Item, message: Message, passages: list[Passage]) -> Draft:
    detail = (
        ""
        if item.role in ("person", "assistant", "anchor", "summary")
        else message.notice or item.label
    )
    card = Card(item.role, role_name(item.role), one_line(detail), item_marks(item), item)
    if len(passages) != 1:
        return card, passages
    logged = passages[0]
    if item.role == "anchor" and len(parts := anchor_parts(logged.text)) > 1:
        titles = {name: _(title) for name, title in _ANCHOR_PARTS.items()}
        passages += [
            logged.rendered(logged.text[start:end], "part", titles.get(name, ""))
            for name, start, end in parts
        ]
    elif (
        item.role == "injected" and item.label == LATE_ANSWER and (body := late_answer(logged.text))
    ):
        card = Card("person", _("Your answer"), "", item_marks(item), item)
        passages.append(_rendered(logged, body))
    routine = item.role == "system" or message.source in (OWN_SOURCE, *RESENT_AFTER_CUT)
    logged.hidden = routine or len(passages) > 1 or logged.text == card.detail
    return card, passages


def _call_cards(
    caller: Item, block: int, call: Block, result: tuple[Item, Message] | None, cwd: str | None
) -> Iterator[Draft]:
    item, answer = (result[0], result[1].text) if result else (caller, "")
    view = view_of_call(call.name, call.arguments, answer, cwd)
    arguments = Passage(call.arguments, "arguments", (caller.row, block), hidden=view.complete)
    shown = [_rendered(arguments, view.body)] if view.body else []
    outputs = _passages(*result, view.language) if result else []
    for output in outputs:
        output.hidden = bool(view.body and view.body.holds_result)
    marks = [*([] if result else [_("no result")]), *item_marks(item)]
    icon = _TOOL_ICONS.get(call.name, "")
    card = Card(
        "tool", one_line(call.name, 60), view.subject, marks, item, icon=icon, options=view.options
    )
    yield card, [arguments, *shown, *outputs]
    if icon == "subagent" and view.body and not item.is_error:
        started = _STARTED_SUBAGENT.fullmatch(answer.strip())
        link = SubagentLink(started[1] if started else None, view.body.text, caller.time)
        yield (
            Card("link", _("Open the subagent's session"), view.subject, icon="right", link=link),
            [],
        )


def _rendered(logged: Passage, body: CallBody) -> Passage:
    return logged.rendered(body.text, _BODY_FORMS[body.kind], language=body.language)


def _passages(item: Item, message: Message, language: str = "") -> list[Passage]:
    """One for each block that is no call. `language` is that of the file which a result may quote."""
    found = []
    text_form: Form = "typed" if message.source == GOAL else _ROLE_FORMS.get(item.role, "context")
    for index, block in enumerate(message.blocks):
        if block.type == "opaque":
            attachment = attachment_of(block)
            caption = _("Attachment: {what}").format(what=attachment.description)
            image = attachment.stored_at if attachment.kind == "image" else None
            found.append(Passage(caption, "remark", (item.row, index), image=image))
        elif block.text:
            form: Form = "reasoning" if block.type == "reasoning" else text_form
            found.append(Passage(block.text, form, (item.row, index), language))
    return found
