"""The tool `ctx_history`, with which the model searches and reads its earlier windows.

This module parses the call. `recall` builds the answer in a worker process, so that reading long
logs does not slow down the agents' steps.
"""

from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.search.query import Filters
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.tools.arguments import Offset, paginate, parse_arguments
from ctxtray.engine.tools.recall import Recall
from ctxtray.logs.events import Role

DESCRIPTION = (
    "The whole history, word for word, earlier windows included. search takes a phrase or words, "
    "or only filters. read takes seqs. list outlines each window."
)
_ALIASES = {"keyword": "query", "sessionId": "session"}  # the names in dsh-smart-compact
_SESSION = 'Another session\'s id, or "project" for all in this folder.'


class Arguments(Struct):
    """What the model passes."""

    action: Literal["list", "search", "read"]
    query: str = ""
    seqs: Annotated[tuple[int, ...], Meta(max_length=200)] = ()
    role: Role | None = None
    tool: str = ""  # names, separated by spaces
    window: Annotated[int, Meta(ge=0)] = 0  # a window's number, or 0 for all
    session: Annotated[str, Meta(description=_SESSION)] = ""
    offset: Offset = 0


def run(context: HookContext, arguments: Any) -> str:
    """Answer one call of the tool in a worker process, and return one page of the answer."""
    call = parse_arguments(arguments, Arguments, _ALIASES)
    roles = frozenset([call.role] if call.role else [])
    filters = Filters(roles, tools=frozenset(call.tool.split()), window_no=call.window or None)
    caller = SessionRef(context.loaded.home, context.tracker.log)
    # The sessions that this one continues count as part of its history.
    earlier_ids = tuple(each.id for each in reversed(context.recap.earlier) if each.has_log)
    recall = Recall(caller, scope=call.session.strip(), filters=filters, earlier=earlier_ids)
    if call.action == "search":
        answer = context.workers.run(partial(recall.search, call.query))
    elif call.action == "read":
        answer = context.workers.run(partial(recall.read, call.seqs))
    else:
        answer = context.workers.run(recall.overview)
    return paginate(context, answer, call.offset)
