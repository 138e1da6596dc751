"""The fixed cost of a window: the system prompt, tools and context sent before any work.

A diagnosis lists these parts, so that the user can see what is worth switching off.
"""

import re
from typing import Literal

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.logs.calls import OWN_TOOLS
from ctxtray.rules.session.state import Session

PartKind = Literal["system", "tool", "mcp", "instructions", "skills", "context", "ctxtray"]

_MCP_TOOL = re.compile(r"mcp__(.+?)__.")  # as in "mcp__github__get_issue"; the group is the server
_CONTEXT_KINDS: dict[str, PartKind] = {
    ev.ROOT_INSTRUCTIONS: "instructions",
    ev.SKILL_CATALOG: "skills",
}


class StartupPart(Struct):
    """The system prompt, one tool, one file of instructions, or one kind of injected context."""

    kind: PartKind
    name: str
    tokens: int
    """Its size, as dsh counts it."""
    server: str | None = None
    """The MCP server that offers the tool."""


def startup_parts(session: Session, system_tokens: int) -> list[StartupPart]:
    """Return the non-empty parts, largest first. `system_tokens` is the system prompt's size."""
    parts = [StartupPart("system", "system", system_tokens)]
    parts += [_tool_part(name, tokens) for name, tokens in session.preamble.tools]
    for source, sizes in session.preamble.context.items():
        for name, tokens in sizes:
            if name == ev.OWN_SOURCE:  # such as our skills' share of dsh's list of skills
                parts.append(StartupPart("ctxtray", source, tokens))
            else:
                parts.append(StartupPart(_CONTEXT_KINDS.get(source, "context"), name, tokens))
    parts.sort(key=lambda part: part.tokens, reverse=True)
    return [part for part in parts if part.tokens]


def _tool_part(name: str, tokens: int) -> StartupPart:
    mcp_tool = _MCP_TOOL.match(name)
    if mcp_tool:
        return StartupPart("mcp", name, tokens, mcp_tool[1])
    return StartupPart("ctxtray" if name in OWN_TOOLS else "tool", name, tokens)
