"""Interpreting tool calls and their results. This is the only module that knows dsh's tools.

    call = read_call("bash", '{"command": "pytest"}')  # kind "command", body "pytest"
    read_outcome(call, "[exit code: 1]", is_error=False)  # status "failed", cause "exit 1"

The tool names, arguments and result markers are those of dsh 0.2.1rc2, in all its presets. A tool
that is not listed has the kind `other`. The model writes the arguments, so nothing here assumes
that they are valid.
"""

import json
import ntpath
import posixpath
import re
from typing import Any, Literal

from msgspec import Struct

from ctxtray.logs.dialect import Json

CallKind = Literal[
    "read",
    "search",
    "lookup",
    "write",
    "edit",
    "patch",
    "command",
    "code",
    "todos",
    "question",
    "plan",
    "skill",
    "subagent",
    "message",
    "other",
]
"""What a tool does. `search` looks through files, and `lookup` fetches any other information."""

NOTES_TOOL = "ctx_notes"
HISTORY_TOOL = "ctx_history"
_OWN_LOOKUPS = (HISTORY_TOOL, "get_context_remaining", "context_pressure", "context_history")
OWN_TOOLS = frozenset({NOTES_TOOL, "new_context", *_OWN_LOOKUPS})

_TOOLS: dict[CallKind, tuple[str, ...]] = {
    "read": ("read", "read_image"),
    "search": ("grep", "glob"),
    "lookup": ("web_search", "web_fetch", "lsp", "session_search", *_OWN_LOOKUPS),
    "write": ("write",),
    "edit": ("edit", "str_replace_editor"),
    "patch": ("apply_patch",),
    "command": ("bash", "pwsh"),
    "code": ("run_code",),
    "todos": ("todo_write",),
    "question": ("ask_user_question",),
    "plan": ("exit_plan_mode",),
    "skill": ("skill",),
    "subagent": ("subagent", "subagent_fork", "spawn_teammate"),
    "message": ("send_message",),
}
_KINDS = {name: kind for kind, names in _TOOLS.items() for name in names}
# `str_replace_editor` does several things, depending on its `command` argument.
_EDITOR_KINDS: dict[str, CallKind] = {"view": "read", "create": "write"}

CHANGING_TOOLS = (*_TOOLS["write"], *_TOOLS["edit"], *_TOOLS["patch"])
"""The tools whose calls may change a file."""

# The arguments that hold a call's main text, and those that say what the call is about.
_BODY_KEYS: dict[CallKind, tuple[str, ...]] = {
    "write": ("content", "file_text"),
    "edit": ("new_string", "new_str"),
    "patch": ("input", "patch"),
    "command": ("command",),
    "code": ("code",),
    "plan": ("plan",),
    "subagent": ("prompt",),
    "message": ("message",),
}
OLD_TEXT_KEYS = ("old_string", "old_str")
PATH_KEYS = ("file_path", "path")
_TOPIC_KEYS = ("command", "pattern", "query", "url", "description", "name", *PATH_KEYS)

# In a patch: "*** Update File: src/app.py"
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)

# The result of a patch that failed part of the way, which dsh does not mark as an error. The
# wording is from packages/fs/tool-fs/src/apply-patch-output.ts in newer dsh. Under "Completed:",
# each line has A, M or D (added, modified or deleted), a space and a path.
_PATCH_STOPPED = re.compile(r"Patch (stopped after \d{1,9} of \d{1,9} operations)")
_PATCH_COMPLETED = re.compile(r"\nCompleted:((?:\n[AMD] .+)+)")
# A move that wrote the new file, but did not remove the old one.
_PATCH_HALF_MOVED = re.compile(r"^  destination (.+?) was written; source ", re.MULTILINE)

# In the result of a `read`: "12: import os"
_NUMBERED_LINE = re.compile(rb"\n\d+: (.*)")
_FIRST_NUMBER = re.compile(r"\n(\d{1,15}): ")

