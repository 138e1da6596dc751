"""The declaration of every setting: its name, type, range, default, label and description.

Validation, `ctxtray config`, the settings window and docs/settings.md are all derived from the
`Settings` class, so a new setting only has to be added here.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ctxtray.i18n import N_

GROUPS = {
    "general": N_("General"),
    "prices": N_("Prices"),
    "privacy": N_("Privacy"),
    "rollover": N_("Rollover"),
    "gauge": N_("Gauge"),
    "models": N_("Models"),
    "dsh": N_("Inside dsh"),
    "folders": N_("Folders"),
    "import": N_("Import"),
}
"""The title of each group of settings, in the order in which they are shown."""
COMMON_GROUPS = ("general", "prices", "privacy")
"""The groups with their own page in the settings window. The others share the Advanced page."""
UNITS = {"percent": N_("%"), "ratio": N_("%"), "tokens": N_("tokens")}
"""The label after a number. A ratio is stored from 0 to 1, and shown as a percentage."""
CHOICES = {
    None: N_("As the system"),
    "en": "English",
    "zh": "简体中文",
    "limit": N_("The real limit"),
    "window": N_("The whole window"),
    "waiting": N_("An agent waits for you"),
    "failed": N_("A turn has failed"),
    "done": N_("A turn of more than a minute is done"),
}
"""The label of each value that can be picked from a list."""

_Percent = Annotated[float, Meta(ge=50, le=95)]
_Ratio = Annotated[float, Meta(gt=0, le=1)]
_Tokens = Annotated[int, Meta(ge=0, le=10**9)]
_Name = Annotated[str, Meta(min_length=1)]
_Money = Annotated[float, Meta(ge=0, le=10**9)]


class Price(
    Struct,
    frozen=True,
    rename="camel",
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    """The price of a million tokens. A missing cache price defaults to the `input` price."""

    input: _Money
    cache_read: _Money | None = None
    cache_write: _Money | None = None
    output: _Money


def _about(group: str | None, label: str, description: str, **hints: str) -> Meta:
    """Return the metadata that describes a setting to the user.

    `group` is a key of `GROUPS`, or None to hide the setting from the settings window. `hints` are:

    unit    A key of `UNITS`, for a number.
    unset   What to show when the setting has no value.
    holds   What a string stands for: "folder" or "currency".
    entry   The form of a table's keys, such as "provider/model".
    """
    return Meta(title=label, description=description, extra={"group": group, **hints})


class Settings(Struct, frozen=True, rename="camel", kw_only=True):
    """Every setting, with its default. The keys of config.toml are these names in camel case."""

    language: Annotated[
        Literal["en", "zh"] | None,
        _about(
            "general",
            N_("Language"),
            N_("For windows, toasts and receipts."),
            unset=CHOICES[None],
        ),
    ] = None
    homes: Annotated[
        tuple[_Name, ...],
        _about(
            "folders",
            N_("dsh homes"),
            N_("The folders whose sessions are watched. With none listed, it is dsh's own home."),
            holds="folder",
        ),
    ] = ()
    notes_dir: Annotated[
        _Name | None,
        _about(
            "folders",
            N_("Notes folder"),
            N_("Where the model's notes are kept. Notes already written are not moved."),
            holds="folder",
            unset=N_("ctxtray/notes in dsh's home"),
        ),
    ] = None

    gauge_basis: Annotated[
        Literal["limit", "window"],
        _about(
            "gauge",
            N_("Measure against"),
            N_(
                "What 100% means. The real limit is where a rollover or a summary comes, well "
                "before a window is full."
            ),
        ),
    ] = "limit"
    enable_reminder: Annotated[
        bool,
        _about(
            "general",
            N_("Warn at yellow and red"),
            N_("Show a toast when an active session's gauge reaches either."),
        ),
    ] = True
    remind_at: Annotated[
        _Percent,
        _about(
            "general",
            N_("Yellow at"),
            N_("Where the gauge turns yellow and the first toast appears."),
            unit="percent",
        ),
    ] = 85
    handoff_at: Annotated[
        _Percent,
        _about(
            "general",
            N_("Red at"),
            N_("Where the gauge turns red and the second toast appears."),
            unit="percent",
        ),
    ] = 92
    notify_on: Annotated[
        tuple[Literal["waiting", "failed", "done"], ...],
        _about(
            "general",
            N_("Tell me when"),
            N_("Each of these raises one toast, unless its session is muted."),
        ),
    ] = ("waiting", "failed", "done")

    auto: Annotated[
        bool,
        _about(
            "general",
            N_("Roll over automatically"),
            N_(
                "Open a fresh window before this one fills up. "
                "The model is told its room, and may ask for one."
            ),
        ),
    ] = True
    threshold_ratio: Annotated[
        _Ratio,
        _about(
            "general",
            N_("Rollover line"),
            N_(
                "A share of the model's whole window. There the gauge is nearly full, the model "
                "is asked for its notes, and a rollover follows."
            ),
            unit="ratio",
        ),
    ] = 0.75
    fallback_buffer_tokens: Annotated[
        _Tokens,
        _about(
            "rollover",
            N_("Room for notes"),
            N_(
                "How much more the window may grow while the model writes its notes. "
                "Then it rolls over."
            ),
            unit="tokens",
        ),
    ] = 8192
    min_added_tokens: Annotated[
        _Tokens,
        _about(
            "rollover",
            N_("Work between rollovers"),
            N_(
                "A new window grows by at least this much before it rolls over by itself, if it "
                "has the room. 0 is off."
            ),
            unit="tokens",
        ),
    ] = 100_000
    carry_ratio: Annotated[
        Annotated[float, Meta(ge=0, le=0.5)],
        _about(
            "rollover",
            N_("Carry into a new window"),
            N_(
                "How much of a new window your words, the state of the task and the newest steps "
                "may fill."
            ),
            unit="ratio",
        ),
    ] = 0.3
    max_carry_tokens: Annotated[
        _Tokens,
        _about(
            "rollover",
            N_("Carry at most"),
            N_(
                "The most that is carried, however large the window. "
                "At least 2,000 tokens always are."
            ),
            unit="tokens",
        ),
    ] = 120_000
    remind_model_at: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=99)], ...],
        _about(
            "rollover",
            N_("Remind the model at"),
            N_(
                "At these points on the way to the rollover line, the model is told how "
                "much room is left."
            ),
            unit="percent",
        ),
    ] = (25, 50, 75)
    auto_continue: Annotated[
        bool,
        _about(
            "rollover",
            N_("Continue silent turns"),
            N_(
                "If the model runs out of output tokens before it has said "
                "anything, tell it to go on."
            ),
        ),
    ] = True
    max_consecutive_recoveries: Annotated[
        Annotated[int, Meta(ge=1, le=5)],
        _about(
            "rollover",
            N_("Silent turns in a row"),
            N_("How many silent turns in a row are continued before Context Tray gives up."),
        ),
    ] = 2

    enabled: Annotated[
        bool,
        _about(
            "dsh",
            N_("Act inside dsh"),
            N_("When off, the engine does nothing and Context Tray only watches."),
        ),
    ] = True
    profiles: Annotated[
        tuple[_Name, ...] | None,
        _about(
            "dsh", N_("Profiles"), N_("The dsh profiles in which the engine acts."), unset=N_("All")
        ),
    ] = None
    page_button: Annotated[
        bool,
        _about(
            "dsh",
            N_("Button in dsh's page"),
            N_("Show the round button and the warnings in dsh's page. Open in dsh needs it too."),
        ),
    ] = True
    enable_pressure_tool: Annotated[
        bool,
        _about(
            "dsh", N_("Pressure tools"), N_("Offer the model context_pressure and context_history.")
        ),
    ] = True
    enable_commands: Annotated[
        bool, _about("dsh", N_("Slash commands"), N_("Offer /handoff, /pressure and /diagnose."))
    ] = True
    max_tool_output_tokens: Annotated[
        Annotated[int, Meta(ge=100, le=10**6)],
        _about(
            "dsh",
            N_("Page size"),
            N_("The most that the model gets at once when it reads the archive or its notes."),
            unit="tokens",
        ),
    ] = 8192

    real_windows: Annotated[
        dict[str, Annotated[float, Meta(ge=1, le=10**10)]],
        _about(
            "models",
            N_("Real windows"),
            N_(
                "A model's real capacity in tokens, where dsh declares more. "
                "It never enlarges a window."
            ),
            unit="tokens",
            entry="provider/model",
        ),
    ] = {}
    provider_thresholds: Annotated[
        dict[str, _Ratio],
        _about(
            "models",
            N_("Rollover line by provider"),
            N_("Another rollover line for all of one provider's models."),
            unit="ratio",
            entry="provider",
        ),
    ] = {}
    model_thresholds: Annotated[
        dict[str, _Ratio],
        _about(
            "models",
            N_("Rollover line by model"),
            N_("Another rollover line for one model. It goes before its provider's."),
            unit="ratio",
            entry="provider/model",
        ),
    ] = {}

    currency: Annotated[
        Annotated[str, Meta(pattern=r"\A[A-Za-z]{3}\Z")],
        _about(
            "prices",
            N_("Currency"),
            N_("The currency of your prices. DeepSeek's list prices are built in for USD and CNY."),
            holds="currency",
        ),
    ] = "USD"
    prices: Annotated[
        dict[str, Price],
        _about(
            "prices",
            N_("Prices"),
            N_(
                "What a million tokens cost. "
                "Your entry is used at all hours, in place of a list price."
            ),
            entry="provider/model",
        ),
    ] = {}

    retain_ratio: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        _about(
            "import",
            N_("Retain ratio"),
            N_("Accepted for old configurations; it has no effect."),
            unset=N_("Not set"),
        ),
    ] = None
    format_version: Annotated[
        Literal[1], _about(None, "", N_("The version of this file's format."))
    ] = 1
