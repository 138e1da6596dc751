"""A progress line for long work, on a terminal only."""

import sys
import time

import click

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


class ProgressLine:
    """A context manager that shows a percentage on standard error, and erases it at the end.

    Unless `at_once` is set, nothing is drawn for the first half second, so quick commands stay
    quiet.
    """

    def __init__(self, label: str, *, at_once: bool = False) -> None:
        self._label = label
        self._visible = False
        self._next_draw = time.monotonic() + (0 if at_once else _QUIET_SECONDS)

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_error: object) -> None:
        self.clear()

    def show(self, progress: float) -> None:
        """Draw `progress`, a number from 0 to 1, unless the line was drawn a moment ago."""
        if time.monotonic() >= self._next_draw and sys.stderr.isatty():
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
            self._visible = True
            click.echo(f"\r{self._label} {progress:4.0%}", nl=False, err=True)

    def clear(self) -> None:
        """Erase the line, so that something else can be printed."""
        if self._visible:
            click.echo("\r\x1b[K", nl=False, err=True)
            self._visible = False
