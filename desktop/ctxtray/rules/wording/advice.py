"""What to tell a person whose last turn failed: the cause, and the one action that mends it."""

from typing import Literal

from msgspec import Struct

from ctxtray.i18n import N_, _
from ctxtray.rules.policy.lines import proposed_window
from ctxtray.rules.session.state import Session

# The cause and the remedy, by dsh's code for the error.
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
    """Why the last turn failed, and what to do. The provider's words are in `last_error`."""

    action: Literal["rollover", "set-real-window", "handoff", "retry"]
    cause: str
    remedy: str
    real_window: int | None = None
    """The size that `set-real-window` saves."""


def advise(session: Session, window: int | None, *, archivable: bool) -> Advice | None:
    """Return the advice for a session that rests after a failure, and None for any other."""
    refused = session.refused
    if session.turn is not None or (refused is None and session.last_error is None):
        return None
    failure = refused
    if failure is None:
        matching = [each for each in session.failures if each.message == session.last_error]
        failure = matching[-1] if matching else None
    if failure is None or failure.kind == "other":
        cause, remedy = _BY_CODE.get(failure.code if failure else "", _OTHER)
        return Advice("retry", _(cause), _(remedy))

    size = proposed_window(session, window)
    if failure.kind == "too-large" and size:
        cause = _("The provider takes only {size:,} tokens.").format(size=size)
        remedy = _("Save {size:,} as this model's real window.").format(size=size)
        return Advice("set-real-window", cause, remedy, size)
    if refused is None:
        cause = _("The last turn failed, and a new window has opened since.")
        return Advice("retry", cause, _("Send again."))

    if failure.kind == "too-large":
        cause = _("The provider refused the last request as too long.")
        remedy = _("Roll over: the old window stays in the archive.")
    else:
        cause = _("The provider refuses something in the request, as a content filter does.")
        remedy = _("Roll over: it archives what came since the last accepted request.")
    if not archivable:
        return Advice("handoff", cause, _("Hand off to a new session."))
    return Advice("rollover", cause, remedy)
