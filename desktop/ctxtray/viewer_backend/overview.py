"""The open session: its windows, pressure, notes and diagnosis, and the steps of one window."""

from array import array
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.export import Export, Format
from ctxtray.archive.headings import ending
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.steps import steps_of
from ctxtray.archive.workers import report
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.diagnosis import check_up
from ctxtray.logs.discovery import log_in
from ctxtray.logs.events import Role
from ctxtray.monitor.watcher import misses_appends
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Freshness, Note, Notebook, freshness
from ctxtray.rules.diagnosis.checkup import Diagnosis
from ctxtray.rules.masking import Masker
from ctxtray.rules.status import Status
from ctxtray.settings import Settings
from ctxtray.system.private_terms import terms_for_masking
from ctxtray.viewer_backend.shapes import Source, WindowLink


class Pressure(Struct):
    """Every request, in columns."""

    seqs: Sequence[int]
    times: Sequence[int]
    prompts: Sequence[int]
    window_nos: Sequence[int]


class Overview(Struct):
    """All that the page shows of a session, but for the text of its messages."""

    ref: SessionRef
    status: Status
    diagnosis: Diagnosis
    tokens_by_role: dict[Role, int]
    windows: list[Window]
    """Without their surfaces, and sized as the gauge and the chart size them."""
    pressure: Pressure
    tools: list[str]
    last_seq: int
    keeps: list[str]
    notes: list[Note]
    freshness: Freshness
    window_no: int
    sources: list[Source]
    """Of that window."""
    found: Item | None
    """The message nearest to the seq that was asked for."""
    watched: list[Path]
    """The folders whose change would change this."""
    polled: bool


_open: History | None = None


def history_at(ref: SessionRef) -> History:
    global _open
    if _open is None or _open.log.folder != ref.log.folder:
        _open = None
        if (log := log_in(ref.log.folder)) is None:
            raise _gone(ref)
        _open = History(log)
    return _open


def load_overview(
    ref: SessionRef, settings: Settings, window_no: int | None, seq: int | None
) -> Overview:
    """Read the session, with the sources of this window, or the one that holds this seq, or else the live one."""
    history = history_at(ref)
    if not history.follow_migration():
        raise _gone(ref)
    history.refresh()
    ref, session, windows = replace(ref, log=history.log), history.session, history.windows
    nearest = None if seq is None else history.nearest(seq)
    shown = min(nearest[0] if nearest else window_no or len(windows), len(windows))
    diagnosis, status = check_up(ref, settings, session)
    keeps = Keeps(ref.home, settings, session)
    notebook = Notebook(ref.home, settings, session.id)
    notes, points = notebook.notes(), history.points
    sizes = {point.window_no: point.prompt for point in points} | {
        len(windows): status.likely_tokens
    }
    by_role: Counter[Role] = Counter()
    for node in session.surface:
        by_role[node.role] += node.tokens
    return Overview(
        ref=ref,
        status=status,
        diagnosis=diagnosis,
        tokens_by_role=dict(by_role),
        windows=[
            replace(window, surface=[], tokens=sizes.get(window.window_no) or window.tokens)
            for window in windows
        ],
        pressure=Pressure(
            array("q", [point.seq for point in points]),
            array("q", [point.time for point in points]),
            array("q", [point.prompt for point in points]),
            array("q", [point.window_no for point in points]),
        ),
        tools=sorted(
            {item.label for window in windows for item in window.surface if item.role == "tool"}
            - {""}
        ),
        last_seq=session.next_seq - 1,
        keeps=keeps.texts(),
        notes=notes,
        freshness=freshness(notes, session.worked_at),
        window_no=shown,
        sources=_sources_of(history, shown),
        found=nearest[1] if nearest else None,
        watched=[history.log.folder, notebook.folder, keeps.folder, ref.home.presence],
        polled=misses_appends(history.log.path),
    )


class ExportChoices(NamedTuple):
    """What the export dialog asks."""

    kind: Format
    window_no: int | None
    masked: bool
    conversation: bool


def save_export(ref: SessionRef, choices: ExportChoices, path: Path, draft_name: str) -> None:
    masker = Masker(terms_for_masking()) if choices.masked else None
    export = Export(
        history_at(ref), choices.kind, choices.window_no, masker, conversation=choices.conversation
    )
    export.save(path, overwrite=True, report=report, draft_name=draft_name)


def _sources_of(history: History, window_no: int) -> list[Source]:
    windows = history.windows

    def link(number: int, closed: Window) -> WindowLink:
        return WindowLink(
            number, number > window_no, _("closed by {what}").format(what=ending(closed))
        )

    sources: list[Source] = [link(window_no - 1, windows[window_no - 2])] if window_no > 1 else []
    sources += steps_of(history, window_no)
    if window_no < len(windows):
        sources.append(link(window_no + 1, windows[window_no - 1]))
    return sources


def _gone(ref: SessionRef) -> CtxtrayError:
    return CtxtrayError(
        _("The log in {folder} is gone. Choose another session.").format(folder=ref.log.folder)
    )
