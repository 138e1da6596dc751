"""The numbers that are shown for a session: how full its window is, its limit and its activity.

`status_of` computes a `Status` from a session's state and the settings. The tray, the viewer, the
command line and dsh's page all display that one object, so they always agree.
"""

import math
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from ctxtray.logs.dialect import can_append
from ctxtray.logs.events import Health
from ctxtray.rules.carry.cut import is_archivable, refusal
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.policy.lines import (
    Lines,
    SummaryConfig,
    WindowSource,
    limit_tokens,
    lines_for,
    min_rollover_line,
)
from ctxtray.rules.session.activity import Activity, StoppedShort, WaitingFor
from ctxtray.rules.session.state import Session
from ctxtray.rules.usage.totals import UsageTotal, total_of
from ctxtray.rules.wording.advice import Advice, advise
from ctxtray.settings import Settings

Band = Literal["quiet", "remind", "handoff"]
"""The ranges of the gauge: room to work, yellow (from `remindAt`) and red (from `handoffAt`)."""

ACTIVE_MS = 30 * 60 * 1000
"""For this long after its last event, a session counts as active."""

# A forecast extrapolates from the recent steps, if there are enough and their growth was steady.
_RECENT_STEPS = 12
_MIN_STEPS = 4
_MAX_GROWTH_RATIO = 3  # between the growth of the first half and of the second
_MAX_STEP_SHARE = 0.6  # of one step in the whole growth


class EngineView(Struct, frozen=True, rename="camel"):
    """What a running engine has published about a session, beyond what its log shows."""

    auto: bool = False
    """Whether it will roll the session over by itself."""
    host: SummaryConfig | None = None
    """When dsh writes its own summary, if the bridge could read that."""
    likely_tokens: int | None = None
    surface_seq: int = -1
    """The last event that had changed the window when `likely_tokens` was estimated."""


class Forecast(Struct, frozen=True):
    """The steps and the time that are left before the limit."""

    steps: int
    seconds: int


class Status(Struct, frozen=True, rename="camel", kw_only=True):
    """A session's numbers, as `ctxtray status --json` prints them.

    docs/numbers.md explains each field. None means that a value is unknown or does not apply.
    `likely_tokens` is our estimate of the next request, and `gauge_pct` is based on it.
    `projected_tokens` and `pct` are dsh's. `request` is the start of the first prompt.
    """

    session_id: str
    title: str | None
    request: str | None = None
    cwd: str | None
    project: str | None = None
    parent_session: str | None
    top_level: bool
    updated_at: int
    activity: Activity = "done"
    waiting_for: WaitingFor | None = None
    waiting_text: str | None = None
    stopped_short: StoppedShort | None = None
    jobs: tuple[str, ...] = ()
    activity_since: int = 0
    turn_ms: int | None = None
    usage: UsageTotal = UsageTotal()
    projected_tokens: int | None
    likely_tokens: int | None
    estimated: bool
    surface_tokens: int
    last_tokens: int | None
    peak_tokens: int
    cache_hit_rate: float | None
    provider: str | None
    model: str | None
    route_key: str | None
    declared_window: int | None
    real_window: int | None
    window: int | None
    window_source: WindowSource
    window_inflated: bool | None
    completion_reserve: int | None
    usable_window: int | None
    host_line: int | None
    rollover_line: int | None
    trigger_line: int | None
    limit_tokens: int | None
    remaining_tokens: int | None
    auto: bool
    pct: float | None
    gauge_pct: float | None
    band: Band | None
    forecast: Forecast | None
    window_no: int
    archivable: bool | None
    refusal: str | None
    compacting: bool
    compaction_count: int
    compaction_success: int
    compaction_error: int
    last_error: str | None = None
    advice: Advice | None = None
    health: Health
    note: str

    @property
    def name(self) -> str:
        """What to call the session in a list."""
        return self.title or self.request or self.session_id


def percent(part: int | None, whole: int | None) -> float | None:
    """Return the percentage to one decimal place, or None if a size is unknown."""
    return round(100 * part / whole, 1) if part is not None and whole else None


def full_scale(limit: int | None, window: int | None, settings: Settings) -> int | None:
    """Return the size at which the gauge reads 100%: the limit or the window, as configured."""
    return limit if settings.gauge_basis == "limit" else window


def band_of(gauge_pct: float | None, settings: Settings) -> Band | None:
    """Return the band that a percentage falls in, or None if the percentage is unknown."""
    if gauge_pct is None:
        return None
    if gauge_pct >= settings.handoff_at:
        return "handoff"
    if gauge_pct >= settings.remind_at:
        return "remind"
    return "quiet"


