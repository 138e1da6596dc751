"""What a rollover takes from outside the log: the stored notes and keeps, and what was asked."""

from collections.abc import Sequence

from msgspec import Struct

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.rules.carry.anchor_format import Trigger
from ctxtray.rules.carry.keeps import Keep
from ctxtray.text import well_formed

MAX_FOCUS_LENGTH = 2000


class NoteText(Struct, frozen=True):
    """One of the agent's notes."""

    title: str
    text: str
    written_at: int


class Sources(Struct, frozen=True):
    """The stored files that an anchor draws on."""

    home: str = ""
    """dsh's home, which holds the attachments."""
    notes: Sequence[NoteText] = ()
    """Newest first."""
    keeps: Sequence[Keep] = ()
    """They are no part of an anchor, but take some of its room."""


class RolloverOptions(Struct, frozen=True):
    """Why a rollover happens, and what the person asked of it."""

    trigger: Trigger = "manual"
    fresh: bool = False
    focus: str = ""


def checked_focus(text: str) -> str:
    """Return the focus as a command can hold it. Raises CtxtrayError if it is too long."""
    focus = well_formed(text.strip())
    if len(focus) > MAX_FOCUS_LENGTH:
        message = _(
            "The focus has {count:,} characters, and the limit is {limit:,}. "
            "Send the rest as a message."
        )
        raise CtxtrayError(message.format(count=len(focus), limit=MAX_FOCUS_LENGTH))
    return focus
