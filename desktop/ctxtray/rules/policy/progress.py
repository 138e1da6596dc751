"""The history that automatic rollover needs: which notices were sent, and whether work advances.

A notice is a message from us to the model, such as the request for notes. Its tag, which says what
kind it is, is stored in its message id. So all of this state can be rebuilt from the log after the
engine restarts.
"""

from collections.abc import Sequence

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.session.state import Node

_NEW_CONTEXT_TOOL = "new_context"  # the model calls it to ask for a rollover
_MAX_REMEMBERED_NOTICES = 16
_SHORT_WINDOW_STEPS = 2


class Delivery(Struct, frozen=True):
    """When a notice was sent: the time, and the number of steps and windows completed by then."""

    time: int
    steps: int
    windows: int


class _Window(Struct):
    """What has happened in one window. `calls` holds a hash of each tool call."""

    steps: int = 0
    calls: set[int] = set()
    person_wrote: bool = False


def notice_id(tag: str, nonce: str) -> str:
    """Return the message id for a notice. `nonce` makes it unique, and `tag_of` reads it."""
    return f"{ev.OWN_SOURCE}-{nonce}:{tag}"


def tag_of(message_id: str) -> str:
    """Return the tag in the id of one of our notices, or "" for any other message."""
    return message_id.partition(":")[2] if message_id.startswith(ev.OWN_SOURCE) else ""


class PolicyState:
    """Collects that history. Call the instance with each event of a session's log, in order."""

    def __init__(self) -> None:
        self.steps = 0
        """How many replies the model has given."""
        self.delivered: dict[str, Delivery] = {}
        """Our most recent notices, by tag."""
        self.new_context_asked = False
        """The model has asked for a fresh window, and none has opened since."""
        self.last_turn = 0
        self.last_ending = ""
        """dsh's reason for the end of the last turn, such as "completed"."""
        self.last_turn_silent = False
        """The last turn ran out of output tokens before it produced any text or call."""
        self.silent_turns = 0
        """How many turns in a row were silent."""
        self.stalled_windows = 0
        """How many windows in a row ended with `is_stalled` true."""
        self._closed_windows = 0
        self._window = _Window()
        self._previous_window = _Window()
        self._has_spoken_or_called = False
        self._new_context_calls: list[str] = []

    def __call__(self, event: ev.Event, _removed: Sequence[Node]) -> None:
        if type(event) is ev.Message:
            self._follow_message(event)
        elif type(event) is ev.Dispatch:  # a call by a program in dsh's `run_code` tool
            if event.name == _NEW_CONTEXT_TOOL and not event.is_error:
                self.new_context_asked = True
        elif type(event) is ev.TurnStart:
            self._has_spoken_or_called = False
            self.last_turn_silent = False
        elif type(event) is ev.TurnEnd:
            self.last_turn = event.turn
            self.last_ending = event.reason
            self.last_turn_silent = event.reason == "max-tokens" and not self._has_spoken_or_called
            if self.last_turn_silent:
                self.silent_turns += 1
            elif event.reason == "completed":
                self.silent_turns = 0
        elif type(event) is ev.SeedEnd and event.inherited:  # a fork's own events begin
            self.new_context_asked = False

    def was_sent(self, tag: str) -> bool:
        """Return whether the notice with this tag was sent in the current window."""
        return tag in self.delivered and self.delivered[tag].windows == self._closed_windows

    @property
    def is_stalled(self) -> bool:
        """Whether the current window is short, with no user message and only repeated calls."""
        only_repeats = self._window.calls <= self._previous_window.calls
        is_short = self._window.steps <= _SHORT_WINDOW_STEPS
        return is_short and only_repeats and not self._window.person_wrote

    def _follow_message(self, message: ev.Message) -> None:
        if message.role == "assistant":
            self._follow_reply(message)
        elif message.role == "tool":
            # A result that replaces another is a shortened copy, and no new call.
            succeeded = not message.is_error and not message.replaces
            if succeeded and message.call_id in self._new_context_calls:
                self.new_context_asked = True
        elif message.role == "person":
            self._window.person_wrote = True
            self.silent_turns = 0
        elif message.role in ("anchor", "summary"):
            self._open_window()
        elif message.source == ev.OWN_SOURCE:  # one of our notices
            tag = tag_of(message.id)
            self.delivered.pop(tag, None)  # so that it counts as the newest
            self.delivered[tag] = Delivery(message.time, self.steps, self._closed_windows)
            if len(self.delivered) > _MAX_REMEMBERED_NOTICES:
                del self.delivered[next(iter(self.delivered))]

    def _follow_reply(self, reply: ev.Message) -> None:
        calls = reply.calls
        self.steps += 1
        self._window.steps += 1
        self._has_spoken_or_called = bool(calls or reply.text.strip())
        self._new_context_calls = []
        for call in calls:
            if call.name == _NEW_CONTEXT_TOOL:
                self._new_context_calls.append(call.id)
            else:
                self._window.calls.add(hash((call.name, call.arguments)))

    def _open_window(self) -> None:
        self.stalled_windows = self.stalled_windows + 1 if self.is_stalled else 0
        self._closed_windows += 1
        self._previous_window = self._window
        self._window = _Window()
        self.new_context_asked = False
