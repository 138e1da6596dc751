"""Turns a tool call into an entry of the journal.

A call that only reads or searches becomes a `Lookup`, and shares a line with its neighbours. Any
other becomes a `Call` with its own line. A call that may have acted outside the project, such as
`git push`, is marked as more important, since an agent that forgets it would repeat it.
"""

import re

from ctxtray.logs import calls
from ctxtray.logs.calls import Outcome, ToolCall
from ctxtray.logs.wire import compact_json
from ctxtray.rules.carry.entries import CALL, CALL_WITH_EFFECT, Call, Lookup
from ctxtray.rules.carry.excerpts import Excerpt, without_private_keys

_MAX_PATHS = 20

# Lengths, in characters.
_LONGEST_PATH = 1000
_LONGEST_TEXT = 400  # of a command or of arguments
_LONGEST_OUTPUT = 200
_LONGEST_TOPIC = 120
_LONGEST_LOOKING_COMMAND = 2000
_SEARCHED_COMMAND_LENGTH = 10_000

_PAST_TENSES = {"write": "wrote", "edit": "edited", "patch": "patched"}
# The harmless parts of a command: 'a > b', "a; b" with no `…` or $(…) in it, 2>&1 and 2>/dev/null.
_HARMLESS = re.compile(r"""'[^']*'|"(?:[^"\\`$]|\\.|\$(?!\())*"|2>&1|2>\s*/dev/null""")
_NEXT_COMMAND = re.compile(r"[;&|\n]+")
# A program that only shows or searches files, unless `_MAY_WRITE` matches too.
_LOOKING_COMMAND = re.compile(
    r"\s*(?:cd|cat|nl|sed -n|head|tail|rg|grep|ls|find|wc|pwd|Get-Content|Get-ChildItem)(?:\s|$)"
)
# A redirection, a nested command, or an option with which find, sed or rg changes or runs things.
_MAY_WRITE = re.compile(r"[>`]|[$<]\(|\s-(?:exec|ok|delete|fprint|i\b|-pre\b|-in-place)")
# A word that suggests an effect beyond the project, as in "git push" or "npm publish".
_OUTSIDE_COMMAND = re.compile(
    r"(?<![\w.-])(?:push|publish|deploy|release|upload|gh|glab|curl|wget|ssh|scp|rsync|mail|"
    r"sendmail|kubectl|helm|terraform|aws|az|gcloud|psql|mysql|sudo|systemctl|Invoke-\w+)\b"
)
# The name of a tool that only reads, such as "mcp__github__get_issue" or "job_list".
_READING_NAME = re.compile(r"(?:^|__)(?:get|list|read|search|find|fetch)(?:_|$)|_(?:list|read)$")


def as_lookup(seq: int, call: ToolCall, outcome: Outcome, cwd: str | None) -> Lookup | None:
    """Return the call as a `Lookup` if it only read or searched, and otherwise None."""
    if outcome.status == "refused":
        return None
    failed = outcome.status == "failed"
    if call.kind == "read" and call.paths:
        path = calls.absolute_path(call.paths[0][:_LONGEST_PATH], cwd)
        return Lookup(seq, "read", Excerpt.of(path, _LONGEST_PATH), is_path=True, failed=failed)
    if call.kind in ("search", "lookup"):
        topic = Excerpt.of(call.topic, _LONGEST_TOPIC)
        return Lookup(seq, call.name, topic, is_path=False, failed=failed)
    if call.kind == "command" and _only_looks(call.body):
        command = Excerpt.of(_command(call, cwd), _LONGEST_TOPIC)
        return Lookup(seq, "ran", command, is_path=False, failed=failed)
    return None


