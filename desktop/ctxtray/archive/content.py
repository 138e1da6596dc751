"""A message's content as text, the same for the model, the export, the terminal and search."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.events import Block, Message

_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
# Each of these stands for one character: a surrogate pair, a code point, or a short escape.
_JSON_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
# The person's answers to the agent's questions, which dsh logs as JSON.
_ANSWERS = re.compile(r'\{(?:"(?:kind|questions)":.*)?"answers": ?\[\{"id"')


def block_text(block: Block) -> str:
    """Return what a block says. In arguments and answers, JSON's escapes are undone."""
    logged = _as_logged(block)
    if "\\" not in logged or not (block.type == "tool-call" or _ANSWERS.match(logged)):
        return logged
    try:
        json.loads(logged)
    except (ValueError, RecursionError):
        return logged  # a model can write anything, and then a backslash is no escape
    return _JSON_STRING.sub(lambda string: f'"{json.loads(string[0])}"', logged)


def logged_position(block: Block, position: int) -> int:
    """Return where a position in `block_text` stands in the block as it was logged."""
    logged = _as_logged(block)
    if block_text(block) != logged:
        for escape in _JSON_ESCAPE.finditer(logged):
            if escape.start() >= position:
                break
            position += len(escape[0]) - 1
    return position


def _as_logged(block: Block) -> str:
    return block.arguments if block.type == "tool-call" else block.text


def message_text(message: Message, home: Path | None = None) -> str:
    """Return a message as one text. A line in brackets says what is not plain text.

    Given the session's dsh home, an attachment's line also has the path that opens it.
    """
    lines = []
    for number, block in enumerate(message.blocks):
        if block.type == "opaque":
            attachment = attachment_of(block)
            if home and attachment.stored_at:
                lines.append(f"[{attachment.description}, stored at {home / attachment.stored_at}]")
            else:
                lines.append(f"[{attachment.description}]")
            continue
        if block.type == "tool-call":
            lines.append(f"[tool call: {block.name}]")
        elif block.type == "reasoning":
            lines.append("[reasoning]")
        elif number > 0:
            lines.append("[text]")
        lines.append(block_text(block))
    return "\n".join(lines)


def paired_calls(step: Sequence[Message]) -> Iterator[tuple[int, int | None]]:
    """Pair the calls in a step's first message with their results, which are its other messages.

    Yield each call's index among the blocks, and its result's index in `step` or None.
    """
    unpaired = list(range(1, len(step)))
    for block_index, block in enumerate(step[0].blocks):
        if block.type == "tool-call":
            result_index = next((i for i in unpaired if step[i].call_id == block.id), None)
            if result_index is not None:
                unpaired.remove(result_index)
            yield block_index, result_index
