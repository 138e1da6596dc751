"""Trims on the real runtime. Each session must open again in plain dsh, and dsh's meter must agree with ours."""

import json
import time

import pytest

from ctxtray.commands.inbox import Inbox, new_command
from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.rules.session import fold
from ctxtray.rules.session.state import Session
from ctxtray.settings.file import save_settings
from tests.support.harness import wait_for
from tests.support.model import Reply, call, is_summary

pytestmark = pytest.mark.dsh

STUB = "[ctxtray trim "
# These put 0.1.5's line where 0.2.1 has it, at about 30,000 tokens, and give its web profile /compact with no preset.
OLD_COMPACTION = [
    {"id": "compaction-basic", "disabled": False, "config": {"thresholdRatio": 0.3}},
    {"id": "command-compact", "disabled": False},
]


def send(rig, session, action="trim", **options):
    """Returns a function that waits for the receipt."""
    inbox, command = Inbox(rig.home), new_command(action, session.id, 1, **options)
    inbox.send(command)
    return lambda: wait_for(lambda: inbox.receipt(command.id))


def read_thrice(rig, session, *, then=lambda: None, size=9000):
    """A turn that reads one file three times, and runs `then` while its fourth request is under way."""
    read, answers = rig.reads(size=size), []
    rig.model.script(
        read, read, read, lambda _: answers.append(then()) or call("get_context_remaining")
    )
    assert session.say("Read it again and again") == "completed"
    return answers[0]


def assert_meters_agree(rig, readings, name):
    theirs = {
        seq: tokens
        for owner, seq, tokens in map(json.loads, readings.read_text().splitlines())
        if owner == name
    }
    session, ours = Session(name, 0), {}
    for event, _line in read_rows(rig.log(name), Cursor()):
        fold.apply(session, event)
        ours[session.next_seq] = session.meter.projected
    assert len(theirs) > 4
    assert {seq: ours[seq] for seq in theirs} == theirs


def test_a_trim_alone_and_beside_other_compactions(rig, flavour, plugin, tmp_path):
    readings, trap = tmp_path / "readings", tmp_path / "trap"
    rows = [
        plugin("meter_readings", readings=str(readings)),
        plugin("failing_append", trap=str(trap)),
    ]
    dsh = rig.start(flavour, rows=rows + (OLD_COMPACTION[:1] if flavour == "0.1.5" else []))
    scenarios = (
        _mid_turn,
        _asked_while_idle,
        _before_a_rollover,
        _after_a_rollover,
        _beside_the_pruner,
    )
    for scenario in scenarios:
        scenario(rig, dsh.new(scenario.__name__))
    _failing_half_way(rig, dsh.new("failing"), trap)
    dsh.close()
    names = [*(scenario.__name__ for scenario in scenarios), "failing"]
    for name in names:
        assert_meters_agree(rig, readings, name)
    assert rig.resumes_plainly(*names)


def _mid_turn(rig, session):
    receipt = read_thrice(rig, session, then=lambda: send(rig, session))()
    assert (receipt.status, receipt.archived_events, rig.session(session.id).window_no) == (
        "done",
        2,
        1,
    )
    assert (rig.model.last.count(STUB), rig.model.last.count("End of file")) == (2, 1)


def _asked_while_idle(rig, session):
    read_thrice(rig, session)
    receipt, probe = send(rig, session), send(rig, session, seqs=[10**6])
    assert probe().status == "refused"  # so the engine has looked at the inbox
    assert rig.events(session.id, "compaction/") == []
    assert session.say("Go on") == "completed"
    assert (receipt().status, rig.model.last.count(STUB)) == ("done", 2)


def _before_a_rollover(rig, session):
    def both():
        trim = send(rig, session)
        time.sleep(0.002)  # commands run in the order of their times
        return trim, send(rig, session, "rollover")

    assert [receipt().status for receipt in read_thrice(rig, session, then=both)] == [
        "done",
        "done",
    ]


def _after_a_rollover(rig, session):
    read_thrice(rig, session)
    trim, rollover = send(rig, session), send(rig, session, "rollover")
    assert [rollover().status, trim().status] == ["done", "refused"]
    assert session.say("Go on") == "completed"


def _beside_the_pruner(rig, session):
    """With `auto` off, dsh prunes in the very step of the trim. What it has pruned can then be trimmed."""
    read_thrice(rig, session, size=15_000)
    other = [rig.reads(size=36_000) for _ in range(2)]
    receipts = []

    def at_the_last_read(_request):
        save_settings({"auto": False})
        receipts.append(send(rig, session))
        return other[-1]

    rig.model.script(*other[:-1], at_the_last_read)
    assert session.say("Read on") == "completed"
    assert receipts[0]().archived_events == 2
    pruned = [
        node
        for node in rig.session(session.id).surface
        if node.seq != node.original and not node.trimmed
    ]
    receipt = send(rig, session, seqs=[pruned[0].original])
    assert session.say("Go on") == "completed"
    assert (receipt().status, rig.model.last.count(STUB)) == ("done", 3)
    save_settings({"auto": True})


def _failing_half_way(rig, session, trap):
    read_thrice(rig, session)
    trap.write_text("tool/result")
    receipt = send(rig, session)
    assert session.say("Go on") == "completed"
    assert (receipt().status, rig.model.last.count(STUB)) == ("failed", 0)


@pytest.mark.parametrize("flavour", ["web", "0.1.5"])
def test_a_trim_sent_during_compact(rig, flavour, plugin, tmp_path):
    readings, receipts = tmp_path / "readings", []
    rows = [plugin("meter_readings", readings=str(readings))]
    dsh = rig.start(flavour, rows=rows)
    read_thrice(rig, session := dsh.new())
    if flavour == "0.1.5":  # only the web profile has /compact
        dsh.close()
        dsh = rig.start("0.1.5 web", rows=rows + OLD_COMPACTION)
        session = dsh.resume()
    rig.model.refuse = lambda request: (
        receipts.append(send(rig, session)) if is_summary(request) else None
    )
    assert session.command("/compact")["kind"] == "success"
    rig.model.script(Reply("Going on."))
    assert session.say("Go on") == "completed"
    assert "is for window #1" in receipts[0]().message
    dsh.close()
    assert_meters_agree(rig, readings, "s1")
    assert rig.resumes_plainly()
