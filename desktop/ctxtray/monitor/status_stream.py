"""Follows one session's status without a tray, for the command line."""

from collections.abc import Callable, Generator
from contextlib import closing
from threading import Event

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import open_tracker
from ctxtray.connection.presence import live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.status import status_with_subagents
from ctxtray.monitor.watcher import Folder, Watcher
from ctxtray.rules.status import Status
from ctxtray.settings import Settings
from ctxtray.settings.file import LiveSettings

# No file event announces a killed engine, a subagent, new settings or a write on a network drive.
_CHECK_SECONDS = 1


def follow_status(
    ref: SessionRef, warn: Callable[[str], None]
) -> Generator[tuple[Status, Settings], None, None]:
    """Yield a session's status and the settings, now and whenever they may have changed.

    `warn` is called with a message for each problem that does not end the stream. Raise
    CtxtrayError when the log is deleted.
    """
    changed = Event()
    settings = LiveSettings()
    with closing(Watcher(lambda _change: changed.set())) as watcher:
        try:
            watcher.watch([Folder(ref.log.folder), Folder(ref.home.presence)])
        except OSError as error:
            message = _("The log cannot be watched ({cause}), so it is checked every second.")
            warn(message.format(cause=error.strerror))
        tracker = open_tracker(ref.log)
        while True:
            log_exists = tracker.follow_migration()
            if not log_exists:
                break
            tracker.refresh()
            reloaded = settings.refresh()
            if reloaded and settings.error:
                warn(settings.error)
            engines = live_engines(ref.home)
            status = status_with_subagents(ref, engines, tracker.session, settings.current)
            yield status, settings.current
            changed.wait(_CHECK_SECONDS)
            changed.clear()
    raise CtxtrayError(_("The session's log was deleted. `ctxtray sessions` lists the others."))
