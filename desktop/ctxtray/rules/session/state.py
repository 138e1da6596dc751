"""What is known of a session after its events so far.

It takes memory in proportion to the live window, however long the log is. Sizes come in two units:
`tokens` are counted as dsh's meter counts them (see `meter`), and a `weight` is our own guess (see
`estimate`). A "cut" is a rollover or a summary, which takes messages out of the window.
"""

from typing import Literal

from msgspec import Struct, field

from ctxtray.logs.events import Health, Role
from ctxtray.rules.session.activity import Work
from ctxtray.rules.session.estimate import CountCheck, Estimator, ScriptTokens
from ctxtray.rules.session.meter import Meter
from ctxtray.rules.session.preamble import Preamble
from ctxtray.rules.session.provider_errors import ErrorKind
from ctxtray.rules.session.subjects import Subject
from ctxtray.rules.usage.spending import Spending

ClosedBy = Literal["rollover", "summary"]


class Node(Struct, array_like=True, gc=False):
    """A message on the surface: the list that the model sees."""

    seq: int
    role: Role
    tokens: int
    """By dsh's meter."""
    narrow: int
    wide: int
    """Our estimate of its tokens, for Latin text and for CJK text."""
    calls: int
    """How many tools it calls."""
    label: str
    """A result's tool, or who injected the message."""
    original: int
    """The seq that holds the full text: its own, unless this is a pruned copy."""
    reasoning: int = 0
    """The part of its tokens that some providers do not send again."""
    subject: Subject | None = None
    """What a tool result is about."""
    trimmed: bool = False
    """It is the stub that a trim left."""

    @property
    def weight(self) -> int:
        """Our estimate of its tokens, narrow and wide together."""
        return self.narrow + self.wide


class Point(Struct, array_like=True, gc=False):
    """One request, with the provider's count, or our estimate if that was not believed."""

    seq: int
    time: int
    prompt: int
    window_no: int


class Closing(Struct, gc=False):
    """How a window ended."""

    window_no: int
    by: ClosedBy
    compaction_id: str
    time: int
    events: int
    tokens: int
    automatic: bool = False
    """It was a rollover that the person did not ask for."""


class Shadow(Struct, array_like=True, gc=False):
    """The `ReplacedTokens` event in which dsh says how many tokens its next event replaces."""

    seq: int
    tokens: int
    compaction_id: str | None


class TrimRecord(Struct, gc=False):
    """What one trim took."""

    mark: str
    results: int = 0
    tokens: int = 0


class Failure(Struct, gc=False):
    """A request or a compaction that failed."""

    seq: int
    during: Literal["request", "compaction"]
    route: str | None
    message: str
    kind: ErrorKind = "other"
    window: int | None = None
    """The limit in tokens that the provider named."""
    code: str = ""
    """dsh's name for the cause, such as QUOTA."""
    prompt: int = 0
    """Our estimate of the request."""


class Route(Struct, frozen=True, rename="camel"):
    """A model at a provider, with the sizes that dsh declares for it."""

    provider: str | None = None
    model: str | None = None
    max_tokens: int | None = None
    context_window: int | None = None

    @property
    def key(self) -> str | None:
        """The `provider/model` by which settings name it. None until a model is known."""
        return f"{self.provider}/{self.model}" if self.model else None


