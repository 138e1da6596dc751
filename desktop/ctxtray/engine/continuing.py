"""Running the `continue` command, which creates a new session that goes on from an old one.

It takes two questions from the bridge. The first is answered with an order that describes the new
session, whose first message is an anchor. The bridge creates the session and asks again with the
outcome, and we then write the command's receipt.

The old session is only read, so it need not be loaded. The new session's id is derived from the
command, and the bridge skips what is done already, so any engine can finish what another began.
"""

import threading
from collections.abc import Container

from filelock import FileLock, Timeout
from msgspec.structs import replace

from ctxtray.app_log import log_crash
from ctxtray.archive.lineage import add_earlier_sessions
from ctxtray.archive.readings import read_session
from ctxtray.archive.tracker import Tracker
from ctxtray.clock import now_ms
from ctxtray.commands import receipts
from ctxtray.commands.inbox import ContinueCommand, Inbox, Receipt, receipt_for
from ctxtray.connection.presence import is_loaded, live_engines
from ctxtray.engine.protocol import Continue, ContinueOrder, ContinueOutcome
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.dialect import opening_messages
from ctxtray.logs.discovery import find_log
from ctxtray.logs.events import Continues
from ctxtray.logs.setup import read_setup
from ctxtray.notes import continuation
from ctxtray.notes.sources import read_sources
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.carry.plan import plan_continuation
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.policy.lines import lines_for
from ctxtray.rules.session.state import Session
from ctxtray.rules.wording import reasons
from ctxtray.settings import Settings
from ctxtray.system.secrets import Secrets
from ctxtray.text import one_line

_DOUBLE_CLICK_MS = 5000
_OTHER_DSH_MS = 20_000  # how long a command is left to the dsh that has its session
# How long to wait for the private terms, which a new engine may still be reading from the keyring.
_KEYRING_SECONDS = 8
_TITLE_LENGTH = 60


