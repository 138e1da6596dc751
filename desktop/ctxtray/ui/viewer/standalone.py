"""Runs the viewer without the tray, for the command line."""

import signal

from ctxtray.archive.catalog import SessionRef
from ctxtray.settings import Settings
from ctxtray.ui.common import theme
from ctxtray.ui.common.application import new_application
from ctxtray.ui.common.icon import APP_LOOK, icon_for
from ctxtray.ui.viewer.window import ViewerWindow


def run(settings: Settings, ref: SessionRef | None) -> None:
    """Show the viewer, on this session or else the latest, until it is closed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would never let Python's handler run
    app = new_application()
    app.setWindowIcon(icon_for(APP_LOOK))
    theme.install(app)
    window = ViewerWindow(settings)
    if ref:
        window.session.open(ref)
    window.show()
    app.exec()
