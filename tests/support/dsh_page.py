"""An engine that names dsh's page, and the addresses that our windows open, with no browser."""

from contextlib import closing, contextmanager

from ctxtray.connection.presence import Presence, PresenceFile
from ctxtray.rules.status import EngineView

PAGE = "http://127.0.0.1:3080/"


@contextmanager
def engine_with_page(home, page_url, *session_ids):
    """Show an engine as running, with this page and these sessions loaded."""
    sessions = dict.fromkeys(session_ids, EngineView())
    with closing(PresenceFile(home)) as engine:
        engine.publish(
            Presence(pid=1, engine_version="1", profile="web", page_url=page_url, sessions=sessions)
        )
        yield


def opened_addresses(monkeypatch):
    """Return a list that gets each address which Qt would give to the browser."""
    opened = []

    def open_url(url):
        opened.append(url.toEncoded().toStdString())
        return True

    monkeypatch.setattr("ctxtray.ui.common.browser.QDesktopServices.openUrl", open_url)
    return opened
