"""One session's status as it changes, with no tray."""

from collections.abc import Callable, Generator
from contextlib import closing
from threading import Event

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import open_tracker
from ctxtray.connection.presence import live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.status import status_with_subagents
from ctxtray.monitor.watcher import Watcher
from ctxtray.rules.status import Status
from ctxtray.settings import Settings
from ctxtray.settings.file import LiveSettings

_CHECK_SECONDS = 1  # for what no file event announces: a killed engine, a subagent, a network drive, new settings


def follow_status(
    ref: SessionRef, warn: Callable[[str], None]
) -> Generator[tuple[Status, Settings], None, None]:
    """The status now, and again whenever it may have changed. An unchanged log is not opened."""
    changed, settings = Event(), LiveSettings()
    with closing(Watcher(lambda _change: changed.set())) as watcher:
        try:
            watcher.watch({ref.log.folder: False, ref.home.presence: False})
        except OSError as error:
            warn(
                _("The log cannot be watched ({cause}), so it is checked every second.").format(
                    cause=error.strerror
                )
            )
        tracker = open_tracker(ref.log)
        while tracker.follow_migration():
            tracker.refresh()
            if settings.refresh() and settings.error:
                warn(settings.error)
            status = status_with_subagents(
                ref, live_engines(ref.home), tracker.session, settings.current
            )
            yield status, settings.current
            changed.wait(_CHECK_SECONDS)
            changed.clear()
    raise CtxtrayError(_("The session's log was deleted. `ctxtray sessions` lists the others."))
