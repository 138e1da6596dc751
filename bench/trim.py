"""Measure what the default trim frees in real sessions, and whether it takes any newest copy.

FOLDER is as for `bench.carry`. Each session is measured at its end, as one window, by dsh's meter.
"""

import json
from pathlib import Path

import click
import zstandard

from ctxtray.logs import events as ev
from ctxtray.logs.dialect import Json
from ctxtray.logs.wire import compact_json
from ctxtray.rules.policy import trim
from ctxtray.rules.session import fold
from ctxtray.rules.session.state import Session


def fold_session(turns: list[Json]) -> tuple[Session, dict[int, Json]]:
    """Return the session, and the recorded call behind each result by its seq."""
    session = Session("replay", 4)
    calls = {}

    def add(role: ev.Role, *blocks: ev.Block, call_id: str = "", is_error: bool = False) -> None:
        fold.apply(
            session,
            ev.Message(session.next_seq, 0, role, blocks, None, call_id=call_id, is_error=is_error),
        )

    for turn in turns:
        add("person", ev.Block("text", turn["person"]))
        for step in turn["steps"]:
            made = {str(number): call for number, call in enumerate(step["calls"])}
            blocks = [
                ev.Block("tool-call", "", n, c["name"], compact_json(c["arguments"]))
                for n, c in made.items()
            ]
            add("assistant", ev.Block("text", step["text"]), *blocks)
            for call_id, call in made.items():
                calls[session.next_seq] = call
                add(
                    "tool",
                    ev.Block("text", call["result"]),
                    call_id=call_id,
                    is_error=call["error"],
                )
    return session, calls


def has_newer_copy(seq: int, calls: dict[int, Json], taken: set[int]) -> bool:
    """Return whether a newer copy stays, judged by the arguments and not by the measured rule."""

    def lines(call: Json) -> set[int]:
        first = call["arguments"].get("offset") or 1
        return set(range(first, min(first + (call["arguments"].get("limit") or 10**5), 10**5)))

    old = calls[seq]
    kept = [
        call
        for later, call in calls.items()
        if later > seq and later not in taken and not call["error"]
    ]
    if old["name"] != "read":
        fields = ("command", "workdir") if old["name"] == "bash" else old["arguments"]
        alike = (call["arguments"] for call in kept if call["name"] == old["name"])
        return any(
            all(other.get(name) == old["arguments"].get(name) for name in fields) for other in alike
        )
    path = old["arguments"]["file_path"]
    copies = [
        call
        for call in kept
        if call["name"] in ("read", "write") and call["arguments"]["file_path"] == path
    ]
    return lines(old) <= set().union(*map(lines, copies))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    paths = sorted(folder.glob("*.json.zst"))
    if not paths:
        raise click.UsageError(f"{folder} holds no *.json.zst files.")
    rows = {}
    for path in paths:
        session, calls = fold_session(json.loads(zstandard.decompress(path.read_bytes())))
        groups = trim.outdated(session)
        taken = {seq for group in groups for seq in group.seqs}
        lost = sum(not has_newer_copy(seq, calls, taken) for seq in taken)
        rows[path.name.partition(".")[0]] = (
            session.surface_tokens,
            len(taken),
            sum(g.tokens for g in groups),
            lost,
        )
    rows["All"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    print("| Session | Tokens | Results trimmed | Their tokens | Newest copies taken |")
    print("|---|---|---|---|---|")
    for name, (tokens, results, freed, lost) in rows.items():
        print(f"| {name} | {tokens:,} | {results} | {freed:,} ({freed / tokens:.1%}) | {lost} |")


if __name__ == "__main__":
    main()
