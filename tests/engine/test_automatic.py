"""When the engine asks for notes, rolls over, retries and holds dsh back."""

import logging
import random

import pytest

from ctxtray.archive.readings import read_session
from ctxtray.engine import protocol
from ctxtray.rules.session.state import Route
from ctxtray.rules.status import EngineView, status_of
from ctxtray.settings import Settings


def work(session, tokens, *, report=lambda prompt: prompt):
    """A step whose result adds about this many tokens."""
    weight = sum(node.weight for node in read_session(session.log).surface)
    session.tool(
        "read",
        {"file_path": f"f{session.seq}"},
        "seventeen letters" * (tokens // 5),
        prompt=report(weight),
    )


def begin(rig, steps=0, **options):
    """Begin a turn on a window whose limit is 83,192, and take steps of 5,000 tokens."""
    session = rig.session(**options)
    session.start_turn()
    session.user("Read the ledger")
    for _step in range(steps):
        work(session, 5000)
    return session


def asks_for_notes(directive):
    return any(
        "write your notes now" in message["content"][0]["text"] for message in directive.messages
    )


def window_no(session):
    return read_session(session.log).window_no


def refuse(session, message, status=400):
    failure = {"message": message, "code": "INVALID_REQUEST", "status": status}
    session.event(
        "assistant/attempt",
        {
            "turn": 1,
            "step": 0,
            "stream": [{"chunk": {"reason": {"kind": "error", "failure": failure}}}],
        },
    )
    return session.converse(protocol.Overflow, step=session.steps)


def test_a_step_that_passes_the_whole_buffer_asks_first_and_rolls_over_once_a_step_later(rig):
    session = begin(rig, 14)
    assert not asks_for_notes(session.step())
    work(session, 15_000)
    asked = session.step()
    assert (asks_for_notes(asked), asked.handled, window_no(session)) == (True, True, 1)
    assert not session.ask(protocol.Routed, route=Route("acme", "m1", 4000, 100_000)).cut
    rig.restart()
    assert not session.step().messages  # the request failed, and the step is tried again
    assert window_no(session) == 1
    for _step in range(4):
        work(session, 2000)
        assert not asks_for_notes(session.step())
        assert window_no(session) == 2


def test_with_no_room_to_ask_it_rolls_over_at_once(rig):
    session = begin(rig, 14)
    work(session, 30_000)
    assert (asks_for_notes(session.step()), window_no(session)) == (False, 2)


def test_notes_are_asked_for_again_when_a_larger_model_fills_up(rig):
    session = begin(rig, 16)
    assert asks_for_notes(session.step())
    session.route(window=200_000, reserve=4000, model="larger")
    for _step in range(7):
        work(session, 10_000)
    assert (asks_for_notes(session.step()), window_no(session)) == (True, 1)


def test_the_second_window_ends_where_the_status_and_the_tool_say(rig):
    session = begin(rig, 25, window=128_000)
    session.step()
    work(session, 1000)
    limit = status_of(read_session(session.log), Settings(), EngineView(auto=True)).limit_tokens
    assert limit == 115_808
    while window_no(session) == 2:
        work(session, 3000)
        likely = read_session(session.log).likely_tokens
        assert f"remaining {max(0, limit - likely)} " in session.call("get_context_remaining").reply
        asked = asks_for_notes(session.step())
        assert (window_no(session) == 3) == (likely >= limit)
        assert not asked or likely >= limit - 8192


def test_in_the_second_window_notes_are_asked_for_at_the_line_that_is_shown(rig):
    session = begin(rig, 25, window=128_000)
    session.step()
    work(session, 1000)
    assert window_no(session) == 2
    line = status_of(read_session(session.log), Settings(), EngineView(auto=True)).rollover_line
    assert line == 107_616
    while read_session(session.log).likely_tokens < line:
        assert not asks_for_notes(session.step())
        far = line - read_session(session.log).likely_tokens > 10_000
        work(session, 5000 if far else 300)
    assert asks_for_notes(session.step())


def test_the_debug_log_gives_the_reason_and_the_figures_of_each_decision(rig, caplog):
    caplog.set_level(logging.DEBUG, "ctxtray")
    session = begin(rig, 14)
    session.step()
    for tokens in (15_000, 1000):
        work(session, tokens)
        session.step()
    for decision in ("notice remind-75", "waits one step for the notes", "rolls over for pressure"):
        (line,) = [message for message in caplog.messages if decision in message]
        assert "rollover line 75000, trigger line 83192, ceiling 96000" in line
    assert "ledger" not in caplog.text
    assert "seventeen" not in caplog.text


def test_dsh_is_held_back_only_while_the_counts_can_be_believed(rig):
    session = begin(rig, 4, window=1_000_000)
    for step in range(3):
        assert session.step().handled, step
        work(session, 5000, report=lambda _prompt: 1000)
    assert not session.step().handled
    work(session, 5000)
    assert session.step().handled


def test_with_false_counts_the_rollover_still_comes_before_dsh_s_summary(rig):
    session = begin(rig, window=200_000)
    while window_no(session) == 1:
        assert read_session(session.log).likely_tokens < 130_464
        work(session, 5000, report=lambda _prompt: 0)
        session.step()


@pytest.mark.parametrize(
    ("message", "status"),
    [("Payload Too Large", 413), ("This model's maximum context length is 54000 tokens.", 400)],
)
def test_a_request_that_is_too_large_is_retried_once_and_the_next_window_ends_sooner(
    rig, message, status
):
    session = begin(rig, 10)
    assert (refuse(session, message, status).retry, window_no(session)) == (True, 2)
    while window_no(session) == 2:
        assert read_session(session.log).likely_tokens <= 50_000
        work(session, 3000)
        session.step()


def test_a_second_refusal_of_the_same_step_is_not_retried(rig):
    session = begin(rig, 10)
    assert [refuse(session, "Payload Too Large", 413).retry for _try in range(2)] == [True, False]
    assert "recovery-gave-up" in rig.incidents()


@pytest.mark.parametrize("message", ["Content Exists Risk", "Rate limit: too many tokens"])
def test_other_errors_are_left_to_dsh_and_the_person(rig, message):
    session = begin(rig, 10)
    assert (refuse(session, message).retry, window_no(session), rig.incidents()) == (False, 1, [])


def test_a_count_far_above_the_window_leads_to_no_cut_and_no_summary(rig):
    session = begin(rig, window=200_000)
    config = {"provider": "acme", "model": "m1", "maxTokens": 4000}
    session.event("request/header", {"header": {"config": config, "tools": [{"name": "read"}]}})
    for _step in range(5):
        work(session, 5000, report=lambda _prompt: 5_000_000)
        assert (session.step().handled, window_no(session)) == (True, 1)


@pytest.mark.parametrize("seed", range(8))
def test_every_window_is_asked_for_notes_and_is_worked_in_before_it_ends(rig, seed):
    dice = random.Random(seed)
    window = dice.choice([32_000, 64_000, 100_000, 128_000, 200_000])
    report = dice.choice([lambda prompt: prompt, lambda prompt: prompt, lambda _prompt: 0])
    session = begin(rig, window=window, reserve=window // 16)
    asked = False
    gained = 0
    while window_no(session) < 4:
        number = window_no(session)
        limit = status_of(read_session(session.log), Settings(), EngineView(auto=True)).limit_tokens
        size = dice.randint(100, min(6000, limit // 5))
        work(session, size, report=report)
        gained += size
        asked |= asks_for_notes(session.step())
        assert read_session(session.log).likely_tokens < window - window // 16
        if window_no(session) > number:
            assert asked
            assert gained > limit / 3
            asked = False
            gained = 0
