"""A 200-step task on a 100,000-token window, against a model that refuses what does not fit."""

import re

import pytest

from ctxtray.archive.history import History
from ctxtray.connection.engine_state import read_state
from tests.support.harness import wait_for
from tests.support.long_task import TASK, outputs, planted
from tests.support.model import call, last_result, text_of

pytestmark = pytest.mark.dsh


def test_it_passes_through_its_windows_and_recalls_each(rig, flavour):
    dsh = rig.start(flavour)
    session, model = dsh.new(), rig.model
    model.script(*map(rig.reads, outputs(200)))

    assert session.say(TASK) == "completed"

    assert (len(model.steps), model.summaries, model.overflows) == (201, [], [])
    texts = [text_of(request) for request in model.steps]
    numbers = [int((re.search(r"Context window #(\d+) opened", text) or "01")[1]) for text in texts]
    assert numbers == sorted(numbers)
    assert numbers[-1] >= 4
    assert all(TASK in text for text in texts)
    for number in range(1, numbers[-1]):  # each was used to the full, and had each reminder once
        last = max(step for step, found in enumerate(numbers) if found == number)
        assert model.steps[last]["prompt"] > 75_000
        opening = texts[numbers.index(number)]  # its tail may hold reminders of the window before
        for reminder in ("50% of", "75% of", "write your notes now"):
            assert texts[last].count(reminder) - opening.count(reminder) == 1
        # A later window may open so near 50% that its first reminder is that one.
        assert texts[last].count("25% of") in ((1,) if number == 1 else (0, 1))
    assert wait_for(lambda: len(read_state(rig.home).rollovers) == numbers[-1] - 1)
    assert {rollover.trigger for rollover in read_state(rig.home).rollovers} == {"pressure"}

    history = History(rig.log())
    for number in set(
        numbers[:-1]
    ):  # the last request read nothing, so a window that it opens has no word
        word = planted(numbers.index(number))
        model.script(call("ctx_history", action="search", query=word.lower()), _read_first_hit)
        assert session.say("Recall") == "completed"
        seq, window = re.search(r"seq (\d+) \(window #(\d+)", last_result(model.steps[-2])).groups()
        assert int(window) == number
        (original,) = history.messages([int(seq)])
        assert word in original.text
        assert last_result(model.steps[-1]).endswith(f"[seq {seq}, tool]\n{original.text}")
    dsh.close()
    assert rig.resumes_plainly()


def _read_first_hit(request):
    return call(
        "ctx_history", action="read", seqs=[int(re.search(r"seq (\d+)", last_result(request))[1])]
    )
