"""A finished tool call, and what dsh's tools mean by their arguments and results."""

import json
import re
from functools import cached_property
from typing import Any

_WRITING_TOOLS = ("write", "edit", "str_replace_editor")
CHANGING_TOOLS = (*_WRITING_TOOLS, "apply_patch")
_READING_TOOLS = ("read", "read_image", "str_replace_editor")
_SHELLS = ("bash", "pwsh")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_SHOWN_FILE = re.compile(
    r"(?:cat|nl -ba|sed -n '?[\d,]+p'?|(?:head|tail)(?: -n)? -?\d+) ([\w./-]+\.\w+)(?:$| \|)"
)
_LOOKING = re.compile(
    r"(?:cd \S+ && )?(?:cat|nl|sed -n|head|tail|rg|grep|ls|find|wc|pwd)\b[^\n>]*\Z"
)
# The markers that dsh's shell tools append to a result; see `parseExitStatus` in dsh-shell.
_SHELL_ENDING = re.compile(
    r"^\[((?:exit code: |killed by signal: |timed out)[^\]\n]{0,40})\]$", re.MULTILINE
)


class ToolUse:
    """A call with its result. `seq` is the result's."""

    def __init__(
        self, seq: int, call_seq: int, name: str, arguments: str, result: str, *, failed: bool
    ) -> None:
        self.seq, self.call_seq, self.name = seq, call_seq, name
        self.raw_arguments, self.result, self.failed = arguments, result, failed

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return json_object(self.raw_arguments)

    def argument(self, *names: str) -> str:
        """The first of these that is text."""
        return next(
            (value for name in names if isinstance(value := self.arguments.get(name), str)), ""
        )

    @property
    def changed_files(self) -> list[str]:
        if self.failed:
            return []
        if self.name == "apply_patch":
            return [path.strip() for path in _PATCHED_FILE.findall(self.argument("input", "patch"))]
        writes = self.name in _WRITING_TOOLS and self.argument("command") != "view"
        return [path] if writes and (path := self.argument("file_path", "path")) else []

    @property
    def read_file(self) -> str:
        if shown := _SHOWN_FILE.match(self.command):
            return "" if self.shell_error else shown[1]
        reads = self.name in _READING_TOOLS and not self.failed and not self.changed_files
        return self.argument("file_path", "path") if reads else ""

    @property
    def command(self) -> str:
        return self.argument("command") if self.name in _SHELLS else ""

    @property
    def only_looks(self) -> bool:
        """Whether it is a command that shows or searches files, whose ending tells nothing about the work."""
        return bool(_LOOKING.match(self.command))

    @property
    def shell_error(self) -> str:
        """How a command failed, or nothing."""
        marker = _SHELL_ENDING.search(self.result[-200:])
        return marker[1] if marker else "failed" if self.failed else ""


def json_object(text: str) -> dict[str, Any]:
    """Empty for anything else: a model's arguments can be malformed."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
