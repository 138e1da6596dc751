"""A session that this engine's dsh has loaded."""

import threading

from ctxtray.archive.tracker import Tracker
from ctxtray.logs.discovery import find_log
from ctxtray.paths import DshHome
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.policy.progress import PolicyState
from ctxtray.rules.session.estimate import Rates, TokenCounter
from ctxtray.rules.status import EngineView


class LoadedSession:
    """What the engine remembers of one session between questions."""

    def __init__(self, home: DshHome, session_id: str) -> None:
        self.home, self.id = home, session_id
        self.lock = threading.Lock()
        """Held while the log is read and a hook is decided."""
        self.tool_lock = threading.Lock()
        """Held while a tool runs, which may take long. No hook waits for it."""
        self.tracker: Tracker | None = None
        self.view = EngineView()
        self.braked = False
        """Automatic rollover has stood down for it, so it is left to dsh."""
        self.overflowed: tuple[int | None, int] | None = None
        """The turn and step that was last retried."""
        self.recovered_turn: int | None = None
        self.failed_in: list[int] = []
        """The windows in which an automatic rollover failed."""
        self.reported: set[object] = set()
        """Incidents already raised."""

    def read(self, seq: int, count_tokens: TokenCounter) -> Tracker | None:
        """Catch up with the log, which dsh has flushed up to `seq`."""
        if self.tracker:
            self.tracker.refresh()
        if not self.tracker or self.tracker.session.next_seq < seq:
            log = find_log(self.home.sessions, self.id)
            if log and (not self.tracker or log != self.tracker.log):
                self.tracker = Tracker(log, PolicyState, Recap)
                self.tracker.refresh()
        # The past is weighed by script, which is quick. Only what is new needs the tokenizer.
        if self.tracker and self.tracker.count_tokens is not count_tokens:
            self.tracker.count_tokens = count_tokens
            self.tracker.session.estimator.rates = Rates()
        return self.tracker
