"""The tool `ctx_history`. It works in a worker process, so it takes no time from steps."""

from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.search.query import Filters
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.tools.arguments import Offset, checked, page
from ctxtray.engine.tools.recall import Recall
from ctxtray.logs.calls import HISTORY_TOOL
from ctxtray.logs.events import Role

NAME = HISTORY_TOOL
DESCRIPTION = (
    "The whole history, word for word, earlier windows included. search takes a phrase or words, "
    "or only filters. read takes seqs. list outlines each window."
)
_SESSION = 'Another session\'s id, or "project" for all in this folder.'


class Arguments(Struct):
    """What the model passes."""

    action: Literal["list", "search", "read"]
    query: str = ""
    seqs: Annotated[tuple[int, ...], Meta(max_length=200)] = ()
    role: Role | None = None
    tool: str = ""
    window: Annotated[int, Meta(ge=0)] = 0
    session: Annotated[str, Meta(description=_SESSION)] = ""
    offset: Offset = 0


def run(context: HookContext, arguments: Any) -> str:
    """Return one page of the answer to a call."""
    call = checked(arguments, Arguments, {"keyword": "query", "sessionId": "session"})
    roles = frozenset([call.role] if call.role else [])
    filters = Filters(roles, frozenset(call.tool.split()), call.window or None)
    asker = SessionRef(context.loaded.home, context.tracker.log)
    earlier = tuple(each.id for each in reversed(context.recap.earlier) if each.has_log)
    recall = Recall(asker, call.session.strip(), filters, earlier)
    if call.action == "search":
        answer = context.workers.run(partial(recall.search, call.query))
    elif call.action == "read":
        answer = context.workers.run(partial(recall.read, call.seqs))
    else:
        answer = context.workers.run(recall.overview)
    return page(context, answer, call.offset)
