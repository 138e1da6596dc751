"""A long task on a 100,000-token window, against a model that refuses what does not fit."""

import re

import pytest

from ctxtray.archive.history import History
from tests.support.harness import wait_for
from tests.support.long_task import TASK, outputs, planted
from tests.support.model import call, last_result, text_of

pytestmark = pytest.mark.dsh


def window_numbers(texts):
    """Return the number of the window in which each request was made."""
    anchors = (re.search(r"Context window #(\d+) opened", text) for text in texts)
    return [int(anchor[1]) if anchor else 1 for anchor in anchors]


def assert_full_and_reminded_once(requests, number):
    assert requests[-1]["prompt"] > 75_000
    first = text_of(requests[0])  # its tail may hold reminders of the window before
    last = text_of(requests[-1])
    for reminder in ("50% of", "75% of", "write your notes now"):
        assert last.count(reminder) - first.count(reminder) == 1
    # A later window may open so near 50% that its first reminder is that one.
    assert last.count("25% of") in ((1,) if number == 1 else (0, 1))


def assert_recalled(rig, session, word, number):
    model = rig.model
    model.script(call("ctx_history", action="search", query=word.lower()), _read_first_hit)
    assert session.say("Recall") == "completed"
    seq, window = re.search(r"seq (\d+) \(window #(\d+)", last_result(model.steps[-2])).groups()
    assert int(window) == number
    (original,) = History(rig.log()).messages([int(seq)])
    assert word in original.text
    assert last_result(model.steps[-1]).endswith(f"[seq {seq}, tool]\n{original.text}")


@pytest.mark.parametrize(
    ("flavour", "steps", "windows"), [("sdk", 200, 4), ("web", 80, 3), ("0.1.5", 80, 3)]
)
def test_it_passes_through_its_windows_and_recalls_each(shared, session, steps, windows):
    model = shared.model
    model.script(*map(shared.reads, outputs(steps)))

    assert session.say(TASK) == "completed"

    assert (len(model.steps), model.summaries, model.overflows) == (steps + 1, [], [])
    texts = [text_of(request) for request in model.steps]
    assert all(TASK in text for text in texts)
    numbers = window_numbers(texts)
    assert numbers == sorted(numbers)
    assert numbers[-1] >= windows
    for number in range(1, numbers[-1]):
        requests = model.steps[numbers.index(number) : numbers.index(number + 1)]
        assert_full_and_reminded_once(requests, number)

    def triggers():
        rollovers = shared.engine_state().rollovers
        return [each.trigger for each in rollovers if each.session_id == session.id]

    wait_for(lambda: triggers() == ["pressure"] * (numbers[-1] - 1))

    # The last request read nothing, so a window that it opens has no word.
    for number in set(numbers[:-1]):
        assert_recalled(shared, session, planted(numbers.index(number)), number)


def _read_first_hit(request):
    return call(
        "ctx_history", action="read", seqs=[int(re.search(r"seq (\d+)", last_result(request))[1])]
    )
