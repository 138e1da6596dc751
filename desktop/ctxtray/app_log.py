"""Our own rotating log. It takes counts, kinds and places in the code, and never a conversation's text."""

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

_DEBUG = "CTXTRAY_DEBUG"
_MAX_BYTES = 512 << 10
_FORMAT = logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s")


class _SharedFile(RotatingFileHandler):
    """A log that several processes write. Windows renames no open file, so each takes its turn and closes it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError), locked(Path(self.baseFilename)):
            super().emit(record)
            if self.stream:
                stream, self.stream = self.stream, None
                stream.close()


def start_debugging() -> None:
    """Log every step, in the processes that this one starts too, and show this one's on standard error."""
    os.environ[_DEBUG] = "1"
    logger.setLevel(logging.DEBUG)
    if sys.stderr:  # a windowed program has none
        handler = logging.StreamHandler()
        handler.setFormatter(_FORMAT)
        logger.addHandler(handler)


def open_log(process: str) -> None:
    """Write this process's log to the file of that name."""
    logging.raiseExceptions = False  # a full disk only costs the log
    with suppress(OSError):
        path = private_dir(log_dir()) / f"{process}.log"
        handler = _SharedFile(
            path, maxBytes=_MAX_BYTES, backupCount=2, encoding="utf-8", delay=True
        )
        handler.setFormatter(_FORMAT)
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG if os.environ.get(_DEBUG) == "1" else logging.INFO)


def log_failure(_cause: str) -> None:
    """For work whose failure nobody shows. The cause could quote a session."""
    logger.warning("background work failed")


def log_uncaught_errors() -> None:
    """A windowed program has no terminal, so the log is the only place where they would show."""
    show = sys.excepthook

    def log_and_show(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        log_crash(error)
        show(kind, error, trace)

    sys.excepthook = log_and_show


def log_crash(error: BaseException) -> str:
    """Log and return the error's type and place. Its message could quote a session, so that is left out."""
    places = [
        f"{Path(frame.filename).name}:{frame.lineno}" for frame in extract_tb(error.__traceback__)
    ]
    logger.error("%s at %s", type(error).__name__, " > ".join(places))
    return f"{type(error).__name__} ({places[-1]})" if places else type(error).__name__
