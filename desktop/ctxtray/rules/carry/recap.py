"""Collects from a session's log everything that a rollover may need to tell the agent.

A `Recap` is called with each event as the log is read. It pairs tool calls with their results, and
passes everything on to the journal and to the state of the work, from which an anchor is written.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from ctxtray.logs import calls
from ctxtray.logs import events as ev
from ctxtray.logs.calls import Outcome, ToolCall
from ctxtray.rules.carry.journal import Journal
from ctxtray.rules.carry.keeps import SentKeeps
from ctxtray.rules.carry.scope import QuoteScope, RefusedContent
from ctxtray.rules.carry.work_state import WorkState
from ctxtray.rules.session.state import Node

_PASTE_TOKENS = 2000  # a longer message of the person's counts as a paste
_LONGEST_PATH = 1000
_NO_RESULT = Outcome("failed", "", "no result was recorded")


class EarlierSession(NamedTuple):
    """A session that a later one continues."""

    id: str
    recap: "Recap"
    has_log: bool = True


class Recap:
    """A session's journal and the state of its work. It is used as a listener of a `Tracker`.

    It is built from the original events and never from an earlier anchor, so nothing decays over
    repeated rollovers.
    """

    def __init__(self, journal: Journal | None = None) -> None:
        self.journal = journal or Journal()
        self.continues: ev.Continues | None = None
        """The link to the session that this one continues, if any."""
        self.opening = ""
        """The anchor that a continued session began with, in case an earlier log is gone."""
        self.earlier: list[EarlierSession] = []
        """The sessions that it continues, oldest first, once `archive.lineage` has read them."""
        self._expects_canned_reply = False
        self.state = WorkState()
        self.refused = RefusedContent()
        self.keeps = SentKeeps()
        self.title: str | None = None
        self._cwd: str | None = None
        self._compacting = False
        self._open_calls: dict[str, ev.Block] = {}
        """The tool calls that still wait for a result, by id."""
        self._step_seq = -1
        """The seq of the model's last reply."""

    def __call__(self, event: ev.Event, removed: Sequence[Node]) -> None:
        """Take in the next event, with the messages that it has removed from the window."""
        match event:
            case ev.Other():
                return
            case ev.Message():
                self._follow_removal(event, removed)
                self._add_message(event)
                self.refused.add(event, removed)
                self.keeps.add(event, removed)
            case ev.Dispatch():
                # A call inside `run_code` has no message of its own, so it gets its step's seq.
                call = calls.read_call(event.name, event.arguments)
                outcome = calls.read_outcome(call, event.result, is_error=event.is_error)
                self._add_call(self._step_seq, call, outcome)
            case _:
                self._add_event(event)
                self.state.add_event(event, self.journal.turn)

    def scope(self, archived: Sequence[Node] = (), tail: Sequence[Node] = ()) -> QuoteScope:
        """Return what an anchor may quote if `archived` leaves the window and `tail` stays."""
        # If the tail holds only a shortened copy of a message, the original counts as archived.
        shortened = {node.original_seq for node in tail if node.original_seq != node.seq}
        gone = {node.original_seq for node in archived} | shortened
        tail_from = min((node.original_seq for node in tail), default=sys.maxsize)
        refused_output, refused_words = self.refused.ranges()
        unread = self._unread_pastes(archived)
        return QuoteScope(tail_from, gone, refused_output, refused_words, unread)

    def _unread_pastes(self, archived: Sequence[Node]) -> set[int]:
        """Return the seqs of the person's long messages that the model has not answered."""
        if self.refused.is_refused:  # then they go unread because of the refusal, not their size
            return set()
        unread = (node for node in archived if node.role == "person" and node.seq > self._step_seq)
        return {node.seq for node in unread if node.weight > _PASTE_TOKENS}

    def _add_event(self, event: ev.Event) -> None:
        match event:
            case ev.TurnStart():
                self.close_calls()
                self.journal.start_turn()
            case ev.TurnEnd():
                self.close_calls()
                self.journal.end_turn(event.reason)
            case ev.Attempt(failure=ev.RequestError() as failure):
                self.refused.refuse(failure)
            case ev.RequestHeader():
                self.refused.change_route(event)
            case ev.CommandRun():
                self.journal.add_command(event)
            case ev.Title():
                self.title = event.title
            case ev.Header():
                self._cwd = event.cwd
                self.journal.is_subagent = event.origin == "subagent"
            case ev.DirectoryChanged():
                self._cwd = event.cwd
            case ev.CompactionStart():
                self._compacting = True
            case ev.CompactionEnd() | ev.SeedEnd():
                self._compacting = False  # `SeedEnd` is a restart or a fork, which ends it too

    def _add_message(self, message: ev.Message) -> None:
        if self._expects_canned_reply and message.role in ("assistant", "person"):
            self._expects_canned_reply = False
            # A continued session opens with a fixed reply of ours, for which no model was called.
            if message.role == "assistant" and not message.usage:
                return
        link = ev.Continues.of(message.id) if message.role == "anchor" else None
        if link:
            self.continues = link
            self.opening = message.text
            self._expects_canned_reply = True
        elif message.role == "assistant":
            self.close_calls()
            self._open_calls = {block.id: block for block in message.calls}
            self._step_seq = message.seq
            self.journal.add_step(message)
        elif message.role == "tool":
            self._add_result(message)
        elif message.source == ev.LATE_ANSWER:
            self.journal.add_answers(message.seq, calls.late_answers(message.text))
        else:
            self.state.add_message(message)
            if message.role == "person":
                self.journal.add_person(message)
            elif _is_request(message):
                self.journal.add_injected(message)

    def _add_result(self, result: ev.Message) -> None:
        # A result that replaces another is a shortened copy, and the original is recorded already.
        if result.replaces or result.call_id not in self._open_calls:
            return
        block = self._open_calls.pop(result.call_id)
        call = calls.read_call(block.name, block.arguments)
        outcome = calls.read_outcome(call, result.text, is_error=result.is_error)
        self._add_call(result.seq, call, outcome)

    def close_calls(self) -> None:
        """Record the calls that never got a result. They may still have had their effect."""
        for block in self._open_calls.values():
            self._add_call(self._step_seq, calls.read_call(block.name, block.arguments), _NO_RESULT)
        self._open_calls = {}

    def _add_call(self, seq: int, call: ToolCall, outcome: Outcome) -> None:
        self.journal.add_call(seq, call, outcome, self._cwd)
        self.state.add_call(seq, self._step_seq, call, outcome, self.journal.turn)
        for path in calls.changed_files(call, outcome):
            self.state.add_changed_file(seq, calls.absolute_path(path[:_LONGEST_PATH], self._cwd))

    def _follow_removal(self, message: ev.Message, removed: Sequence[Node]) -> None:
        """Update the journal if `message` has replaced messages of the person's in the window."""
        prompts = [node for node in removed if node.role == "person"]
        if not prompts:
            return
        if self._compacting or message.role in ("anchor", "summary"):
            self.journal.mark_unread(self._unread_pastes(prompts))
            return
        # Otherwise a plugin has taken the prompt back, as an undo does, with the work it led to.
        seqs = range(prompts[0].seq, max(node.original_seq for node in removed) + 1)
        instructions = self.journal.instructions
        withdrawn = [prompt.text.start for prompt in instructions if prompt.seq in seqs]
        title = (self.title or "").rstrip("….")
        title_is_withdrawn = any(title in " ".join(text.split()) for text in withdrawn)
        if title_is_withdrawn or len(withdrawn) == len(instructions):
            self.title = None  # dsh makes the title from the first prompt
        self.journal.withdraw(seqs)
        self.state.withdraw(seqs)


def _is_request(message: ev.Message) -> bool:
    """Return whether a message from dsh or a plugin asks for something, unlike mere context."""
    if message.role != "injected" or message.replaces or not message.text.strip():
        return False
    # Of our own notices, only the one that asks for a hand-off file outlives its window.
    if message.source == ev.OWN_SOURCE:
        return "CHECKPOINT.md" in message.text
    return message.source not in ev.CONTEXT_SOURCES
