"""The check-up behind the skills, the command line and the viewer."""

import heapq
from typing import Literal

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.logs.events import Role
from ctxtray.rules.diagnosis.contents import Group, heaviest_groups, name_of
from ctxtray.rules.diagnosis.findings import Finding, session_findings, summary_findings
from ctxtray.rules.policy import trim
from ctxtray.rules.session.state import Session
from ctxtray.rules.status import Band, Status
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.advice import Advice, proposed_window
from ctxtray.text import one_line

PrescribedAction = Literal[
    "continue", "trim", "rollover", "compact", "handoff", "run-a-turn", "set-real-window", "retry"
]

_SUMMARY_WORKS_BELOW = 0.95
_HEAVIEST = 8
_LEAST_SHARE_LISTED = 0.005
_SUSPECTS = 3
# A trim costs a cache miss, so it is prescribed only for a large part of the messages that is also large in itself.
_TRIM_SHARE = 0.4
_TRIM_TOKENS, _TRIM_SHARE_OF_LIMIT = 20_000, 0.2


class Breakdown(Struct, rename="camel"):
    """The live window by part, at dsh's prices."""

    system_tokens: int
    tools_tokens: int
    message_tokens: int

    @property
    def total(self) -> int:
        return self.system_tokens + self.tools_tokens + self.message_tokens


class HeavyMessage(Struct):
    """One of the live window's largest messages."""

    seq: int
    role: Role
    label: str
    tokens: int
    name: str


class Prescription(Struct):
    """The one thing to do now."""

    action: PrescribedAction
    what: str
    why: str
    """The reason, with the number that it rests on."""


class Diagnosis(Struct, rename="camel"):
    """A check-up, as `ctxtray diagnose --json` prints it."""

    session_id: str
    band: Band | None
    gauge_pct: float | None
    summary_possible: bool | None
    summary_due: bool | None
    breakdown: Breakdown
    heaviest: list[HeavyMessage]
    groups: list[Group]
    outdated: list[trim.TrimGroup]
    trim_tokens: int
    """What a trim of all that is outdated would take."""
    last_error: str | None
    findings: list[Finding]
    real_windows: dict[str, int]
    """An entry to add to the setting of that name."""
    prescription: Prescription


def diagnose(session: Session, status: Status, *, connected: bool) -> Diagnosis:
    """`connected` says whether a rollover can be asked for."""
    likely, window = status.likely_tokens, status.window
    possible = likely < window * _SUMMARY_WORKS_BELOW if likely is not None and window else None
    due = None
    if status.projected_tokens is not None and status.host_line is not None:
        due = not status.auto and status.projected_tokens >= status.host_line
    system = sum(node.tokens for node in session.surface if node.role == "system")
    messages = max(0, session.surface_tokens - system - session.shadow_excess)
    heaviest = heapq.nlargest(_HEAVIEST, session.surface, key=lambda node: node.tokens)
    size = proposed_window(session, window)
    proposal = {status.route_key: size} if size and status.route_key else {}
    outdated = trim.outdated(session)
    outdated_seqs = {seq for group in outdated for seq in group.seqs}
    conversation = [node for node in session.surface if node.role != "system"]
    groups = heaviest_groups(session, conversation, _HEAVIEST, outdated_seqs)
    prescription = _prescribe(
        session, status, proposal, connected=connected, can_summarise=possible is not False
    )
    if connected and prescription.action in ("continue", "rollover") and not status.advice:
        prescription = _trim_instead(status, outdated, messages) or prescription
    return Diagnosis(
        session_id=session.id,
        band=status.band,
        gauge_pct=status.gauge_pct,
        summary_possible=possible,
        summary_due=due,
        breakdown=Breakdown(system + session.hidden_system_tokens, session.tools_tokens, messages),
        heaviest=[
            HeavyMessage(n.original, n.role, n.label, n.tokens, name_of(session, [n]))
            for n in heaviest
        ],
        groups=[group for group in groups if group.tokens >= messages * _LEAST_SHARE_LISTED],
        outdated=outdated,
        trim_tokens=sum(group.tokens for group in outdated),
        last_error=status.last_error,
        findings=[*summary_findings(possible, due), *session_findings(session, status, proposal)],
        real_windows=proposal,
        prescription=prescription,
    )


