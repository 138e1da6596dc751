"""The text of a Markdown export. All that a session says stands in fences or is escaped, so that it stays text."""

import re
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ctxtray.archive.calls import late_answer, view_of_call
from ctxtray.archive.content import Part, paired_calls, parts
from ctxtray.archive.headings import ending, failure_facts, item_heading, run_heading
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.steps import LATE_ANSWER, Entry, Step, ToolRun, is_spoken, shown_items
from ctxtray.clock import moment
from ctxtray.i18n import _
from ctxtray.logs.events import Break, Message, TurnEnd
from ctxtray.rules.masking import Masker
from ctxtray.text import inert, markdown_text, one_line

_BACKTICKS = re.compile("``+")


class MarkdownWriter:
    """Words a session's title, its windows and their entries."""

    def __init__(self, history: History, masker: Masker | None) -> None:
        self._history, self._masked = history, masker is not None
        self._mask: Callable[[str], str] = masker or str

    def opening(self) -> str:
        session = self._history.session
        facts = [session.id, session.cwd or "", _("masked") if self._masked else ""]
        return f"# {self._line(session.title or session.id)}\n\n{self._line(' · '.join(filter(None, facts)))}\n"

    def window(self, window: Window) -> str:
        name = _("Window #{number}").format(number=window.window_no)
        return f"\n## {name} · {moment(window.opened_at)} – {moment(window.ended_at)} · {ending(window)}\n"

    def entries(self, batch: list[Entry]) -> Iterator[str]:
        loaded = iter(self._history.load(shown_items(batch)))
        for entry in batch:
            match entry:
                case Step(words_only=True):
                    yield from self._words(entry.items[0], [next(loaded) for _item in entry.shown])
                case Step():
                    for item in entry.items:
                        yield self._heading(item_heading(item))
                        yield from map(self._part, parts(next(loaded)))
                case ToolRun():
                    title, tools, marks = run_heading(entry)
                    seqs = "–".join(
                        str(seq) for seq in sorted({entry.folded[0].seq, entry.folded[-1].seq})
                    )
                    yield f"\n> {self._line(' · '.join([f'{title}: {tools}', *marks, f'seq {seqs}']))}\n"
                case TurnEnd():
                    yield self._heading(f"⚠️ {_('The turn failed')} · {failure_facts(entry)}")
                    yield self._fenced(entry.error.message if entry.error else "")
                case Break():
                    yield f"\n> ⚠️ {self._line(entry.note)}\n"

    def _words(self, item: Item, messages: list[Message]) -> Iterator[str]:
        """What a step says to the person: its text, and its questions and plans with their answers."""
        message = messages[0]
        yield self._heading(item_heading(replace(item, label="") if message.calls else item))
        if item.label == LATE_ANSWER and (answer := late_answer(message.text)):
            yield self._fenced(answer.text)
            return
        yield from (
            self._part(part) for part in parts(message) if part.kind in ("text", "attachment")
        )
        for block, answered_by in paired_calls(messages):
            if is_spoken((call := message.blocks[block]).name):
                result = messages[answered_by].text if answered_by else ""
                body = view_of_call(call.name, call.arguments, result, None).body
                yield self._fenced(body.text if body else call.arguments)
                if result and not (body and body.holds_result):
                    yield self._fenced(result)

    def _part(self, part: Part) -> str:
        if part.kind == "attachment":
            return f"\n{self._line(_('Attachment: {what}').format(what=part.name))}\n"
        if part.kind == "tool-call":
            heading = self._line(_("Tool call: {name}").format(name=part.name))
            return f"\n{heading}\n{self._fenced(part.text, 'json')}"
        return (f"\n{_('Reasoning')}\n" if part.kind == "reasoning" else "") + self._fenced(
            part.text
        )

    def _heading(self, text: str) -> str:
        return f"\n### {self._line(text)}\n"

    def _line(self, text: str) -> str:
        return markdown_text(one_line(self._mask(text), 400))

    def _fenced(self, text: str, language: str = "text") -> str:
        text = "\r\n".join(
            map(inert, self._mask(text).split("\r\n"))
        )  # a Windows line end stays as it is
        fence = "`" * (
            max(map(len, _BACKTICKS.findall(text)), default=2) + 1
        )  # one that the text cannot close
        return f"\n{fence}{language}\n{text}\n{fence}\n"
