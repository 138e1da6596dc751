"""The JSON that dsh writes to its logs in formats 0 to 4, reduced to the fields that we use.

Each line of a log is a "row", such as:

    {"type": "session/title", "seq": 7, "time": 1750000000000, "data": {"title": "Fix the build"}}

Every type of row has a `…Row` class here, whose `tag` is that type. The `…Data` class above it
describes the row's `data`. A row's `to_event` method converts it to one of the classes in `events`,
which are the same for all formats.

`decode` has msgspec parse lines straight into these classes. Undeclared fields, such as `stream`
and `meta`, make up most of a log and are skipped. A line that does not fit takes the "slow path" in
`decode`, which reshapes it first.
"""

import json
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct

from ctxtray.logs import events as ev

Count = Annotated[int, Meta(ge=0, le=2**53)]
_YEAR_9999 = 253_402_000_000_000  # in ms since the epoch; no later date can be shown
Time = Annotated[int, Meta(ge=0, le=_YEAR_9999)]

# How an anchor begins: "[ctxtray rollover]", or the same with another plugin's name.
_ROLLOVER = re.compile(r"\s*\[[\w-]+ rollover\]")


def compact_json(value: object) -> str:
    """Return JSON as dsh writes it, with no spaces and no escaped letters."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class CamelStruct(Struct, rename="camel", gc=False):
    """The base of all classes here. A field such as `created_at` is read from `createdAt`."""


class HeaderRow(CamelStruct):
    """A log's first line."""

    type: Literal["session"]
    version: Count
    id: str
    created_at: Time = 0
    cwd: str | None = None
    parent_session: str | None = None
    origin: str | None = None
    is_seeded: bool = False
    seed_length: Count = 0

    def to_event(self) -> ev.Event:
        return ev.Header(
            seq=-1,
            time=self.created_at,
            version=self.version,
            id=self.id,
            cwd=self.cwd,
            parent=self.parent_session,
            origin=self.origin,
            is_fork=self.is_seeded,
            seed_length=self.seed_length,
        )


class AnyRow(CamelStruct):
    """A row of a type that we do not interpret."""

    type: str
    seq: Count
    time: Time = 0

    def to_event(self) -> ev.Event:
        return ev.Other(self.seq, self.time, self.type)


class Row(CamelStruct, tag_field="type"):
    """A row whose `type` is the tag of a subclass."""

    seq: Count
    time: Time

    def to_event(self) -> ev.Event:
        """Convert the row to an event. Subclasses override this to return a more specific one."""
        return ev.Other(self.seq, self.time, str(self.__struct_config__.tag))


# Messages


class Replace(CamelStruct):
    """The range of the surface that a message replaces. Format 0 has `start` and `end`."""

    op: Literal["replace"]
    start_seq: Count | None = None
    end_seq: Count | None = None
    start: Count = 0
    end: Count = 0


class SurfaceRow(Row):
    """A row that adds a message to the "surface", the list of messages that the model is sent."""

    surface_op: Literal["append"] | Replace

    def replaces(self) -> tuple[int, int] | None:
        """Return the first and last seq that the message replaces, or None if it is appended."""
        op = self.surface_op
        if isinstance(op, str):
            return None
        if op.start_seq is None or op.end_seq is None:
            return op.start, op.end
        return op.start_seq, op.end_seq


class Source(CamelStruct):
    """Who wrote a message. A plugin is named in `plugin`, or from format 4 on in `kind`."""

    kind: str = ""
    plugin: str = ""
    summary: str = ""
    call_id: str = ""
    baseline: bool = False
    """Tells the project's root AGENTS.md from a nested one, which has the same `kind`."""


class Block(ev.Block, rename="camel"):
    """A content block of a known type. Any other type takes the slow path and becomes `opaque`."""

    type: Literal["text", "reasoning", "tool-call", "tool-result"]
    content: "tuple[Block, ...]" = ()
    """Before format 4, a result's blocks sit inside one of type `tool-result`."""
    is_error: bool = False


class Body(CamelStruct):
    content: list[Block]


class UserBody(Body):
    source: Source
    id: str = ""


