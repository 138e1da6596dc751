"""A trim runs once, only inside a turn, and loses nothing."""

import pytest

from ctxtray.archive.readings import read_session
from ctxtray.engine import protocol

STEP = {"first": False, "messages": []}
LINES = "".join(f"\n{number}: a line" for number in range(1, 500))


@pytest.fixture
def reads(session):
    """The seqs of three reads of one file, in a turn that has ended."""
    session.start_turn()
    seqs = [session.tool("read", {"file_path": "core.py"}, f"COPY-{n}" + LINES) for n in range(3)]
    session.end_turn()
    return seqs


def trimmed(session):
    return [node.original_seq for node in read_session(session.log).surface if node.trimmed]


def test_a_trim_waits_for_a_step_and_does_what_its_preview_said(rig, session, reads, ctxtray):
    preview = ctxtray("trim", "--preview", "--json").json
    assert "2 older reads of core.py" in ctxtray("trim", "--preview").output
    assert rig.inbox.pending() == []
    queued = ctxtray("trim", "--json").json
    assert "only during a turn" in queued["message"]
    session.idle()
    session.start_turn()
    session.slash("handoff")
    session.call("get_context_remaining")
    assert trimmed(session) == []

    session.step()
    receipt = rig.inbox.receipt(queued["id"])
    assert trimmed(session) == preview["seqs"] == reads[:2]
    assert (receipt.status, receipt.window_no, receipt.archived_tokens) == (
        "done",
        1,
        preview["tokens"],
    )
    assert "Nothing is outdated" in ctxtray("trim", code=1).output


def test_the_original_can_still_be_found_and_is_marked(session, reads, ctxtray):
    session.start_turn()
    session.send("trim", seqs=[reads[0]])
    session.step()
    assert [hit["seq"] for hit in ctxtray("search", "COPY-0", "--json").json] == [reads[0]]
    assert "COPY-0" in session.call("ctx_history", action="read", seqs=[reads[0]]).reply
    shown = ctxtray("read", session.id, reads[0]).output
    assert "trimmed; this is the original" in shown
    assert "COPY-0" in shown


@pytest.mark.parametrize("appended", [False, True], ids=["before the stubs", "after the stubs"])
def test_a_trim_runs_once_across_a_crash(rig, session, reads, appended):
    session.start_turn()
    receipt = session.send("trim")
    order = session.ask(protocol.Step, **STEP).trim
    if appended:
        session.append_trim(order)
        session.tool("read", {"file_path": "core.py"}, LINES)  # a second run would find work again
    rig.restart()
    session.step()
    assert (receipt().status, receipt().archived_events, trimmed(session)) == ("done", 2, reads[:2])


def test_a_rollover_that_comes_first_voids_the_trim(session, reads):
    trim = session.send("trim")
    rollover = session.send()
    session.idle()
    assert rollover().status == "done"
    assert "is for window #1" in trim().message


def test_a_bad_seq_is_refused_at_once_however_it_is_sent(session, reads, ctxtray):
    assert (
        f"seq {reads[0] - 1} is no tool result"
        in ctxtray("trim", "--seq", reads[0] - 1, code=1).output
    )
    receipt = session.send("trim", seqs=[reads[0], 10**6])
    session.idle()
    assert (receipt().status, trimmed(session)) == ("refused", [])


def test_a_trim_that_stops_half_way_says_how_far_it_came(session, reads):
    session.start_turn()
    receipt = session.send("trim")
    order = session.ask(protocol.Step, **STEP).trim
    del order.stubs[1:]
    session.append_trim(order)
    session.step(trim_errors={order.mark: "no room"})
    assert receipt().archived_events == 1
    assert "could not be trimmed: no room" in receipt().message
