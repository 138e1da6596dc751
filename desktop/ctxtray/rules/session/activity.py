"""What a session's agent is doing, and whether it needs the person."""

from typing import Literal

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.logs.calls import asked_of_person, kind_of_tool, read_call
from ctxtray.text import clip, well_formed

Activity = Literal["working", "waiting", "done", "failed", "stopped"]
WaitingFor = Literal["approval", "question", "plan"]
StoppedShort = Literal["max-tokens", "goal-blocked", "goal-rounds"]

_CUT_SHORT = ("aborted", "interrupted", "forked")
_AGENT_JOBS = ("subagent", "workflow")
_TEXT_LENGTH = 1000


class Wait(Struct, array_like=True, gc=False):
    """Something that the agent has asked of the person."""

    kind: WaitingFor
    since: int
    text: str


class Job(Struct, array_like=True, gc=False):
    """A job that runs in the background."""

    label: str
    runs_agents: bool
    """It is part of the work. Any other job may be a server, which never ends."""


class Work(Struct):
    """What is under way in a session: its turn, its goal, its jobs, and what it waits for."""

    in_turn: bool = False
    loaded_at: int = 0
    """When a dsh last resumed the session. 0 if the one that made it still has it."""
    turn_started_at: int = 0
    turn_ended_at: int = 0
    began_at: int = 0
    """When the current piece of work began.

    That is the start of the open or last turn, unless the turn only goes on with a goal, or was
    started by a subagent's report. Then it is the start of that goal, or of the earlier work.
    """
    earlier_began_at: int = 0
    """The last turn's `began_at`, kept until it is clear what has started the open turn."""
    turn_ms: int | None = None
    """How long the last turn took. None while one is open, and after one that was cut short."""
    changed_at: int = 0
    """When a turn, a wait, a goal or a job of agents last began or ended."""
    waits: dict[str, Wait] = {}
    """By the id of the call or approval, oldest first."""
    jobs: dict[str, Job] = {}
    goal_runs: bool = False
    error_code: str = ""
    """dsh's name for the error that ended the last turn, which can come before any request."""
    stopped_short: StoppedShort | None = None
    """Why the last turn or its goal ended before the work did."""

    @property
    def is_busy(self) -> bool:
        """Whether the log shows a turn, a goal or a job of agents that has not ended."""
        return self.in_turn or self.goal_runs or any(job.runs_agents for job in self.jobs.values())

    @property
    def goes_on(self) -> bool:
        """Whether the log shows a turn, a goal or a job that has not ended."""
        return self.in_turn or self.goal_runs or bool(self.jobs)

    def activity(self, *, failed: bool, dsh_gone: bool) -> tuple[Activity, int, Wait | None]:
        """Return the activity, the time of the event that began it, and what the agent waits for.

        `failed` says that the last turn ended in an error.
        """
        if self.in_turn and dsh_gone:
            return "stopped", self.changed_at, None
        if self.waits:
            oldest = next(iter(self.waits.values()))
            return "waiting", oldest.since, oldest
        if failed:
            return "failed", self.turn_ended_at, None
        if self.is_busy and not dsh_gone:
            return "working", self.changed_at, None
        return "done", self.changed_at, None

    def follow(self, event: ev.Event) -> None:
        """Apply an event that is no message."""
        if type(event) is ev.CallStarted:
            kind = kind_of_tool(event.name)
            if kind in ("question", "plan"):
                asked = asked_of_person(read_call(event.name, event.arguments))
                self.waits[well_formed(event.id)] = Wait(kind, event.time, _shorten(asked))
        elif type(event) is ev.TurnStart:
            self._start_turn(event.time)
        elif type(event) is ev.TurnEnd:
            self._end_turn(event)
        elif type(event) is ev.ApprovalAsked:
            asked = ": ".join(part for part in (event.tool, event.reason) if part)
            self.waits[well_formed(event.id)] = Wait("approval", event.time, _shorten(asked))
        elif type(event) is ev.ApprovalDecided or type(event) is ev.Dispatch:
            self.answered(event.id, event.time)
        elif type(event) is ev.JobChanged:
            self._change_job(event)
        elif type(event) is ev.GoalChanged:
            self._change_goal(event)
        elif type(event) is ev.SeedEnd:
            self._reload(event.time)

    def follow_message(self, message: ev.Message) -> None:
        """Apply a message: a result ends a wait, and a turn's first ones show what started it."""
        if message.role == "tool" and self.waits:
            self.answered(message.call_id, message.time)
        elif message.role in ("person", "assistant"):
            self.earlier_began_at = 0
        elif message.source in (ev.SUBAGENT_SETTLED, ev.AGENT_MESSAGE) and self.earlier_began_at:
            self.began_at = self.earlier_began_at

    def answered(self, wait_id: str, time: int) -> None:
        """End the wait for this call or approval, if there is one."""
        wait = self.waits.pop(well_formed(wait_id), None)
        if wait:
            self.changed_at = time

    def _start_turn(self, time: int) -> None:
        self.in_turn = True
        self.turn_started_at = time
        self.changed_at = time
        self.turn_ms = None
        self.stopped_short = None
        self.waits.clear()
        self.earlier_began_at = self.began_at
        if not self.goal_runs:
            self.began_at = time

    def _end_turn(self, end: ev.TurnEnd) -> None:
        self.turn_ms = None
        if self.in_turn and end.reason not in _CUT_SHORT:
            self.turn_ms = max(0, end.time - self.began_at)
        self.in_turn = False
        self.error_code = _shorten(end.error.code) if end.error else ""
        self.turn_ended_at = end.time
        self.changed_at = end.time
        self.waits.clear()
        if end.reason == "max-tokens":
            self.stopped_short = "max-tokens"
        if end.reason != "completed":
            # dsh runs no more rounds, though the log still calls the goal active.
            self.goal_runs = False

    def _change_job(self, change: ev.JobChanged) -> None:
        job_id = well_formed(change.id)
        if change.running:
            label = _shorten(change.label or change.kind or change.id)
            self.jobs[job_id] = Job(label, change.kind in _AGENT_JOBS)
            job: Job | None = self.jobs[job_id]
        else:
            job = self.jobs.pop(job_id, None)
        if job and job.runs_agents:
            self.changed_at = change.time

    def _change_goal(self, goal: ev.GoalChanged) -> None:
        if goal.phase == "blocked" and goal.operation != "edit":
            self.stopped_short = "goal-rounds" if goal.out_of_rounds else "goal-blocked"
        elif goal.phase != "blocked" and self.stopped_short != "max-tokens":
            self.stopped_short = None
        # Editing a goal whose rounds have stopped does not start them again.
        runs = goal.phase == "active" and (self.goal_runs or goal.operation != "edit")
        if runs == self.goal_runs:
            return
        if runs and not self.in_turn:
            self.began_at = goal.time
            self.turn_ms = None
        self.goal_runs = runs
        self.changed_at = goal.time

    def _reload(self, time: int) -> None:
        """End all that does not outlive its dsh or pass into a fork.

        An open turn stays, since dsh closes it with an event.
        """
        if self.is_busy:
            self.turn_ms = None
        self.waits.clear()
        self.jobs.clear()
        self.goal_runs = False
        self.loaded_at = time


def _shorten(text: str) -> str:
    return well_formed(clip(text, _TEXT_LENGTH))
