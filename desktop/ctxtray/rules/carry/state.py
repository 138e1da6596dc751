"""The state of the work: what stood in the old window, and dsh does not put into the new one by itself."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import TypeVar

from ctxtray.logs import events as ev
from ctxtray.logs.attachments import attachment_of
from ctxtray.rules.carry.calls import ToolUse
from ctxtray.rules.carry.inputs import NoteText
from ctxtray.rules.carry.quoting import Excerpt, Quoter, Writer
from ctxtray.rules.carry.scope import Scope

K = TypeVar("K")
V = TypeVar("V")

_LONGEST_TEXT = 100_000
_LONGEST_REPORT = 20_000
_MOST_ENTRIES = 24
_PLAN_APPROVED = "Plan approved"  # how dsh's exit_plan_mode begins that answer
_SKILL_NAME = re.compile(r'<skill_content name="([^"\n]{1,200})"')
_INSTRUCTIONS = re.compile(
    r"^(?:(?:Additional|Updated) instructions from|(Instructions removed)): (.+)$", re.MULTILINE
)
_WAKING_SOURCES = (ev.GOAL, "schedule", "webhook", "tool-jobs")
_REPORTING_SOURCES = (ev.AGENT_MESSAGE, "subagent-settled", "team-message")


class State:
    """Collects the plan, the goal, the todos and the like. Each collection keeps only its newest entries."""

    def __init__(self) -> None:
        self.plan: Excerpt | None = None
        self.plan_turn = 0
        self.goal: ev.GoalChanged | None = None
        self.wake_up: Excerpt | None = None
        """What started the latest turn, if the person did not: a goal's round, a schedule or a finished job."""
        self.summary: Excerpt | None = None
        """The last one that dsh's model wrote."""
        self.todos: ev.Todos | None = None
        self.todos_turn, self.todos_ending = 0, ""
        self.person_seq = -1
        """Of the person's last message."""
        self.skills: dict[str, Excerpt] = {}
        self.instructions: dict[str, Excerpt] = {}
        self.jobs: dict[str, ev.JobChanged] = {}
        self.subagents: dict[int, str] = {}
        self.reports: dict[int, Excerpt] = {}
        self.attachments: dict[int, list[ev.Block]] = {}
        self.note_writes: dict[int, str] = {}

    @property
    def unfinished_todos(self) -> list[ev.Todo]:
        return (
            [todo for todo in self.todos.todos if todo.status != "completed"] if self.todos else []
        )

    def add_message(self, message: ev.Message) -> None:
        seq, source = message.seq, message.source
        if message.role == "person":
            self.wake_up, self.person_seq = None, seq
            if blocks := [block for block in message.blocks if block.type == "opaque"]:
                _remember(self.attachments, seq, blocks)
        elif message.role == "summary":
            self.summary = Excerpt.of(seq, message.text, _LONGEST_TEXT)
        elif source in _WAKING_SOURCES:
            self.wake_up = Excerpt.of(seq, message.text, _LONGEST_REPORT)
        elif source in _REPORTING_SOURCES:
            _remember(self.reports, seq, Excerpt.of(seq, message.text, _LONGEST_REPORT))
        elif source == "skill-invocation":
            self._add_skill(seq, message.text)
        elif source == "agent-instructions":
            self._add_instructions(seq, message.text.replace("</system-reminder>", ""))

    def add_tool_use(self, use: ToolUse, turn: int) -> None:
        if use.failed:
            return
        if use.name == "exit_plan_mode" and use.result.startswith(_PLAN_APPROVED):
            self.plan, self.plan_turn = (
                Excerpt.of(use.call_seq, use.argument("plan"), _LONGEST_TEXT),
                turn,
            )
        elif use.name == "skill":
            self._add_skill(use.seq, use.result)
        elif use.name == "ctx_notes" and use.argument("action") == "write":
            _remember(self.note_writes, use.call_seq, use.argument("text")[:_LONGEST_TEXT].strip())
        elif use.name.startswith("subagent") or use.name == "spawn_teammate":
            task, answered = (
                use.argument("description", "name")[:1000],
                len(use.result) > 200,
            )  # before dsh 0.2
            _remember(self.subagents, use.seq, task if answered else f"{task}: {use.result}")
            if answered:
                _remember(self.reports, use.seq, Excerpt.of(use.seq, use.result, _LONGEST_REPORT))

    def add_event(self, event: ev.Event, turn: int) -> None:
        if type(event) is ev.Todos:
            self.todos, self.todos_turn, self.todos_ending = event, turn, ""
        elif type(event) is ev.TurnEnd:
            self.wake_up = None
            if turn == self.todos_turn:
                self.todos_ending = event.reason
        elif type(event) is ev.GoalChanged:
            self.goal = event
        elif type(event) is ev.JobChanged:
            self.jobs.pop(event.id, None)
            if event.running:
                self.jobs[event.id] = event
        elif type(event) is ev.SeedEnd:  # no job outlives its dsh, or passes to a fork
            self.jobs.clear()

    def withdraw(self, seqs: Container[int]) -> None:
        self.attachments = {
            seq: blocks for seq, blocks in self.attachments.items() if seq not in seqs
        }
        if self.plan and self.plan.seq in seqs:
            self.plan = None
        if self.todos and self.todos.seq in seqs:
            self.todos = None

    def _add_skill(self, seq: int, text: str) -> None:
        named = _SKILL_NAME.search(text, 0, 2000)
        _remember(
            self.skills, named[1] if named else "(unnamed)", Excerpt.of(seq, text, _LONGEST_TEXT)
        )

    def _add_instructions(self, seq: int, text: str) -> None:
        pieces = _INSTRUCTIONS.split(text)[1:]
        for removed, path, content in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            if removed:
                self.instructions.pop(path, None)
            else:
                _remember(self.instructions, path, Excerpt.of(seq, content.strip(), _LONGEST_TEXT))


