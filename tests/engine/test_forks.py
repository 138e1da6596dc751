"""A fork gets the notes that its parent had at the fork point."""

from itertools import count

import pytest

from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings

FORK_POINT = 1_700_000_000_000


@pytest.mark.parametrize(
    "header", [{"parentSession": "parent"}, {}], ids=["parent named", "as in newer dsh"]
)
def test_nothing_from_after_the_fork_point_passes_as_its_own(rig, header):
    parent = Notebook(rig.home, Settings(), "parent")
    parent.write("by hand", "Early.", time=FORK_POINT - 5000)
    parent.write("plan", "Turn 1.\nMore.\nTurn 2.", time=FORK_POINT + 5000)
    parent.write("later", "Turn 2.", time=FORK_POINT + 5000)
    fork = rig.session("fork", clock=count(FORK_POINT - 100).__next__, **header)
    fork.tool("ctx_notes", {"action": "write", "title": "plan", "text": "Turn 1."}, "Saved.")
    fork.tool("ctx_notes", {"action": "append", "title": "plan", "content": "More."}, "Saved.")
    failed = fork.assistant(
        calls=[("ctx_notes", {"action": "write", "title": "plan", "text": "Never saved."})]
    )
    fork.result(f"c{failed}-0", "No.", error=True)
    fork.clock = lambda: FORK_POINT + 9000
    fork.event("session/end-seed", {"inherited": True})

    for _once_only in range(2):
        fork.idle()
        rig.restart()

    notes = Notebook(rig.home, Settings(), "fork").notes()
    assert {note.title: note.text() for note in notes} == {
        "plan": "Turn 1.\nMore.",
        **({"by hand": "Early."} if header else {}),
    }
    assert all(note.modified_at <= FORK_POINT for note in notes)
