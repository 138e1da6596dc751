"""Changing a keep that the viewer shows, although its number may have changed since."""

from ctxtray.archive.catalog import SessionRef
from ctxtray.i18n import _
from ctxtray.notes.keep_editing import add_keep, kept_message, list_keeps, remove_keep, replace_keep
from ctxtray.settings import Settings


def save_keep(ref: SessionRef, settings: Settings, old_text: str | None, text: str) -> str:
    """Put the text in the old one's place, or add it if there is no such keep. Returns what to tell the person."""
    keeps = list_keeps(ref, settings)
    if old_text is None or old_text not in keeps:
        return kept_message(add_keep(ref, settings, text))
    replace_keep(ref, settings, number := keeps.index(old_text) + 1, text)
    return kept_message(number)


def delete_keep(ref: SessionRef, settings: Settings, text: str) -> str:
    if text in (keeps := list_keeps(ref, settings)):
        remove_keep(ref, settings, keeps.index(text) + 1)
    return _("The keep is removed.")