class UserRow(SurfaceRow, tag="user/message"):
    """A message in the user's role. It can be from the person, a plugin or a compaction."""

    data: UserBody

    def to_event(self) -> ev.Event:
        source = self.data.source
        blocks = self.data.content
        name = source.plugin or source.kind.removeprefix("plugin:")
        role: ev.Role = "person" if source.kind == "user" else "injected"

        # dsh's `source` does not tell these cases apart, so look at the message itself.
        if name in ("compact", "compact-checkpoint"):
            role = "anchor" if any(_ROLLOVER.match(block.text) for block in blocks) else "summary"
        elif name == ev.OWN_SOURCE and ev.Continues.of(self.data.id):
            role = "anchor"
        elif name == ev.OWN_SOURCE and blocks and blocks[0].text.startswith(ev.KEEPS_MARK):
            name = ev.KEEPS_NOTICE
        elif name == ev.NESTED_INSTRUCTIONS and source.baseline:
            name = ev.ROOT_INSTRUCTIONS
        return ev.Message(
            self.seq, self.time, role, blocks, self.replaces(), self.data.id, name, source.summary
        )


class MessageData(CamelStruct):
    message: Body


class SystemRow(SurfaceRow, tag="system/message"):
    data: MessageData

    def to_event(self) -> ev.Event:
        return ev.Message(self.seq, self.time, "system", self.data.message.content, self.replaces())


class DeveloperRow(SurfaceRow, tag="developer/message"):
    data: MessageData

    def to_event(self) -> ev.Event:
        return ev.Message(
            self.seq, self.time, "developer", self.data.message.content, self.replaces()
        )


class Usage(CamelStruct):
    """A provider's token counts, as dsh logs them."""

    input_tokens: Count
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0

    def of_step(self, turn: int, step: int) -> ev.Usage:
        """Return the counts with one figure for the whole prompt, cached or not."""
        prompt = self.input_tokens + self.cache_read_tokens + self.cache_write_tokens
        return ev.Usage(
            turn, step, prompt, self.cache_read_tokens, self.output_tokens, self.cache_write_tokens
        )


class StepData(CamelStruct):
    turn: Count
    step: Count

    def usage_of(self, usage: Usage | None) -> ev.Usage | None:
        """Return `usage` as the usage of this row's step, or None if it is None."""
        return None if usage is None else usage.of_step(self.turn, self.step)


class AssistantData(StepData):
    message: Body
    usage: Usage | None
    """It has no default, so that a row without it takes the slow path, which looks in `stream`."""


class AssistantRow(SurfaceRow, tag="assistant/message"):
    data: AssistantData

    def to_event(self) -> ev.Event:
        data = self.data
        usage = data.usage_of(data.usage)
        return ev.Message(
            self.seq, self.time, "assistant", data.message.content, self.replaces(), usage=usage
        )


class Reason(CamelStruct):
    """Why a request or a turn ended."""

    kind: str
    failure: ev.RequestError | None = None
    error: ev.RequestError | None = None


class Chunk(CamelStruct):
    """A piece of a provider's stream."""

    usage: Usage | None = None
    reason: Reason | None = None

    def failure(self) -> ev.RequestError | None:
        """Return the provider's error, if this chunk ends the stream with one."""
        return self.reason.failure if self.reason and self.reason.kind == "error" else None


class ChunkData(StepData):
    chunk: Chunk


class ChunkRow(Row, tag="assistant/chunk"):
    """One piece of a reply as it was streamed, which older formats log as a row of its own."""

    data: ChunkData

    def to_event(self) -> ev.Event:
        chunk = self.data.chunk
        return ev.Attempt(self.seq, self.time, self.data.usage_of(chunk.usage), chunk.failure())


class StreamItem(CamelStruct):
    chunk: Chunk | None = None


class AttemptData(StepData):
    stream: list[StreamItem]


class AttemptRow(Row, tag="assistant/attempt"):
    """A request that gave no message, with everything that the provider streamed."""

    data: AttemptData

    def to_event(self) -> ev.Event:
        chunks = [item.chunk for item in self.data.stream if item.chunk]
        usage = next((chunk.usage for chunk in reversed(chunks) if chunk.usage), None)
        failure = chunks[-1].failure() if chunks else None
        return ev.Attempt(self.seq, self.time, self.data.usage_of(usage), failure)


class ResultBody(Body):
    source: Source
    is_error: bool = False


class ResultData(CamelStruct):
    message: ResultBody


class ResultRow(SurfaceRow, tag="tool/result"):
    data: ResultData

    def to_event(self) -> ev.Event:
        body = self.data.message
        blocks: list[Block] = []
        result = ev.Message(
            self.seq,
            self.time,
            "tool",
            blocks,
            self.replaces(),
            call_id=body.source.call_id,
            is_error=body.is_error,
        )
        for block in body.content:
            if block.type == "tool-result":
                blocks += block.content
                result.wrappers += 1
                result.is_error |= block.is_error
            else:
                blocks.append(block)
        return result


# Requests


class Config(CamelStruct):
    provider: str
    model: str
    max_tokens: Count | None = None


class Request(CamelStruct):
    config: Config
    tools: list[Any] = []
    system: str = ""


