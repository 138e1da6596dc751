"""Trims on real dsh.

Each session must open again in plain dsh, and dsh's meter must match ours.
"""

import json
import time

import pytest

from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.rules.session import fold
from ctxtray.rules.session.state import Session
from ctxtray.settings.file import save_settings
from tests.support.harness import on
from tests.support.model import call, is_summary

pytestmark = pytest.mark.dsh

STUB = "[ctxtray trim "
# These put 0.1.5's line where 0.2.1 has it, at about 30,000 tokens, and give its web profile
# /compact with no preset.
OLD_COMPACTION = [
    {"id": "compaction-basic", "disabled": False, "config": {"thresholdRatio": 0.3}},
    {"id": "command-compact", "disabled": False},
]


def read_thrice(rig, session, *, then=lambda: None, size=9000):
    """Run a turn that reads one file three times, and call `then` during its fourth request."""
    read = rig.reads(size=size)
    answers = []

    def fourth(_request):
        answers.append(then())
        return call("get_context_remaining")

    rig.model.script(read, read, read, fourth)
    assert session.say("Read it again and again") == "completed"
    return answers[0]


def assert_meters_agree(rig, readings):
    rows = map(json.loads, readings.read_text().splitlines())
    theirs = {seq: tokens for owner, seq, tokens in rows if owner == rig.session_id}
    session = Session(rig.session_id, 0)
    ours = {}
    for event, _line in read_rows(rig.log(), Cursor()):
        fold.apply(session, event)
        ours[session.next_seq] = session.meter.projected
    assert len(theirs) > 4
    assert {seq: ours[seq] for seq in theirs} == theirs


def test_a_trim_during_a_turn_leaves_the_newest_copy(shared, session):
    receipt = read_thrice(shared, session, then=lambda: shared.send("trim"))()
    assert (receipt.status, receipt.archived_events, shared.session().window_no) == ("done", 2, 1)
    assert (shared.model.last.count(STUB), shared.model.last.count("End of file")) == (2, 1)
    assert_meters_agree(shared, shared.readings)


@on("sdk", "0.1.5")
def test_a_result_stays_if_the_same_call_then_tells_something_else(shared, session):
    for page in ("FIRST", "SECOND"):
        (shared.work / "page.txt").write_text(f"a row of the {page} page\n" * 100)
        shared.model.script(call("read", file_path="page.txt"), call("grep", pattern="a row"))
        assert session.say("Get the next page") == "completed"
    assert shared.model.last.count("of the FIRST page") == 200
    assert "Nothing is outdated" in shared.send("trim")().message


def test_a_trim_asked_for_while_idle_waits_for_a_turn(shared, session):
    read_thrice(shared, session)
    receipt = shared.send("trim")
    probe = shared.send("trim", seqs=[10**6])
    assert probe().status == "refused"  # so the engine has looked at the inbox
    assert shared.events(kind="compaction/") == []
    assert session.say("Go on") == "completed"
    assert (receipt().status, shared.model.last.count(STUB)) == ("done", 2)
    assert_meters_agree(shared, shared.readings)


def test_a_trim_and_a_rollover_run_in_one_step(shared, session):
    def send_both():
        trim = shared.send("trim")
        time.sleep(0.002)  # commands run in the order of their times
        return trim, shared.send("rollover")

    trim, rollover = read_thrice(shared, session, then=send_both)
    assert (trim().status, rollover().status) == ("done", "done")
    assert_meters_agree(shared, shared.readings)


def test_a_rollover_voids_a_waiting_trim(shared, session):
    read_thrice(shared, session)
    trim = shared.send("trim")
    rollover = shared.send("rollover")
    assert (rollover().status, trim().status) == ("done", "refused")
    assert session.say("Go on") == "completed"
    assert_meters_agree(shared, shared.readings)


def test_a_trim_that_fails_half_way_changes_no_result(shared, session):
    read_thrice(shared, session)
    shared.trap.write_text("tool/result")
    receipt = shared.send("trim")
    assert session.say("Go on") == "completed"
    assert (receipt().status, shared.model.last.count(STUB)) == ("failed", 0)
    assert_meters_agree(shared, shared.readings)


def trim_beside_the_pruner(rig, session):
    """Turn `auto` off, so that dsh prunes in the step of a trim. Then trim what it has pruned."""
    read_thrice(rig, session, size=15_000)
    receipts = []

    def trim_and_read(_request):
        save_settings({"auto": False})
        receipts.append(rig.send("trim"))
        return rig.reads(size=36_000)

    rig.model.script(rig.reads(size=36_000), trim_and_read)
    assert session.say("Read on") == "completed"
    assert receipts[0]().archived_events == 2
    surface = rig.session().surface
    pruned = [node for node in surface if node.seq != node.original_seq and not node.trimmed]
    receipt = rig.send("trim", seqs=[pruned[0].original_seq])
    assert session.say("Go on") == "completed"
    assert (receipt().status, rig.model.last.count(STUB)) == ("done", 3)


@on("sdk", "web")
def test_a_trim_works_beside_dsh_s_pruner(shared, session):
    trim_beside_the_pruner(shared, session)
    assert_meters_agree(shared, shared.readings)


def test_a_trim_works_beside_the_pruner_of_the_older_dsh(own, plugin, tmp_path):
    readings = tmp_path / "readings"
    rows = [plugin("meter_readings", readings=str(readings)), OLD_COMPACTION[0]]
    dsh = own.start("0.1.5", rows=rows)
    trim_beside_the_pruner(own, dsh.new())
    dsh.close()
    assert_meters_agree(own, readings)
    assert own.resumes_plainly()


def trim_during_compact(rig, session):
    receipts = []

    def trim_at_the_summary(request):
        if is_summary(request):
            receipts.append(rig.send("trim"))

    rig.model.refuse = trim_at_the_summary
    assert session.command("/compact")["kind"] == "success"
    assert session.say("Go on") == "completed"
    assert "is for window #1" in receipts[0]().message


@on("web")
def test_a_trim_sent_during_compact_is_refused(shared, session):
    read_thrice(shared, session)
    trim_during_compact(shared, session)
    assert_meters_agree(shared, shared.readings)


def test_a_trim_sent_during_compact_of_the_older_dsh_is_refused(own, plugin, tmp_path):
    readings = tmp_path / "readings"
    rows = [plugin("meter_readings", readings=str(readings))]
    dsh = own.start("0.1.5", rows=rows)
    read_thrice(own, dsh.new())
    dsh.close()
    dsh = own.start("0.1.5 web", rows=rows + OLD_COMPACTION)  # only web has /compact
    trim_during_compact(own, dsh.resume())
    dsh.close()
    assert_meters_agree(own, readings)
    assert own.resumes_plainly()
