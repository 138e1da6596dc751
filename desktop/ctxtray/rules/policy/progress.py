"""What the automatic policy remembers of a session. It comes from the log, so a new engine knows it too."""

from collections.abc import Sequence

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.session.state import Node

_KEPT_NOTICES = 16
_SHORT_WINDOW_STEPS = 2


class Delivery(Struct, frozen=True):
    """When a notice reached the model: the time, and how many steps and cuts had gone before."""

    time: int
    steps: int
    windows: int


def notice_id(tag: str, nonce: str) -> str:
    return f"{ev.OWN_SOURCE}-{nonce}:{tag}"


def tag_of(message_id: str) -> str:
    return message_id.partition(":")[2] if message_id.startswith(ev.OWN_SOURCE) else ""


class PolicyState:
    """Follows a log's events to know which notices were given, and whether windows and turns make progress."""

    def __init__(self) -> None:
        self.steps = 0
        self.delivered: dict[str, Delivery] = {}
        """Our most recent notices, by tag."""
        self.new_context_asked = False
        self.silent_turns = 0
        """Turns in a row that ended on max-tokens with nothing said."""
        self.last_turn, self.last_turn_silent, self.last_ending = 0, False, ""
        self.fruitless_windows = 0
        self._windows = 0
        self._opened_at_step = 0
        self._calls: set[int] = set()
        self._earlier_calls: set[int] = set()
        self._person_wrote = self._spoke = False
        self._new_context_calls: list[str] = []

    def __call__(self, event: ev.Event, _removed: Sequence[Node]) -> None:
        if type(event) is ev.Message:
            self._follow(event)
        elif type(event) is ev.Dispatch:
            self.new_context_asked |= event.name == "new_context" and not event.is_error
        elif type(event) is ev.TurnStart:
            self._spoke = self.last_turn_silent = False
        elif type(event) is ev.TurnEnd:
            self.last_turn, self.last_ending = event.turn, event.reason
            self.last_turn_silent = event.reason == "max-tokens" and not self._spoke
            self.silent_turns = (
                0 if event.reason == "completed" else self.silent_turns + self.last_turn_silent
            )
        elif type(event) is ev.SeedEnd and event.inherited:
            self.new_context_asked = False

    def told(self, tag: str) -> bool:
        """Whether this notice was given in the live window."""
        return tag in self.delivered and self.delivered[tag].windows == self._windows

    @property
    def fruitless(self) -> bool:
        """The live window is short, and holds neither a word from the person nor a call that the last did not."""
        short = self.steps - self._opened_at_step <= _SHORT_WINDOW_STEPS
        return short and not self._person_wrote and self._calls <= self._earlier_calls

    def _follow(self, message: ev.Message) -> None:
        if message.role == "assistant":
            calls = message.calls
            self.steps += 1
            self._spoke = bool(calls or message.text.strip())
            self._calls.update(
                hash((call.name, call.arguments)) for call in calls if call.name != "new_context"
            )
            self._new_context_calls = [call.id for call in calls if call.name == "new_context"]
        elif message.role == "tool":
            accepted = message.call_id in self._new_context_calls and not (
                message.is_error or message.replaces
            )
            self.new_context_asked |= accepted
        elif message.role == "person":
            self._person_wrote, self.silent_turns = True, 0
        elif message.role in ("anchor", "summary"):
            self.fruitless_windows = self.fruitless_windows + 1 if self.fruitless else 0
            self._windows += 1
            self._earlier_calls, self._calls, self._opened_at_step = self._calls, set(), self.steps
            self._person_wrote = self.new_context_asked = False
        elif message.source == ev.OWN_SOURCE:
            self.delivered.pop(tag := tag_of(message.id), None)
            self.delivered[tag] = Delivery(message.time, self.steps, self._windows)
            if len(self.delivered) > _KEPT_NOTICES:
                del self.delivered[next(iter(self.delivered))]
