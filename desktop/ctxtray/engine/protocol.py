"""What the bridge asks and the engine answers. This is no public interface.

A hook is a question about one session, and a directive is its answer. A directive can hold an
order, such as for a cut, which is the change to the log that makes a rollover. The bridge carries
out the order, and then asks the same question again with the outcome.

After an upgrade, a running dsh may keep the old bridge and start the new engine, which then only
watches. It must still understand that bridge's questions, so a new field has a default.
"""

from typing import Any, Literal

from msgspec import Struct, convert

from ctxtray.connection.dsh_facts import DshFacts
from ctxtray.logs.dialect import Json
from ctxtray.logs.setup import Model, Permissions
from ctxtray.rules.carry.anchor_format import Trigger
from ctxtray.rules.policy.lines import HostTerms
from ctxtray.rules.session.state import Route


class Question(Struct, rename="camel", tag_field="kind", tag=str.lower, kw_only=True):
    """One line from the bridge."""

    expires_at: int | None = None
    """When the bridge stops waiting for the answer."""


class Hello(Question):
    """The first question to a new engine."""

    protocol: int
    profile: str
    fault: str | None = None
    """What happened to the engine before this one."""


class LateSummary(Struct, frozen=True, rename="camel"):
    """A summary that dsh made in a step for which the engine's answer came too late."""

    session_id: str
    seq: int


class Wake(Question):
    """Something may have changed: the loaded sessions, the inbox or the settings."""

    sessions: list[str]
    loads_sessions: bool
    clashes: list[str]
    """What dsh refused to register because another plugin holds the name, as `service/name`."""
    late_summaries: list[LateSummary] = []
    dsh: DshFacts | None = None
    page_url: str | None = None
    """The address of dsh's page, while our part is in it."""


class PageQuestion(Question, tag="page"):
    """dsh's page wants to know what to show for a session, perhaps after a click."""

    session_id: str
    language: Literal["en", "zh"]
    action: Literal["view", "rollover", "cancel"]
    window_no: int | None = None
    """For a rollover, the window that the page showed."""


class ContinueOutcome(Struct, rename="camel"):
    """How the bridge fared with a ContinueOrder."""

    session_id: str
    missing_preset: str | None = None
    missing_model: str | None = None
    error: str | None = None
    title: str = ""
    narrowed: bool = False
    """The session got the narrowest permissions in place of the old ones."""


class Continue(Question):
    """dsh has started, and may make a session. After that, the bridge asks with the `outcome`."""

    makes_sessions: bool
    outcome: ContinueOutcome | None = None


class CutOutcome(Struct):
    """How the bridge fared with a CutOrder."""

    id: str
    trigger: Trigger
    error: str | None = None


class Hook(Question, kw_only=True):
    """A question about one session. After a cut, the bridge asks it again with the `outcome`."""

    session_id: str
    seq: int
    """The log has been flushed up to here."""
    resting: bool
    """Not running. Input may be queued that wakes nothing, as after /plan."""
    idle: bool
    """Resting, and with nothing queued."""
    host: dict[str, Any]
    """The settings of dsh's own summary."""
    turn: int | None = None
    outcome: CutOutcome | None = None
    trim_errors: dict[str, str] = {}
    """By their marks, the trims that the bridge has just failed to append."""
    abandoned: list[str] = []
    """The ids of slash commands that the person was told had failed."""
    has_standing_text: bool = False
    """dsh takes the keeps into its runtime context, so they need no notice."""

    def host_terms(self, route: Route) -> HostTerms:
        """Return the terms of dsh's own summary for this model, which may have its own."""
        terms = dict(self.host)
        for policy in self.host.get("modelPolicies") or ():
            if policy.get("provider") == route.provider and policy.get("model") == route.model:
                if "retainRatio" in policy:  # the model's own ratio outranks a general number
                    terms["retainTokens"] = None
                terms.update(policy)
                break
        return convert(terms, HostTerms)


class Step(Hook):
    """The agent is about to take a step."""

    first: bool
    """The agent has made no request since it was loaded, so its model may differ from the log's."""
    messages: list[Json]
    """The input of this step, which is not in the window yet."""


class Routed(Hook, tag="route"):
    """The coming request's model is known, and may differ from the last one's."""

    route: Route


class Overflow(Hook):
    """A request failed. The log says whether it was too large."""

    step: int


class Idle(Hook):
    """The agent is between turns."""

    turn_ended: bool
    goal: str | None = None
    """The goal's phase, if there is a goal."""


