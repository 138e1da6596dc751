"""What a tool result is about: which lines of which file, or which command."""

import ntpath
import posixpath
import re
import sys
from typing import Literal
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctxtray.logs.events import Block, Message
from ctxtray.text import clip

END_OF_FILE = sys.maxsize

_SHELLS = ("bash", "pwsh")
_SEARCHES = ("grep", "glob")
_LENGTH = 200
# How dsh's `read` ends a result (`formatReadOutput` in its source).
_FOOTER = re.compile(r"Showing lines (\d{1,15})-(\d{1,15})|End of file - total (\d{1,15}) lines")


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


class _Arguments(Struct, gc=False):
    file_path: str = ""
    offset: int | None = None
    limit: int | None = None
    command: str = ""
    workdir: str | None = None
    run_in_background: bool = False
    pattern: str = ""
    url: str = ""
    description: str = ""


_decode = msgspec.json.Decoder(_Arguments).decode


def subject_of(call: Block, cwd: str | None) -> Subject | None:
    """None if the arguments name nothing, or have a shape that we do not know."""
    try:
        arguments = _decode(call.arguments)
    except (ValueError, RecursionError):
        return None
    text = clip(
        arguments.file_path
        or arguments.command
        or arguments.pattern
        or arguments.url
        or arguments.description,
        _LENGTH,
    )
    if call.name == "read" and arguments.file_path:
        first, limit = arguments.offset or 1, arguments.limit
        last = first + limit - 1 if limit else END_OF_FILE
        if 0 < first <= last <= END_OF_FILE:
            return Subject(
                "read", text, _path_key(arguments.file_path, cwd), first, last, not limit
            )
    elif call.name == "write" and arguments.file_path:
        return Subject("write", text, _path_key(arguments.file_path, cwd))
    elif call.name in _SHELLS and arguments.command and not arguments.run_in_background:
        return Subject(
            "command",
            text,
            _key("$ " + arguments.command, _path_key(arguments.workdir or ".", cwd)),
        )
    elif call.name in _SEARCHES:
        return Subject(
            "command", f"{call.name} {text}", _key(call.name + call.arguments, _path_key(".", cwd))
        )
    return Subject("other", text) if text else None


def as_answered(subject: Subject, result: Message) -> Subject:
    """The subject as far as the result bears it out. A call that failed is a copy of nothing."""
    if result.is_error:
        return Subject("other", subject.name)
    if (
        subject.kind == "read"
        and result.blocks
        and (footers := _FOOTER.findall(result.blocks[0].text[-_LENGTH:]))
    ):
        first, last, total = footers[-1]
        return replace(
            subject, first=int(first or subject.first), last=int(last or total), to_end=bool(total)
        )
    return subject


def _path_key(path: str, cwd: str | None) -> int:
    if cwd and not cwd.startswith("/"):  # the log may come from another system
        return _key(ntpath.normpath(ntpath.join(cwd, path)))
    return _key(
        posixpath.normpath(path if path.startswith("/") or not cwd else f"{cwd.rstrip('/')}/{path}")
    )


def _key(text: str, within: int = 0) -> int:
    return crc32(text.encode(errors="surrogatepass"), within)
