"""Listing and changing a session's keeps, for the command line, the viewer and /keep."""

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.notes.keeps import MAX_KEEP_CHARACTERS, Keeps
from ctxtray.rules.carry.anchor import keep_lines, quoter_for
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.policy.lines import lines_for
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings


def list_keeps(ref: SessionRef, settings: Settings) -> list[str]:
    """Return a session's keeps, oldest first."""
    return Keeps(ref.home, settings, read_session(ref.log)).texts()


def add_keep(ref: SessionRef, settings: Settings, text: str) -> int:
    """Add a keep to a session on disk, and return its number."""
    session = read_session(ref.log)
    return add_to(Keeps(ref.home, settings, session), session, settings, text)


def add_to(keeps: Keeps, session: Session, settings: Settings, text: str) -> int:
    """Add a keep unless the same text is kept already, and return its number."""
    text = text.replace("\r\n", "\n").strip()
    texts = keeps.texts()
    if text in texts:
        return texts.index(text) + 1
    _check_fit(session, settings, texts, text)
    keeps.add(text)
    return len(texts) + 1


def replace_keep(ref: SessionRef, settings: Settings, number: int, text: str) -> None:
    """Give the keep with this number a new text."""
    text = text.strip()
    session = read_session(ref.log)
    keeps = Keeps(ref.home, settings, session)
    others = [other for position, other in enumerate(keeps.texts(), 1) if position != number]
    _check_fit(session, settings, others, text)
    keeps.replace(number, text)


def remove_keep(ref: SessionRef, settings: Settings, number: int) -> None:
    """Remove the keep with this number. The later ones move up."""
    Keeps(ref.home, settings, read_session(ref.log)).remove(number)


def kept_message(number: int) -> str:
    """Return the sentence that confirms a new keep."""
    message = _("Keep {number} is saved. It goes into every new window of this session.")
    return message.format(number=number)


def _check_fit(session: Session, settings: Settings, others: list[str], text: str) -> None:
    """Raise CtxtrayError unless the text, beside the other keeps, fits into a new window."""
    if not text:
        raise CtxtrayError(_("A keep needs some text, such as: never push to main."))
    most = room_for(session, settings, lines_for(session, settings, None)).for_keeps
    needed = quoter_for(session, None).measure("\n".join(keep_lines([*others, text])))
    if needed > most or len(text) > MAX_KEEP_CHARACTERS:
        message = _(
            "Not kept: the keeps would take about {needed:,} tokens, and a new window of this "
            "session has room for {most:,}. Shorten this one, or remove another."
        )
        raise CtxtrayError(message.format(needed=needed, most=most))
