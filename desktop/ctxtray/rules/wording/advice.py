"""Advice for the user after a failed turn: the cause, and the one action that fixes it.

Errors that have nothing to do with the window, such as a wrong key, are looked up by dsh's error
code. For the others, the advice depends on what the provider objected to.
"""

from typing import Literal

from msgspec import Struct

from ctxtray.i18n import N_, _
from ctxtray.logs.events import RESENT_AFTER_CUT
from ctxtray.rules.policy.lines import proposed_window
from ctxtray.rules.session.state import Failure, Session

_CHECK_KEY = N_("Check the key in dsh's settings, then send again.")
_SIGN_IN = N_("Sign in to DeepSeek in dsh, then send again.")
_WAIT = N_("Wait a little, then send again.")
_ROLL_OVER = N_("Roll over: the old window stays in the archive.")
_CHANGE_MODEL = N_("Choose another model, then send again.")

# Each cause and its remedy, with the codes that dsh 0.2.1rc2 has for it.
_REMEDIES = (
    (
        N_("The account has run out of credit."),
        N_("Top it up or choose another model, then send again."),
        ("QUOTA", "ACCOUNT_QUOTA"),
    ),
    (N_("The provider does not accept the key."), _CHECK_KEY, ("AUTH",)),
    (N_("The stored key is malformed."), _CHECK_KEY, ("INVALID_CREDENTIAL",)),
    (
        N_("dsh has no key for this provider."),
        N_("Add the key in dsh's settings, then send again."),
        ("MISSING_CREDENTIAL",),
    ),
    (N_("dsh is not signed in."), _SIGN_IN, ("ACCOUNT_SIGN_IN_REQUIRED",)),
    (N_("The sign-in is no longer valid."), _SIGN_IN, ("ACCOUNT_TOKEN_INVALID",)),
    (N_("The provider is limiting requests."), _WAIT, ("RATE_LIMIT",)),
    (
        N_("The provider failed to answer."),
        _WAIT,
        ("SERVER", "EMPTY_RESPONSE", "INVALID_RESPONSE", "MALFORMED_RESPONSE"),
    ),
    (
        N_("The connection to the provider failed."),
        N_("Check the network and the provider's address, then send again."),
        ("TRANSPORT", "TIMEOUT", "STREAM_CLOSED"),
    ),
    (
        N_("This model needs a newer dsh."),
        N_("Upgrade dsh or choose another model, then send again."),
        ("CLIENT_UPGRADE_REQUIRED",),
    ),
    (
        N_("dsh cannot use this model."),
        _CHANGE_MODEL,
        ("MODEL_UNSUPPORTED", "UNKNOWN_MODEL", "NO_ADAPTER"),
    ),
    (
        N_("The model cannot take something in the request."),
        _CHANGE_MODEL,
        ("UNSUPPORTED_CONTENT", "UNSUPPORTED_OPTION", "IMAGE_OFFLOAD_REQUIRED"),
    ),
    (
        N_("The model does not have this reasoning effort."),
        N_("Choose another effort, then send again."),
        ("UNSUPPORTED_REASONING_EFFORT",),
    ),
    (
        N_("dsh could not summarise the session for the new model."),
        N_("Roll over or go back to the last model, then send again."),
        ("MODEL_SWITCH_COMPACTION_FAILED",),  # new in dsh 0.2.2
    ),
)
_BY_CODE = {code: (cause, remedy) for cause, remedy, codes in _REMEDIES for code in codes}
_DEFAULT_ADVICE = (N_("The last turn failed."), N_("Mend what the error names, then send again."))

# The cause and the remedy for each kind of refusal that a rollover can fix.
_BY_KIND = {
    "too-large": (N_("The provider refused the last request as too long."), _ROLL_OVER),
    "signature": (N_("The provider refused the model's earlier thinking."), _ROLL_OVER),
    "content": (
        N_("The provider refuses something in the request, as a content filter does."),
        N_("Roll over: it archives what came since the last accepted request."),
    ),
    "unknown": (
        N_("The provider refused the request, and the cause is unknown."),
        N_(
            "Send again. If that fails too, roll over: it helps if the request is too long or "
            "holds something that the provider filters."
        ),
    ),
}
_MIN_CONVERSATION_TOKENS = 2000  # a rollover cannot shrink a conversation below this


class Advice(Struct, frozen=True, rename="camel"):
    """Why the last turn failed and what to do, as translated sentences."""

    action: Literal["rollover", "set-real-window", "handoff", "retry"]
    cause: str
    remedy: str
    real_window: int | None = None
    """The window size to save, if the action is `set-real-window`."""


def advise(session: Session, window: int | None, *, archivable: bool) -> Advice | None:
    """Return advice if the session's last turn failed and no other has begun. Otherwise None.

    `window` is the window size that we assume. `archivable` is whether a rollover is possible.
    """
    refused = session.refused  # the last request's failure, unless a new window has opened since
    if session.turn is not None or (refused is None and session.last_error is None):
        return None
    failure = refused or _failure_of_last_turn(session)
    if failure is None or failure.kind == "other":
        code = failure.code if failure else session.work.error_code
        cause, remedy = _BY_CODE.get(code, _DEFAULT_ADVICE)
        return Advice("retry", _(cause), _(remedy))

    crowded_out = crowded_out_text(session)
    if crowded_out:
        return Advice("retry", *crowded_out)
    size = proposed_window(session, window)  # a smaller one that the provider's error named
    if failure.kind == "too-large" and size:
        cause = _("The provider takes only {size:,} tokens.").format(size=size)
        remedy = _("Save {size:,} as this model's real window.").format(size=size)
        return Advice("set-real-window", cause, remedy, size)
    if refused is None:
        cause = _("The last turn failed, and a new window has opened since.")
        return Advice("retry", cause, _("Send again."))

    cause, remedy = _BY_KIND[failure.kind]
    if not archivable:
        return Advice("handoff", _(cause), _("Hand off to a new session."))
    return Advice("rollover", _(cause), _(remedy))


def _failure_of_last_turn(session: Session) -> Failure | None:
    matching = [each for each in session.failures if each.message == session.last_error]
    return matching[-1] if matching else None


def crowded_out_text(session: Session) -> tuple[str, str] | None:
    """Return a cause and a remedy if the system prompt and the tools alone overflow the window.

    That is so if a request with hardly any conversation was refused as too large.
    """
    if session.refused is None or session.refused.kind != "too-large":
        return None
    # A weight is a rough size in tokens. Context that dsh sends in every window is left out.
    conversation_weight = sum(
        node.weight
        for node in session.surface
        if node.role != "system" and node.label not in RESENT_AFTER_CUT
    )
    if conversation_weight >= min(_MIN_CONVERSATION_TOKENS, session.fixed_weight):
        return None
    cause = _("The system prompt and the tools leave no room in this model's window.")
    remedy = _(
        "They take about {tokens:,} tokens, Context Tray's tools included. Use a larger window, "
        "lower the model's maxTokens, or run `ctxtray disconnect` to take our tools out."
    )
    return cause, remedy.format(tokens=session.fixed_tokens)
