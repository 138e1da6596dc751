"""The reading is true, and promises only what will happen."""

import pytest

from ctxtray.archive.readings import read_session
from ctxtray.rules.status import EngineView, status_of
from ctxtray.rules.wording import status as words
from ctxtray.settings import Settings
from tests.support.logs import LogWriter

ROWS = "a row of the ledger\n" * 1700
"""10,000 tokens."""


@pytest.fixture
def log(home):
    made = LogWriter(home, window=1_000_000, reserve=256_000)
    config = {"provider": "acme", "model": "m1", "maxTokens": 256_000}
    made.event("request/header", {"header": {"config": config, "tools": [{"name": "read"}]}})
    made.event("turn/start", {"turn": 1})
    made.user("Read the ledger")
    return made


def status(log, auto=False):
    return status_of(read_session(log.log), Settings(), EngineView(auto))


def read(log, steps, report=lambda prompt: prompt):
    for step in range(steps):
        log.tool("read", {}, ROWS, prompt=report(50 + 10_050 * step))


@pytest.mark.parametrize(
    "report",
    [
        lambda _: None,
        lambda _: 0,
        lambda _: 1000,
        lambda n: n // 2,
        lambda n: min(n, 4096),
        lambda _: 5_000_000,
    ],
    ids=["missing", "zero", "constant", "halved", "capped", "more than the window"],
)
def test_counts_that_cannot_be_true_give_way_to_a_marked_estimate(log, report):
    read(log, 8, report)
    found = status(log)
    assert found.likely_tokens == pytest.approx(80_000, rel=0.05)
    assert (found.estimated, found.band) == (True, "quiet")


def test_chinese_does_not_hide_that_the_other_counts_are_too_low(log):
    log.tool("read", {}, "账" * 40_000, prompt=50)
    read(log, 6, lambda prompt: (40_000 + prompt) // 2)
    assert status(log).likely_tokens == pytest.approx(100_000, rel=0.05)


def test_reasoning_that_the_provider_does_not_send_again_raises_no_doubt(log):
    for step in range(6):
        log.assistant("Ok.", reasoning=ROWS, prompt=100 + 20 * step)
    assert not status(log).estimated


def test_one_request_with_zeros_leaves_the_reading_and_the_lines_as_they_were(log):
    read(log, 5)
    before = status(log, auto=True)
    log.assistant("Interrupted", prompt=0)
    after = status(log, auto=True)
    assert (before.estimated, after.estimated) == (False, True)
    assert after.likely_tokens == pytest.approx(before.likely_tokens, abs=50)
    assert after.limit_tokens == before.limit_tokens
    assert (
        read_session(log.log).request_sizes[-1].tokens == before.likely_tokens
    )  # the chart shows no zero


def test_there_is_no_countdown_while_nothing_runs(log):
    read(log, 6)
    assert status(log).forecast.steps > 50
    log.event("turn/end", {"turn": 1, "reason": {"kind": "completed"}})
    assert status(log).forecast is None


def test_a_damaged_session_is_promised_nothing(log):
    read(log, 2)
    assert "Rolls over by itself" in words.outlook(status(log, auto=True))
    log.seq += 1
    log.user("after a gap")
    assert (status(log, auto=True).auto, words.outlook(status(log, auto=True))) == (False, "")


def test_a_window_with_no_room_for_a_rollover_is_promised_none(home):
    log = LogWriter(home, window=12_000, reserve=4000)
    log.fill_to(2100)
    assert (status(log, auto=True).auto, status(log, auto=True).limit_tokens) == (False, 8000)
