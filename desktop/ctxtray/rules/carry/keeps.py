"""Words the person's keeps for the model. They are sent with every request, each like this:

    <keep added="2026-12-01">Never push</keep>

When the person removes a keep, older messages in the window may still show it. So `SentKeeps`
follows the log to know which ones the model has seen, and the new text names them as withdrawn.

While the engine is down, `resources/bridge/keeps.mjs` reads and writes the same format.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.session.state import Node
from ctxtray.text import one_line

KeepScope = Literal["session", "project"]

_HEADING = (
    ev.KEEPS_MARK + " The person's standing instructions for this {scope}. Follow them, unless a "
    "later message of the person's says otherwise. This list is re-sent automatically, so its "
    "position does not show when they were added."
)
_WITHDRAWN = f"{ev.KEEPS_MARK} The person has withdrawn these, so they no longer hold:"
_LEFT_OUT = ev.KEEPS_MARK + " {count} of the person's keeps did not fit this window. Tell them so."
_MAX_WITHDRAWN = 20
_KEEP = re.compile(r'^<keep added="[^"\n]*">(.*?)</keep>$', re.MULTILINE | re.DOTALL)
_TAG_START = re.compile(r"<(?=/?keep[ >])")


class Keep(Struct, frozen=True):
    """One of the person's standing instructions."""

    text: str
    scope: KeepScope = "session"
    added: str = ""
    """The day, as 2026-12-01."""


class SentKeeps:
    """Follows a log to know which keeps the model has been shown in the current window."""

    def __init__(self) -> None:
        self.seq: int | None = None
        """The seq of the newest message that can hold keeps: dsh's runtime context, or ours."""
        self.text = ""
        """What that message says of them."""
        self._listed: dict[int, list[str]] = {}
        """By its seq, the keeps in each message of this window, and in the last one before it."""

    def add(self, message: ev.Message, removed: Sequence[Node]) -> None:
        """Take in any message of the log, with those that it replaces."""
        if message.role in ("anchor", "summary"):
            self._close_window(removed)
        if message.source not in (ev.RUNTIME_CONTEXT, ev.KEEPS_NOTICE):
            return
        _before, mark, rest = message.text.partition(ev.KEEPS_MARK)
        self.seq = message.seq
        self.text = mark + rest
        self._listed[message.seq] = _KEEP.findall(rest)

    def withdrawn(self, keeps: Sequence[Keep]) -> list[str]:
        """Return the texts that the model has been shown and that are not among these keeps."""
        current = {_escaped(keep.text) for keep in keeps}
        shown = dict.fromkeys(text for listed in self._listed.values() for text in listed)
        return [text for text in shown if text not in current]

    def _close_window(self, archived: Sequence[Node]) -> None:
        """Forget the lists of keeps in the archived messages, except for the newest list.

        That one is needed until the next is sent, to name a keep that is withdrawn in between.
        """
        last = max((node.original_seq for node in archived), default=-1)
        self._listed = {
            seq: listed for seq, listed in self._listed.items() if seq > last or seq == self.seq
        }


def listing(keeps: Sequence[Keep]) -> str:
    """Write the keeps, whole and unmasked, under a heading for each scope."""
    lines = []
    for scope in dict.fromkeys(keep.scope for keep in keeps):
        lines.append(_HEADING.format(scope=scope))
        lines += [_line(keep) for keep in keeps if keep.scope == scope]
    return "\n".join(lines)


def standing_text(
    keeps: Sequence[Keep], sent: SentKeeps, tokens: int, count_tokens: Callable[[str], int]
) -> str:
    """Return the text for the next request: the keeps that fit in `tokens`, and the withdrawn."""
    fitting = []
    for keep in keeps:
        size = count_tokens(_line(keep))
        if size <= tokens:
            fitting.append(keep)
            tokens -= size
    lines = [listing(fitting)] if fitting else []
    if len(fitting) < len(keeps):
        lines.append(_LEFT_OUT.format(count=len(keeps) - len(fitting)))
    withdrawn = sent.withdrawn(keeps)[-_MAX_WITHDRAWN:]
    if withdrawn:
        lines.append(_WITHDRAWN)
        lines += [f"- {one_line(text)}" for text in withdrawn]
    return "\n".join(lines)


def keep_lines(keeps: Sequence[Keep]) -> list[str]:
    """Number the keeps as `ctxtray keep list` does."""
    return [f"Keep {number}: {keep.text}" for number, keep in enumerate(keeps, 1)]


def _line(keep: Keep) -> str:
    return f'<keep added="{keep.added}">{_escaped(keep.text)}</keep>'


def _escaped(text: str) -> str:
    return _TAG_START.sub("&lt;", text)
