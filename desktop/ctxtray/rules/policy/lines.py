"""The window, and the lines inside it."""

from typing import Literal

from msgspec import Struct

from ctxtray.logs.dialect import default_headroom
from ctxtray.rules.session.state import Route, Session
from ctxtray.settings import Settings

WindowSource = Literal["override", "nominal", "declared", "unknown"]

# The most that any route offers, by the catalogue in dsh 0.2.1 (pi-ai's providers/data) or, for DeepSeek, by the
# size that its own refusals name. A smaller size would cut short everyone who is on a larger route.
NOMINAL_WINDOWS = {
    "deepseek-flash": 1_048_576,
    "deepseek-v4-pro": 1_048_576,
    "glm-5.3": 1_048_576,
    "glm-5.3-flash": 1_048_576,
    "kimi-k2.7-code": 262_144,
    "qwen3.8-max": 1_000_000,
}

_LEAST_ROOM = 3000  # for the smallest anchor, and the least that a rollover frees
SHARE_OF_REFUSED = 0.75
_SHARE_WHILE_DOUBTED = 0.85


class HostTerms(Struct, frozen=True, rename="camel"):
    """The terms of dsh's own automatic summary for one model."""

    auto: bool = True
    threshold_ratio: float = 0.8
    headroom_tokens: int | None = None
    retain_ratio: float = 0.16
    retain_tokens: int | None = None
    yields: bool = True
    """Whether the bridge can make it stand down."""


class Lines(Struct, frozen=True):
    """A session's window and the sizes at which something happens, in tokens."""

    real_window: int | None
    window: int | None
    window_source: WindowSource
    window_inflated: bool | None
    host_line: int | None
    usable_window: int | None = None
    ceiling: int | None = None
    """The largest request that the engine lets through."""
    rollover_line: int | None = None
    """Where the model is asked for its notes."""
    trigger_line: int | None = None
    """Where it rolls over by itself, shown as `limitTokens`: a buffer higher, or later under `minAddedTokens`."""


def lines_for(
    session: Session, settings: Settings, host: HostTerms | None, route: Route | None = None
) -> Lines:
    """`host` is what the bridge read, if it runs; `route` is a model about to be used, if not the logged one."""
    route = route or session.route
    accepted = session.accepted_prompt if route.key == session.route.key else 0
    declared, override = route.context_window, settings.real_windows.get(route.key or "")
    nominal = NOMINAL_WINDOWS.get(route.model or "")
    real = int(override) if override else nominal if nominal and nominal >= accepted else None
    window = min(filter(None, (declared, real)), default=None)
    source: WindowSource = "declared" if declared else "unknown"
    if real and (override or real == window != declared):
        source = "override" if override else "nominal"
    inflated = declared > real if declared and real else None
    host_line = _host_line(
        route, host or HostTerms(headroom_tokens=default_headroom(session.version))
    )
    if host is None and host_line is not None and session.unchallenged_prompt >= host_line:
        host_line = None
    if window is None:
        return Lines(real, None, source, inflated, host_line)

    usable, buffer = _usable(window, route, accepted), settings.fallback_buffer_tokens
    ceiling = int(usable * _SHARE_WHILE_DOUBTED) if session.estimator.doubted else usable
    fits = _refused_above(session, route, usable)
    if fits is not None and fits - buffer > least_line(session):
        ceiling = min(ceiling, fits)
    if host_line is not None and session.estimator.doubted:
        ceiling = min(
            ceiling, host_line
        )  # dsh is not held back, and its meter reads less than our guess
    elif host_line is not None and host and not host.yields:
        ceiling = min(
            ceiling, host_line - buffer
        )  # the buffer covers the gap between dsh's meter and ours
    line = max(0, min(int(_ratio(route, settings) * window), ceiling - buffer))
    trigger = max(line + buffer, min(_held_until(session, settings), ceiling - buffer))
    return Lines(real, window, source, inflated, host_line, usable, ceiling, line, trigger)


def limit_tokens(lines: Lines, *, auto: bool) -> int | None:
    """Where the window will really end. The gauge, the chart, the tools and the engine all use this line."""
    if auto and lines.trigger_line is not None:
        return lines.trigger_line
    return min(
        (line for line in (lines.host_line, lines.usable_window) if line is not None), default=None
    )


def least_line(session: Session) -> int:
    """A rollover line at or below this leaves no room to work in."""
    return session.fixed_tokens + _LEAST_ROOM


def _ratio(route: Route, settings: Settings) -> float:
    general = settings.provider_thresholds.get(route.provider or "", settings.threshold_ratio)
    return settings.model_thresholds.get(route.key or "", general)


def _usable(window: int, route: Route, accepted: int) -> int:
    reserve = route.max_tokens or 0
    # A maxTokens meant for the declared window can take most of the real one. A server that answers does not keep it.
    ignored = reserve >= window or (reserve > window / 2 and accepted > window - reserve)
    if ignored and window < (route.context_window or 0):
        reserve = window // 8
    return max(0, window - reserve)


def _refused_above(session: Session, route: Route, usable: int) -> int | None:
    """What fits, if the provider has refused as too large a request that the window should have taken."""
    failure = session.too_large
    if failure is None or failure.route != route.key:
        return None
    named = _usable(failure.window, route, session.accepted_prompt) if failure.window else usable
    if failure.prompt >= named:
        return named
    # No size was named, or our count was not the provider's: stay well under the refused request.
    return max(session.accepted_prompt, int(failure.prompt * SHARE_OF_REFUSED))


def _held_until(session: Session, settings: Settings) -> int:
    if (
        not settings.min_added_tokens
        or not session.closings
        or session.closings[-1].by != "rollover"
    ):
        return 0
    return (session.opening_prompt or session.likely_tokens) + settings.min_added_tokens


def _host_line(route: Route, terms: HostTerms) -> int | None:
    if not terms.auto or not route.context_window:
        return None
    budget, line = route.context_window, int(route.context_window * terms.threshold_ratio)
    if terms.headroom_tokens is not None:
        budget -= route.max_tokens or 0
        line = min(line, budget - terms.headroom_tokens)
    retained = (
        int(budget * terms.retain_ratio) if terms.retain_tokens is None else terms.retain_tokens
    )
    return line if line > max(0, retained) else None