def _remember(entries: dict[K, V], key: K, value: V) -> None:
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > _MOST_ENTRIES:
        del entries[next(iter(entries))]


def state_writers(
    state: State, turn: int, scope: Scope, quote: Quoter, budget: int
) -> Iterator[tuple[Writer, int]]:
    """The items of the state, each with the most that it may take. `turn` counts the turns so far."""
    if state.plan and scope.may_quote(state.plan.seq):
        heading = f"The plan that the person approved (seq {state.plan.seq}, {_age(turn - state.plan_turn)}):"
        yield quote.block(heading, state.plan), budget // 3
    if (goal := state.goal) and goal.objective:
        yield (
            quote.block(
                f"Goal ({goal.phase}):", Excerpt.of(goal.seq, goal.objective, _LONGEST_TEXT)
            ),
            budget // 4,
        )
    if state.wake_up and scope.may_quote(state.wake_up.seq):
        yield (
            quote.block(
                f"dsh last prompted you in this turn at seq {state.wake_up.seq}:", state.wake_up
            ),
            300,
        )
    for name, skill in state.skills.items():
        if scope.may_quote(skill.seq):
            heading = f'Loaded skill "{quote.line(name, 30)}" (seq {skill.seq}; load it again if it is cut short here):'
            yield quote.block(heading, skill, start_share=0.9), budget // 6
    for path, text in state.instructions.items():
        if scope.may_quote(text.seq):
            yield (
                quote.block(f"Instructions from {quote.line(path, 60)} (seq {text.seq}):", text),
                budget // 8,
            )
    jobs = [f"{quote.line(job.id, 30)}: {quote.line(job.label, 40)}" for job in state.jobs.values()]
    yield quote.listing("Jobs still running:", lambda: jobs), 500
    started = [
        f"at seq {seq}, {quote.line(task, 60)}"
        for seq, task in state.subagents.items()
        if scope.may_quote(seq)
    ]
    yield quote.listing("Subagents that you started, newest first:", lambda: reversed(started)), 500
    reports = [report for report in state.reports.values() if scope.may_quote(report.seq)][-8:]
    for report in reports:
        yield (
            quote.block(f"Report from another agent (seq {report.seq}):", report),
            budget // 8 // len(reports) + 40,
        )
    if state.summary and scope.may_quote(state.summary.seq):
        yield (
            quote.block(
                f"dsh's summary of the work before seq {state.summary.seq}:", state.summary
            ),
            budget // 10,
        )


