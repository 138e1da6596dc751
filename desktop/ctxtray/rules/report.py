"""A diagnosis as plain text, for the terminal and for dsh."""

from ctxtray.i18n import _
from ctxtray.logs.events import Role
from ctxtray.rules import words
from ctxtray.rules.diagnosis import Diagnosis, Item
from ctxtray.rules.status import Status
from ctxtray.text import one_line


def role_name(role: Role) -> str:
    return {
        "system": _("System prompt"),
        "developer": _("Developer"),
        "person": _("You"),
        "injected": _("Injected context"),
        "assistant": _("Assistant"),
        "tool": _("Tool result"),
        "anchor": _("Rollover anchor"),
        "summary": _("Summary"),
    }[role]


def item_name(item: Item) -> str:
    return f"{role_name(item.role)} · {one_line(item.label, 40)}" if item.label else role_name(item.role)


def prescription_text(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.prescription.what}\n{diagnosis.prescription.why}"


def report_text(diagnosis: Diagnosis, status: Status) -> str:
    parts = diagnosis.breakdown
    filled = _("In the window: system {system:,}, tools {tools:,}, messages {messages:,} tokens. The heaviest:")
    lines = [
        prescription_text(diagnosis),
        "",
        f"{words.band(status.band)} · {words.whereabouts(status)}",
        *([words.host_reading(status)] if status.projected_tokens is not None else []),
        filled.format(system=parts.system_tokens, tools=parts.tools_tokens, messages=parts.message_tokens),
        *(f"{item.tokens:>10,}  {item_name(item)} (seq {item.seq})" for item in diagnosis.heaviest),
        "",
        *(f"- {finding.text}" for finding in diagnosis.findings),
    ]
    return "\n".join(lines).rstrip()
