"""The inputs of a rollover that do not come from the log: stored files, and the options."""

from collections.abc import Sequence

from msgspec import Struct

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.rules.carry.anchor_format import Trigger
from ctxtray.rules.carry.keeps import Keep
from ctxtray.text import well_formed

MAX_FOCUS_LENGTH = 2000


class NoteText(Struct, frozen=True):
    """A note that the agent has written for itself with the `ctx_notes` tool."""

    title: str
    text: str
    written_at: int
    """In milliseconds since the epoch."""


class Sources(Struct, frozen=True):
    """What has been read from disk for a rollover."""

    home: str = ""
    """dsh's home, which holds the attachments."""
    notes: Sequence[NoteText] = ()
    """Newest first."""
    keeps: Sequence[Keep] = ()
    """The person's standing rules. They are sent separately, but use some of the budget."""


class RolloverOptions(Struct, frozen=True):
    """Why a rollover happens, and what the person asked of it."""

    trigger: Trigger = "manual"
    fresh: bool = False
    """Whether to carry as little as possible, for a change of topic."""
    focus: str = ""
    """What the person asks the agent to concentrate on in the new window."""


def checked_focus(text: str) -> str:
    """Return the focus, stripped and valid as Unicode. Raise CtxtrayError if it is too long."""
    focus = well_formed(text.strip())
    if len(focus) > MAX_FOCUS_LENGTH:
        message = _(
            "The focus has {count:,} characters, and the limit is {limit:,}. "
            "Send the rest as a message."
        )
        raise CtxtrayError(message.format(count=len(focus), limit=MAX_FOCUS_LENGTH))
    return focus
