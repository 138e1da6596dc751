"""What to tell a person whose last turn failed: the cause, and the one action that mends it."""

from typing import Literal

from msgspec import Struct

from ctxtray.i18n import N_, _
from ctxtray.rules.session.state import Session

_BY_CODE = {
    "QUOTA": (
        N_("The account has run out of credit."),
        N_("Top it up or choose another model, then send again."),
    ),
    "AUTH": (
        N_("The provider does not accept the key."),
        N_("Check the key in dsh's settings, then send again."),
    ),
    "RATE_LIMIT": (N_("The provider is limiting requests."), N_("Wait a little, then send again.")),
}
_OTHER = (N_("The last turn failed."), N_("Mend what the error names, then send again."))


class Advice(Struct, frozen=True, rename="camel"):
    """The same in the panel, the diagnosis and the tools. The provider's own words are in `Status.last_error`."""

    action: Literal["rollover", "set-real-window", "handoff", "retry"]
    cause: str
    remedy: str
    real_window: int | None = None
    """The size that `set-real-window` saves."""


def advise(session: Session, window: int | None, *, archivable: bool) -> Advice | None:
    """None unless the session rests after a failure."""
    refused = session.refused
    if session.turn is not None or (refused is None and session.last_error is None):
        return None
    failure = refused or next(
        (f for f in reversed(session.failures) if f.message == session.last_error), None
    )
    if failure is None or failure.kind == "other":
        cause, remedy = _BY_CODE.get(failure.code if failure else "", _OTHER)
        return Advice("retry", _(cause), _(remedy))
    if failure.kind == "too-large" and (size := proposed_window(session, window)):
        cause = _("The provider takes only {size:,} tokens.").format(size=size)
        return Advice(
            "set-real-window",
            cause,
            _("Save {size:,} as this model's real window.").format(size=size),
            size,
        )
    if refused is None:
        return Advice(
            "retry", _("The last turn failed, and a new window has opened since."), _("Send again.")
        )
    if failure.kind == "too-large":
        cause = _("The provider refused the last request as too long.")
        remedy = _("Roll over: the old window stays in the archive.")
    else:
        cause = _("The provider refuses something in the request, as a content filter does.")
        remedy = _("Roll over: it archives what came since the last accepted request.")
    return (
        Advice("rollover", cause, remedy)
        if archivable
        else Advice("handoff", cause, _("Hand off to a new session."))
    )


def proposed_window(session: Session, window: int | None) -> int | None:
    """A smaller window that the live model's provider has named, unless it has taken more since."""
    route = session.route.key
    size = next(
        (f.window for f in reversed(session.failures) if f.window and route and f.route == route),
        None,
    )
    return (
        size
        if size and session.accepted_prompt <= size and (window is None or size < window)
        else None
    )
