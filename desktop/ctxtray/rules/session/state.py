"""`Session`, the state of a session after the events read so far, and the records inside it.

Only sizes and labels are kept, and never the text of messages, so a long log needs little memory.
These terms are used throughout:

- The *surface* is dsh's word for the list of messages that the model is currently sent.
- A *compaction* replaces most of the surface with one message, and so starts a new *window*. It is
  either our rollover or dsh's summary.
- A *trim* replaces single tool results with one-line stubs, and starts no new window.
- A *request* is one call of the model, and a *seq* is an event's number in the log.
- A message has two sizes. `tokens` is dsh's count, at four characters to a token. Its *weight* is
  our own first guess in tokens, which we then scale to match the counts that the provider reports.
"""

from typing import Literal, TypeVar

from msgspec import Struct, field

from ctxtray.logs.events import Health, Role
from ctxtray.rules.session.activity import Work
from ctxtray.rules.session.count_check import CountCheck
from ctxtray.rules.session.estimate import Estimator, Weight
from ctxtray.rules.session.meter import Meter
from ctxtray.rules.session.preamble import Preamble
from ctxtray.rules.session.provider_errors import ErrorKind
from ctxtray.rules.session.subjects import Subject
from ctxtray.rules.usage.spending import Spending

T = TypeVar("T")
ClosedBy = Literal["rollover", "summary"]


class Node(Struct, array_like=True, gc=False):
    """The size and the role of one message on the surface."""

    seq: int
    role: Role
    tokens: int
    latin: int
    """The weight of all its text that is not Chinese, Japanese or Korean."""
    cjk: int
    """The weight of its Chinese, Japanese and Korean text."""
    calls: int
    """How many tools it calls."""
    label: str
    """For a tool result, the tool's name. For injected context, its source."""
    original_seq: int
    """The seq that holds the full text. It differs from `seq` if this is a shortened copy."""
    reasoning: int = 0
    """The part of `tokens` that is reasoning, which some providers do not send again."""
    subject: Subject | None = None
    """For a tool result, the file or command that it is about."""
    trimmed: bool = False
    """Whether this is the one-line stub that a trim left in place of a result."""

    @property
    def weight(self) -> int:
        return self.latin + self.cjk


class RequestSize(Struct, array_like=True, gc=False):
    """The size of one request: the provider's count, or our estimate if that was implausible."""

    seq: int
    time: int
    tokens: int
    window_no: int


class Closing(Struct, gc=False):
    """The compaction that ended a window, with the number and size of the messages it replaced."""

    window_no: int
    by: ClosedBy
    compaction_id: str
    time: int
    events: int
    tokens: int
    automatic: bool = False
    """Whether it was a rollover that the user did not ask for."""


class Replacement(Struct, array_like=True, gc=False):
    """dsh's announcement of how many tokens the next event will replace."""

    seq: int
    tokens: int
    compaction_id: str | None


class TrimRecord(Struct, gc=False):
    """How many results and tokens one trim removed. `mark` identifies its command."""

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
    request_tokens: int = 0
    """Our estimate of the request's size."""

    def cap(self, tokens: int) -> int:
        """Return `tokens`, or the limit that the provider named if that is lower."""
        return min(tokens, self.window) if self.window else tokens


class Route(Struct, frozen=True, rename="camel"):
    """A model at a provider, with the sizes that dsh declares for it."""

    provider: str | None = None
    model: str | None = None
    max_tokens: int | None = None
    context_window: int | None = None

    @property
    def key(self) -> str | None:
        """The name `provider/model`, as used in the settings. None until the model is known."""
        return f"{self.provider}/{self.model}" if self.model else None


