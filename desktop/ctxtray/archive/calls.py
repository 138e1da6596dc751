"""Showing a tool call to a person: a diff, code, a checklist or Markdown, under a one-line subject.

A call whose arguments have no known shape has no body, and is shown as it was logged.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import PureWindowsPath
from typing import Any, Literal

import msgspec
from msgspec import Struct

from ctxtray.i18n import _, ngettext
from ctxtray.logs.calls import (
    OLD_TEXT_KEYS,
    PATH_KEYS,
    ToolCall,
    json_object,
    read_call,
    relative_path,
)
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

_SUBJECT_KEYS = ("description", "command", "pattern", "query", "file_path", "path", "url", "name")
_KINDS_WITH_BODY = ("edit", "patch", "write", "code", "todos", "question", "plan")

# Lengths, in characters.
_LONGEST_PARSED = 1 << 20
_LONGEST_COMMAND_IN_SUBJECT = 80
_LONGEST_PATH = 48
_LONGEST_HEADING = 160

_MOST_COMPARED_LINES = 2000  # a larger edit is shown as all removed and all added
_CONTEXT_LINES = 3
_SEPARATOR = re.compile(r"[/\\]")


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
    """The arguments have the expected shape, and the subject, options and body show them all."""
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


def view_of_call(
    name: str, logged_arguments: str, result: str, cwd: str | None, *, compact: bool = True
) -> CallView:
    """Work out how to show a call, from its arguments as they were logged and its result.

    A `compact` view shortens long paths, and has a short command as its subject.
    """
    if len(logged_arguments) >= _LONGEST_PARSED:
        return CallView("", "", None, complete=False, language="")
    call = read_call(name, logged_arguments)
    if not call.arguments:
        is_empty = logged_arguments.strip() in ("", "{}") and call.kind not in _KINDS_WITH_BODY
        return CallView("", "", None, complete=is_empty, language="")
    paths = call.paths or [call.text_of(*PATH_KEYS)]
    language = PureWindowsPath(paths[0]).suffix[1:]  # this kind of path knows both separators
    try:
        body_keys, body = _body(call, result, language)
    except msgspec.ValidationError:
        body_keys, body = (), None
    if compact and call.kind == "command" and _is_own_subject(call):
        body_keys, body = (), None

    # The arguments that the body does not show go into the heading: one as its subject, and the
    # other short ones as its options.
    rest = {key: value for key, value in call.arguments.items() if key not in body_keys}
    if any(paths):
        show_path = _short_path if compact else relative_path
        rest[call.key_of(*PATH_KEYS) or "path"] = ", ".join(show_path(p, cwd) for p in paths)
    candidates = PATH_KEYS if call.paths else (*_SUBJECT_KEYS, *rest)
    subject_key = next((key for key in candidates if isinstance(rest.get(key), str)), "")
    subject = rest[subject_key] if subject_key else ""
    short = {key: value for key, value in rest.items() if _is_short(value)}
    options = "  ".join(
        f"{key}={value}"
        for key, value in short.items()
        if key != subject_key and value is not False
    )

    has_expected_shape = body is not None or call.kind not in _KINDS_WITH_BODY
    fits_heading = len(short) == len(rest) and len(subject + options) <= _LONGEST_HEADING
    complete = has_expected_shape and fits_heading
    return CallView(one_line(subject), one_line(options), body, complete, language)


def late_answer(text: str) -> CallBody | None:
    """Return the questions and answers in the message that dsh sends when an answer comes late."""
    try:
        return _questions(json_object(text).get("questions"), text)
    except msgspec.ValidationError:
        return None


def _body(call: ToolCall, result: str, language: str) -> tuple[tuple[str, ...], CallBody | None]:
    """Return the names of the arguments that the call's body shows, and that body."""
    if call.kind == "todos":
        return ("todos",), _todos(msgspec.convert(call.arguments.get("todos"), list[Todo]))
    if call.kind == "question":
        return ("questions",), _questions(call.arguments.get("questions"), result)
    key = call.body_key
    if key is None:
        return (), None
    match call.kind:
        case "edit" if call.key_of(*OLD_TEXT_KEYS):
            diff = "\n".join(_diff(call.text_of(*OLD_TEXT_KEYS), call.body))
            return (key, *OLD_TEXT_KEYS), CallBody("diff", diff, language)
        case "patch" if call.paths:
            return (key,), CallBody("diff", call.body, language)
        case "write":
            return (key,), CallBody("code", call.body, language)
        case "command":
            return (key,), CallBody("code", call.body, call.name)
        case "code":
            return (key,), CallBody("code", call.body, "typescript")
        case "plan" | "subagent" | "message":
            return (key,), CallBody("markdown", call.body)
    return (), None


