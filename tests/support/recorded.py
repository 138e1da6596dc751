"""Logs that real dsh wrote against a scripted model, with dsh's own readings of them."""

import json
import shutil
from pathlib import Path

from ctxtray.logs.discovery import log_in
from tests.support.logs import frame, unpacked

DATA = Path(__file__).parents[1] / "data"
EXPECTED = json.loads((DATA / "expected.json").read_text("utf-8"))


def log_path(home, session_id):
    """Return where `copy_sessions` puts this session's log."""
    return home.sessions.joinpath(*Path(EXPECTED[session_id]["file"]).parts[1:])


def log_bytes(session_id):
    return (DATA / EXPECTED[session_id]["file"]).read_bytes()


def copy_sessions(home, *session_ids):
    """Copy these sessions, or all, into a dsh home."""
    for session_id in session_ids or EXPECTED:
        shutil.copytree(
            (DATA / EXPECTED[session_id]["file"]).parent, log_path(home, session_id).parent
        )


def rewritten(home, session_id, change):
    """Put this session into a home with the rows that `change(*rows)` gives; return its log."""
    path = log_path(home, session_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [json.loads(line) for line in unpacked(log_bytes(session_id)).splitlines()]
    path.write_bytes(frame(*change(*rows)))
    return log_in(path.parent)
