"""Context Tray's own rotating log, as opposed to dsh's session logs.

Log only counts, kinds of event and places in the code, and never a conversation's text.
"""

import logging
import os
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from traceback import extract_tb
from types import TracebackType

from ctxtray.files import locked, private_dir
from ctxtray.paths import log_dir

logger = logging.getLogger("ctxtray")
logger.addHandler(logging.NullHandler())

_DEBUG_VARIABLE = "CTXTRAY_DEBUG"
_MAX_BYTES = 512 << 10
_FORMATTER = logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s")


class _SharedFileHandler(RotatingFileHandler):
    """A handler for a log file that several processes write to.

    Windows cannot rotate a file that is open. So each record is written under a lock, and the file
    is closed again afterwards.
    """

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError), locked(Path(self.baseFilename)):
            super().emit(record)
            if self.stream:
                stream = self.stream
                self.stream = None
                stream.close()


def start_debugging() -> None:
    """Log every step, here and in child processes, and show this process's log on stderr."""
    os.environ[_DEBUG_VARIABLE] = "1"
    logger.setLevel(logging.DEBUG)
    if sys.stderr:  # a windowed program has none
        handler = logging.StreamHandler()
        handler.setFormatter(_FORMATTER)
        logger.addHandler(handler)


def open_log(process: str) -> None:
    """Start writing this process's log to `<process>.log` in our log folder."""
    logging.raiseExceptions = False  # a full disk only costs the log
    with suppress(OSError):
        path = private_dir(log_dir()) / f"{process}.log"
        handler = _SharedFileHandler(
            path, maxBytes=_MAX_BYTES, backupCount=2, encoding="utf-8", delay=True
        )
        handler.setFormatter(_FORMATTER)
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG if os.environ.get(_DEBUG_VARIABLE) == "1" else logging.INFO)


def log_failure(_cause: str) -> None:
    """Log that background work failed. The cause could quote a session, so it is left out."""
    logger.warning("background work failed")


def log_uncaught_errors() -> None:
    """Send uncaught errors to the log too, since a windowed program has no terminal."""
    show = sys.excepthook

    def log_and_show(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        log_crash(error)
        show(kind, error, trace)

    sys.excepthook = log_and_show


def log_crash(error: BaseException) -> str:
    """Log an error's type and stack, and return a summary such as `KeyError (core.py:12)`.

    The error's message is left out, since it may quote a session.
    """
    kind = type(error).__name__
    frames = extract_tb(error.__traceback__)
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    logger.error("%s at %s", kind, " > ".join(places))
    return f"{kind} ({places[-1]})" if places else kind
