"""The events that a session's log is decoded into. They are the same for every format version.

These terms of dsh's are used throughout:

- A "turn" is the agent's work on one prompt, and a "step" is one request to the model within it.
- The "surface" is the list of messages that the model is sent. The log only grows, but a message
  can replace a range of the surface, as a summary does.
- A "fork" is a session whose log begins with a copy of another's events, which is its "seed".
"""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Role = Literal[
    "system", "developer", "person", "injected", "assistant", "tool", "anchor", "summary"
]
"""
Who a message is from. Besides the usual roles:

injected  A plugin's message, which the model gets in the user's role.
anchor    The message with which a rollover opens a new window.
summary   The message with which dsh's own compaction opens a new window.
"""

Health = Literal["ok", "damaged", "unsupported"]

# The sources of injected messages, as the dsh 0.2.1rc2 runtime names them in `MessageSourceMap`.
OWN_SOURCE = "ctxtray"
KEEPS_NOTICE = "ctxtray-keeps"  # our own name for a notice that begins with KEEPS_MARK
RUNTIME_CONTEXT = "runtime-context"
ROOT_INSTRUCTIONS = "root-instructions"
NESTED_INSTRUCTIONS = "agent-instructions"
SKILL_CATALOG = "skill-catalog"
SKILL_INVOCATION = "skill-invocation"
GOAL = "goal"
AGENT_MESSAGE = "agent-message"
SUBAGENT_SETTLED = "subagent-settled"
LATE_ANSWER = "user-question-reply"
CHAT_APP = "im"  # dsh's docs/persistence-changes/2026-10-28-im-message-source.md
RESENT_AFTER_CUT = frozenset(
    {
        ROOT_INSTRUCTIONS,
        SKILL_CATALOG,
        RUNTIME_CONTEXT,
        KEEPS_NOTICE,
        "@deepseek-ai/dsh-system-prompt",
    }
)
"""The sources whose messages are sent again after a rollover or a summary has removed them."""

CONTEXT_SOURCES = RESENT_AFTER_CUT | {
    NESTED_INSTRUCTIONS,
    SKILL_INVOCATION,
    "model-selection",
    "plan-mode",
    "ptc-mode",
    "session-reference",
    "time-context",
    "tool-registry",
    "user-approval",
    "working-directory",
    # Added since, according to dsh's docs/persistence-changes up to 2026-11-24.
    "action-cards",
    "cua-activity",
    "cua-held-inputs",
    "cua-inputs-released",
    "plugin-reference",
    "subagent-user-message",
    "todo-reminder",
}
"""The sources whose messages only inform the agent about its environment, and ask for nothing."""

KEEPS_MARK = "[ctxtray keeps]"
"""The start of the message that lists the keeps."""

# A continued session's first message has the id "<prefix><time>:<session id>". The bridge knows it.
_OPENING_PREFIX = "ctxtray-continues-v1:"
_OPENING_ID = re.compile(rf"{_OPENING_PREFIX}([0-9]{{1,15}}):(.+)", re.DOTALL)


class Block(Struct, gc=False):
    """A part of a message.

    An `opaque` one, such as an image, has its kind in `name` and its JSON in `text`.
    """

    type: Literal["text", "reasoning", "tool-call", "tool-result", "opaque"]
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: str = ""


class Usage(Struct, gc=False):
    """The provider's token counts for one request."""

    turn: int
    step: int
    prompt: int
    """All input tokens, including those read from or written to the cache."""
    cache_read: int
    output: int
    cache_write: int = 0


class RequestError(Struct, gc=False):
    """Why a request failed: the provider's words, with dsh's code for them and the HTTP status."""

    message: str = ""
    code: str = ""
    status: int | None = None


class Todo(Struct, gc=False):
    content: str
    status: str


class Continues(Struct, frozen=True, gc=False):
    """Links a continued session to the earlier one that it takes over from.

    `time` is that of the earlier session's last event at the moment when it was continued.
    """

    session_id: str
    time: int

    @property
    def message_id(self) -> str:
        """The id for the new session's first message. It is the only record of the link."""
        return f"{_OPENING_PREFIX}{self.time}:{self.session_id}"

    @classmethod
    def of(cls, message_id: str) -> "Continues | None":
        """Parse a `message_id`. Return None for the id of any other message."""
        found = _OPENING_ID.fullmatch(message_id)
        if found is None:
            return None
        time, session_id = found.groups()
        return cls(session_id, int(time))


class Event(Struct, gc=False):
    """The base class of all events. `time` is in ms since the epoch.

    Header and Break have no sequence number, and their `seq` is -1.
    """

    seq: int
    time: int


class Header(Event):
    """A log's first line, which says what session it is."""

    version: int
    id: str
    cwd: str | None
    parent: str | None
    """The id of the session that this is a fork or a subagent of."""
    origin: str | None
    """This is "subagent" for a session that another agent started."""
    is_fork: bool = False
    seed_length: int = 0
    """In format 0, how many events a fork inherited."""


class Break(Event):
    """A place where the log is damaged or cannot be understood. It is not itself in the log."""

    health: Health
    note: str
    """A translated explanation for the person."""


