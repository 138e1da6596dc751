"""The engine's state for one session.

`LoadedSession` lasts for as long as dsh has the session loaded. `HookContext` lasts for one hook,
which is one question from the bridge, and is the argument of every function that helps to answer
it.
"""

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
from ctxtray.rules.policy.lines import Lines, SummaryConfig, lines_for
from ctxtray.rules.policy.progress import PolicyState, notice_id
from ctxtray.rules.session.estimate import Rates, TokenCounter
from ctxtray.rules.session.state import Route, Session
from ctxtray.rules.status import EngineView, Status, status_of
from ctxtray.rules.wording.notices import Notice
from ctxtray.settings import Settings
from ctxtray.system.secrets import Secrets


class LoadedSession:
    """What the engine remembers about a session from one hook to the next."""

    def __init__(self, home: DshHome, session_id: str) -> None:
        self.home = home
        self.id = session_id
        self.lock = threading.Lock()
        """Held while the log is read and a hook is decided."""
        self.tool_lock = threading.Lock()
        """Held while a tool runs, which may take long. No hook waits for it."""
        self.tracker: Tracker | None = None
        """The reader of the session's log, or None until a log has been found."""
        self.engine_view = EngineView()
        """What the tray is told about the session, as of the last hook."""
        self.left_to_dsh = False
        """Whether automatic rollover has stopped for this session, so that dsh summarises it."""
        self.retried_step: tuple[int | None, int] | None = None
        """The numbers of the turn and the step whose request was last retried."""
        self.recovered_turn: int | None = None
        """The last turn that ended with no answer, after which we told the agent to continue."""
        self.failed_windows: list[int] = []
        """For each rollover that failed, the number of its window."""
        self.reported: set[object] = set()
        """A key for each incident that has been reported, so that none is reported twice."""
        self.checkpoints = CheckpointGuard()

    def read_log(self, seq: int, count_tokens: TokenCounter) -> Tracker | None:
        """Read the new events of the log, and return its tracker, or None if there is no log.

        dsh has written `seq` events. If our file has fewer, dsh may have moved on to another file,
        so the log is looked up again.
        """
        if self.tracker:
            self.tracker.refresh()
        if not self.tracker or self.tracker.session.next_seq < seq:
            log = find_log(self.home.sessions, self.id)
            if log and (not self.tracker or log != self.tracker.log):
                self.tracker = Tracker(log, PolicyState, Recap)
                self.tracker.refresh()
        if self.tracker is None:
            return None

        # Read the sessions that this one continues now, since a rollover has no time to do it.
        add_earlier_sessions(self.tracker.listener(Recap), self.tracker.log.root)
        # The events so far were counted another way, and only later ones use `count_tokens`. So the
        # rates, by which the estimator corrects our counts to the provider's, are learnt afresh.
        if self.tracker.count_tokens is not count_tokens:
            self.tracker.count_tokens = count_tokens
            self.tracker.session.estimator.rates = Rates()
        return self.tracker


@dataclass
class HookContext:
    """One hook, with the session and everything else that is needed to answer it."""

    hook: Hook
    loaded: LoadedSession
    tracker: Tracker
    settings: Settings
    publisher: Publisher
    secrets: Secrets
    workers: WorkerPool

    @cached_property
    def session(self) -> Session:
        return self.tracker.session

    @property
    def policy_state(self) -> PolicyState:
        """Which notices the model was given, and whether it makes progress."""
        return self.tracker.listener(PolicyState)

    @property
    def recap(self) -> Recap:
        """The facts from the log that a rollover passes on to the next window."""
        return self.tracker.listener(Recap)

    @property
    def sources(self) -> Sources:
        """The notes and the keeps, read from disk."""
        return read_sources(self.loaded.home, self.settings, self.session, self.tracker.log)

    @cached_property
    def notebook(self) -> Notebook:
        return Notebook(self.loaded.home, self.settings, self.loaded.id)

    @property
    def route(self) -> Route:
        """The model of the coming request, or that of the last one if dsh has not named it yet."""
        return self.hook.route if isinstance(self.hook, Routed) else self.session.route

    @cached_property
    def summary_config(self) -> SummaryConfig:
        """The settings of dsh's own summary for the coming request's model."""
        return self.hook.summary_config(self.route)

    @cached_property
    def lines(self) -> Lines:
        """The thresholds, in tokens, at which the window rolls over with that model."""
        return lines_for(self.session, self.settings, self.summary_config, self.route)

    @cached_property
    def request_tokens(self) -> int:
        """The estimated size of the next request, including the input of the coming step."""
        tokens = self.session.likely_tokens
        if isinstance(self.hook, Step):
            text = "".join(
                block.get("text", "")
                for message in self.hook.messages
                for block in message.get("content", ())
            )
            if text:
                tokens += self.session.estimator.tokens(*self.tracker.count_tokens(text))
        return tokens

    @property
    def engine_view(self) -> EngineView:
        """What the engine tells the tray and the command line about the session."""
        auto = self.settings.auto and not self.loaded.left_to_dsh
        return EngineView(
            auto, self.summary_config, self.session.likely_tokens, self.session.surface_seq
        )

    @property
    def status(self) -> Status:
        """The figures that the gauge shows, including the input of the coming step."""
        view = replace(self.engine_view, likely_tokens=self.request_tokens)
        return status_of(self.session, self.settings, view)

    @property
    def can_roll_over(self) -> bool:
        """Whether the log may be changed now: the turn waits for this hook, or no turn runs."""
        turn_is_waiting = self.hook.turn is not None
        return turn_is_waiting or (self.hook.resting and self.session.turn is None)

    def as_message(self, notice: Notice) -> Json:
        """Return a notice for the model as a message in the format of this session's log."""
        message_id = notice_id(notice.tag, os.urandom(8).hex())
        return notice_message(self.session.version, message_id, notice.text, notice.summary)

    def report_incident(self, kind: IncidentKind, message: str, occasion: object = None) -> None:
        """Tell the user of a problem, unless it has been reported already.

        Each kind is reported once in each window or, if `occasion` is given, once for each value of
        that.
        """
        key = (kind, occasion or self.session.window_no)
        if key not in self.loaded.reported:
            self.loaded.reported.add(key)
            self.publisher.record_incident(kind, self.loaded.id, message)

    def log(self, decision: str) -> None:
        """Write a decision to the debug log, with its figures. Never pass conversation text."""
        if not logger.isEnabledFor(logging.DEBUG):
            return
        lines = self.lines
        logger.debug(
            f"session {self.loaded.id}, window {self.session.window_no}: {decision} "
            f"(likely {self.request_tokens}, rollover line {lines.rollover_line}, "
            f"trigger line {lines.trigger_line}, ceiling {lines.ceiling}, "
            f"dsh's line {lines.host_line})"
        )
