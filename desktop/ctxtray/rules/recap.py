"""What a session is about, gathered mechanically from its events for the anchor and the drafted checkpoint."""

import json
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.fold import OWN_TOOLS
from ctxtray.rules.session import Node

_KEPT_CHARACTERS = 4000  # more than is ever shown, so that masking sees a secret whole before the text is cut
_KEPT_FILES = 40
_WRITING_TOOLS = ("write", "edit", "str_replace_editor")


class Excerpt(Struct, frozen=True):
    seq: int
    time: int
    text: str


class Recap:
    """A tracker's listener."""

    def __init__(self) -> None:
        self.opening: Excerpt | None = None
        self.requests: deque[Excerpt] = deque(maxlen=40)
        """The person's later messages."""
        self.goal: Excerpt | None = None
        """dsh's last prompt for a goal, which the person may have set with no message."""
        self.agent_message: Excerpt | None = None
        """The last one from another agent: for a subagent, that is its newest instruction."""
        self.actions: deque[Excerpt] = deque(maxlen=6)
        self.said: Excerpt | None = None
        """The assistant's last words."""
        self.todos: list[ev.Todo] = []
        self.files: dict[str, int] = {}
        """Changed files with the seq of the change, the most recent last."""
        self._writes: dict[str, ev.Block] = {}

    def __call__(self, event: ev.Event, _removed: Sequence[Node]) -> None:
        if type(event) is ev.Message:
            self._message(event)
        elif type(event) is ev.Todos:
            self.todos = [todo for todo in event.todos if todo.status != "completed"]
        elif type(event) is ev.Dispatch and not event.is_error:
            self._changed(event.seq, event.name, event.arguments)

    def _message(self, message: ev.Message) -> None:
        if message.role == "person":
            request = _excerpt(message, message.text.strip() or "(an attachment)")
            if self.opening is None:
                self.opening = request
            else:
                self.requests.append(request)
        elif message.source == ev.GOAL:
            self.goal = _excerpt(message, message.text)
        elif message.source == ev.AGENT_MESSAGE:
            self.agent_message = _excerpt(message, message.text)
        elif message.role == "assistant":
            calls = message.calls
            if text := message.text.strip():
                self.said = _excerpt(message, text)
            self.actions += [
                _excerpt(message, f"{call.name} {call.arguments[:_KEPT_CHARACTERS]}")
                for call in calls
                if call.name not in OWN_TOOLS
            ]
            self._writes = {call.id: call for call in calls if call.name in _WRITING_TOOLS}
        elif message.role == "tool" and (call := self._writes.pop(message.call_id, None)) and not message.is_error:
            self._changed(message.seq, call.name, call.arguments)

    def _changed(self, seq: int, tool: str, arguments: str) -> None:
        if tool not in _WRITING_TOOLS:
            return
        try:
            values = json.loads(arguments)
            path = values.get("file_path") or values.get("path")
        except (ValueError, AttributeError, RecursionError):
            return
        if isinstance(path, str) and values.get("command") != "view":
            self.files.pop(path, None)
            self.files[path] = seq
            if len(self.files) > _KEPT_FILES:
                del self.files[next(iter(self.files))]

    def latest_requests(self) -> list[Excerpt]:
        """The last two, since the last is often just "continue", and the most recent ones that say something."""
        requests = list(self.requests)
        telling = [request for request in requests[:-2] if len(request.text.encode()) >= 24]
        return [*telling[-2:], *requests[-2:]]


def _excerpt(message: ev.Message, text: str) -> Excerpt:
    return Excerpt(message.seq, message.time, text[:_KEPT_CHARACTERS])