class RequestData(CamelStruct):
    header: Request


class RequestRow(Row, tag="request/header"):
    """The model, tools and system prompt of the requests that follow."""

    data: RequestData

    def to_event(self) -> ev.Event:
        header = self.data.header
        config = header.config
        tools = compact_json(header.tools) if header.tools else ""
        return ev.RequestHeader(
            self.seq,
            self.time,
            config.provider,
            config.model,
            config.max_tokens,
            tools,
            header.system,
        )


class ContextData(CamelStruct):
    context_window: Count | None = None


class ContextRow(Row, tag="request/context"):
    data: ContextData

    def to_event(self) -> ev.Event:
        return ev.RequestContext(self.seq, self.time, self.data.context_window or None)


class SelectionRow(Row, tag="model/selection"):
    def to_event(self) -> ev.Event:
        return ev.ModelSelected(self.seq, self.time)


class RetryRow(Row, tag="llm/retry-started"):
    data: StepData

    def to_event(self) -> ev.Event:
        return ev.RetryStarted(self.seq, self.time, self.data.turn, self.data.step)


# Compactions


class CompactionData(CamelStruct):
    compaction_id: str
    error: str | None = None


class StartRow(Row, tag="compaction/start"):
    data: CompactionData

    def to_event(self) -> ev.Event:
        return ev.CompactionStart(self.seq, self.time, self.data.compaction_id)


class EndRow(Row, tag="compaction/end"):
    data: CompactionData

    def to_event(self) -> ev.Event:
        return ev.CompactionEnd(self.seq, self.time, self.data.compaction_id, self.data.error)


class ReplacedData(CamelStruct):
    """The size of what the next event replaces."""

    shadowed_token_count: Count
    compaction_id: str | None = None
    provider: str = ""
    model: str = ""
    llm_stream_call: bool = False
    usage: Usage | None = None


class SummaryRow(Row, tag="compaction/summary"):
    """Comes just before the message that replaces a window, or that shortens one tool result."""

    data: ReplacedData

    def to_event(self) -> ev.Event:
        data = self.data
        asked_a_model = data.llm_stream_call or data.usage is not None
        route = f"{data.provider}/{data.model}" if asked_a_model else None
        usage = data.usage.of_step(turn=0, step=0) if data.usage else None
        return ev.ReplacedTokens(
            self.seq, self.time, data.shadowed_token_count, data.compaction_id, route, usage
        )


# The session's title, directory, todo list and slash commands


class TitleData(CamelStruct):
    title: str


class TitleRow(Row, tag="session/title"):
    data: TitleData

    def to_event(self) -> ev.Event:
        return ev.Title(self.seq, self.time, self.data.title)


class DirectoryData(CamelStruct):
    cwd: str


class DirectoryRow(Row, tag="working-directory/change"):
    data: DirectoryData

    def to_event(self) -> ev.Event:
        return ev.DirectoryChanged(self.seq, self.time, self.data.cwd)


class TodoData(CamelStruct):
    todos: list[ev.Todo]


class TodoRow(Row, tag="todo/write"):
    data: TodoData

    def to_event(self) -> ev.Event:
        return ev.Todos(self.seq, self.time, self.data.todos)


class CommandData(CamelStruct):
    name: str = ""
    args: str = ""


class CommandRow(Row, tag="command/run"):
    data: CommandData

    def to_event(self) -> ev.Event:
        return ev.CommandRun(self.seq, self.time, self.data.name, self.data.args)


# Tool calls, approvals and background jobs


class CallData(CamelStruct):
    call_id: str = ""
    sub_call_id: str = ""
    name: str = ""
    arguments: Any = None
    """The model's own JSON text, or an object for a call inside `run_code`."""


class CallRow(Row, tag="tool/call"):
    """dsh has begun to run a tool."""

    data: CallData

    def to_event(self) -> ev.Event:
        data = self.data
        call_id = data.sub_call_id or data.call_id
        is_text = isinstance(data.arguments, str)
        arguments = data.arguments if is_text else compact_json(data.arguments)
        return ev.CallStarted(self.seq, self.time, call_id, data.name, arguments)


class TextPart(CamelStruct):
    text: str = ""


class DispatchData(CallData):
    content: list[TextPart] = []
    is_error: bool = False


class DispatchRow(Row, tag="tool/ptc-dispatch"):
    """A finished call that a program in `run_code` made."""

    data: DispatchData

    def to_event(self) -> ev.Event:
        data = self.data
        arguments = compact_json(data.arguments)
        result = "\n".join(part.text for part in data.content)
        return ev.Dispatch(
            self.seq, self.time, data.name, arguments, data.is_error, data.sub_call_id, result
        )


