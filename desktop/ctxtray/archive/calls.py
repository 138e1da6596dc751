"""Deciding how to display a tool call, for the viewer and the export.

A call is shown as a one-line heading and an optional body. For example, an `edit` has the file's
path as its heading and a diff as its body. A body can also be code, a checklist or Markdown.

If the arguments do not have the expected shape, there is no body, and the caller shows them as they
were logged.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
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
_PATH_SEPARATOR = re.compile(r"[/\\]")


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

    subject: str = ""
    """What the call is about, such as a path or a short command."""
    options: str = ""
    """The other short arguments, as in `offset=10  limit=50`."""
    body: CallBody | None = None
    complete: bool = False
    """The arguments have the expected shape, and the subject, options and body show them all."""
    language: str = ""
    """The suffix of the file that the call names, for syntax highlighting."""


class _Option(Struct):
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
        return CallView()
    call = read_call(name, logged_arguments)
    needs_body = call.kind in _KINDS_WITH_BODY
    if not call.arguments:
        is_empty = logged_arguments.strip() in ("", "{}")
        return CallView(complete=is_empty and not needs_body)

    paths = call.paths or [call.text_of(*PATH_KEYS)]
    language = PureWindowsPath(paths[0]).suffix[1:]  # it splits at both / and \ on any system
    body = None if compact and _is_short_command(call) else _body(call, result, language)

    # The arguments that the body does not show go into the heading.
    body_keys = _body_keys(call) if body else ()
    others = {key: value for key, value in call.arguments.items() if key not in body_keys}
    if any(paths):
        show_path = _short_path if compact else relative_path
        path_key = call.key_of(*PATH_KEYS) or "path"
        others[path_key] = ", ".join(show_path(path, cwd) for path in paths)
    subject, options = _heading(call, others)

    lacks_body = needs_body and body is None
    is_too_long = len(subject + options) > _LONGEST_HEADING
    complete = all(map(_fits_on_a_line, others.values())) and not (lacks_body or is_too_long)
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


def _is_short_command(call: ToolCall) -> bool:
    """Return whether the call is a command that can be its own subject, and needs no body."""
    if call.kind != "command" or "description" in call.arguments:
        return False
    return "\n" not in call.body and len(call.body) <= _LONGEST_COMMAND_IN_SUBJECT


def _heading(call: ToolCall, arguments: dict[str, Any]) -> tuple[str, str]:
    """Return one of the `arguments` as the subject, and the other short ones as the options."""
    # A call that works on files is about them. For any other, any text will do as a last resort.
    candidates = PATH_KEYS if call.paths else (*_SUBJECT_KEYS, *arguments)
    subject_key = next((key for key in candidates if isinstance(arguments.get(key), str)), "")
    subject = arguments[subject_key] if subject_key else ""
    options = [
        f"{key}={value}"
        for key, value in arguments.items()
        if key != subject_key and value is not False and _fits_on_a_line(value)
    ]
    return subject, "  ".join(options)


def _body(call: ToolCall, result: str, language: str) -> CallBody | None:
    """Return the call's body, or None if it has none or its arguments are malformed."""
    with suppress(msgspec.ValidationError):
        if call.kind == "todos":
            return _todos(msgspec.convert(call.arguments.get("todos"), list[Todo]))
        if call.kind == "question":
            return _questions(call.arguments.get("questions"), result)
    if call.body_key is None:
        return None
    match call.kind:
        case "edit" if call.key_of(*OLD_TEXT_KEYS):
            diff = "\n".join(_diff(call.text_of(*OLD_TEXT_KEYS), call.body))
            return CallBody("diff", diff, language)
        case "patch" if call.paths:
            return CallBody("diff", call.body, language)
        case "write":
            return CallBody("code", call.body, language)
        case "command":
            return CallBody("code", call.body, language=call.name)
        case "code":
            return CallBody("code", call.body, language="typescript")
        case "plan" | "subagent" | "message":
            return CallBody("markdown", call.body)
    return None


def _body_keys(call: ToolCall) -> tuple[str | None, ...]:
    """Return the names of the arguments that the call's body shows."""
    by_kind = {"todos": ("todos",), "question": ("questions",), "edit": OLD_TEXT_KEYS}
    return (call.body_key, *by_kind.get(call.kind, ()))


def _diff(old: str, new: str) -> Iterator[str]:
    """Yield the lines of a diff, which begin with "-", "+" or, if unchanged, a space."""
    old_lines = old.split("\n") if old else []
    new_lines = new.split("\n") if new else []
    runs: list[Any] = [("replace", 0, len(old_lines), 0, len(new_lines))]
    if len(old_lines) + len(new_lines) <= _MAX_COMPARED_LINES:
        runs = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    for index, (change, old_start, old_end, new_start, new_end) in enumerate(runs):
        if change == "equal":
            same = [" " + line for line in old_lines[old_start:old_end]]
            yield from _near_changes(same, is_first=index == 0, is_last=index == len(runs) - 1)
        else:
            yield from ("-" + line for line in old_lines[old_start:old_end])
            yield from ("+" + line for line in new_lines[new_start:new_end])


def _near_changes(same: list[str], *, is_first: bool, is_last: bool) -> list[str]:
    """Shorten a run of unchanged lines to those next to a change, and a count of the others."""
    after_change = [] if is_first else same[:_CONTEXT_LINES]
    before_change = [] if is_last else same[-_CONTEXT_LINES:]
    skipped = len(same) - len(after_change) - len(before_change)
    if skipped <= _CONTEXT_LINES:  # too few to be worth a note
        return same
    note = ngettext("{count:,} unchanged line", "{count:,} unchanged lines", skipped)
    return [*after_change, f"@@ {note.format(count=skipped)} @@", *before_change]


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
    separator = _PATH_SEPARATOR.search(path, len(path) - _LONGEST_PATH)
    return "…" + path[separator.start() :] if separator else path
