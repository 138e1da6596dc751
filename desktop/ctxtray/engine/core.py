"""The `Engine` class, which takes every question from the bridge and returns its answer.

It answers the questions about dsh as a whole itself: `Hello` at the start, and `Wake` whenever
something may have changed. It passes the others to `Sessions`, `Continuations` and `Page`.

An engine "only watches" while it may not act, as when it is switched off in the settings. It still
answers, but it changes no session and offers no tools.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread

from msgspec.structs import replace

from ctxtray import __version__
from ctxtray.app_log import log_crash, logger
from ctxtray.archive.workers import WorkerPool
from ctxtray.commands import client
from ctxtray.commands.inbox import Command, ContinueCommand, Inbox, TrimCommand
from ctxtray.connection.dsh_facts import DshFacts, save_facts
from ctxtray.connection.homes import with_session_root
from ctxtray.connection.presence import PROTOCOL, Presence, is_loaded, live_engines
from ctxtray.engine import skills, slash
from ctxtray.engine.continuing import Continuations
from ctxtray.engine.environment import Environment
from ctxtray.engine.page import Page
from ctxtray.engine.protocol import (
    Agenda,
    AnyQuestion,
    Continue,
    ContinueOrder,
    Directive,
    Hello,
    LateSummary,
    Offer,
    PageQuestion,
    PageView,
    Wake,
)
from ctxtray.engine.publisher import Publisher
from ctxtray.engine.sessions import Sessions
from ctxtray.engine.startup import maintain_archive, start_up
from ctxtray.engine.tools import registry
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.calls import NOTES_TOOL
from ctxtray.logs.discovery import find_log
from ctxtray.paths import DshHome
from ctxtray.rules.wording import reasons
from ctxtray.system.secrets import Secrets

_WORKER_IDLE_SECONDS = 120
_HOUSEKEEPING_SECONDS = 3  # how long `close` waits for the clean-up that `start_up` began


class Engine:
    """Answers the questions of one dsh process. Any number of threads may ask at once."""

    def __init__(self, home: DshHome) -> None:
        self._environment = Environment(home)
        self._inbox = Inbox(home)
        self._secrets = Secrets()
        self._workers = WorkerPool(_WORKER_IDLE_SECONDS)
        # Its worker lowers its own priority for good, so it must never run the model's searches.
        self._background_workers = WorkerPool(idle_seconds=0)
        self._publisher = Publisher(home, self._presence)
        self._sessions = Sessions(self._environment, self._publisher, self._secrets, self._workers)
        self._continuations = Continuations(home, self._secrets)
        self._page = Page()

        self._page_url: str | None = None
        self._dsh_loads_sessions = False
        """Whether this dsh can load a session when we ask it to."""
        self._housekeeping: Thread | None = None
        self._reported_crashes: set[str] = set()

    def answer(
        self, question: AnyQuestion
    ) -> Directive | Agenda | ContinueOrder | PageView | bool | None:
        started = time.monotonic()
        environment = self._environment
        environment.refresh_settings()
        if isinstance(question, Hello):
            self._start(question)
            return True
        if isinstance(question, Wake):
            self._update(question)
            return self._agenda()
        if isinstance(question, Continue):
            return self._continue_session(question)
        if isinstance(question, PageQuestion):
            presence = self._presence()
            return self._page.answer(question, environment.home, environment.settings, presence)

        directive = self._sessions.answer(question)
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
        """Handle an exception from `answer`, and return an answer that lets dsh carry on.

        The user is told of each kind of crash only once, since it may recur at every step.
        """
        cause = log_crash(error)
        if isinstance(error, OSError) and error.filename:  # such as a full disk, which is no bug
            message = explain(error)
        else:
            message = _(reasons.CRASHED).format(cause=cause)
        if cause not in self._reported_crashes:
            self._reported_crashes.add(cause)
            self._publisher.record_incident("error", session_id, message)
        return Directive.failure(message)

    def close(self) -> None:
        """Stop the workers, and write everything that is still unwritten."""
        self._workers.close()
        self._background_workers.close()
        self._sessions.close()
        if self._housekeeping:  # it may be in the middle of replacing the bridge
            self._housekeeping.join(_HOUSEKEEPING_SECONDS)
        self._publisher.close()

    def _start(self, hello: Hello) -> None:
        """Handle the bridge's first question.

        If the bridge belongs to another release, this engine only watches, and `start_up` installs
        the bridge of our release. If dsh then reloads the bridge, it starts a new engine. If it
        cannot, it uses its own summary until it restarts.
        """
        self._environment.profile = hello.profile
        if hello.protocol != PROTOCOL:
            logger.info("the bridge has protocol %d, and ours is %d", hello.protocol, PROTOCOL)
            self._environment.has_old_bridge = True
        self._housekeeping = start_up(self._environment.home, hello, self._publisher)

    def _update(self, wake: Wake) -> None:
        """Bring the engine's state in line with what the bridge reports about dsh."""
        if wake.dsh and wake.dsh != self._environment.dsh:
            self._update_dsh_facts(wake.dsh)
        self._dsh_loads_sessions = wake.loads_sessions
        self._page_url = wake.page_url
        self._environment.check_setup(wake.clashes)
        self._sessions.set_loaded(wake.sessions)
        self._publisher.schedule_write()
        for summary in wake.late_summaries:
            self._report_late_summary(summary)
        with suppress(OSError):  # tried again at the next wake
            client.answer_abandoned(self._environment.home, leave=wake.sessions)

    def _update_dsh_facts(self, dsh: DshFacts) -> None:
        """Look for logs where this dsh keeps them, and tell the tray and the command line."""
        home = with_session_root(self._environment.home, dsh)
        self._environment.dsh = dsh
        self._environment.home = home
        self._continuations.home = home
        for loaded in list(self._sessions.loaded.values()):
            loaded.home = home
        with suppress(OSError):
            save_facts(home, dsh)
        Thread(target=maintain_archive, args=(home, self._background_workers), daemon=True).start()

    def _report_late_summary(self, summary: LateSummary) -> None:
        """Tell the user that dsh summarised a session because our answer came too late."""
        environment = self._environment
        loaded = self._sessions.get(summary.session_id)
        if not environment.settings.auto or environment.why_only_watching() or loaded.left_to_dsh:
            return  # we would not have prevented the summary anyway
        if summary not in loaded.reported:
            loaded.reported.add(summary)
            self._publisher.record_incident("engine-late", loaded.id, _(reasons.WAS_LATE))

    def _agenda(self) -> Agenda:
        """Return what the bridge should register with dsh, and which sessions have commands."""
        pending = self._inbox.pending()
        continues = any(isinstance(command, ContinueCommand) for command in pending)
        commands = [command for command in pending if not isinstance(command, ContinueCommand)]
        session_ids = dict.fromkeys(command.session_id for command in commands)
        visit = [session_id for session_id in session_ids if session_id in self._sessions.loaded]
        if self._environment.why_only_watching():
            return Agenda(Offer(), visit, continues=continues, load=[])

        settings = self._environment.settings
        tools = registry.definitions(settings)
        # dsh can store its sessions in a form that we cannot read. Only the notes work then.
        if self._environment.dsh.store_warning():
            notes_only = [tool for tool in tools if tool["name"] == NOTES_TOOL]
            return Agenda(Offer(notes_only), visit, continues=continues, load=[])
        self._secrets.prefetch()
        offer = Offer(tools, slash.definitions(settings), skills.definitions())
        return Agenda(offer, visit, continues=continues, load=self._sessions_to_load(commands))

    def _sessions_to_load(self, commands: Sequence[Command]) -> list[str]:
        """Return the ids of the sessions that these commands need, and that no dsh has loaded."""
        if not self._dsh_loads_sessions:
            return []
        home = self._environment.home
        # Loading a session locks it against every other dsh. For a trim that would be in vain,
        # since dsh allows one only during a turn.
        session_ids = dict.fromkeys(
            command.session_id for command in commands if not isinstance(command, TrimCommand)
        )
        return [
            session_id
            for session_id in session_ids
            if session_id not in self._sessions.loaded
            and not is_loaded(live_engines(home), session_id)
            and find_log(home.sessions, session_id)
        ]

    def _continue_session(self, question: Continue) -> ContinueOrder | None:
        """Work on the waiting `continue` commands, or refuse them if this dsh cannot run them."""
        reason = self._environment.why_only_watching() or self._environment.dsh.store_warning()
        if not reason and not question.makes_sessions:
            reason = _(reasons.NEEDS_WEB)
        if reason and not question.outcome:  # an order that was carried out still gets its receipt
            self._continuations.refuse(reason)
            return None
        return self._continuations.answer(
            question, self._environment.settings, self._sessions.loaded
        )

    def _presence(self) -> Presence:
        """Return what the tray and the command line should know about this engine now."""
        environment = self._environment
        reason = environment.why_only_watching() or environment.dsh.store_warning()
        auto = environment.settings.auto and not reason
        return Presence(
            pid=os.getpid(),
            engine_version=__version__,
            profile=environment.profile,
            page_url=self._page_url,
            standing_down=reason,
            auto=auto,
            loads_sessions=self._dsh_loads_sessions and not reason,
            sessions={
                loaded.id: replace(loaded.engine_view, auto=auto and not loaded.left_to_dsh)
                for loaded in list(self._sessions.loaded.values())
            },
        )
