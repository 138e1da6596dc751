"""The sessions that dsh has loaded, and the steps that precede every answer about one of them.

Before a hook is answered, its session is locked and the log is read to the end. If the engine may
not act (it "only watches") or the log cannot be used, the hook is declined, and dsh carries on as
it would without us.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from ctxtray.app_log import logger
from ctxtray.archive.tracker import Tracker
from ctxtray.archive.usage_record import account_of, record
from ctxtray.archive.workers import WorkerPool
from ctxtray.commands.inbox import ContinueCommand, Inbox
from ctxtray.engine import hooks, inbox_handlers, rollover
from ctxtray.engine.environment import Environment
from ctxtray.engine.hook_context import HookContext, LoadedSession
from ctxtray.engine.protocol import Directive, Hook, Idle, StandingKeeps, ToolCall
from ctxtray.engine.publisher import Publisher
from ctxtray.engine.token_counter import TokenizerLoader
from ctxtray.engine.tools import registry
from ctxtray.i18n import _
from ctxtray.logs.calls import NOTES_TOOL
from ctxtray.logs.dialect import NEWEST_FORMAT, can_append
from ctxtray.logs.discovery import LogFile
from ctxtray.notes import forks
from ctxtray.rules.wording import reasons
from ctxtray.system.secrets import Secrets


class _UnusableLog(Exception):
    """Nothing can be decided from a session's log. The message tells the user why."""


