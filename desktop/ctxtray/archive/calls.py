"""Deciding how to display a tool call, for the viewer and the export.

A call is shown as a one-line heading and an optional body. For example, an `edit` has the file's
path as its heading and a diff as its body. A body can also be code, a checklist or Markdown.

If the arguments do not have the expected shape, there is no body, and the caller shows them as they
were logged.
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
"""The check box that begins a checklist's entry, by the entry's status."""

# The arguments that can serve as a call's subject, best first.
_SUBJECT_KEYS = ("description", "command", "pattern", "query", "file_path", "path", "url", "name")
_KINDS_WITH_BODY = ("edit", "patch", "write", "code", "todos", "question", "plan")

# Lengths, in characters.
_MAX_ARGUMENTS_LENGTH = 1 << 20
_LONGEST_COMMAND_IN_SUBJECT = 80
_LONGEST_PATH = 48
_LONGEST_HEADING = 160

_MAX_COMPARED_LINES = 2000  # a larger edit is shown as all removed and all added
_CONTEXT_LINES = 3
_SEPARATOR = re.compile(r"[/\\]")


class CallBody(Struct, frozen=True):
    """The main argument of a call, ready to display."""

    kind: Literal["diff", "code", "checklist", "markdown"]
    text: str
    language: str = ""
    """A language's name, or a file's suffix."""
    holds_result: bool = False
    """The body already shows the whole result, as a question does with its answer."""


class CallView(Struct, frozen=True):
    """How to show a call."""

    subject: str
    """What the call is about, such as a path or a short command."""
    options: str
    """The other short arguments, as in `offset=10  limit=50`."""
    body: CallBody | None
    complete: bool
    """The arguments have the expected shape, and the subject, options and body show them all."""
    language: str
    """The suffix of the file that the call names, for syntax highlighting."""


class _Option(Struct):
    """A choice that a question offers."""

    label: str
    description: str = ""


class _Question(Struct):
    """One question in the arguments of dsh's `ask_user_question` tool."""

    id: str
    question: str
    options: list[_Option] = []


class _Answer(Struct):
    """The person's answer to the question with the same `id`. `custom` is text that they typed."""

    id: str
    selected: list[str] = []
    custom: str = ""


def view_of_call(
    name: str, logged_arguments: str, result: str, cwd: str | None, *, compact: bool = True
) -> CallView:
    """Return how to display a call of the tool `name`.

    `logged_arguments` is the JSON text that the model wrote, and `result` is the text that came
    back. Paths inside `cwd` are shown relative to it. A `compact` view also shortens long paths,
    and puts a short command into the heading instead of the body.
    """
    if len(logged_arguments) >= _MAX_ARGUMENTS_LENGTH:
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
    if compact and call.kind == "command" and "description" not in call.arguments:
        is_short = "\n" not in call.body and len(call.body) <= _LONGEST_COMMAND_IN_SUBJECT
        if is_short:  # the command becomes the subject, and needs no body
            body_keys, body = (), None

    # The arguments that the body does not show go into the heading: one as its subject, and the
    # other short ones as its options.
    rest = {key: value for key, value in call.arguments.items() if key not in body_keys}
    if any(paths):
        show_path = _short_path if compact else relative_path
        path_key = call.key_of(*PATH_KEYS) or "path"
        rest[path_key] = ", ".join(show_path(path, cwd) for path in paths)
    candidates = PATH_KEYS if call.paths else (*_SUBJECT_KEYS, *rest)
    subject_key = next((key for key in candidates if isinstance(rest.get(key), str)), "")
    subject = rest[subject_key] if subject_key else ""
    short = {key: value for key, value in rest.items() if _fits_on_a_line(value)}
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
    """Return a checklist for an answer that came after its question's call had ended.

    dsh sends such an answer as a separate message, whose `text` is JSON. Return None if it is
    malformed.
    """
    try:
        return _questions(json_object(text).get("questions"), text)
    except msgspec.ValidationError:
        return None


def _body(call: ToolCall, result: str, language: str) -> tuple[tuple[str, ...], CallBody | None]:
    """Return the names of the arguments that the call's body shows, and the body or None.

    Raise msgspec.ValidationError if a todo list or a question is malformed.
    """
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


def _diff(old: str, new: str) -> Iterator[str]:
    """Yield the lines of a diff. A long run of unchanged lines is replaced by a count."""
    before = old.split("\n") if old else []
    after = new.split("\n") if new else []
    changes: list[Any] = [("replace", 0, len(before), 0, len(after))]
    if len(before) + len(after) <= _MAX_COMPARED_LINES:
        changes = SequenceMatcher(None, before, after).get_opcodes()
    for number, (change, start, end, new_start, new_end) in enumerate(changes):
        if change != "equal":
            yield from ("-" + line for line in before[start:end])
            yield from ("+" + line for line in after[new_start:new_end])
            continue
        # Keep a few unchanged lines next to each change, and count the rest.
        head = _CONTEXT_LINES if number > 0 else 0
        tail = _CONTEXT_LINES if number < len(changes) - 1 else 0
        same = [" " + line for line in before[start:end]]
        skipped = len(same) - head - tail
        if skipped > _CONTEXT_LINES:
            note = ngettext("{count:,} unchanged line", "{count:,} unchanged lines", skipped)
            same[head : head + skipped] = [f"@@ {note.format(count=skipped)} @@"]
        yield from same


def _todos(todos: list[Todo]) -> CallBody:
    """Return a todo list as a checklist. An unknown status is written after its entry."""
    entries = []
    for todo in todos:
        if todo.status in BOXES:
            entries.append(_checklist_entry(todo.status, todo.content))
        else:
            entries.append(_checklist_entry("pending", f"{todo.content} ({todo.status})"))
    return CallBody("checklist", "\n".join(entries))


def _questions(questions: object, result: str) -> CallBody:
    """Return questions as a checklist, with the answers from `result` marked as chosen."""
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
        is_chosen = answer and option.label in answer.selected
        yield _checklist_entry("chosen" if is_chosen else "offered", text)
    if answer is None:
        return
    if not answer.selected and not answer.custom:
        yield _checklist_entry("chosen", _("(skipped)"))
    labels = [option.label for option in question.options]
    for text in (*answer.selected, answer.custom):
        if text and text not in labels:
            yield _checklist_entry("chosen", text)


def _checklist_entry(box: str, text: str) -> str:
    """Put a check box before a text, and indent the text's other lines to match."""
    return BOXES[box] + text.replace("\n", "\n" + " " * len(BOXES[box]))


def _fits_on_a_line(value: object) -> bool:
    """Return whether an argument's value is simple and short enough to show in the heading."""
    if isinstance(value, str):
        return len(value) <= _LONGEST_HEADING and "\n" not in value
    if isinstance(value, list):
        return all(not isinstance(each, list) and _fits_on_a_line(each) for each in value)
    return not isinstance(value, dict)


def _short_path(path: str, cwd: str | None) -> str:
    """Make a path relative to `cwd`, and replace its first folders with "…" if it is still long."""
    path = relative_path(path, cwd)
    if len(path) <= _LONGEST_PATH:
        return path
    separator = _SEPARATOR.search(path, len(path) - _LONGEST_PATH)
    return "…" + path[separator.start() :] if separator else path