class Session(Struct):
    """The state of one session. Only `fold.apply` changes it. Times are in milliseconds.

    The lists of requests, closings, trims and failures hold only the most recent ones.
    """

    id: str
    version: int
    project: str | None = None
    """The folder that the session was started in."""
    cwd: str | None = None
    """The folder that the agent works in now."""
    parent: str | None = None
    """The id of the session that started this subagent, or from which this one was forked."""
    origin: str | None = None
    """dsh's word for how the session came about, such as "subagent"."""
    continues: str | None = None
    """The id of the session that this one continues."""
    expects_canned_reply: bool = False
    """Whether the next reply is the fixed one that we write at the start of a continued session."""
    title: str | None = None
    first_prompt: str | None = None
    """The start of the first prompt, which names a session that has no title."""
    created_at: int = 0
    updated_at: int = 0
    worked_at: int = 0
    """When the user last wrote, or the model last called a tool other than ours."""
    next_seq: int = 0
    inherited_until: int | None = None
    """A fork begins with a copy of its parent's events. They are those before this seq."""
    health: Health = "ok"
    note: str = ""
    """If `health` is not ok, the reason for the user."""

    # The model, and what is sent to it with every request.
    route: Route = Route()
    switching: bool = False
    """Another model has been chosen, and no request has used it yet."""
    tools_tokens: int = 0
    hidden_system_tokens: int = 0
    """The size of the system prompt, if dsh sends it separately from the surface."""
    header_weight: Weight = (0, 0)
    """The weight of that system prompt and of the tools' definitions."""
    preamble: Preamble = field(default_factory=Preamble)
    """The size of each tool and each piece of context that a window holds before any work."""

    # The current window and its size.
    surface: list[Node] = []
    surface_tokens: int = 0
    reasoning_tokens: int = 0
    replaced_excess: int = 0
    """dsh logs the size of what a compaction replaces. This is how far that exceeded our sum."""
    surface_seq: int = -1
    """The last event that changed the surface."""
    resent_weights: dict[str, Weight] = {}
    """After a compaction, dsh sends context such as AGENTS.md again. Its weight, by source."""
    called_tools: dict[str, str] = {}
    """The tool name of each call in the last reply, by call id."""
    called_subjects: dict[str, Subject | None] = {}
    """The subject of each of those calls."""
    with_subjects: bool = True
    """Whether to compute `Node.subject`, which is a third of the cost of reading a log."""
    meter: Meter = field(default_factory=Meter)
    """dsh's measure of the window."""
    estimator: Estimator = field(default_factory=Estimator)
    """Our measure of it."""
    count_check: CountCheck = field(default_factory=CountCheck)
    """Judges whether the provider's counts can be believed."""
    request_sizes: list[RequestSize] = []

    # Activity and usage.
    turn: int | None = None
    """The number of the turn in progress, or None between turns."""
    work: Work = field(default_factory=Work)
    """Whether the agent is working, waiting or done."""
    spending: Spending = field(default_factory=Spending)

    # Compactions and trims.
    compacting: bool = False
    next_replacement: Replacement | None = None
    window_no: int = 1
    closings: list[Closing] = []
    trims: list[TrimRecord] = []
    opening_tokens: int | None = None
    """The size of the first accepted request in the current window."""
    summaries: int = 0
    """How many windows ended with dsh's summary."""
    compaction_count: int = 0
    """How many compactions have begun, including those that failed."""
    compaction_errors: int = 0

    # What requests have shown about the limits of the provider and of dsh.
    failures: list[Failure] = []
    refused: Failure | None = None
    """The failure of the last request, until another is accepted or a new window starts."""
    accepted_seq: int = -1
    """`surface_seq` at the last request that the provider accepted."""
    accepted_route: str | None = None
    """The model that accepted it."""
    max_accepted_tokens: int = 0
    """The size of the largest request that the current model has accepted."""
    too_large: Failure | None = None
    """The smallest request that this model refused as too large since dsh loaded the session."""
    signing_routes: list[str | None] = []
    """Some providers sign the model's thinking, and reject it once an earlier message has changed.

    These are the models that have done so.
    """
    last_error: str | None = None
    """The error message, if the last turn failed and no other has begun."""
    max_uncompacted_tokens: int = 0
    """dsh compacts above some threshold. This is the largest request that did not set it off."""
    compaction_tried: bool = False
    """Whether a compaction was tried, or the model changed, since the last request."""

    def closing_of(self, compaction_id: str) -> Closing | None:
        for closing in self.closings:
            if closing.compaction_id == compaction_id:
                return closing
        return None

    @property
    def name(self) -> str:
        """What to call the session in a list."""
        return self.title or self.first_prompt or self.id

    @property
    def blank(self) -> bool:
        """Whether nothing has been said or done in it yet."""
        return not (self.worked_at or self.continues or self.request_sizes)

    @property
    def top_level(self) -> bool:
        """Whether it is a session of its own, and not a subagent's."""
        return self.origin != "subagent"

    @property
    def signs_thinking(self) -> bool:
        """Whether the provider rejects the model's thinking if an earlier message changes."""
        return self.route.key in self.signing_routes

    @property
    def system_message(self) -> Node | None:
        """The system prompt, if it is the surface's first message. It outlasts compactions."""
        return self.surface[0] if self.surface and self.surface[0].role == "system" else None

    @property
    def rollovers(self) -> int:
        """How many windows ended with a rollover, rather than with dsh's summary."""
        return self.window_no - 1 - self.summaries

    @property
    def fixed_weight(self) -> int:
        """The weight of the system prompt and the tools."""
        message = self.system_message
        return sum(self.header_weight) + (message.weight if message else 0)

    @property
    def fixed_tokens(self) -> int:
        """Our estimate of the tokens that the system prompt and the tools take in every request."""
        return self.estimator.tokens(latin=self.fixed_weight, cjk=0)

    @property
    def likely_tokens(self) -> int:
        """Our estimate of the size of the next request."""
        resent_tokens = sum(
            self.estimator.tokens(*weight) for weight in self.resent_weights.values()
        )
        return self.estimator.likely(self.fixed_weight) + resent_tokens

    @property
    def has_size_estimate(self) -> bool:
        """Whether `likely_tokens` is worth showing.

        It is once the provider has reported a count, or clearly never will. A single reply without
        a count proves nothing, because it may have been interrupted.
        """
        return bool(self.request_sizes or self.estimator.uncounted > 1 or self.too_large)

    @property
    def estimated(self) -> bool:
        """Whether the size is only a guess, with no plausible count for the last request.

        That includes a new window in which no request has been made yet.
        """
        if not self.request_sizes:
            return self.has_size_estimate
        last = self.request_sizes[-1]
        was_believed = last.tokens == self.meter.last_tokens  # or we stored our estimate instead
        is_counted = was_believed and self.estimator.uncounted == 0
        return not is_counted or last.window_no != self.window_no


def append_recent(items: list[T], item: T, max_length: int = 8) -> None:
    """Append an item to one of a session's lists, and drop the oldest if there are too many."""
    items.append(item)
    if len(items) > max_length:
        del items[0]
