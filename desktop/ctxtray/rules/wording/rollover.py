"""Describing a rollover to the user.

`account` writes the report that appears in dsh's page. `sections` reformats the anchor, the message
that opens a new window and is written for the model, so that people can read it in the viewer.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ctxtray.i18n import N_, _
from ctxtray.rules.carry.anchor_format import MESSAGE, Trigger, anchor_parts
from ctxtray.rules.carry.plan import RolloverPlan
from ctxtray.rules.session.state import Session
from ctxtray.rules.wording.status import role_name

SPEAKER_MARK = "▎"
"""Starts each line that names a speaker in the output of `sections`, and no other line."""

_REASONS: dict[Trigger, str] = {
    "manual": N_("You asked for a fresh window."),
    "pressure": N_("The last window was nearly full."),
    "new_context": N_("The agent asked for a fresh window."),
    "context-overflow": N_("The provider refused the last window as too large."),
    "model-switch": N_("The last window was too large for the new model."),
    "max-tokens": N_("The model ran out of room for its answer."),
    "signed-thinking": N_("The provider refused the model's earlier thinking."),
}
_PART_TITLES = {
    "keeps": N_("Your keeps"),
    "notes": N_("The agent's notes"),
    "state": N_("State of the work"),
    "journal": N_("Journal"),
    "person": N_("Your words"),
    "ledger": N_("What was done"),
}


class Section(NamedTuple):
    """One part of an anchor, for display. The title of the introduction is empty."""

    title: str
    text: str


def account(session: Session, planned: RolloverPlan, trigger: Trigger, *, has_notes: bool) -> str:
    """Return a Markdown report of why the window is rolled over, and what is carried.

    It contains only counts, and no text from the session.
    """
    heading = _("Context Tray opened window #{number}.").format(number=session.window_no + 1)
    size = _("Size: {before:,} → about {after:,} tokens, with no model call.")
    carried = _(
        "Carried in the journal: your messages ({person:,}), the agent's ({agent:,}), "
        "and its calls ({calls:,})."
    )
    shown = planned.journal.shown  # its keys are worded for the model, so "your" is the agent's
    points = [
        size.format(before=session.likely_tokens, after=planned.after_tokens),
        carried.format(
            person=shown["the person's messages"],
            agent=shown["your messages"],
            calls=shown["calls"] + shown["runs of reads"],
        ),
    ]
    if not planned.journal.is_complete:
        points[-1] += " " + _("The oldest entries did not fit.")
    if has_notes:
        points.append(_("The agent's notes are carried too."))
    if planned.tail_tokens:
        points.append(_("The newest steps stay as they are."))
    look_back = _(
        "Nothing is deleted. To look back, ask the agent, open **Archive** in Context Tray, "
        "or run `ctxtray search WORD`."
    )
    bullets = "\n".join(f"- {point}" for point in points)
    return f"**{heading}** {_(_REASONS[trigger])}\n\n{bullets}\n\n{look_back}"


def sections(anchor: str) -> list[Section]:
    """Split an anchor into titled sections. Anchors written by older releases work too."""
    result = []
    for name, start, end in anchor_parts(anchor):
        text = anchor[start:end]
        if name in ("notes", "state", "journal"):
            text = text.partition("\n")[2]  # the first line is for the model
        if name == "journal":
            text = "\n\n".join(_journal_blocks(text.replace(SPEAKER_MARK, "|")))
        result.append(Section(_(_PART_TITLES[name]) if name else "", text))
    return result


def _journal_blocks(journal: str) -> Iterator[str]:
    """Split a journal into the messages to the agent, and the agent's work between them.

    Each block starts with a line that names its speaker, except for text before the first message.
    """
    work_heading = ""
    position = 0
    for message in MESSAGE.finditer(journal):
        work = journal[position : message.start()].strip()
        if work:
            yield work_heading + work
        speaker = message["source"] or _("You")
        remark = f" ({message['remark']})" if message["remark"] else ""
        yield f"{SPEAKER_MARK} {speaker} · seq {message['seq']}{remark}\n{message['text']}"
        work_heading = f"{SPEAKER_MARK} {role_name('assistant')}\n"
        position = message.end()
    work = journal[position:].strip()
    if work:
        yield work_heading + work
