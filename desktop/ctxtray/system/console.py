"""Making Windows' pipes and consoles behave as those of other systems do."""

import errno
import io
import os
import sys
from typing import Any, TextIO

from ctxtray.paths import own_program


class _WindowsOutput(io.FileIO):
    """A file or pipe that raises BrokenPipeError where Windows says "invalid argument"."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def prepare_output() -> None:
    """Set up the standard streams so that no character can stop a command.

    On Windows a pipe or file gets UTF-8, since its code page lacks most characters.
    """
    if sys.platform == "win32":
        sys.stdout = _reopen_if_redirected(sys.stdout)
        sys.stderr = _reopen_if_redirected(sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def _reopen_if_redirected(stream: TextIO) -> TextIO:
    """Reopen a stream that goes to a file or a pipe, as UTF-8. Return a console's unchanged."""
    if not isinstance(stream, io.TextIOWrapper) or stream.isatty():
        return stream
    encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
    output = io.BufferedWriter(_WindowsOutput(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(output, encoding, stream.errors, line_buffering=stream.line_buffering)


def rerun_in_hidden_console() -> int | None:
    """If this process has no console on Windows, run the command again in a hidden one.

    Otherwise Windows would open a console window for each child process. Return the exit code of
    that run, or None if none was needed and the caller should go on.
    """
    # The two differ if we run as pythonw.exe or ctxtrayw.exe, which have no console.
    if sys.platform == "win32" and own_program() != sys.executable:
        import subprocess

        command = [own_program(), "-P", "-m", "ctxtray", *sys.argv[1:]]
        return subprocess.call(command, creationflags=subprocess.CREATE_NO_WINDOW)
    return None
