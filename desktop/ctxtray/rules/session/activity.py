"""What a session's agent is doing, and whether it needs the person."""

from typing import Literal

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.logs.calls import kind_of_tool
from ctxtray.text import well_formed

Activity = Literal["working", "waiting", "done", "failed", "stopped"]
WaitingFor = Literal["approval", "question", "plan"]

_CUT_SHORT = ("aborted", "interrupted", "forked")


class Wait(Struct, array_like=True, gc=False):
    """Something that the agent has asked of the person."""

    kind: WaitingFor
    since: int


class Work(Struct):
    """What is under way in a session: its turn, its goal, its jobs, and what it waits for."""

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
        """Whether the log shows a turn, a goal or a job that has not ended."""
        return self.in_turn or self.goal_runs or bool(self.jobs)

    def activity(self, *, failed: bool, dsh_gone: bool) -> tuple[Activity, int, WaitingFor | None]:
        """Return the activity, the time of the event that began it, and what the agent waits for.

        `failed` says that the last turn ended in an error.
        """
        if self.in_turn and dsh_gone:
            return "stopped", self.changed_at, None
        if self.waits:
            oldest = next(iter(self.waits.values()))
            return "waiting", oldest.since, oldest.kind
        if failed:
            return "failed", self.turn_ended_at, None
        if self.goes_on and not dsh_gone:
            return "working", self.changed_at, None
        return "done", self.changed_at, None

    def follow(self, event: ev.Event) -> None:
        """Apply an event that is no message."""
        if type(event) is ev.CallStarted:
            kind = kind_of_tool(event.name)
            if kind in ("question", "plan"):
                self.waits[well_formed(event.id)] = Wait(kind, event.time)
        elif type(event) is ev.TurnStart:
            self._start_turn(event.time)
        elif type(event) is ev.TurnEnd:
            self._end_turn(event)
        elif type(event) is ev.ApprovalAsked:
            self.waits[well_formed(event.id)] = Wait("approval", event.time)
        elif type(event) is ev.ApprovalDecided or type(event) is ev.Dispatch:
            self.answered(event.id, event.time)
        elif type(event) is ev.JobChanged:
            if event.running:
                self.jobs.add(well_formed(event.id))
            else:
                self.jobs.discard(well_formed(event.id))
            self.changed_at = event.time
        elif type(event) is ev.GoalChanged:
            self._change_goal(event)
        elif type(event) is ev.SeedEnd:
            self._reload(event.time)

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
        self.waits.clear()
        if not self.goal_runs:
            self.began_at = time

    def _end_turn(self, end: ev.TurnEnd) -> None:
        self.turn_ms = None
        if self.in_turn and end.reason not in _CUT_SHORT:
            self.turn_ms = max(0, end.time - self.began_at)
        self.in_turn = False
        self.turn_ended_at = end.time
        self.changed_at = end.time
        self.waits.clear()
        if end.reason != "completed":
            # dsh runs no more rounds, though the log still calls the goal active.
            self.goal_runs = False

    def _change_goal(self, goal: ev.GoalChanged) -> None:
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
        if self.goes_on:
            self.turn_ms = None
        self.waits.clear()
        self.jobs.clear()
        self.goal_runs = False
        self.loaded_at = time
