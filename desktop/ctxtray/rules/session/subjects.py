"""The subject of a tool result: the file or command that it is about, with checksums.

With these, `policy.trim` can tell that a newer result repeats an older one, although the text of
neither is kept in memory.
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

_MAX_TEXT_LENGTH = 200


class Subject(Struct, array_like=True, frozen=True, gc=False):
    """The file or the command behind a tool result."""

    kind: Literal["read", "write", "edit", "command", "other"]
    text: str
    """The file's absolute path, or the command or search pattern. Long ones are shortened."""
    key: int = 0
    """A checksum that is equal for the same file, or the same command in the same folder."""
    checksum: int | None = None
    """The checksum of the whole result. None if the call failed or has not finished."""
    first_line_no: int = 1
    packed_lines: bytes = b""
    """`lines` as bytes, which take less memory than a list."""

    @property
    def lines(self) -> "array[int]":
        """A checksum for each line that a read showed, a write wrote or an edit took out."""
        return array("I", self.packed_lines)

    @property
    def is_file(self) -> bool:
        return self.kind in ("read", "write", "edit")


def subject_of(block: Block, cwd: str | None) -> Subject | None:
    """Return the subject of a tool call, or None if its arguments give no usable name."""
    call = read_call(block.name, block.arguments)
    topic = call.topic  # its path, command or search pattern
    if not topic or topic != well_formed(topic):
        return None
    if call.paths and call.kind != "patch":  # a patch may change several files
        return _file_subject(call, absolute_path(topic, cwd))
    text = clip(topic, _MAX_TEXT_LENGTH)
    if call.kind == "command" and call.body and not call.arguments.get("run_in_background"):
        folder = _checksum(absolute_path(call.text_of("workdir") or ".", cwd))
        return Subject("command", text, _checksum("$ " + topic, folder))
    if call.kind == "search":
        key = _checksum(call.name + block.arguments, _checksum(absolute_path(".", cwd)))
        return Subject("command", f"{call.name} {text}", key)
    return Subject("other", text)


def with_result(subject: Subject, tool: str, result: Message) -> Subject:
    """Return the subject with the checksums of its call's result. A failed call gets none."""
    if subject.kind == "other":
        return subject
    text = result.text
    is_all_text = all(block.type == "text" for block in result.blocks)
    if not is_all_text or has_failed(tool, text, is_error=result.is_error):
        return replace(subject, packed_lines=b"")
    if tool != "read":  # only `read` numbers its lines in a format that we know
        return replace(subject, checksum=_checksum(text))
    first, lines = numbered_lines(text)
    return replace(
        subject, checksum=_checksum(text), first_line_no=first, packed_lines=_line_checksums(lines)
    )


def short_name(subject: Subject, others: Iterable[Subject]) -> str:
    """Return the command, or the shortest end of the path that no path in `others` shares."""
    if not subject.is_file:
        return subject.text
    path = subject.text
    other_paths = {other.text for other in others if other.is_file} - {path}
    for start in reversed(range(len(path))):
        if path[start] in "/\\" and not any(rival.endswith(path[start:]) for rival in other_paths):
            return path[start + 1 :]
    return path


def _file_subject(call: ToolCall, path: str) -> Subject:
    """Return the subject of a call that reads, writes or edits the file at `path`."""
    text = path if len(path) <= _MAX_TEXT_LENGTH else "…" + path[-_MAX_TEXT_LENGTH:]
    key = _checksum(path)
    if call.kind == "write":
        return Subject("write", text, key, packed_lines=_line_checksums(_split_lines(call.body)))
    if call.kind == "edit":
        old_lines = _split_lines(call.text_of(*OLD_TEXT_KEYS))
        return Subject("edit", text, key, packed_lines=_line_checksums(old_lines))
    return Subject("read", text, key)


def _split_lines(text: str) -> list[bytes]:
    return text.encode(errors="surrogatepass").splitlines()


def _line_checksums(lines: Iterable[bytes]) -> bytes:
    return array("I", map(crc32, lines)).tobytes()


def _checksum(text: str, seed: int = 0) -> int:
    return crc32(text.encode(errors="surrogatepass"), seed)
