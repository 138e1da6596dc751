"""Grouping a window's messages into steps, for the viewer and the export.

A `Step` is an assistant's message together with the results of its tool calls, or any other message
by itself. `steps_of` lists the steps of a window.

`conversation` shortens that list to what the person and the agents said to each other. It collapses
the tool calls in between into a `ToolRun`, which is shown as one line, such as "12 tool calls".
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

# Messages that dsh injects, but which carry the words of the person or of another agent.
_CONVERSATION_SOURCES = (LATE_ANSWER, GOAL, AGENT_MESSAGE, SUBAGENT_SETTLED)


class Step(Struct):
    """One message, or an assistant's message with the results of its calls."""

    items: list[Item]
    """The message and then the results, without their text."""
    words_only: bool = False
    """Show only the message's text, and any question or plan that it puts to the person."""

    @property
    def shown(self) -> list[Item]:
        """The messages whose text is needed to show the step."""
        first, *results = self.items
        if self.words_only:
            results = [item for item in results if is_spoken(item.label)]
        return [first, *results]


class ToolRun(Struct):
    """Consecutive steps whose tool calls are collapsed into one line."""

    steps: list[Step]
    unfolded: bool = False
    """The run is expanded, so its steps are listed in full just before it."""

    @property
    def items(self) -> list[Item]:
        """All the messages of its steps."""
        return [item for step in self.steps for item in step.items]

    @property
    def folded(self) -> list[Item]:
        """The messages that are hidden while the run is collapsed: the calls and their results."""
        return [item for item in self.items if item.tools or item.role == "tool"]

    @property
    def calls(self) -> Counter[str]:
        """How often each tool was called. A call that has no result yet counts too."""
        calls: Counter[str] = Counter()
        for step in self.steps:
            answered = Counter(item.label for item in step.items if item.role == "tool")
            asked = Counter(step.items[0].tools)
            calls += answered | asked  # the larger count for each tool
        return Counter({name: count for name, count in calls.items() if not is_spoken(name)})

    @property
    def failures(self) -> int:
        """How many of the calls failed."""
        return sum(item.is_error and not is_spoken(item.label) for item in self.items)


class Exchange(Struct):
    """A tool call, with the message that made it and its result. `result` is None if none came."""

    caller: Message
    call: Block
    result: Message | None

    def call_alone(self) -> Message:
        """Return a copy of the calling message that contains only this call."""
        return replace(self.caller, blocks=[self.call])


Entry = Step | ToolRun | Break | TurnEnd
"""One element of a displayed window. A TurnEnd is listed only if the turn failed."""


def shown_items(entries: Iterable[Entry]) -> list[Item]:
    """Return the messages that must be read from the log to display these entries."""
    return [item for entry in entries if isinstance(entry, Step) for item in entry.shown]


def is_spoken(tool: str) -> bool:
    """Return whether a tool addresses the person, by asking a question or proposing a plan."""
    return kind_of_tool(tool) in ("question", "plan")


def steps_of(history: History, window_no: int) -> list[Step | Break | TurnEnd]:
    """Return a window's steps in order, together with any damaged parts and failed turns."""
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
    """Return the tool calls that each of these messages makes or answers, by the message's seq."""
    given = {message.seq: message for message in messages}
    steps = [step for step in _all_steps(history) if any(item.seq in given for item in step)]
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


def _all_steps(history: History) -> list[list[Item]]:
    """Return each assistant's message with its results, even if they lie in different windows."""
    items = [item for _window_no, item in history.all_items()]
    steps: list[list[Item]] = []
    for item in sorted(items, key=lambda item: item.row):
        if item.role == "assistant":
            steps.append([item])
        elif item.role == "tool" and steps:
            steps[-1].append(item)
    return steps


def conversation(
    entries: Iterable[Step | T], unfolded_rows: Container[int] = ()
) -> Iterator[Step | ToolRun | T]:
    """Yield the steps in which something was said, with one ToolRun for the calls between them.

    `unfolded_rows` are positions of messages in the log. A run that contains one is expanded, so
    its steps are yielded too. Entries that are not steps are passed through.
    """
    group: list[Step] = []
    for entry in entries:
        if not isinstance(entry, Step) or _is_conversation(entry.items[0]):
            yield from _collapse(group, unfolded_rows)
            group = []
        if isinstance(entry, Step):
            group.append(entry)
        else:
            yield entry
    yield from _collapse(group, unfolded_rows)


def _is_conversation(item: Item) -> bool:
    """Return whether a message is something that the person or an agent said to the other."""
    if item.role == "assistant":
        return item.has_text or any(map(is_spoken, item.tools))
    if item.role == "injected":
        return item.label in _CONVERSATION_SOURCES
    return item.role == "person"


def _collapse(group: list[Step], unfolded_rows: Container[int]) -> Iterator[Step | ToolRun]:
    """Yield what the first step of `group` says, and then one ToolRun for all the group's calls.

    Only the first step can say anything, since a step that does begins a new group.
    """
    run = ToolRun(group)
    run.unfolded = any(item.row in unfolded_rows for item in run.items)
    if run.unfolded:
        yield from group
    elif group and _is_conversation(group[0].items[0]):
        yield Step(group[0].items, words_only=True)
    if run.calls:
        yield run
