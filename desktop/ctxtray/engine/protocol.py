"""What the bridge asks and the engine answers. Both ship together, so this is no public interface."""

from typing import Any

from msgspec import Struct, convert

from ctxtray.logs.dialect import Json
from ctxtray.rules.anchor import Trigger
from ctxtray.rules.lines import HostTerms
from ctxtray.rules.session import Route

PROTOCOL = 1


class Question(Struct, rename="camel", tag_field="kind", tag=str.lower, kw_only=True):
    pass


class Hello(Question):
    protocol: int
    profile: str
    fault: str | None = None
    """What happened to the engine before this one."""


class Wake(Question):
    sessions: list[str]
    loads_sessions: bool
    clashes: list[str]


class Outcome(Struct):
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
    turn: int | None = None
    outcome: Outcome | None = None

    def host_terms(self, route: Route) -> HostTerms:
        policies = self.host.get("modelPolicies") or ()
        own: Json = next(
            (p for p in policies if (p.get("provider"), p.get("model")) == (route.provider, route.model)), {}
        )
        inherited = {**self.host, "retainTokens": None} if "retainRatio" in own else self.host
        return convert({**inherited, **own}, HostTerms)


class Step(Hook):
    first: bool
    """The agent has made no request since it was loaded, so its model may differ from the log's."""
    messages: list[Json]
    """The input of this step, which is not on the surface yet."""


class Routed(Hook, tag="route"):
    route: Route


class Overflow(Hook):
    step: int


class Idle(Hook):
    turn_ended: bool
    goal: str | None = None
    """The goal's phase, if there is a goal."""


class ToolCall(Hook, tag="tool"):
    name: str
    arguments: Any
    meter_tokens: int | None = None


class SlashCommand(Hook, tag="command"):
    name: str
    input: str
    command_id: str


AnyQuestion = Hello | Wake | Step | Routed | Overflow | Idle | ToolCall | SlashCommand


class CutOrder(Struct):
    id: str
    trigger: Trigger
    seq: int
    """The bridge appends only if this is still the next seq."""
    version: int
    turn: int | None
    seqs: list[int]
    anchor: Json
    carry: list[int]
    """Archived messages to append again, since dsh would bring them back only a step later."""


class Directive(Struct, rename="camel", omit_defaults=True):
    cut: CutOrder | None = None
    handled: bool = False
    """dsh's own summary stands down for this step."""
    recheck: bool = False
    """Ask again when the step's model is known."""
    retry: bool = False
    messages: list[Json] = []
    followup: Json | None = None
    resume_goal: bool = False
    """Instead of the followup, if the goal can be resumed."""
    reply: Any = None
    failed: bool = False


class Offer(Struct):
    tools: list[Json] = []
    commands: list[Json] = []
    skills: list[Json] = []


class Agenda(Struct):
    offer: Offer
    visit: list[str]
    load: list[str]
