"""A session's numbers, as `ctxtray status --json` prints them."""

import math
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from ctxtray.logs.dialect import can_append
from ctxtray.logs.events import Health
from ctxtray.rules.carry.cut import is_archivable, refusal
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.policy.lines import (
    HostTerms,
    Lines,
    WindowSource,
    least_line,
    limit_tokens,
    lines_for,
)
from ctxtray.rules.session.activity import Activity, StoppedShort, WaitingFor
from ctxtray.rules.session.state import Session
from ctxtray.rules.usage.totals import UsageTotal, total_of
from ctxtray.rules.wording.advice import Advice, advise
from ctxtray.settings import Settings

Band = Literal["quiet", "remind", "handoff"]

ACTIVE_MS = 30 * 60 * 1000
"""For this long after its last event, a session counts as active."""

# A forecast rests on the recent steps, if they are enough and grew the window steadily.
_RECENT_STEPS = 12
_FEWEST_STEPS = 4
_STEADY_FACTOR = 3  # between the growth of the first half and of the second
_LARGEST_SHARE = 0.6  # of one step in the whole growth


class EngineView(Struct, frozen=True, rename="camel"):
    """What a running engine says about a session."""

    auto: bool = False
    """Whether it will roll the session over by itself."""
    host: HostTerms | None = None
    likely_tokens: int | None = None
    surface_seq: int = -1
    """The surface that `likely_tokens` was measured on."""


class Forecast(Struct, frozen=True):
    """The steps and the time that are left before the limit."""

    steps: int
    seconds: int


class Status(Struct, frozen=True, rename="camel", kw_only=True):
    """The reading that the tray, the viewer and the command line show.

    docs/numbers.md explains each field.
    """

    session_id: str
    title: str | None
    request: str | None = None
    """The start of the first thing that the session was asked to do."""
    cwd: str | None
    project: str | None = None
    """The directory in which the session began."""
    parent_session: str | None
    top_level: bool
    updated_at: int
    activity: Activity = "done"
    waiting_for: WaitingFor | None = None
    waiting_text: str | None = None
    """The question, the plan's heading, or the tool and its reason."""
    stopped_short: StoppedShort | None = None
    jobs: tuple[str, ...] = ()
    """The labels of the background jobs that still run."""
    activity_since: int = 0
    """The time of the event that began the activity."""
    turn_ms: int | None = None
    """How long the last turn took, a goal's rounds together. None if it is open or cut short."""
    usage: UsageTotal = UsageTotal()
    projected_tokens: int | None
    likely_tokens: int | None
    estimated: bool
    """The provider's last count is missing or false, or a cut came after it."""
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
    """Why a rollover would be refused now; None also when that cannot be known."""
    compacting: bool
    compaction_count: int
    compaction_success: int
    compaction_error: int
    last_error: str | None = None
    """The provider's words, if the last turn failed."""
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
    """Return the tokens at which the gauge reads 100%."""
    return limit if settings.gauge_basis == "limit" else window


def band_of(gauge_pct: float | None, settings: Settings) -> Band | None:
    """Return the band, and so the colour, of a reading of the gauge."""
    if gauge_pct is None:
        return None
    if gauge_pct >= settings.handoff_at:
        return "handoff"
    if gauge_pct >= settings.remind_at:
        return "remind"
    return "quiet"


def forecast(session: Session, left: int) -> Forecast | None:
    """Return how long `left` tokens will last, or None if the growth is too short or unsteady."""
    recent = session.points[-_RECENT_STEPS - 1 :]
    points = [point for point in recent if point.window_no == session.window_no]
    growth = [after.prompt - before.prompt for before, after in pairwise(points)]
    if left <= 0 or len(growth) < _FEWEST_STEPS:
        return None
    half = len(growth) // 2
    slower, faster = sorted((sum(growth[:half]), sum(growth[-half:])))
    total = sum(growth)
    if slower <= 0 or total <= 0:
        return None
    if faster > slower * _STEADY_FACTOR or max(growth) > total * _LARGEST_SHARE:
        return None
    steps = math.ceil(left * len(growth) / total)
    # The median leaves out the person's pauses.
    step_ms = sorted(after.time - before.time for before, after in pairwise(points))[half]
    return Forecast(steps, max(0, round(steps * step_ms / 1000)))


def window_tokens(session: Session, engine: EngineView | None) -> int:
    """Return the live window's size, as every surface shows it."""
    if engine and engine.likely_tokens is not None and engine.surface_seq == session.surface_seq:
        return engine.likely_tokens  # the engine may have a tokenizer
    return session.likely_tokens


def _engine_would_act(session: Session, lines: Lines) -> bool:
    """Return whether an engine could roll this session over, once it has loaded it."""
    has_room = lines.rollover_line is not None and lines.rollover_line > least_line(session)
    return session.health == "ok" and can_append(session.version) and has_room


def status_of(
    session: Session,
    settings: Settings,
    engine: EngineView | None = None,
    *,
    dsh_gone: bool = False,
) -> Status:
    """Return the session's numbers.

    `engine` is what a running engine says about it. `dsh_gone` says that the dsh which ran it has
    ended, which takes a clock and the engines' files to know: see `live.status`.
    """
    engine = engine or EngineView()
    meter = session.meter
    route = session.route
    lines = lines_for(session, settings, engine.host)

    likely = window_tokens(session, engine) if session.has_reading else None
    auto = engine.auto and _engine_would_act(session, lines)
    limit = limit_tokens(lines, auto=auto)
    remaining = None if limit is None or likely is None else max(0, limit - likely)
    gauge_pct = percent(likely, full_scale(limit, lines.window, settings))

    archivable = None
    if session.health == "ok":
        archivable = is_archivable(session, room_for(session, settings, lines))
    failed = session.last_error is not None
    activity, since, wait = session.work.activity(failed=failed, dsh_gone=dsh_gone)
    halted = activity != "working" and since > 0
    return Status(
        session_id=session.id,
        title=session.title,
        request=session.request,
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
        last_tokens=meter.last_prompt,
        peak_tokens=meter.peak_prompt,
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
        forecast=forecast(session, remaining) if remaining and not halted else None,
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
