"""The engine: which sessions it owns, whether it acts, and who answers each question."""

import os
import time
from contextlib import suppress
from threading import Thread

from msgspec.structs import replace

from ctxtray import __version__
from ctxtray.app_log import log_crash, logger
from ctxtray.archive.tracker import Tracker
from ctxtray.archive.usage_record import account_of, record
from ctxtray.archive.workers import WorkerPool
from ctxtray.commands import client
from ctxtray.commands.inbox import Command, ContinueCommand, Inbox, TrimCommand
from ctxtray.connection import install
from ctxtray.connection.dsh_facts import DshFacts, save_facts
from ctxtray.connection.homes import with_session_root
from ctxtray.connection.old_plugins import find_rivals
from ctxtray.connection.presence import PROTOCOL, Presence, is_loaded, live_engines
from ctxtray.engine import hooks, inbox_handlers, rollover, skills, slash
from ctxtray.engine.continuing import Continuations
from ctxtray.engine.hook_context import HookContext, LoadedSession
from ctxtray.engine.page import Page
from ctxtray.engine.protocol import (
    Agenda,
    AnyQuestion,
    Continue,
    ContinueOrder,
    Directive,
    Hello,
    Hook,
    Idle,
    LateSummary,
    Offer,
    PageQuestion,
    PageView,
    StandingKeeps,
    ToolCall,
    Wake,
)
from ctxtray.engine.publisher import Publisher
from ctxtray.engine.startup import look_after_logs, start_up
from ctxtray.engine.token_counter import TokenizerLoader
from ctxtray.engine.tools import registry
from ctxtray.files import explain
from ctxtray.i18n import _, set_language
from ctxtray.logs.calls import NOTES_TOOL
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile, find_log
from ctxtray.notes import forks
from ctxtray.paths import DshHome
from ctxtray.rules.wording import reasons
from ctxtray.settings.file import LiveSettings
from ctxtray.system.secrets import Secrets

_WORKER_IDLE_SECONDS = 120
_HOUSEKEEPING_SECONDS = 3


