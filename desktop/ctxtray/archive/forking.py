"""A second process for a short while, to use a second core."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def may_fork() -> bool:
    """Forking saves a helper its imports, but is safe only on Linux and with one thread, of any library's."""
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
    except OSError:
        return False


@contextmanager
def helper(work: Callable[[], object]) -> Iterator[None]:
    """Run `work` in a fork, until it returns or the block ends. It fails in silence, so nothing may rest on it."""
    try:
        pid = os.fork()
    except OSError:
        yield
        return
    if not pid:
        try:
            work()
        finally:
            os._exit(0)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
