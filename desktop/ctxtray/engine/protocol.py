"""The messages between the bridge and the engine. They are not a public interface.

The bridge asks and the engine answers:

  Hello         The engine has just started.                  Answer: true
  Wake          Something in dsh may have changed.            Answer: an Agenda
  Continue      May dsh create a continued session?           Answer: a ContinueOrder, or null
  PageQuestion  What should dsh's web page show?              Answer: a PageView, or null
  Hook          Something is happening in one session.        Answer: a Directive

Only dsh writes a session's log, so an answer can hold an order for the bridge to carry out. The
main one is a cut: the events that replace the old messages in a rollover. The bridge carries out
the order, and then asks the same question again with the outcome.

A step is one request to the model, and a turn is all the steps that follow one prompt.

After an upgrade, a running dsh may keep the old bridge and start the new engine, which then only
watches. It must still understand that bridge's questions, so give every new field a default.
"""

from typing import Any, Literal

from msgspec import Struct, convert

from ctxtray.connection.dsh_facts import DshFacts
from ctxtray.logs.dialect import Json
from ctxtray.logs.setup import Model, Permissions
from ctxtray.rules.carry.anchor_format import Trigger
from ctxtray.rules.policy.lines import SummaryConfig
from ctxtray.rules.session.state import Route


class Question(Struct, rename="camel", tag_field="kind", tag=str.lower, kw_only=True):
    """A message from the bridge, which arrives as one line of JSON."""

    expires_at: int | None = None
    """When the bridge stops waiting for the answer, in milliseconds since 1970."""


class Hello(Question):
    """The first question to a new engine."""

    protocol: int
    profile: str
    """The profile that dsh was started with, such as `web`."""
    fault: str | None = None
    """Why the previous engine stopped, if it failed."""


class LateSummary(Struct, frozen=True, rename="camel"):
    """A summary that dsh made in a step for which the engine's answer came too late."""

    session_id: str
    seq: int


class Wake(Question):
    """Something may have changed: the loaded sessions, the inbox or the settings."""

    sessions: list[str]
    """The ids of all the sessions that dsh has loaded."""
    loads_sessions: bool
    """Whether this dsh can load a session when we ask it to."""
    clashes: list[str]
    """What dsh refused to register because another plugin holds the name, as `service/name`."""
    late_summaries: list[LateSummary] = []
    dsh: DshFacts | None = None
    page_url: str | None = None
    """The address of dsh's web page, or None if our button is not in it."""


class PageQuestion(Question, tag="page"):
    """dsh's page wants to know what to show for a session, perhaps after a click."""

    session_id: str
    language: Literal["en", "zh"]
    action: Literal["view", "rollover", "cancel"]
    window_no: int | None = None
    """For a rollover, the window that the page showed."""


class ContinueOutcome(Struct, rename="camel"):
    """The bridge's report on carrying out a ContinueOrder."""

    session_id: str
    missing_preset: str | None = None
    missing_model: str | None = None
    error: str | None = None
    title: str = ""
    narrowed: bool = False
    """Whether the session was made read-only, because the old permissions are unknown."""


class Continue(Question):
    """A `continue` command waits. After an order, the bridge asks again with the `outcome`."""

    makes_sessions: bool
    """Whether this dsh can create a session when we ask it to."""
    outcome: ContinueOutcome | None = None


class CutOutcome(Struct):
    """The bridge's report on carrying out a CutOrder. `error` is None if it succeeded."""

    id: str
    trigger: Trigger
    error: str | None = None


