"""The window, and the lines inside it."""

from typing import Literal

from msgspec import Struct

from ctxtray.logs.dialect import default_headroom
from ctxtray.rules.session import Route, Session
from ctxtray.settings import Settings

WindowSource = Literal["override", "nominal", "declared", "unknown"]

_NOMINAL_WINDOWS = {
    "deepseek-flash": 1_048_576,
    "deepseek-v4-pro": 1_048_576,
    "glm-5.3": 131_072,
    "glm-5.3-flash": 131_072,
    "kimi-k2.7-code": 262_144,
    "qwen3.8-max": 262_144,
}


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
    real_window: int | None
    window: int | None
    window_source: WindowSource
    window_inflated: bool | None
    usable_window: int | None
    host_line: int | None
    rollover_line: int | None


def lines_for(session: Session, settings: Settings, host: HostTerms | None, route: Route | None = None) -> Lines:
    """`host` is what the bridge read, if it runs; `route` is a model about to be used, if not the logged one."""
    route = route or session.route
    declared, override = route.context_window, settings.real_windows.get(route.key or "")
    real = int(override) if override else _NOMINAL_WINDOWS.get(route.model or "")
    window = min(filter(None, (declared, real)), default=None)
    source: WindowSource = "declared" if declared else "unknown"
    if real and (override or real == window != declared):
        source = "override" if override else "nominal"
    inflated = declared > real if declared and real else None
    host_line = _host_line(route, host or HostTerms(headroom_tokens=default_headroom(session.version)))
    if host is None and host_line is not None and session.unchallenged_prompt >= host_line:
        host_line = None
    if window is None:
        return Lines(real, None, source, inflated, None, host_line, None)
    usable, buffer = max(0, window - (route.max_tokens or 0)), settings.fallback_buffer_tokens
    ratio = settings.provider_thresholds.get(route.provider or "", settings.threshold_ratio)
    line = min(int(ratio * window), usable - buffer)
    if host and host_line is not None and not host.yields:
        line = min(line, host_line - 2 * buffer)  # the second buffer covers the gap between dsh's meter and ours
    return Lines(real, window, source, inflated, usable, host_line, max(0, line))


def limit_tokens(lines: Lines, settings: Settings, *, auto: bool) -> int | None:
    """Where the window will really end."""
    if auto and lines.rollover_line is not None:
        return lines.rollover_line + settings.fallback_buffer_tokens
    return min((line for line in (lines.host_line, lines.usable_window) if line is not None), default=None)


def _host_line(route: Route, terms: HostTerms) -> int | None:
    if not terms.auto or not route.context_window:
        return None
    budget, line = route.context_window, int(route.context_window * terms.threshold_ratio)
    if terms.headroom_tokens is not None:
        budget -= route.max_tokens or 0
        line = min(line, budget - terms.headroom_tokens)
    retained = int(budget * terms.retain_ratio) if terms.retain_tokens is None else terms.retain_tokens
    return line if line > max(0, retained) else None
