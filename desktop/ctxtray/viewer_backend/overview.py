"""Loads everything that the viewer shows about the open session, except the text of its messages.

The viewer calls `load_overview` in a worker whenever the user navigates or the log grows. The text
is loaded later by `cards`, as it scrolls into view.
"""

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
from ctxtray.logs.discovery import find_log, log_in
from ctxtray.logs.events import Role
from ctxtray.monitor.watcher import misses_appends
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Freshness, Note, Notebook, freshness
from ctxtray.rules.carry.keeps import Keep
from ctxtray.rules.diagnosis.checkup import Diagnosis
from ctxtray.rules.session.state import Session
from ctxtray.rules.status import Status
from ctxtray.settings import Settings
from ctxtray.viewer_backend.models import Source, WindowLink


class RequestSizes(Struct):
    """The size of every request to the model, for the chart. The lists are parallel."""

    seqs: Sequence[int]
    times: Sequence[int]
    tokens: Sequence[int]
    window_nos: Sequence[int]


class RelatedSession(Struct, frozen=True):
    """A session that the open one continues, or that continues it."""

    name: str
    ref: SessionRef | None
    """None if its log is gone."""


class Overview(Struct):
    """A snapshot of a session, with the transcript of one of its windows."""

    ref: SessionRef
    status: Status
    diagnosis: Diagnosis | None
    """None unless it was requested, since computing it can mean reading the log again."""
    tokens_by_role: dict[Role, int]
    windows: list[Window]
    """All windows, without their messages. A closed one has the size of its last request."""
    requests: RequestSizes
    tools: list[str]
    """The names of the tools that the session has called, for the search filter."""
    last_seq: int
    keeps: list[Keep]
    notes: list[Note]
    freshness: Freshness
    """Whether the newest note was written after the last work."""
    window_no: int
    sources: list[Source]
    """What the transcript shows of the window `window_no`."""
    found: Item | None
    """The message nearest to the seq that was asked for."""
    watched: list[Path]
    """The folders to watch. A change in any of them makes this overview out of date."""
    polled: bool
    """Whether the log must be polled, since its file system does not report appends."""
    can_continue: bool
    earlier: RelatedSession | None
    """The session that this one continues."""
    later: list[RelatedSession]
    """The sessions that continue this one."""


_last_history: History | None = None


def history_at(ref: SessionRef) -> History:
    """Return the session's `History`. The last one is kept, since most jobs need it again."""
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
    """Read what is new in the session's log, and return its overview.

    The transcript is that of the window which holds `seq`, or else of `window_no`, or else of the
    latest window. Raise CtxtrayError if the log has been deleted.
    """
    history = history_at(ref)
    has_log = history.follow_migration()  # dsh may have converted the log to a newer format
    if not has_log:
        raise _gone(ref)
    history.refresh()
    ref = replace(ref, log=history.log)
    session = history.session
    windows = history.windows
    request_sizes = history.request_sizes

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
    earlier, later = _related_sessions(ref, session)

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
        requests=RequestSizes(
            seqs=array("q", [size.seq for size in request_sizes]),
            times=array("q", [size.time for size in request_sizes]),
            tokens=array("q", [size.tokens for size in request_sizes]),
            window_nos=array("q", [size.window_no for size in request_sizes]),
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
        earlier=earlier,
        later=later,
    )


def _related_sessions(
    ref: SessionRef, session: Session
) -> tuple[RelatedSession | None, list[RelatedSession]]:
    """Return the session that this one continues, if any, and those that continue this one."""
    earlier = None
    if session.continues:
        log = find_log(ref.home.sessions, session.continues)
        if log:
            earlier = RelatedSession(read_session(log).name, SessionRef(ref.home, log))
        else:
            earlier = RelatedSession(session.continues, None)
    later = [
        RelatedSession(read_session(log).name, SessionRef(ref.home, log))
        for log in later_logs(ref.log, session.id)
    ]
    return earlier, later


def _sources_of(history: History, window_no: int) -> list[Source]:
    """Return a window's transcript: its steps, with links to the previous and the next window."""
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
