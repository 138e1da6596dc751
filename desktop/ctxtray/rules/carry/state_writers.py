"""The anchor's notes and its state of the work, item by item.

Nothing is written at once. Each function returns writers, which are called with a number of tokens
when it is known how many each can have. An item's limit is mostly a share of the anchor's `budget`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ctxtray.logs.attachments import attachment_of
from ctxtray.logs.calls import relative_path
from ctxtray.rules.carry.anchor_format import quoted_id
from ctxtray.rules.carry.entries import Style
from ctxtray.rules.carry.excerpts import Excerpt
from ctxtray.rules.carry.inputs import NoteText
from ctxtray.rules.carry.quoting import Item, Writer
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.state import Document, State

_MOST_NOTES = 8
_MOST_NOTE_TITLES = 100
_NOTE_ENDS = (60_000, 100_000)  # characters; an appended note has its news at the end
_SHORTEST_FOLDER = 16
_LONGEST_FOLDER = 150
_SEPARATOR = re.compile(r"[/\\]")


def note_items(
    notes: Sequence[NoteText], state: State, worked_at: int, style: Style, budget: int
) -> Iterator[Item]:
    """Yield the agent's notes, which are given newest first."""
    quote = style.quote
    if not notes:
        yield Item(quote.sentence("None were written."), most_tokens=40)
    in_tail = {text: seq for seq, text in state.note_writes.items() if style.scope.in_tail(seq)}
    shown = notes[:_MOST_NOTES]
    for note in shown:
        text = note.text.strip()
        heading = f"Notes {quote.string(note.title, tokens=30)}"
        if note.written_at >= worked_at:
            heading += ", fresh"
        else:
            heading += ", ⚠️ STALE (the work went on after they were written)"
        if text in in_tail:
            pointer = f"{heading}: see your ctx_notes call below (seq {in_tail[text]})."
            yield Item(quote.sentence(pointer), most_tokens=80)
            continue
        writer = quote.block(f"{heading}:", Excerpt.of(text, *_NOTE_ENDS), None, start_share=0.35)
        # The newest note may take a third of the budget, and the others share a sixth.
        if note is notes[0]:
            yield Item(writer, budget // 3)
        else:
            yield Item(writer, budget // 6 // (len(shown) - 1))
    titles = [quote.line(note.title, tokens=20) for note in notes[_MOST_NOTES:_MOST_NOTE_TITLES]]
    yield Item(quote.listing("Older notes:", titles, separator=", "), most_tokens=200)


def aim_items(state: State, turn: int, style: Style, budget: int) -> Iterator[Item]:
    """Yield the approved plan and the goal. `turn` counts the turns so far."""
    quote = style.quote
    plan = state.plan
    if plan and style.scope.may_quote(plan.seq):
        age = _age(turn - state.plan_turn)
        heading = f"The plan that the person approved (seq {plan.seq}, {age}):"
        yield Item(quote.block(heading, plan.text, plan.seq), budget // 3)
    goal = state.goal
    if goal and goal.objective:
        objective = Document.of(goal.seq, goal.objective).text
        yield Item(quote.block(f"Goal ({goal.phase}):", objective, goal.seq), budget // 4)


def earlier_items(recap: Recap, style: Style, budget: int) -> Iterator[Item]:
    """Yield the last plan and the changed files of the sessions that this one continues."""
    plan = recap.state.plan
    paths: list[str] = []
    for earlier in reversed(recap.earlier):
        state = earlier.recap.state
        paths += map(style.path, reversed(state.changed_files))
        if state.plan and not plan:
            plan = state.plan
            place = f"session {quoted_id(earlier.id)}, seq {plan.seq}"
            heading = f"The plan that the person approved earlier ({place}):"
            yield Item(style.quote.block(heading, plan.text, plan.seq), budget // 3)
    heading = "Files changed in earlier sessions:"
    listing = style.quote.listing(heading, list(dict.fromkeys(paths)), separator=", ")
    yield Item(listing, max(300, budget // 15))


def context_items(state: State, style: Style, budget: int) -> Iterator[Item]:
    """Yield the loaded skills, the nested AGENTS.md files, the running jobs and dsh's summary."""
    quote = style.quote
    may_quote = style.scope.may_quote
    for name, skill in state.skills.items():
        if may_quote(skill.seq):
            heading = (
                f"Loaded skill {quote.string(name, tokens=30)} "
                f"(seq {skill.seq}; load it again if it is cut short here):"
            )
            yield Item(quote.block(heading, skill.text, skill.seq, start_share=0.9), budget // 6)
    for path, file in state.instructions.items():
        if may_quote(file.seq):
            heading = f"Instructions from {quote.line(path, tokens=60)} (seq {file.seq}):"
            yield Item(quote.block(heading, file.text, file.seq), budget // 8)
    jobs = [
        f"{quote.line(job.id, tokens=30)}: {quote.line(job.label, tokens=40)}"
        for job in state.jobs.values()
    ]
    yield Item(quote.listing("Jobs still running:", jobs), most_tokens=500)
    summary = state.summary
    if summary and may_quote(summary.seq):
        heading = f"dsh's summary of the work before seq {summary.seq}:"
        yield Item(quote.block(heading, summary.text, summary.seq), budget // 10)


def todo_writer(state: State, turn: int, style: Style) -> Writer:
    """Make the writer of the todos.

    dsh drops its list at the start of each turn. Once the person has spoken since, the work may
    well be cancelled, so an old list is given as history.
    """
    quote = style.quote
    unfinished = state.unfinished_todos
    if state.todos is None or not unfinished:
        return quote.sentence("")
    done = len(state.todos.todos) - len(unfinished)
    progress = f" ({done} of {len(state.todos.todos)} done)" if done else ""
    in_tail = style.scope.in_tail(state.todos.seq)
    if not state.todos_ending and turn == state.todos_turn:
        lines = [
            f"({quote.line(todo.status, tokens=8)}) {quote.line(todo.content, tokens=80)}"
            for todo in unfinished
        ]
        return quote.listing(f"Open todos{progress}:", [] if in_tail else lines)

    age = _age(turn - state.todos_turn)
    if state.todos_ending == "aborted" or state.person_seq > state.todos.seq:
        stopped = " that the person stopped" if state.todos_ending == "aborted" else ""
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
        return quote.sentence(f"{heading} see your last todo_write below.")
    return quote.listing(heading, [quote.line(todo.content, tokens=80) for todo in unfinished])


def files_writer(state: State, style: Style) -> Writer:
    """Make the writer of all changed files, those that the tail changes included."""
    changes = reversed(state.changed_files.items())
    paths = [style.path(path) for path, seq in changes if not style.scope.is_refused(seq)]
    return style.quote.listing("Files changed, newest first:", paths, separator=", ")


def outside_folder(state: State, style: Style) -> str:
    """Return the folder outside the working directory that is most worth naming only once."""
    paths = [style.quote.mask(path) for path in state.changed_files]
    cwd = style.quote.mask(style.cwd or "")
    folders = Counter(
        path[: separator.end()]
        for path in paths
        if relative_path(path, cwd) == path
        for separator in _SEPARATOR.finditer(path, _SHORTEST_FOLDER, _LONGEST_FOLDER)
    )
    shared = [name for name, files in folders.items() if files > 1 and not cwd.startswith(name)]
    return max(shared, key=lambda name: (folders[name] - 1) * len(name), default="")


def attachment_writer(state: State, home: str, style: Style) -> Writer:
    """Make the writer of the person's attachments, with where dsh stores each one."""
    quote = style.quote
    lines = []
    for seq, blocks in reversed(state.attachments.items()):
        if style.scope.in_tail(seq):
            continue
        for attachment in map(attachment_of, blocks):
            line = f"of seq {seq}: {quote.line(attachment.description, tokens=60)}"
            if attachment.stored_at:
                line += f" at {quote.line(f'{home}/{attachment.stored_at}', 300)}"
            lines.append(line)
    return quote.listing("The person's attachments, which read_image or read opens:", lines)


def _age(turns: int) -> str:
    return {0: "the latest turn", 1: "1 turn ago"}.get(turns, f"{turns} turns ago")
