"""The token thresholds of a context window, including the limit. They are all computed here.

A threshold is called a line, as in the settings and in `ctxtray status`. For a window of 128,000
tokens, of which 8,000 are reserved for the answer, the defaults give:

    rollover line   96,000   The model is asked to write its notes (`thresholdRatio`).
    trigger line   104,192   The window rolls over (`fallbackBufferTokens` higher).
    ceiling        120,000   The largest request that the engine lets through. It is lowered
                             if the provider refuses a smaller one.
    usable window  120,000   The window, less the tokens reserved for the answer.

`limit_tokens` then picks the limit, which is 100% on the gauge. "Host" means dsh, which replaces
the window with a summary of its own at the host line, unless we prevent that.

In this module `window` is a number: the model's capacity. A `route` is a model at a provider, and
`accepted_tokens` is the largest request that it has taken in this session.
"""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.logs.dialect import default_headroom
from ctxtray.rules.session.state import Route, Session
from ctxtray.settings import Settings

WindowSource = Literal["override", "nominal", "declared", "unknown"]

# The largest window that any provider offers for each model. The sizes are from the catalogue in
# dsh 0.2.1 (pi-ai's providers/data) or, for DeepSeek, from its own error messages. A smaller size
# would end windows too early for the users of the larger provider.
NOMINAL_WINDOWS = {
    "deepseek-flash": 1_048_576,
    "deepseek-v4-pro": 1_048_576,
    "glm-5.3": 1_048_576,
    "glm-5.3-flash": 1_048_576,
    "kimi-k2.7-code": 262_144,
    "qwen3.8-max": 1_000_000,
}

# The tokens that a new window needs beyond the system prompt and the tools: enough for the smallest
# anchor, and for a rollover to free something.
_MIN_ROOM_TOKENS = 3000
# After a request is refused as too large, we assume that this share of it would fit.
_SHARE_OF_REFUSED = 0.75
# While the provider's counts are unreliable, we use only this share of the usable window.
_SHARE_WITHOUT_COUNTS = 0.85
# A window that shrinks below this share of the rollover line has room again.
_ROOM_AGAIN_SHARE = 0.8
# This share of the window is reserved for the answer if dsh's maxTokens cannot be right.
_FALLBACK_RESERVE_SHARE = 1 / 8
_UNBOUNDED = 10**12


class SummaryConfig(Struct, frozen=True, rename="camel"):
    """dsh's configuration of its own automatic summary for one model, as the bridge reads it."""

    auto: bool = True
    threshold_ratio: float = 0.8
    headroom_tokens: int | None = None
    """What dsh keeps free besides the room for the answer. None before dsh 0.2."""
    retain_ratio: float = 0.16
    retain_tokens: int | None = None
    yields: bool = True
    """Whether the bridge can suppress that summary."""


class Lines(Struct, frozen=True):
    """A session's window size and its thresholds, in tokens. None means that one is unknown."""

    real_window: int | None
    """The model's true window size, from the `realWindows` setting or `NOMINAL_WINDOWS`."""
    window: int | None
    """The smaller of the true size and the size that dsh declares."""
    window_source: WindowSource
    window_inflated: bool | None
    """Whether dsh declares more than the true size."""
    host_line: int | None
    """The size at which dsh writes its own summary. None also if it never does."""
    usable_window: int | None = None
    ceiling: int | None = None
    base_line: int | None = None
    """The rollover line from `thresholdRatio` alone, before `minAddedTokens` raises it."""
    rollover_line: int | None = None
    trigger_line: int | None = None

    @property
    def room_again_line(self) -> float:
        """The size below which an earlier request for notes no longer applies."""
        return (self.rollover_line or 0) * _ROOM_AGAIN_SHARE

    @property
    def recovery_line(self) -> float:
        """The size above which a turn that ran out of output tokens needs a rollover."""
        return (self.usable_window or 0) / 2


class NextLines(NamedTuple):
    """The thresholds of the window that a rollover would open, in tokens."""

    rollover_line: int
    limit: int
    ceiling: int


def limit_tokens(lines: Lines, *, auto: bool) -> int | None:
    """Return the limit: the size at which the window will end, or None if that is unknown.

    With automatic rollover (`auto`), this is the trigger line. Otherwise it is the size at which
    dsh summarises or the window is full, whichever comes first. The gauge, the chart, the model's
    tools and the engine all use this value.
    """
    if auto and lines.trigger_line is not None:
        return lines.trigger_line
    known = [line for line in (lines.host_line, lines.usable_window) if line is not None]
    return min(known, default=None)