class ApprovalData(CamelStruct):
    id: str = ""
    tool_name: str = ""
    reason: str = ""


class AskedRow(Row, tag="approval/asked"):
    data: ApprovalData

    def to_event(self) -> ev.Event:
        data = self.data
        return ev.ApprovalAsked(self.seq, self.time, data.id, data.tool_name, data.reason)


class DecidedRow(Row, tag="approval/decided"):
    data: ApprovalData

    def to_event(self) -> ev.Event:
        return ev.ApprovalDecided(self.seq, self.time, self.data.id)


class JobData(CamelStruct):
    job_id: str = ""
    kind: str = ""
    label: str = ""


class JobRow(Row, tag="job/registered"):
    """A background job has started or ended."""

    data: JobData

    def to_event(self) -> ev.Event:
        data = self.data
        running = self.__struct_config__.tag == "job/registered"
        return ev.JobChanged(self.seq, self.time, data.job_id, data.kind, data.label, running)


# Goals, turns and forks


class Blocker(CamelStruct):
    code: str = ""


class Goal(CamelStruct):
    objective: str = ""
    phase: str | None = None
    blocked_reason: Blocker | None = None


class GoalData(CamelStruct):
    operation: str = ""
    goal: Goal | None = None


class GoalRow(Row, tag="goal/change"):
    data: GoalData

    def to_event(self) -> ev.Event:
        goal = self.data.goal or Goal()
        blocker = goal.blocked_reason or Blocker()
        out_of_rounds = blocker.code == "round-limit"
        return ev.GoalChanged(
            self.seq, self.time, self.data.operation, goal.objective, goal.phase, out_of_rounds
        )


class TurnData(CamelStruct):
    turn: Count
    reason: Reason | None = None


class TurnStartRow(Row, tag="turn/start"):
    data: TurnData

    def to_event(self) -> ev.Event:
        return ev.TurnStart(self.seq, self.time, self.data.turn)


class TurnEndRow(Row, tag="turn/end"):
    data: TurnData

    def to_event(self) -> ev.Event:
        reason = self.data.reason or Reason("")
        return ev.TurnEnd(
            self.seq, self.time, self.data.turn, reason.kind, reason.error or reason.failure
        )


class SeedData(CamelStruct):
    inherited: bool = False


class SeedRow(Row, tag="session/end-seed"):
    """Ends the events that a fork inherited, or that were there when dsh resumed the session."""

    data: SeedData

    def to_event(self) -> ev.Event:
        return ev.SeedEnd(self.seq, self.time, self.data.inherited)


class PackedData(CamelStruct):
    texts: list[Any] = []
    args: list[Any] = []


class PackedRow(CamelStruct, tag_field="type"):
    """Format 0 packs a run of stream chunks, one seq each, into one row."""

    seq0: Count
    time0: Time
    data: PackedData

    def to_event(self) -> ev.Event:
        chunk_count = len(self.data.texts or self.data.args)
        return ev.Other(self.seq0, self.time0, str(self.__struct_config__.tag), span=chunk_count)


# Row types that need no class of their own, each with the class that reads it.
_OTHER_TYPES: dict[str, type[Struct]] = {
    "compaction/prune": SummaryRow,
    "job/settled": JobRow,
    "tool/ptc-dispatch-start": CallRow,
    # The successor of "working-directory/change", in dsh's docs/persistence-changes of 2026-11-13.
    "workspace-root/change": DirectoryRow,
    "text-chunks": PackedRow,
    "reasoning-chunks": PackedRow,
    "tool-call-chunks": PackedRow,
    # We do not interpret these. But they come with every step, so they must take the fast path.
    "step/start": Row,
    "step/end": Row,
    "session-log-deepseek/delivery-accepted": Row,
}

ROWS: tuple[type[Struct], ...] = (
    UserRow,
    SystemRow,
    DeveloperRow,
    AssistantRow,
    ChunkRow,
    AttemptRow,
    ResultRow,
    RequestRow,
    ContextRow,
    SelectionRow,
    RetryRow,
    StartRow,
    EndRow,
    SummaryRow,
    TitleRow,
    DirectoryRow,
    TodoRow,
    CommandRow,
    CallRow,
    DispatchRow,
    AskedRow,
    DecidedRow,
    JobRow,
    GoalRow,
    TurnStartRow,
    TurnEndRow,
    SeedRow,
    *(defstruct(base.__name__, [], bases=(base,), tag=tag) for tag, base in _OTHER_TYPES.items()),
)
"""Every class that a row can be decoded into, except HeaderRow and AnyRow."""
