"""The five rows of CHECKPOINT.md, drafted from the log for when the agent cannot write them.

The file lies in the person's repository and may be committed. So all of it is masked, and it
quotes no tool's output and no command's arguments, which no masking could make safe.
"""

import re

from ctxtray.rules.carry import state_writers
from ctxtray.rules.carry.anchor import earlier_chapters
from ctxtray.rules.carry.anchor_format import MESSAGE
from ctxtray.rules.carry.entries import Call, Prose, Style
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

_MOST_COMMANDS = 15
_PROGRAM = re.compile(r"[\w./-]{1,40}(?=\s|$)")


def draft_checkpoint(
    session: Session, recap: Recap, sources: Sources, masker: Masker | None
) -> str:
    """Draft the file for the agent of another session."""
    quote = Quoter(masker, token_counter(session))
    style = Style(quote, quote, recap.scope(), session.cwd, open_turn=None)
    state = recap.state

    # The keeps are masked here too.
    goal = [quote.mask(quote.first(line, _BUDGET)) for line in keep_lines(sources.keeps)]
    chapters = [*earlier_chapters(recap, style), Chapter(recap.journal, style)]
    words = fit_journal(chapters, _BUDGET // 2, for_pastes=_BUDGET // 2, for_work=0)
    goal.append(MESSAGE.sub(r"[seq \g<seq>] \g<text>", words.text))

    status = list(state_writers.aim_items(state, recap.journal.turn, style, _BUDGET))
    if sources.notes:
        status += state_writers.note_items(sources.notes, state, session.worked_at, style, _BUDGET)
    status.append(Item(_last_words_writer(recap.journal, style), most_tokens=_BUDGET // 20))

    todos = [quote.line(todo.content, tokens=80) for todo in state.unfinished_todos]
    stopped = "The person stopped this work. " if state.todos_ending == "aborted" else ""
    evidence = [
        state_writers.files_writer(state, style)(_FILES_TOKENS),
        _commands_writer(recap.journal, style)(_COMMANDS_TOKENS),
        state_writers.attachment_writer(state, sources.home, style)(_ATTACHMENTS_TOKENS),
        f"Session {one_line(session.id)}; read any seq with: ctxtray read SESSION SEQ",
    ]
    rows = {
        "Goal": goal,
        "Status": quote.fill(status, _BUDGET // 3),
        "Next steps": [quote.listing(f"{stopped}Unfinished todos:", todos)(_TODOS_TOKENS)],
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


def _last_words_writer(journal: Journal, style: Style) -> Writer:
    for entry in reversed(journal.entries):
        if isinstance(entry, Prose) and style.scope.may_quote(entry.seq):
            heading = f"The agent's last words (seq {entry.seq}):"
            return style.quote.block(heading, entry.text, entry.seq)
    return style.quote.sentence("")


def _commands_writer(journal: Journal, style: Style) -> Writer:
    """Make a writer that names each recent command by its program alone."""
    lines = []
    for entry in reversed(journal.entries):
        if isinstance(entry, Call) and entry.command and entry.verb == "ran":
            program = _PROGRAM.match(entry.command.start)
            name = style.quote.line(program[0], tokens=20) if program else "a command"
            lines.append(f"seq {entry.seq}: {name}, {entry.ending or 'no error'}")
        if len(lines) == _MOST_COMMANDS:
            break
    return style.quote.listing("Recent commands, newest first:", lines)


def _cell(texts: list[str]) -> str:
    lines = [markdown_text(line) for text in texts for line in text.splitlines()]
    return "<br>".join(lines) or "Not recorded."