def lines_for(
    session: Session, settings: Settings, host: SummaryConfig | None, route: Route | None = None
) -> Lines:
    """Compute the thresholds of the session's current window.

    `host` is None if no bridge has read dsh's configuration, in which case dsh's defaults are
    assumed. Pass `route` to compute them for a model other than the session's current one.
    """
    route = route or session.route
    accepted_tokens = session.max_accepted_tokens if route.key == session.route.key else 0
    declared = route.context_window
    real, source = _real_window(route, settings, accepted_tokens)
    window = min((size for size in (declared, real) if size), default=None)
    lines = Lines(
        real_window=real,
        window=window,
        window_source=source,
        window_inflated=declared > real if declared and real else None,
        host_line=_host_line(session, route, host),
    )
    if window is None:
        return lines

    buffer = settings.fallback_buffer_tokens
    usable = _usable_window(window, route, accepted_tokens)
    ceiling = _ceiling(session, route, usable, buffer)
    if lines.host_line is not None:
        if session.estimator.counts_unreliable:  # we let dsh summarise, so stay below its line
            ceiling = min(ceiling, lines.host_line)
        elif host and not host.yields:  # the buffer allows for dsh counting differently from us
            ceiling = min(ceiling, lines.host_line - buffer)

    configured_line = int(_ratio_for(route, settings) * window)
    highest_line = max(0, ceiling - buffer)
    base_line = min(configured_line, highest_line)
    trigger_line = _trigger_line(session, settings, base_line, ceiling)
    return replace(
        lines,
        usable_window=usable,
        ceiling=ceiling,
        base_line=base_line,
        rollover_line=trigger_line - buffer,
        trigger_line=trigger_line,
    )


def min_rollover_line(session: Session) -> int:
    """Return the size that a rollover line must exceed for a new window to have room for work."""
    return session.fixed_tokens + _MIN_ROOM_TOKENS


def next_window_lines(
    session: Session, settings: Settings, lines: Lines, live_tokens: int
) -> NextLines:
    """Return the thresholds of the window that a rollover would open now.

    `lines` and `live_tokens` are the thresholds and the size of the current window.
    `minAddedTokens` is ignored, because its effect depends on how full the new window starts.
    """
    ceiling = _next_ceiling(session, lines.ceiling or _UNBOUNDED, live_tokens)
    if settings.auto and lines.base_line is not None:
        line = lines.base_line
        limit = line + settings.fallback_buffer_tokens
    else:
        line = limit_tokens(lines, auto=False) or 0
        limit = line
    if not limit:  # an unknown window is at least as large as any request so far
        limit = max(live_tokens, session.meter.peak_tokens)
    return NextLines(min(line, ceiling), min(limit, ceiling), ceiling)


def _next_ceiling(session: Session, ceiling: int, live_tokens: int) -> int:
    """Return the ceiling for the next window, which is lower after some refused requests."""
    refused = session.refused
    if refused and refused.kind == "too-large" and live_tokens <= ceiling:
        # The provider refused a request that should have fitted, so stay well below its size.
        return int(refused.cap(live_tokens) * _SHARE_OF_REFUSED)
    if refused and refused.kind == "unknown" and session.opening_tokens is None:
        # Even a new window's first request was refused, for no known reason. Try a smaller one.
        safe_tokens = max(session.max_accepted_tokens, min_rollover_line(session))
        return min(ceiling, safe_tokens)
    return ceiling


def is_overfull(session: Session, settings: Settings, lines: Lines, live_tokens: int) -> bool:
    """Return whether a window of `live_tokens` is past its limit, or was refused as too large."""
    if session.refused and session.refused.kind == "too-large":
        return True
    if lines.window is None:
        return False
    limit = limit_tokens(lines, auto=settings.auto) or 0
    return live_tokens >= min(limit, lines.ceiling or _UNBOUNDED)


def proposed_window(session: Session, window: int | None) -> int | None:
    """Return the window size that the provider named in an error, if it is below `window`.

    Return None if it named none, or if it has accepted a larger request than that.
    """
    route = session.route.key
    for failure in reversed(session.failures):
        if failure.window and route and failure.route == route:
            is_smaller = window is None or failure.window < window
            still_holds = session.max_accepted_tokens <= failure.window
            return failure.window if is_smaller and still_holds else None
    return None