class Engine:
    """Answers the questions of one dsh process. Any number of threads may ask at once."""

    def __init__(self, home: DshHome) -> None:
        self._home = home
        self._inbox = Inbox(home)
        self._settings = LiveSettings()
        self._had_good_settings = False
        self._profile = ""
        self._loads_sessions = False
        self._has_old_bridge = False
        """The bridge that greeted us is of another release."""
        self._obstacle: str | None = None
        """What keeps us from acting in this dsh, whatever the settings say."""
        self._dsh = DshFacts()
        self._sessions: dict[str, LoadedSession] = {}
        self._housekeeping: Thread | None = None
        self._crashes: set[str] = set()
        self._page = Page()
        self._page_url: str | None = None
        self._secrets = Secrets()
        self._continuations = Continuations(home, self._secrets)
        self._workers = WorkerPool(_WORKER_IDLE_SECONDS)
        self._publisher = Publisher(home, self._presence)
        self._tokenizer = TokenizerLoader(self._publisher)
        set_language(self._settings.current.language)

    def answer(
        self, question: AnyQuestion
    ) -> Directive | Agenda | ContinueOrder | PageView | bool | None:
        """Answer one question from the bridge."""
        started = time.monotonic()
        self._refresh_settings()
        if isinstance(question, Hello):
            self._greet(question)
            return True
        if isinstance(question, Wake):
            return self._wake(question)
        if isinstance(question, Continue):
            return self._continue(question)
        if isinstance(question, PageQuestion):
            return self._page.answer(question, self._home, self._settings.current, self._presence())
        directive = self._hook(self._loaded_session(question.session_id), question)
        if isinstance(question, Idle) and question.turn_ended:
            self._record_usage(self._loaded_session(question.session_id))
        logger.debug(
            "%s in session %s at seq %d: %s, in %.1f ms",
            type(question).__name__,
            question.session_id,
            question.seq,
            directive.outline(),
            (time.monotonic() - started) * 1000,
        )
        return directive

    def report_crash(self, session_id: str | None, error: Exception) -> Directive:
        """Return the answer that leaves the step to dsh, and raise an incident once for a cause."""
        cause = log_crash(error)
        message = _(reasons.CRASHED).format(cause=cause)
        if isinstance(error, OSError) and error.filename:  # such as a full disk, which is no bug
            message = explain(error)
        if cause not in self._crashes:
            self._crashes.add(cause)
            self._publisher.incident("error", session_id, message)
        return Directive.failure(message)

    def close(self) -> None:
        """Stop the workers, and publish what is still unwritten."""
        self._workers.close()
        for loaded in list(self._sessions.values()):
            with loaded.lock, suppress(OSError):
                loaded.checkpoints.keep_replaced()
            self._record_usage(loaded)
        if self._housekeeping:  # it may be in the middle of replacing the bridge
            self._housekeeping.join(_HOUSEKEEPING_SECONDS)
        self._publisher.close()

    def _refresh_settings(self) -> None:
        had_page_button = self._settings.current.page_button
        settings_changed = self._settings.refresh()
        if settings_changed:
            set_language(self._settings.current.language)
        if self._settings.current.page_button != had_page_button:
            Thread(target=install.refresh, args=[self._home], daemon=True).start()
        if self._settings.error is None:
            self._had_good_settings = True

    def _greet(self, hello: Hello) -> None:
        """Start up, also for a bridge of another release.

        In that case this engine only watches, and `start_up` installs the bridge of our release.
        If dsh then reloads the bridge, it starts a new engine. If it cannot, it uses its own
        summary until it restarts.
        """
        self._profile = hello.profile
        if hello.protocol != PROTOCOL:
            logger.info("the bridge has protocol %d, and ours is %d", hello.protocol, PROTOCOL)
            self._has_old_bridge = True
        self._housekeeping = start_up(self._home, hello, self._publisher)

    def _loaded_session(self, session_id: str) -> LoadedSession:
        known = self._sessions.get(session_id)
        return known or self._sessions.setdefault(session_id, LoadedSession(self._home, session_id))

    def _standing_down(self) -> str | None:
        """Return why this engine only watches, or None if it acts."""
        settings = self._settings.current
        if not self._had_good_settings:  # the unreadable file may be one that switches us off
            return self._settings.error
        if self._has_old_bridge:
            return _(reasons.OLD_BRIDGE)
        if not settings.enabled:
            return _(reasons.SWITCHED_OFF)
        if settings.profiles is not None and self._profile not in settings.profiles:
            return _(reasons.PROFILE_LEFT_OUT).format(profile=self._profile)
        return self._obstacle

    def _presence(self) -> Presence:
        reason = self._standing_down() or self._dsh.store_warning()
        auto = self._settings.current.auto and not reason
        loaded_sessions = list(self._sessions.values())  # another thread may add one
        return Presence(
            pid=os.getpid(),
            engine_version=__version__,
            profile=self._profile,
            page_url=self._page_url,
            standing_down=reason,
            auto=auto,
            loads_sessions=self._loads_sessions and not reason,
            sessions={
                loaded.id: replace(loaded.view, auto=auto and not loaded.left_to_dsh)
                for loaded in loaded_sessions
            },
        )

    def _wake(self, wake: Wake) -> Agenda:
        """Take note of what has changed in dsh, and say what to offer and where commands wait."""
        if wake.dsh and wake.dsh != self._dsh:
            self._adopt_dsh_facts(wake.dsh)
        self._loads_sessions = wake.loads_sessions
        self._page_url = wake.page_url
        self._obstacle = self._find_obstacle(wake.clashes)
        unloaded = [each for each in list(self._sessions.values()) if each.id not in wake.sessions]
        self._sessions = {
            session_id: self._loaded_session(session_id) for session_id in wake.sessions
        }
        for loaded in unloaded:
            self._record_usage(loaded)
        self._publisher.touch()
        for summary in wake.late_summaries:
            self._report_late(summary)
        with suppress(OSError):  # tried again at the next wake
            client.settle(self._home, leave=wake.sessions)

        commands = self._session_commands()
        continues = bool(self._continuations.waiting())
        waiting = dict.fromkeys(command.session_id for command in commands)
        visit = [session_id for session_id in waiting if session_id in self._sessions]
        if self._standing_down():
            return Agenda(Offer(), visit, continues=continues, load=[])
        settings = self._settings.current
        tools = registry.definitions(settings)
        if self._dsh.store_warning():  # only the notes work without a log
            notes_only = [tool for tool in tools if tool["name"] == NOTES_TOOL]
            return Agenda(Offer(notes_only), visit, continues=continues, load=[])
        self._secrets.prefetch()
        offer = Offer(tools, slash.definitions(settings), skills.definitions())
        return Agenda(offer, visit, continues=continues, load=self._sessions_to_load(commands))

    def _continue(self, question: Continue) -> ContinueOrder | None:
        reason = self._standing_down() or self._dsh.store_warning()
        if not reason and not question.makes_sessions:
            reason = _(reasons.NEEDS_WEB)
        if reason and not question.outcome:
            self._continuations.refuse(reason)
            return None
        return self._continuations.answer(question, self._settings.current, self._sessions)

    def _sessions_to_load(self, commands: list[Command]) -> list[str]:
        """Return the sessions for which a command waits and which no dsh has loaded."""
        if not self._loads_sessions:
            return []
        # A trim needs a turn, so loading its session would only lock it.
        wanted = dict.fromkeys(
            command.session_id for command in commands if not isinstance(command, TrimCommand)
        )
        return [
            session_id
            for session_id in wanted
            if session_id not in self._sessions
            and not is_loaded(live_engines(self._home), session_id)
            and find_log(self._home.sessions, session_id)
        ]

    def _session_commands(self) -> list[Command]:
        """Return the waiting commands that need their session loaded."""
        return [each for each in self._inbox.pending() if not isinstance(each, ContinueCommand)]

    def _adopt_dsh_facts(self, dsh: DshFacts) -> None:
        """Look for logs where this dsh keeps them, and tell the tray and the command line."""
        self._dsh = dsh
        self._home = with_session_root(self._home, dsh)
        self._continuations.home = self._home
        for loaded in list(self._sessions.values()):
            loaded.home = self._home
        with suppress(OSError):
            save_facts(self._home, dsh)
        Thread(target=look_after_logs, args=(self._home, self._workers), daemon=True).start()

    def _record_usage(self, loaded: LoadedSession) -> None:
        """Add what a session has used to the record that outlasts its log."""
        with loaded.lock:
            if loaded.tracker is None:
                return
            # Take the usage before the refresh too, since the log may just have been deleted.
            accounts = [account_of(loaded.tracker.session)]
            loaded.tracker.refresh()
            accounts.append(account_of(loaded.tracker.session))
        record(self._home, accounts)

    def _report_late(self, summary: LateSummary) -> None:
        """Raise an incident for a summary that we would have prevented, had we been in time."""
        loaded = self._loaded_session(summary.session_id)
        if not self._settings.current.auto or self._standing_down() or loaded.left_to_dsh:
            return
        if summary not in loaded.reported:
            loaded.reported.add(summary)
            self._publisher.incident("engine-late", loaded.id, _(reasons.WAS_LATE))

    def _find_obstacle(self, clashes: list[str]) -> str | None:
        if not self._home.bridges():  # only the web profile unloads a plugin whose row has gone
            return _(reasons.NOT_CONNECTED)
        for rival in find_rivals(self._home):
            if rival.profile == self._profile:
                return str(rival)
        for clash in clashes:
            service, _slash, name = clash.partition("/")
            if service == "tools":
                return _(reasons.TOOL_CLASH).format(name=name)
        return None

    def _hook(self, loaded: LoadedSession, hook: Hook) -> Directive:
        """Answer a question about one session. A tool runs outside the lock that steps wait for."""
        with loaded.lock:
            context = self._prepare(loaded, hook)
            if isinstance(context, Directive):
                return context
            if not isinstance(hook, ToolCall):
                return hooks.decide(context)
        with loaded.tool_lock:
            if hooks.is_stale(context):
                return Directive()
            return registry.run(context, hook)

    def _prepare(self, loaded: LoadedSession, hook: Hook) -> HookContext | Directive:
        """Catch up with the session, or decline the question."""
        if hook.abandoned:  # a slash command that was reported as failed must not run after all
            commands = [each for each in self._inbox.pending() if each.id in hook.abandoned]
            message = _("Not run: the engine did not answer in time.")
            inbox_handlers.refuse(self._inbox, commands, message)
        reason = self._standing_down()
        if reason:
            logger.debug("session %s: only watching: %s", loaded.id, reason)
            return replace(self._decline(loaded, hook, reason), keeps=StandingKeeps())

        first_read = loaded.tracker is None
        tracker = self._read_log(loaded, hook)
        if isinstance(tracker, str):
            if not isinstance(hook, ToolCall) or hook.name != NOTES_TOOL:
                return self._decline(loaded, hook, tracker)
            # Notes are files of their own, so they work where the log is of no use.
            no_log = LogFile(self._home.sessions / loaded.id, NEWEST_FORMAT, compressed=False)
            return self._context(hook, loaded, Tracker(no_log))

        context = self._context(hook, loaded, tracker)
        if first_read:
            with suppress(OSError):
                forks.inherit(self._home, context.settings, context.session, tracker.log)
        self._tokenizer.start_loading()
        rollover.record_outcome(context)
        return context

    def _read_log(self, loaded: LoadedSession, hook: Hook) -> Tracker | str:
        """Return the session's log, read to its end, or the reason why it is of no use."""
        reason = self._dsh.store_warning()
        if reason:
            logger.debug("session %s: left to dsh, whose store we cannot read", loaded.id)
            return reason
        tracker = loaded.read(hook.seq, self._tokenizer.count_tokens)
        if tracker is None:
            logger.debug("session %s: left to dsh, since it has no log", loaded.id)
            return _(reasons.NO_LOG).format(path=self._home.sessions)
        session = tracker.session
        reason = hooks.unwritable(session, hook)
        if reason:
            logger.debug(
                f"session {loaded.id}: left to dsh for its log (health {session.health}, "
                f"format {session.version}, {session.next_seq} of {hook.seq} events saved)"
            )
            loaded.left_to_dsh = True
            self._publisher.skipped(loaded.id, reason)
            return reason
        return tracker

    def _context(self, hook: Hook, loaded: LoadedSession, tracker: Tracker) -> HookContext:
        settings = self._settings.current
        return HookContext(
            hook, loaded, tracker, settings, self._publisher, self._secrets, self._workers
        )

    def _decline(self, loaded: LoadedSession, hook: Hook, reason: str) -> Directive:
        """Answer with the reason, and refuse the session's waiting commands with it too."""
        if isinstance(hook, ToolCall):
            return registry.without_reading(hook, reason)
        if not self._has_old_bridge:  # else they wait for the engine behind the new bridge
            commands = [each for each in self._session_commands() if each.session_id == loaded.id]
            inbox_handlers.refuse(self._inbox, commands, reason)
        return Directive.failure(reason)
