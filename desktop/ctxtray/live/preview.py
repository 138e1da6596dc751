"""Plans a rollover without carrying it out, so that the user can see the result first.

It uses the same planning code as the engine, but needs only the files, and writes nothing.
"""

from contextlib import suppress
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.lineage import add_earlier_sessions
from ctxtray.archive.tracker import Tracker
from ctxtray.errors import CtxtrayError
from ctxtray.live.status import engine_view
from ctxtray.notes.sources import read_sources
from ctxtray.rules.carry.cut import is_archivable, refusal
from ctxtray.rules.carry.inputs import RolloverOptions, checked_focus
from ctxtray.rules.carry.plan import plan_rollover
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.masking import Masker
from ctxtray.rules.policy.lines import lines_for
from ctxtray.rules.status import window_tokens
from ctxtray.settings import Settings
from ctxtray.system.private_terms import terms_for_masking


class Preview(Struct, frozen=True, rename="camel", kw_only=True):
    """The result that a rollover would have.

    If the rollover would be refused, `refusal` says why, and the only known size is
    `before_tokens`.
    """

    session_id: str
    window_no: int
    """The number of the context window that the rollover would close."""
    refusal: str | None = None
    anchor: str = ""
    """The message that would open the new window."""
    before_tokens: int
    after_tokens: int | None = None
    anchor_tokens: int | None = None
    tail_tokens: int | None = None
    """The size of the newest steps, which would stay in the window after the anchor."""
    archived_events: int | None = None


class Previewer:
    """Previews one session. After the first time it reads only what is new in the log."""

    def __init__(self, ref: SessionRef) -> None:
        self._home = ref.home
        self._tracker = Tracker(ref.log, Recap)

    def preview(
        self,
        settings: Settings,
        *,
        fresh: bool = False,
        focus: str = "",
        private_terms: bool = True,
    ) -> Preview:
        """Plan a rollover with these settings, as a click on the button would.

        `fresh` and `focus` are the rollover's options. If `private_terms` is False, the keyring is
        not opened and the terms are not masked, so the anchor must not be shown.
        """
        self._tracker.follow_migration()
        self._tracker.refresh()
        session = self._tracker.session
        engine = engine_view(self._home, session, settings)
        room = room_for(
            session, settings, lines_for(session, settings, engine.host if engine else None)
        )
        size = window_tokens(session, engine)
        before = Preview(session_id=session.id, window_no=session.window_no, before_tokens=size)

        if session.health != "ok":
            return replace(before, refusal=session.note)
        reason = refusal(session, archivable=is_archivable(session, room, fresh=fresh))
        if reason:
            return replace(before, refusal=reason)

        sources = read_sources(self._home, settings, session, self._tracker.log)
        options = RolloverOptions("manual", fresh, focus.strip())
        masker = current_masker() if private_terms else Masker()
        recap = self._tracker.listener(Recap)
        add_earlier_sessions(recap, self._tracker.log.root)
        planned = plan_rollover(session, recap, room, sources, options, masker)
        return replace(
            before,
            anchor=planned.anchor,
            after_tokens=planned.after_tokens,
            anchor_tokens=planned.anchor_tokens,
            tail_tokens=planned.tail_tokens,
            archived_events=len(planned.archived),
        )


previewer_for = lru_cache(1)(Previewer)
"""Returns a session's previewer. The last one is kept, so that a worker reads a log only once."""


def preview_in_worker(ref: SessionRef, settings: Settings, *, fresh: bool, focus: str) -> Preview:
    """Preview a rollover for the tray's preview window, which runs this in a worker process."""
    return previewer_for(ref).preview(settings, fresh=fresh, focus=checked_focus(focus))


def current_masker() -> Masker | None:
    """Return a masker with the user's private terms, or None if the keyring cannot be read."""
    with suppress(CtxtrayError):
        return Masker(terms_for_masking())
    return None
