"""Going straight back to lines that were read before."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from ctxtray.logs.discovery import LogFile
from ctxtray.logs.frames import frame_lines, plain_batches
from ctxtray.logs.limits import OverLimit

Place = tuple[int, int]
"""Where a row is: the offset to start reading at, and the line's number from there, from 1 on.

These are a cursor's `offset` and `line` while the row is being handled.
"""


def lines_at(log: LogFile, places: Iterable[Place]) -> Iterator[tuple[Place, bytes]]:
    """Yield the lines at these places, in the log's order, unpacking each frame once.

    A place that is no longer there is left out.
    """
    with log.path.open("rb") as file, suppress(OverLimit):
        for offset, group in groupby(sorted(set(places)), key=lambda place: place[0]):
            if log.compressed:
                runs = frame_lines(file, offset)
            else:
                runs = (batch.data for batch in plain_batches(file, offset))
            for number, line in _pick(runs, [number for _offset, number in group]):
                yield (offset, number), line


def _pick(runs: Iterator[bytes], numbers: list[int]) -> Iterator[tuple[int, bytes]]:
    """Yield the lines with these ascending numbers, which start at 1, from runs of whole lines."""
    lines: list[bytes] = []
    passed = 0
    for number in numbers:
        while number > passed + len(lines):
            run = next(runs, b"")
            if not run:
                return
            passed += len(lines)
            lines = run.removesuffix(b"\n").split(b"\n")
        yield number, lines[number - passed - 1]
