"""The engine: which sessions it owns, whether it acts, and who answers each question."""

import os
import time
from contextlib import suppress
from threading import Thread

from msgspec.structs import replace

from ctxtray import __version__
from ctxtray.app_log import log_crash, logger
from ctxtray.archive.tracker import Tracker
from ctxtray.archive.workers import WorkerPool
from ctxtray.commands import client
from ctxtray.commands.inbox import Inbox, TrimCommand
from ctxtray.connection.dsh_facts import DshFacts, save_facts
from ctxtray.connection.homes import with_session_root
from ctxtray.connection.old_plugins import find_rivals
from ctxtray.connection.presence import PROTOCOL, Presence, is_loaded, live_engines
from ctxtray.engine import hooks, inbox_handlers, rollover, skills, slash
from ctxtray.engine import protocol as p
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.loaded_session import LoadedSession
from ctxtray.engine.publisher import Publisher
from ctxtray.engine.secrets import Secrets
from ctxtray.engine.startup import start_up
from ctxtray.engine.token_counter import TokenizerLoader
from ctxtray.engine.tools import notes, registry
from ctxtray.i18n import _, set_language
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile, find_log
from ctxtray.notes import forks
from ctxtray.paths import DshHome
from ctxtray.settings.file import LiveSettings

_WORKER_IDLE_SECONDS = 120
_HOUSEKEEPING_SECONDS = 3


