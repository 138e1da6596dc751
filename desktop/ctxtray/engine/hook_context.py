"""All that the engine knows while it answers one question about one session."""

import os
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ctxtray.archive.tracker import Tracker
from ctxtray.archive.workers import WorkerPool
from ctxtray.connection.engine_state import IncidentKind
from ctxtray.engine.loaded_session import LoadedSession
from ctxtray.engine.protocol import Hook, Routed, Step
from ctxtray.engine.publisher import Publisher
from ctxtray.engine.secrets import Secrets
from ctxtray.logs.dialect import Json, notice_message
from ctxtray.notes.notebook import Notebook
from ctxtray.notes.sources import read_sources
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.policy.automatic import Notice
from ctxtray.rules.policy.lines import HostTerms, Lines, lines_for
from ctxtray.rules.policy.progress import PolicyState, notice_id
from ctxtray.rules.session.state import Route, Session
from ctxtray.rules.status import EngineView, Status, status_of
from ctxtray.settings import Settings


@dataclass
class HookContext:
    """One hook with its session's state. What it derives is computed once, on first use."""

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
        return self.tracker.listener(PolicyState)

    @property
    def recap(self) -> Recap:
        return self.tracker.listener(Recap)

    @property
    def sources(self) -> Sources:
        return read_sources(self.loaded.home, self.settings, self.session, self.tracker.log)

    @property
    def route(self) -> Route:
        return self.hook.route if isinstance(self.hook, Routed) else self.session.route

    @cached_property
    def host(self) -> HostTerms:
        return self.hook.host_terms(self.route)

    @cached_property
    def lines(self) -> Lines:
        return lines_for(self.session, self.settings, self.host, self.route)

    @cached_property
    def likely(self) -> int:
        """The next request, with the input that is about to join it."""
        messages = self.hook.messages if isinstance(self.hook, Step) else ()
        text = "".join(
            block.get("text", "") for message in messages for block in message.get("content", ())
        )
        return self.session.likely_tokens + (
            self.session.estimator.tokens(*self.tracker.count_tokens(text)) if text else 0
        )

    @property
    def auto(self) -> bool:
        return self.settings.auto and not self.loaded.braked

    @property
    def view(self) -> EngineView:
        return EngineView(
            self.auto, self.host, self.session.likely_tokens, self.session.surface_seq
        )

    @property
    def status(self) -> Status:
        return status_of(self.session, self.settings, replace(self.view, likely_tokens=self.likely))

    @cached_property
    def notebook(self) -> Notebook:
        return Notebook(self.loaded.home, self.settings, self.loaded.id)

    @property
    def can_cut(self) -> bool:
        """Only inside a hook of the running turn, or between turns."""
        return self.hook.turn is not None or (self.hook.resting and self.session.turn is None)

    def message(self, notice: Notice) -> Json:
        message_id = notice_id(notice.tag, os.urandom(8).hex())
        return notice_message(self.session.version, message_id, notice.text, notice.summary)

    def report(self, kind: IncidentKind, message: str, occasion: object = None) -> None:
        """Raise an incident, once for an occasion: by default, once in a window."""
        if (key := (kind, occasion or self.session.window_no)) not in self.loaded.reported:
            self.loaded.reported.add(key)
            self.publisher.incident(kind, self.loaded.id, message)
