"""Collects the journal: all that was said and done in a session, oldest first.

`recap.Recap` passes the log's events to a `Journal`, which turns them into the entries of
`entries`. Each entry is given its *rungs*, which say how important it is when the journal must be
shortened. A *prompt* is any message to the agent, and an *instruction* is a prompt from whoever it
works for. The *request* is the prompt that started the latest turn.

A session can be far longer than any anchor, so memory is bounded: old texts are shortened, and then
the least important entries are dropped.
"""

import json
import re
from collections.abc import Container
from contextlib import suppress
from itertools import zip_longest

from ctxtray.logs import calls
from ctxtray.logs import events as ev
from ctxtray.logs.calls import Answer, Outcome, ToolCall
from ctxtray.logs.wire import compact_json
from ctxtray.rules.carry import entries
from ctxtray.rules.carry.anchor_format import MESSAGE, PERSON, SESSION_HEADING, anchor_parts
from ctxtray.rules.carry.call_entries import as_call, as_lookup
from ctxtray.rules.carry.entries import AgentMessage, Call, Entry, Lookup, Lookups, Prompt, Rungs
from ctxtray.rules.carry.excerpts import Excerpt
from ctxtray.rules.session.estimate import rough_tokens

# How many characters are stored of the start and of the end of a long text.
_PROMPT_ENDS = (225_000, 75_000)
_PROSE_ENDS = (24_000, 16_000)
_OLD_TEXT_ENDS = (2000, 1000)
_QUESTION_START = 1000

# Limits of the journal's memory, in characters.
_MAX_MEMORY = 3_000_000
_MEMORY_AFTER_DROPPING = _MAX_MEMORY * 3 // 4
_NEWEST_KEPT_WHOLE = 1_000_000
_ENTRY_OVERHEAD = 300

# A reply this short, such as "yes, the second", is carried with the message that it answers.
_SHORT_REPLY_TOKENS = 8
_SHORT_ANSWER_TOKENS = 16  # after a question
_LONGEST_SHORT_REPLY = 100  # characters
_QUESTION_REACH = 500  # a message asks something if a question mark is this close to its end
_LONGEST_SOURCE = 200
# Before dsh 0.2, a subagent's call returns its report. A shorter result is taken for a notice.
_SHORTEST_REPORT = 200
_PARENT_AGENT = "the agent that you work for"
# What the anchor calls the sender, by the source that dsh logs for the message.
_SPEAKERS = {
    ev.GOAL: "the goal's round",
    ev.AGENT_MESSAGE: "another agent",
    ev.CHAT_APP: "a chat app",
    "schedule": "a schedule",
    "webhook": "a webhook",
    "tool-jobs": "a background job",
    ev.SUBAGENT_SETTLED: "a subagent",
    "team-message": "a teammate",
}


