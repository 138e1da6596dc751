"""The sizes of the tool definitions and the context that dsh sends before any work.

dsh counts the tokens of all the tools together, and of each message that it or a plugin injects.
This module divides each figure among the tools, instruction files or skills in it, in proportion to
their length. `diagnosis.startup` lists the result. A message's *source* says who injected it.
"""

import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.text import clip, well_formed

Sizes = list[tuple[str, int]]
"""Pairs of a name and a size, in tokens or in characters."""

_LONGEST_NAME = 200
_MAX_SOURCES = 50
_PROMPT_SOURCES = (ev.GOAL, ev.AGENT_MESSAGE, ev.CHAT_APP)  # these give a task, and are no context
# How dsh 0.2.1rc2 heads an instruction file, and lists a skill.
_FILE_HEADING = re.compile(r"\n\nInstructions from: (.+)\n\n")
_SKILL_LINE = re.compile(r"^- `([^`\n]+)`: .*", re.MULTILINE)
_OWN_SKILLS = ("context-decision", "context-diagnose", "context-handoff")


class _Tool(Struct):
    name: str


class Preamble(Struct):
    """The sizes of the current tool definitions, and of the context that starts each window."""

    tools: Sizes = []
    context: dict[str, Sizes] = {}
    """The parts of the injected context, by its source."""

    def set_tools(self, definitions: str, tokens: int) -> None:
        """Record the tools. `definitions` is their JSON array, and `tokens` its total size."""
        lengths = []
        with suppress(msgspec.DecodeError, RecursionError):
            for tool in msgspec.json.decode(well_formed(definitions), type=list[msgspec.Raw]):
                name = msgspec.json.decode(tool, type=_Tool).name
                lengths.append((name, len(str(tool, "utf-8"))))
        self.tools = _divide_tokens(tokens, lengths or [("?", 1)]) if tokens else []

    def add_context(self, message: ev.Message, tokens: int, *, is_before_work: bool) -> None:
        """Record an injected message of this size, if it is part of the fixed cost.

        It is if dsh sends it again in every window, or if it came before the first reply.
        """
        source = clip(well_formed(message.source), _LONGEST_NAME) or message.role
        if source in ev.RESENT_AFTER_CUT:
            self.context[source] = _divide_tokens(tokens, _part_lengths(message) or [(source, 1)])
        elif is_before_work and source not in _PROMPT_SOURCES and len(self.context) < _MAX_SOURCES:
            earlier = sum(size for _name, size in self.context.get(source, ()))
            self.context[source] = [(source, earlier + tokens)]


def _part_lengths(message: ev.Message) -> Sizes:
    """Return the names and lengths of a message's parts, or nothing if it has none.

    Instructions have a part for each file. The skill catalogue has two: our skills, and the rest.
    """
    if message.source == ev.ROOT_INSTRUCTIONS:
        _introduction, *pieces = _FILE_HEADING.split(message.text)
        files = zip(pieces[::2], pieces[1::2], strict=True)
        return [(path, len(path) + len(text)) for path, text in files]
    lengths: dict[str, int] = {}
    if message.source == ev.SKILL_CATALOG:
        for line in _SKILL_LINE.finditer(message.text):
            owner = ev.OWN_SOURCE if line[1] in _OWN_SKILLS else ev.SKILL_CATALOG
            lengths[owner] = lengths.get(owner, 0) + len(line[0])
    return list(lengths.items())


def _divide_tokens(tokens: int, lengths: Sizes) -> Sizes:
    """Divide `tokens` in proportion to the lengths, so that the shares add up exactly."""
    total_length = sum(length for _name, length in lengths)
    shares = []
    length_so_far = 0
    tokens_so_far = 0
    for name, length in lengths:
        length_so_far += length
        share = tokens * length_so_far // total_length - tokens_so_far
        shares.append((clip(well_formed(name), _LONGEST_NAME), share))
        tokens_so_far += share
    return shares
