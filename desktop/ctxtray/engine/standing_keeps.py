"""Putting the user's keeps into the coming request.

dsh 0.2 accepts a "standing text", which it sends again by itself whenever the model would lose it.
An older dsh has no such thing, so there the keeps are sent as an ordinary message.
"""

from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import StandingKeeps
from ctxtray.i18n import _
from ctxtray.notes.keeps import Keeps
from ctxtray.rules.carry.keeps import standing_text
from ctxtray.rules.carry.room import room_for, token_counter
from ctxtray.rules.wording.notices import Notice


def for_request(context: HookContext) -> StandingKeeps | None:
    """Return the keeps for the bridge to hand to dsh, or None if their folder cannot be read."""
    session = context.session
    stored = Keeps(context.loaded.home, context.settings, session)
    try:
        keeps = stored.all()
        stored.publish()  # renews the bridge's copies, in case a file was changed by hand
    except OSError:
        return None
    last_sent = context.recap.keeps
    max_tokens = room_for(session, context.settings, context.lines).max_keep_tokens if keeps else 0
    count_tokens = token_counter(session)
    text = standing_text(keeps, last_sent, max_tokens, count_tokens)
    if context.hook.has_standing_text or not text:
        return StandingKeeps(text)

    # The bridge leaves the message out if the same one is still in the window.
    same_message_seq = last_sent.seq if last_sent.text == text else None
    notice = context.as_message(Notice("keeps", _("Your keeps"), text))
    return StandingKeeps(notice=notice, told_at=same_message_seq)
