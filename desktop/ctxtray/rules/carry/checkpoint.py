"""Drafts CHECKPOINT.md, the hand-off file for another session, when the agent cannot write it.

The file is a table of five rows, filled from the log and the agent's notes. It is saved in the
person's repository and may be committed. So all of it is masked, and it quotes no tool's output and
no command's arguments, which masking could not make safe.
"""

import re

from ctxtray.rules.carry import state_writers
from ctxtray.rules.carry.anchor import earlier_chapters
from ctxtray.rules.carry.anchor_format import MESSAGE
from ctxtray.rules.carry.entries import AgentMessage, Call, RenderContext
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.carry.journal import Journal
from ctxtray.rules.carry.keeps import keep_lines
from ctxtray.rules.carry.ladder import Chapter, fit_journal
from ctxtray.rules.carry.quoting import Item, Quoter, Writer
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import token_counter
from ctxtray.rules.masking import Masker
from ctxtray.rules.session.state import Session
from ctxtray.text import markdown_text, one_line

# Sizes, in tokens.
_BUDGET = 12_000
_FILES_TOKENS = 600
_COMMANDS_TOKENS = 400
_ATTACHMENTS_TOKENS = 400
_TODOS_TOKENS = 1000

_MAX_COMMANDS = 15
# A command's first word if it is plain: "pytest" or "./run.sh", but not "TOKEN=abc".
_PROGRAM = re.compile(r"[\w./-]{1,40}(?=\s|$)")


def draft_checkpoint(
    session: Session, recap: Recap, sources: Sources, masker: Masker | None
) -> str:
    """Draft the file for the agent of another session."""
    quoter = Quoter(masker, token_counter(session))
    context = RenderContext(quoter, quoter, recap.scope(), session.cwd, open_turn=None)
    state = recap.state

    # The goal is the person's keeps and their messages, with no calls between.
    goal = [quoter.mask(quoter.start_of(line, _BUDGET)) for line in keep_lines(sources.keeps)]
    chapters = [*earlier_chapters(recap, context), Chapter(recap.journal, context)]
    words = fit_journal(chapters, _BUDGET // 2, pastes_until=_BUDGET // 2, work_until=0)
    goal.append(MESSAGE.sub(r"[seq \g<seq>] \g<text>", words.text))

    status = list(state_writers.plan_and_goal_items(state, recap.journal.turn, context, _BUDGET))
    if sources.notes:
        status += state_writers.note_items(
            sources.notes, state, session.worked_at, context, _BUDGET
        )
    status.append(Item(_last_words_writer(recap.journal, context), max_tokens=_BUDGET // 20))

    todos = [quoter.one_line(todo.content, tokens=80) for todo in state.unfinished_todos]
    stopped = "The person stopped this work. " if state.todos_ending == "aborted" else ""
    evidence = [
        state_writers.files_writer(state, context)(_FILES_TOKENS),
        _commands_writer(recap.journal, context)(_COMMANDS_TOKENS),
        state_writers.attachment_writer(state, sources.home, context)(_ATTACHMENTS_TOKENS),
        f"Session {one_line(session.id)}; read any seq with: ctxtray read SESSION SEQ",
    ]
    rows = {
        "Goal": goal,
        "Status": quoter.write_items(status, _BUDGET // 3),
        "Next steps": [quoter.list_writer(f"{stopped}Unfinished todos:", todos)(_TODOS_TOKENS)],
        "Open questions": [],
        "Evidence": evidence,
    }
    lines = [
        "# Checkpoint (draft)",
        "",
        "Drafted by Context Tray from the session's log and notes, with no model. "
        "Check it before you rely on it.",
        "",
        "| Row | Content |",
        "|---|---|",
        *(f"| {name} | {_cell(texts)} |" for name, texts in rows.items()),
    ]
    return "\n".join(lines) + "\n"


def _last_words_writer(journal: Journal, context: RenderContext) -> Writer:
    for entry in reversed(journal.entries):
        if isinstance(entry, AgentMessage) and context.scope.may_quote(entry.seq):
            heading = f"The agent's last words (seq {entry.seq}):"
            return context.quoter.block_writer(heading, entry.text, entry.seq)
    return context.quoter.fixed_writer("")


def _commands_writer(journal: Journal, context: RenderContext) -> Writer:
    """Make a writer that names each recent command by its program alone."""
    lines = []
    for entry in reversed(journal.entries):
        if isinstance(entry, Call) and entry.command and entry.verb == "ran":
            program = _PROGRAM.match(entry.command.start)
            name = context.quoter.one_line(program[0], tokens=20) if program else "a command"
            ending = entry.ending.partition(":")[0]  # what follows may be the command's own output
            lines.append(f"seq {entry.seq}: {name}, {ending or 'no error'}")
        if len(lines) == _MAX_COMMANDS:
            break
    return context.quoter.list_writer("Recent commands, newest first:", lines)


def _cell(texts: list[str]) -> str:
    """Join texts into one cell of a Markdown table."""
    lines = [markdown_text(line) for text in texts for line in text.splitlines()]
    return "<br>".join(lines) or "Not recorded."