# The line with which a shell's result closes. Its wording depends on the preset.
#   With a `code`:   [exit code: 2]  [Command finished with exit code 0]  [shell exited: code 2]
#   With a `cause`:  [timed out after 60000ms]  [Command timed out or OOM]  [shell exited]
#                    [killed by signal: SIGKILL]  [shell killed by signal: SIGHUP]  [stopped: …]
_SHELL_MARKER = re.compile(
    r"^\[(?:(?:exit code:|Command finished with exit code|shell exited: code) (?P<code>-?\d{1,10})"
    r"|(?:Command )?(?P<cause>timed out (?:after \d{1,15}ms|or OOM)|shell exited"
    r"|(?:(?:shell )?killed by signal|stopped): [^\]\n]{0,60}))\]$",
    re.MULTILINE,
)
# A command goes on as a background job if the model asks for that, or if it outlasts its timeout.
_BACKGROUND_MARKER = re.compile(
    r"\Astarted background job \S+\Z"
    r"|^\[still running after \d{1,15}ms; moved to background job \S+\]$",
    re.MULTILINE,
)
# The start of a call's result if the person did not allow it: 'the user rejected tool "bash"'
_REFUSAL = re.compile(r"(?:Error: )?the user rejected (?:tool|escalating)")
_PLAN_APPROVED = "Plan approved"
_PLAN_FEEDBACK = "their feedback: "
_STARTED_SUBAGENT = re.compile(r"started subagent (\S+)")
_FOOTER_LENGTH = 400  # a marker can be followed by more, such as "The shell was reset."


class ToolCall(Struct, frozen=True, gc=False):
    """A call of any tool, as far as its arguments can be understood."""

    name: str
    kind: CallKind
    arguments: Json
    """Empty if the model wrote anything but a JSON object."""

    def key_of(self, *keys: str) -> str | None:
        """Return the first of `keys` that names a string argument, or None if none does."""
        for key in keys:
            if isinstance(self.arguments.get(key), str):
                return key
        return None

    def text_of(self, *keys: str) -> str:
        """Return the value of the first of `keys` that names a string argument, or ""."""
        key = self.key_of(*keys)
        return self.arguments[key] if key else ""

    @property
    def body_key(self) -> str | None:
        """The argument that holds `body`, if the call has it."""
        return self.key_of(*_BODY_KEYS.get(self.kind, ()))

    @property
    def body(self) -> str:
        """The main text: a file's new text, a patch, a command, a program, a plan or a prompt."""
        return self.text_of(*_BODY_KEYS.get(self.kind, ()))

    @property
    def paths(self) -> list[str]:
        """The files that the call reads or changes. A moved file is listed under both names."""
        if self.kind == "patch":
            return [path.strip() for path in _PATCHED_FILE.findall(self.body)]
        path = self.text_of(*PATH_KEYS)
        return [path] if path and self.kind in ("read", "write", "edit") else []

    @property
    def topic(self) -> str:
        """What the call is about: its files, command, pattern, address or description."""
        return ", ".join(self.paths) or self.text_of(*_TOPIC_KEYS)

    @property
    def changes_files(self) -> bool:
        """Whether the call, if it succeeds, changes the files in `paths`."""
        return self.kind in ("write", "edit", "patch")


class Outcome(Struct, frozen=True, gc=False):
    """How a call ended."""

    status: Literal["ok", "failed", "refused"]
    """`refused` means that the person did not allow the call."""
    output: str
    """The result's text, without a shell's closing marker."""
    cause: str = ""
    """Why the call is not known to have succeeded, such as "exit 2".

    With the status `ok`, only a command that was left running in the background has one.
    """


class Answer(Struct, frozen=True):
    """The person's answer to one question of the agent's."""

    question: str
    """The question, followed by the descriptions of the options that were chosen."""
    text: str


def kind_of_tool(name: str) -> CallKind:
    """Return what a tool does, judging only by its name."""
    return _KINDS.get(name, "other")


def read_call(name: str, arguments: str) -> ToolCall:
    """Parse a call of the tool `name`. `arguments` is the JSON text that the model wrote."""
    parsed = json_object(arguments)
    kind = kind_of_tool(name)
    if name == "str_replace_editor":
        kind = _EDITOR_KINDS.get(str(parsed.get("command")), kind)
    return ToolCall(name, kind, parsed)


def read_outcome(call: ToolCall, result: str, *, is_error: bool) -> Outcome:
    """Return how a call ended, given the text of its result and dsh's `is_error` flag.

    dsh does not set that flag for a command that fails, or for a patch that stops halfway. Those
    are recognised from the text.
    """
    if is_error:
        return Outcome("refused" if _REFUSAL.match(result) else "failed", result)
    stopped = _PATCH_STOPPED.match(result) if call.kind == "patch" else None
    if stopped:
        return Outcome("failed", result, stopped[1])
    if call.kind != "command":
        return Outcome("ok", result)

    # A command's exit status is in the last marker near the end of its result.
    footer_start = max(0, len(result) - _FOOTER_LENGTH)
    if _BACKGROUND_MARKER.search(result, footer_start):
        return Outcome("ok", result, "left running in the background")
    markers = list(_SHELL_MARKER.finditer(result, footer_start))
    if not markers:
        return Outcome("ok", result)
    marker = markers[-1]
    output = result[: marker.start()]
    if marker["code"] == "0":
        return Outcome("ok", output)
    return Outcome("failed", output, marker["cause"] or f"exit {marker['code']}")


