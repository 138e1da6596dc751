"""The rows that dsh writes in formats 0 to 4, cut down to the fields we use.

Undeclared fields, such as `stream` and `meta`, are most of a log's bytes and are skipped without
being built. Each `…Row` is the dsh event that its tag names, and the `…Data` above it is that row's
`data`.

msgspec decodes most lines straight into these classes, which is the "fast path". A line that does
not fit them takes the "slow path" in `decode`, which first reshapes it.
"""

import json
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct

from ctxtray.logs import events as ev

Count = Annotated[int, Meta(ge=0, le=2**53)]
_YEAR_9999 = 253_402_000_000_000  # no later date can be shown
Time = Annotated[int, Meta(ge=0, le=_YEAR_9999)]

# How an anchor begins: "[ctxtray rollover]", or the same with another plugin's name.
_ROLLOVER = re.compile(r"\s*\[[\w-]+ rollover\]")


def compact_json(value: object) -> str:
    """Return JSON as dsh writes it, with no spaces and no escaped letters."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Shape(Struct, rename="camel", gc=False):
    """A part of a row, with dsh's camel-case names."""


class HeaderRow(Shape):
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

    def event(self) -> ev.Event:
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


class AnyRow(Shape):
    """A row of a type that we do not interpret."""

    type: str
    seq: Count
    time: Time = 0

    def event(self) -> ev.Event:
        return ev.Other(self.seq, self.time, self.type)


class Row(Shape, tag_field="type"):
    """A row whose `type` is the subclass's tag. `event` gives what the program sees of it."""

    seq: Count
    time: Time

    def event(self) -> ev.Event:
        return ev.Other(self.seq, self.time, str(self.__struct_config__.tag))


class Replace(Shape):
    """The range of the surface that a message replaces. Format 0 has `start` and `end`."""

    op: Literal["replace"]
    start_seq: Count | None = None
    end_seq: Count | None = None
    start: Count = 0
    end: Count = 0


class SurfaceRow(Row):
    """A row that puts a message on the surface."""

    surface_op: Literal["append"] | Replace

    def replaces(self) -> tuple[int, int] | None:
        op = self.surface_op
        if isinstance(op, str):
            return None
        if op.start_seq is None or op.end_seq is None:
            return op.start, op.end
        return op.start_seq, op.end_seq


class Source(Shape):
    """Who or what a message came from."""

    kind: str = ""
    plugin: str = ""
    summary: str = ""
    call_id: str = ""
    baseline: bool = False


class Block(ev.Block, rename="camel"):
    """A block that we read as it is. Any other fails here, and the slow path makes it `opaque`."""

    type: Literal["text", "reasoning", "tool-call", "tool-result"]
    content: "tuple[Block, ...]" = ()
    """Before format 4, a result's blocks sit inside one of type `tool-result`."""
    is_error: bool = False


class Body(Shape):
    """A message, as far as all roles agree."""

    content: list[Block]


class UserBody(Body):
    source: Source
    id: str = ""


class UserRow(SurfaceRow, tag="user/message"):
    data: UserBody

    def event(self) -> ev.Event:
        source = self.data.source
        blocks = self.data.content
        name = source.plugin or source.kind.removeprefix("plugin:")
        role: ev.Role = "person" if source.kind == "user" else "injected"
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


class MessageData(Shape):
    message: Body


class SystemRow(SurfaceRow, tag="system/message"):
    data: MessageData

    def event(self) -> ev.Event:
        return ev.Message(self.seq, self.time, "system", self.data.message.content, self.replaces())


class DeveloperRow(SurfaceRow, tag="developer/message"):
    data: MessageData

    def event(self) -> ev.Event:
        return ev.Message(
            self.seq, self.time, "developer", self.data.message.content, self.replaces()
        )


class Usage(Shape):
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


class Position(Shape):
    """The turn and step that a row belongs to."""

    turn: Count
    step: Count

    def usage_of(self, usage: Usage | None) -> ev.Usage | None:
        return None if usage is None else usage.of_step(self.turn, self.step)


class AssistantData(Position):
    message: Body
    usage: Usage | None
    """It has no default, so that a row without it takes the slow path and is read in full."""


class AssistantRow(SurfaceRow, tag="assistant/message"):
    data: AssistantData

    def event(self) -> ev.Event:
        data = self.data
        usage = data.usage_of(data.usage)
        return ev.Message(
            self.seq, self.time, "assistant", data.message.content, self.replaces(), usage=usage
        )


class Reason(Shape):
    """Why a request or a turn ended."""

    kind: str
    failure: ev.RequestError | None = None
    error: ev.RequestError | None = None


