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
    """The examples of Nosey Parker's rules for secrets. Half of its files, chosen by their names, are held out."""
    for path in sorted(folder.glob("*.yml")):
        for rule in YAML(typ="safe", pure=True).load(path)["rules"]:
            if "secret" not in rule.get("categories", ()):
                continue
            for example in rule["examples"]:
                if found := _search(rule["pattern"], example):
                    # A rule with several groups captures the user's name first, and then the password.
                    secret = found.span(min(2, found.re.groups))
                    yield Case(rule["id"], example, secret, zlib.crc32(path.name.encode()) % 2 == 1)
                else:
                    click.echo(
                        f"Left out, since Python cannot match it: an example of {rule['id']}",
                        err=True,
                    )


def _search(pattern: str, example: str) -> re.Match[str] | None:
    """Python takes flags only at a pattern's start."""
    flags = "".join(re.findall(r"\(\?([a-z]+)\)", pattern))
    pattern = re.sub(r"\(\?[a-z]+\)", "", pattern).replace(r"\z", r"\Z").replace("(?<", "(?P<")
    try:
        return re.search(f"(?{flags}){pattern}" if flags else pattern, example)
    except re.error:
        return None


def leaks(case: Case) -> bool:
    """Whether eight characters of the secret in a row, or all of a shorter one, can still be read."""
    shown = list(case.text)
    for start, end, _kind in Masker().find(case.text):
        shown[start:end] = "\0" * (end - start)
    left = "".join(shown[slice(*case.secret)])
    return max(map(len, left.split("\0"))) >= min(_LEAKED_CHARACTERS, len(left))


def session_texts(path: Path) -> Iterator[str]:
    """What the person, the model and the tools said. Arguments are JSON, as they are in a log."""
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
        for case in leaked if show and not held_out else ():
            start, end = case.secret
            click.echo(
                f"  {case.rule}: {case.text[max(0, start - 50) : start]!r} {case.text[start:end][:60]!r}"
            )


def _report_hits(title: str, paths: list[Path], show: bool) -> None:
    texts = [text for path in paths for text in session_texts(path)]
    hits = [(text, *place) for text in texts for place in Masker().find(text)]
    distinct = {
        text[start:end]: (kind, text[max(0, start - 40) : start]) for text, start, end, kind in hits
    }
    kinds = dict(Counter(kind for *_place, kind in hits))
    size = sum(map(len, texts))
    click.echo(
        f"Sessions {title}: {len(hits)} hits, {len(distinct)} distinct, in {size:,} characters {kinds}"
    )
    for value, (kind, before) in distinct.items() if show else ():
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
    """RULES is Nosey Parker's folder of built-in rules; SESSIONS holds recorded sessions as *.json.zst."""
    _report_leaks(list(scanner_cases(rules)), show)
    paths = sorted(sessions.glob("*.json.zst"))
    _report_hits("tuned on", paths[::2], show)
    _report_hits("held out", paths[1::2], show_held_out)
    times = sorted(map(_milliseconds, paths))
    click.echo(
        f"CPU time for {_TIMED_CHARACTERS:,} characters: median {median(times):.0f} ms, most {times[-1]:.0f} ms"
    )


if __name__ == "__main__":
    main()
