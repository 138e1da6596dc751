"""Putting a session's keeps into its coming request."""

from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import StandingKeeps
from ctxtray.i18n import _
from ctxtray.notes.keeps import Keeps
from ctxtray.rules.carry.anchor import quoter_for
from ctxtray.rules.carry.keeps import standing_text
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.wording.notices import Notice


def for_request(context: HookContext) -> StandingKeeps | None:
    """Return the keeps for the bridge to hand to dsh, or None if their folder cannot be read."""
    session = context.session
    stored = Keeps(context.loaded.home, context.settings, session)
    try:
        keeps = stored.all()
        stored.publish()  # a file may have been changed by hand
    except OSError:
        return None
    told = context.recap.keeps
    tokens = room_for(session, context.settings, context.lines).most_keeps if keeps else 0
    text = standing_text(keeps, told, tokens, quoter_for(session, None).measure)
    if context.hook.has_standing_text or not text:
        return StandingKeeps(text)
    notice = context.message(Notice("keeps", _("Your keeps"), text))
    return StandingKeeps(notice=notice, told_at=told.seq if told.text == text else None)
