"""The text of a Markdown export. What a session says is fenced or escaped, so it stays text."""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ctxtray.archive.calls import late_answer, view_of_call
from ctxtray.archive.content import paired_calls
from ctxtray.archive.headings import ending, failure_facts, item_heading, run_heading
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.steps import LATE_ANSWER, Entry, Step, ToolRun, is_spoken, shown_items
from ctxtray.clock import moment
from ctxtray.i18n import _
from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.events import Block, Break, Message, TurnEnd
from ctxtray.rules.masking import Masker
from ctxtray.text import inert, markdown_text, one_line

_BACKTICKS = re.compile("``+")


class MarkdownWriter:
    """Writes a session's title, its windows and their entries as Markdown."""

    def __init__(self, history: History, masker: Masker | None) -> None:
        self._history = history
        self._masked = masker is not None
        self._mask: Callable[[str], str] = masker or str

    def opening(self) -> str:
        """Return the title, and a line that says which session this is."""
        session = self._history.session
        facts = [session.id]
        if session.cwd:
            facts.append(session.cwd)
        if self._masked:
            facts.append(_("masked"))
        return f"# {self._line(session.title or session.id)}\n\n{self._line(' · '.join(facts))}\n"

    def window(self, window: Window) -> str:
        """Return a window's heading."""
        name = _("Window #{number}").format(number=window.window_no)
        span = f"{moment(window.opened_at)} – {moment(window.ended_at)}"
        return f"\n## {name} · {span} · {ending(window)}\n"

    def entries(self, batch: list[Entry]) -> Iterator[str]:
        """Yield the text of these entries, whose messages are read in one pass."""
        loaded = iter(self._history.load(shown_items(batch)))
        for entry in batch:
            match entry:
                case Step(words_only=True):
                    yield from self._words(entry.items[0], [next(loaded) for _item in entry.shown])
                case Step():
                    for item in entry.items:
                        yield self._heading(item_heading(item))
                        yield from map(self._block, next(loaded).blocks)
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

    def _words(self, item: Item, messages: list[Message]) -> Iterator[str]:
        """Yield what a step says to the person: its text, questions and plans, with the answers."""
        message = messages[0]
        yield self._heading(item_heading(replace(item, label="") if message.calls else item))
        answer = late_answer(message.text) if item.label == LATE_ANSWER else None
        if answer:
            yield self._fenced(answer.text)
            return
        for block in message.blocks:
            if block.type not in ("reasoning", "tool-call"):
                yield self._block(block)
        for index, answered_by in paired_calls(messages):
            call = message.blocks[index]
            if not is_spoken(call.name):
                continue
            result = messages[answered_by].text if answered_by else ""
            body = view_of_call(call.name, call.arguments, result, None).body
            yield self._fenced(body.text if body else call.arguments)
            if result and not (body and body.holds_result):
                yield self._fenced(result)

    def _block(self, block: Block) -> str:
        if block.type == "opaque":
            caption = _("Attachment: {what}").format(what=attachment_of(block).description)
            return f"\n{self._line(caption)}\n"
        if block.type == "tool-call":
            heading = self._line(_("Tool call: {name}").format(name=block.name))
            return f"\n{heading}\n{self._fenced(block.arguments, 'json')}"
        if block.type == "reasoning":
            return f"\n{_('Reasoning')}\n{self._fenced(block.text)}"
        return self._fenced(block.text)

    def _heading(self, text: str) -> str:
        return f"\n### {self._line(text)}\n"

    def _line(self, text: str) -> str:
        return markdown_text(one_line(self._mask(text), 400))

    def _fenced(self, text: str, language: str = "text") -> str:
        """Return the text in a fence that it cannot close. Windows line ends stay as they are."""
        text = "\r\n".join(map(inert, self._mask(text).split("\r\n")))
        longest_run = max(map(len, _BACKTICKS.findall(text)), default=2)
        fence = "`" * (longest_run + 1)
        return f"\n{fence}{language}\n{text}\n{fence}\n"
