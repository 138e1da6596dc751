"""What the journal says of the person's words, and of all else that starts or steers a turn."""

import json
import re

import pytest

from ctxtray.rules.carry.anchor_format import trigger_of
from ctxtray.rules.masking import Masker
from tests.support.carry import Conversation, journal_lines, part, person_says, plan, roll_over

REQUIREMENTS = "\n".join(
    f"{number}. The importer must handle case {number} of the ledger." for number in range(1, 41)
)


def test_the_tenth_window_has_every_message_whole_and_in_order(log):
    said = {log.turn(text): text for text in (REQUIREMENTS, "do not touch core.py, never push")}
    log.user("AGENTS.md says: be brief.", kind="agent-instructions")
    for window in range(9):
        text = f"Now look at part {window}.\nThen tell me what you found in it, please."
        said[log.begin(text)] = text
        log.work()
        log.end()
        roll_over(log)
    current = log.begin("Write the report")
    anchor = log.anchor()
    assert anchor.startswith("[ctxtray rollover] Context window #11 opened.\nReason: manual\n")
    assert trigger_of(anchor) == "manual"
    assert "\nTask: Fix the importer\n" in anchor
    assert f'\nRequest: seq {current}, from the person, in progress: "Write the report"\n' in anchor
    assert "\nLast action: read ledger.csv (seq " in anchor
    assert person_says(anchor) == [*said.values(), "Write the report"]
    assert "be brief" not in anchor


@pytest.mark.parametrize(
    ("reason", "told"),
    [("completed", "answered"), ("aborted", "stopped by the person"), ("error", "broken off")],
)
def test_a_request_whose_turn_is_over_is_not_in_progress(log, reason, told):
    seq = log.begin("Delete the old branches")
    log.work()
    log.end(reason=reason)
    assert f"Request: seq {seq}, from the person, {told}" in plan(log).anchor


def test_an_earlier_request_that_was_stopped_or_failed_says_so(log):
    for prompt, reason in (("Drop the users table", "aborted"), ("Count the rows", "error")):
        log.begin(prompt)
        log.end(None, reason)
    log.turn("Something else")
    anchor = log.anchor()
    assert 'remark="the person stopped this turn">Drop the users table' in anchor
    assert 'remark="this turn broke off unfinished">Count the rows' in anchor


def test_the_request_is_unmasked_only_while_its_turn_is_open(home):
    def masker():
        return Masker(["Bluebird"])

    log = Conversation(home, title="Refund 13912345678")
    log.turn("Ring 13800138001")
    log.begin("Refund order 13912345678 of Bluebird, bluebird@example.org")
    log.assistant("Refunding 13912345678.")
    anchor = log.anchor(masker=masker)
    assert person_says(anchor) == [
        "Ring [phone]",
        "Refund order 13912345678 of [private], [private]@example.org",
    ]
    assert "Task: Refund [phone]\n" in anchor
    assert "Refunding [phone]." in anchor
    log.end()
    assert "13912345678" not in log.anchor(masker=masker)


@pytest.mark.parametrize(
    ("source", "speaker"),
    [
        ("schedule", "a schedule"),
        ("goal", "the goal's round"),
        ("im", "a chat app"),
        ('plugin:some"<thing>', "something"),
    ],
)
def test_whatever_starts_a_turn_is_whole_and_not_called_the_person_s(log, source, speaker):
    log.turn("Hello")
    log.begin()
    seq = log.user(REQUIREMENTS + " Ring 13912345678.", kind=source)
    anchor = log.anchor()
    assert f'<prompt seq="{seq}" from="{speaker}">{REQUIREMENTS} Ring 13912345678.' in anchor
    assert f"Request: seq {seq}, from {speaker}, in progress" in anchor
    assert person_says(anchor) == ["Hello"]


def test_the_words_of_a_slash_command_are_carried_only_if_they_reached_the_model(log):
    log.event("command/run", {"name": "feedback", "args": " for the vendor alone"})
    log.event("command/run", {"name": "handoff", "args": " mention the flaky test"})
    log.begin()
    log.user("Typed: /handoff mention the flaky test\n\nWrite CHECKPOINT.md.", "plugin:ctxtray")
    log.user("[ctxtray] Write your notes now.", "plugin:ctxtray")
    anchor = log.anchor()
    assert person_says(anchor) == ["/handoff mention the flaky test"]
    assert "Write CHECKPOINT.md." in anchor
    assert "vendor" not in anchor
    assert "Write your notes now" not in anchor


def test_many_pastes_do_not_push_out_a_short_rule(log):
    for text in ("Hello", "never push", *["窗口" * 3000] * 40):
        log.turn(text)
    anchor = log.anchor()
    assert "never push" in person_says(anchor)
    assert "Left out for room" in anchor


def test_a_short_reply_keeps_the_end_of_what_it_answers_when_all_else_is_gone(log):
    log.turn("How should we store it?", "Some thoughts. " * 400 + "(A) SQLite or (B) Postgres?")
    seq = log.turn("B")
    for number in range(400):
        log.turn(f"Now take up part {number} of the ledger, and tell me", "It is fine. " * 50)
    journal = journal_lines(log.anchor())
    question = journal[journal.index(f'<person seq="{seq}">B</person>') - 1]
    assert re.fullmatch(r"….{50,600}\(A\) SQLite or \(B\) Postgres\? \(seq \d+\)", question)


