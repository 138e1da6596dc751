"""What a rollover loses: real sessions replayed through real dsh, beside a plain tail of the same size.

FOLDER holds one zstd-compressed JSON file for each session: a list of turns, each with `person` and `steps`. A step has
`text` and `calls`, and a call has `name`, `arguments`, `result` and `error`. Nothing in them is run.
"""

import json
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
import zstandard

from bench.carry_score import Request, report, score
from bench.scratch import scratch_rig
from ctxtray.demo.model import Reply
from ctxtray.logs.dialect import Json
from tests.support.harness import Rig
from tests.support.model import text_of, three_bytes_a_token

_REAL_TOOLS = ("tool-fs", "tool-fs-search", "tool-bash", "tool-pwsh")
_RESERVE = 8000


def replay(rig: Rig, path: Path, window: int) -> Counter[str]:
    turns, name = json.loads(zstandard.decompress(path.read_bytes())), path.name.partition(".")[0]
    calls = [call for turn in turns for step in turn["steps"] for call in step["calls"]]
    for number, call in enumerate(calls):
        call["arguments"] |= {} if call["name"] == "todo_write" else {"n": number}
    results = rig.work.parent / "results.json"
    results.write_text(json.dumps(calls))
    plugin = Path(__file__).with_name("plugins") / "recorded_tools.mjs"
    tools = {
        "insert": [{"id": "recorded", "name": str(plugin), "config": {"results": str(results)}}]
    }
    dsh = rig.start(
        window=window,
        reserve=_RESERVE,
        rows=[*({"id": r, "disabled": True} for r in _REAL_TOOLS), tools],
    )
    requests: list[Request] = []

    def recorded(step: Json) -> Callable[[Json], Reply]:
        def reply(request: Json) -> Reply:
            requests.append(Request(three_bytes_a_token(request["messages"]), text_of(request)))
            rig.model.steps.clear()
            return Reply(
                step["text"], calls=[(call["name"], call["arguments"]) for call in step["calls"]]
            )

        return reply

    session = dsh.new(name)
    for turn in turns:
        rig.model.script(*map(recorded, turn["steps"]))
        if (ending := session.say(turn["person"])) != "completed" or rig.model.replies:
            raise click.ClickException(f"{name}: a turn ended as {ending}.")
    dsh.close()
    return score(turns, requests)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--window", default=100_000, show_default=True, help="The scripted model's window.")
@click.option(
    "--keep",
    type=click.Path(path_type=Path),
    help="Copy the dsh home to this new folder, for the viewer.",
)
def main(folder: Path, window: int, keep: Path | None) -> None:
    if not (paths := sorted(folder.glob("*.json.zst"))):
        raise click.UsageError(f"{folder} holds no *.json.zst files.")
    with scratch_rig() as rig:
        counts = sum((replay(rig, path, window) for path in paths), Counter())
        counts.update(summaries=len(rig.model.summaries), overflows=len(rig.model.overflows))
        print(report(counts))
        if keep:
            shutil.copytree(rig.home.sessions, keep / rig.home.sessions.name)


if __name__ == "__main__":
    main()
