"""A message's exact content, the same for the model, the export, the terminal and the viewer."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.events import Block, Message


class Part(Struct, frozen=True):
    """One block of a message."""

    kind: Literal["text", "reasoning", "tool-call", "attachment"]
    name: str
    """A call's tool, or what an attachment is."""
    text: str
    """Exactly as logged: a call's arguments, and nothing for an attachment."""


def parts(message: Message) -> list[Part]:
    """One for each block, so a search hit's `block` indexes this list."""
    return [_part(block) for block in message.blocks]


def message_text(message: Message, home: Path | None = None) -> str:
    """All of it as one text. What is not plain text comes under a line in brackets that says what it is.

    Given the session's dsh home, an attachment's line also has the path that opens it.
    """
    return "\n".join(_spelled(block, index > 0, home) for index, block in enumerate(message.blocks))


def paired_calls(step: Sequence[Message]) -> Iterator[tuple[int, int | None]]:
    """For each call of a step's first message, the index of its block, and of the message that answers it."""
    waiting = list(range(1, len(step)))
    for index, block in enumerate(step[0].blocks):
        if block.type == "tool-call":
            answer = next((at for at in waiting if step[at].call_id == block.id), None)
            waiting = [at for at in waiting if at != answer]
            yield index, answer


def _part(block: Block) -> Part:
    if block.type == "tool-call":
        return Part("tool-call", block.name, block.arguments)
    if block.type == "opaque":
        return Part("attachment", attachment_of(block).description, "")
    return Part("reasoning" if block.type == "reasoning" else "text", "", block.text)


def _spelled(block: Block, follows: bool, home: Path | None) -> str:
    part = _part(block)
    if part.kind == "attachment":
        stored_at = attachment_of(block).stored_at
        return (
            f"[{part.name}, stored at {home / stored_at}]"
            if home and stored_at
            else f"[{part.name}]"
        )
    if part.kind == "tool-call":
        return f"[tool call: {part.name}]\n{part.text}"
    return f"[{part.kind}]\n{part.text}" if follows or part.kind == "reasoning" else part.text
