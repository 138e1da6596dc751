"""Finding the session that a call started."""

from ctxtray.archive.catalog import SessionRef
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.logs.discovery import LogFile, find_log, find_logs
from ctxtray.logs.events import Message
from ctxtray.logs.follow import Cursor, read_header, read_rows
from ctxtray.viewer_backend.shapes import SubagentLink


def find_subagent(parent: SessionRef, link: SubagentLink) -> SessionRef:
    log = (
        find_log(parent.home.sessions, link.session_id)
        if link.session_id
        else _by_prompt(parent, link)
    )
    if log is None:
        raise CtxtrayError(
            _("This subagent's session is not in the dsh home. It may have been deleted.")
        )
    return SessionRef(parent.home, log)


def _by_prompt(parent: SessionRef, link: SubagentLink) -> LogFile | None:
    """Older dsh answers a call with the subagent's findings and no id. Take the first child that got this prompt."""
    own = read_header(parent.log)
    headers = ((log, read_header(log)) for log in find_logs(parent.home.sessions))
    born = {
        log: header.time for log, header in headers if own and header and header.parent == own.id
    }
    for log in sorted((log for log in born if born[log] >= link.called_at), key=born.__getitem__):
        events = (event for event, _line in read_rows(log, Cursor()))
        if any(isinstance(event, Message) and link.prompt in event.text for event in events):
            return log
    return None