class Chunk(Shape):
    """A piece of a provider's stream."""

    usage: Usage | None = None
    reason: Reason | None = None

    def failure(self) -> ev.RequestError | None:
        return self.reason.failure if self.reason and self.reason.kind == "error" else None


class ChunkData(Position):
    chunk: Chunk


class ChunkRow(Row, tag="assistant/chunk"):
    data: ChunkData

    def event(self) -> ev.Event:
        chunk = self.data.chunk
        return ev.Attempt(self.seq, self.time, self.data.usage_of(chunk.usage), chunk.failure())


class StreamItem(Shape):
    chunk: Chunk | None = None


class AttemptData(Position):
    stream: list[StreamItem]


class AttemptRow(Row, tag="assistant/attempt"):
    data: AttemptData

    def event(self) -> ev.Event:
        chunks = [item.chunk for item in reversed(self.data.stream) if item.chunk]
        usage = next((chunk.usage for chunk in chunks if chunk.usage), None)
        failure = chunks[0].failure() if chunks else None
        return ev.Attempt(self.seq, self.time, self.data.usage_of(usage), failure)


class ResultBody(Body):
    source: Source
    is_error: bool = False


class ResultData(Shape):
    message: ResultBody


class ResultRow(SurfaceRow, tag="tool/result"):
    data: ResultData

    def event(self) -> ev.Event:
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


class Config(Shape):
    """The model that a request goes to."""

    provider: str
    model: str
    max_tokens: Count | None = None


class Request(Shape):
    config: Config
    tools: list[Any] = []
    system: str = ""


class RequestData(Shape):
    header: Request


class RequestRow(Row, tag="request/header"):
    data: RequestData

    def event(self) -> ev.Event:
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


class ContextData(Shape):
    context_window: Count | None = None


class ContextRow(Row, tag="request/context"):
    data: ContextData

    def event(self) -> ev.Event:
        return ev.RequestContext(self.seq, self.time, self.data.context_window or None)


class SelectionRow(Row, tag="model/selection"):
    def event(self) -> ev.Event:
        return ev.ModelSelected(self.seq, self.time)


class RetryRow(Row, tag="llm/retry-started"):
    data: Position

    def event(self) -> ev.Event:
        return ev.RetryStarted(self.seq, self.time, self.data.turn, self.data.step)


class CompactionData(Shape):
    """What the start and the end of a compaction both carry."""

    compaction_id: str
    error: str | None = None


class StartRow(Row, tag="compaction/start"):
    data: CompactionData

    def event(self) -> ev.Event:
        return ev.CompactionStart(self.seq, self.time, self.data.compaction_id)


class EndRow(Row, tag="compaction/end"):
    data: CompactionData

    def event(self) -> ev.Event:
        return ev.CompactionEnd(self.seq, self.time, self.data.compaction_id, self.data.error)


class ReplacedData(Shape):
    """The size of what the next event replaces."""

    shadowed_token_count: Count
    compaction_id: str | None = None
    provider: str = ""
    model: str = ""
    llm_stream_call: bool = False
    usage: Usage | None = None


class SummaryRow(Row, tag="compaction/summary"):
    data: ReplacedData

    def event(self) -> ev.Event:
        data = self.data
        route = f"{data.provider}/{data.model}" if data.llm_stream_call or data.usage else None
        usage = data.usage.of_step(turn=0, step=0) if data.usage else None
        return ev.ReplacedTokens(
            self.seq, self.time, data.shadowed_token_count, data.compaction_id, route, usage
        )


class PruneRow(SummaryRow, tag="compaction/prune"):
    pass


class TitleData(Shape):
    title: str


class TitleRow(Row, tag="session/title"):
    data: TitleData

    def event(self) -> ev.Event:
        return ev.Title(self.seq, self.time, self.data.title)


class DirectoryData(Shape):
    cwd: str


class DirectoryRow(Row, tag="working-directory/change"):
    data: DirectoryData

    def event(self) -> ev.Event:
        return ev.DirectoryChanged(self.seq, self.time, self.data.cwd)


class WorkspaceRootRow(DirectoryRow, tag="workspace-root/change"):
    """Its successor, in dsh's docs/persistence-changes of 2026-11-13."""


class TodoData(Shape):
    todos: list[ev.Todo]


class TodoRow(Row, tag="todo/write"):
    data: TodoData

    def event(self) -> ev.Event:
        return ev.Todos(self.seq, self.time, self.data.todos)


class CommandData(Shape):
    name: str = ""
    args: str = ""


class CommandRow(Row, tag="command/run"):
    data: CommandData

    def event(self) -> ev.Event:
        return ev.CommandRun(self.seq, self.time, self.data.name, self.data.args)


class CallData(Shape):
    call_id: str = ""
    sub_call_id: str = ""
    name: str = ""
    arguments: Any = None
    """The model's own JSON text, or an object for a call inside `run_code`."""


