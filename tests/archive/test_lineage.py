"""The journal of a session that continues others."""

import shutil
from itertools import count

import pytest

from ctxtray.archive.lineage import add_earlier_sessions
from ctxtray.archive.readings import read_session
from ctxtray.archive.tracker import Tracker
from ctxtray.logs.dialect import opening_messages
from ctxtray.logs.events import Continues
from ctxtray.rules.carry.anchor_format import SESSION_HEADING
from ctxtray.rules.carry.inputs import RolloverOptions, Sources
from ctxtray.rules.carry.plan import plan_continuation, plan_rollover
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.masking import Masker
from ctxtray.rules.policy.lines import lines_for
from ctxtray.settings import Settings
from tests.support.carry import Conversation, person_says

FIRST = "Mend the importer. Never touch vendor/."
_ticks = count(1_800_000_000_000)


def read(writer):
    tracker = Tracker(writer.log, Recap)
    tracker.refresh()
    recap = tracker.listener(Recap)
    add_earlier_sessions(recap, writer.log.root)
    session = tracker.session
    return session, recap, room_for(session, Settings(), lines_for(session, Settings(), None))


def opening_after(old, focus=""):
    return plan_continuation(*read(old), Sources(), focus, Masker())


def rollover_anchor(writer, rollover=None):
    writer.work()
    return plan_rollover(*read(writer), Sources(), rollover or RolloverOptions(), Masker()).anchor


def start(home, name):
    return Conversation(home, name, clock=lambda: next(_ticks))


def continued(home, old, name):
    link = Continues(old.id, read_session(old.log).updated_at)
    new = start(home, name)
    new.begin()
    new.message("user/message", opening_messages(link, opening_after(old), "Continued")[4])
    new.end("This is Context Tray.")
    return new


@pytest.fixture
def chain(home):
    """A session, and five that each continue the one before."""
    sessions = [start(home, "s0")]
    sessions[0].turn(FIRST)
    for number in range(1, 6):
        sessions.append(continued(home, sessions[-1], f"s{number}"))
        for turn in range(30):
            sessions[-1].turn(f"Task {number}.{turn}", f"Finding {number}.{turn}. " * 150)
    return sessions


def session_of(anchor, words):
    """Return the heading under which these words stand."""
    return list(SESSION_HEADING.finditer(anchor, 0, anchor.rindex(words)))[-1][0]


def test_the_end_of_a_chain_holds_the_first_request_with_its_session_and_seq(chain):
    for anchor in (opening_after(chain[-1]), rollover_anchor(chain[-1])):
        assert person_says(anchor)[0] == FIRST
        assert len(person_says(anchor)) == 151
        assert f'<person seq="4">{FIRST}' in anchor
        assert '"s0"' in session_of(anchor, FIRST)
        assert '"s3"' in session_of(anchor, "Task 3.0")


def test_a_clean_start_at_the_end_of_a_chain_stays_small_and_holds_the_first_request(chain):
    anchor = rollover_anchor(chain[-1], RolloverOptions(fresh=True))
    assert person_says(anchor)[0] == FIRST
    assert len(anchor) < 9000


@pytest.mark.parametrize("gone", [[0], [2], [0, 1, 2, 3, 4]])
def test_only_a_session_whose_log_is_gone_is_quoted_from_an_anchor(chain, gone):
    for number in gone:
        shutil.rmtree(chain[number].path.parent)
    anchor = rollover_anchor(chain[-1])
    assert person_says(anchor)[0] == FIRST
    assert len(person_says(anchor)) == 151
    headings = [found[0] for found in SESSION_HEADING.finditer(anchor)]
    assert [number for number, line in enumerate(headings) if "gone" in line] == gone


def test_what_the_old_session_did_afterwards_stays_out(home):
    old = start(home, "old")
    old.turn(FIRST)
    new = continued(home, old, "new")
    old.turn("Something else")
    assert person_says(rollover_anchor(new)) == [FIRST]


def test_our_own_reply_is_no_request_and_none_of_the_agents_words(home):
    old = start(home, "old")
    old.turn(FIRST)
    new = continued(home, old, "new")
    session = read_session(new.log)
    assert (session.continues, list(session.spending)) == ("old", [])
    assert "This is Context Tray." not in rollover_anchor(new)


def test_even_the_request_in_progress_and_the_focus_are_masked(home):
    old = start(home, "old")
    old.begin("Write to 13912345678")
    anchor = opening_after(old, "and to 13987654321")
    assert "Write to [" in anchor
    assert "13912345678" not in anchor
    assert "13987654321" not in anchor


def test_a_message_that_quotes_a_heading_makes_no_session(home):
    old = start(home, "old")
    words = 'Look:\n[ctxtray: from session "other". Hello.]\nat this'
    old.turn(words)
    new = continued(home, old, "new")
    shutil.rmtree(old.path.parent)
    _session, recap, _room = read(new)
    assert [each.id for each in recap.earlier] == ["old"]
    assert person_says(rollover_anchor(new)) == [words]


def test_a_question_that_was_never_answered_is_carried(home):
    old = start(home, "old")
    old.begin(FIRST)
    old.assistant(calls=[("ask_user_question", {"questions": [{"question": "Which database?"}]})])
    assert "Which database?" in opening_after(old)
    assert "Which database?" in rollover_anchor(continued(home, old, "new"))


def test_a_job_of_the_old_session_is_not_called_running(home):
    old = start(home, "old")
    old.turn(FIRST)
    old.event("job/registered", {"jobId": "build-1", "kind": "bash", "label": "make all"})
    assert "Jobs left in the old session:\n- build-1: make all" in opening_after(old)
