"""Diagnosing a session: what fills its window, and the one action that we recommend.

`diagnose` builds the full report for `ctxtray diagnose`, /diagnose and the viewer.
`gauge_prescription` returns only the recommendation, for the tray and dsh's page. Sizes of messages
are in tokens as dsh counts them.

`session.surface` lists the messages in the window, each as a `Node`. `status.band` is the gauge's
range: "quiet", "remind" (yellow) or "handoff" (red). A trim replaces tool results with one-line
stubs, and a result is outdated if its whole content appears again later.
"""

import heapq
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.logs.events import Role
from ctxtray.rules.diagnosis.findings import Finding, session_findings, summary_findings
from ctxtray.rules.diagnosis.startup import StartupPart, startup_parts
from ctxtray.rules.policy import trim
from ctxtray.rules.policy.lines import proposed_window
from ctxtray.rules.session.provider_errors import MAY_BE_CONTENT
from ctxtray.rules.session.state import Node, Session
from ctxtray.rules.status import Band, Status
from ctxtray.rules.wording import findings as sentences
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.advice import Advice
from ctxtray.text import one_line

PrescribedAction = Literal[
    "continue", "trim", "rollover", "compact", "handoff", "run-a-turn", "set-real-window", "retry"
]

_MAX_SHARE_FOR_SUMMARY = 0.95  # of the window: any fuller, and a summary is unlikely to fit
_MAX_LISTED = 8
_MIN_SHARE_LISTED = 0.005  # of the messages' tokens, for a group to be listed
_MAX_SUSPECTS = 3  # messages to name when a content filter may have refused a request
# A trim causes a cache miss, so it is recommended only if it frees a large share of the messages,
# and also a minimum of tokens. In a small window that minimum is a share of the limit.
_MIN_TRIM_SHARE = 0.4
_MIN_TRIM_TOKENS = 20_000
_MIN_TRIM_SHARE_OF_LIMIT = 0.2


class Breakdown(Struct, rename="camel"):
    """The size of each part of the current window."""

    system_tokens: int
    tools_tokens: int
    message_tokens: int

    @property
    def total(self) -> int:
        return self.system_tokens + self.tools_tokens + self.message_tokens


class HeavyMessage(Struct):
    """One of the largest messages in the current window."""

    seq: int
    role: Role
    label: str
    tokens: int
    name: str


class Group(Struct, rename="camel"):
    """All the tool results about one file or command, or a single message of another kind."""

    name: str
    """Such as "7 reads of core.py"."""
    role: Role
    seqs: list[int]
    tokens: int
    outdated_tokens: int
    """The part of `tokens` that a trim would free."""


class Prescription(Struct):
    """The recommended action. `action` is for programs, and `what` says it to the user."""

    action: PrescribedAction
    what: str
    why: str
    """The reason for the user, with the figure that it is based on."""


class Diagnosis(Struct, rename="camel"):
    """The full report, as `ctxtray diagnose --json` prints it."""

    session_id: str
    band: Band | None
    gauge_pct: float | None
    summary_possible: bool | None
    """Whether a request for a summary would still fit in the window. None if unknown."""
    summary_due: bool | None
    """Whether dsh will write its own summary at the next step. None if unknown."""
    breakdown: Breakdown
    startup: list[StartupPart]
    heaviest: list[HeavyMessage]
    groups: list[Group]
    outdated: list[trim.TrimGroup]
    trim_tokens: int
    """The tokens that trimming everything in `outdated` would free."""
    last_error: str | None
    findings: list[Finding]
    real_windows: dict[str, int]
    """A suggested entry for the `realWindows` setting, if the provider has named a size."""
    prescription: Prescription


