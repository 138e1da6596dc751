"""What Context Tray costs and saves in real dsh: a step, a click, recall, and a long task."""

import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import click
import psutil

from bench.measure import MIB
from bench.scratch import flavour_option, p95, scratch_rig
from bench.story import STEPS_PER_TURN, Story, frame
from ctxtray.archive.catalog import pick
from ctxtray.commands import client
from ctxtray.demo.model import Reply
from ctxtray.settings import Settings
from tests.support import long_task
from tests.support.harness import FLAVOURS, Rig

_TURNS, _STEPS_IN_TURN = 10, 15
_CLICKS = 60
_QUERIES = (
    "decision counter loop",
    "what did we decide about retries after a socket timeout",
    "发票导入失败",
    "return self value error",
)


class Stepper:
    """One dsh, whose steps are timed from a reply of the model to the next request."""

    def __init__(self, rig: Rig, flavour: str, earlier_steps: int) -> None:
        self._rig = rig
        self._hooks = rig.work.parent / "hooks.txt"
        self.step_ms: list[float] = []
        plugin = Path(__file__).with_name("plugins") / "stopwatch.mjs"
        rows = [
            {
                "insert": [
                    {"id": "stopwatch", "name": str(plugin), "config": {"output": str(self._hooks)}}
                ]
            }
        ]
        if earlier_steps:
            write_history(rig, earlier_steps)
        rig.model.count_tokens = lambda _parts: 50_000  # counting would take longer than the step
        dsh = rig.start(flavour, window=10_000_000, rows=rows)
        self._session = dsh.resume() if earlier_steps else dsh.new()
        self._session.say("Warm up")
        self._hooks.unlink()

    def turn(self, texts: list[str]) -> None:
        times: list[float] = []

        def timing(reply: Reply) -> Callable[[object], Reply]:
            return lambda _request: times.append(time.perf_counter()) or reply

        self._rig.model.script(*(timing(self._rig.reads(text)) for text in texts))
        if (ending := self._session.say("Read on")) != "completed":
            raise click.ClickException(f"The turn ended as {ending}.")
        self._rig.model.steps.clear()
        self.step_ms += [1000 * (later - earlier) for earlier, later in pairwise(times)]

    @property
    def hook_ms(self) -> list[float]:
        return [float(line) for line in self._hooks.read_text().split()]

    @property
    def engine_mib(self) -> float:
        return engine_mib(self._rig)


def engine_mib(rig: Rig) -> float:
    return psutil.Process(rig.engines()[0].pid).memory_info().rss / MIB


