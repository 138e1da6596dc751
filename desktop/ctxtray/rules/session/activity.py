"""What a session's agent is doing, and whether it needs the person."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.text import well_formed

Activity = Literal["working", "waiting", "done", "failed", "stopped"]
WaitingFor = Literal["approval", "question", "plan"]

_ASKING_TOOLS: dict[str, WaitingFor] = {"ask_user_question": "question", "exit_plan_mode": "plan"}
_CUT_SHORT = ("aborted", "interrupted", "forked")


class Wait(Struct, array_like=True, gc=False):
    """Something that the agent has asked of the person."""

    kind: WaitingFor
    since: int


class Work(Struct):
    """What is under way in a session: the part of the fold's state that its activity is read from."""

    in_turn: bool = False
    loaded_at: int = 0
    """When a dsh last resumed the session. 0 if the one that made it still has it."""
    turn_started_at: int = 0
    turn_ended_at: int = 0
    began_at: int = 0
    """When the open or last turn began, or the goal of which it is a round."""
    turn_ms: int | None = None
    """How long the last turn took. None while one is open, and after one that was cut short."""
    changed_at: int = 0
    """When a turn, a wait, a goal or a job last began or ended."""
    waits: dict[str, Wait] = {}
    """By the id of the call or approval, oldest first."""
    jobs: set[str] = set()
    goal_runs: bool = False

    @property
    def goes_on(self) -> bool:
        return self.in_turn or self.goal_runs or bool(self.jobs)

    def answered(self, wait_id: str, time: int) -> None:
        if self.waits.pop(well_formed(wait_id), None):
            self.changed_at = time


class CurrentActivity(Struct, frozen=True):
    """An activity, with the time of the event that began it."""

    activity: Activity
    since: int
    waiting_for: WaitingFor | None = None


def read_activity(work: Work, *, failed: bool, dsh_gone: bool) -> CurrentActivity:
    if work.in_turn and dsh_gone:
        return CurrentActivity("stopped", work.changed_at)
    if wait := next(iter(work.waits.values()), None):
        return CurrentActivity("waiting", wait.since, wait.kind)
    if failed:
        return CurrentActivity("failed", work.turn_ended_at)
    return CurrentActivity("working" if work.goes_on and not dsh_gone else "done", work.changed_at)


def _turn_start(work: Work, event: ev.TurnStart) -> None:
    work.in_turn, work.turn_started_at, work.changed_at, work.turn_ms = (
        True,
        event.time,
        event.time,
        None,
    )
    work.waits.clear()
    if not work.goal_runs:
        work.began_at = event.time


def _turn_end(work: Work, event: ev.TurnEnd) -> None:
    timed = work.in_turn and event.reason not in _CUT_SHORT
    work.turn_ms = max(0, event.time - work.began_at) if timed else None
    work.in_turn, work.turn_ended_at, work.changed_at = False, event.time, event.time
    work.waits.clear()
    # After any other end dsh runs no more rounds, though the log still calls the goal active.
    work.goal_runs &= event.reason == "completed"


def _call_started(work: Work, call: ev.CallStarted) -> None:
    if kind := _ASKING_TOOLS.get(call.name):
        work.waits[well_formed(call.id)] = Wait(kind, call.time)


def _approval_asked(work: Work, approval: ev.ApprovalAsked) -> None:
    work.waits[well_formed(approval.id)] = Wait("approval", approval.time)


def _answered(work: Work, event: ev.ApprovalDecided | ev.Dispatch) -> None:
    work.answered(event.id, event.time)


def _job(work: Work, job: ev.JobChanged) -> None:
    (work.jobs.add if job.running else work.jobs.discard)(well_formed(job.id))
    work.changed_at = job.time


def _goal(work: Work, goal: ev.GoalChanged) -> None:
    runs = goal.phase == "active" and (work.goal_runs or goal.operation != "edit")
    if runs == work.goal_runs:
        return
    if runs and not work.in_turn:
        work.began_at, work.turn_ms = goal.time, None
    work.goal_runs, work.changed_at = runs, goal.time


def _seed_end(work: Work, event: ev.SeedEnd) -> None:
    """Nothing outlives its dsh or passes into a fork, except an open turn, which dsh closes with an event."""
    if work.goes_on:
        work.turn_ms = None
    work.waits.clear()
    work.jobs.clear()
    work.goal_runs, work.loaded_at = False, event.time


HANDLERS: dict[type[ev.Event], Callable[[Work, Any], None]] = {
    ev.TurnStart: _turn_start,
    ev.TurnEnd: _turn_end,
    ev.CallStarted: _call_started,
    ev.Dispatch: _answered,
    ev.ApprovalAsked: _approval_asked,
    ev.ApprovalDecided: _answered,
    ev.JobChanged: _job,
    ev.GoalChanged: _goal,
    ev.SeedEnd: _seed_end,
}