def todo_writer(state: State, turn: int, scope: Scope, quote: Quoter) -> Writer:
    """dsh drops its list at the start of each turn. Once the person has spoken since, it may well be cancelled."""
    if state.todos is None or not (unfinished := state.unfinished_todos):
        return quote.sentence("")
    done = len(state.todos.todos) - len(unfinished)
    progress = f" ({done} of {len(state.todos.todos)} done)" if done else ""
    in_tail = scope.in_tail(state.todos.seq)
    if not state.todos_ending and turn == state.todos_turn:
        lines = [
            f"({quote.line(todo.status, 8)}) {quote.line(todo.content, 80)}" for todo in unfinished
        ]
        return quote.listing(f"Open todos{progress}:", lambda: () if in_tail else lines)
    age = _age(turn - state.todos_turn)
    if state.todos_ending == "aborted" or state.person_seq > state.todos.seq:
        stopped = " that the person stopped" if state.todos_ending == "aborted" else ""
        heading = (
            f"Old todos{progress}, from an earlier turn{stopped} ({age}). "
            "dsh has dropped them; take them up only if the person asks you to go on with that work:"
        )
    else:
        heading = f"Todos left from an earlier turn{progress}, {age}. If that work goes on, write the list again:"
    if in_tail:
        return quote.sentence(f"{heading} see your last todo_write below.")
    return quote.listing(heading, lambda: (quote.line(todo.content, 80) for todo in unfinished))


def notes_writers(
    notes: Sequence[NoteText],
    state: State,
    worked_at: int,
    scope: Scope,
    quote: Quoter,
    budget: int,
) -> Iterator[tuple[Writer, int]]:
    """`notes` are newest first."""
    if not notes:
        yield quote.sentence("Notes: none were written. Keep what matters with ctx_notes."), 40
    in_tail = {text: seq for seq, text in state.note_writes.items() if scope.in_tail(seq)}
    for note in notes[:8]:
        heading = f'Notes "{quote.line(note.title, 30)}"'
        age = (
            ", fresh"
            if note.written_at >= worked_at
            else ", ⚠️ STALE (the work went on after they were written)"
        )
        if seq := in_tail.get(note.text.strip()):
            yield quote.sentence(f"{heading}{age}: see your ctx_notes call below (seq {seq})."), 80
        else:
            text = Excerpt.of(-1, note.text.strip(), _LONGEST_TEXT)
            writer = quote.block(
                f"{heading}{age}; ctx_notes has them in full:", text, start_share=0.35
            )
            yield writer, budget // 3 if note is notes[0] else budget // 6 // len(notes[1:8])
    yield (
        quote.listing(
            "Older notes:",
            lambda: (quote.line(note.title, 20) for note in notes[8:]),
            separator=", ",
        ),
        200,
    )


def attachment_writer(state: State, home: str, scope: Scope, quote: Quoter) -> Writer:
    def lines() -> Iterator[str]:
        for seq, blocks in reversed(state.attachments.items()):
            for attachment in map(attachment_of, blocks if not scope.in_tail(seq) else ()):
                place = (
                    f" at {quote.line(f'{home}/{attachment.stored_at}', 300)}"
                    if attachment.stored_at
                    else ""
                )
                yield f"of seq {seq}: {quote.line(attachment.description, 60)}{place}"

    return quote.listing("The person's attachments, which read_image or read opens:", lines)


def _age(turns: int) -> str:
    return "the latest turn" if not turns else "1 turn ago" if turns == 1 else f"{turns} turns ago"
