"""Bringing the person to a session in dsh's page."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from ctxtray.archive.catalog import SessionRef
from ctxtray.connection.page import no_browser, session_address
from ctxtray.errors import CtxtrayError
from ctxtray.settings import Settings


def open_in_dsh(ref: SessionRef, settings: Settings) -> None:
    """Open a session in the browser, or raise CtxtrayError with what to do.

    Call it within the click, since Wayland lets only that bring the browser to the front.
    """
    address = session_address(ref, settings)
    if not QDesktopServices.openUrl(QUrl(address)):
        raise CtxtrayError(no_browser(address))
