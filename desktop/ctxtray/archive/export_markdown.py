"""Formats an export as Markdown, for `export.Export`.

The result reads like the viewer's transcript, with a heading for each context window, message and
tool call. Text from the session is always put in a code fence or escaped, so that a Markdown viewer
never treats it as markup.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ctxtray.archive.calls import CallBody, late_answer, view_of_call
from ctxtray.archive.content import block_text, paired_calls
from ctxtray.archive.headings import ending, failure_facts, item_heading, item_marks, run_heading
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.steps import Entry, Step, ToolRun, is_spoken, shown_items
from ctxtray.clock import moment
from ctxtray.i18n import _
from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.events import LATE_ANSWER, Block, Break, Message, TurnEnd
from ctxtray.rules.masking import Masker
from ctxtray.rules.wording.rollover import sections
from ctxtray.text import inert, markdown_text, one_line

_BACKTICKS = re.compile("``+")
_LANGUAGE = re.compile("[A-Za-z0-9+-]{1,20}")  # as in "py" or "c++"
_LONGEST_LINE = 400


class _Result(NamedTuple):
    """A tool result: its entry in the session's outline, and the loaded message."""

    item: Item
    message: Message


class MarkdownWriter:
    """Writes a session's title, its windows and their entries as Markdown."""

    def __init__(self, history: History, masker: Masker | None) -> None:
        self._history = history
        self._masked = masker is not None
        self._mask: Callable[[str], str] = masker or str  # `str` leaves a text as it is

    def opening(self) -> str:
        """Return the title, and a line that says which session this is."""
        session = self._history.session
        facts = [session.id]
        if session.cwd:
            facts.append(session.cwd)
        if self._masked:
            facts.append(_("masked"))
        # With no title, `session.name` is the start of what the person first wrote. It may end in
        # half a secret, which the masker would not recognise.
        name = (session.title or session.id) if self._masked else session.name
        return f"# {self._line(name)}\n\n{self._line(' · '.join(facts))}\n"

    def window(self, window: Window) -> str:
        """Return a window's heading."""
        name = _("Window #{number}").format(number=window.window_no)
        span = f"{moment(window.opened_at)} – {moment(window.ended_at)}"
        return f"\n## {name} · {span} · {ending(window)}\n"

    def entries(self, batch: list[Entry]) -> Iterator[str]:
        """Yield the text of each step, collapsed run of calls, failed turn and damaged place.

        The messages of the whole batch are read from the log in one pass.
        """
        loaded = iter(self._history.load(shown_items(batch)))
        for entry in batch:
            match entry:
                case Step():
                    yield from self._step(entry, [next(loaded) for _item in entry.shown])
                case ToolRun():
                    title, tools, marks = run_heading(entry)
                    ends = sorted({entry.folded[0].seq, entry.folded[-1].seq})
                    facts = [f"{title}: {tools}", *marks, f"seq {'–'.join(map(str, ends))}"]
                    yield f"\n> {self._line(' · '.join(facts))}\n"
                case TurnEnd():
                    yield self._heading(f"⚠️ {_('The turn failed')} · {failure_facts(entry)}")
                    yield self._fenced(entry.error.message if entry.error else "")
                case Break():
                    yield f"\n> ⚠️ {self._line(entry.note)}\n"

    def _step(self, step: Step, messages: list[Message]) -> Iterator[str]:
        """Yield a step's message, and then each of its tool calls with its result."""
        item = step.items[0]
        message = messages[0]
        # An assistant's label lists its calls, which get headings of their own.
        yield self._heading(item_heading(replace(item, label="") if message.calls else item))
        answer = late_answer(self._mask(message.text)) if item.label == LATE_ANSWER else None
        if answer:
            yield self._fenced(answer.text)
        elif item.role == "anchor" and [block.type for block in message.blocks] == ["text"]:
            yield from self._anchor(message.text)
        else:
            hidden = ("tool-call", "reasoning") if step.words_only else ("tool-call",)
            yield from (self._block(block) for block in message.blocks if block.type not in hidden)
            yield from self._calls(step, messages)

    def _calls(self, step: Step, messages: list[Message]) -> Iterator[str]:
        """Yield each call of a step with its result, and then any results that match no call."""
        results = {i: _Result(step.shown[i], messages[i]) for i in range(1, len(messages))}
        for block_index, result_index in paired_calls(messages):
            call = messages[0].blocks[block_index]
            result = None if result_index is None else results.pop(result_index)
            if is_spoken(call.name) or not step.words_only:
                yield from self._call(call, result)
        for unpaired in results.values():
            yield self._heading(item_heading(unpaired.item))
            yield from map(self._block, unpaired.message.blocks)

    def _anchor(self, text: str) -> Iterator[str]:
        """Yield a rollover's opening message as the viewer shows it, in titled sections."""
        # Mask first: the masker knows a secret by the text around it.
        for section in sections(self._mask(text)):
            if section.title:
                yield f"\n#### {self._line(section.title)}\n"
            yield self._fenced(section.text)

    def _call(self, call: Block, result: _Result | None) -> Iterator[str]:
        """Yield a call as the viewer shows it: a diff, a command or code, and then its result."""
        # Mask first: the masker knows a secret by the text around it, which a diff would change.
        call = replace(call, arguments=self._mask(call.arguments))
        # A question's body marks the options that were chosen, so it needs the person's answer.
        answer = self._mask(result.message.text) if result and is_spoken(call.name) else ""
        cwd = self._mask(self._history.session.cwd or "")
        view = view_of_call(call.name, call.arguments, answer, cwd, compact=False)
        if result:
            outcome = [f"seq {result.item.seq}", *item_marks(result.item)]
        else:
            outcome = [_("no result")]
        facts = [call.name, view.subject, view.options if view.complete else "", *outcome]
        yield f"\n#### {self._line(' · '.join(fact for fact in facts if fact))}\n"

        if not view.complete:  # the heading and the body leave out some of the arguments
            yield self._fenced(block_text(call))
        if view.body:
            yield self._fenced(view.body.text, _language_of(view.body))
        if result and not (view.body and view.body.holds_result):
            yield from map(self._block, result.message.blocks)

    def _block(self, block: Block) -> str:
        if block.type == "opaque":
            caption = _("Attachment: {what}").format(what=attachment_of(block).description)
            return f"\n{self._line(caption)}\n"
        if block.type == "reasoning":
            return f"\n{_('Reasoning')}\n{self._fenced(block.text)}"
        return self._fenced(block_text(block))

    def _heading(self, text: str) -> str:
        return f"\n### {self._line(text)}\n"

    def _line(self, text: str) -> str:
        """Return the text masked, shortened to one line, and with Markdown's marks escaped."""
        return markdown_text(one_line(self._mask(text), _LONGEST_LINE))

    def _fenced(self, text: str, language: str = "text") -> str:
        """Return the text masked and in a code fence, which is longer than any backticks in it.

        Control characters are made visible, except for Windows line ends.
        """
        text = "\r\n".join(map(inert, self._mask(text).split("\r\n")))
        longest_run = max(map(len, _BACKTICKS.findall(text)), default=2)  # a fence has 3 or more
        fence = "`" * (longest_run + 1)
        return f"\n{fence}{language}\n{text}\n{fence}\n"


def _language_of(body: CallBody) -> str:
    """Return the language for a code fence. A name from the session is used only if it is safe."""
    if body.kind in ("diff", "markdown"):
        return body.kind
    return body.language if _LANGUAGE.fullmatch(body.language) else "text"
