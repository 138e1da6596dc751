"""Opens a session in dsh's web page."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from ctxtray.archive.catalog import SessionRef
from ctxtray.connection.page import no_browser_message, session_address
from ctxtray.errors import CtxtrayError
from ctxtray.settings import Settings


def open_in_dsh(ref: SessionRef, settings: Settings) -> None:
    """Open a session in the browser. If that fails, raise CtxtrayError with instructions.

    Call this directly from the handler of a click. Otherwise Wayland does not let the browser come
    to the front.
    """
    address = session_address(ref, settings)
    if not QDesktopServices.openUrl(QUrl(address)):
        raise CtxtrayError(no_browser_message(address))
