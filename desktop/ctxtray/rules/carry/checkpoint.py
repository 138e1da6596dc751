"""The five rows of CHECKPOINT.md, drafted from the log for when the agent cannot write them."""

from ctxtray.rules.carry.anchor import keep_lines
from ctxtray.rules.carry.fitting import WordsWriter
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.carry.ledger import commands_writer, files_writer
from ctxtray.rules.carry.plan import quoter_for
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.state import attachment_writer, notes_writers, state_writers
from ctxtray.rules.masking import Masker
from ctxtray.rules.session.state import Session
from ctxtray.text import markdown_text, one_line

_BUDGET = 12_000


def draft_checkpoint(
    session: Session, recap: Recap, sources: Sources, masker: Masker | None
) -> str:
    """The anchor's own items, for the agent of another session."""
    quote, scope, state, ledger = (
        quoter_for(session, masker),
        recap.scope((), ()),
        recap.state,
        recap.ledger,
    )
    status = [*state_writers(state, recap.turn, scope, quote, _BUDGET)]
    status += (
        notes_writers(sources.notes, state, session.worked_at, scope, quote, _BUDGET)
        if sources.notes
        else ()
    )
    if said := ledger.last_words:
        status.append(
            (quote.block(f"The agent's last words (seq {said.seq}):", said), _BUDGET // 20)
        )
    evidence = [
        (files_writer("Files changed", ledger.changed, session.cwd, scope, quote), 600),
        (commands_writer(ledger, scope, quote), 400),
        (attachment_writer(state, sources.home, scope, quote), 400),
    ]
    # The file lies in the project and may be committed, so here the keeps are masked too.
    keeps = [quote.mask(quote.first(line, _BUDGET)) for line in keep_lines(sources.keeps)]
    todos = [quote.line(todo.content, 80) for todo in state.unfinished_todos]
    stopped = "The person stopped this work. " if state.todos_ending == "aborted" else ""
    rows = {
        "Goal": [
            *keeps,
            WordsWriter(recap.words, quote, for_model=False).write(scope, _BUDGET // 2),
        ],
        "Status": [quote.fill(status, _BUDGET // 3)],
        "Next steps": [quote.listing(f"{stopped}Unfinished todos:", lambda: todos)(1000)],
        "Open questions": [],
        "Evidence": [
            quote.fill(evidence, _BUDGET),
            f"Session {one_line(session.id)}; read any seq with: ctxtray read SESSION SEQ",
        ],
    }
    lines = [
        "# Checkpoint (draft)",
        "",
        "Drafted by Context Tray from the session's log and notes, with no model. Check it before you rely on it.",
        "",
        "| Row | Content |",
        "|---|---|",
        *(f"| {name} | {_cell(texts)} |" for name, texts in rows.items()),
    ]
    return "\n".join(lines) + "\n"


def _cell(texts: list[str]) -> str:
    return (
        "<br>".join(markdown_text(line) for text in texts for line in text.splitlines())
        or "Not recorded."
    )
