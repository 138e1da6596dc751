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

_WIDTH = 1280
_HEIGHT = 900
_BAR = 32
_PIXEL_BYTES = 4
_PATIENCE_SECONDS = 30


@contextmanager
def running(
    command: Sequence[str], environment: dict[str, str], **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command for the length of the block."""
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def shows(colour: str) -> Callable[[bytes], bool]:
    """Return a test of whether some pixel has this colour, which is given as `#rrggbb`."""
    pixel = bytes.fromhex(colour[1:])[::-1]  # the server stores blue, green, red
    return lambda pixels: pixel in pixels


class Screen:
    """The pixels of a running X server."""

    def __init__(self, display: str, memory: mmap.mmap) -> None:
        self.display = display
        self._memory = memory

    def slot(self) -> bytes:
        """Return the pixels of the bar, which has room for one icon."""
        row_bytes = _WIDTH * _PIXEL_BYTES
        header_bytes = len(self._memory) - _HEIGHT * row_bytes
        starts = [header_bytes + row * row_bytes for row in range(_BAR)]
        return b"".join(self._memory[start : start + _BAR * _PIXEL_BYTES] for start in starts)

    def wait(self, condition: Callable[[bytes], bool]) -> float:
        """Return the `perf_counter` at which the slot first meets the condition."""
        deadline = time.perf_counter() + _PATIENCE_SECONDS
        while not condition(self.slot()):
            if time.perf_counter() > deadline:
                raise TimeoutError("The tray's slot does not show what is expected.")
            time.sleep(0.001)
        return time.perf_counter()


@contextmanager
def open_screen(folder: Path, environment: dict[str, str]) -> Iterator[Screen]:
    """Run an X server with a tray bar, keeping its screen in a file in this folder."""
    with ExitStack() as stack:
        reader, writer = os.pipe()
        options = f"-displayfd {writer} -screen 0 {_WIDTH}x{_HEIGHT}x24 -nolisten tcp -noreset"
        server = ["Xvfb", *options.split(), "-fbdir", str(folder)]
        stack.enter_context(
            running(server, environment, pass_fds=[writer], stderr=subprocess.DEVNULL)
        )
        os.close(writer)
        with os.fdopen(reader) as number:
            display = f":{int(number.readline())}"

        options = f"--edge top --align left --widthtype pixel --width {_BAR} --height {_BAR}"
        bar = ["trayer", *options.split()]
        stack.enter_context(
            running(bar, environment | {"DISPLAY": display}, stderr=subprocess.DEVNULL)
        )
        with (folder / "Xvfb_screen0").open("rb") as file:
            memory = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        screen = Screen(display, memory)
        screen.wait(any)  # no longer black
        yield screen
