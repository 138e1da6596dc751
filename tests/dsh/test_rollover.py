"""Rollovers on request, on the real runtime."""

import pytest

from tests.support.model import Reply

pytestmark = pytest.mark.dsh


def test_idle_rollover(rig, flavour, ctxtray):
    dsh = rig.start(flavour)
    session = dsh.new()
    rig.model.script(rig.reads(), Reply("Read it."))
    assert session.say("Read the file") == "completed"
    assert ctxtray("rollover", "--json").json["status"] == "done"
