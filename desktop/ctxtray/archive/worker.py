"""A search worker: a process that can be killed. It imports no Qt, and words nothing, since it knows no language."""

import faulthandler
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from ctxtray.archive.query import Query
from ctxtray.archive.scan import scan
from ctxtray.archive.segment import Segment

RUNAWAY_EXIT = 1  # faulthandler's
_FAILED_EXIT = 3

_PATIENCE_SECONDS = 2
_SECONDS_PER_BYTE = 1e-6
_HITS_PER_MESSAGE = 500


def serve(pipe: Connection, query: Query, limit: int | None, inherited: list[Connection]) -> None:
    """Answer each log with fractions done, then lists of hits, then its `SessionHits` without them, or None."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    for other in inherited:
        other.close()  # or a forked worker would never notice that its parent has gone
    silence = os.open(os.devnull, os.O_WRONLY)
    bytes(8 << 20)  # once glibc has freed a block this large, it stops returning each segment's pages to the system

    @contextmanager
    def guard(segment: Segment, progress: float) -> Iterator[None]:
        if segment.full:
            pipe.send(float(progress))
        if query.regex:
            # This watchdog needs no GIL, and also ends a runaway whose parent was killed.
            seconds = _PATIENCE_SECONDS + len(segment.data) * _SECONDS_PER_BYTE
            faulthandler.dump_traceback_later(seconds, exit=True, file=silence)
        yield
        if query.regex:
            faulthandler.cancel_dump_traceback_later()

    try:
        with suppress(EOFError, ConnectionError):
            while True:
                if found := scan(pipe.recv(), query, guard, fork=True):
                    hits, found.hits = found.hits[:limit], []
                    # In small portions, so that unpickling them never holds the parent's GIL for long.
                    for start in range(0, len(hits), _HITS_PER_MESSAGE):
                        pipe.send(hits[start : start + _HITS_PER_MESSAGE])
                pipe.send(found)
    except Exception as error:
        pipe.send(repr(error))
        os._exit(_FAILED_EXIT)