class Journal:
    """The entries of one session. Its methods must be called in the order of the log's events."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.forgotten: dict[str, list[int]] = {}
        """The seqs of the entries that were dropped to save memory, by `category_of`."""
        self.is_subagent = False
        self.turn = 0
        """How many turns have begun."""
        self.ending: str | None = None
        """How the turn of `request` ended, or None while it is open."""
        self.request: Prompt | None = None
        """What started the latest turn that had a prompt."""
        self._agent_has_replied = False
        """Whether the agent has made a step in the current turn."""
        self._typed_command: ev.CommandRun | None = None
        """The last slash command, until a message shows that its words went to the model."""
        self._next_position = 0
        self._memory_size = 0

    @property
    def instructions(self) -> list[Prompt]:
        """The messages from whoever the agent works for: the person, or a parent agent."""
        prompts = (entry for entry in self.entries if isinstance(entry, Prompt))
        return [prompt for prompt in prompts if prompt.is_instruction]

    def start_turn(self) -> None:
        """Begin a turn."""
        if self.request and self.ending is None:  # dsh was killed in the last one
            self.end_turn("interrupted")
        self.turn += 1
        self._agent_has_replied = False

    def end_turn(self, reason: str) -> None:
        """End a turn. The agent's last message becomes more important, since it sums the turn up.

        If the turn did not complete, its request gets a remark that says so.
        """
        last = self.entries[-1] if self.entries else None
        if isinstance(last, AgentMessage) and last.rungs is entries.PROSE:
            last.rungs = entries.CLOSING_WORDS
        if self.request is None or self.ending is not None:
            return
        self.ending = reason
        if reason == "aborted":
            self.request.remarks += ("the person stopped this turn",)
        elif reason != "completed":
            self.request.remarks += ("this turn broke off unfinished",)

    def add_step(self, message: ev.Message) -> None:
        """Add what the agent said in a step. Its reasoning is not carried."""
        self._agent_has_replied = True
        self._add_words(message.seq, message.text, entries.PROSE)

    def add_call(self, seq: int, call: ToolCall, outcome: Outcome, cwd: str | None) -> None:
        """Add a tool call that has ended. A question to the person is added as their answer."""
        answers = calls.answers_to(call, outcome)
        if answers:
            self.add_answers(seq, answers)
            return
        lookup = as_lookup(seq, call, outcome, cwd)
        if lookup:
            self._add_lookup(lookup)
            return
        entry = as_call(seq, call, outcome, cwd)
        self._add(entry)
        is_report = outcome.status == "ok" and len(outcome.output) > _SHORTEST_REPORT
        if call.kind == "subagent" and is_report:
            entry.output = None
            self._add(self._prompt(seq, outcome.output, "a subagent", entries.CLOSING_WORDS))

    def add_answers(self, seq: int, answers: list[Answer]) -> None:
        """Add the person's answers to the agent's questions."""
        for answer in answers:
            prompt = self._prompt(seq, answer.text, PERSON, entries.INSTRUCTION)
            prompt.question = Excerpt.of(answer.question, _QUESTION_START)
            self._add(prompt)

    def add_person(self, message: ev.Message) -> None:
        """Add a message that dsh logs as the user's."""
        speaker = _PARENT_AGENT if self.is_subagent else PERSON
        prompt = self._prompt(message.seq, message.text, speaker, entries.INSTRUCTION)
        if any(block.type == "opaque" for block in message.blocks):
            prompt.remarks = ("with an attachment",)
        before = self.entries[-1] if self.entries else None
        if isinstance(before, AgentMessage) and _is_short_reply(prompt.text, before.text):
            prompt.replies_to = before
            before.rungs = entries.ANSWERED_WORDS
        self._typed_command = None
        self._add_request(prompt)

    def add_command(self, command: ev.CommandRun) -> None:
        """Remember a slash command. Its words are carried only if they go on to the model."""
        self._typed_command = command if command.words.strip() else None

    def add_injected(self, message: ev.Message) -> None:
        """Add a message that dsh or a plugin sent in order to start or steer a turn."""
        self._add_typed_command(message)
        source = message.source
        plain_name = re.sub(r"[^\w@/.:-]", "", source[:_LONGEST_SOURCE])
        speaker = _SPEAKERS.get(source) or plain_name or "dsh"
        rungs = entries.CLOSING_WORDS  # as important as the agent's last message in a turn
        if source == ev.AGENT_MESSAGE and self.is_subagent:
            speaker = _PARENT_AGENT
            rungs = entries.INSTRUCTION
        elif source == ev.CHAT_APP:
            rungs = entries.INSTRUCTION
        elif source not in _SPEAKERS and (self._agent_has_replied or self._has_request):
            rungs = entries.PROSE  # a plugin may add such a message to every step
        self._add_request(self._prompt(message.seq, message.text, speaker, rungs))

    def add_quoted(self, text: str) -> None:
        """Add entries by parsing the journal in an anchor's text.

        This is only for an earlier session whose log has been deleted. All text between two tagged
        messages becomes one entry.
        """
        seq = 0
        read_until = 0
        for message in MESSAGE.finditer(text):
            self._add_words(seq, text[read_until : message.start()], entries.CLOSING_WORDS)
            seq = int(message["seq"])
            rungs = entries.CLOSING_WORDS if message["source"] else entries.INSTRUCTION
            prompt = self._prompt(seq, message["text"], message["source"] or PERSON, rungs)
            prompt.remarks = (message["remark"],) if message["remark"] else ()
            self._add(prompt)
            read_until = message.end()
        self._add_words(seq, text[read_until:], entries.CLOSING_WORDS)

    def withdraw(self, seqs: Container[int]) -> None:
        """Remove a prompt that was taken back, with the work that it led to."""
        self.entries = [entry for entry in self.entries if entry.seq not in seqs]
        if self.request and self.request.seq in seqs:
            self.request = None

    def mark_unread(self, seqs: Container[int]) -> None:
        """Mark the messages that were archived before the model had seen them."""
        for prompt in self.instructions:
            if prompt.seq in seqs:
                prompt.unread = True

    @property
    def _has_request(self) -> bool:
        return self.request is not None and self.request.turn == self.turn

    def _prompt(self, seq: int, text: str, speaker: str, rungs: Rungs) -> Prompt:
        return Prompt(seq, Excerpt.of(text.strip(), *_PROMPT_ENDS), rungs, speaker, self.turn)

    def _add_words(self, seq: int, text: str, rungs: Rungs) -> None:
        words = text.strip()
        if words:
            self._add(AgentMessage(seq, Excerpt.of(words, *_PROSE_ENDS), rungs))

    def _add_lookup(self, lookup: Lookup) -> None:
        run = self.entries[-1] if self.entries else None
        if not isinstance(run, Lookups):
            run = Lookups(lookup.seq, entries.LOOKUPS)
            self._add(run)
        run.add(lookup)
        self._memory_size += lookup.topic.size + _ENTRY_OVERHEAD

    def _add_typed_command(self, message: ev.Message) -> None:
        """Add the last slash command as the person's, if this message passes its words on."""
        command = self._typed_command
        if command is None:
            return
        words = command.words.strip()
        if words in message.text or compact_json(words) in message.text:  # plain, or quoted as JSON
            self._typed_command = None
            line = f"/{command.name} {words}"
            self._add_request(self._prompt(message.seq, line, PERSON, entries.INSTRUCTION))

    def _add_request(self, prompt: Prompt) -> None:
        """Add a prompt. The turn's request is its first instruction, or else its first prompt."""
        current = self.request if self._has_request else None
        if current is None:
            becomes_request = prompt.is_instruction or not self._agent_has_replied
        else:
            outranks = prompt.is_instruction and not current.is_instruction
            becomes_request = outranks and not self._agent_has_replied
        if becomes_request:
            self.request = prompt
            self.ending = None
        self._add(prompt)

    def _add(self, entry: Entry) -> None:
        entry.position = self._next_position
        self._next_position += 1
        self.entries.append(entry)
        self._memory_size += entry.memory_size + _ENTRY_OVERHEAD
        if self._memory_size > _MAX_MEMORY:
            self._shorten_old_texts()
            self._drop_least_important()

    def _shorten_old_texts(self) -> None:
        """Keep only the ends of long messages, except for the newest and the very first."""
        characters = 0
        for entry in reversed(self.entries[1:]):
            if isinstance(entry, Prompt | AgentMessage):
                characters += entry.text.size
                if characters > _NEWEST_KEPT_WHOLE and entry is not self.request:
                    entry.text = entry.text.shortened(*_OLD_TEXT_ENDS)

    def _drop_least_important(self) -> None:
        """Drop the entries that an anchor would leave out first, to free memory."""

        def drop_order(entry: Entry) -> tuple[bool, float]:
            """Rank as `ladder` does, with the person's messages last to go."""
            weight = max((rung.value for rung in entry.rungs), default=1)
            age = self._next_position - entry.position
            return entry.rungs is not entries.INSTRUCTION, age / weight

        self._memory_size = sum(entry.memory_size + _ENTRY_OVERHEAD for entry in self.entries)
        dropped = set()
        droppable = self.entries[1:-1]  # the first and the newest always stay
        for entry in sorted(droppable, key=drop_order, reverse=True):
            if self._memory_size <= _MEMORY_AFTER_DROPPING:
                break
            if entry is not self.request:
                dropped.add(entry)
                self._memory_size -= entry.memory_size + _ENTRY_OVERHEAD
                self.forgotten.setdefault(category_of(entry), []).append(entry.seq)
        self.entries = [entry for entry in self.entries if entry not in dropped]