def write_history(rig: Rig, steps: int, *, leave_full: bool = False) -> None:
    """Write a session of this many steps, which ends on a fresh window or on a full one."""
    path = (
        rig.home.sessions / f"-{str(rig.work).replace('/', '-')}--" / "s1" / "session.v4.jsonl.zstd"
    )
    path.parent.mkdir(parents=True)
    header = {"type": "session", "version": 4, "id": "s1", "createdAt": 1, "cwd": str(rig.work)}
    with path.open("wb") as file:
        file.write(frame([header | {"isSeeded": False, "delegationDepth": 0}]))
        story = Story(file, 0, 1)
        for _turn in range(steps // STEPS_PER_TURN):
            story.turn()
        if not leave_full:
            story.roll_over()
            story.flush()


def step_cost(flavour: str, earlier_steps: int) -> str:
    """Time a plain and a connected dsh. They take turns, so that both meet the same load."""
    with ExitStack() as stack:
        plain, ours = (
            Stepper(stack.enter_context(scratch_rig(connected=on)), flavour, earlier_steps)
            for on in (False, True)
        )
        for turn in range(_TURNS):
            texts = list(long_task.outputs(_STEPS_IN_TURN, seed=turn))
            for stepper in (plain, ours) if turn % 2 else (ours, plain):
                stepper.turn(texts)
        cells = [_change(plain.hook_ms, ours.hook_ms), _change(plain.step_ms, ours.step_ms)]
        return f"| {earlier_steps:,} | {' | '.join(cells)} | {ours.engine_mib:.0f} MiB |"


def _change(plain_ms: list[float], our_ms: list[float]) -> str:
    before = median(plain_ms)
    after = median(our_ms)
    return f"{before:.1f} → {after:.1f} ms ({after - before:+.1f})"


def click_to_receipt(earlier_steps: int) -> str:
    """Time rollovers from the round button's call until the receipt is on disk."""
    times = []
    dice = random.Random(1)
    with scratch_rig() as rig:
        if earlier_steps:
            write_history(rig, earlier_steps, leave_full=True)
        dsh = rig.start(window=1_000_000)
        session = dsh.resume() if earlier_steps else dsh.new()
        for number in range(_CLICKS):
            rig.model.script(*map(rig.reads, long_task.outputs(2, seed=number)), rig.reads())
            session.say("Read on")
            rig.model.steps.clear()
            time.sleep(dice.uniform(0.1, 0.3))
            start = time.perf_counter()
            command = client.request(pick([rig.home], "s1"), Settings(), "rollover")
            receipt = client.wait(rig.home, command, 10)
            times.append(1000 * (time.perf_counter() - start))
            if receipt.status != "done":
                raise click.ClickException(str(receipt))
        cells = [
            f"{earlier_steps:,}",
            f"{rig.session().likely_tokens:,}",
            f"{median(times):.0f} ms",
            f"{p95(times):.0f} ms",
            f"{engine_mib(rig):.0f} MiB",
        ]
    return f"| {' | '.join(cells)} |"


def recall_cost() -> str:
    """Measure the CPU time of the engine and its worker for searches of a long session."""
    with scratch_rig() as rig:
        write_history(rig, 12_000)
        rig.model.count_tokens = lambda _parts: 50_000
        session = rig.start(window=10_000_000).resume()
        times: list[float] = []

        def cpu_seconds() -> float:
            engine = psutil.Process(rig.engines()[0].pid)
            return sum(sum(each.cpu_times()[:2]) for each in [engine, *engine.children()])

        def searching(query: str) -> Callable[[object], Reply]:
            call = Reply(calls=[("ctx_history", {"action": "search", "query": query})])
            return lambda _request: times.append(cpu_seconds()) or call

        rig.model.script(*map(searching, ["first", *_QUERIES * 3, "last"]))
        session.say("Recall")
        first, *warm = (1000 * (later - earlier) for earlier, later in pairwise(times))
        children = psutil.Process(rig.engines()[0].pid).children()
        rows = [("The first, which builds the index", first)]
        rows += [
            (query, median(warm[number :: len(_QUERIES)])) for number, query in enumerate(_QUERIES)
        ]
        worker_mib = max(child.memory_info().rss for child in children) / MIB
        memory = f"The engine has {engine_mib(rig):.0f} MiB, and its worker {worker_mib:.0f} MiB."
        return "\n".join([*(f"| {query} | {ms:,.0f} ms |" for query, ms in rows), "", memory])


def long_run(flavour: str, *, connected: bool) -> str:
    with scratch_rig(connected=connected) as rig:
        model = rig.model
        model.script(*map(rig.reads, long_task.outputs(200)))
        ending = rig.start(flavour).new().say(long_task.TASK)
        cells: list[Any] = [
            f"{flavour}, {'with' if connected else 'without'} Context Tray",
            f"{ending} after {len(model.steps)} requests",
            rig.session().window_no,
            len(model.summaries),
            f"{sum(request['prompt'] for request in model.summaries):,}",
            len(model.overflows),
        ]
    return f"| {' | '.join(map(str, cells))} |"


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["step", "click", "recall", "task"]))
@flavour_option
def main(parts: tuple[str, ...], flavour: str) -> None:
    if "step" in parts or not parts:
        print(
            "| Earlier steps | In dsh's hooks | Whole step | Engine's memory |\n|---|---|---|---|"
        )
        for earlier_steps in (0, 12_000) if flavour == "sdk" else (0,):
            print(step_cost(flavour, earlier_steps), flush=True)
    if "click" in parts or not parts:
        print("\n| Earlier steps | New window | Median | 95th percentile | Engine's memory |")
        print("|---|---|---|---|---|")
        for earlier_steps in (0, 3000, 12_000):
            print(click_to_receipt(earlier_steps), flush=True)
        print()
    if "recall" in parts or not parts:
        print(f"| Query | CPU time |\n|---|---|\n{recall_cost()}\n", flush=True)
    if "task" in parts or not parts:
        print("| dsh | Turn | Windows | Summary requests | Their tokens | Overflows |")
        print("|---|---|---|---|---|---|")
        for each in FLAVOURS:
            for connected in (False, True):
                print(long_run(each, connected=connected), flush=True)


if __name__ == "__main__":
    main()
