"""Two workarounds for the bundled app on macOS. Both are safe to call on any platform."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _

if TYPE_CHECKING:
    from ssl import SSLContext

_ROOT_CERTIFICATES = Path("/etc/ssl/cert.pem")


def require_lasting_path() -> None:
    """Raise CtxtrayError if the program's path is temporary, and so must not be stored.

    macOS runs a downloaded app from a random, temporary path until the user moves it.
    """
    if "/AppTranslocation/" in sys.executable:
        raise CtxtrayError(
            _("Move Context Tray to the Applications folder, open it from there, and try again.")
        )


def tls_context() -> "SSLContext":
    """Return a TLS context that trusts the system's certificates.

    Python on macOS looks for certificates only where it was built.
    """
    import ssl

    context = ssl.create_default_context()
    if sys.platform == "darwin" and _ROOT_CERTIFICATES.is_file():
        context.load_verify_locations(_ROOT_CERTIFICATES)
    return context
