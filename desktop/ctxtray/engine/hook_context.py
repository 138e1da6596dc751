"""What the engine knows of a session: between questions, and while it answers one."""

import logging
import os
import threading
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ctxtray.app_log import logger
from ctxtray.archive.lineage import add_earlier_sessions
from ctxtray.archive.tracker import Tracker
from ctxtray.archive.workers import WorkerPool
from ctxtray.connection.engine_state import IncidentKind
from ctxtray.engine.checkpoint_guard import CheckpointGuard
from ctxtray.engine.protocol import Hook, Routed, Step
from ctxtray.engine.publisher import Publisher
from ctxtray.logs.dialect import Json, notice_message
from ctxtray.logs.discovery import find_log
from ctxtray.notes.notebook import Notebook
from ctxtray.notes.sources import read_sources
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.policy.lines import HostTerms, Lines, lines_for
from ctxtray.rules.policy.progress import PolicyState, notice_id
from ctxtray.rules.session.estimate import Rates, TokenCounter
from ctxtray.rules.session.state import Route, Session
from ctxtray.rules.status import EngineView, Status, status_of
from ctxtray.rules.wording.notices import Notice
from ctxtray.settings import Settings
from ctxtray.system.secrets import Secrets


class LoadedSession:
    """What the engine remembers between questions of a session that its dsh has loaded."""

    def __init__(self, home: DshHome, session_id: str) -> None:
        self.home = home
        self.id = session_id
        self.lock = threading.Lock()
        """Held while the log is read and a hook is decided."""
        self.tool_lock = threading.Lock()
        """Held while a tool runs, which may take long. No hook waits for it."""
        self.tracker: Tracker | None = None
        self.view = EngineView()
        self.left_to_dsh = False
        """Whether automatic rollover has stopped for this session, so that dsh summarises it."""
        self.retried_step: tuple[int | None, int] | None = None
        """The turn and step that was last retried."""
        self.recovered_turn: int | None = None
        """The last silent turn after which the agent was told to continue."""
        self.failed_windows: list[int] = []
        """For each rollover that failed, the number of its window."""
        self.reported: set[object] = set()
        """Incidents already raised."""
        self.checkpoints = CheckpointGuard()

    def read(self, seq: int, count_tokens: TokenCounter) -> Tracker | None:
        """Catch up with the log, which dsh has flushed up to `seq`. Return None if it has none."""
        if self.tracker:
            self.tracker.refresh()
        if not self.tracker or self.tracker.session.next_seq < seq:
            log = find_log(self.home.sessions, self.id)
            if log and (not self.tracker or log != self.tracker.log):
                self.tracker = Tracker(log, PolicyState, Recap)
                self.tracker.refresh()
        if self.tracker is None:
            return None

        # The sessions that this one continues are read now, since a rollover has no time for it.
        add_earlier_sessions(self.tracker.listener(Recap), self.tracker.log.root)
        # What was in the log has been counted by the quick estimate. Only new text is tokenized.
        if self.tracker.count_tokens is not count_tokens:
            self.tracker.count_tokens = count_tokens
            self.tracker.session.estimator.rates = Rates()
        return self.tracker


@dataclass
class HookContext:
    """One question from the bridge, with all that is needed to answer it."""

    hook: Hook
    loaded: LoadedSession
    tracker: Tracker
    settings: Settings
    publisher: Publisher
    secrets: Secrets
    workers: WorkerPool

    @cached_property
    def session(self) -> Session:
        """The session's state, as its log stands."""
        return self.tracker.session

    @property
    def policy_state(self) -> PolicyState:
        """Which notices the model was given, and whether it makes progress."""
        return self.tracker.listener(PolicyState)

    @property
    def recap(self) -> Recap:
        """What an anchor can tell of the log."""
        return self.tracker.listener(Recap)

    @property
    def sources(self) -> Sources:
        """The notes and the keeps, read from disk."""
        return read_sources(self.loaded.home, self.settings, self.session, self.tracker.log)

    @cached_property
    def notebook(self) -> Notebook:
        """The session's notes."""
        return Notebook(self.loaded.home, self.settings, self.loaded.id)

    @property
    def route(self) -> Route:
        """The model of the coming request, as far as it is known."""
        return self.hook.route if isinstance(self.hook, Routed) else self.session.route

    @cached_property
    def host(self) -> HostTerms:
        """The terms of dsh's own summary for that model."""
        return self.hook.host_terms(self.route)

    @cached_property
    def lines(self) -> Lines:
        """The sizes, in tokens, at which the live window rolls over with that model."""
        return lines_for(self.session, self.settings, self.host, self.route)

    @cached_property
    def likely(self) -> int:
        """The size of the next request, with the input that is about to join it."""
        likely = self.session.likely_tokens
        if isinstance(self.hook, Step):
            text = "".join(
                block.get("text", "")
                for message in self.hook.messages
                for block in message.get("content", ())
            )
            if text:
                likely += self.session.estimator.tokens(*self.tracker.count_tokens(text))
        return likely

    @property
    def view(self) -> EngineView:
        """What the engine tells the tray and the command line about the session."""
        auto = self.settings.auto and not self.loaded.left_to_dsh
        return EngineView(auto, self.host, self.session.likely_tokens, self.session.surface_seq)

    @property
    def status(self) -> Status:
        """The session's numbers, with the input that is about to join it."""
        return status_of(self.session, self.settings, replace(self.view, likely_tokens=self.likely))

    @property
    def can_cut(self) -> bool:
        """Whether a cut is safe now: inside a hook of the running turn, or between turns."""
        return self.hook.turn is not None or (self.hook.resting and self.session.turn is None)

    def message(self, notice: Notice) -> Json:
        """Return the notice as a message that the bridge can hand to dsh."""
        message_id = notice_id(notice.tag, os.urandom(8).hex())
        return notice_message(self.session.version, message_id, notice.text, notice.summary)

    def report(self, kind: IncidentKind, message: str, occasion: object = None) -> None:
        """Tell the person of an incident, once for each `occasion`, or else once in a window."""
        key = (kind, occasion or self.session.window_no)
        if key not in self.loaded.reported:
            self.loaded.reported.add(key)
            self.publisher.incident(kind, self.loaded.id, message)

    def log(self, decision: str) -> None:
        """Log a decision and its reason with the figures behind it. Pass no conversation text."""
        if not logger.isEnabledFor(logging.DEBUG):
            return
        lines = self.lines
        logger.debug(
            f"session {self.loaded.id}, window {self.session.window_no}: {decision} "
            f"(likely {self.likely}, rollover line {lines.rollover_line}, "
            f"trigger line {lines.trigger_line}, ceiling {lines.ceiling}, "
            f"dsh's line {lines.host_line})"
        )
