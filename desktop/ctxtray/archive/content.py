"""Turning the content of a message into plain text.

The model's history tool, the export, the terminal and the search all use these functions, so that
they show and find the same text.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.events import Block, Message

# A string with its quotes, as in "a \"b\"". The `*+` repeats never backtrack.
_JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
# An escape for one character: a surrogate pair (\ud83d\ude00), a code point (\u00e9) or, say, \n.
_JSON_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
# The person's answers to the agent's questions, which dsh logs as JSON: {"answers": [{"id": …
# An answer that comes late, as a message of its own, has other keys before "answers".
_ANSWERS = re.compile(r'\{(?:"(?:kind|questions)":.*)?"answers": ?\[\{"id"')


def block_text(block: Block) -> str:
    """Return a block's text, or for a tool call its arguments.

    Arguments, and the person's answers to questions, are logged as JSON. Their escapes are decoded,
    so that a path or a quotation in them reads, and can be searched for, as it was written.
    """
    logged = _as_logged(block)
    if "\\" not in logged or not (block.type == "tool-call" or _ANSWERS.match(logged)):
        return logged
    try:
        json.loads(logged)
    except (ValueError, RecursionError):
        return logged  # not valid JSON, so its backslashes are not escapes
    return _JSON_STRING.sub(lambda string: f'"{json.loads(string[0])}"', logged)


def logged_position(block: Block, position: int) -> int:
    """Convert a position in `block_text(block)` to one in the block as logged, with its escapes."""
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
    """Return a whole message as text, with a line such as "[tool call: read]" before each block.

    A block of plain text at the start gets no such line, and an attachment gets only that line. If
    the session's dsh `home` is given, it includes the path of the attachment's file.
    """
    lines = []
    for block_index, block in enumerate(message.blocks):
        if block.type == "opaque":  # an image, a file, or anything else that is not text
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
        elif block_index > 0:
            lines.append("[text]")
        lines.append(block_text(block))
    return "\n".join(lines)


def paired_calls(step: Sequence[Message]) -> Iterator[tuple[int, int | None]]:
    """Pair each tool call of a step with its result.

    `step` is an assistant's message followed by tool results. For each call, yield its index among
    the message's blocks, and the index of its result in `step`, which is None if it has no result.
    """
    unpaired = list(range(1, len(step)))
    for block_index, block in enumerate(step[0].blocks):
        if block.type != "tool-call":
            continue
        result_index = next((i for i in unpaired if step[i].call_id == block.id), None)
        if result_index is not None:
            unpaired.remove(result_index)
        yield block_index, result_index
