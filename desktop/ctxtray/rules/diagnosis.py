"""The check-up behind the skills, the command line and the viewer."""

import heapq
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.logs.events import Role
from ctxtray.rules import words
from ctxtray.rules.session import Failure, Session
from ctxtray.rules.status import Band, Status

Action = Literal["continue", "rollover", "compact", "handoff", "run-a-turn", "set-real-window"]

_SUMMARY_WORKS_BELOW = 0.95
_LOW_CACHE_RATE = 0.5
_REQUESTS_TO_JUDGE_CACHE = 8
_HEAVIEST = 8
_OVERFLOW = re.compile(r"context[ _](?:length|window)|too many tokens|prompt is too long|token limit", re.IGNORECASE)
_NAMED_LIMIT = re.compile(
    r"(?:maximum context length is|context (?:window|length) of|limit(?: of|:)|tokens >) (\d[\d,]{3,12})", re.IGNORECASE
)


class Report(Struct, rename="camel"):
    pass


class Breakdown(Report):
    """At dsh's prices."""

    system_tokens: int
    tools_tokens: int
    message_tokens: int


class Item(Report):
    seq: int
    role: Role
    label: str
    tokens: int


class Finding(Report):
    kind: str
    text: str


class Prescription(Report):
    action: Action
    what: str
    why: str
    """The reason, with the number that it rests on."""


class Diagnosis(Report):
    session_id: str
    band: Band | None
    gauge_pct: float | None
    summary_possible: bool | None
    summary_due: bool | None
    breakdown: Breakdown
    heaviest: list[Item]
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
    proposal = _real_window(session, status)
    return Diagnosis(
        session_id=session.id,
        band=status.band,
        gauge_pct=status.gauge_pct,
        summary_possible=possible,
        summary_due=due,
        breakdown=Breakdown(system + session.hidden_system_tokens, session.tools_tokens, messages),
        heaviest=[Item(node.original, node.role, node.label, node.tokens) for node in heaviest],
        findings=[*_summary_findings(possible, due), *_findings(session, status, proposal)],
        real_windows=proposal,
        prescription=_prescribe(session, status, proposal, connected=connected, can_summarise=possible is not False),
    )


def _prescribe(
    session: Session, status: Status, proposal: dict[str, int], *, connected: bool, can_summarise: bool
) -> Prescription:
    hand_off, go_on = _("Hand off to a new session."), _("Keep working.")
    if status.health != "ok":
        return Prescription("handoff", hand_off, status.note)
    for route, size in proposal.items():
        why = _("The provider refuses above {size:,} tokens, but the window is taken to be {window}.")
        what = _('Add "{route}" = {size} to realWindows.').format(route=route, size=size)
        return Prescription("set-real-window", what, why.format(size=size, window=words.count(status.window)))
    refused = any(_OVERFLOW.search(failure.message) for failure in _unresolved(session))
    if status.band is None and not refused:
        return Prescription("continue", go_on, words.usage(status))
    why = _("The gauge is at {percent}: {usage}.").format(
        percent=words.percent(status.gauge_pct), usage=words.usage(status)
    )
    if refused:
        why = _("The provider refused the last request as too long.")
    elif status.band == "quiet" or (status.auto and status.band == "remind"):
        return Prescription("continue", go_on, f"{why} {words.outlook(status)}")
    if status.archivable is False:
        return Prescription("handoff", hand_off, f"{why} {status.refusal}")
    if connected:
        return Prescription("rollover", _("Roll over: it needs no model call and loses nothing."), why)
    if session.switching:
        return Prescription("run-a-turn", _("Run one turn on the new model, then /compact."), why)
    hopeless = any(failure.during == "compaction" for failure in _unresolved(session))
    if can_summarise and not hopeless and not refused:
        return Prescription("compact", _("Run /compact, or connect Context Tray and roll over."), why)
    return Prescription("handoff", hand_off, why + " " + _("A summary is unlikely to work now."))


def _unresolved(session: Session) -> list[Failure]:
    """Refused requests that no later one has outlived, and failed summaries of the live window."""
    opened = max((node.seq for node in session.surface if node.role in ("anchor", "summary")), default=-1)
    answered = max(opened, max((point.seq for point in session.points if point.prompt), default=-1))
    return [f for f in session.failures if f.seq > (opened if f.during == "compaction" else answered)]


def _summary_findings(possible: bool | None, due: bool | None) -> Iterator[Finding]:
    if possible:
        yield Finding("summary-possible", _("A summary can still work (under 95% of the window), with no guarantee."))
    elif possible is False:
        yield Finding("summary-impossible", _("The window is over 95% full: a summary request would not fit."))
    if due:
        yield Finding("summary-due", _("dsh's own summary is due at the next step."))


def _findings(session: Session, status: Status, proposal: dict[str, int]) -> Iterator[Finding]:
    if status.window_inflated:
        text = _("dsh declares a window of {declared}, but the real one is {real}, so dsh's own figure reads low.")
        values = {"declared": words.count(status.declared_window), "real": words.count(status.real_window)}
        yield Finding("inflated-window", text.format(**values))
    rate = status.cache_hit_rate
    if rate is not None and rate < _LOW_CACHE_RATE and len(session.points) >= _REQUESTS_TO_JUDGE_CACHE:
        text = _("Only {percent} of the prompts came from the cache. Changing models, tools or history resets it.")
        yield Finding("low-cache-rate", text.format(percent=words.percent(rate * 100)))
    if session.switching:
        yield Finding(
            "model-switch", _("The model was switched. Run one turn before /compact, which uses the old one.")
        )
    if session.summaries:
        text = _("Windows closed by a model's summary: {count}. Their full text is still in the archive.")
        yield Finding("summaries", text.format(count=session.summaries))
    remedies = {finding.kind: finding for failure in session.failures if (finding := _remedy(failure))}
    yield from remedies.values()
    if "context-overflow" in remedies and not proposal and not status.real_window:
        text = _("If this recurs, the window is smaller than declared. Find it by trial and put 80% in realWindows.")
        yield Finding("unknown-capacity", text)


def _remedy(failure: Failure) -> Finding | None:
    if _OVERFLOW.search(failure.message):
        kind, text = "context-overflow", _("Seq {seq}: the context overflowed. Roll over, or use a larger model.")
    elif re.search("idle.{0,3}time", failure.message, re.IGNORECASE):
        kind, text = "idle-timeout", _("Seq {seq}: the stream timed out. Do not retry; roll over or hand off.")
    elif "not smaller" in failure.message:
        kind, text = "summary-not-smaller", _("Seq {seq}: the summary was not smaller. There is nothing left to gain.")
    elif failure.during == "compaction":
        kind, text = "compaction-failed", _("Seq {seq}: a compaction failed. A rollover needs no model, so try that.")
    else:
        return None
    return Finding(kind, text.format(seq=failure.seq))


def _real_window(session: Session, status: Status) -> dict[str, int]:
    for failure in reversed(session.failures):
        found = _NAMED_LIMIT.search(failure.message) if _OVERFLOW.search(failure.message) else None
        if found and status.route_key and failure.route == status.route_key:
            size = int(found[1].replace(",", ""))
            return {status.route_key: size} if size and (status.window is None or size < status.window) else {}
    return {}