def _prescribe(
    session: Session,
    status: Status,
    proposal: dict[str, int],
    *,
    connected: bool,
    can_summarise: bool,
) -> Prescription:
    hand_off, go_on = _("Hand off to a new session."), _("Keep working.")
    if status.health != "ok":
        return Prescription("handoff", hand_off, status.note)
    if status.advice:
        return _after_failure(session, status.advice, connected=connected)
    for route, size in proposal.items():
        why = _(
            "The provider refuses above {size:,} tokens, but the window is taken to be {window}."
        )
        what = _('Add "{route}" = {size} to realWindows.').format(route=route, size=size)
        return Prescription(
            "set-real-window", what, why.format(size=size, window=words.count(status.window))
        )
    if status.band is None:
        return Prescription("continue", go_on, words.usage(status))
    why = _("The gauge is at {percent}: {usage}.").format(
        percent=words.percent(status.gauge_pct), usage=words.usage(status)
    )
    if status.band == "quiet" or (status.auto and status.band == "remind"):
        return Prescription("continue", go_on, f"{why} {words.outlook(status)}")
    if status.archivable is False:
        return Prescription("handoff", hand_off, f"{why} {status.refusal}")
    if connected:
        return Prescription("rollover", _("Roll over: the old window stays in the archive."), why)
    if session.switching:
        return Prescription("run-a-turn", _("Run one turn on the new model, then /compact."), why)
    if can_summarise and not _summary_failed(session):
        return Prescription(
            "compact", _("Run /compact, or connect Context Tray and roll over."), why
        )
    return Prescription("handoff", hand_off, why + " " + _("A summary is unlikely to work now."))


def _after_failure(session: Session, advice: Advice, *, connected: bool) -> Prescription:
    refused = session.refused
    said = session.last_error or (refused.message if refused else "")
    why = _("{cause} The error: {words}").format(cause=advice.cause, words=one_line(said, 300))
    if refused and refused.kind == "content":
        new = [
            node
            for node in session.surface
            if node.original > session.accepted_seq and node.role != "system"
        ]
        names = [
            f"{group.name} (seq {group.seqs[-1]})"
            for group in heaviest_groups(session, new, _SUSPECTS)
        ]
        if names:
            why += "\n" + _("New since the last accepted request: {names}").format(
                names=", ".join(names)
            )
    if advice.action == "rollover" and not connected:
        return Prescription(
            "handoff", _("Connect Context Tray and roll over, or hand off to a new session."), why
        )
    return Prescription(advice.action, advice.remedy, why)


def _trim_instead(
    status: Status, outdated: list[trim.TrimGroup], message_tokens: int
) -> Prescription | None:
    freed = sum(group.tokens for group in outdated)
    least = min(_TRIM_TOKENS, (status.limit_tokens or _TRIM_TOKENS) * _TRIM_SHARE_OF_LIMIT)
    if not outdated or freed < max(least, message_tokens * _TRIM_SHARE):
        return None
    why = _(
        "{percent} of the messages is outdated, above all {largest}. A trim costs one cache miss."
    ).format(
        percent=words.percent(100 * freed / max(freed, message_tokens)), largest=outdated[0].text
    )
    return Prescription("trim", _("Trim the outdated results, and keep the window."), why)


def _summary_failed(session: Session) -> bool:
    """Whether a summary of the live window has been tried in vain."""
    opened = max(
        (node.seq for node in session.surface if node.role in ("anchor", "summary")), default=-1
    )
    return any(
        failure.during == "compaction" and failure.seq > opened for failure in session.failures
    )