class ToolCall(Hook, tag="tool"):
    """The model called one of our tools."""

    name: str
    arguments: Any
    meter_tokens: int | None = None


class Execute(Hook):
    """A tool is about to run whose arguments speak of a checkpoint or a hand-off."""

    name: str
    arguments: Any


class SlashCommand(Hook, tag="command"):
    """The person typed one of our commands in dsh."""

    name: str
    input: str
    command_id: str


_AnyHook = Step | Routed | Overflow | Idle | ToolCall | Execute | SlashCommand
AnyQuestion = Hello | Wake | Continue | PageQuestion | _AnyHook


class CutOrder(Struct):
    """A rollover for the bridge to append."""

    id: str
    trigger: Trigger
    seq: int
    """The bridge appends only if this is still the next seq."""
    version: int
    turn: int | None
    seqs: list[int]
    anchor: Json
    account: str
    """What dsh's page shows the person in place of the anchor, as Markdown."""
    resend: list[int]
    """Archived messages to append again, since dsh would bring them back only a step later."""


class Stub(Struct):
    """The line that replaces the tool result at a seq."""

    seq: int
    text: str


class TrimOrder(Struct):
    """A trim for the bridge to append. Only a Step may be answered with one."""

    mark: str
    seq: int
    """The bridge appends only if this is still the next seq."""
    version: int
    stubs: list[Stub]


class ContinueOrder(Struct, rename="camel"):
    """A session for the bridge to make, or to finish. It is the answer to a Continue."""

    session_id: str
    cwd: str
    earlier_id: str
    preset: str | None
    model: Model | None
    permissions: Permissions | None
    """None if they cannot be known."""
    plan_mode: bool
    title: str
    openings: dict[int, Json]
    """The message with the anchor, for each log format. Empty if the session has it already."""
    reply: str
    """What the bridge answers to it, in the model's place."""


class StandingKeeps(Struct, rename="camel", omit_defaults=True):
    """The keeps for the coming request: as `text` where dsh has standing text, else as a notice."""

    text: str = ""
    notice: Json | None = None
    told_at: int | None = None
    """The seq of a message that says the same. The notice is not sent while that is in view."""


class Directive(Struct, rename="camel", omit_defaults=True):
    """The answer to a Hook. An empty one leaves everything to dsh."""

    cut: CutOrder | None = None
    trim: TrimOrder | None = None
    keeps: StandingKeeps | None = None
    """With none, the bridge reads the copies that `Keeps.publish` wrote."""
    handled: bool = False
    """dsh's own summary stands down for this step."""
    recheck: bool = False
    """Ask again when the step's model is known."""
    retry: bool = False
    """Send the failed request again."""
    messages: list[Json] = []
    """Notices that join the coming step."""
    followup: Json | None = None
    """A notice that starts a turn."""
    resume_goal: bool = False
    """Instead of the followup, if the goal can be resumed."""
    reply: Any = None
    """The answer of a tool or a slash command."""
    failed: bool = False

    @classmethod
    def failure(cls, message: str) -> "Directive":
        """Return a directive that does nothing, and gives a slash command this answer."""
        return cls(reply=f"❌ {message}", failed=True)

    def outline(self) -> str:
        """Name the fields that are set, for the log, which takes no conversation text."""
        names = [name for name in self.__struct_fields__ if getattr(self, name)]
        return ", ".join(names) or "nothing"


class Offer(Struct):
    """What the bridge registers with dsh."""

    tools: list[Json] = []
    commands: list[Json] = []
    skills: list[Json] = []


class Agenda(Struct):
    """The answer to a Wake."""

    offer: Offer
    visit: list[str]
    """The loaded sessions to ask about, because a command waits for them."""
    load: list[str]
    """The sessions to load, for the same reason."""
    continues: bool = False
    """A `continue` command waits, so the bridge should ask a Continue."""


class PageMessage(Struct, omit_defaults=True):
    """A line above the input box of dsh's page."""

    id: str
    tone: str
    title: str
    text: str
    action: Literal["rollover", "cancel"] | None = None


class PageView(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """The answer to a PageQuestion: the round button, and the messages above it."""

    phase: str
    title: str
    detail: str
    reading: str | None = None
    percent: float | None = None
    band: str | None = None
    window_no: int | None = None
    receipt: PageMessage | None = None
    notice: PageMessage | None = None
    again_ms: int
    """How soon the page should ask again."""