class Engine:
    """Answers the questions of one dsh process. Any number of threads may ask at once."""

    def __init__(self, home: DshHome) -> None:
        self._home, self._inbox = home, Inbox(home)
        self._settings = LiveSettings()
        self._had_good_settings = False
        self._profile, self._loads_sessions = "", False
        self._protocol = PROTOCOL
        """The bridge's."""
        self._obstacle: str | None = None
        """What keeps us from acting in this dsh, whatever the settings say."""
        self._dsh = DshFacts()
        self._sessions: dict[str, LoadedSession] = {}
        self._housekeeping: Thread | None = None
        self._crashes: set[str] = set()
        self._secrets = Secrets()
        self._workers = WorkerPool(_WORKER_IDLE_SECONDS)
        self._publisher = Publisher(home, self._presence)
        self._tokenizer = TokenizerLoader(
            lambda: self._publisher.change(lambda state: setattr(state, "tokenizer", "tiktoken"))
        )
        set_language(self._settings.current.language)

    def answer(self, question: p.AnyQuestion) -> p.Directive | p.Agenda | bool:
        started = time.monotonic()
        if self._settings.refresh():
            set_language(self._settings.current.language)
        self._had_good_settings |= self._settings.error is None
        if isinstance(question, p.Hello):
            self._profile, self._protocol = question.profile, question.protocol
            self._housekeeping = start_up(self._home, question, self._publisher)
            return True  # also to a bridge that we cannot work with, or it would kill us before we have replaced it
        if isinstance(question, p.Wake):
            return self._wake(question)
        directive = self._hook(self._loaded_session(question.session_id), question)
        logger.debug(
            "%s in session %s at seq %d: %s, in %.1f ms",
            *(type(question).__name__, question.session_id, question.seq, directive.outline()),
            (time.monotonic() - started) * 1000,
        )
        return directive

    def report_crash(self, session_id: str | None, error: Exception) -> p.Directive:
        """Raise an incident, once for each place in the code, and give the answer that leaves the step to dsh."""
        cause = log_crash(error)
        message = _(
            "The engine met an error, {cause}, and left that step to dsh. Please report it."
        ).format(cause=cause)
        if cause not in self._crashes:
            self._crashes.add(cause)
            self._publisher.incident("error", session_id, message)
        return p.Directive.failure(message)

    def close(self) -> None:
        self._workers.close()
        if self._housekeeping:  # it may be in the middle of replacing the bridge
            self._housekeeping.join(_HOUSEKEEPING_SECONDS)
        self._publisher.close()

    def _loaded_session(self, session_id: str) -> LoadedSession:
        known = self._sessions.get(session_id)
        return known or self._sessions.setdefault(session_id, LoadedSession(self._home, session_id))

    def _standing_down(self) -> str | None:
        settings = self._settings.current
        if not self._had_good_settings:  # they may well say that we should do nothing
            return self._settings.error
        if not p.OLDEST_PROTOCOL <= self._protocol <= PROTOCOL:
            return _("Context Tray was updated while dsh was running. Restart dsh.")
        if not settings.enabled:
            return _("The engine is switched off. Set enabled = true.")
        if settings.profiles is not None and self._profile not in settings.profiles:
            return _("The profile {profile} is not in the profiles setting.").format(
                profile=self._profile
            )
        return self._obstacle

    def _presence(self) -> Presence:
        reason = self._standing_down() or self._dsh.store_warning()
        auto = self._settings.current.auto and not reason
        loaded_sessions = list(self._sessions.values())
        return Presence(
            pid=os.getpid(),
            engine_version=__version__,
            profile=self._profile,
            standing_down=reason,
            auto=auto,
            loads_sessions=self._loads_sessions and not reason,
            sessions={
                loaded.id: replace(loaded.view, auto=auto and not loaded.braked)
                for loaded in loaded_sessions
            },
        )

    def _wake(self, wake: p.Wake) -> p.Agenda:
        if wake.dsh and wake.dsh != self._dsh:
            self._adopt(wake.dsh)
        self._loads_sessions, self._obstacle = (
            wake.loads_sessions,
            self._find_obstacle(wake.clashes),
        )
        self._sessions = {
            session_id: self._loaded_session(session_id) for session_id in wake.sessions
        }
        self._publisher.touch()
        for summary in wake.late_summaries:
            self._report_late(summary)
        with suppress(OSError):  # tried again at the next wake
            client.settle(self._home, leave=wake.sessions)
        commands = self._inbox.pending()
        owned = list(
            dict.fromkeys(
                command.session_id for command in commands if command.session_id in self._sessions
            )
        )
        if self._standing_down():
            return p.Agenda(p.Offer(), owned, [])
        if self._dsh.store_warning():
            tools = [
                tool
                for tool in registry.definitions(self._settings.current)
                if tool["name"] == notes.NAME
            ]
            return p.Agenda(p.Offer(tools), owned, [])
        self._secrets.prefetch()
        # A trim needs a turn, so loading its session would only lock it.
        wanted = dict.fromkeys(
            command.session_id for command in commands if not isinstance(command, TrimCommand)
        )
        load = [
            name
            for name in wanted
            if wake.loads_sessions and name not in owned and self._is_unowned(name)
        ]
        settings = self._settings.current
        return p.Agenda(
            p.Offer(
                registry.definitions(settings), slash.definitions(settings), skills.definitions()
            ),
            owned,
            load,
        )

    def _adopt(self, dsh: DshFacts) -> None:
        """Look for logs where this dsh keeps them, and tell the tray and the command line."""
        self._dsh, self._home = dsh, with_session_root(self._home, dsh)
        for loaded in list(self._sessions.values()):
            loaded.home = self._home
        with suppress(OSError):
            save_facts(self._home, dsh)

    def _report_late(self, summary: p.LateSummary) -> None:
        loaded = self._loaded_session(summary.session_id)
        would_have_acted = (
            self._settings.current.auto and not self._standing_down() and not loaded.braked
        )
        if would_have_acted and summary not in loaded.reported:
            loaded.reported.add(summary)
            message = _(
                "The engine answered too late, so dsh summarised the session itself. Nothing is lost from the archive. "
                "If it happens again, check whether the computer is overloaded."
            )
            self._publisher.incident("engine-late", loaded.id, message)

    def _find_obstacle(self, clashes: list[str]) -> str | None:
        if not self._home.bridges():  # only the web profile unloads a plugin whose row has gone
            return _("Not connected to dsh. Run `ctxtray connect`.")
        if rival := next(
            (rival for rival in find_rivals(self._home) if rival.profile == self._profile), None
        ):
            return str(rival)
        if name := next(
            (clash.removeprefix("tools/") for clash in clashes if clash.startswith("tools/")), None
        ):
            return _(
                "dsh refused the tool {name}, so Context Tray only watches. Remove the plugin that offers it, such as "
                "dsh-smart-compact or dsh-context-ops, and restart dsh."
            ).format(name=name)
        return None

    def _is_unowned(self, session_id: str) -> bool:
        owned = is_loaded(live_engines(self._home), session_id)
        return not owned and find_log(self._home.sessions, session_id) is not None

    def _hook(self, loaded: LoadedSession, hook: p.Hook) -> p.Directive:
        with loaded.lock:
            context = self._prepare(loaded, hook)
            if isinstance(context, p.Directive):
                return context
            if not isinstance(hook, p.ToolCall):
                return hooks.decide(context)
        with loaded.tool_lock:
            return p.Directive() if hooks.is_stale(context) else registry.run(context, hook)

    def _prepare(self, loaded: LoadedSession, hook: p.Hook) -> HookContext | p.Directive:
        """Catch up with the session, or decline the question."""
        inbox_handlers.refuse_abandoned(self._inbox, hook)
        if reason := self._standing_down():
            return self._decline(loaded, hook, reason)
        if reason := self._dsh.store_warning():
            return self._without_log(loaded, hook, reason)
        first_read = loaded.tracker is None
        tracker = loaded.read(hook.seq, self._tokenizer.count_tokens)
        if tracker is None:
            return self._without_log(
                loaded,
                hook,
                _("The session has no log under {path}.").format(path=self._home.sessions),
            )
        if reason := hooks.unwritable(tracker.session, hook):
            loaded.braked = True
            self._publisher.skipped(loaded.id, reason)
            return self._without_log(loaded, hook, reason)
        context = HookContext(
            hook,
            loaded,
            tracker,
            self._settings.current,
            self._publisher,
            self._secrets,
            self._workers,
        )
        if first_read:
            with suppress(OSError):
                forks.inherit(self._home, context.settings, context.session, context.tracker.log)
        self._tokenizer.need()
        rollover.record_outcome(context)
        return context

    def _without_log(
        self, loaded: LoadedSession, hook: p.Hook, reason: str
    ) -> HookContext | p.Directive:
        """Notes are files of their own, so they work where the log is of no use. All else is declined."""
        if not isinstance(hook, p.ToolCall) or hook.name != notes.NAME:
            return self._decline(loaded, hook, reason)
        unread = Tracker(LogFile(self._home.sessions / loaded.id, NEWEST_FORMAT, compressed=False))
        return HookContext(
            hook,
            loaded,
            unread,
            self._settings.current,
            self._publisher,
            self._secrets,
            self._workers,
        )

    def _decline(self, loaded: LoadedSession, hook: p.Hook, reason: str) -> p.Directive:
        if isinstance(hook, p.ToolCall):
            return registry.without_reading(hook, reason)
        inbox_handlers.refuse_all(self._inbox, loaded.id, reason)
        return p.Directive.failure(reason)
