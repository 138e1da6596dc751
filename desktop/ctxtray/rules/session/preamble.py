"""The preamble: the tool definitions and the context that dsh sends before any work.

dsh's meter gives one figure for all the tools, and one for each injected message. Here each figure
is divided among the tools, instruction files or skills that it covers, by the length of their text.
"""

import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.text import clip, well_formed

Sizes = list[tuple[str, int]]
"""Names, each with its tokens or its length."""

_LONGEST_NAME = 200
_MOST_SOURCES = 50
_PROMPT_SOURCES = (ev.GOAL, ev.AGENT_MESSAGE, ev.CHAT_APP)
# How dsh 0.2.1rc2 heads an instruction file, and lists a skill.
_FILE_HEADING = re.compile(r"\n\nInstructions from: (.+)\n\n")
_SKILL_LINE = re.compile(r"^- `([^`\n]+)`: .*", re.MULTILINE)
_OWN_SKILLS = ("context-decision", "context-diagnose", "context-handoff")


class _Tool(Struct):
    name: str


class Preamble(Struct):
    """The sizes of the newest tool definitions, and of the context that opens a window."""

    tools: Sizes = []
    context: dict[str, Sizes] = {}
    """By the source that injected it."""

    def set_tools(self, definitions: str, tokens: int) -> None:
        """Take in the tools' definitions as JSON, which cost so many tokens together."""
        lengths = []
        with suppress(msgspec.DecodeError, RecursionError):
            for tool in msgspec.json.decode(well_formed(definitions), type=list[msgspec.Raw]):
                name = msgspec.json.decode(tool, type=_Tool).name
                lengths.append((name, len(str(tool, "utf-8"))))
        self.tools = _shares(tokens, lengths or [("?", 1)]) if tokens else []

    def add_context(self, message: ev.Message, tokens: int, *, is_before_work: bool) -> None:
        """Take in an injected message, if each window has it or it came before the first reply."""
        source = clip(well_formed(message.source), _LONGEST_NAME) or message.role
        if source in ev.RESENT_AFTER_CUT:
            self.context[source] = _shares(tokens, _lengths(message) or [(source, 1)])
        elif is_before_work and source not in _PROMPT_SOURCES and len(self.context) < _MOST_SOURCES:
            earlier = sum(size for _name, size in self.context.get(source, ()))
            self.context[source] = [(source, earlier + tokens)]


def _lengths(message: ev.Message) -> Sizes:
    """Split instructions into their files, and a catalogue into our skills and the others."""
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


def _shares(tokens: int, lengths: Sizes) -> Sizes:
    """Divide tokens by these lengths, so that the shares add up to them exactly."""
    whole = sum(length for _name, length in lengths)
    shares = []
    covered = 0
    given = 0
    for name, length in lengths:
        covered += length
        share = tokens * covered // whole - given
        shares.append((clip(well_formed(name), _LONGEST_NAME), share))
        given += share
    return shares
