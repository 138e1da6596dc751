"""A tool call in the form that a person would read: a diff, code, a checklist or Markdown, under a one-line subject.

The shapes are those of dsh's own tools. A call of any other shape has no body, and is shown as it was logged.
"""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import PureWindowsPath
from typing import Any, Literal

import msgspec
from msgspec import Struct

from ctxtray.i18n import _, ngettext
from ctxtray.logs.events import Todo
from ctxtray.text import one_line

BOXES = {
    "pending": "[ ] ",
    "in_progress": "[~] ",
    "completed": "[x] ",
    "offered": "( ) ",
    "chosen": "(x) ",
}
"""How a checklist's entries begin. Their further lines are indented as far."""

_SUBJECTS = ("description", "command", "pattern", "query", "file_path", "path", "url", "name")
_TOOLS_WITH_BODY = (
    "edit",
    "apply_patch",
    "write",
    "run_code",
    "todo_write",
    "ask_user_question",
    "exit_plan_mode",
)
_LONGEST_PARSED = 1 << 20
_LONGEST_COMMAND_IN_SUBJECT = 80
_LONGEST_PATH = 48
_LONGEST_HEADING = 160
_MOST_COMPARED_LINES = 2000
_CONTEXT_LINES = 3
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)


class CallBody(Struct, frozen=True):
    """The main argument of a call, as text of one kind."""

    kind: Literal["diff", "code", "checklist", "markdown"]
    text: str
    language: str = ""
    """A language's name, or a file's suffix."""
    holds_result: bool = False
    """It shows all that the result says, as a question does with its answer."""


class CallView(Struct, frozen=True):
    """How to show a call."""

    subject: str
    options: str
    """The other short arguments."""
    body: CallBody | None
    complete: bool
    """The arguments have the expected shape, and all are in the subject, the options or the body."""
    language: str
    """Of the file that the call names."""


class _Option(Struct):
    label: str
    description: str = ""


class _Question(Struct):
    id: str
    question: str
    options: list[_Option] = []


class _Answer(Struct):
    id: str
    selected: list[str] = []
    custom: str = ""


def view_of_call(name: str, logged_arguments: str, result: str, cwd: str | None) -> CallView:
    arguments = _object(logged_arguments)
    if arguments is None:
        return CallView("", "", None, not logged_arguments, "")
    path = next(
        (value for key in ("file_path", "path") if isinstance(value := arguments.get(key), str)), ""
    )
    language = PureWindowsPath(path).suffix[1:]  # this kind of path knows both separators
    try:
        used, body = _body(name, arguments, result, language)
    except msgspec.ValidationError:
        used, body = (), None
    rest = {key: value for key, value in arguments.items() if key not in used}
    if body and name == "apply_patch":
        rest.setdefault(
            "path", ", ".join(_short_path(path, cwd) for path in _PATCHED_FILE.findall(body.text))
        )
    elif path:
        rest = {
            key: _short_path(path, cwd) if value == path else value for key, value in rest.items()
        }
    short = {key: value for key, value in rest.items() if _is_short(value)}
    subjects = ("path",) if name == "str_replace_editor" else (*_SUBJECTS, *rest)
    named = next((key for key in subjects if isinstance(rest.get(key), str)), "")
    options = "  ".join(
        f"{key}={value}" for key, value in short.items() if key != named and value is not False
    )
    subject = rest[named] if named else ""
    expected = body is not None or name not in _TOOLS_WITH_BODY
    complete = expected and len(short) == len(rest) and len(subject + options) <= _LONGEST_HEADING
    return CallView(one_line(subject), one_line(options), body, complete, language)


def late_answer(text: str) -> CallBody | None:
    """The message in which dsh gives an answer that came late. It repeats the questions."""
    try:
        return _questions((_object(text) or {}).get("questions"), text)
    except msgspec.ValidationError:
        return None


