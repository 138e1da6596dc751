"""What changes in a dsh newer than any that we can install. A plugin plays it on real dsh."""

import pytest

from tests.support.model import Reply

pytestmark = pytest.mark.dsh


def test_a_model_switch_rolls_over_before_dsh_can_summarise(own, plugin):
    (own.work / "AGENTS.md").write_text("Always sign off with ROOT-RULE.")
    dsh = own.start("web", window=400_000, windows={"small": 100_000}, rows=[plugin("newer_dsh")])
    session = dsh.new()
    own.model.script(*[Reply("ledger " * 25_000)] * 2)
    assert [session.say("Write more") for _turn in range(3)] == ["completed"] * 3
    session.select("small")
    assert session.say("Go on") == "completed"
    assert own.model.steps[-1]["model"] == "small"
    assert (own.session().window_no, own.model.summaries) == (2, [])
    assert own.model.last.count("ROOT-RULE") == 1
    dsh.close()
    assert own.resumes_plainly()
