import json
import re

import pytest

from ctxtray.rules.carry.layout import trigger_of
from tests.support.carry import Conversation, part, plan, roll_over

REQUIREMENTS = "\n".join(
    f"{number}. The importer must handle case {number} of the ledger." for number in range(1, 41)
)


def test_the_tenth_window_has_every_message_whole_and_in_order(log):
    said = {log.turn(text): text for text in (REQUIREMENTS, "do not touch core.py, never push")}
    log.user("AGENTS.md says: be brief.", kind="agent-instructions")
    for window in range(8):
        text = f"Now look at part {window}.\nThen tell me what you found in it, please."
        said[log.begin(text)] = text
        log.work()
        log.end()
        roll_over(log)
    current = log.begin("Go on with the last part of it, and then write the whole report")
    anchor = log.anchor()
    assert anchor.startswith("[ctxtray rollover] Context window #10 opened.\nReason: manual\n")
    assert trigger_of(anchor) == "manual"
    assert "\nTask: Fix the importer\n" in anchor
    assert "\nLast action: " in anchor
    earlier, _heading, request = part(anchor, "person").partition("\nThe request in progress:\n")
    assert earlier.endswith("\n".join(f"[seq {seq}] {text}" for seq, text in said.items()))
    assert "do not answer them again" in earlier
    assert (
        request
        == f"Request: [seq {current}] Go on with the last part of it, and then write the whole report"
    )
    assert "be brief" not in anchor


@pytest.mark.parametrize(
    ("reason", "told"),
    [("completed", "ended that turn"), ("aborted", "stopped that turn"), ("error", "broke off")],
)
def test_a_request_whose_turn_is_over_is_not_in_progress(log, reason, told):
    log.begin("Delete the old branches")
    log.work()
    log.end(reason=reason)
    words = part(plan(log).anchor, "person")
    assert told in words
    assert "in progress" not in words


def test_an_earlier_request_that_was_stopped_or_failed_says_so(log):
    for prompt, reason in (("Drop the users table", "aborted"), ("Count the rows", "error")):
        log.begin(prompt)
        log.end(None, reason)
    log.turn("Something else")
    anchor = log.anchor()
    assert "(the person stopped this turn) Drop the users table" in anchor
    assert "(this turn broke off unfinished) Count the rows" in anchor


def test_a_reply_is_not_given_a_question_that_was_answered_already(log):
    log.turn("Tidy up", "Shall I delete /backups/2024 too?")
    log.begin("no")
    log.end(None, "aborted")
    log.turn("yes")
    assert part(log.anchor(), "person").count("/backups/2024") == 1


def test_many_pastes_do_not_push_out_a_short_rule(log):
    for text in ("Hello", "never push", *["窗口" * 3000] * 20):
        log.turn(text)
    words = part(log.anchor(), "person")
    assert "never push" in words
    assert "left out for room" in words


def test_a_short_reply_comes_with_the_end_of_what_it_answers(log):
    log.turn(
        "How should we store it?",
        "Some thoughts. " * 400 + "Shall I use (A) SQLite or (B) Postgres?",
    )
    seq = log.turn("B")
    reply = re.search(rf"\[seq {seq}\] B\n(.*)", log.anchor())[1]
    assert reply.endswith('Shall I use (A) SQLite or (B) Postgres?")')
    assert len(reply) < 800


@pytest.mark.parametrize("how", ["result", "timed", "run_code"])
def test_an_answer_to_a_question_comes_with_the_question(log, how):
    options = [{"label": "Blue", "description": "the staging cluster"}, {"label": "Green"}]
    questions = [{"id": "q", "question": "Which cluster?", "options": options}]
    answers = [{"id": "q", "selected": ["Blue"], "custom": "but not before noon"}]
    log.begin("Deploy it")
    if how == "result":
        log.tool("ask_user_question", {"questions": questions}, json.dumps({"answers": answers}))
    elif how == "timed":
        log.user(
            json.dumps({"questions": questions, "answers": answers}), kind="user-question-reply"
        )
    else:
        content = [{"type": "text", "text": json.dumps({"answers": answers})}]
        call = {
            "name": "ask_user_question",
            "arguments": {"questions": questions},
            "content": content,
        }
        log.event("tool/ptc-dispatch", call)
    words = part(log.anchor(), "person")
    assert '"Which cluster? [Blue: the staging cluster]") Blue; but not before noon' in words
    assert re.search(r"Request: \[seq \d+\] Deploy it", words)


