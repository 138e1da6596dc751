"""Collects the state of the work: the plan, the todos, loaded skills, changed files and the like.

These are in the model's view before a rollover, and dsh does not send them again after it. So they
are recorded here as the log is read, and `state_writers` puts them into the new window.
"""

import re
from collections.abc import Container
from typing import TypeVar

from msgspec import Struct

from ctxtray.logs import calls
from ctxtray.logs import events as ev
from ctxtray.logs.calls import Outcome, ToolCall
from ctxtray.rules.carry.excerpts import Excerpt

K = TypeVar("K")
V = TypeVar("V")

_TEXT_ENDS = (80_000, 20_000)  # the characters stored of the start and the end of a long text
_MAX_ITEMS = 24  # of each kind, such as skills or attachments
_MAX_FILES = 1000
_SKILL_NAME = re.compile(r'<skill_content name="([^"\n]{1,200})"')
_SKILL_NAME_REACH = 2000
# A heading in dsh's notice of AGENTS.md files, such as "Updated instructions from: src/AGENTS.md".
_INSTRUCTIONS = re.compile(
    r"^(?:(?:Additional|Updated) instructions from|(Instructions removed)): (.+)$", re.MULTILINE
)


class Document(Struct, frozen=True):
    """A long text that still applies, such as a plan or a skill."""

    seq: int
    text: Excerpt

    @classmethod
    def of(cls, seq: int, text: str) -> "Document":
        """Hold a text, or its ends if it is longer than any anchor could show."""
        return cls(seq, Excerpt.of(text, *_TEXT_ENDS))


class WorkState:
    """Collects the plan, the goal, the todos and the like, and keeps the newest of each kind."""

    def __init__(self) -> None:
        self.plan: Document | None = None
        self.plan_turn = 0
        self.goal: ev.GoalChanged | None = None
        self.summary: Document | None = None
        """The last summary that dsh had its model write."""
        self.todos: ev.Todos | None = None
        self.todos_turn = 0
        self.todos_ending = ""
        """How the turn of the todos ended, if it has."""
        self.person_seq = -1
        """The seq of the person's last message."""
        self.skills: dict[str, Document] = {}
        self.instructions: dict[str, Document] = {}
        """The nested AGENTS.md files, by path."""
        self.jobs: dict[str, ev.JobChanged] = {}
        self.attachments: dict[int, list[ev.Block]] = {}
        self.note_writes: dict[int, str] = {}
        """The texts that the agent has saved as notes, by the seq of the call."""
        self.changed_files: dict[str, int] = {}
        """The seq of each file's last change, by path, the newest last."""

    @property
    def unfinished_todos(self) -> list[ev.Todo]:
        """The entries of the last todo list that are not completed."""
        todos = self.todos.todos if self.todos else []
        return [todo for todo in todos if todo.status != "completed"]

    def add_message(self, message: ev.Message) -> None:
        """Take in a message that is neither the agent's nor a tool's."""
        if message.role == "person":
            self.person_seq = message.seq
            attachments = [block for block in message.blocks if block.type == "opaque"]
            if attachments:
                _remember(self.attachments, message.seq, attachments)
        elif message.role == "summary":
            self.summary = Document.of(message.seq, message.text)
        elif message.source == ev.SKILL_INVOCATION:
            self._add_skill(message.seq, message.text)
        elif message.source == ev.NESTED_INSTRUCTIONS:
            self._add_instructions(message.seq, message.text.replace("</system-reminder>", ""))

    def add_call(
        self, seq: int, step_seq: int, call: ToolCall, outcome: Outcome, turn: int
    ) -> None:
        """Take in a finished call. Its arguments stand at `step_seq`, and its result at `seq`."""
        if outcome.status != "ok":
            return
        if calls.is_approved_plan(call, outcome):
            self.plan = Document.of(step_seq, call.body)
            self.plan_turn = turn
        elif call.kind == "skill":
            self._add_skill(seq, outcome.output)
        elif call.name == calls.NOTES_TOOL and call.text_of("action") == "write":
            _remember(self.note_writes, step_seq, call.text_of("text")[: sum(_TEXT_ENDS)].strip())

    def add_changed_file(self, seq: int, path: str) -> None:
        """Record that a call has changed a file."""
        _remember(self.changed_files, path, seq, _MAX_FILES)

    def add_event(self, event: ev.Event, turn: int) -> None:
        """Take in an event that is no message."""
        match event:
            case ev.Todos():
                self.todos = event
                self.todos_turn = turn
                self.todos_ending = ""
            case ev.TurnEnd() if turn == self.todos_turn:
                self.todos_ending = event.reason
            case ev.GoalChanged():
                self.goal = event
            case ev.JobChanged(running=True):
                self.jobs[event.id] = event
            case ev.JobChanged():
                self.jobs.pop(event.id, None)
            case ev.SeedEnd():  # dsh has restarted, or this is a fork: the jobs are gone either way
                self.jobs.clear()

    def withdraw(self, seqs: Container[int]) -> None:
        """Forget what a withdrawn prompt led to. A change to a file is not undone, so it stays."""
        self.attachments = {seq: kept for seq, kept in self.attachments.items() if seq not in seqs}
        if self.plan and self.plan.seq in seqs:
            self.plan = None
        if self.todos and self.todos.seq in seqs:
            self.todos = None

    def _add_skill(self, seq: int, text: str) -> None:
        named = _SKILL_NAME.search(text, 0, _SKILL_NAME_REACH)
        _remember(self.skills, named[1] if named else "(unnamed)", Document.of(seq, text))

    def _add_instructions(self, seq: int, text: str) -> None:
        # For each heading, the split gives the pattern's two groups and then the text below it.
        pieces = _INSTRUCTIONS.split(text)[1:]
        for removed, path, content in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            if removed:
                self.instructions.pop(path, None)
            else:
                _remember(self.instructions, path, Document.of(seq, content.strip()))


def _remember(items: dict[K, V], key: K, value: V, most: int = _MAX_ITEMS) -> None:
    """Put an item last, and drop the first if there are then too many."""
    items.pop(key, None)
    items[key] = value
    if len(items) > most:
        del items[next(iter(items))]
