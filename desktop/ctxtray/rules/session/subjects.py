"""What a tool result is about: which file or command, and checksums of its content.

They let a trim tell that a newer result repeats an older one, without keeping either's text.
"""

from array import array
from collections.abc import Iterable
from typing import Literal
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.logs.calls import (
    OLD_TEXT_KEYS,
    ToolCall,
    absolute_path,
    has_failed,
    numbered_lines,
    read_call,
)
from ctxtray.logs.events import Block, Message
from ctxtray.text import clip, well_formed

_LENGTH = 200


class Subject(Struct, array_like=True, frozen=True, gc=False):
    """The file or the command behind a tool result."""

    kind: Literal["read", "write", "edit", "command", "other"]
    text: str
    """The file's whole path, or the command or pattern as the agent gave it, shortened."""
    key: int = 0
    """The same for the same file, or for the same command in the same folder."""
    checksum: int | None = None
    """Of the whole result, if the call succeeded."""
    first: int = 1
    """The number of the first line that a read showed."""
    packed_lines: bytes = b""

    @property
    def lines(self) -> "array[int]":
        """A checksum for each line that a read showed, a write wrote or an edit took out."""
        return array("I", self.packed_lines)

    @property
    def is_file(self) -> bool:
        """Whether `text` is a path."""
        return self.kind in ("read", "write", "edit")


def subject_of(block: Block, cwd: str | None) -> Subject | None:
    """Return what a call is about, or None if its arguments name nothing that can be stored."""
    call = read_call(block.name, block.arguments)
    topic = call.topic
    if not topic or topic != well_formed(topic):
        return None
    if call.paths and call.kind != "patch":
        return _file_subject(call, absolute_path(topic, cwd))
    text = clip(topic, _LENGTH)
    if call.kind == "command" and call.body and not call.arguments.get("run_in_background"):
        folder = _checksum(absolute_path(call.text_of("workdir") or ".", cwd))
        return Subject("command", text, _checksum("$ " + topic, folder))
    if call.kind == "search":
        key = _checksum(call.name + block.arguments, _checksum(absolute_path(".", cwd)))
        return Subject("command", f"{call.name} {text}", key)
    return Subject("other", text)


def as_answered(subject: Subject, tool: str, result: Message) -> Subject:
    """Add the checksums of a call's result to its subject. A failed call gets none."""
    if subject.kind == "other":
        return subject
    text = result.text
    is_all_text = all(block.type == "text" for block in result.blocks)
    if not is_all_text or has_failed(tool, text, is_error=result.is_error):
        return replace(subject, packed_lines=b"")
    if tool != "read":  # no other tool's lines have a form that we know
        return replace(subject, checksum=_checksum(text))
    first, lines = numbered_lines(text)
    return replace(
        subject, checksum=_checksum(text), first=first, packed_lines=_line_checksums(lines)
    )


def short_name(subject: Subject, others: Iterable[Subject]) -> str:
    """Return the command, or as much of a path's end as tells it from the other files."""
    if not subject.is_file:
        return subject.text
    path = subject.text
    rivals = {other.text for other in others if other.is_file} - {path}
    for start in reversed(range(len(path))):
        if path[start] in "/\\" and not any(rival.endswith(path[start:]) for rival in rivals):
            return path[start + 1 :]
    return path


def _file_subject(call: ToolCall, path: str) -> Subject:
    text = path if len(path) <= _LENGTH else "…" + path[-_LENGTH:]
    key = _checksum(path)
    if call.kind == "write":
        return Subject("write", text, key, packed_lines=_line_checksums(_split(call.body)))
    if call.kind == "edit":
        return Subject(
            "edit", text, key, packed_lines=_line_checksums(_split(call.text_of(*OLD_TEXT_KEYS)))
        )
    return Subject("read", text, key)


def _split(text: str) -> list[bytes]:
    return text.encode(errors="surrogatepass").splitlines()


def _line_checksums(lines: Iterable[bytes]) -> bytes:
    return array("I", map(crc32, lines)).tobytes()


def _checksum(text: str, within: int = 0) -> int:
    return crc32(text.encode(errors="surrogatepass"), within)
