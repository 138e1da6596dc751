"""The open session: its windows, pressure, notes and diagnosis, and the steps of one window."""

from array import array
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.headings import ending
from ctxtray.archive.history import History
from ctxtray.archive.lineage import later_logs
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.readings import read_session
from ctxtray.archive.steps import steps_of
from ctxtray.clock import now_ms
from ctxtray.connection.presence import live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.status import live_status
from ctxtray.logs.discovery import LogFile, find_log, log_in
from ctxtray.logs.events import Role
from ctxtray.monitor.watcher import misses_appends
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Freshness, Note, Notebook, freshness
from ctxtray.rules.carry.keeps import Keep
from ctxtray.rules.diagnosis.checkup import Diagnosis
from ctxtray.rules.status import Status
from ctxtray.settings import Settings
from ctxtray.viewer_backend.shapes import Source, WindowLink


class Pressure(Struct):
    """The size of every request, for the chart. Index n of each list is about request n."""

    seqs: Sequence[int]
    times: Sequence[int]
    prompts: Sequence[int]
    """In tokens."""
    window_nos: Sequence[int]


class Relative(Struct, frozen=True):
    """A session that the open one continues, or that continues it."""

    name: str
    ref: SessionRef | None
    """None if its log is gone."""


class Overview(Struct):
    """All that the page shows of a session, but for the text of its messages."""

    ref: SessionRef
    status: Status
    diagnosis: Diagnosis | None
    """None unless it was asked for, since it takes a reading of its own."""
    tokens_by_role: dict[Role, int]
    windows: list[Window]
    """All windows, without their surfaces, and sized as the gauge and the chart size them."""
    pressure: Pressure
    tools: list[str]
    last_seq: int
    keeps: list[Keep]
    notes: list[Note]
    freshness: Freshness
    window_no: int
    sources: list[Source]
    """What the transcript shows of the window `window_no`."""
    found: Item | None
    """The message nearest to the seq that was asked for."""
    watched: list[Path]
    """The folders whose change would change this."""
    polled: bool
    """Whether the log must be polled, since its file system does not report appends."""
    can_continue: bool
    earlier: Relative | None
    later: list[Relative]


_last_history: History | None = None


def history_at(ref: SessionRef) -> History:
    """Return the session's history. The worker keeps the last one between jobs."""
    global _last_history
    if _last_history is None or _last_history.log.folder != ref.log.folder:
        _last_history = None  # free it before the next is read
        log = log_in(ref.log.folder)
        if log is None:
            raise _gone(ref)
        _last_history = History(log)
    return _last_history


def load_overview(
    ref: SessionRef,
    settings: Settings,
    window_no: int | None,
    seq: int | None,
    *,
    with_diagnosis: bool,
) -> Overview:
    """Read the session, with the window that holds `seq`, or `window_no`, or else the live one."""
    history = history_at(ref)
    if not history.follow_migration():
        raise _gone(ref)
    history.refresh()
    ref = replace(ref, log=history.log)
    session = history.session
    windows = history.windows
    points = history.points

    window_no = min(window_no or len(windows), len(windows))
    found = None
    nearest = None if seq is None else history.nearest(seq)
    if nearest:
        window_no, found = nearest

    diagnosis = None
    if with_diagnosis:
        from ctxtray.live.diagnosis import check_up  # slow to import, and only one tab needs it

        diagnosis, _status = check_up(ref, settings)
    status = live_status(ref.home, live_engines(ref.home), session, settings, now_ms())
    keeps = Keeps(ref.home, settings, session)
    notebook = Notebook(ref.home, settings, session.id)
    notes = notebook.notes()

    gauged = history.gauged_windows(status.likely_tokens)
    tools = {item.label for window in windows for item in window.surface if item.role == "tool"}
    tokens_by_role: Counter[Role] = Counter()
    for node in session.surface:
        tokens_by_role[node.role] += node.tokens

    return Overview(
        ref=ref,
        status=status,
        diagnosis=diagnosis,
        tokens_by_role=dict(tokens_by_role),
        windows=[replace(window, surface=[]) for window in gauged],
        pressure=Pressure(
            seqs=array("q", [point.seq for point in points]),
            times=array("q", [point.time for point in points]),
            prompts=array("q", [point.prompt for point in points]),
            window_nos=array("q", [point.window_no for point in points]),
        ),
        tools=sorted(tools - {""}),
        last_seq=session.next_seq - 1,
        keeps=keeps.all(),
        notes=notes,
        freshness=freshness(notes, session.worked_at),
        window_no=window_no,
        sources=_sources_of(history, window_no),
        found=found,
        watched=[history.log.folder, notebook.folder, *keeps.folders, ref.home.presence],
        polled=misses_appends(history.log.path),
        can_continue=session.top_level and not session.blank,
        earlier=_earlier(ref, session.continues) if session.continues else None,
        later=[_relative(ref, log) for log in later_logs(ref.log, session.id)],
    )


def _earlier(ref: SessionRef, session_id: str) -> Relative:
    log = find_log(ref.home.sessions, session_id)
    return _relative(ref, log) if log else Relative(session_id, None)


def _relative(ref: SessionRef, log: LogFile) -> Relative:
    return Relative(read_session(log).name, replace(ref, log=log))


def _sources_of(history: History, window_no: int) -> list[Source]:
    """Return a window's steps, between links to the windows before and after it."""
    window = history.window(window_no)
    closed_by = _("closed by {what}")
    sources: list[Source] = []
    if window_no > 1:
        detail = closed_by.format(what=ending(history.window(window_no - 1)))
        sources.append(WindowLink(window_no - 1, onward=False, detail=detail))
    sources += steps_of(history, window_no)
    if not window.live:
        detail = closed_by.format(what=ending(window))
        sources.append(WindowLink(window_no + 1, onward=True, detail=detail))
    return sources


def _gone(ref: SessionRef) -> CtxtrayError:
    return CtxtrayError(
        _("The log in {folder} is gone. Choose another session.").format(folder=ref.log.folder)
    )
