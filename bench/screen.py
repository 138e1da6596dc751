"""An X server with a tray bar, whose pixels are read straight from the server's memory."""

import mmap
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

PROGRAMS = ("Xvfb", "trayer")

_WIDTH, _HEIGHT, _BAR = 1280, 900, 32
_PATIENCE_SECONDS = 30


@contextmanager
def running(
    command: Sequence[str], environment: dict[str, str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def shows(colour: str) -> Callable[[bytes], bool]:
    pixel = bytes.fromhex(colour[1:])[::-1]
    return lambda pixels: pixel in pixels


class Screen:
    def __init__(self, display: str, memory: mmap.mmap) -> None:
        self.display, self._memory = display, memory

    def slot(self) -> bytes:
        """The bar, which has room for one icon."""
        first, row = len(self._memory) - _WIDTH * _HEIGHT * 4, _WIDTH * 4
        return b"".join(
            self._memory[start : start + _BAR * 4]
            for start in range(first, first + _BAR * row, row)
        )

    def wait(self, condition: Callable[[bytes], bool]) -> float:
        """The `perf_counter` at which the slot first met the condition."""
        deadline = time.perf_counter() + _PATIENCE_SECONDS
        while not condition(self.slot()):
            if time.perf_counter() > deadline:
                raise TimeoutError("The tray's slot does not show what is expected.")
            time.sleep(0.001)
        return time.perf_counter()


@contextmanager
def open_screen(folder: Path, environment: dict[str, str]) -> Iterator[Screen]:
    with ExitStack() as stack:
        reader, writer = os.pipe()
        server = f"Xvfb -displayfd {writer} -screen 0 {_WIDTH}x{_HEIGHT}x24 -nolisten tcp -noreset -fbdir".split()
        stack.enter_context(
            running(
                [*server, str(folder)], environment, pass_fds=[writer], stderr=subprocess.DEVNULL
            )
        )
        os.close(writer)
        with os.fdopen(reader) as number:
            display = f":{int(number.readline())}"
        bar = f"trayer --edge top --align left --widthtype pixel --width {_BAR} --height {_BAR}".split()
        stack.enter_context(
            running(bar, environment | {"DISPLAY": display}, stderr=subprocess.DEVNULL)
        )
        with (folder / "Xvfb_screen0").open("rb") as file:
            screen = Screen(
                display, stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            )
        screen.wait(any)  # no longer black
        yield screen