class Hook(Question, kw_only=True):
    """A question about one session. After a cut, the bridge asks it again with the `outcome`."""

    session_id: str
    seq: int
    """The number of events that dsh has written to the log."""
    resting: bool
    """Whether the agent is not running. It may still have input queued, as after /plan."""
    idle: bool
    """Whether the agent is not running, and has no input queued."""
    host: dict[str, Any]
    """The settings of dsh's own summary."""
    turn: int | None = None
    """The number of the turn that waits for this answer, or None if no turn does."""
    outcome: CutOutcome | None = None
    trim_errors: dict[str, str] = {}
    """The errors of the trims that the bridge has just failed to append, by `TrimOrder.mark`."""
    abandoned: list[str] = []
    """The ids of slash commands that the person was told had failed, so they must not run later."""
    has_standing_text: bool = False
    """Whether dsh can repeat a text for us in every request. See `StandingKeeps`."""

    def summary_config(self, route: Route) -> SummaryConfig:
        """Return the settings of dsh's own summary, with any overrides for this model applied."""
        config = dict(self.host)
        for policy in self.host.get("modelPolicies") or ():
            if policy.get("provider") == route.provider and policy.get("model") == route.model:
                if "retainRatio" in policy:  # the model's own ratio outranks a general number
                    config["retainTokens"] = None
                config.update(policy)
                break
        return convert(config, SummaryConfig)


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
    """The phase of the goal that the session has in dsh, such as "active", or None."""


class ToolCall(Hook, tag="tool"):
    """The model called one of our tools."""

    name: str
    arguments: Any
    meter_tokens: int | None = None
    """dsh's own count of the window. It is sent only for the tool `context_pressure`."""


class Execute(Hook):
    """A tool may overwrite CHECKPOINT.md, since its arguments hold "checkpoint" or "handoff"."""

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
    """A rollover for the bridge to append to the log."""

    id: str
    trigger: Trigger
    seq: int
    """The bridge appends only if this is still the next seq, so the log is as we read it."""
    version: int
    """The log's format."""
    turn: int | None
    seqs: list[int]
    """The messages to remove from the model's window."""
    anchor: Json
    """The message that replaces them."""
    account: str
    """What dsh's page shows the person in place of the anchor, as Markdown."""
    resend: list[int]
    """Removed messages to append again, such as AGENTS.md, which dsh would restore a step late."""


class Stub(Struct):
    """A one-line text that replaces the tool result with this seq."""

    seq: int
    text: str


class TrimOrder(Struct):
    """An order to replace tool results with stubs. Only a Step may be answered with one."""

    mark: str
    """A short code that identifies the trim's command in the log."""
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
    """The user's keeps for the coming request.

    If dsh can repeat a text in every request, they go in `text`. Otherwise they go in `notice`.
    """

    text: str = ""
    notice: Json | None = None
    told_at: int | None = None
    """The seq of an identical notice. While the model can see that one, no other is sent."""


class Directive(Struct, rename="camel", omit_defaults=True):
    """The answer to a Hook. An empty one leaves everything to dsh."""

    cut: CutOrder | None = None
    trim: TrimOrder | None = None
    keeps: StandingKeeps | None = None
    """If None, the bridge reads the keeps from the copies that `Keeps.publish` wrote."""
    handled: bool = False
    """Keep dsh from running its own summary in this step."""
    recheck: bool = False
    """Ask again when the step's model is known."""
    retry: bool = False
    """Send the failed request again."""
    messages: list[Json] = []
    """Messages for the model, which are added to the coming step."""
    followup: Json | None = None
    """A message for the model, which starts a new turn."""
    resume_goal: bool = False
    """Resume the session's goal instead of sending the followup, if that is possible."""
    reply: Any = None
    """The answer of a tool or a slash command."""
    failed: bool = False
    """Whether the reply is an error."""

    @classmethod
    def failure(cls, message: str) -> "Directive":
        """Return a directive that orders nothing, with this error as a slash command's reply."""
        return cls(reply=f"❌ {message}", failed=True)

    def outline(self) -> str:
        """Return the names of the fields that are set. Their values must stay out of our log."""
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
    """A short message above the input box of dsh's page."""

    id: str
    tone: str
    title: str
    text: str
    action: Literal["rollover", "cancel"] | None = None


class PageView(Struct, rename="camel", omit_defaults=True, kw_only=True):
    """The answer to a PageQuestion: the round button, and the messages above it."""

    phase: str
    """The button's state: "ready", "waiting", "done" or "grey"."""
    title: str
    detail: str
    reading: str | None = None
    """The window's size in words, with any advice."""
    percent: float | None = None
    band: str | None = None
    """The gauge's colour."""
    window_no: int | None = None
    receipt: PageMessage | None = None
    """The state of the user's last command."""
    notice: PageMessage | None = None
    """A warning that the window is filling up, or word of an automatic rollover."""
    again_ms: int
    """How soon the page should ask again."""
