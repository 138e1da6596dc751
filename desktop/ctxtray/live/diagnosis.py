"""The diagnosis of a session on disk."""

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.clock import now_ms
from ctxtray.connection.state import connection
from ctxtray.live.status import live_status
from ctxtray.rules.diagnosis.checkup import Diagnosis, diagnose
from ctxtray.rules.session.state import Session
from ctxtray.rules.status import Status
from ctxtray.settings import Settings


def check_up(
    ref: SessionRef, settings: Settings, session: Session | None = None
) -> tuple[Diagnosis, Status]:
    """Return a session's diagnosis and its status. Pass `session` if it has been read already."""
    if session is None:
        session = read_session(ref.log)
    link = connection(ref.home)
    status = live_status(ref.home, link.engines, session, settings, now_ms())
    connected = settings.enabled and link.state in ("installed", "running")
    return diagnose(session, status, connected=connected), status
