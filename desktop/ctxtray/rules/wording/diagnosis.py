"""Laying out a `Diagnosis` as text.

`report_text` gives the whole report for the command line and for dsh. The viewer uses the other
functions to show the parts separately.
"""

from collections import defaultdict
from typing import NamedTuple

from ctxtray.i18n import N_, _, ngettext
from ctxtray.rules.diagnosis.checkup import Diagnosis, Prescription
from ctxtray.rules.diagnosis.startup import PartKind, StartupPart
from ctxtray.rules.status import Status, percent
from ctxtray.rules.wording import status as words
from ctxtray.text import one_line

_MAX_LISTED = 5
_STARTUP_NAMES = {
    "system": N_("System prompt"),
    "tool": N_("Tools of dsh and its plugins"),
    "mcp": N_("MCP server {name}"),
    "instructions": N_("Instructions in {name}"),
    "skills": N_("Skill catalogue"),
    "context": N_("Other context"),
    "ctxtray": N_("Context Tray's tools and skills"),
}


class StartupLine(NamedTuple):
    """One row of a window's fixed cost, such as all the tools of one MCP server."""

    kind: PartKind
    text: str
    tokens: int


def advice_and_outlook(status: Status, prescription: Prescription | None) -> str:
    """Return the recommended action, if any, and on the next line what will end the window."""
    outlook = words.outlook(status)
    return f"{prescription.what}\n{outlook}" if prescription else outlook


def prescription_text(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.prescription.what}\n{diagnosis.prescription.why}"


def sizes_text(diagnosis: Diagnosis, status: Status) -> str:
    """Explain why the diagnosis, our gauge and dsh's page show different sizes."""
    text = _(
        "These sizes are at dsh's flat price of four characters a token, and add up to {total}."
    )
    sentences = [text.format(total=words.count(diagnosis.breakdown.total))]
    if status.likely_tokens is not None:
        if status.estimated:
            text = _("The gauge's {tokens} is our estimate of the provider's count.")
        else:
            text = _(
                "The gauge's {tokens} is the provider's own count, plus an estimate of what came "
                "since."
            )
        sentences.append(text.format(tokens=words.count(status.likely_tokens)))
    if status.projected_tokens is not None and status.declared_window:
        text = _(
            "dsh shows {percent}: it adds its flat price to the reported count, which makes "
            "{tokens}, and divides by the whole {window}."
        )
        share = words.percent(percent(status.projected_tokens, status.declared_window))
        tokens = words.count(status.projected_tokens)
        window = words.count(status.declared_window)
        sentences.append(text.format(percent=share, tokens=tokens, window=window))
    return " ".join(sentences)


def trim_text(diagnosis: Diagnosis) -> str:
    """Describe what a trim would remove. The text is empty if nothing is outdated."""
    if not diagnosis.outdated:
        return ""
    text = _(
        "A trim would free {tokens:,} tokens, at the cost of one cache miss. The originals stay "
        "in the archive."
    )
    lines = [text.format(tokens=diagnosis.trim_tokens)]
    lines += [f"- {group.text}" for group in diagnosis.outdated[:_MAX_LISTED]]
    rest = diagnosis.outdated[_MAX_LISTED:]
    if rest:
        tokens = sum(group.tokens for group in rest)
        more = _("{count} more, {tokens:,} tokens").format(count=len(rest), tokens=tokens)
        lines.append(f"- {more}")
    return "\n".join(lines)


def startup_heading(diagnosis: Diagnosis) -> str:
    """Return the heading for `startup_lines`, with their total."""
    tokens = sum(part.tokens for part in diagnosis.startup)
    return _("Before any work, a window costs {tokens:,} tokens").format(tokens=tokens)


def startup_lines(diagnosis: Diagnosis) -> list[StartupLine]:
    """Group a window's fixed cost by MCP server, instruction file or kind, largest first."""
    groups: dict[tuple[PartKind, str], list[StartupPart]] = defaultdict(list)
    for part in diagnosis.startup:
        name = part.name if part.kind == "instructions" else part.server
        groups[part.kind, name or ""].append(part)

    lines = []
    for (kind, name), parts in groups.items():
        text = _(_STARTUP_NAMES[kind]).format(name=one_line(name))
        if kind in ("tool", "mcp"):
            text += " · " + _largest_tool(parts)
        elif kind == "context":
            text += " · " + one_line(", ".join(part.name for part in parts), 60)
        lines.append(StartupLine(kind, text, sum(part.tokens for part in parts)))
    return sorted(lines, key=lambda line: line.tokens, reverse=True)


def report_text(diagnosis: Diagnosis, status: Status) -> str:
    """Return the whole report: the recommendation, what fills the window, and the findings."""
    parts = diagnosis.breakdown
    heading = _(
        "In the window: system {system:,}, tools {tools:,}, messages {messages:,} tokens. "
        "The heaviest:"
    ).format(system=parts.system_tokens, tools=parts.tools_tokens, messages=parts.message_tokens)
    contents = [f"{words.band(status.band)} · {words.whereabouts(status)}", heading]
    for group in diagnosis.groups:
        contents.append(f"{group.tokens:>10,}  {group.name} (seq {_list_seqs(group.seqs)})")
    contents.append(sizes_text(diagnosis, status))

    sections = [prescription_text(diagnosis)]
    if parts.total:  # before the first request, the log does not say what the window will hold
        sections.append("\n".join(contents))
    if diagnosis.startup:
        lines = [f"{line.tokens:>10,}  {line.text}" for line in startup_lines(diagnosis)]
        sections.append("\n".join([startup_heading(diagnosis), *lines]))
    if diagnosis.outdated:
        sections.append(trim_text(diagnosis) + "\n" + _("Run `ctxtray trim` to do it."))
    if diagnosis.findings:
        sections.append("\n".join(f"- {finding.text}" for finding in diagnosis.findings))
    return "\n\n".join(sections)


def _largest_tool(tools: list[StartupPart]) -> str:
    """Return the number of tools and the name of the first, which is the largest."""
    text = ngettext(
        "{count} tool, {name} ({tokens:,})",
        "{count} tools, largest: {name} ({tokens:,})",
        len(tools),
    )
    return text.format(count=len(tools), name=one_line(tools[0].name), tokens=tools[0].tokens)


def _list_seqs(seqs: list[int]) -> str:
    if len(seqs) > _MAX_LISTED:
        return f"{seqs[0]}, {seqs[1]}, … {seqs[-1]}"
    return ", ".join(map(str, seqs))