def _is_own_subject(call: ToolCall) -> bool:
    """Tell whether a command is short enough for the heading, and nothing else describes it."""
    is_short = "\n" not in call.body and len(call.body) <= _LONGEST_COMMAND_IN_SUBJECT
    return is_short and "description" not in call.arguments


def _diff(old: str, new: str) -> Iterator[str]:
    """Yield the lines of a diff, with long unchanged stretches folded."""
    before = old.split("\n") if old else []
    after = new.split("\n") if new else []
    changes: list[Any] = [("replace", 0, len(before), 0, len(after))]
    if len(before) + len(after) <= _MOST_COMPARED_LINES:
        changes = SequenceMatcher(None, before, after).get_opcodes()
    for number, (change, start, end, new_start, new_end) in enumerate(changes):
        if change != "equal":
            yield from ("-" + line for line in before[start:end])
            yield from ("+" + line for line in after[new_start:new_end])
            continue
        head = _CONTEXT_LINES if number > 0 else 0
        tail = _CONTEXT_LINES if number < len(changes) - 1 else 0
        same = [" " + line for line in before[start:end]]
        skipped = len(same) - head - tail
        if skipped > _CONTEXT_LINES:
            fold = ngettext("{count:,} unchanged line", "{count:,} unchanged lines", skipped)
            same[head : head + skipped] = [f"@@ {fold.format(count=skipped)} @@"]
        yield from same


def _todos(todos: list[Todo]) -> CallBody:
    entries = []
    for todo in todos:
        if todo.status in BOXES:
            entries.append(_entry(todo.status, todo.content))
        else:
            entries.append(_entry("pending", f"{todo.content} ({todo.status})"))
    return CallBody("checklist", "\n".join(entries))


def _questions(questions: object, result: str) -> CallBody:
    asked = msgspec.convert(questions, list[_Question])
    given = msgspec.convert(json_object(result).get("answers", []), list[_Answer])
    answers = {answer.id: answer for answer in given}
    lists = ["\n".join(_question_lines(question, answers.get(question.id))) for question in asked]
    all_answered = bool(answers) and {question.id for question in asked} == set(answers)
    return CallBody("checklist", "\n\n".join(lists), holds_result=all_answered)


def _question_lines(question: _Question, answer: _Answer | None) -> Iterator[str]:
    """Yield a question, its options, and whatever the person wrote in their own words."""
    yield question.question
    for option in question.options:
        text = f"{option.label} — {option.description}" if option.description else option.label
        yield _entry("chosen" if answer and option.label in answer.selected else "offered", text)
    if answer is None:
        return
    if not answer.selected and not answer.custom:
        yield _entry("chosen", _("(skipped)"))
    labels = [option.label for option in question.options]
    for text in (*answer.selected, answer.custom):
        if text and text not in labels:
            yield _entry("chosen", text)


def _entry(box: str, text: str) -> str:
    return BOXES[box] + text.replace("\n", "\n" + " " * len(BOXES[box]))


def _is_short(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST_HEADING and "\n" not in value
    if isinstance(value, list):
        return all(not isinstance(each, list) and _is_short(each) for each in value)
    return not isinstance(value, dict)


def _short_path(path: str, cwd: str | None) -> str:
    """Shorten a path by the working directory, and by its first folders if it is still long."""
    path = relative_path(path, cwd)
    if len(path) <= _LONGEST_PATH:
        return path
    separator = _SEPARATOR.search(path, len(path) - _LONGEST_PATH)
    return "…" + path[separator.start() :] if separator else path
