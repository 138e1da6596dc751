"""CHECKPOINT.md: who can write it, keeping the old one, and the draft for when the agent cannot."""

import os
import shutil
import time
from itertools import count
from pathlib import Path

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.tracker import Tracker
from ctxtray.commands.inbox import Command, Receipt, receipt_for
from ctxtray.connection.state import Connection
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain, utf8_path, utf8_text, write_atomic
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

_ROOM_TO_WRITE = 4000


def agent_can_write(session: Session, status: Status, link: Connection, settings: Settings) -> bool:
    reachable = any(
        not engine.standing_down
        and (session.id in engine.sessions or (engine.loads_sessions and session.top_level))
        for engine in link.engines
    )
    return reachable and settings.enabled and status.health == "ok" and not too_full(status)


def too_full(status: Status) -> bool:
    return (
        status.usable_window is not None
        and (status.likely_tokens or 0) + _ROOM_TO_WRITE > status.usable_window
    )


def checkpoint_path(cwd: str | None) -> Path:
    if not cwd or not (folder := utf8_path(cwd)).is_absolute() or not folder.is_dir():
        raise CtxtrayError(
            _("The session's folder ({path}) is not on this machine.").format(path=cwd or "?")
        )
    return folder / "CHECKPOINT.md"


def keep_old(path: Path) -> Path | None:
    """Copy an existing checkpoint aside, named after its time, and return the copy."""
    if not path.is_file():
        return None
    stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(path.stat().st_mtime))
    copies = (
        path.with_name(f"CHECKPOINT.{stamp}{f'-{number}' if number else ''}.md")
        for number in count()
    )
    content = path.read_bytes()
    copy = next(
        copy
        for copy in copies
        if not os.path.lexists(copy) or (copy.is_file() and copy.read_bytes() == content)
    )
    if not copy.exists():
        shutil.copy2(path, copy)
    return copy


def write_draft(command: Command, ref: SessionRef, settings: Settings) -> Receipt:
    tracker = Tracker(ref.log, Recap)
    tracker.refresh()
    sources = read_sources(ref.home, settings, tracker.session, tracker.log)
    return save_draft(command, tracker.session, tracker.listener(Recap), sources, current_masker())


def save_draft(
    command: Command, session: Session, recap: Recap, sources: Sources, masker: Masker | None
) -> Receipt:
    try:
        path = checkpoint_path(session.cwd)
        keep_old(path)
        if path.is_symlink():  # a project's link must not steer our write out of the project
            path.unlink()
        write_atomic(path, draft_checkpoint(session, recap, sources, masker).encode())
    except (CtxtrayError, OSError) as error:
        return receipt_for(command, "failed", explain(error))
    return written(
        command, path, _("Drafted CHECKPOINT.md from the log. Check it before you rely on it.")
    )


def written(command: Command, path: Path, message: str) -> Receipt:
    name = utf8_text(str(path))
    receipt = receipt_for(command, "done", f"{message}\n{name}")
    receipt.path = name
    return receipt