def _real_window(
    route: Route, settings: Settings, accepted_tokens: int
) -> tuple[int | None, WindowSource]:
    """Return the model's true window size or None, and the source of the size that will be used."""
    override = settings.real_windows.get(route.key or "")
    if override:
        return int(override), "override"
    declared = route.context_window
    nominal = NOMINAL_WINDOWS.get(route.model or "")
    if nominal and nominal < accepted_tokens:  # the provider has shown that it takes more
        nominal = None
    if nominal and (not declared or nominal < declared):
        return nominal, "nominal"
    return nominal, "declared" if declared else "unknown"


def _host_line(session: Session, route: Route, host: SummaryConfig | None) -> int | None:
    """Return the size at which dsh summarises, by dsh's own formula, or None if it does not.

    By default that is min(0.8 × window, window - maxTokens - 65,536), or before dsh 0.2 just
    0.8 × window. dsh goes by the window that it declares, even if the true one is smaller.
    """
    config = host or SummaryConfig(headroom_tokens=default_headroom(session.version))
    if not config.auto or not route.context_window:
        return None
    budget = route.context_window
    line = int(route.context_window * config.threshold_ratio)
    if config.headroom_tokens is not None:
        budget -= route.max_tokens or 0
        line = min(line, budget - config.headroom_tokens)
    retained_tokens = config.retain_tokens  # the newest messages, which a summary leaves alone
    if retained_tokens is None:
        retained_tokens = int(budget * config.retain_ratio)
    if line <= max(0, retained_tokens):
        return None  # there would be nothing to summarise
    if host is None and session.max_uncompacted_tokens >= line:
        return None  # we assumed dsh's defaults, and the log shows that they do not apply
    return line


def _usable_window(window: int, route: Route, accepted_tokens: int) -> int:
    """Return the window size less the room that is reserved for the answer."""
    reserve = route.max_tokens or 0
    # If dsh declares too large a window, its maxTokens may be just as wrong.
    is_inflated = window < (route.context_window or 0)
    leaves_no_room = reserve >= window
    # The provider took a request that left less room than the reserve, so it does not enforce it.
    is_ignored_by_provider = reserve > window / 2 and accepted_tokens + reserve > window
    if is_inflated and (leaves_no_room or is_ignored_by_provider):
        reserve = int(window * _FALLBACK_RESERVE_SHARE)
    return max(0, window - reserve)


def _ceiling(session: Session, route: Route, usable: int, buffer: int) -> int:
    """Return the largest request that the provider can be trusted to take."""
    ceiling = usable
    if session.estimator.counts_unreliable:
        ceiling = int(usable * _SHARE_WITHOUT_COUNTS)
    failure = session.too_large
    if failure is None or failure.route != route.key:
        return ceiling

    # This model has refused a request as too large. `failure.window` is the limit that it named.
    trusted = usable
    if failure.window:
        trusted = _usable_window(failure.window, route, session.max_accepted_tokens)
    if failure.request_tokens < trusted:
        # It named no size, or our count was not its count: stay well under the refused request.
        below_refused = int(failure.request_tokens * _SHARE_OF_REFUSED)
        trusted = max(session.max_accepted_tokens, below_refused)
    if trusted - buffer <= min_rollover_line(session):
        return ceiling  # so low a ceiling would leave no room to work
    return min(ceiling, trusted)


def _ratio_for(route: Route, settings: Settings) -> float:
    """Return `thresholdRatio`, or its override for this model or else for its provider."""
    ratio = settings.provider_thresholds.get(route.provider or "", settings.threshold_ratio)
    return settings.model_thresholds.get(route.key or "", ratio)


def _trigger_line(session: Session, settings: Settings, base_line: int, ceiling: int) -> int:
    """Return the size at which the window rolls over.

    This is normally one buffer above `base_line`. A window that began with a rollover may first
    grow by `minAddedTokens`, so that rollovers do not follow each other too closely.
    """
    buffer = settings.fallback_buffer_tokens
    usual = base_line + buffer
    opened_by_us = session.closings and session.closings[-1].by == "rollover"
    has_room_to_work = base_line > min_rollover_line(session)
    if not opened_by_us or not has_room_to_work or not settings.min_added_tokens:
        return usual
    opening_tokens = session.opening_tokens or session.likely_tokens
    postponed = min(opening_tokens + settings.min_added_tokens, ceiling - buffer)
    return max(usual, postponed)
