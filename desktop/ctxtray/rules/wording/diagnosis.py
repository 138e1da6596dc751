"""A diagnosis in words, for the terminal, for dsh and for the viewer."""

from ctxtray.i18n import _
from ctxtray.rules.diagnosis.checkup import Diagnosis
from ctxtray.rules.diagnosis.contents import Group
from ctxtray.rules.status import Status, percent
from ctxtray.rules.wording import status as words

_LISTED = 5


def prescription_text(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.prescription.what}\n{diagnosis.prescription.why}"


def sizes_text(diagnosis: Diagnosis, status: Status) -> str:
    """A window has up to three sizes. Wherever one is shown beside another, this says how they differ."""
    text = _(
        "These sizes are at dsh's flat price of four characters a token, and add up to {total}."
    )
    sentences = [text.format(total=words.count(diagnosis.breakdown.total))]
    if status.likely_tokens is not None:
        counted = _(
            "The gauge's {tokens} is the provider's own count, plus an estimate of what came since."
        )
        text = (
            _("The gauge's {tokens} is our estimate of the provider's count.")
            if status.estimated
            else counted
        )
        sentences.append(text.format(tokens=words.count(status.likely_tokens)))
    if status.projected_tokens is not None and status.declared_window:
        text = _(
            "dsh shows {percent}: it adds its flat price to the reported count, and divides by the whole {window}."
        )
        share = words.percent(percent(status.projected_tokens, status.declared_window))
        sentences.append(text.format(percent=share, window=words.count(status.declared_window)))
    return " ".join(sentences)


def trim_text(diagnosis: Diagnosis) -> str:
    """What a trim would take, or nothing."""
    if not diagnosis.outdated:
        return ""
    text = _(
        "A trim would free {tokens:,} tokens, at the cost of one cache miss. The originals stay in the archive."
    )
    lines = [
        text.format(tokens=diagnosis.trim_tokens),
        *(f"- {g.text}" for g in diagnosis.outdated[:_LISTED]),
    ]
    if rest := diagnosis.outdated[_LISTED:]:
        more = _("{count} more, {tokens:,} tokens").format(
            count=len(rest), tokens=sum(g.tokens for g in rest)
        )
        lines.append(f"- {more}")
    return "\n".join(lines)


def report_text(diagnosis: Diagnosis, status: Status) -> str:
    parts, trim = diagnosis.breakdown, trim_text(diagnosis)
    filled = _(
        "In the window: system {system:,}, tools {tools:,}, messages {messages:,} tokens. The heaviest:"
    )
    contents = [
        f"{words.band(status.band)} · {words.whereabouts(status)}",
        filled.format(
            system=parts.system_tokens, tools=parts.tools_tokens, messages=parts.message_tokens
        ),
        *(f"{group.tokens:>10,}  {group.name} (seq {_seqs(group)})" for group in diagnosis.groups),
        sizes_text(diagnosis, status),
    ]
    sections = [
        prescription_text(diagnosis),
        "\n".join(contents),
        trim and trim + "\n" + _("Run `ctxtray trim` to do it."),
        "\n".join(f"- {finding.text}" for finding in diagnosis.findings),
    ]
    return "\n\n".join(filter(None, sections))


def _seqs(group: Group) -> str:
    seqs = group.seqs
    return (
        ", ".join(map(str, seqs)) if len(seqs) <= _LISTED else f"{seqs[0]}, {seqs[1]}, … {seqs[-1]}"
    )
