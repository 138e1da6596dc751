"""Words the agent's notes and the state of the work for the anchor.

The items must share a limited number of tokens, so the functions here do not return text. They
return *writers*: functions that take a limit in tokens and return the item's text within it. An
`Item` is a writer with the most that it may ever take, which is usually a share of `budget`, the
tokens that the whole rollover may carry.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.calls import relative_path
from ctxtray.rules.carry.anchor_format import quoted_id
from ctxtray.rules.carry.entries import RenderContext
from ctxtray.rules.carry.excerpts import Excerpt
from ctxtray.rules.carry.inputs import NoteText
from ctxtray.rules.carry.quoting import Item, Writer
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.work_state import Document, WorkState

_MAX_NOTES = 8
_MAX_NOTE_TITLES = 100
_NOTE_ENDS = (60_000, 100_000)  # characters; an appended note has its news at the end
# The lengths, in characters, between which a folder's path is worth abbreviating.
_SHORTEST_FOLDER = 16
_LONGEST_FOLDER = 150
_SEPARATOR = re.compile(r"[/\\]")


def note_items(
    notes: Sequence[NoteText], state: WorkState, worked_at: int, context: RenderContext, budget: int
) -> Iterator[Item]:
    """Yield an item for each of the agent's newest notes, and one that names the older ones.

    `notes` is sorted newest first. A note is marked stale if it was written before `worked_at`, the
    time of the agent's last work.
    """
    quoter = context.quoter
    if not notes:
        yield Item(quoter.fixed_writer("None were written."), max_tokens=40)
    # A note is not repeated if the call that wrote it stays in the window.
    in_tail = {text: seq for seq, text in state.note_writes.items() if context.scope.in_tail(seq)}
    shown = notes[:_MAX_NOTES]
    for note in shown:
        text = note.text.strip()
        heading = f"Notes {quoter.in_quotes(note.title, tokens=30)}"
        if note.written_at >= worked_at:
            heading += ", fresh"
        else:
            heading += ", ⚠️ STALE (the work went on after they were written)"
        if text in in_tail:
            pointer = f"{heading}: see your ctx_notes call below (seq {in_tail[text]})."
            yield Item(quoter.fixed_writer(pointer), max_tokens=80)
            continue
        excerpt = Excerpt.of(text, *_NOTE_ENDS)
        writer = quoter.block_writer(f"{heading}:", excerpt, seq=None, start_share=0.35)
        # The newest note may take a third of the budget, and the others share a sixth.
        if note is notes[0]:
            yield Item(writer, max_tokens=budget // 3)
        else:
            yield Item(writer, max_tokens=budget // 6 // (len(shown) - 1))
    titles = [quoter.one_line(note.title, tokens=20) for note in notes[_MAX_NOTES:_MAX_NOTE_TITLES]]
    yield Item(quoter.list_writer("Older notes:", titles, separator=", "), max_tokens=200)


def plan_and_goal_items(
    state: WorkState, turn: int, context: RenderContext, budget: int
) -> Iterator[Item]:
    """Yield the approved plan and the goal. `turn` counts the turns so far."""
    quoter = context.quoter
    plan = state.plan
    if plan and context.scope.may_quote(plan.seq):
        age = _age(turn - state.plan_turn)
        heading = f"The plan that the person approved (seq {plan.seq}, {age}):"
        yield Item(quoter.block_writer(heading, plan.text, plan.seq), max_tokens=budget // 3)
    goal = state.goal
    if goal and goal.objective and not context.scope.withholds_words(goal.seq):
        objective = Document.of(goal.seq, goal.objective).text
        writer = quoter.block_writer(f"Goal ({goal.phase}):", objective, goal.seq)
        yield Item(writer, max_tokens=budget // 4)


def earlier_session_items(recap: Recap, context: RenderContext, budget: int) -> Iterator[Item]:
    """Yield the last plan and the changed files of the sessions that this one continues."""
    plan = recap.state.plan
    paths: list[str] = []
    for earlier in reversed(recap.earlier):
        state = earlier.recap.state
        paths += map(context.path, reversed(state.changed_files))
        if state.plan and not plan:
            plan = state.plan
            place = f"session {quoted_id(earlier.id)}, seq {plan.seq}"
            heading = f"The plan that the person approved earlier ({place}):"
            writer = context.quoter.block_writer(heading, plan.text, plan.seq)
            yield Item(writer, max_tokens=budget // 3)
    heading = "Files changed in earlier sessions:"
    listing = context.quoter.list_writer(heading, list(dict.fromkeys(paths)), separator=", ")
    yield Item(listing, max_tokens=max(300, budget // 15))


def background_items(state: WorkState, context: RenderContext, budget: int) -> Iterator[Item]:
    """Yield the loaded skills, the nested AGENTS.md files and dsh's summary."""
    quoter = context.quoter
    may_quote = context.scope.may_quote
    for name, skill in state.skills.items():
        if may_quote(skill.seq):
            heading = (
                f"Loaded skill {quoter.in_quotes(name, tokens=30)} "
                f"(seq {skill.seq}; load it again if it is cut short here):"
            )
            writer = quoter.block_writer(heading, skill.text, skill.seq, start_share=0.9)
            yield Item(writer, max_tokens=budget // 6)
    for path, file in state.instructions.items():
        if may_quote(file.seq):
            heading = f"Instructions from {quoter.one_line(path, tokens=60)} (seq {file.seq}):"
            yield Item(quoter.block_writer(heading, file.text, file.seq), max_tokens=budget // 8)
    summary = state.summary
    if summary and may_quote(summary.seq):
        heading = f"dsh's summary of the work before seq {summary.seq}:"
        yield Item(quoter.block_writer(heading, summary.text, summary.seq), max_tokens=budget // 10)


def jobs_writer(state: WorkState, context: RenderContext, *, is_continuation: bool) -> Writer:
    """Make the writer of the background jobs. A new session has no access to them."""
    quoter = context.quoter
    heading = "Jobs left in the old session:" if is_continuation else "Jobs still running:"
    lines = []
    for job in state.jobs.values():
        line = quoter.one_line(job.id, tokens=30)
        if not context.scope.is_refused(job.seq):
            line += f": {quoter.one_line(job.label, tokens=40)}"
        lines.append(line)
    return quoter.list_writer(heading, lines)


def todo_writer(state: WorkState, turn: int, context: RenderContext) -> Writer:
    """Make the writer of the unfinished todos. `turn` counts the turns so far.

    dsh drops its list at the start of each turn, so an older list gets a heading that says so.
    """
    quoter = context.quoter
    unfinished = state.unfinished_todos
    if state.todos is None or not unfinished or context.scope.is_refused(state.todos.seq):
        return quoter.fixed_writer("")
    done = len(state.todos.todos) - len(unfinished)
    progress = f" ({done} of {len(state.todos.todos)} done)" if done else ""
    in_tail = context.scope.in_tail(state.todos.seq)
    is_current = turn == state.todos_turn and not state.todos_ending
    if is_current:
        lines = [
            f"({quoter.one_line(todo.status, tokens=8)}) {quoter.one_line(todo.content, tokens=80)}"
            for todo in unfinished
        ]
        return quoter.list_writer(f"Open todos{progress}:", [] if in_tail else lines)

    age = _age(turn - state.todos_turn)
    was_stopped = state.todos_ending == "aborted"
    person_has_spoken = state.person_seq > state.todos.seq
    if was_stopped or person_has_spoken:  # the work may well be cancelled
        stopped = " that the person stopped" if was_stopped else ""
        heading = (
            f"Old todos{progress}, from an earlier turn{stopped} ({age}). dsh has dropped them; "
            "take them up only if the person asks you to go on with that work:"
        )
    else:
        heading = (
            f"Todos left from an earlier turn{progress}, {age}. "
            "If that work goes on, write the list again:"
        )
    if in_tail:
        return quoter.fixed_writer(f"{heading} see your last todo_write below.")
    lines = [quoter.one_line(todo.content, tokens=80) for todo in unfinished]
    return quoter.list_writer(heading, lines)


def files_writer(state: WorkState, context: RenderContext) -> Writer:
    """Make the writer of all changed files, those that the tail changes included."""
    changes = reversed(state.changed_files.items())
    paths = [context.path(path) for path, seq in changes if not context.scope.is_refused(seq)]
    return context.quoter.list_writer("Files changed, newest first:", paths, separator=", ")


def outside_folder(state: WorkState, context: RenderContext) -> str:
    """Return a folder outside the working directory that many changed files are in, or "".

    The anchor names this folder once and abbreviates it elsewhere, so the folder that saves the
    most characters is chosen.
    """
    paths = [context.quoter.mask(path) for path in state.changed_files]
    cwd = context.quoter.mask(context.cwd or "")
    folders = Counter(
        path[: separator.end()]
        for path in paths
        if relative_path(path, cwd) == path  # unchanged, so outside `cwd`
        for separator in _SEPARATOR.finditer(path, _SHORTEST_FOLDER, _LONGEST_FOLDER)
    )
    shared = [name for name, files in folders.items() if files > 1 and not cwd.startswith(name)]
    characters_saved = {name: (folders[name] - 1) * len(name) for name in shared}
    return max(shared, key=lambda name: characters_saved[name], default="")


def attachment_writer(state: WorkState, home: str, context: RenderContext) -> Writer:
    """Make the writer of the person's attachments, with where dsh stores each one."""
    quoter = context.quoter
    lines = []
    for seq, blocks in reversed(state.attachments.items()):
        if context.scope.in_tail(seq):
            continue
        for attachment in map(attachment_of, blocks):
            line = f"of seq {seq}: {quoter.one_line(attachment.description, tokens=60)}"
            if attachment.stored_at:
                line += f" at {quoter.one_line(f'{home}/{attachment.stored_at}', tokens=300)}"
            lines.append(line)
    return quoter.list_writer("The person's attachments, which read_image or read opens:", lines)


def _age(turns: int) -> str:
    return {0: "the latest turn", 1: "1 turn ago"}.get(turns, f"{turns} turns ago")
