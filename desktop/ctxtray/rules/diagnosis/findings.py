"""What a diagnosis points out besides its prescription."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.rules.session.state import Failure, Session
from ctxtray.rules.status import Status
from ctxtray.rules.wording import status as words

_LOW_CACHE_RATE = 0.5
_REQUESTS_TO_JUDGE_CACHE = 8


class Finding(Struct):
    """One fact with its remedy. `kind` is for programs."""

    kind: str
    text: str


def summary_findings(possible: bool | None, due: bool | None) -> Iterator[Finding]:
    if possible:
        yield Finding(
            "summary-possible",
            _("A summary can still work (under 95% of the window), with no guarantee."),
        )
    elif possible is False:
        yield Finding(
            "summary-impossible", _("The window is over 95% full: a summary request would not fit.")
        )
    if due:
        yield Finding("summary-due", _("dsh's own summary is due at the next step."))


def session_findings(
    session: Session, status: Status, proposal: dict[str, int]
) -> Iterator[Finding]:
    if status.window_inflated:
        text = _(
            "dsh declares a window of {declared}, but the real one is {real}, so dsh's own figure reads low."
        )
        values = {
            "declared": words.count(status.declared_window),
            "real": words.count(status.real_window),
        }
        yield Finding("inflated-window", text.format(**values))
    rate = status.cache_hit_rate
    if session.estimator.doubted:
        text = _("The provider's token counts are missing or false. The gauge shows an estimate.")
        yield Finding("doubted-counts", text)
    elif (
        rate is not None
        and rate < _LOW_CACHE_RATE
        and len(session.points) >= _REQUESTS_TO_JUDGE_CACHE
    ):
        text = _(
            "Only {percent} of the prompts came from the cache. Changing models, tools or history resets it."
        )
        yield Finding("low-cache-rate", text.format(percent=words.percent(rate * 100)))
    if session.switching:
        yield Finding(
            "model-switch",
            _("The model was switched. Run one turn before /compact, which uses the old one."),
        )
    if session.summaries:
        text = _(
            "Windows closed by a model's summary: {count}. Their full text is still in the archive."
        )
        yield Finding("summaries", text.format(count=session.summaries))
    remedies = {
        finding.kind: finding for failure in session.failures if (finding := _remedy(failure))
    }
    yield from remedies.values()
    if "context-overflow" in remedies and not proposal and not status.real_window:
        text = _(
            "If this recurs, the window is smaller than declared. Find it by trial and put 80% in realWindows."
        )
        yield Finding("unknown-capacity", text)


def _remedy(failure: Failure) -> Finding | None:
    if failure.kind == "too-large":
        kind, text = (
            "context-overflow",
            _("Seq {seq}: the context overflowed. Roll over, or use a larger model."),
        )
    elif re.search("idle.{0,3}time", failure.message, re.IGNORECASE):
        kind, text = (
            "idle-timeout",
            _("Seq {seq}: the stream timed out. Do not retry; roll over or hand off."),
        )
    elif "not smaller" in failure.message:
        kind, text = (
            "summary-not-smaller",
            _("Seq {seq}: the summary was not smaller. There is nothing left to gain."),
        )
    elif failure.during == "compaction":
        kind, text = (
            "compaction-failed",
            _("Seq {seq}: a compaction failed. A rollover needs no model, so try that."),
        )
    else:
        return None
    return Finding(kind, text.format(seq=failure.seq))