class Sessions:
    """Holds the state of each loaded session, and answers the hooks about them."""

    def __init__(
        self, environment: Environment, publisher: Publisher, secrets: Secrets, workers: WorkerPool
    ) -> None:
        self.loaded: dict[str, LoadedSession] = {}
        """By session id. Any thread may add to it, so iterate over a copy."""
        self._environment = environment
        self._publisher = publisher
        self._secrets = secrets
        self._workers = workers
        self._inbox = Inbox(environment.home)
        self._tokenizer = TokenizerLoader(publisher)

    def get(self, session_id: str) -> LoadedSession:
        known = self.loaded.get(session_id)
        if known:
            return known
        return self.loaded.setdefault(session_id, LoadedSession(self._environment.home, session_id))

    def set_loaded(self, session_ids: Sequence[str]) -> None:
        """Keep exactly these sessions. Record the usage of the others, and forget them."""
        unloaded = [each for each in list(self.loaded.values()) if each.id not in session_ids]
        self.loaded = {session_id: self.get(session_id) for session_id in session_ids}
        for loaded in unloaded:
            self._record_usage(loaded)

    def answer(self, hook: Hook) -> Directive:
        directive = self._run_hook(self.get(hook.session_id), hook)
        if isinstance(hook, Idle) and hook.turn_ended:
            self._record_usage(self.get(hook.session_id))
        return directive

    def close(self) -> None:
        """Save what is only in memory: the old text of replaced CHECKPOINT.md files, and usage."""
        for loaded in list(self.loaded.values()):
            with loaded.lock, suppress(OSError):
                loaded.checkpoints.back_up_changed()
            self._record_usage(loaded)

    def _run_hook(self, loaded: LoadedSession, hook: Hook) -> Directive:
        """Lock the session, read its log, and then decide the hook or run the tool."""
        with loaded.lock:
            # If we answer a slash command too late, the bridge tells the user that it failed. It
            # may be in the inbox by then, and must not run later.
            if hook.abandoned:
                commands = [each for each in self._inbox.pending() if each.id in hook.abandoned]
                message = _("Not run: the engine did not answer in time.")
                inbox_handlers.refuse(self._inbox, commands, message)
            reason = self._environment.why_only_watching()
            if reason:
                logger.debug("session %s: only watching: %s", loaded.id, reason)
                return replace(self._decline(hook, reason), keeps=StandingKeeps())

            try:
                context = self._read_context(loaded, hook)
            except _UnusableLog as error:
                if not isinstance(hook, ToolCall) or hook.name != NOTES_TOOL:
                    return self._decline(hook, str(error))
                # Notes are separate files, so their tool can work with a log that does not exist.
                no_log = LogFile(loaded.home.sessions / loaded.id, NEWEST_FORMAT, compressed=False)
                context = self._new_context(hook, loaded, Tracker(no_log))
            if not isinstance(hook, ToolCall):
                return hooks.decide(context)

        # A tool can take long, so it runs under its own lock and the agent's steps do not wait.
        with loaded.tool_lock:
            if hooks.is_stale(context):  # dsh may have given up while we waited for the lock
                return Directive()
            return registry.run(context, hook)

    def _read_context(self, loaded: LoadedSession, hook: Hook) -> HookContext:
        """Read what is new in the log, and return the hook's context. May raise _UnusableLog."""
        is_first_read = loaded.tracker is None
        tracker = self._read_log(loaded, hook)
        context = self._new_context(hook, loaded, tracker)
        if is_first_read:  # a fork starts with a copy of its parent's notes and keeps
            with suppress(OSError):
                forks.inherit(loaded.home, context.settings, context.session, tracker.log)
        self._tokenizer.start_loading()
        rollover.record_outcome(context)
        return context

    def _read_log(self, loaded: LoadedSession, hook: Hook) -> Tracker:
        """Return the session's log, read to its end. Raise _UnusableLog if we cannot act on it."""
        store_warning = self._environment.dsh.store_warning()
        if store_warning:
            logger.debug("session %s: left to dsh, whose store we cannot read", loaded.id)
            raise _UnusableLog(store_warning)
        tracker = loaded.read_log(hook.seq, self._tokenizer.count_tokens)
        if tracker is None:
            logger.debug("session %s: left to dsh, since it has no log", loaded.id)
            raise _UnusableLog(_(reasons.NO_LOG).format(path=loaded.home.sessions))

        session = tracker.session
        if session.health != "ok":
            reason = session.note
        elif not can_append(session.version):
            reason = _(reasons.DSH_TOO_OLD)
        elif session.next_seq < hook.seq:  # dsh has events that are not in the file
            reason = _(reasons.LOG_BEHIND)
        else:
            reason = ""
        if reason:
            logger.debug(
                f"session {loaded.id}: left to dsh for its log (health {session.health}, "
                f"format {session.version}, {session.next_seq} of {hook.seq} events saved)"
            )
            loaded.left_to_dsh = True
            self._publisher.record_skip(loaded.id, reason)
            raise _UnusableLog(reason)
        return tracker

    def _new_context(self, hook: Hook, loaded: LoadedSession, tracker: Tracker) -> HookContext:
        settings = self._environment.settings
        return HookContext(
            hook, loaded, tracker, settings, self._publisher, self._secrets, self._workers
        )

    def _decline(self, hook: Hook, reason: str) -> Directive:
        """Return an answer that only gives the reason, and refuse the session's commands too."""
        if isinstance(hook, ToolCall):
            return registry.decline(hook, reason)
        # After an upgrade, dsh may still run the old bridge. The commands then wait for the engine
        # that the new bridge will start.
        if not self._environment.has_old_bridge:
            commands = [
                command
                for command in self._inbox.pending()
                if command.session_id == hook.session_id
                and not isinstance(command, ContinueCommand)
            ]
            inbox_handlers.refuse(self._inbox, commands, reason)
        return Directive.failure(reason)

    def _record_usage(self, loaded: LoadedSession) -> None:
        """Add the session's token usage to the usage record, which outlasts its log."""
        with loaded.lock:
            if loaded.tracker is None:
                return
            # Take the usage before the refresh too, since the log may just have been deleted.
            accounts = [account_of(loaded.tracker.session)]
            loaded.tracker.refresh()
            accounts.append(account_of(loaded.tracker.session))
        record(self._environment.home, accounts)
