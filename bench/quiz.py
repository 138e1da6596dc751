"""Writes the texts from which models make, answer and mark a quiz on a session's cuts.

For cut N of each RECORDING, a folder in OUT gets these files.

\b
ours-N.txt           the request after our cut
notes-prompt-N.txt   the request in which the agent was asked for its notes
head-N.txt           what dsh would summarise there, after its last summary
tail-N.txt           what dsh would keep beside its summary
history-N.txt        all that came before that tail
later-N.txt          the steps that followed

Put a model's notes in notes-N.md, and run this again: they are saved when the agent is asked for
them. A cut's files are final once all earlier cuts have their notes.
"""

import json
from pathlib import Path

import click

from bench.carry_score import strings
from bench.replay import RESERVE, SHRUNK, WINDOW, read_recording, replay
from bench.scratch import scratch_rig
from ctxtray.logs.dialect import Json
from ctxtray.notes.notebook import DEFAULT_TITLE, Notebook
from ctxtray.settings import Settings
from tests.support.model import three_bytes_a_token

_DSH_TAIL = int(0.16 * (WINDOW - RESERVE) * 4)  # characters: dsh's share, at four to a token
_LATER_STEPS = 45


class Observer:
    """Watches a replay's requests, saves the notes, and writes what our cuts leave in view."""

    def __init__(self, folder: Path, notebook: Notebook) -> None:
        self.cut_steps: list[int] = []
        self._folder = folder
        self._notebook = notebook
        self._sizes: list[int] = []

    def __call__(self, request: Json) -> None:
        messages = request["messages"]
        size = three_bytes_a_token(messages)
        number = len(self.cut_steps) + 1
        if self._sizes and size < SHRUNK * self._sizes[-1]:
            self.cut_steps.append(len(self._sizes))
            _write(self._folder / f"ours-{number}.txt", list(map(_message_text, messages)))
        elif "- Findings:" in _message_text(messages[-1]):
            _write(self._folder / f"notes-prompt-{number}.txt", list(map(_message_text, messages)))
            notes = self._folder / f"notes-{number}.md"
            if notes.exists():
                self._notebook.write(DEFAULT_TITLE, notes.read_text("utf-8"), append=False)
        self._sizes.append(size)


def write_dsh_side(folder: Path, turns: list[Json], cut_steps: list[int]) -> None:
    """Split the recording at the same steps as dsh's own compaction would."""
    steps = [_step_text(turn, step) for turn in turns for step in turn["steps"]]
    summarised = 0
    for number, cut in enumerate(cut_steps, 1):
        tail = cut
        while tail > summarised and sum(map(len, steps[tail:cut])) < _DSH_TAIL:
            tail -= 1
        prompt = steps[cut].partition("=== assistant ===")[0]  # if the cut opens a turn
        _write(folder / f"head-{number}.txt", steps[summarised:tail])
        _write(folder / f"tail-{number}.txt", [*steps[tail:cut], prompt])
        _write(folder / f"history-{number}.txt", steps[:tail])
        _write(folder / f"later-{number}.txt", [s[:2000] for s in steps[cut : cut + _LATER_STEPS]])
        summarised = tail


def _step_text(turn: Json, step: Json) -> str:
    lines = ["=== user ===", turn["person"]] if step is turn["steps"][0] else []
    lines += ["=== assistant ===", step["text"]]
    for call in step["calls"]:
        lines += [_call_text(call["name"], call["arguments"]), "[result]", call["result"]]
    return "\n".join(lines)


def _message_text(message: Json) -> str:
    lines = [f"=== {message['role']} ==="]
    for block in message["content"]:
        if block["type"] == "tool_use":
            lines.append(_call_text(block["name"], block["input"]))
        elif block["type"] == "tool_result":
            lines += ["[result]", *(text for text in strings(block["content"]) if text != "text")]
        else:
            lines.append(block.get("text", ""))
    return "\n".join(lines)


def _call_text(name: str, arguments: Json) -> str:
    return f"[call {name}] {json.dumps(arguments, ensure_ascii=False)}"


def _write(path: Path, texts: list[str]) -> None:
    path.write_text("\n".join(texts), "utf-8")


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("recordings", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(out: Path, recordings: tuple[Path, ...]) -> None:
    for path in recordings:
        name = path.name.partition(".")[0]
        folder = out / name
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_rig() as rig:
            observer = Observer(folder, Notebook(rig.home, Settings(), name))
            replay(rig, path, WINDOW, observer)
        write_dsh_side(folder, read_recording(path), observer.cut_steps)
        print(f"{name}: cuts before steps {observer.cut_steps}", flush=True)


if __name__ == "__main__":
    main()