def forecast(session: Session, tokens_left: int) -> Forecast | None:
    """Estimate how long `tokens_left` will last. Return None if recent growth is no guide."""
    recent = session.request_sizes[-_RECENT_STEPS - 1 :]
    request_sizes = [size for size in recent if size.window_no == session.window_no]
    growth = [after.tokens - before.tokens for before, after in pairwise(request_sizes)]
    if tokens_left <= 0 or len(growth) < _MIN_STEPS or not _is_steady(growth):
        return None
    steps = math.ceil(tokens_left * len(growth) / sum(growth))
    durations_ms = sorted(after.time - before.time for before, after in pairwise(request_sizes))
    median_ms = durations_ms[len(durations_ms) // 2]  # so that the user's pauses do not count
    return Forecast(steps, seconds=max(0, round(steps * median_ms / 1000)))


def _is_steady(growth: list[int]) -> bool:
    """Return whether both halves of these steps grew alike, and no single step dominates."""
    half = len(growth) // 2
    slower, faster = sorted((sum(growth[:half]), sum(growth[-half:])))
    if slower <= 0 or sum(growth) <= 0:
        return False
    return faster <= slower * _MAX_GROWTH_RATIO and max(growth) <= sum(growth) * _MAX_STEP_SHARE


def window_tokens(session: Session, engine: EngineView | None) -> int:
    """Return the size of the current window, preferring the engine's figure if it is up to date."""
    if engine and engine.likely_tokens is not None and engine.surface_seq == session.surface_seq:
        return engine.likely_tokens  # the engine may have a tokenizer
    return session.likely_tokens


def _engine_would_act(session: Session, lines: Lines) -> bool:
    """Return whether an engine could roll this session over, once it has loaded it."""
    has_room = lines.rollover_line is not None and lines.rollover_line > min_rollover_line(session)
    return session.health == "ok" and can_append(session.version) and has_room


def status_of(
    session: Session,
    settings: Settings,
    engine: EngineView | None = None,
    *,
    dsh_gone: bool = False,
) -> Status:
    """Compute the status of a session.

    `engine` is what a running engine has published about it, if any. `dsh_gone` is true if the dsh
    process that ran it has exited. `live.status` finds out both.
    """
    engine = engine or EngineView()
    meter = session.meter
    route = session.route
    lines = lines_for(session, settings, engine.host)

    likely = window_tokens(session, engine) if session.has_size_estimate else None
    auto = engine.auto and _engine_would_act(session, lines)
    limit = limit_tokens(lines, auto=auto)
    remaining = None if limit is None or likely is None else max(0, limit - likely)
    gauge_pct = percent(likely, full_scale(limit, lines.window, settings))

    archivable = None  # whether the window holds enough for a rollover to take out
    if session.health == "ok":
        archivable = is_archivable(session, room_for(session, settings, lines))
    failed = session.last_error is not None
    activity, since, wait = session.work.activity(failed=failed, dsh_gone=dsh_gone)
    is_idle = activity != "working" and since > 0
    return Status(
        session_id=session.id,
        title=session.title,
        request=session.first_prompt,
        cwd=session.cwd,
        project=session.project,
        parent_session=session.parent,
        top_level=session.top_level,
        updated_at=session.updated_at,
        activity=activity,
        waiting_for=wait.kind if wait else None,
        waiting_text=wait.text if wait and wait.text else None,
        stopped_short=session.work.stopped_short if activity == "done" else None,
        jobs=() if dsh_gone else tuple(job.label for job in session.work.jobs.values()),
        activity_since=since,
        turn_ms=session.work.turn_ms,
        usage=total_of(session.spending, settings),
        projected_tokens=meter.projected,
        likely_tokens=likely,
        estimated=session.estimated,
        surface_tokens=session.surface_tokens,
        last_tokens=meter.last_tokens,
        peak_tokens=meter.peak_tokens,
        cache_hit_rate=meter.cache_hit_rate,
        provider=route.provider,
        model=route.model,
        route_key=route.key,
        declared_window=route.context_window,
        real_window=lines.real_window,
        window=lines.window,
        window_source=lines.window_source,
        window_inflated=lines.window_inflated,
        completion_reserve=route.max_tokens,
        usable_window=lines.usable_window,
        host_line=lines.host_line,
        rollover_line=lines.rollover_line,
        trigger_line=lines.trigger_line,
        limit_tokens=limit,
        remaining_tokens=remaining,
        auto=auto,
        pct=percent(meter.projected, lines.window),
        gauge_pct=gauge_pct,
        band=band_of(gauge_pct, settings),
        forecast=forecast(session, remaining) if remaining and not is_idle else None,
        window_no=session.window_no,
        archivable=archivable,
        refusal=None if archivable is None else refusal(session, archivable=archivable),
        compacting=session.compacting,
        compaction_count=session.compaction_count,
        compaction_success=session.window_no - 1,
        compaction_error=session.compaction_errors,
        last_error=session.last_error,
        advice=advise(session, lines.window, archivable=bool(archivable)),
        health=session.health,
        note=session.note,
    )
