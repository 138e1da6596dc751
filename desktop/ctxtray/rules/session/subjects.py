"""What a tool result is about: which lines of which file, or which command."""

import ntpath
import sys
from typing import Literal
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.logs.calls import ToolCall, absolute_path, lines_read, read_call
from ctxtray.logs.events import Block, Message
from ctxtray.text import clip, well_formed

END_OF_FILE = sys.maxsize

_LENGTH = 200


class Subject(Struct, array_like=True, frozen=True, gc=False):
    """The file or the command behind a tool result."""

    kind: Literal["read", "write", "command", "other"]
    text: str
    """The path, command or pattern as the agent gave it, shortened."""
    key: int = 0
    """The same for the same file, or for the same command in the same folder."""
    first: int = 1
    last: int = END_OF_FILE
    """The lines that a read showed."""
    to_end: bool = True
    """Whether it showed that the file has no further line."""

    @property
    def name(self) -> str:
        """What to call it in a short line: a file's last part, or the command."""
        return ntpath.basename(self.text) if self.kind in ("read", "write") else self.text


def subject_of(block: Block, cwd: str | None) -> Subject | None:
    """Return what a call is about, or None if its arguments name nothing that can be stored."""
    call = read_call(block.name, block.arguments)
    topic = call.topic
    if not topic or topic != well_formed(topic):
        return None
    text = clip(topic, _LENGTH)
    if call.name == "read" and call.paths:  # other reading tools do not say which lines they show
        return _read_subject(call, text, _path_key(topic, cwd))
    if call.kind == "write" and call.paths:
        return Subject("write", text, _path_key(topic, cwd))
    if call.kind == "command" and call.body and not call.arguments.get("run_in_background"):
        folder = _path_key(call.text_of("workdir") or ".", cwd)
        return Subject("command", text, _key("$ " + topic, folder))
    if call.kind == "search":
        key = _key(call.name + block.arguments, _path_key(".", cwd))
        return Subject("command", f"{call.name} {text}", key)
    return Subject("other", text)


def as_answered(subject: Subject, result: Message) -> Subject:
    """Return the subject as far as the result bears it out. A failed call is a copy of nothing."""
    if result.is_error:
        return Subject("other", subject.name)
    if subject.kind != "read" or not result.blocks:
        return subject
    shown = lines_read(result.blocks[0].text)
    if shown is None:
        return subject
    first, last, to_end = shown
    return replace(subject, first=first or subject.first, last=last, to_end=to_end)


def _read_subject(call: ToolCall, text: str, key: int) -> Subject:
    first = call.arguments.get("offset") or 1
    limit = call.arguments.get("limit") or 0
    if not isinstance(first, int) or not isinstance(limit, int):
        return Subject("other", text)
    last = first + limit - 1 if limit else END_OF_FILE
    if not 0 < first <= last <= END_OF_FILE:
        return Subject("other", text)
    return Subject("read", text, key, first, last, to_end=not limit)


def _path_key(path: str, cwd: str | None) -> int:
    return _key(absolute_path(path, cwd))


def _key(text: str, within: int = 0) -> int:
    return crc32(text.encode(errors="surrogatepass"), within)
