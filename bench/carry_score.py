"""Counting what a replayed request no longer held. The recorded agent saw everything."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bench.replay import SHRUNK
from ctxtray.logs.dialect import Json

_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ && ")
_ONLY_LOOKS = re.compile(r"(cat|nl|sed -n|head|tail|rg|grep|ls|find|wc|pwd)\b")


@dataclass
class Request:
    """The messages of one request to the model."""

    tokens: int
    text: str


def strings(value: object) -> Iterator[str]:
    """Yield every string inside a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def score(turns: list[Json], requests: list[Request]) -> Counter[str]:
    """Count the losses of our requests, and of a control.

    The control is cut at the same steps, and fills the same size with the newest text.
    """
    steps = [(turn, step) for turn in turns for step in turn["steps"]]
    counts: Counter[str] = Counter()
    past = ""
    control_from = 0
    said: list[tuple[str, str]] = []
    done_in_window: set[tuple[str, str]] = set()
    for at, ((turn, step), request) in enumerate(zip(steps, requests, strict=True)):
        if step is turn["steps"][0]:
            said.append(("messages", _squeezed(turn["person"])))
            past += _squeezed(turn["person"])
        visible = _squeezed(request.text)
        expected = []
        if at > 0 and request.tokens < SHRUNK * requests[at - 1].tokens:
            control_from = max(0, len(past) - len(visible))
            counts.update(cuts=1, opening_tokens=request.tokens)
            expected = [*said, *done_in_window]
            done_in_window.clear()
        counts.update(kind for kind, _text in expected)
        quoted = {line for call in step["calls"] for line in _quoted_lines(call) if line in past}
        for who, view in (("ours", visible), ("control", past[control_from:])):
            counts[f"lines {who}"] += sum(line not in view for line in quoted)
            counts.update(f"{kind} {who}" for kind, text in expected if not _holds(view, text))
        counts.update(steps=1, tokens=request.tokens)
        done_in_window.update(_traces(step))
        calls = strings([[call["arguments"], call["result"]] for call in step["calls"]])
        past += _squeezed("".join([step["text"], *calls]))
    return counts


def report(counts: Counter[str]) -> str:
    """Return the counts as a Markdown table, with the totals below it."""
    rows = {
        "messages": f"The person's messages, of {counts['messages']} counted at the cuts",
        "prose": f"The agent's messages, of {counts['prose']}",
        "commands": f"Its commands, of {counts['commands']}",
        "lines": "Lines that a later edit quoted",
    }
    lines = ["| Missing from the request | Context Tray | Plain tail |", "|---|---|---|"]
    for kind, label in rows.items():
        lines.append(f"| {label} | {counts[f'{kind} ours']} | {counts[f'{kind} control']} |")
    names = ("steps", "cuts", "summaries", "overflows")
    totals = ", ".join(f"{counts[name]:,} {name}" for name in names)
    each = counts["tokens"] // counts["steps"]
    opening = counts["opening_tokens"] // max(1, counts["cuts"])
    sizes = f"Messages take {each:,} tokens a request, and {opening:,} after a cut."
    return "\n".join([*lines, "", f"{totals}. {sizes}"])


def _squeezed(text: str) -> str:
    return "".join(text.replace("\\n", "").replace("\\t", "").replace("\\", "").split())


def _holds(text: str, message: str) -> bool:
    """Tell whether most of a message's start is there. Masking may change a few characters."""
    pieces = [message[at : at + 20] for at in range(0, min(len(message), 1000), 20)]
    return sum(piece in text for piece in pieces) >= 0.7 * len(pieces)


def _traces(step: Json) -> Iterator[tuple[str, str]]:
    """Yield what shows that a step took place: its prose, and the start of each command."""
    prose = _squeezed(step["text"])
    if len(prose) > 40:
        yield "prose", prose
    for call in step["calls"]:
        command = _CHANGE_OF_FOLDER.sub("", str(call["arguments"].get("command", "")))
        if command and not _ONLY_LOOKS.match(command):
            yield "commands", _squeezed(command)[:20]


def _quoted_lines(call: Json) -> list[str]:
    """Return the lines that an edit must quote exactly."""
    arguments = call["arguments"]
    quoted = str(arguments.get("old_string", "")).splitlines()
    if call["name"] == "apply_patch":
        quoted = [line[1:] for line in arguments["input"].splitlines() if line[:1] in (" ", "-")]
    return [line for line in map(_squeezed, quoted) if len(line) > 20]
