"""How near `likelyTokens` comes to the next real prompt, for a model with another tokenizer."""

import json
import random
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import click
from tokenizers import Tokenizer

from bench.scratch import flavour_option, p95, scratch_rig
from ctxtray.connection.engine_state import read_state
from ctxtray.demo.model import Reply
from ctxtray.system import tokenizer
from tests.support import long_task
from tests.support.model import text_of

_MODELS = ("FacebookAI/xlm-roberta-base", "openai-community/gpt2")
_STEPS = 200
_LARGE_EVERY = 6
_LARGE_BYTES = 24_000
_PUBLISHED_SECONDS = 0.35  # the engine writes its state at most four times a second


class Step(NamedTuple):
    """One request's real size, beside the two estimates that were made just before it."""

    real: int
    likely: int
    projected: int
    after_cut: bool
    after_chinese: bool


def counter(model: str) -> Callable[[list[Any]], int]:
    """Return a function that counts a request's tokens with this model's tokenizer."""
    encoder = Tokenizer.from_pretrained(model)
    count = cache(lambda text: len(encoder.encode(text).ids))

    def count_request(parts: list[Any]) -> int:
        system, tools, messages = parts
        texts = [text_of({"messages": part}) for part in (system, *messages)]
        return count(json.dumps(tools, ensure_ascii=False)) + sum(map(count, texts))

    return count_request


def outputs() -> Iterator[tuple[str, bool]]:
    """Yield each step's tool output, and whether it is a large Chinese one."""
    dice = random.Random(2)
    for number, text in enumerate(long_task.outputs(_STEPS), 1):
        if number % _LARGE_EVERY == 0:
            yield long_task.chinese(dice, _LARGE_BYTES), True
        else:
            yield text, False


def run(count: Callable[[list[Any]], int], ranks: str, flavour: str) -> list[Step]:
    """Play a long task in real dsh, and return the measurements of its steps."""
    steps: list[Step] = []
    windows = [1]
    with scratch_rig(TIKTOKEN_CACHE_DIR=ranks) as rig:

        def measuring(reply: Reply, after_chinese: bool) -> Callable[[dict[str, Any]], Reply]:
            def answer(request: dict[str, Any]) -> Reply:
                time.sleep(_PUBLISHED_SECONDS)
                (found,) = read_state(rig.home).sessions
                if found.projected_tokens is not None:
                    step = Step(
                        real=request["prompt"],
                        likely=found.likely_tokens,
                        projected=found.projected_tokens,
                        after_cut=found.window_no != windows[-1],
                        after_chinese=after_chinese,
                    )
                    steps.append(step)
                windows.append(found.window_no)
                return reply

            return answer

        # dsh sends these instructions again after each cut, once the estimate has been made.
        (rig.work / "AGENTS.md").write_text(long_task.english(random.Random(3), 8000))
        rig.model.count_tokens = count
        after_chinese = False
        for text, large in outputs():
            rig.model.script(measuring(rig.reads(text), after_chinese))
            after_chinese = large
        ending = rig.start(flavour, window=100_000).new().say(long_task.TASK)
        used = read_state(rig.home).tokenizer
        if ending != "completed" or (used == "tiktoken") != bool(ranks):
            raise click.ClickException(
                f"The turn ended as {ending}, and the engine counted with {used}."
            )
    return steps


def errors(steps: list[Step], field: str) -> str:
    """Return the table's cells: one estimate's 95th-percentile error in each group of steps."""
    after_cut = [step for step in steps if step.after_cut]
    after_chinese = [step for step in steps if step.after_chinese]
    cells = []
    for group in (steps, after_cut, after_chinese):
        error = p95([abs(getattr(step, field) / step.real - 1) for step in group])
        cells.append(f"{error:.1%} ({len(group)})")
    return " | ".join(cells)


@click.command(help=__doc__)
@click.option(
    "--ranks",
    help="The folder of tiktoken's ranks; by default, where `ctxtray tokenizer fetch` put them.",
)
@flavour_option
def main(ranks: str | None, flavour: str) -> None:
    if not ranks and tokenizer.have_ranks():
        ranks = str(tokenizer.ranks_path().parent)
    print(
        "| The model counts with | Estimate | Every step | After a cut | After a "
        "large Chinese result |"
    )
    print("|---|---|---|---|---|")
    for model in _MODELS:
        count = counter(model)
        steps = run(count, "", flavour)
        print(f"| {model} | dsh's `projectedTokens` | {errors(steps, 'projected')} |")
        print(f"| | `likelyTokens`, script-aware | {errors(steps, 'likely')} |")
        with_ranks = "not run: no ranks | |"
        if ranks:
            with_ranks = errors(run(count, ranks, flavour), "likely")
        print(f"| | `likelyTokens`, tiktoken | {with_ranks} |", flush=True)


if __name__ == "__main__":
    main()
