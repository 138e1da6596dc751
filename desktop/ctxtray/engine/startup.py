"""Housekeeping when an engine starts."""

import threading
import time
from contextlib import suppress

from ctxtray.commands.inbox import Inbox
from ctxtray.connection.engine_state import fault_path, read_fault
from ctxtray.connection.presence import sweep
from ctxtray.engine.protocol import Hello
from ctxtray.engine.publisher import Publisher
from ctxtray.files import remove
from ctxtray.i18n import _
from ctxtray.paths import DshHome, upgrade_stamp

UPGRADE_SECONDS = 120  # the swap of the folders, and the bridge's longest pause between two starts


def start_up(home: DshHome, hello: Hello, publisher: Publisher) -> threading.Thread:
    """Returns the thread that does the slow part."""
    fault = read_fault(home)
    if (cause := hello.fault or (fault and fault.message)) and not _just_upgraded():
        message = _(
            "The engine was down ({cause}), and dsh used its own compaction. It is running again."
        )
        publisher.incident("engine-down", None, message.format(cause=cause))
    with suppress(OSError):
        remove(fault_path(home))
    publisher.change(lambda state: setattr(state, "tokenizer", "script-aware"))
    thread = threading.Thread(target=_clean_up, args=(home, publisher), daemon=True)
    thread.start()
    return thread


def _just_upgraded() -> bool:
    """The installer ends the engines on purpose, which is no fault to report."""
    stamp = upgrade_stamp()
    return stamp.exists() and time.time() - stamp.stat().st_mtime < UPGRADE_SECONDS


def _clean_up(home: DshHome, publisher: Publisher) -> None:
    from ctxtray.connection import (
        install,  # YAML is slow to import, and dsh is waiting for our hello
    )

    sweep(home)
    Inbox(home).prune_receipts()
    publisher.flush()  # `refresh` must see that dsh is running
    install.refresh(home)
