"""Playing a recorded session through real dsh. Nothing in it is run.

A recording is a zstd-compressed JSON list of turns, each with `person` and `steps`. A step has
`text` and `calls`, and a call has `name`, `arguments`, `result` and `error`.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import zstandard

from ctxtray.demo.model import Reply
from ctxtray.logs.dialect import Json
from tests.support.harness import Rig

WINDOW = 100_000
RESERVE = 8000
SHRUNK = 0.85  # a request this much smaller than the one before follows a cut

_REAL_TOOLS = ("tool-fs", "tool-fs-search", "tool-bash", "tool-pwsh")
_PLUGIN = Path(__file__).with_name("plugins") / "recorded_tools.mjs"


def read_recording(path: Path) -> list[Json]:
    """Return a recording's turns."""
    turns: list[Json] = json.loads(zstandard.decompress(path.read_bytes()))
    return turns


def replay(rig: Rig, path: Path, window: int, on_request: Callable[[Json], None]) -> None:
    """Have the scripted model repeat each step, and pass each request to `on_request` first."""
    turns = read_recording(path)
    calls = [call for turn in turns for step in turn["steps"] for call in step["calls"]]
    for number, call in enumerate(calls):
        if call["name"] != "todo_write":
            call["arguments"]["n"] = number  # tells the plugin which result to return
    results = rig.work.parent / "results.json"
    results.write_text(json.dumps(calls))
    rows: list[Json] = [{"id": row, "disabled": True} for row in _REAL_TOOLS]
    tools = {"id": "recorded", "name": str(_PLUGIN), "config": {"results": str(results)}}
    dsh = rig.start(window=window, reserve=RESERVE, rows=[*rows, {"insert": [tools]}])

    def repeat(step: Json, request: Json) -> Reply:
        on_request(request)
        rig.model.steps.clear()
        made = [(call["name"], call["arguments"]) for call in step["calls"]]
        return Reply(step["text"], calls=made)

    name = path.name.partition(".")[0]
    session = dsh.new(name)
    for turn in turns:
        rig.model.script(*(partial(repeat, step) for step in turn["steps"]))
        ending = session.say(turn["person"])
        if ending != "completed" or rig.model.replies:
            raise click.ClickException(f"{name}: a turn ended as {ending}.")
    dsh.close()
