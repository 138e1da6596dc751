"""The tool `ctx_history`. Its work is done in a worker process, so that it takes no time or memory from steps."""

from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.search.query import RECALL_TOOL, Filters
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.tools.arguments import Offset, checked, page
from ctxtray.engine.tools.recall import Recall
from ctxtray.logs.events import Role

NAME = RECALL_TOOL
DESCRIPTION = (
    "The whole history, word for word, earlier context windows included. search takes a phrase or several words: exact "
    "hits come first, then messages ranked by those words. With a filter and no query it lists the messages, so role "
    '"person" gives all that the person wrote. read returns messages by seq. list says what each window was about.'
)


class Arguments(Struct):
    """What the model passes."""

    action: Literal["list", "search", "read"]
    query: str = ""
    seqs: Annotated[
        tuple[int, ...], Meta(max_length=200, description="For read, from search or the anchor.")
    ] = ()
    role: Role | None = None
    tool: Annotated[str, Meta(description="Only this tool's calls and results.")] = ""
    window: Annotated[int, Meta(ge=0, description="Only the window with this number.")] = 0
    session: Annotated[
        str,
        Meta(
            description='Another session\'s id, or "project" for every session in this working directory.'
        ),
    ] = ""
    offset: Offset = 0


def run(context: HookContext, arguments: Any) -> str:
    call = checked(arguments, Arguments, {"keyword": "query", "sessionId": "session"})
    roles = frozenset([call.role] if call.role else [])
    filters = Filters(roles, frozenset(call.tool.split()), call.window or None)
    recall = Recall(
        SessionRef(context.loaded.home, context.tracker.log), call.session.strip(), filters
    )
    jobs = {"search": partial(recall.search, call.query), "read": partial(recall.read, call.seqs)}
    return page(context, context.workers.run(jobs.get(call.action, recall.overview)), call.offset)
