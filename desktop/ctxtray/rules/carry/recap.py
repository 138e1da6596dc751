"""Gathering from a log all that an anchor or a drafted checkpoint may need."""

import sys
from collections.abc import Sequence

from ctxtray.logs import events as ev
from ctxtray.rules.carry.calls import ToolUse, json_object
from ctxtray.rules.carry.ledger import Ledger
from ctxtray.rules.carry.quoting import Excerpt
from ctxtray.rules.carry.scope import RefusedContent, Scope
from ctxtray.rules.carry.state import State
from ctxtray.rules.carry.words import Words
from ctxtray.rules.session.fold import OWN_TOOLS
from ctxtray.rules.session.state import Node

_PASTE_TOKENS = 2000


class Recap:
    """A listener for a tracker. It reads the events themselves and never an anchor, so no rollover makes it forget."""

    def __init__(self) -> None:
        self.words, self.state, self.ledger, self.refused = (
            Words(),
            State(),
            Ledger(),
            RefusedContent(),
        )
        self.turn = 0
        """How many turns have begun."""
        self.title: str | None = None
        self._is_subagent = self._compacting = False
        self._calls: dict[str, ev.Block] = {}
        self._step_seq = -1
        self._just_said: Excerpt | None = None
        """The model's words, if neither a step nor a message of the person has come since."""

    def __call__(self, event: ev.Event, removed: Sequence[Node]) -> None:
        if type(event) is ev.Message:
            self._replace(event, removed)
            self._message(event)
            self.refused.add(event)
        elif type(event) is ev.Dispatch:
            seq = event.seq
            self._tool_use(
                ToolUse(seq, seq, event.name, event.arguments, event.result, failed=event.is_error)
            )
        elif type(event) is not ev.Other:
            self._event(event)
            self.state.add_event(event, self.turn)

    def scope(self, archived: Sequence[Node], tail: Sequence[Node]) -> Scope:
        """What an anchor may quote after this cut."""
        shortened = {node.original for node in tail if node.original != node.seq}
        gone = {node.original for node in archived} | shortened
        tail_from = min((node.original for node in tail), default=sys.maxsize)
        return Scope(tail_from, gone, *self.refused.ranges(), self._unread_pastes(archived))

    def _unread_pastes(self, archived: Sequence[Node]) -> set[int]:
        unread = (node for node in archived if node.role == "person" and node.seq > self._step_seq)
        return {
            node.seq
            for node in unread
            if node.weight > _PASTE_TOKENS and not self.refused.is_refused
        }

    def _event(self, event: ev.Event) -> None:
        if type(event) is ev.TurnStart:
            self.turn += 1
        elif type(event) is ev.TurnEnd:
            self.words.end_turn(self.turn, event.reason)
            self.ledger.end_turn()
        elif type(event) is ev.Attempt and event.failure:
            self.refused.refuse(event.failure)
        elif type(event) is ev.Title:
            self.title = event.title
        elif type(event) is ev.Header:
            self._is_subagent = event.origin == "subagent"
        elif isinstance(event, ev.CompactionStart | ev.CompactionEnd | ev.SeedEnd):
            self._compacting = type(event) is ev.CompactionStart

    def _message(self, message: ev.Message) -> None:
        if message.role == "assistant":
            self._calls, self._step_seq = {call.id: call for call in message.calls}, message.seq
            self._just_said = self.ledger.add_words(message)
        elif message.role == "tool":
            if not message.replaces and (call := self._calls.pop(message.call_id, None)):
                seqs = message.seq, self._step_seq
                self._tool_use(
                    ToolUse(*seqs, call.name, call.arguments, message.text, failed=message.is_error)
                )
        elif message.source == "user-question-reply":
            self.words.add_answers(message.seq, self.turn, json_object(message.text))
        elif (
            message.source == ev.AGENT_MESSAGE and self._is_subagent
        ):  # these are a subagent's instructions
            self.words.add_message(message, self.turn, None, "from another agent")
        else:
            if message.role == "person":
                self.words.add_message(message, self.turn, self._just_said)
                self._just_said = None
            self.state.add_message(message)

    def _tool_use(self, use: ToolUse) -> None:
        self.words.add_tool_answer(use, self.turn)
        self.state.add_tool_use(use, self.turn)
        if use.name not in OWN_TOOLS:
            self.ledger.add_tool_use(use)

    def _replace(self, message: ev.Message, removed: Sequence[Node]) -> None:
        prompts = [node for node in removed if node.role == "person"]
        if not prompts:
            return
        if self._compacting or message.role in ("anchor", "summary"):
            self.words.mark_unread(self._unread_pastes(prompts))
            return
        # Anything else that takes a prompt off the surface withdraws it, with the work that it led to.
        seqs = range(prompts[0].seq, max(node.original for node in removed) + 1)
        withdrawn = self.words.withdraw(seqs)
        self.state.withdraw(seqs)
        self.ledger.withdraw(seqs)
        if self._just_said and self._just_said.seq in seqs:
            self._just_said = None
        title = (self.title or "").rstrip("….")
        if not self.words.said or any(
            title in " ".join(utterance.excerpt.text.split()) for utterance in withdrawn
        ):
            self.title = None  # dsh makes the title from the first prompt
