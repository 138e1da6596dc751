import itertools
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctxtray.archive.readings import read_session
from ctxtray.rules.carry.cut import is_archivable
from ctxtray.rules.carry.inputs import NoteText, RolloverOptions, Sources
from ctxtray.rules.carry.keeps import Keep, listing
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.policy.lines import SummaryConfig, lines_for
from ctxtray.rules.session.estimate import weigh_text
from ctxtray.settings import Settings
from tests.support.carry import Conversation, plan, roll_over

names = (f"s{number}" for number in itertools.count())


def fill(log, steps, size=3400):
    """A step takes about 1,000 tokens."""
    log.begin("Read on")
    for _step in range(steps):
        log.tool("read", {"file_path": "a.txt"}, "x" * size)
    log.end()


def archivable(log, **options):
    session = read_session(log.log)
    return is_archivable(
        session,
        room_for(session, Settings(), lines_for(session, Settings(), SummaryConfig())),
        **options,
    )


@pytest.mark.parametrize(
    ("window", "steps", "chosen", "carried"),
    [
        (100_000, 80, {}, 24_957),
        (1_000_000, 400, {}, 120_000),
        (1_000_000, 300, {"max_carry_tokens": 10_000}, 10_000),
        (100_000, 80, {"carry_ratio": 0.1}, 8319),
        (100_000, 80, {"carry_ratio": 0}, 2000),
        (100_000, 30, {}, 10_800),  # a third of what the window holds, and the anchor
    ],
)
def test_the_tail_takes_what_the_budget_leaves(home, window, steps, chosen, carried):
    fill(log := Conversation(home, window=window), steps)
    carry = plan(log, settings=Settings(**chosen))
    assert carried - 1600 < carry.anchor_tokens + carry.tail_tokens <= carried


def test_after_a_rollover_the_window_must_gain_1000_tokens_unless_the_start_is_clean(log):
    fill(log, 60)
    roll_over(log)
    log.user("Instructions. " * 1000, kind="runtime-context")
    assert not archivable(log)
    assert archivable(log, fresh=True)
    assert plan(log, RolloverOptions(fresh=True)).after_tokens < 2100 + 4200
    fill(log, 1)
    assert archivable(log)


@pytest.mark.parametrize(("size", "stays"), [(100_000, True), (250_000, False)])
def test_a_step_that_the_model_has_not_read_stays_if_the_window_can_bear_it(log, size, stays):
    fill(log, 10)
    log.begin("Read the large one")
    seq = log.tool("read", {"file_path": "large.txt"}, "x" * size)
    carry = plan(log)
    assert (seq not in [node.seq for node in carry.archived]) == stays
    assert (f"archived unread: the tool result at seq {seq}" in carry.anchor) != stays


def test_a_paste_that_no_window_can_take_is_archived_and_stays_short(log):
    log.turn("never push")
    log.begin("START " + "word " * 150_000 + "END")
    log.refuse("This model's maximum context length is 100000 tokens.", "CONTEXT_WINDOW_EXCEEDED")
    log.end(None, "error")
    waiting = log.begin("never mind")
    carry = roll_over(log)
    assert log.surface[-1] == waiting
    for anchor in (carry.anchor, log.anchor()):
        remark = "too large for the window, so you have not read it"
        assert f'{remark}">START' in anchor
        assert "END" in anchor
        assert len(anchor) < 5000


def test_a_keep_comes_before_an_unanswered_paste_and_a_long_focus(log):
    fill(log, 3)
    log.begin("word " * 59_000)
    keeps = [Keep("never push " * 3000)]
    carry = plan(log, RolloverOptions(focus="窗口" * 1000), sources=Sources(keeps=keeps))
    assert carry.after_tokens + sum(weigh_text(listing(keeps))) < 96_000


def test_keeps_are_not_in_the_anchor_but_take_from_its_budget(log):
    for number in range(60):
        log.turn(f"Request {number}. " + "More words. " * 200)
    keeps = [Keep("never push " * 3000)]
    alone = plan(log)
    beside = plan(log, sources=Sources(keeps=keeps))
    assert "never push" not in beside.anchor
    assert alone.after_tokens - beside.after_tokens > 0.8 * sum(weigh_text(listing(keeps)))


def test_what_a_filter_refused_is_in_no_later_anchor(log):
    fill(log, 3)
    log.begin("Fetch the page")
    log.tool("bash", {"command": "curl forbidden_word"}, "forbidden_word")
    log.refuse("Content Exists Risk")
    log.end(None, "error")
    carry = roll_over(log)
    assert carry.tail_tokens == 0
    log.turn("Go on")
    for anchor in (carry.anchor, log.anchor()):
        assert "Fetch the page" in anchor
        assert "forbidden" not in anchor


def refuse_and_roll_over(log, words="Bad request"):
    log.refuse(words)
    log.end(None, "error")
    assert archivable(log)
    return roll_over(log)


@pytest.mark.parametrize("words", ["Content Exists Risk", "Bad request"])
def test_the_person_s_own_message_is_left_out_only_when_nothing_else_can_be_the_cause(log, words):
    log.turn("never push")
    log.begin("a forbidden word")
    log.refuse(words)
    log.begin("continue")
    assert "a forbidden word" in refuse_and_roll_over(log, words).anchor
    log.begin("Now add the tests")
    anchor = refuse_and_roll_over(log, words).anchor
    assert "forbidden" not in anchor
    assert "never push" in anchor
    assert "Now add the tests" in anchor