def has_failed(tool: str, result: str, *, is_error: bool) -> bool:
    """Return whether a call failed or was refused. This saves parsing its arguments."""
    call = ToolCall(tool, kind_of_tool(tool), {})
    return read_outcome(call, result, is_error=is_error).status != "ok"


def changed_files(call: ToolCall, outcome: Outcome) -> list[str]:
    """Return the files that a finished call has changed."""
    if call.kind == "patch" and _PATCH_STOPPED.match(outcome.output):
        completed = _PATCH_COMPLETED.search(outcome.output)
        lines = completed[1].strip().split("\n") if completed else []
        paths = [line.partition(" ")[2] for line in lines]
        return paths + _PATCH_HALF_MOVED.findall(outcome.output)
    return call.paths if call.changes_files and outcome.status == "ok" else []


def numbered_lines(result: str) -> tuple[int, list[bytes]]:
    """Parse the result of a `read`, in which each line of the file comes after its number.

    Return the number of the first line, and the lines as UTF-8 without their numbers.
    """
    first = _FIRST_NUMBER.search(result)
    if first is None:
        return 1, []
    data = result.encode(errors="surrogatepass").replace(b"\r\n", b"\n")
    return int(first[1]), _NUMBERED_LINE.findall(data)


def is_approved_plan(call: ToolCall, outcome: Outcome) -> bool:
    """Return whether the call proposed a plan, and the person approved it."""
    approved = outcome.status == "ok" and outcome.output.startswith(_PLAN_APPROVED)
    return call.kind == "plan" and approved


def started_subagent(result: str) -> str | None:
    """Return the id of the subagent that a call has started, if its result names one."""
    found = _STARTED_SUBAGENT.fullmatch(result.strip())
    return found[1] if found else None


def asked_of_person(call: ToolCall) -> str:
    """Return the questions that a call asks the person, or the heading of the plan it proposes."""
    if call.kind == "plan":
        return call.body.strip().partition("\n")[0].lstrip("# ")
    questions = _objects(call.arguments.get("questions"))
    return "\n".join(str(each["question"]) for each in questions if each.get("question"))


def answers_to(call: ToolCall, outcome: Outcome) -> list[Answer]:
    """Return what the person said through a call: their answers, or their feedback on a plan."""
    if call.kind == "question" and outcome.status == "ok":
        return _answers(call.arguments.get("questions"), json_object(outcome.output).get("answers"))
    if call.kind == "plan" and outcome.status == "failed":
        feedback = outcome.output.partition(_PLAN_FEEDBACK)[2]
        return [Answer("Approve this plan?", feedback)] if feedback else []
    return []


def late_answers(message: str) -> list[Answer]:
    """Return the answers in the message that dsh sends if they come after their call has ended."""
    reply = json_object(message)
    return _answers(reply.get("questions"), reply.get("answers"))


def absolute_path(path: str, cwd: str | None) -> str:
    """Resolve a path against `cwd`, by Windows or POSIX rules depending on how `cwd` looks.

    The session may have run on another operating system than ours.
    """
    if cwd and not cwd.startswith("/"):
        return ntpath.normpath(ntpath.join(cwd, path))
    return posixpath.normpath(posixpath.join(cwd or "", path))


def relative_path(path: str, cwd: str | None) -> str:
    """Return a path relative to `cwd` if it is inside that folder, and otherwise unchanged."""
    if cwd and path.startswith((cwd + "/", cwd + "\\")):
        return path[len(cwd) + 1 :]
    return path


def json_object(text: str) -> Json:
    """Parse a JSON object. Return an empty dict if the text is anything else."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _answers(questions: object, answers: object) -> list[Answer]:
    """Pair each answer with its question. Both are JSON from the log, and may have any shape."""
    by_id = {str(question.get("id")): question for question in _objects(questions)}
    paired = []
    for answer in _objects(answers):
        question = by_id.get(str(answer.get("id")), {})
        selected = answer.get("selected")
        chosen = [str(label) for label in selected] if isinstance(selected, list) else []
        asked = str(question.get("question", ""))
        for option in _objects(question.get("options")):
            if option.get("label") in chosen and option.get("description"):
                asked += f" [{option['label']}: {option['description']}]"
        if answer.get("custom"):
            chosen.append(str(answer["custom"]))
        paired.append(Answer(asked, "; ".join(chosen) or "(skipped)"))
    return paired


def _objects(value: Any) -> list[Json]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]
