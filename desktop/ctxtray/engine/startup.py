"""Housekeeping when an engine starts: reporting the last one's crash, and removing old files."""

import threading
import time
from contextlib import suppress
from functools import partial

from ctxtray.archive.catalog import list_and_drop_stale_caches
from ctxtray.archive.usage_record import backlog_of, catch_up, was_ever_caught_up
from ctxtray.archive.workers import PoolClosed, WorkerPool
from ctxtray.commands.inbox import Inbox
from ctxtray.connection import install
from ctxtray.connection.engine_state import fault_path, read_fault
from ctxtray.connection.presence import remove_stale_files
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
    """Report why the previous engine stopped, if it failed, and start the clean-up.

    The clean-up is slow, so it runs in a thread, which is returned.
    """
    # The bridge names the cause if it saw the failure. Otherwise an earlier one may be on file.
    fault = read_fault(home)
    cause = hello.fault
    if fault and not cause:
        cause = fault.message
    if cause and not _just_upgraded():
        publisher.record_incident("engine-down", None, _(reasons.WAS_DOWN).format(cause=cause))
    with suppress(OSError):
        remove(fault_path(home))
    # Until tiktoken has loaded, tokens are estimated from the characters and their script.
    publisher.change(lambda state: setattr(state, "tokenizer", "script-aware"))
    thread = threading.Thread(target=_clean_up, args=(home, publisher), daemon=True)
    thread.start()
    return thread


def maintain_archive(home: DshHome, workers: WorkerPool) -> None:
    """Delete the caches of deleted sessions, and record the usage of logs from before we connected.

    This runs once dsh has said where it keeps its logs.
    """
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
    remove_stale_files(home)
    Inbox(home).prune_receipts()
    # A running dsh loads a new bridge only under a new id, which `refresh` gives it if it finds a
    # live engine. So our presence file must be written first.
    publisher.flush()
    install.refresh(home)
