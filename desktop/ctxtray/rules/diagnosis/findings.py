"""The findings of a diagnosis: facts worth knowing, such as a low cache hit rate.

This module decides which findings apply. Their texts are in `wording.findings.BY_KIND`.
"""

import re

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.rules.session.state import Failure, Session
from ctxtray.rules.status import Status
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.findings import BY_KIND

_LOW_CACHE_RATE = 0.5
_REQUESTS_TO_JUDGE_CACHE = 8


class Finding(Struct):
    """One finding. `kind` is a stable name for programs, and `text` is for the user."""

    kind: str
    text: str


def summary_findings(
    status: Status, summary_fits: bool | None, summary_due: bool | None
) -> list[Finding]:
    """Return the findings about dsh's own summary.

    `summary_fits` is whether a request for one would fit the window, and `summary_due` is whether
    dsh will send it at the next step. Either is None if unknown.
    """
    findings = []
    needs_room = status.band != "quiet" and not status.auto  # and no rollover will make any
    if summary_fits is False:
        findings.append(_finding("summary-impossible"))
    elif summary_fits and needs_room:
        findings.append(_finding("summary-possible"))
    if summary_due:
        findings.append(_finding("summary-due"))
    return findings


def session_findings(session: Session, status: Status, *, has_named_window: bool) -> list[Finding]:
    """Return the findings about the session's model, its token counts and its recent failures.

    `has_named_window` is true if the provider has named a smaller window size in an error.
    """
    findings = []
    if status.window_inflated:
        declared = words.count(status.declared_window)
        real = words.count(status.real_window)
        findings.append(_finding("inflated-window", declared=declared, real=real))
    rate = status.cache_hit_rate
    enough_requests = len(session.request_sizes) >= _REQUESTS_TO_JUDGE_CACHE
    if session.estimator.counts_unreliable:
        findings.append(_finding("doubted-counts"))
    elif enough_requests and rate is not None and rate < _LOW_CACHE_RATE:
        findings.append(_finding("low-cache-rate", percent=words.percent(rate * 100)))
    if session.switching and not session.blank:
        findings.append(_finding("model-switch"))
    if session.summaries:
        findings.append(_finding("summaries", count=session.summaries))

    newest_seqs = {}  # of each kind of failure, only the newest is reported
    for failure in session.failures:
        kind = _kind_of(failure)
        if kind:
            newest_seqs[kind] = failure.seq
    findings += [_finding(kind, seq=seq) for kind, seq in newest_seqs.items()]
    if "context-overflow" in newest_seqs and not has_named_window and not status.real_window:
        findings.append(_finding("unknown-capacity"))
    return findings


def _kind_of(failure: Failure) -> str | None:
    """Return the kind of finding for a failure, or None if we have no advice for it."""
    if failure.kind == "too-large":
        return "context-overflow"
    if re.search("idle.{0,3}time", failure.message, re.IGNORECASE):  # "stream idle timeout after…"
        return "idle-timeout"
    if "not smaller" in failure.message:  # "summary is not smaller than the shadowed content"
        return "summary-not-smaller"
    if failure.during == "compaction":
        return "compaction-failed"
    return None


def _finding(kind: str, **values: object) -> Finding:
    return Finding(kind, _(BY_KIND[kind]).format(**values))
