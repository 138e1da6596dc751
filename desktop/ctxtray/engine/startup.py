"""Housekeeping when an engine starts."""

import threading
import time
from contextlib import suppress
from functools import partial

from ctxtray.archive.catalog import list_and_drop_stale_caches
from ctxtray.archive.usage_record import backlog_of, catch_up, was_ever_caught_up
from ctxtray.archive.workers import PoolClosed, WorkerPool
from ctxtray.commands.inbox import Inbox
from ctxtray.connection.engine_state import fault_path, read_fault
from ctxtray.connection.presence import sweep
from ctxtray.engine.protocol import Hello
from ctxtray.engine.publisher import Publisher
from ctxtray.errors import CtxtrayError
from ctxtray.files import remove
from ctxtray.i18n import _
from ctxtray.paths import DshHome, upgrade_stamp
from ctxtray.rules.wording import reasons

# Long enough for the installer to swap its folders, and for the bridge to start an engine again.
_UPGRADE_SECONDS = 120


def start_up(home: DshHome, hello: Hello, publisher: Publisher) -> threading.Thread:
    """Report how the last engine ended, and return the thread that does the slow work."""
    fault = read_fault(home)
    cause = hello.fault or (fault and fault.message)
    if cause and not _just_upgraded():
        publisher.incident("engine-down", None, _(reasons.WAS_DOWN).format(cause=cause))
    with suppress(OSError):
        remove(fault_path(home))
    publisher.change(lambda state: setattr(state, "tokenizer", "script-aware"))
    thread = threading.Thread(target=_clean_up, args=(home, publisher), daemon=True)
    thread.start()
    return thread


def look_after_logs(home: DshHome, workers: WorkerPool) -> None:
    """Delete the caches of deleted sessions, and record the usage from before we were connected."""
    list_and_drop_stale_caches([home])
    if not was_ever_caught_up(home) and backlog_of(home).logs:
        with suppress(CtxtrayError, OSError, PoolClosed):  # the next engine tries again
            workers.run(partial(catch_up, home))


def _just_upgraded() -> bool:
    """Return whether the installer has just run. It ends the engines on purpose."""
    stamp = upgrade_stamp()
    return stamp.exists() and time.time() - stamp.stat().st_mtime < _UPGRADE_SECONDS


def _clean_up(home: DshHome, publisher: Publisher) -> None:
    """Remove what earlier engines left, and install this release's bridge."""
    # Imported here because YAML is slow to import, and dsh is waiting for our hello.
    from ctxtray.connection import install

    sweep(home)
    Inbox(home).prune_receipts()
    publisher.flush()  # `refresh` must see that dsh is running
    install.refresh(home)
