"""The short version of `python -m bench.crashes`."""

import random
from itertools import product

import pytest

from tests.support.crashes import ACTIONS, Crashes
from tests.support.desktop import X11
from tests.support.programs import needs

pytestmark = pytest.mark.dsh


def ran_once(rig, kills, victims):
    crashes = Crashes(rig, random.Random(5))
    crashes.run(kills, victims)
    return {
        (victim, action)
        for victim, action, _stage, outcome in crashes.outcomes
        if outcome == "ran once"
    }


def test_a_kill_of_the_engine_or_dsh_around_a_rollover_or_a_trim_loses_nothing(own):
    assert ran_once(own, 4, ["engine", "dsh"]) == set(product(["engine", "dsh"], ACTIONS))


@pytest.mark.desktop
@needs(*X11.PROGRAMS)
def test_a_kill_of_the_tray_around_a_click_loses_nothing(own):
    assert ran_once(own, 2, ["tray"]) == {("tray", "rollover")}
