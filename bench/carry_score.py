"""Counting what a replayed agent went on to use and its request no longer held. The recorded agent saw everything."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ctxtray.logs.dialect import Json

_NAME = re.compile(
    r"[\w-]+\.(?:go|ts|md|json|ya?ml|toml|sh|py)\b"
    r"|\b[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+\b"
    r"|\b[A-Za-z]+(?:_[A-Za-z0-9]+)+\b"
)
_SHRUNK = 0.85  # a request this much smaller than the one before follows a cut


@dataclass
class Request:
    """The messages of one request to the model."""

    tokens: int
    text: str


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def score(turns: list[Json], requests: list[Request]) -> Counter[str]:
    """The control is cut at the same steps, and fills the same number of characters with the newest text."""
    steps = [(turn, step) for turn in turns for step in turn["steps"]]
    counts: Counter[str] = Counter()
    past, said, control_from = "", [], 0
    for at, ((turn, step), request) in enumerate(zip(steps, requests, strict=True)):
        if step is turn["steps"][0]:
            said.append(_squeezed(turn["person"]))
            past += said[-1]
        visible = _squeezed(request.text)
        cut = at > 0 and request.tokens < _SHRUNK * requests[at - 1].tokens
        if cut:
            control_from = max(0, len(past) - len(visible))
            counts.update(cuts=1, opening_tokens=request.tokens)
        needs = {need for call in step["calls"] for need in _needs(call)}
        for who, text in (("ours", visible), ("control", past[control_from:])):
            for kind, need in needs:
                counts[f"{kind} {who}"] += need in past and need not in text
            if cut:
                counts[f"messages {who}"] += sum(not _holds(text, message) for message in said)
        counts.update(steps=1, tokens=request.tokens, messages=len(said) * cut)
        calls = strings([[call["arguments"], call["result"]] for call in step["calls"]])
        past += _squeezed("".join([step["text"], *calls]))
    return counts


def report(counts: Counter[str]) -> str:
    rows = {
        "messages": f"The person's messages, of {counts['messages']} counted at the cuts",
        "names": "Names that a later call used",
        "lines": "Lines that a later edit quoted",
    }
    lines = ["| Missing from the request | Context Tray | Plain tail |", "|---|---|---|"]
    lines += [
        f"| {label} | {counts[f'{kind} ours']} | {counts[f'{kind} control']} |"
        for kind, label in rows.items()
    ]
    totals = ", ".join(
        f"{counts[name]:,} {name}" for name in ("steps", "cuts", "summaries", "overflows")
    )
    each, opening = (
        counts["tokens"] // counts["steps"],
        counts["opening_tokens"] // max(1, counts["cuts"]),
    )
    return "\n".join(
        [
            *lines,
            "",
            f"{totals}. Messages take {each:,} tokens a request, and {opening:,} after a cut.",
        ]
    )


def _squeezed(text: str) -> str:
    return "".join(text.replace("\\n", "").replace("\\t", "").replace("\\", "").split())


def _holds(text: str, message: str) -> bool:
    """Most of its first 1,000 characters, since masking changes a few and a long paste may be shortened."""
    pieces = [message[at : at + 20] for at in range(0, min(len(message), 1000), 20)]
    return sum(piece in text for piece in pieces) >= 0.7 * len(pieces)


def _needs(call: Json) -> Iterator[tuple[str, str]]:
    """The names in a call, and the lines that an edit must quote exactly."""
    arguments = call["arguments"]
    yield from (
        ("names", name)
        for text in strings(arguments)
        for name in _NAME.findall(text)
        if len(name) > 5
    )
    quoted = str(arguments.get("old_string", "")).splitlines()
    if call["name"] == "apply_patch":
        quoted = [line[1:] for line in arguments["input"].splitlines() if line[:1] in (" ", "-")]
    yield from (("lines", line) for line in map(_squeezed, quoted) if len(line) > 20)
