"""Reads a session from disk and diagnoses it, for the command line and the viewer."""

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.clock import now_ms
from ctxtray.connection.state import read_connection
from ctxtray.live.status import live_status
from ctxtray.rules.diagnosis.checkup import Diagnosis, Prescription, diagnose, gauge_prescription
from ctxtray.rules.status import Status
from ctxtray.settings import Settings


def check_up(ref: SessionRef, settings: Settings) -> tuple[Diagnosis, Status]:
    session = read_session(ref.log, with_subjects=True)
    connection = read_connection(ref.home)
    status = live_status(ref.home, connection.engines, session, settings, now_ms())
    return diagnose(session, status, connected=connection.acts(settings)), status


def read_prescription(ref: SessionRef, status: Status, settings: Settings) -> Prescription | None:
    session = read_session(ref.log, with_subjects=True)
    return gauge_prescription(session, status, connected=read_connection(ref.home).acts(settings))