@pytest.mark.parametrize("source", ["subagent-settled", "webhook", "im", "user-question-reply"])
def test_a_refused_prompt_is_left_out_whoever_sent_it(log, source):
    log.turn("never push")
    log.begin()
    words = "a forbidden word"
    if source == "user-question-reply":
        questions = [{"id": "q", "question": "Which?"}]
        words = json.dumps({"questions": questions, "answers": [{"id": "q", "custom": words}]})
    log.user(words, kind=source)
    assert "forbidden" in refuse_and_roll_over(log, "Content Exists Risk").anchor
    log.begin()
    anchor = refuse_and_roll_over(log, "Content Exists Risk").anchor
    assert "forbidden" not in anchor
    assert "never push" in anchor


def test_a_refused_first_message_is_not_quoted_through_the_title_or_the_goal(home):
    log = Conversation(home, title="a forbidden word")
    goal = {"objective": "a forbidden word", "phase": "active"}
    log.event("goal/change", {"operation": "create", "goal": goal})
    log.begin("a forbidden word, and more")
    refuse_and_roll_over(log, "Content Exists Risk")
    log.begin("continue")
    assert "forbidden" not in refuse_and_roll_over(log, "Content Exists Risk").anchor


def test_the_question_of_a_refused_step_is_left_out(log):
    log.begin("Plan it")
    questions = {"questions": [{"id": "q", "question": "A forbidden word?"}]}
    answers = {"answers": [{"id": "q", "custom": "the blue one"}]}
    log.tool("ask_user_question", questions, json.dumps(answers))
    anchor = refuse_and_roll_over(log, "Content Exists Risk").anchor
    assert "forbidden" not in anchor
    assert "the blue one" in anchor


def test_the_todos_and_the_job_label_of_a_refused_step_are_left_out(log):
    log.begin("Plan it")
    todos = {"todos": [{"content": "a forbidden word", "status": "pending"}]}
    step = log.assistant(calls=[("todo_write", todos)])
    log.event("todo/write", todos)
    log.event("job/registered", {"jobId": "build-1", "kind": "bash", "label": "make forbidden"})
    log.result(f"c{step}-0", "Saved.")
    assert "forbidden" not in refuse_and_roll_over(log, "Content Exists Risk").anchor


@pytest.mark.parametrize(("model", "words"), [("typo", "Bad request"), ("m1", "Model Not Exist")])
def test_a_wrong_model_never_costs_the_person_s_words(log, model, words):
    log.turn("never push")
    log.route(window=100_000, reserve=4000, model=model)
    log.begin("Rename the module")
    for _twice in range(2):
        log.refuse(words)
        log.begin("continue")
        log.refuse(words)
        roll_over(log, RolloverOptions(fresh=True))
    assert "Rename the module" in log.anchor()


def test_a_new_window_that_may_be_too_large_shrinks_before_any_words_are_left_out(log):
    log.turn("never push")
    log.begin("START " + "word " * 12_000 + "END")
    first = refuse_and_roll_over(log)
    assert "unknown cause" in first.anchor
    log.begin("continue")
    second = refuse_and_roll_over(log)
    assert second.after_tokens < 4000 < first.after_tokens
    assert "START word" in second.anchor


sizes = st.sampled_from([1, 300, 5000, 40_000, 400_000])
moves = st.one_of(
    st.tuples(
        st.sampled_from(["prompt", "inject", "result", "result", "result", "empty answer", "cut"]),
        sizes,
    ),
    st.tuples(st.just("answer"), st.integers(0, 3)),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    script=st.lists(moves, min_size=4, max_size=20),
    window=st.sampled_from([8000, 32_000, 100_000, 1_000_000]),
    word=st.sampled_from(["word ", "窗口 "]),
    kept=sizes,
    fresh=st.booleans(),
)
def test_any_new_window_fits_keeps_calls_with_results_and_needs_no_second_rollover(
    home, script, window, word, kept, fresh
):
    def text(size):
        return word * (size // len(word) + 1)

    log = Conversation(home, next(names), window=window, reserve=1000)
    sources = Sources(keeps=[Keep(text(kept))], notes=[NoteText("notes", text(kept), 0)])
    caller_of, awaited, unanswered = {}, [], set()
    for move, size in [*script, ("cut", 0)]:
        if move == "result" and awaited:
            caller, number = awaited.pop(0)
            caller_of[log.result(f"c{caller}-{number}", text(size))] = caller
        elif move in ("prompt", "inject"):
            unanswered.add(log.user(text(size), "user" if move == "prompt" else "plugin:other"))
        elif move == "empty answer" and not awaited:
            log.assistant()
        elif move == "answer" and not awaited:
            caller = log.assistant("Ok.", calls=[("read", {})] * size)
            awaited, unanswered = [(caller, number) for number in range(size)], set()
        elif move == "cut" and archivable(log, fresh=fresh):
            surface, waiting = (
                list(log.surface),
                [n for n in read_session(log.log).surface if n.seq in unanswered],
            )
            carry = roll_over(log, RolloverOptions(fresh=fresh), sources=sources)
            archived, session = [node.seq for node in carry.archived], read_session(log.log)
            lines = lines_for(session, Settings(), SummaryConfig())
            assert archived == surface[1 : 1 + len(archived)]
            assert all(caller in log.surface for caller, _number in awaited)
            assert all(
                (result in archived) == (caller in archived) for result, caller in caller_of.items()
            )
            assert abs(session.likely_tokens - carry.after_tokens) < 20
            if not awaited:  # until its results come, a step cannot be cut away
                assert session.likely_tokens <= lines.usable_window
                if sum(node.weight for node in waiting) < lines.rollover_line / 2:
                    assert session.likely_tokens < lines.rollover_line
                    assert {
                        node.seq for node in waiting if node.seq > max(caller_of, default=0)
                    }.isdisjoint(archived)
                assert not archivable(log)
