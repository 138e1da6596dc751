"""The five rows of CHECKPOINT.md, drafted from the log for when the agent cannot write them."""

from ctxtray.rules.masking import Masker
from ctxtray.rules.quoting import Quoter
from ctxtray.rules.recap import Recap
from ctxtray.rules.session import Session
from ctxtray.text import markdown_text, one_line


def draft_checkpoint(session: Session, recap: Recap, notes: str, masker: Masker | None) -> str:
    quote = Quoter(masker)
    requests = [*filter(None, [recap.opening, *recap.latest_requests(), recap.goal])]
    status = [quote.cite(recap.said, 200)] if recap.said else []
    files = quote.items(list(reversed(recap.files)), 300)
    rows = {
        "Goal": [quote.cite(request, 250) for request in requests],
        "Status": [*status, *([f"Notes: {quote.line(notes, 1000)}"] if notes.strip() else [])],
        "Next steps": quote.items([todo.content for todo in recap.todos], 500),
        "Open questions": [],
        "Evidence": [
            *([f"Files changed: {', '.join(files)}"] if files else []),
            *(quote.cite(action, 50) for action in list(recap.actions)[-3:]),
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
        *(f"| {name} | {'<br>'.join(map(markdown_text, parts)) or 'Not recorded.'} |" for name, parts in rows.items()),
    ]
    return "\n".join(lines) + "\n"
