import random

import pytest

from ctxtray.archive.catalog import pick
from ctxtray.live.preview import Previewer
from ctxtray.settings import Settings


@pytest.mark.parametrize("seed", range(12))
def test_the_preview_is_the_anchor_that_a_click_then_writes(rig, home, seed):
    dice = random.Random(seed)
    session = rig.session(window=dice.choice([32_000, 100_000, 1_000_000]))
    previewer = Previewer(pick([home], "s1"))
    session.slash("keep", "never push")
    for window_no in (1, 2, 3):
        for turn in range(dice.randint(1, 4)):
            session.start_turn()
            session.user(dice.choice(["yes", f"Request {turn}\nin two lines", "a paste " * 3000]))
            session.tool(
                "edit", {"file_path": f"file_{turn}.py"}, "some_name " * dice.choice([400, 4000])
            )
            session.assistant(f"Done with {turn}.", prompt=dice.randint(10_000, 20_000))
            session.end_turn()
        session.call("ctx_notes", action="write", text=f"In window {window_no}.")
        options = {"fresh": dice.random() < 0.3, "focus": dice.choice(["", "the parser"])}
        preview = previewer.preview(Settings(), **options)
        receipt = session.send(window_no=window_no, **options)
        session.idle()
        assert (receipt().status, receipt().archived_events) == ("done", preview.archived_events)
        assert session.anchor == preview.anchor


def test_a_preview_writes_nothing_and_says_why_it_would_be_refused(session, home, ctxtray):
    before = session.path.read_bytes()
    assert "→ about" in ctxtray("rollover", "--preview", "--focus", "the parser").output
    assert (session.path.read_bytes(), list(home.inbox.glob("*"))) == (before, [])
    session.slash("smart-compact", "the parser")
    assert "Focus for this window: the parser" in session.anchor
    assert "Nothing to archive" in ctxtray("rollover", "--preview", code=1).output
    assert "the parser" not in ctxtray("rollover", "--preview", "--fresh").output


def test_the_preview_of_a_fork_that_has_not_run_has_the_notes_that_it_will_inherit(rig, home):
    fork = rig.session("fork", parentSession="s1")
    fork.tool("ctx_notes", {"action": "write", "text": "At row 7."}, "Saved.")
    fork.tool("ctx_notes", {"action": "append", "text": "Row 8 is next."}, "Saved.")
    fork.tool("read", {"file_path": "ledger.txt"}, "a row\n" * 9000)
    fork.assistant("Read it.", prompt=18_000)
    fork.event("session/end-seed", {"inherited": True})
    preview = Previewer(pick([home], "fork")).preview(Settings())
    assert not (home.shared / "notes").exists()
    fork.slash("smart-compact")
    assert "At row 7.\nRow 8 is next." in preview.anchor
    assert fork.anchor == preview.anchor
