"""A window as steps in reading order, and the same with only the conversation left standing."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import TypeVar

from msgspec import Struct

from ctxtray.archive.history import History
from ctxtray.archive.outline import Item
from ctxtray.logs.events import AGENT_MESSAGE, GOAL, Break, TurnEnd

T = TypeVar("T")

LATE_ANSWER = "user-question-reply"
"""The source of an answer that came after its question had stopped waiting."""

_SPOKEN_SOURCES = (LATE_ANSWER, GOAL, AGENT_MESSAGE, "subagent-settled")
_SPOKEN_TOOLS = frozenset({"ask_user_question", "exit_plan_mode"})


class Step(Struct):
    """One message, or an assistant's message with the results of its calls."""

    items: list[Item]
    words_only: bool = False
    """Leave out the reasoning, and every call that is no question or plan."""

    @property
    def shown(self) -> list[Item]:
        return [
            item
            for at, item in enumerate(self.items)
            if not (at and self.words_only) or is_spoken(item.label)
        ]


class ToolRun(Struct):
    """Steps in a row that are folded into one line."""

    steps: list[Step]
    unfolded: bool = False
    """Its steps stand before it in full."""

    @property
    def items(self) -> list[Item]:
        return [item for step in self.steps for item in step.items]

    @property
    def folded(self) -> list[Item]:
        """The calls and their results."""
        return [item for item in self.items if item.tools or item.role == "tool"]

    @property
    def calls(self) -> Counter[str]:
        """How often each tool was called. A call that has no result yet counts too."""
        calls: Counter[str] = Counter()
        for step in self.steps:
            calls += Counter(item.label for item in step.items if item.role == "tool") | Counter(
                step.items[0].tools
            )
        return Counter({name: count for name, count in calls.items() if not is_spoken(name)})

    @property
    def failures(self) -> int:
        return sum(item.is_error and not is_spoken(item.label) for item in self.items)


Entry = Step | ToolRun | Break | TurnEnd


def shown_items(entries: Iterable[Entry]) -> list[Item]:
    """The messages whose text these entries need."""
    return [item for entry in entries if isinstance(entry, Step) for item in entry.shown]


def is_spoken(tool: str) -> bool:
    """Whether this tool's calls are addressed to the person."""
    return tool in _SPOKEN_TOOLS


def steps_of(history: History, window_no: int) -> list[Step | Break | TurnEnd]:
    """A window's steps, with each break in the log and the end of each failed turn in its place."""
    entries: list[Step | Break | TurnEnd] = []
    for found in history.items(window_no):
        last = entries[-1] if entries else None
        if isinstance(found, Break):
            entries.append(found)
            continue
        if found.role == "tool" and isinstance(last, Step) and last.items[0].role == "assistant":
            last.items.append(found)
        else:
            entries.append(Step([found]))
        entries += history.outline.failed_turns.get(found.row, ())
    return entries


def conversation(
    entries: Iterable[Step | T], unfolded_rows: Container[int] = ()
) -> Iterator[Step | ToolRun | T]:
    """What was said, with one ToolRun for the steps between. A run that holds one of these rows is given in full."""
    group: list[Step] = []
    for entry in entries:
        if not isinstance(entry, Step) or _speaks(entry.items[0]):
            yield from _fold(group, unfolded_rows)
            group = []
        if isinstance(entry, Step):
            group.append(entry)
        else:
            yield entry
    yield from _fold(group, unfolded_rows)


def _speaks(item: Item) -> bool:
    if item.role == "assistant":
        return item.has_text or any(map(is_spoken, item.tools))
    return item.role == "person" or (item.role == "injected" and item.label in _SPOKEN_SOURCES)


def _fold(group: list[Step], unfolded_rows: Container[int]) -> Iterator[Step | ToolRun]:
    """Only the first of these steps may speak."""
    run = ToolRun(group)
    run.unfolded = any(item.row in unfolded_rows for item in run.items)
    if run.unfolded:
        yield from group
    elif group and _speaks(group[0].items[0]):
        yield Step(group[0].items, words_only=True)
    if run.calls:
        yield run