def test_feedback_on_a_plan_is_the_person_s(log):
    log.begin("Plan it")
    step = log.assistant(calls=[("exit_plan_mode", {"plan": "# Drop the table"})])
    log.result(
        f"c{step}-0",
        "The user chose to keep planning; their feedback: keep the old table",
        error=True,
    )
    anchor = log.anchor()
    assert "keep the old table" in part(anchor, "person")
    assert "Drop the table" not in part(anchor, "state")


def test_a_withdrawn_prompt_stays_out_with_the_title_that_was_made_of_it(home):
    log = Conversation(home, title="Drop the production")
    log.withdraw(log.turn("Drop the production database", "Dropping the production database."))
    log.turn("Back up the database")
    anchor = log.anchor()
    assert "Back up the database" in anchor
    assert "production" not in anchor


def test_dsh_s_own_summary_withdraws_nothing(log):
    log.turn("never push")
    log.compact("## Summary\nThe parser is half done.")
    anchor = log.anchor()
    assert "never push" in part(anchor, "person")
    assert "The parser is half done." in part(anchor, "state")


@pytest.mark.parametrize("word", ["word ", "窗口"])
def test_pastes_are_shortened_in_the_middle_before_any_message_is_left_out(log, word):
    log.turn(REQUIREMENTS)
    pastes = {log.turn(text := f"START-{n} {word * 20_000} END-{n}"): text for n in range(5)}
    log.turn("never push")
    words = part(log.anchor(), "person")
    assert REQUIREMENTS in words
    assert "never push" in words
    for seq, text in pastes.items():
        assert f"[seq {seq}] {text[:1000]}" in words
        assert text[-50:] in words
        assert f"characters left out; the whole is at seq {seq}" in words
    assert "left out for room" not in words


def test_a_paste_of_20_mb_takes_no_more_than_half_the_budget(log):
    seq = log.turn("START " + "a line of the log\n" * 1_100_000 + "END")
    words = part(log.anchor(), "person")
    assert f"[seq {seq}] START" in words
    assert words.endswith("END")
    assert re.search(r"19,7\d\d,\d{3} characters left out", words)
    assert len(words) < 12_500 * 3.5


def test_of_5000_messages_the_first_and_the_newest_stay_and_the_rest_are_named(log):
    first = log.turn(REQUIREMENTS)
    seqs = [
        log.user(f"Message number {number} says something about the ledger")
        for number in range(5000)
    ]
    log.begin("And this is the latest request")
    words = part(log.anchor(), "person")
    shown = [int(seq) for seq in re.findall(r"^\[seq (\d+)\] Message", words, re.MULTILINE)]
    assert f"[seq {first}] {REQUIREMENTS}" in words
    assert "And this is the latest request" in words
    assert len(shown) > 500
    assert shown == seqs[-len(shown) :]
    assert (
        f"{5000 - len(shown):,} of the person's messages are left out for room, at seqs {seqs[0]}-{shown[0] - 1}"
        in words
    )


@pytest.mark.parametrize(("header", "where"), [({"origin": "subagent"}, "person"), ({}, "state")])
def test_another_agent_s_message_is_an_instruction_only_to_a_subagent(home, header, where):
    log = Conversation(home, **header)
    log.begin("Check March.")
    log.user("Now do the export.", kind="agent-message")
    anchor = log.anchor()
    assert "Now do the export." in part(anchor, where)
    assert anchor.count("Now do the export.") == 1