def diagnose(session: Session, status: Status, *, connected: bool) -> Diagnosis:
    """Build the full report. `connected` is true if an engine can roll over or trim the session."""
    summary_possible = _summary_possible(status)
    summary_due = _summary_due(status)

    breakdown = _breakdown(session)
    message_tokens = breakdown.message_tokens
    heaviest = []
    for node in heapq.nlargest(_MAX_LISTED, session.surface, key=lambda node: node.tokens):
        name = sentences.name_of([node], session.cwd)
        heaviest.append(HeavyMessage(node.original_seq, node.role, node.label, node.tokens, name))
    outdated = trim.outdated(session)
    outdated_seqs = {seq for group in outdated for seq in group.seqs}
    groups = _heaviest_groups(session.surface, session.cwd, _MAX_LISTED, outdated_seqs)

    real_size = proposed_window(session, status.window)
    real_windows = {status.route_key: real_size} if real_size and status.route_key else {}
    findings = summary_findings(status, summary_possible, summary_due)
    findings += session_findings(session, status, has_named_window=real_size is not None)

    prescription = _prescribe(session, status, connected=connected)
    if connected and prescription.action in ("continue", "rollover") and not status.advice:
        prescription = _prescribe_trim(status, outdated, message_tokens) or prescription
    return Diagnosis(
        session_id=session.id,
        band=status.band,
        gauge_pct=status.gauge_pct,
        summary_possible=summary_possible,
        summary_due=summary_due,
        breakdown=breakdown,
        startup=startup_parts(session, breakdown.system_tokens),
        heaviest=heaviest,
        groups=[group for group in groups if group.tokens >= message_tokens * _MIN_SHARE_LISTED],
        outdated=outdated,
        trim_tokens=sum(group.tokens for group in outdated),
        last_error=status.last_error,
        findings=findings,
        real_windows=real_windows,
        prescription=prescription,
    )


def gauge_prescription(session: Session, status: Status, *, connected: bool) -> Prescription | None:
    """Return the recommended action if the gauge is yellow or red, and otherwise None.

    It is also None after a failed turn or for a damaged log, which have their own messages. Unlike
    `diagnose`, this suggests a trim only in place of a rollover.
    """
    if status.band in (None, "quiet") or status.advice or status.health != "ok":
        return None
    prescription = _prescribe(session, status, connected=connected)
    if prescription.action != "rollover":
        return prescription
    message_tokens = _breakdown(session).message_tokens
    return _prescribe_trim(status, trim.outdated(session), message_tokens) or prescription


def _summary_possible(status: Status) -> bool | None:
    if status.likely_tokens is None or not status.window:
        return None
    return status.likely_tokens < status.window * _MAX_SHARE_FOR_SUMMARY


def _summary_due(status: Status) -> bool | None:
    """Return whether dsh's own estimate has reached `host_line`, the size at which it summarises.

    It is False with `status.auto`, since the engine then rolls the session over instead.
    """
    if status.projected_tokens is None or status.host_line is None:
        return None
    return not status.auto and status.projected_tokens >= status.host_line


def _breakdown(session: Session) -> Breakdown:
    """Split the window's size into the system prompt, the tools' definitions and the messages."""
    system_tokens = sum(node.tokens for node in session.surface if node.role == "system")
    # dsh may have counted what a compaction replaced as larger than we did, by `replaced_excess`.
    message_tokens = max(0, session.surface_tokens - system_tokens - session.replaced_excess)
    system_tokens += session.hidden_system_tokens  # a prompt that is not among the messages
    return Breakdown(system_tokens, session.tools_tokens, message_tokens)


def _heaviest_groups(
    nodes: Sequence[Node], cwd: str | None, count: int, outdated: Collection[int] = ()
) -> list[Group]:
    """Group messages by their file or command, and return the `count` largest groups.

    System messages are skipped. `outdated` holds the seqs that a trim would remove.
    """
    nodes_by_key: dict[object, list[Node]] = {}
    for node in nodes:
        if node.role == "system":
            continue
        key: object = node.seq  # a group of its own
        if node.subject and not node.trimmed:
            key = (node.label, node.subject.key or node.subject.text)
        nodes_by_key.setdefault(key, []).append(node)
    largest = heapq.nlargest(count, nodes_by_key.values(), key=_total_tokens)
    return [
        Group(
            name=sentences.name_of(members, cwd),
            role=members[0].role,
            seqs=[node.original_seq for node in members],
            tokens=_total_tokens(members),
            outdated_tokens=sum(node.tokens for node in members if node.original_seq in outdated),
        )
        for members in largest
    ]


def _total_tokens(nodes: Sequence[Node]) -> int:
    return sum(node.tokens for node in nodes)


