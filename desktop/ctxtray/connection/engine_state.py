"""Reading and writing `engine-state.json`, the record of what a home's engines did recently.

All the engines of a home write to it. The tray shows its incidents, and `ctxtray doctor` prints the
rest. It holds figures and reasons, and no text from any conversation.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ctxtray import __version__
from ctxtray.clock import now_ms
from ctxtray.files import locked, read_json, write_json
from ctxtray.paths import DshHome

IncidentKind = Literal[
    "engine-down", "engine-late", "rollover-failed", "recovery-gave-up", "standing-down", "error"
]

_KEPT_SESSIONS = 8
_KEPT_RECORDS = 20


class Record(Struct, rename="camel", kw_only=True):
    """Something that an engine did, and when."""

    time: int
    session_id: str | None


class Reason(Record):
    """Why a step was left to dsh, or a command refused."""

    message: str


class Incident(Reason, kw_only=True):
    """A problem that the user should know of. The tray's panel shows it until it has been seen."""

    id: str
    kind: IncidentKind


class Rollover(Record):
    trigger: str
    window_no: int
    archived_events: int
    archived_tokens: int


class Measurement(Record):
    """A session's size at its last step, and the thresholds that applied, in tokens."""

    window_no: int
    likely_tokens: int
    """Our estimate of the next request."""
    projected_tokens: int | None
    """dsh's estimate of it."""
    window: int | None
    """The most that the model can take."""
    usable_window: int | None
    """The same, less the tokens that are reserved for the answer."""
    host_line: int | None
    """The size at which dsh would summarise."""
    rollover_line: int | None
    """The size at which the model is asked for its notes."""
    trigger_line: int | None
    """The size at which the session rolls over automatically."""
    rollovers: int
    foreign_compactions: int
    """How many times dsh or another plugin has summarised the session."""


class EngineState(Struct, rename="camel"):
    """The whole file."""

    version: int = 1
    engine_version: str = __version__
    tokenizer: str = "script-aware"
    """How new text is counted. The default is an estimate that needs no download."""
    last_skip: Reason | None = None
    last_refusal: Reason | None = None
    rollovers: list[Rollover] = []
    sessions: list[Measurement] = []
    """The last measurement of each recent session, newest last."""
    incidents: list[Incident] = []


class BridgeFault(Struct):
    """Why the bridge could not run its engine. The bridge writes this to `bridge-fault.json`."""

    time: int
    message: str


def new_incident(kind: IncidentKind, session_id: str | None, message: str) -> Incident:
    return Incident(
        id=os.urandom(6).hex(), kind=kind, time=now_ms(), session_id=session_id, message=message
    )


def read_state(home: DshHome) -> EngineState | None:
    return read_json(state_path(home), EngineState)


def update_state(home: DshHome, changes: Iterable[Callable[[EngineState], None]]) -> None:
    """Call each of `changes` on the stored state, drop its oldest records, and save it."""
    with locked(state_path(home)):
        state = read_state(home) or EngineState()
        for change in changes:
            change(state)
        state.engine_version = __version__
        last_of_each_session = {each.session_id: each for each in state.sessions}
        measurements = sorted(last_of_each_session.values(), key=lambda each: each.time)
        state.sessions = measurements[-_KEPT_SESSIONS:]
        state.rollovers = state.rollovers[-_KEPT_RECORDS:]
        state.incidents = state.incidents[-_KEPT_RECORDS:]
        write_json(state_path(home), state, durable=False)


def read_fault(home: DshHome) -> BridgeFault | None:
    """Return why the bridge has no engine, or None if it has reported nothing."""
    return read_json(fault_path(home), BridgeFault)


def state_path(home: DshHome) -> Path:
    return home.shared / "engine-state.json"


def fault_path(home: DshHome) -> Path:
    return home.shared / "bridge-fault.json"