class Message(Event):
    """A message on the surface: a prompt, a reply, a tool's result or an injected text."""

    role: Role
    blocks: Sequence[Block]
    replaces: tuple[int, int] | None
    """The first and last seq of the messages that it replaces, or None if it is appended."""
    id: str = ""
    source: str = ""
    """Who injected it: a plugin's name, OWN_SOURCE or ROOT_INSTRUCTIONS."""
    notice: str = ""
    """An injected message's own one-line summary."""
    usage: Usage | None = None
    call_id: str = ""
    """For a tool's result, the id of the call that it answers."""
    is_error: bool = False
    wrappers: int = 0
    """How many blocks an older format wrapped around a tool's result. dsh counts their tokens."""

    @property
    def text(self) -> str:
        """The message's text, without reasoning, calls or attachments."""
        return "\n".join(block.text for block in self.blocks if block.type == "text")

    @property
    def calls(self) -> list[Block]:
        """The tool calls that the message makes."""
        return [block for block in self.blocks if block.type == "tool-call"]

    @property
    def closes_window(self) -> bool:
        """Whether the messages that it replaces become a closed window."""
        return self.replaces is not None and self.role in ("anchor", "summary")


class Attempt(Event):
    """The usage or the error of a request, where the log has it apart from any message."""

    usage: Usage | None
    failure: RequestError | None = None


class RetryStarted(Event):
    """dsh sends a step's request again."""

    turn: int
    step: int


class RequestHeader(Event):
    """The model and the tools of the requests that follow."""

    provider: str
    model: str
    max_tokens: int | None
    tools: str
    """The tool definitions as JSON."""
    system: str
    """The system prompt, in the log formats that do not store it as a message."""


class RequestContext(Event):
    """The context window that dsh declares for the model."""

    window: int | None


class ModelSelected(Event):
    """The person chose a model for the next request."""


class CompactionStart(Event):
    """A rollover or a summary begins."""

    id: str


class ReplacedTokens(Event):
    """dsh's token count for what the next event replaces.

    That is a whole window if there is a `compaction_id`, and otherwise one tool result.
    """

    tokens: int
    compaction_id: str | None
    summarised_by: str | None = None
    """`provider/model`, if dsh asked a model for the summary."""
    usage: Usage | None = None
    """The usage of the request for that summary."""


class CompactionEnd(Event):
    """A rollover or a summary is over, or has failed."""

    id: str
    error: str | None


class Title(Event):
    title: str


class DirectoryChanged(Event):
    """The agent moved to another working directory."""

    cwd: str


class Todos(Event):
    """The agent's whole todo list, as it now stands."""

    todos: list[Todo]


class CommandRun(Event):
    """The person typed a slash command."""

    name: str
    words: str
    """What was typed after the command's name."""


class CallStarted(Event):
    """dsh began to run a tool, for the model or inside `run_code`."""

    id: str
    name: str
    arguments: str = ""


class Dispatch(Event):
    """A finished tool call that was made by a program in dsh's `run_code` tool."""

    name: str
    arguments: str
    is_error: bool
    id: str = ""
    result: str = ""


class ApprovalAsked(Event):
    """A tool may run only if the person allows it."""

    id: str
    tool: str = ""
    reason: str = ""


class ApprovalDecided(Event):
    """The person, or a policy, answered an ApprovalAsked."""

    id: str


class JobChanged(Event):
    """A background job started or ended."""

    id: str
    kind: str
    label: str
    running: bool


class GoalChanged(Event):
    """The session's goal after an `operation` such as create, edit, pause or clear."""

    operation: str
    objective: str
    phase: str | None
    """`active`, `paused`, `blocked` or `complete`; None once it is cleared."""
    out_of_rounds: bool = False
    """It is blocked because it has had all its rounds."""


class TurnStart(Event):
    """The agent begins to work on a prompt."""

    turn: int


class TurnEnd(Event):
    """The agent has stopped working on a prompt."""

    turn: int
    reason: str
    error: RequestError | None = None


class SeedEnd(Event):
    """If `inherited`, the end of a fork's seed. Otherwise, dsh resumed the session here."""

    inherited: bool


class Other(Event):
    """A row of a type that we do not interpret."""

    type: str
    span: int = 1
    """How many seqs the row covers. Format 0 packs many streamed chunks into one row."""


def replaced_range(
    seqs: list[int], first: int, last: int, *, has_system_message: bool
) -> tuple[slice, bool]:
    """Find the messages from seq `first` to seq `last` on a surface that has these `seqs`.

    Return their range, and whether both ends were found. In a damaged log an end can be lost, and
    then the nearest remaining message is used. A system message at the start is never included in
    such a guess. `seqs` need not ascend: once message 9 has replaced 1 to 3, they may be 0, 9, 4.
    """
    start = 1 if has_system_message else 0
    if first in seqs:
        start = seqs.index(first)
        if last in seqs[start:]:
            return slice(start, seqs.index(last, start) + 1), True
    stops = [index + 1 for index, seq in enumerate(seqs) if seq <= last]
    return slice(start, max([start, *stops])), False
