"""What masking misses among a public secret scanner's cases, and what it hits in real sessions."""

import json
import re
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click
import zstandard
from ruamel.yaml import YAML

from ctxtray.rules.masking import Masker

_TIMED_CHARACTERS = 200_000
_LEAKED_CHARACTERS = 8


class Case(NamedTuple):
    """One of the scanner's examples, and where its rule says that the secret is."""

    rule: str
    text: str
    secret: tuple[int, int]
    held_out: bool


def scanner_cases(folder: Path) -> Iterator[Case]:
    """Yield the examples of Nosey Parker's rules for secrets.

    Half of its files, chosen by their names, are held out.
    """
    for path in sorted(folder.glob("*.yml")):
        held_out = zlib.crc32(path.name.encode()) % 2 == 1
        for rule in YAML(typ="safe", pure=True).load(path)["rules"]:
            if "secret" not in rule.get("categories", ()):
                continue
            for example in rule["examples"]:
                found = _search(rule["pattern"], example)
                if not found:
                    click.echo(f"Python cannot match an example of {rule['id']}", err=True)
                    continue
                # A rule with several groups captures the user's name first, and then the password.
                secret = found.span(min(2, found.re.groups))
                yield Case(rule["id"], example, secret, held_out)


def _search(pattern: str, example: str) -> re.Match[str] | None:
    """Search with a rule's pattern, respelled for Python, which takes flags only at the start."""
    flags = "".join(re.findall(r"\(\?([a-z]+)\)", pattern))
    pattern = re.sub(r"\(\?[a-z]+\)", "", pattern).replace(r"\z", r"\Z").replace("(?<", "(?P<")
    try:
        return re.search(f"(?{flags}){pattern}" if flags else pattern, example)
    except re.error:
        return None


def leaks(case: Case) -> bool:
    """Return whether eight characters in a row of the secret, or all of it, can still be read."""
    shown = list(case.text)
    for start, end, _kind in Masker().find(case.text):
        shown[start:end] = "\0" * (end - start)
    left = "".join(shown[slice(*case.secret)])
    return max(map(len, left.split("\0"))) >= min(_LEAKED_CHARACTERS, len(left))


def session_texts(path: Path) -> Iterator[str]:
    """Yield what the person, the model and the tools said. Arguments are JSON, as in a log."""
    turns: list[dict[str, Any]] = json.loads(zstandard.decompress(path.read_bytes()))
    for turn in turns:
        yield turn["person"]
        for step in turn["steps"]:
            yield step["text"]
            for call in step["calls"]:
                yield from (json.dumps(call["arguments"]), call["result"])


def _report_leaks(cases: list[Case], show: bool) -> None:
    for title, held_out in (("tuned on", False), ("held out", True)):
        part = [case for case in cases if case.held_out == held_out]
        leaked = list(filter(leaks, part))
        click.echo(f"Cases {title}: {len(leaked)} of {len(part)} leak")
        if held_out or not show:
            continue
        for case in leaked:
            start, end = case.secret
            before = case.text[max(0, start - 50) : start]
            click.echo(f"  {case.rule}: {before!r} {case.text[start:end][:60]!r}")


def _report_hits(title: str, paths: list[Path], show: bool) -> None:
    texts = [text for path in paths for text in session_texts(path)]
    kinds: Counter[str] = Counter()
    distinct = {}
    for text in texts:
        for start, end, kind in Masker().find(text):
            kinds[kind] += 1
            distinct[text[start:end]] = (kind, text[max(0, start - 40) : start])
    click.echo(
        f"Sessions {title}: {kinds.total()} hits, {len(distinct)} distinct, "
        f"in {sum(map(len, texts)):,} characters {dict(kinds)}"
    )
    if show:
        for value, (kind, before) in distinct.items():
            click.echo(f"  {kind}: {before!r} {value[:80]!r}")


def _milliseconds(path: Path) -> float:
    text = "\n".join(session_texts(path))
    text = (text * (_TIMED_CHARACTERS // len(text) + 1))[:_TIMED_CHARACTERS]
    started = time.process_time()
    Masker(["Blue Falcon"])(text)
    return (time.process_time() - started) * 1000


@click.command()
@click.argument("rules", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sessions", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--show", is_flag=True, help="List the leaks and hits of the halves that may be tuned on."
)
@click.option(
    "--show-held-out", is_flag=True, help="List the hits in the other sessions too, to label them."
)
def main(rules: Path, sessions: Path, show: bool, show_held_out: bool) -> None:
    """Measure masking.

    RULES is Nosey Parker's folder of built-in rules. SESSIONS holds recorded sessions as
    *.json.zst.
    """
    _report_leaks(list(scanner_cases(rules)), show)
    paths = sorted(sessions.glob("*.json.zst"))
    _report_hits("tuned on", paths[::2], show)
    _report_hits("held out", paths[1::2], show_held_out)
    times = sorted(map(_milliseconds, paths))
    click.echo(
        f"CPU time for {_TIMED_CHARACTERS:,} characters: "
        f"median {median(times):.0f} ms, most {times[-1]:.0f} ms"
    )


if __name__ == "__main__":
    main()
