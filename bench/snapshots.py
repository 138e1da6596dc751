"""How near the starting rates come to real DeepSeek counts, on the snapshots in dsh's checkout."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

from bench.scratch import p95
from ctxtray.logs import events as ev
from ctxtray.rules.session.estimate import weigh_message, weigh_text

_MESSAGES = ("user/message", "assistant/message", "tool/result")
_SMALLEST_REAL_PROMPT = 500  # scripted models report a handful of tokens


class Growth(NamedTuple):
    """How much the prompt grew from one request to the next, as predicted and in fact."""

    predicted: int
    real: int
    prompt: int


def blocks_of(content: list[dict[str, Any]]) -> Iterator[ev.Block]:
    """Yield a message's blocks, with those inside a tool's result in its place."""
    for block in content:
        if block["type"] == "tool-result":
            yield from blocks_of(block["content"])
        else:
            yield ev.Block(
                block["type"],
                block.get("text", ""),
                "",
                block.get("name", ""),
                block.get("arguments", ""),
            )


def growths(path: Path) -> Iterator[Growth]:
    """Yield the growth between a snapshot's requests.

    Snapshots have no seqs or times, so the log reader cannot take them.
    """
    last = None
    predicted = 0
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        kind = row.get("type", "")
        data = row.get("data") or {}
        if kind == "request/header" or kind.startswith("compaction/"):
            last = None
        if kind not in _MESSAGES:
            continue
        usage = data.get("usage") or {}
        if "cacheReadTokens" in usage:
            prompt = usage["inputTokens"] + usage["cacheReadTokens"]
            if last and prompt > max(last, _SMALLEST_REAL_PROMPT):
                yield Growth(predicted, prompt - last, prompt)
            last = prompt
            predicted = 0
        blocks = list(blocks_of(data.get("message", data).get("content", [])))
        predicted += sum(weigh_message(ev.Message(0, 0, "assistant", blocks, None), weigh_text))


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(checkout: Path) -> None:
    steps = {
        step for path in checkout.glob("**/*snapshots/**/session*.jsonl") for step in growths(path)
    }
    if not steps:
        raise click.ClickException(f"{checkout} holds no session snapshots with usage.")
    share = sum(step.predicted for step in steps) / sum(step.real for step in steps)
    low = sum(step.predicted < step.real for step in steps)
    error = p95([abs(step.predicted - step.real) / step.prompt for step in steps])
    print(
        f"{len(steps)} requests: predicted growth is {share:.2f} of the real, "
        f"low in {low}; p95 error {error:.1%}"
    )


if __name__ == "__main__":
    main()