class CallRow(Row, tag="tool/call"):
    data: CallData

    def event(self) -> ev.Event:
        data = self.data
        call_id = data.sub_call_id or data.call_id
        is_text = isinstance(data.arguments, str)
        arguments = data.arguments if is_text else compact_json(data.arguments)
        return ev.CallStarted(self.seq, self.time, call_id, data.name, arguments)


class DispatchStartRow(CallRow, tag="tool/ptc-dispatch-start"):
    pass


class TextPart(Shape):
    text: str = ""


class DispatchData(CallData):
    content: list[TextPart] = []
    is_error: bool = False


class DispatchRow(Row, tag="tool/ptc-dispatch"):
    data: DispatchData

    def event(self) -> ev.Event:
        data = self.data
        arguments = compact_json(data.arguments)
        result = "\n".join(part.text for part in data.content)
        return ev.Dispatch(
            self.seq, self.time, data.name, arguments, data.is_error, data.sub_call_id, result
        )


class ApprovalData(Shape):
    id: str = ""
    tool_name: str = ""
    reason: str = ""


class AskedRow(Row, tag="approval/asked"):
    data: ApprovalData

    def event(self) -> ev.Event:
        data = self.data
        return ev.ApprovalAsked(self.seq, self.time, data.id, data.tool_name, data.reason)


class DecidedRow(Row, tag="approval/decided"):
    data: ApprovalData

    def event(self) -> ev.Event:
        return ev.ApprovalDecided(self.seq, self.time, self.data.id)


class JobData(Shape):
    job_id: str = ""
    kind: str = ""
    label: str = ""


class JobRow(Row, tag="job/registered"):
    data: JobData

    def event(self) -> ev.Event:
        data = self.data
        running = type(self) is JobRow
        return ev.JobChanged(self.seq, self.time, data.job_id, data.kind, data.label, running)


class JobSettledRow(JobRow, tag="job/settled"):
    pass


class Blocker(Shape):
    code: str = ""


class Goal(Shape):
    objective: str = ""
    phase: str | None = None
    blocked_reason: Blocker | None = None


class GoalData(Shape):
    operation: str = ""
    goal: Goal | None = None


class GoalRow(Row, tag="goal/change"):
    data: GoalData

    def event(self) -> ev.Event:
        goal = self.data.goal or Goal()
        blocker = goal.blocked_reason or Blocker()
        out_of_rounds = blocker.code == "round-limit"
        return ev.GoalChanged(
            self.seq, self.time, self.data.operation, goal.objective, goal.phase, out_of_rounds
        )


class TurnData(Shape):
    turn: Count
    reason: Reason | None = None


class TurnStartRow(Row, tag="turn/start"):
    data: TurnData

    def event(self) -> ev.Event:
        return ev.TurnStart(self.seq, self.time, self.data.turn)


class TurnEndRow(Row, tag="turn/end"):
    data: TurnData

    def event(self) -> ev.Event:
        reason = self.data.reason or Reason("")
        return ev.TurnEnd(
            self.seq, self.time, self.data.turn, reason.kind, reason.error or reason.failure
        )


class SeedData(Shape):
    inherited: bool = False


class SeedRow(Row, tag="session/end-seed"):
    data: SeedData

    def event(self) -> ev.Event:
        return ev.SeedEnd(self.seq, self.time, self.data.inherited)


class PackedData(Shape):
    texts: list[Any] = []
    args: list[Any] = []


class PackedRow(Shape, tag_field="type"):
    """Format 0 packs a run of stream chunks, one seq each, into one row."""

    seq0: Count
    time0: Time
    data: PackedData

    def event(self) -> ev.Event:
        return ev.Other(
            self.seq0,
            self.time0,
            str(self.__struct_config__.tag),
            len(self.data.texts or self.data.args),
        )


# Rows that come with every step are declared only to keep them on the fast path.
_FREQUENT = ("step/start", "step/end", "session-log-deepseek/delivery-accepted")
_PACKED = ("text-chunks", "reasoning-chunks", "tool-call-chunks")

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
    PruneRow,
    TitleRow,
    DirectoryRow,
    WorkspaceRootRow,
    TodoRow,
    CommandRow,
    CallRow,
    DispatchStartRow,
    DispatchRow,
    AskedRow,
    DecidedRow,
    JobRow,
    JobSettledRow,
    GoalRow,
    TurnStartRow,
    TurnEndRow,
    SeedRow,
    *(defstruct("FrequentRow", [], bases=(Row,), tag=tag) for tag in _FREQUENT),
    *(defstruct("PackedRow", [], bases=(PackedRow,), tag=tag) for tag in _PACKED),
)