def as_call(seq: int, call: ToolCall, outcome: Outcome, cwd: str | None) -> Call:
    """Return the entry of a call that gets a line of its own."""
    paths = tuple(calls.absolute_path(path[:_LONGEST_PATH], cwd) for path in call.paths)
    must_not_repeat = outcome.status == "refused" or _reaches_outside(call, paths, cwd)
    entry = Call(seq, CALL_WITH_EFFECT if must_not_repeat else CALL, call.name[:_LONGEST_TOPIC])

    if call.kind in ("command", "code") and call.body:
        entry.command = Excerpt.of(_command(call, cwd), _LONGEST_TEXT)
        if outcome.status != "refused":
            entry.verb = "ran" if call.kind == "command" else "ran code"
    elif paths:
        entry.paths = paths[:_MAX_PATHS]
        if len(paths) > _MAX_PATHS:
            entry.paths += (f"and {len(paths) - _MAX_PATHS:,} more",)
        if outcome.status == "ok":
            entry.verb = _PAST_TENSES[call.kind]
            entry.old, entry.new = _change(call)
    elif call.kind == "todos" and outcome.status == "ok":
        entry.verb = "wrote the todo list"
    elif call.name == calls.NOTES_TOOL:  # the notes themselves stand above the journal
        entry.arguments = Excerpt.of(call.text_of("action"), _LONGEST_TOPIC)
    else:
        entry.arguments = Excerpt.of(_arguments(call), _LONGEST_TEXT)

    if outcome.status == "refused":
        entry.ending = "the person refused it"
    elif outcome.status == "failed":
        entry.ending = outcome.cause or "failed"
        entry.output = _output(entry, outcome)
    elif not _is_shown_as_state(call):
        entry.ending = outcome.cause
        entry.output = _output(entry, outcome)
    return entry


def _is_shown_as_state(call: ToolCall) -> bool:
    """Tell whether the anchor gives a call's result elsewhere, as it does a changed file."""
    return bool(call.paths) or call.kind in ("todos", "skill") or call.name == calls.NOTES_TOOL


def _output(entry: Call, outcome: Outcome) -> Excerpt | None:
    output = outcome.output.strip()
    if not output:
        return None
    if entry.command:  # a command's verdict comes last
        return Excerpt.of(output, start_length=0, end_length=_LONGEST_OUTPUT)
    return Excerpt.of(output, start_length=_LONGEST_OUTPUT)


def _command(call: ToolCall, cwd: str | None) -> str:
    """Return a command line without a leading `cd` to the working directory."""
    return call.body.strip().removeprefix(f"cd {cwd} && ")


def _arguments(call: ToolCall) -> str:
    """Return the arguments as JSON, or only what names the call if the rest is told elsewhere."""
    if call.kind in ("plan", "skill", "subagent"):
        return call.topic or call.body
    return compact_json(call.arguments) if call.arguments else ""


def _only_looks(command: str) -> bool:
    """Tell whether each program in a command line only shows or searches files."""
    if len(command) > _LONGEST_LOOKING_COMMAND:
        return False
    bare = _HARMLESS.sub(" ", command).strip()
    if _MAY_WRITE.search(bare):
        return False
    return all(_LOOKING_COMMAND.match(part) for part in _NEXT_COMMAND.split(bare))


def _reaches_outside(call: ToolCall, paths: tuple[str, ...], cwd: str | None) -> bool:
    """Tell whether a call may have had an effect that the project's files do not show."""
    if call.kind == "command":
        return _OUTSIDE_COMMAND.search(call.body, 0, _SEARCHED_COMMAND_LENGTH) is not None
    if call.changes_files:
        # `relative_path` leaves a path unchanged if it is outside `cwd`.
        return any(calls.relative_path(path, cwd) == path for path in paths)
    if call.kind == "other":  # a tool that we do not know, such as an MCP server's
        return call.name not in calls.OWN_TOOLS and not _READING_NAME.search(call.name)
    return call.kind in ("subagent", "message")


def _change(call: ToolCall) -> tuple[Excerpt | None, Excerpt | None]:
    """Return the lines that an edit or a patch took out, and those that it put in, if any."""
    if call.kind == "write":
        return None, None
    lines = without_private_keys(call.body).splitlines()
    if call.kind == "patch":
        old = [line[1:] for line in lines if line.startswith("-")]
        new = [line[1:] for line in lines if line.startswith("+")]
    else:
        old_lines = without_private_keys(call.text_of(*calls.OLD_TEXT_KEYS)).splitlines()
        unchanged = set(old_lines) & set(lines)
        old = [line for line in old_lines if line not in unchanged]
        new = [line for line in lines if line not in unchanged]
    removed = "\n".join(old).strip()
    added = "\n".join(new).strip()
    return (
        Excerpt.of(removed, _LONGEST_TOPIC) if removed else None,
        Excerpt.of(added, _LONGEST_OUTPUT) if added else None,
    )
