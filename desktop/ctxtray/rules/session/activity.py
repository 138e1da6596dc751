"""Tracking what a session's agent is doing, and whether it needs the user.

An agent can be busy in three ways. A *turn* runs from a prompt to the final reply. A *goal* makes
dsh start turn after turn (its *rounds*) until an objective is met. A *job* is a command or a
subagent that runs in the background. `fold.apply` passes every event to `Work`, which follows all
three. Times are in milliseconds.
"""

from typing import Literal

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.logs.calls import asked_of_person, kind_of_tool, read_call
from ctxtray.text import clip, well_formed

Activity = Literal["working", "waiting", "done", "failed", "stopped"]
WaitingFor = Literal["approval", "question", "plan"]
StoppedShort = Literal["max-tokens", "goal-blocked", "goal-rounds"]

_INTERRUPTED_REASONS = ("aborted", "interrupted", "forked")
_AGENT_JOBS = ("subagent", "workflow")
_TEXT_LENGTH = 1000


class Wait(Struct, array_like=True, gc=False):
    """A question, a plan or a request for approval that the user has not answered yet."""

    kind: WaitingFor
    since: int
    text: str


class Job(Struct, array_like=True, gc=False):
    """A job that runs in the background."""

    label: str
    runs_agents: bool
    """Whether it is a subagent or a workflow. Other jobs may be servers that never end."""


class Work(Struct):
    """The state of a session's turn, goal, jobs and unanswered questions."""

    in_turn: bool = False
    loaded_at: int = 0
    """When dsh last resumed the session, or 0 if it never has."""
    turn_started_at: int = 0
    turn_ended_at: int = 0
    began_at: int = 0
    """When the current piece of work began, which is normally the start of the latest turn.

    A turn that continues a goal, or that was started by a subagent's report, does not reset it.
    """
    earlier_began_at: int = 0
    """The previous `began_at`, kept until we know whether a subagent's report began this turn."""
    turn_ms: int | None = None
    """How long the last turn took. None during a turn, and after an interrupted one."""
    changed_at: int = 0
    """When a turn, a wait, a goal or an agent job last began or ended."""
    waits: dict[str, Wait] = {}
    """The open waits by the id of their call or approval, oldest first."""
    jobs: dict[str, Job] = {}
    goal_runs: bool = False
    error_code: str = ""
    """dsh's code for the error that ended the last turn, even if no request was made."""
    stopped_short: StoppedShort | None = None
    """Why the last turn or its goal ended before the work did."""

    @property
    def is_busy(self) -> bool:
        """Whether a turn, a goal or an agent job is still running, according to the log."""
        return self.in_turn or self.goal_runs or any(job.runs_agents for job in self.jobs.values())

    @property
    def is_unfinished(self) -> bool:
        """Like `is_busy`, but every kind of job counts."""
        return self.in_turn or self.goal_runs or bool(self.jobs)

    def activity(self, *, failed: bool, dsh_gone: bool) -> tuple[Activity, int, Wait | None]:
        """Return the activity, the time at which it began, and the oldest open wait if any.

        `failed` is true if the last turn ended in an error, and `dsh_gone` if dsh has exited.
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
        """Update the state with any event other than a message."""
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
            # A Dispatch ends a call made inside dsh's `run_code` tool, which may be a question.
            self._end_wait(event.id, event.time)
        elif type(event) is ev.JobChanged:
            self._change_job(event)
        elif type(event) is ev.GoalChanged:
            self._change_goal(event)
        elif type(event) is ev.SeedEnd:  # dsh has resumed or forked the session
            self._reset_after_load(event.time)

    def follow_message(self, message: ev.Message) -> None:
        """Update the state with a message, which may end a wait or show what began the turn."""
        if message.role == "tool" and self.waits:
            self._end_wait(message.call_id, message.time)
        elif message.role in ("person", "assistant"):
            self.earlier_began_at = 0
        elif message.source in (ev.SUBAGENT_SETTLED, ev.AGENT_MESSAGE) and self.earlier_began_at:
            # A subagent's report began this turn, so it continues the earlier piece of work.
            self.began_at = self.earlier_began_at

    def _end_wait(self, wait_id: str, time: int) -> None:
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
        if self.in_turn and end.reason not in _INTERRUPTED_REASONS:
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
            self.jobs[job_id] = Job(label, runs_agents=change.kind in _AGENT_JOBS)
            job: Job | None = self.jobs[job_id]
        else:
            job = self.jobs.pop(job_id, None)
        if job and job.runs_agents:
            self.changed_at = change.time

    def _change_goal(self, goal: ev.GoalChanged) -> None:
        is_edit = goal.operation == "edit"  # which neither blocks a goal nor starts it again
        if goal.phase == "blocked" and not is_edit:
            self.stopped_short = "goal-rounds" if goal.out_of_rounds else "goal-blocked"
        elif goal.phase != "blocked" and self.stopped_short != "max-tokens":
            self.stopped_short = None
        runs = goal.phase == "active" and (self.goal_runs or not is_edit)
        if runs == self.goal_runs:
            return
        if runs and not self.in_turn:
            self.began_at = goal.time
            self.turn_ms = None
        self.goal_runs = runs
        self.changed_at = goal.time

    def _reset_after_load(self, time: int) -> None:
        """Clear the waits, jobs and goal, which do not survive a restart of dsh or a fork.

        An open turn is left alone, because dsh logs an event to close it.
        """
        if self.is_busy:
            self.turn_ms = None
        self.waits.clear()
        self.jobs.clear()
        self.goal_runs = False
        self.loaded_at = time


def _shorten(text: str) -> str:
    return well_formed(clip(text, _TEXT_LENGTH))