def quoted_journals(anchor: str) -> dict[str, Journal]:
    """Parse a continued session's anchor into a journal for each earlier session, by its id."""
    parts = anchor_parts(anchor)
    text = "".join(anchor[part.start : part.end] for part in parts if part.name == "journal")
    # A message may quote a heading, so headings are sought with the messages blanked out.
    outside_messages = MESSAGE.sub(lambda message: " " * len(message[0]), text)
    headings = list(SESSION_HEADING.finditer(outside_messages))
    journals = {}
    for heading, following in zip_longest(headings, headings[1:]):
        journal = Journal()
        journal.add_quoted(text[heading.end() : following.start() if following else None])
        with suppress(ValueError):
            journals[json.loads(heading["id"])] = journal
    return journals


def category_of(entry: Entry) -> str:
    """Return what the anchor calls entries like this one when it leaves some out."""
    if isinstance(entry, Prompt):
        return "the person's messages" if entry.speaker == PERSON else "other prompts"
    if isinstance(entry, AgentMessage):
        return "your messages"
    return "calls" if isinstance(entry, Call) else "runs of reads"


def _is_short_reply(text: Excerpt, before: Excerpt) -> bool:
    """Tell whether a message is too short to be understood without the one before it."""
    ending = before.end[-_QUESTION_REACH:]
    asks = "?" in ending or "？" in ending
    max_tokens = _SHORT_ANSWER_TOKENS if asks else _SHORT_REPLY_TOKENS
    return 0 < text.length < _LONGEST_SHORT_REPLY and rough_tokens(text.start) <= max_tokens
