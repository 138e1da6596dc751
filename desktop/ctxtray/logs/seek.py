"""Reading single lines of a log again, without reading everything before them.

`History` uses this to load the text of a message whose position it has recorded.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from ctxtray.logs.discovery import LogFile
from ctxtray.logs.frames import frame_lines, plain_batches
from ctxtray.logs.limits import OverLimit

Place = tuple[int, int]
"""Where a line is: a file offset to start reading at, and a line number counted from there.

The first line has the number 1. To get an event's Place, take the `offset` and `line` of the cursor
at the moment when `follow.read_rows` yields that event.
"""


def lines_at(log: LogFile, places: Iterable[Place]) -> Iterator[tuple[Place, bytes]]:
    """Yield each of these places with its line, in the log's order.

    A compressed log is a series of zstd frames, and each is decompressed only once. A place that no
    longer exists is left out, and so is everything from a frame that exceeds our limits onwards.
    """
    with log.path.open("rb") as file, suppress(OverLimit):
        for offset, group in groupby(sorted(set(places)), key=lambda place: place[0]):
            if log.compressed:
                chunks = frame_lines(file, offset)
            else:
                chunks = (batch.data for batch in plain_batches(file, offset))
            numbers = [number for _offset, number in group]
            for number, line in _pick_lines(chunks, numbers):
                yield (offset, number), line


def _pick_lines(chunks: Iterator[bytes], numbers: list[int]) -> Iterator[tuple[int, bytes]]:
    """Yield each of the ascending line `numbers` with its line. Every chunk holds whole lines."""
    lines: list[bytes] = []  # of the current chunk
    lines_before = 0
    for number in numbers:
        while number > lines_before + len(lines):
            chunk = next(chunks, b"")
            if not chunk:
                return
            lines_before += len(lines)
            lines = chunk.removesuffix(b"\n").split(b"\n")
        yield number, lines[number - lines_before - 1]
