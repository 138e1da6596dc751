"""Grouping a window's messages into steps, for the viewer and the export.

A step is an assistant's message with the results of its calls, or any other message alone. The
conversation view shows only what is "spoken", which is what the person and the agents say to each
other, and folds the tool steps in between into one `ToolRun`.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.content import paired_calls
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item
from ctxtray.logs.calls import kind_of_tool
from ctxtray.logs.events import (
    AGENT_MESSAGE,
    GOAL,
    LATE_ANSWER,
    SUBAGENT_SETTLED,
    Block,
    Break,
    Message,
    TurnEnd,
)

T = TypeVar("T")

_SPOKEN_SOURCES = (LATE_ANSWER, GOAL, AGENT_MESSAGE, SUBAGENT_SETTLED)


class Step(Struct):
    """One message, or an assistant's message with the results of its calls."""

    items: list[Item]
    words_only: bool = False
    """Leave out the reasoning, and every call that is no question or plan."""

    @property
    def shown(self) -> list[Item]:
        """The messages whose text is needed to show the step."""
        first, *results = self.items
        if self.words_only:
            results = [item for item in results if is_spoken(item.label)]
        return [first, *results]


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
            answered = Counter(item.label for item in step.items if item.role == "tool")
            asked = Counter(step.items[0].tools)
            calls += answered | asked
        return Counter({name: count for name, count in calls.items() if not is_spoken(name)})

    @property
    def failures(self) -> int:
        """How many of the calls failed."""
        return sum(item.is_error and not is_spoken(item.label) for item in self.items)


class Exchange(Struct):
    """A call, the message that made it, and its result if it has one."""

    caller: Message
    call: Block
    result: Message | None

    def call_alone(self) -> Message:
        """Return the caller without its reasoning, its text and its other calls."""
        return replace(self.caller, blocks=[self.call])


Entry = Step | ToolRun | Break | TurnEnd


def shown_items(entries: Iterable[Entry]) -> list[Item]:
    """Return the messages whose text these entries need."""
    return [item for entry in entries if isinstance(entry, Step) for item in entry.shown]


def is_spoken(tool: str) -> bool:
    """Return whether this tool's calls are addressed to the person."""
    return kind_of_tool(tool) in ("question", "plan")


def steps_of(history: History, window_no: int) -> list[Step | Break | TurnEnd]:
    """Return a window's steps, with the log's breaks and the failed turns in their places."""
    entries: list[Step | Break | TurnEnd] = []
    for item in history.items(window_no):
        if isinstance(item, Break):
            entries.append(item)
            continue
        last = entries[-1] if entries else None
        if item.role == "tool" and isinstance(last, Step) and last.items[0].role == "assistant":
            last.items.append(item)
        else:
            entries.append(Step([item]))
        entries += history.outline.failed_turns.get(item.row, ())
    return entries


def exchanges_of(history: History, messages: Sequence[Message]) -> dict[int, list[Exchange]]:
    """Return the exchanges that each of these messages is part of, by its seq."""
    given = {message.seq: message for message in messages}
    steps: list[list[Item]] = []
    for item in sorted((item for _window_no, item in history.all_items()), key=lambda i: i.row):
        if item.role == "assistant":
            steps.append([item])
        elif item.role == "tool" and steps:
            steps[-1].append(item)
    steps = [step for step in steps if any(item.seq in given for item in step)]

    unread = [item for step in steps for item in step if item.seq not in given]
    loaded = given | {item.seq: message for item, message in history.stream(unread)}
    exchanges: dict[int, list[Exchange]] = {seq: [] for seq in given}
    for step in steps:
        step_messages = [loaded[item.seq] for item in step]
        caller = step_messages[0]
        for block_index, result_index in paired_calls(step_messages):
            result = None if result_index is None else step_messages[result_index]
            exchange = Exchange(caller, caller.blocks[block_index], result)
            for message in (caller, exchange.result):
                if message and message.seq in given:
                    exchanges[message.seq].append(exchange)
    return exchanges


def conversation(
    entries: Iterable[Step | T], unfolded_rows: Container[int] = ()
) -> Iterator[Step | ToolRun | T]:
    """Yield what was said, with one ToolRun for the steps between.

    A run that holds one of `unfolded_rows` is given in full.
    """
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
    """Yield the words of the first step, which alone can have any, and one run of all the calls."""
    run = ToolRun(group)
    run.unfolded = any(item.row in unfolded_rows for item in run.items)
    if run.unfolded:
        yield from group
    elif group and _speaks(group[0].items[0]):
        yield Step(group[0].items, words_only=True)
    if run.calls:
        yield run
