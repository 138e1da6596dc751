"""What a rollover loses: recorded sessions replayed through real dsh, beside a plain tail.

FOLDER holds the recordings, as `bench.replay` describes them.
"""

import shutil
from collections import Counter
from pathlib import Path

import click

from bench.carry_score import Request, report, score
from bench.replay import WINDOW, read_recording, replay
from bench.scratch import scratch_rig
from ctxtray.logs.dialect import Json
from tests.support.harness import Rig
from tests.support.model import text_of, three_bytes_a_token


def losses(rig: Rig, path: Path, window: int) -> Counter[str]:
    """Replay one session, and count what its requests no longer held."""
    requests: list[Request] = []

    def record(request: Json) -> None:
        requests.append(Request(three_bytes_a_token(request["messages"]), text_of(request)))

    replay(rig, path, window, record)
    return score(read_recording(path), requests)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--window", default=WINDOW, show_default=True, help="The scripted model's window.")
@click.option("--keep", type=click.Path(path_type=Path), help="Copy the sessions to this folder.")
def main(folder: Path, window: int, keep: Path | None) -> None:
    paths = sorted(folder.glob("*.json.zst"))
    if not paths:
        raise click.UsageError(f"{folder} holds no *.json.zst files.")
    with scratch_rig() as rig:
        counts: Counter[str] = Counter()
        for path in paths:
            counts += losses(rig, path, window)
        counts.update(summaries=len(rig.model.summaries), overflows=len(rig.model.overflows))
        print(report(counts))
        if keep:
            shutil.copytree(rig.home.sessions, keep / rig.home.sessions.name)


if __name__ == "__main__":
    main()
