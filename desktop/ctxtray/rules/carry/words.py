"""The person's words: all that they wrote or answered in any window."""

from collections.abc import Container, Iterator
from typing import Any

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.carry.calls import ToolUse, json_object
from ctxtray.rules.carry.quoting import MASKING_MARGIN, Excerpt
from ctxtray.rules.session.estimate import rough_tokens

PASTE_START = 1000
"""The characters that a shortened paste keeps of its start."""

_LONGEST_MESSAGE_CHARACTERS = 300_000
_TOTAL_CHARACTERS = 2_000_000
_SHORTEST_ABRIDGEMENT = 2 * (PASTE_START + 2 * MASKING_MARGIN)  # characters
_SHORT_REPLY_TOKENS = 12
_PLAN_FEEDBACK = "their feedback: "  # from the error of dsh's exit_plan_mode


class Utterance(Struct, gc=False):
    """One thing that the person said."""

    excerpt: Excerpt
    turn: int
    question: str = ""
    """What the model said just before a short reply, or asked through a tool."""
    question_seq: int = -1
    is_answer: bool = False
    """It came through a tool, and so is no request."""
    note: str = ""
    unread: bool = False
    """It was too large for any window."""

    @property
    def seq(self) -> int:
        return self.excerpt.seq


class Words:
    """Collects the person's words in bounded memory."""

    def __init__(self) -> None:
        self.said: list[Utterance] = []
        self.endings: dict[int, str] = {}
        """How the turns in which the person spoke ended."""
        self.forgotten: list[int] = []
        """The seqs of the oldest messages, whose text no anchor could hold."""
        self._characters, self._longest = 0, _LONGEST_MESSAGE_CHARACTERS

    def add_message(
        self, message: ev.Message, turn: int, before: Excerpt | None, note: str = ""
    ) -> None:
        text = message.text.strip()
        utterance = Utterance(Excerpt.of(message.seq, text, self._longest), turn, note=note)
        if any(block.type == "opaque" for block in message.blocks):
            utterance.note = "with an attachment"
        is_short = 0 < len(text) < 100 and rough_tokens(text) <= _SHORT_REPLY_TOKENS
        if (
            is_short
            and before
            and (before.length > 20 or "?" in before.text or "？" in before.text)
        ):
            utterance.question, utterance.question_seq = (
                before.text[-2 * MASKING_MARGIN :],
                before.seq,
            )
        self._add(utterance)

    def add_tool_answer(self, use: ToolUse, turn: int) -> None:
        if use.name == "ask_user_question" and not use.failed:
            self.add_answers(
                use.seq,
                turn,
                {**json_object(use.result), "questions": use.arguments.get("questions")},
            )
        elif (
            use.name == "exit_plan_mode"
            and use.failed
            and (feedback := use.result.partition(_PLAN_FEEDBACK)[2])
        ):
            self._add(
                Utterance(
                    Excerpt.of(use.seq, feedback, self._longest),
                    turn,
                    "Approve this plan?",
                    -1,
                    True,
                )
            )

    def add_answers(self, seq: int, turn: int, batch: dict[str, Any]) -> None:
        questions = {
            str(question.get("id")): question for question in _objects(batch.get("questions"))
        }
        for answer in _objects(batch.get("answers")):
            question, selected = questions.get(str(answer.get("id")), {}), answer.get("selected")
            meanings = {
                str(o.get("label")): o.get("description") for o in _objects(question.get("options"))
            }
            labels = [str(label) for label in selected] if isinstance(selected, list) else []
            text = (
                "; ".join([*labels, *filter(None, [str(answer.get("custom") or "")])])
                or "(skipped)"
            )
            asked = [
                str(question.get("question", "")),
                *(f"[{x}: {meanings[x]}]" for x in labels if meanings.get(x)),
            ]
            excerpt = Excerpt.of(seq, text, self._longest)
            self._add(Utterance(excerpt, turn, " ".join(asked)[:_SHORTEST_ABRIDGEMENT], -1, True))

    def end_turn(self, turn: int, reason: str) -> None:
        if self.said and self.said[-1].turn == turn:
            self.endings.setdefault(turn, reason)

    def withdraw(self, seqs: Container[int]) -> list[Utterance]:
        withdrawn = [utterance for utterance in self.said if utterance.seq in seqs]
        self.said = [utterance for utterance in self.said if utterance.seq not in seqs]
        return withdrawn

    def mark_unread(self, seqs: Container[int]) -> None:
        for utterance in self.said:
            utterance.unread |= utterance.seq in seqs

    @property
    def request(self) -> Utterance | None:
        """The message that began the last turn in which the person wrote. Later ones of that turn add to it."""
        request = None
        for utterance in reversed(self.said):
            if request and utterance.turn != request.turn:
                break
            if not utterance.is_answer:
                request = utterance
        return request

    def _add(self, utterance: Utterance) -> None:
        self.said.append(utterance)
        self._characters += _held(utterance)
        while self._characters > _TOTAL_CHARACTERS:
            if self._longest > _SHORTEST_ABRIDGEMENT:
                self._longest = max(_SHORTEST_ABRIDGEMENT, self._longest // 2)
                for earlier in self.said[1:-1]:
                    earlier.excerpt = earlier.excerpt.abridged(self._longest)
            else:
                oldest = slice(1, 2 + len(self.said) // 8)
                self.forgotten += [earlier.seq for earlier in self.said[oldest]]
                del self.said[oldest]
            self._characters = sum(map(_held, self.said))


def _held(utterance: Utterance) -> int:
    return len(utterance.excerpt.text) + len(utterance.question) + 100


def _objects(value: object) -> Iterator[dict[str, Any]]:
    return (item for item in (value if isinstance(value, list) else ()) if isinstance(item, dict))
