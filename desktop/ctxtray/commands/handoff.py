"""The hand-off: writing CHECKPOINT.md, a file from which another agent can take up the work.

Normally the engine asks the agent to write it. If the agent cannot, because dsh is not running or
the window is too full, we write a draft from the session's log. Either way, an existing file is
first copied to a name such as `CHECKPOINT.20261201-093000.md`.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.lineage import add_earlier_sessions
from ctxtray.archive.tracker import Tracker
from ctxtray.commands.inbox import Command, Receipt, receipt_for
from ctxtray.connection.state import Connection
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain, replacing, utf8_path, utf8_text, write_atomic
from ctxtray.i18n import _
from ctxtray.live.preview import current_masker
from ctxtray.notes.sources import read_sources
from ctxtray.rules.carry.checkpoint import draft_checkpoint
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.masking import Masker
from ctxtray.rules.session.state import Session
from ctxtray.rules.status import Status
from ctxtray.settings import Settings

FILE_NAME = "CHECKPOINT.md"

_TOKENS_TO_WRITE = 4000  # the room that the agent needs in its window to write a checkpoint


class CheckpointContents(NamedTuple):
    """The contents and the file attributes of a checkpoint that may be about to be replaced."""

    content: bytes
    stat: os.stat_result


def agent_can_write(
    session: Session, status: Status, connection: Connection, settings: Settings
) -> bool:
    """Return whether the agent can be asked to write the checkpoint itself."""
    if not settings.enabled or status.health != "ok" or too_full(status):
        return False
    # An engine must be acting, and its dsh must have the session loaded or be able to load it.
    return any(
        session.id in engine.sessions or (engine.loads_sessions and session.top_level)
        for engine in connection.engines
        if not engine.standing_down
    )


def too_full(status: Status) -> bool:
    """Return whether the window has no room left for the agent to write a checkpoint."""
    if status.usable_window is None:
        return False
    return (status.likely_tokens or 0) + _TOKENS_TO_WRITE > status.usable_window


def checkpoint_path(cwd: str | None) -> Path:
    """Return where a session's checkpoint goes. Raise CtxtrayError if its folder is not here."""
    if cwd:
        folder = utf8_path(cwd)
        if folder.is_absolute() and folder.is_dir():
            return folder / FILE_NAME
    message = _("The session's folder ({path}) is not on this machine.")
    raise CtxtrayError(message.format(path=cwd or "?"))


def read_checkpoint(path: Path) -> CheckpointContents | None:
    return CheckpointContents(path.read_bytes(), path.stat()) if path.is_file() else None


def back_up(path: Path) -> Path | None:
    """Back up the checkpoint at this path. Return the copy's path, or None if there is no file."""
    old = read_checkpoint(path)
    return save_backup(path, old) if old else None


def save_backup(path: Path, old: CheckpointContents) -> Path:
    """Save `old` beside `path`, under a name with its modification time, and return that path.

    An existing file is never overwritten. If it has the same contents, it is reused.
    """
    stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(old.stat.st_mtime))
    copy = path.with_name(f"CHECKPOINT.{stamp}.md")
    number = 0
    while os.path.lexists(copy):
        if copy.is_file() and copy.read_bytes() == old.content:
            return copy
        number += 1
        copy = path.with_name(f"CHECKPOINT.{stamp}-{number}.md")
    with replacing(copy) as file:
        file.write(old.content)
    with suppress(OSError):  # not every file system keeps times and permissions
        os.utime(copy, ns=(old.stat.st_atime_ns, old.stat.st_mtime_ns))
        copy.chmod(old.stat.st_mode)
    return copy


def write_draft(command: Command, ref: SessionRef, settings: Settings) -> Receipt:
    """Read the session's log, and save a checkpoint drafted from it."""
    tracker = Tracker(ref.log, Recap)  # the recap gathers the journal as the log is read
    tracker.refresh()
    sources = read_sources(ref.home, settings, tracker.session, tracker.log)
    recap = tracker.listener(Recap)
    add_earlier_sessions(recap, ref.log.root)
    return save_draft(command, tracker.session, recap, sources, current_masker())


def save_draft(
    command: Command, session: Session, recap: Recap, sources: Sources, masker: Masker | None
) -> Receipt:
    """Draft a checkpoint from a session that has been read, save it, and return the receipt.

    `sources` holds the notes and keeps. `masker` hides the person's private terms, and is None if
    the keyring that holds them cannot be read.
    """
    try:
        path = checkpoint_path(session.cwd)
        back_up(path)
        if path.is_symlink():  # writing through a link could change a file outside the project
            path.unlink()
        write_atomic(path, draft_checkpoint(session, recap, sources, masker).encode())
    except (CtxtrayError, OSError) as error:
        return receipt_for(command, "failed", explain(error))
    message = _("Drafted CHECKPOINT.md from the log. Check it before you rely on it.")
    return written_receipt(command, path, message)


def written_receipt(command: Command, path: Path, message: str) -> Receipt:
    name = utf8_text(str(path))
    receipt = receipt_for(command, "done", f"{message}\n{name}")
    receipt.path = name
    return receipt