def _prescribe(session: Session, status: Status, *, connected: bool) -> Prescription:
    """Choose the action to recommend. The caller may then replace it with a trim."""
    if status.health != "ok":
        return Prescription("handoff", _(sentences.HAND_OFF), status.note)
    if status.advice:  # the last turn failed
        return _prescribe_after_failure(session, status.advice, connected=connected)
    real_size = proposed_window(session, status.window)
    if real_size:  # a provider's error named a smaller window than we assume
        what = _(sentences.SET_REAL_WINDOW).format(route=status.route_key, size=real_size)
        why = _(sentences.WINDOW_IS_SMALLER).format(
            size=real_size, window=words.count(status.window)
        )
        return Prescription("set-real-window", what, why)

    why = _gauge_reason(status)
    if _needs_nothing(status):
        return Prescription("continue", _(sentences.KEEP_WORKING), why)
    if status.archivable is False:  # too little could be archived for a rollover to help
        return Prescription("handoff", _(sentences.HAND_OFF), f"{why} {status.refusal}")
    if connected:
        return Prescription("rollover", _(sentences.ROLL_OVER), why)
    # With no engine, only dsh's own /compact can make room.
    if session.switching:  # to a model that no request has used yet
        return Prescription("run-a-turn", _(sentences.RUN_A_TURN), why)
    if _summary_possible(status) is not False and not _compaction_failed_in_window(session):
        return Prescription("compact", _(sentences.COMPACT), why)
    return Prescription("handoff", _(sentences.HAND_OFF), f"{why} {_(sentences.SUMMARY_UNLIKELY)}")


def _needs_nothing(status: Status) -> bool:
    """Return whether there is room to work, or the engine will make some by itself."""
    if status.band in (None, "quiet"):
        return True
    is_stuck = status.band == "handoff" and status.archivable is False
    return status.auto and not is_stuck


def _gauge_reason(status: Status) -> str:
    """Return a text that says how full the window is, and what will end it."""
    if status.band is None:
        return words.usage(status)
    reading = _(sentences.GAUGE_IS_AT).format(
        percent=words.gauge(status), usage=words.usage(status)
    )
    return f"{reading} {words.outlook(status)}"


def _prescribe_after_failure(session: Session, advice: Advice, *, connected: bool) -> Prescription:
    """Recommend the remedy for a failed turn, and list what a content filter may have refused."""
    refused = session.refused
    error = session.last_error or (refused.message if refused else "")
    why = _(sentences.TURN_FAILED).format(cause=advice.cause, words=one_line(error, 300))
    if refused and refused.kind in MAY_BE_CONTENT:
        unaccepted = [node for node in session.surface if node.original_seq > session.accepted_seq]
        suspects = _heaviest_groups(unaccepted, session.cwd, _MAX_SUSPECTS)
        if suspects:
            names = ", ".join(f"{group.name} (seq {group.seqs[-1]})" for group in suspects)
            why += "\n" + _(sentences.SUSPECTS).format(names=names)
    if advice.action == "rollover" and not connected:
        return Prescription("handoff", _(sentences.CONNECT_OR_HAND_OFF), why)
    return Prescription(advice.action, advice.remedy, why)


def _prescribe_trim(
    status: Status, outdated: list[trim.TrimGroup], message_tokens: int
) -> Prescription | None:
    """Recommend a trim if it frees enough to be worth a cache miss. Otherwise return None."""
    freed_tokens = sum(group.tokens for group in outdated)
    limit = status.limit_tokens or _MIN_TRIM_TOKENS
    min_tokens = min(_MIN_TRIM_TOKENS, limit * _MIN_TRIM_SHARE_OF_LIMIT)
    if freed_tokens < min_tokens or freed_tokens < message_tokens * _MIN_TRIM_SHARE:
        return None
    share = words.percent(100 * freed_tokens / max(freed_tokens, message_tokens))
    why = _(sentences.MUCH_IS_OUTDATED).format(percent=share, largest=outdated[0].text)
    what = _(sentences.TRIM)
    if _needs_nothing(status):
        what = f"{_(sentences.KEEP_WORKING)} {_(sentences.TRIM_WOULD_HELP)}"
    return Prescription("trim", what, f"{_gauge_reason(status)} {why}")


def _compaction_failed_in_window(session: Session) -> bool:
    """Return whether a compaction has failed since the current window began."""
    openers = [node.seq for node in session.surface if node.role in ("anchor", "summary")]
    opened_at = max(openers, default=-1)
    return any(
        failure.during == "compaction" and failure.seq > opened_at for failure in session.failures
    )