class Session(Struct):
    """The state that `fold.apply` builds from a log's events, and that everything else reads."""

    id: str
    version: int
    project: str | None = None
    """The folder that the session was started in."""
    cwd: str | None = None
    """The folder that the agent works in now."""
    parent: str | None = None
    origin: str | None = None
    continues: str | None = None
    """The id of the session that this one continues."""
    awaits_own_reply: bool = False
    """The anchor that opens it has come, and the next reply is the bridge's, not a model's."""
    title: str | None = None
    request: str | None = None
    """The start of the first thing that it was asked to do."""
    created_at: int = 0
    updated_at: int = 0
    worked_at: int = 0
    """When the person last wrote, or a tool not ours was last called. Older notes are stale."""
    next_seq: int = 0
    inherited_until: int | None = None
    """In a fork, the events before this seq are its parent's."""
    health: Health = "ok"
    note: str = ""
    """Why the health is not ok, in words."""

    route: Route = Route()
    switching: bool = False
    """Another model has been chosen, and no request has used it yet."""
    tools_tokens: int = 0
    hidden_system_tokens: int = 0
    """The meter tokens of a system prompt that is not on the surface."""
    header_weight: ScriptTokens = (0, 0)
    """The weight of that system prompt and of the tools' definitions."""
    preamble: Preamble = field(default_factory=Preamble)

    surface: list[Node] = []
    """The messages that the model sees, in order."""
    surface_tokens: int = 0
    reasoning_tokens: int = 0
    shadow_excess: int = 0
    """By how much dsh's figures for what it replaced exceed ours, as they do after a migration."""
    surface_seq: int = -1
    """The last event that changed the surface."""
    returning: dict[str, ScriptTokens] = {}
    """Injected context that a cut took, and that dsh will send again with the next request."""
    open_calls: dict[str, str] = {}
    open_subjects: dict[str, Subject | None] = {}
    """The tools and the subjects of the last step's calls, by the calls' ids."""
    with_subjects: bool = True
    """Whether results get a subject. That is a third of the cost of reading a log, and only a trim
    and the diagnosis need it."""
    meter: Meter = field(default_factory=Meter)
    count_check: CountCheck = field(default_factory=CountCheck)
    estimator: Estimator = field(default_factory=Estimator)
    points: list[Point] = []
    """The most recent requests."""

    turn: int | None = None
    """The open turn."""
    work: Work = field(default_factory=Work)
    spending: Spending = field(default_factory=Spending)
    compacting: bool = False
    shadow: Shadow | None = None
    window_no: int = 1
    closings: list[Closing] = []
    """The most recent ones."""
    trims: list[TrimRecord] = []
    """The most recent ones."""
    opening_prompt: int | None = None
    """The live window's first request."""
    summaries: int = 0
    """How many windows a model's summary has closed."""
    compaction_count: int = 0
    compaction_errors: int = 0
    failures: list[Failure] = []
    """The most recent ones."""
    refused: Failure | None = None
    """The last request, if the provider refused it and no cut has come since."""
    accepted_seq: int = -1
    """`surface_seq` at the last request that the provider accepted."""
    accepted_route: str | None = None
    accepted_prompt: int = 0
    """The largest request that this model has accepted."""
    too_large: Failure | None = None
    """The smallest request that it has refused as too large, since dsh loaded the session."""
    signing_routes: list[str | None] = []
    """The routes that have refused the model's own thinking because the window had changed."""
    last_error: str | None = None
    """The provider's words, if the last turn ended in an error and no other has begun."""
    unchallenged_prompt: int = 0
    """The largest prompt after which dsh sent another with no attempt to compact."""
    challenged: bool = False
    """Something tried to compact, or the model changed, since the last request."""

    def closed_by(self, compaction_id: str) -> Closing | None:
        """Return how a window was closed by this compaction, if it is a recent one."""
        for closing in self.closings:
            if closing.compaction_id == compaction_id:
                return closing
        return None

    @property
    def name(self) -> str:
        """What to call the session in a list."""
        return self.title or self.request or self.id

    @property
    def blank(self) -> bool:
        """Whether nothing has been said or done in it yet."""
        return not (self.worked_at or self.continues or self.points)

    @property
    def top_level(self) -> bool:
        """Whether it is a session of its own, and not a subagent's."""
        return self.origin != "subagent"

    @property
    def signs_thinking(self) -> bool:
        """Whether the provider refuses a step of the model's once anything before it changes."""
        return self.route.key in self.signing_routes

    @property
    def head(self) -> Node | None:
        """The system message, which no cut takes."""
        return self.surface[0] if self.surface and self.surface[0].role == "system" else None

    @property
    def rollovers(self) -> int:
        """How many of its windows we have closed, as against dsh's summaries."""
        return self.window_no - 1 - self.summaries

    @property
    def fixed_weight(self) -> int:
        """The weight of the system prompt and the tools."""
        head = self.head
        return sum(self.header_weight) + (head.weight if head else 0)

    @property
    def fixed_tokens(self) -> int:
        """What the system prompt and the tools take of every window."""
        return self.estimator.tokens(self.fixed_weight, 0)

    @property
    def likely_tokens(self) -> int:
        """Our estimate of the next request."""
        returning = sum(self.estimator.tokens(*weight) for weight in self.returning.values())
        return self.estimator.likely(self.fixed_weight) + returning

    @property
    def has_reading(self) -> bool:
        """Whether there is a count, or it is clear that none will come.

        One answer with no count may only have been cut short.
        """
        return bool(self.points or self.estimator.uncounted > 1 or self.too_large)

    @property
    def estimated(self) -> bool:
        """Whether the last request has no count that we believe, or a cut has come since."""
        if not self.points:
            return self.has_reading
        last = self.points[-1]
        believed = last.prompt == self.meter.last_prompt and not self.estimator.uncounted
        return not believed or last.window_no != self.window_no
