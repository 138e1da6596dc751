"""What changes in a dsh that is newer than any we can install, played by a plugin on the real runtime."""

import pytest

from tests.support.model import Reply

pytestmark = pytest.mark.dsh


def test_a_model_switch_rolls_over_before_dsh_can_summarise(rig, plugin):
    (rig.work / "AGENTS.md").write_text("Always sign off with ROOT-RULE.")
    dsh = rig.start("web", window=400_000, windows={"small": 100_000}, rows=[plugin("newer_dsh")])
    session = dsh.new()
    rig.model.script(*[Reply("ledger " * 25_000)] * 2)
    assert [session.say("Write more") for _turn in range(3)] == ["completed"] * 3
    session.select("small")
    assert session.say("Go on") == "completed"
    assert (rig.model.steps[-1]["model"], rig.session().window_no, rig.model.summaries) == (
        "small",
        2,
        [],
    )
    assert rig.model.last.count("ROOT-RULE") == 1
    dsh.close()
    assert rig.resumes_plainly()