class Continuations:
    """The `continue` commands of one home, which run one at a time."""

    def __init__(self, home: DshHome, secrets: Secrets) -> None:
        self.home = home
        self._inbox = Inbox(home)
        self._secrets = secrets
        self._last_command: ContinueCommand | None = None
        self._thread_lock = threading.Lock()
        # So that two dsh do not both make the session.
        self._process_lock = FileLock(home.shared / ".continue.lock", thread_local=False)

    def waiting(self) -> list[ContinueCommand]:
        """Return the commands that have no receipt yet, oldest first."""
        return [each for each in self._inbox.pending() if isinstance(each, ContinueCommand)]

    def refuse(self, reason: str) -> None:
        """Refuse the commands that have not begun, unless another dsh can carry them out."""
        if any(engine.loads_sessions for engine in live_engines(self.home)):
            return
        for command in self.waiting():
            withdrawn = self._inbox.withdraw(command.id)
            if withdrawn:
                self._inbox.answer(receipt_for(command, "refused", reason))

    def answer(
        self, question: Continue, settings: Settings, loaded_ids: Container[str]
    ) -> ContinueOrder | None:
        """Return the order for a new session, or None if there is nothing for the bridge to do.

        `loaded_ids` are the sessions that this engine's dsh has loaded.
        """
        with self._thread_lock:
            # Take the lock only if there is work for us. Another dsh that has work gives up if it
            # finds the lock held.
            if not question.outcome and not self._commands_for_this_dsh(loaded_ids):
                return None
            try:
                self._process_lock.acquire(blocking=False)
            except Timeout:  # another dsh is creating a session
                return None
            order = None
            try:
                order = self._run_next_command(question, settings, loaded_ids)
            finally:
                if order is None:  # after an order, it stays held until the outcome comes
                    self._process_lock.release(force=True)
            return order

    def _commands_for_this_dsh(self, loaded_ids: Container[str]) -> list[ContinueCommand]:
        """Return the waiting commands, except recent ones whose session another `dsh web` has.

        The dsh that makes a session locks it against the others. So the first chance goes to the
        dsh that has the old session loaded, since the person works there.
        """
        web_engines = [engine for engine in live_engines(self.home) if engine.loads_sessions]
        return [
            command
            for command in self.waiting()
            if command.session_id in loaded_ids
            or not is_loaded(web_engines, command.session_id)
            or abs(now_ms() - command.created_at) > _OTHER_DSH_MS
        ]

    def _run_next_command(
        self, question: Continue, settings: Settings, loaded_ids: Container[str]
    ) -> ContinueOrder | None:
        """Advance one command: return its order, or write its receipt and return None."""
        if question.outcome:
            made_id = question.outcome.session_id
            commands = [each for each in self.waiting() if each.new_session_id == made_id]
        else:
            commands = self._commands_for_this_dsh(loaded_ids)
        if not commands:
            return None
        command = commands[0]
        taken = self._inbox.take(command)
        if not taken:
            return None
        try:
            result = self._next_step(command, question.outcome, settings)
        except (CtxtrayError, OSError) as error:
            result = receipt_for(command, "failed", explain(error))
        except Exception as error:  # with no receipt, it would hold up every later command
            result = receipt_for(command, "failed", log_crash(error))
        if isinstance(result, ContinueOrder):
            return result
        self._finish(command, result, settings)
        return None

    def _finish(self, command: ContinueCommand, receipt: Receipt, settings: Settings) -> None:
        """Write the receipt. If no session was made, delete what was copied for it."""
        if find_log(self.home.sessions, command.new_session_id):
            receipt.new_session_id = command.new_session_id
        else:
            continuation.delete_notes_and_keeps(self.home, settings, command.new_session_id)
        self._inbox.answer(receipt)
        self._last_command = command

    def _next_step(
        self, command: ContinueCommand, outcome: ContinueOutcome | None, settings: Settings
    ) -> ContinueOrder | Receipt:
        """Return the order for the new session, or the receipt if it is finished or refused."""
        new_log = find_log(self.home.sessions, command.new_session_id)
        has_anchor = new_log is not None and read_session(new_log).continues is not None
        if outcome:
            return _receipt_for_outcome(command, outcome, has_anchor=has_anchor)
        log = find_log(self.home.sessions, command.session_id)
        if log is None:
            reason = _(reasons.NO_LOG).format(path=self.home.sessions)
            return receipt_for(command, "refused", reason)
        tracker = Tracker(log, Recap)
        tracker.refresh()
        session = tracker.session

        if new_log:  # an earlier attempt made the session, so only finish it
            sources = read_sources(self.home, settings, session, log)
            return self._order(command, tracker, sources, settings, has_anchor=has_anchor)
        refusal = receipts.refusal_receipt(command, session, loaded=False)
        if refusal:
            return refusal
        earlier_receipt = self._receipt_of_first_click(command, session)
        if earlier_receipt:
            return replace(earlier_receipt, id=command.id, time=now_ms())

        sources = read_sources(self.home, settings, session, log)
        new_id = command.new_session_id
        continuation.copy_notes_and_keeps(self.home, settings, session, sources, new_id)
        return self._order(command, tracker, sources, settings, has_anchor=False)

    def _receipt_of_first_click(self, command: ContinueCommand, session: Session) -> Receipt | None:
        """If the command repeats one that has just made a session, return that one's receipt."""
        # A focus is the person's own words for the new session. Receipts do not record it, so a
        # command that has one can only be compared with the last command that we ran.
        if not command.focus:
            receipt_ids = self._inbox.receipt_ids()
        elif self._last_command and command.repeats(self._last_command):
            receipt_ids = {self._last_command.id}
        else:
            return None
        since = command.created_at - _DOUBLE_CLICK_MS
        if session.turn is None:  # if the session has gone on since a click, this is no repeat
            since = max(since, session.updated_at)
        for receipt in filter(None, map(self._inbox.receipt, receipt_ids)):
            made_session = receipt.status == "done" and receipt.new_session_id
            is_recent = since < receipt.time <= now_ms()
            if made_session and is_recent and receipt.session_id == command.session_id:
                return receipt
        return None

    def _order(
        self,
        command: ContinueCommand,
        tracker: Tracker,
        sources: Sources,
        settings: Settings,
        *,
        has_anchor: bool,
    ) -> ContinueOrder:
        """Return the order for the new session. With `has_anchor`, it has its first message."""
        session = tracker.session
        masker = self._secrets.masker(_KEYRING_SECONDS)
        if masker is None:
            raise CtxtrayError(
                _("Not run: the private terms cannot be read. Unlock the keyring, and try again.")
            )

        recap = tracker.listener(Recap)
        add_earlier_sessions(recap, tracker.log.root)
        room = room_for(session, settings, lines_for(session, settings, None))
        anchor = plan_continuation(session, recap, room, sources, command.focus, masker)

        setup = read_setup(tracker.log)
        title = one_line(masker(session.name), _TITLE_LENGTH)
        if not session.continues:  # otherwise it has the prefix already
            title = _("Continued: {title}").format(title=title)
        continues = Continues(command.session_id, session.updated_at)
        summary = _("Continued from an earlier session")
        return ContinueOrder(
            session_id=command.new_session_id,
            cwd=session.project or "",
            earlier_id=command.session_id,
            preset=setup.preset,
            model=setup.model,
            permissions=setup.permissions,
            plan_mode=setup.plan_mode,
            title=title,
            openings={} if has_anchor else opening_messages(continues, anchor, summary),
            reply=_(
                "**This is Context Tray, not the model.** This session continues an earlier one. "
                "The agent has its journal, notes and keeps, and can look up the rest. "
                "Say what to do next."
            ),
        )


def _receipt_for_outcome(
    command: ContinueCommand, outcome: ContinueOutcome, *, has_anchor: bool
) -> Receipt:
    """Return the receipt for the bridge's outcome. `has_anchor` is what the new log shows."""
    if outcome.missing_preset:
        message = _("Not run: dsh no longer has this session's preset, {name}.")
        return receipt_for(command, "refused", message.format(name=outcome.missing_preset))
    if outcome.missing_model:
        message = _("Not run: dsh no longer has this session's model, {name}.")
        return receipt_for(command, "refused", message.format(name=outcome.missing_model))
    if outcome.error or not has_anchor:
        cause = outcome.error or _("its first turn did not run.")
        message = _("dsh could not finish the new session: {cause}\nThe old one is as it was.")
        return receipt_for(command, "failed", message.format(cause=cause))
    lines = [
        _("Continued in a new session."),
        _("It is in dsh's sidebar as “{title}”.").format(title=outcome.title),
    ]
    if outcome.narrowed:
        lines.append("⚠️ " + _("It is read-only, since the old permissions cannot be known."))
    return receipt_for(command, "done", "\n".join(lines))