def test_the_list_that_the_request_chooses_from_is_whole_when_all_else_gives_way(log):
    for number in range(400):
        log.turn(f"Now take up part {number} of the ledger, and tell me", "It is fine. " * 50)
    log.turn("What are the choices?", REQUIREMENTS + "\nWhich one?")
    log.begin("do 20")
    for number in range(100):
        log.tool("mcp__mail__send", {"to": number}, "sent")
    assert REQUIREMENTS in log.anchor()


@pytest.mark.parametrize("how", ["result", "timed", "run_code"])
def test_an_answer_to_a_question_follows_the_question(log, how):
    options = [{"label": "Blue", "description": "the staging cluster"}, {"label": "Green"}]
    questions = [{"id": "q", "question": "Which cluster?", "options": options}]
    answers = [{"id": "q", "selected": ["Blue"], "custom": "but not before noon"}]
    request = log.begin("Deploy it")
    if how == "result":
        log.tool("ask_user_question", {"questions": questions}, json.dumps({"answers": answers}))
    elif how == "timed":
        reply = json.dumps({"questions": questions, "answers": answers})
        log.user(reply, kind="user-question-reply")
    else:
        log.assistant(calls=[("run_code", {"code": "ask()"})])
        content = [{"type": "text", "text": json.dumps({"answers": answers})}]
        call = {"name": "ask_user_question", "arguments": {"questions": questions}}
        log.event("tool/ptc-dispatch", {**call, "content": content})
    anchor = log.anchor()
    assert '- asked "Which cluster? [Blue: the staging cluster]"\n<person seq=' in anchor
    assert person_says(anchor) == ["Deploy it", "Blue; but not before noon"]
    assert f"Request: seq {request}," in anchor


def test_feedback_on_a_plan_is_the_person_s(log):
    log.begin("Plan it")
    feedback = "The user chose to keep planning; their feedback: keep the old table"
    log.failed_tool("exit_plan_mode", {"plan": "# Drop the table"}, feedback)
    anchor = log.anchor()
    assert person_says(anchor) == ["Plan it", "keep the old table"]
    assert "Drop the table" not in part(anchor, "state")


def test_a_title_that_is_only_the_first_words_gives_way_to_the_message(home):
    log = Conversation(home, title="Can you get yourself an")
    log.turn("Can you get yourself an overview of the repository?")
    assert "\nTask: Can you get yourself an overview of the repository?\n" in log.anchor()


def test_a_withdrawn_prompt_stays_out_with_the_title_that_was_made_of_it(home):
    log = Conversation(home, title="Drop the production")
    log.withdraw(log.turn("Drop the production database", "Dropping the production database."))
    log.turn("Back up the database")
    anchor = log.anchor()
    assert "Task: Back up the database" in anchor
    assert "production" not in anchor


def test_dsh_s_own_summary_withdraws_nothing(log):
    log.turn("never push")
    log.compact("## Summary\nThe parser is half done.")
    anchor = log.anchor()
    assert person_says(anchor) == ["never push"]
    assert "The parser is half done." in part(anchor, "state")


@pytest.mark.parametrize("word", ["word ", "窗口"])
def test_pastes_are_shortened_in_the_middle_before_any_message_is_left_out(log, word):
    texts = [f"START-{n} {word * 20_000} END-{n}" for n in range(5)]
    log.turn(REQUIREMENTS)
    seqs = [log.turn(text) for text in texts]
    log.turn("never push")
    first, *pastes, last = person_says(log.anchor())
    assert (first, last) == (REQUIREMENTS, "never push")
    for seq, text, paste in zip(seqs, texts, pastes, strict=True):
        assert paste.startswith(text[:1000])
        assert paste.endswith(text[-50:])
        assert f"characters left out; the whole is at seq {seq}" in paste


def test_a_paste_of_20_mb_takes_no_more_than_half_the_budget(log):
    log.turn("START " + "a line of the log\n" * 1_100_000 + "END")
    (paste,) = person_says(log.anchor())
    assert paste.startswith("START")
    assert paste.endswith("END")
    assert re.search(r"19,7\d\d,\d{3} characters left out", paste)
    assert len(paste) < 12_500 * 3.5


def test_of_5000_messages_the_first_and_the_newest_stay_and_the_rest_are_named(log):
    log.turn(REQUIREMENTS)
    texts = [f"Message number {number} says something about the ledger" for number in range(5000)]
    seqs = [log.user(text) for text in texts]
    log.begin("And this is the latest request")
    anchor = log.anchor()
    first, *shown, last = person_says(anchor)
    assert (first, last) == (REQUIREMENTS, "And this is the latest request")
    assert len(shown) > 500
    assert shown == texts[-len(shown) :]
    gone = seqs[: -len(shown)]
    assert f"the person's messages: {len(gone):,} at seqs {gone[0]}-{gone[-1]}" in anchor


@pytest.mark.parametrize(
    ("header", "speaker", "said"),
    [
        ({"origin": "subagent"}, "the agent that you work for", []),
        ({}, "another agent", ["Check March."]),
    ],
)
def test_another_agent_s_message_is_never_the_person_s(home, header, speaker, said):
    log = Conversation(home, **header)
    log.begin("Check March.")
    seq = log.user("Now do the export.", kind="agent-message")
    anchor = log.anchor()
    assert f'<prompt seq="{seq}" from="{speaker}">Now do the export.</prompt>' in anchor
    assert person_says(anchor) == said