def _body(
    name: str, arguments: dict[str, Any], result: str, language: str
) -> tuple[tuple[str, ...], CallBody | None]:
    """The body, after the arguments that it shows."""
    match name, arguments:
        case "edit", {"old_string": str(old), "new_string": str(new)}:
            return ("old_string", "new_string"), CallBody(
                "diff", "\n".join(_diff(old, new)), language
            )
        case "str_replace_editor", {"old_str": str(old), "new_str": str(new)}:
            return ("old_str", "new_str"), CallBody("diff", "\n".join(_diff(old, new)), language)
        case "apply_patch", {"input": str(patch)} | {"patch": str(patch)} if (
            file := _PATCHED_FILE.search(patch)
        ):
            return ("input", "patch"), CallBody(
                "diff", patch, PureWindowsPath(file[1].strip()).suffix[1:]
            )
        case "write" | "str_replace_editor", {"content": str(code)} | {"file_text": str(code)}:
            return ("content", "file_text"), CallBody("code", code, language)
        case "bash" | "pwsh", {"command": str(command)} if (
            "description" in arguments
            or "\n" in command
            or len(command) > _LONGEST_COMMAND_IN_SUBJECT
        ):
            return ("command",), CallBody("code", command, name)
        case "run_code", {"code": str(code)}:
            return ("code",), CallBody("code", code, "typescript")
        case "todo_write", {"todos": todos}:
            return ("todos",), _todos(msgspec.convert(todos, list[Todo]))
        case "ask_user_question", {"questions": questions}:
            return ("questions",), _questions(questions, result)
        case "exit_plan_mode", {"plan": str(plan)}:
            return ("plan",), CallBody("markdown", plan)
        case "subagent" | "subagent_fork" | "send_message", {"prompt": str(text)} | {
            "message": str(text)
        }:
            return ("prompt", "message"), CallBody("markdown", text)
    return (), None


def _diff(old: str, new: str) -> Iterator[str]:
    before, after = (text.split("\n") if text else [] for text in (old, new))
    changes: list[Any] = [("replace", 0, len(before), 0, len(after))]
    if len(before) + len(after) <= _MOST_COMPARED_LINES:
        changes = SequenceMatcher(None, before, after).get_opcodes()
    for number, (change, start, end, new_start, new_end) in enumerate(changes):
        if change != "equal":
            yield from ("-" + line for line in before[start:end])
            yield from ("+" + line for line in after[new_start:new_end])
            continue
        head, tail = _CONTEXT_LINES * (number > 0), _CONTEXT_LINES * (number < len(changes) - 1)
        same = [" " + line for line in before[start:end]]
        if (skipped := len(same) - head - tail) > _CONTEXT_LINES:
            note = ngettext("{count:,} unchanged line", "{count:,} unchanged lines", skipped)
            same[head : head + skipped] = [f"@@ {note.format(count=skipped)} @@"]
        yield from same


def _todos(todos: list[Todo]) -> CallBody:
    entries = (
        _entry(todo.status, todo.content)
        if todo.status in BOXES
        else _entry("pending", f"{todo.content} ({todo.status})")
        for todo in todos
    )
    return CallBody("checklist", "\n".join(entries))


def _questions(questions: object, result: str) -> CallBody:
    answers = {
        each.id: each
        for each in msgspec.convert((_object(result) or {}).get("answers", []), list[_Answer])
    }
    lines, asked = [], msgspec.convert(questions, list[_Question])
    for question in asked:
        answer, labels = answers.get(question.id), [option.label for option in question.options]
        lines += ["", question.question]
        for option in question.options:
            text = " — ".join(filter(None, [option.label, option.description]))
            lines.append(
                _entry("chosen" if answer and option.label in answer.selected else "offered", text)
            )
        if answer:
            own = [
                text for text in (*answer.selected, answer.custom) if text and text not in labels
            ]
            lines += [
                _entry("chosen", text)
                for text in (own if answer.selected or answer.custom else [_("(skipped)")])
            ]
    answered = bool(answers) and {each.id for each in asked} == set(answers)
    return CallBody("checklist", "\n".join(lines[1:]), holds_result=answered)


def _entry(box: str, text: str) -> str:
    return BOXES[box] + text.replace("\n", "\n" + " " * len(BOXES[box]))


def _object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text) if len(text) < _LONGEST_PARSED else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _is_short(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST_HEADING and "\n" not in value
    if isinstance(value, list):
        return all(not isinstance(each, list) and _is_short(each) for each in value)
    return not isinstance(value, dict)


def _short_path(path: str, cwd: str | None) -> str:
    """From the working directory if it is inside, and without its first folders if it is long."""
    if cwd and path.startswith((cwd + "/", cwd + "\\")):
        path = path[len(cwd) + 1 :]
    separator = (
        re.compile(r"[/\\]").search(path, len(path) - _LONGEST_PATH)
        if len(path) > _LONGEST_PATH
        else None
    )
    return "…" + path[separator.start() :] if separator else path
