"""Whether a keep that was saved outside dsh will reach the model."""

from ctxtray.archive.catalog import SessionRef
from ctxtray.connection.install import replace_old_engines
from ctxtray.connection.state import connection
from ctxtray.i18n import _


def why_keeps_wait(ref: SessionRef) -> str | None:
    """Restart any engine of an earlier release, and return a warning if keeps are not sent now."""
    replace_old_engines(ref.home)
    link = connection(ref.home)
    if link.state not in ("disconnected", "watching"):
        return None
    return _("⚠️ The model does not get keeps for now. {cause}").format(cause=link.message)
