"""Every setting, declared once: its name, type, range, default and meaning."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ctxtray.i18n import N_

_Percent = Annotated[float, Meta(ge=50, le=95)]
_Ratio = Annotated[float, Meta(gt=0, le=1)]
_Tokens = Annotated[int, Meta(ge=0, le=10**9)]
_Name = Annotated[str, Meta(min_length=1)]


def _about(description: str) -> Meta:
    return Meta(description=description)


class Settings(Struct, frozen=True, rename="camel", kw_only=True):
    remind_at: Annotated[_Percent, _about(N_("Percent of the gauge at which the yellow toast appears."))] = 85
    handoff_at: Annotated[_Percent, _about(N_("Percent of the gauge at which the red toast appears."))] = 92
    enable_reminder: Annotated[bool, _about(N_("Show toasts."))] = True
    gauge_basis: Annotated[
        Literal["limit", "window"],
        _about(N_("Measure against where the window will really end, or against the whole window.")),
    ] = "limit"
    real_windows: Annotated[
        dict[str, Annotated[float, Meta(ge=1, le=10**10)]],
        _about(N_("The real capacity of a provider/model, in tokens. It never enlarges a window.")),
    ] = {}
    enabled: Annotated[bool, _about(N_("Let the engine act inside dsh."))] = True
    auto: Annotated[bool, _about(N_("Roll over automatically, remind the model, and let it call new_context."))] = True
    threshold_ratio: Annotated[_Ratio, _about(N_("The share of the window at which the rollover line stands."))] = 0.75
    provider_thresholds: Annotated[dict[str, _Ratio], _about(N_("That share, for single providers."))] = {}
    fallback_buffer_tokens: Annotated[
        _Tokens, _about(N_("Room above the line in which the model is asked to write its notes."))
    ] = 8192
    min_added_tokens: Annotated[
        _Tokens, _about(N_("Growth needed between automatic rollovers, if the window allows. 0 switches it off."))
    ] = 100_000
    remind_model_at: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=99)], ...],
        _about(N_("Percents of the line at which the model is told its budget.")),
    ] = (25, 50, 75)
    auto_continue: Annotated[bool, _about(N_("Continue a turn that ended on max-tokens with nothing said."))] = True
    max_consecutive_recoveries: Annotated[
        Annotated[int, Meta(ge=1, le=5)], _about(N_("How many such turns in a row are continued."))
    ] = 2
    max_tool_output_tokens: Annotated[
        Annotated[int, Meta(ge=100, le=10**6)], _about(N_("The size of one page of ctx_history or ctx_notes output."))
    ] = 8192
    notes_dir: Annotated[_Name | None, _about(N_("The folder for notes. Default: ctxtray/notes in dsh's home."))] = None
    enable_pressure_tool: Annotated[bool, _about(N_("Offer the tools context_pressure and context_history."))] = True
    enable_commands: Annotated[bool, _about(N_("Offer /handoff, /pressure and /diagnose."))] = True
    retain_ratio: Annotated[float | None, _about(N_("Accepted for old configurations; it has no effect."))] = None
    profiles: Annotated[
        tuple[_Name, ...] | None, _about(N_("The dsh profiles in which the engine acts. Default: all."))
    ] = None
    homes: Annotated[tuple[_Name, ...], _about(N_("The dsh homes to watch. Default: dsh's own."))] = ()
    language: Annotated[
        Literal["en", "zh"] | None, _about(N_("The language of the interface. Default: the system's."))
    ] = None
    format_version: Annotated[Literal[1], _about(N_("The version of this file's format."))] = 1
