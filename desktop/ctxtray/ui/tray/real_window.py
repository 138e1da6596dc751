"""The one click that saves the window which a provider has named."""

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.rules.status import Status
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings


def apply_real_window(status: Status) -> Settings:
    """Add the size in the status's advice to `realWindows`, and return the new settings."""
    if not (status.advice and status.advice.real_window):
        raise CtxtrayError(_("The provider has named no smaller window."))
    return save_settings({f"realWindows.{status.route_key}": status.advice.real_window})
