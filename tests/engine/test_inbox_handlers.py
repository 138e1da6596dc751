"""Every command runs at most once, and its receipt says what happened."""

import os

import pytest

from ctxtray.archive.readings import read_session
from ctxtray.commands import client
from ctxtray.engine import protocol
from ctxtray.errors import CtxtrayError
from ctxtray.settings.file import save_settings


def window_no(session):
    return read_session(session.log).window_no


def test_a_double_click_rolls_over_once(session):
    clicks = [session.send(), session.send()]
    session.idle()
    assert sorted(receipt().status for receipt in clicks) == ["done", "refused"]
    assert window_no(session) == 2


def test_a_file_with_no_action_is_a_rollover_and_a_malformed_one_is_answered(rig, session):
    (rig.home.inbox / "good.json").write_text('{"sessionId": "s1", "windowNo": 1}', "utf-8-sig")
    (rig.home.inbox / "bad.json").write_text("{")
    assert rig.wake().visit == ["s1"]
    session.idle()
    assert (rig.inbox.receipt("good").action, rig.inbox.receipt("good").status) == (
        "rollover",
        "done",
    )
    assert "malformed" in rig.inbox.receipt("bad").message


@pytest.mark.parametrize("appended", [False, True], ids=["before the cut", "after the cut"])
def test_a_command_runs_once_across_a_crash(rig, session, appended):
    receipt = session.send()
    cut = session.ask(protocol.Idle, turn_ended=False).cut
    if appended:
        session.append_cut(cut)
    rig.restart()
    session.idle()
    assert (receipt().status, window_no(session), rig.inbox.pending()) == ("done", 2, [])


def test_a_command_waits_while_a_tool_runs_and_runs_at_the_next_step(session):
    session.start_turn()
    receipt = session.send()
    session.call("get_context_remaining")
    assert receipt() is None
    session.step()
    assert receipt().status == "done"


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"profiles": ["web"]}, "not in the profiles"), ({"enabled": False}, "switched off")],
)
def test_an_engine_that_stands_down_refuses_with_the_reason(session, settings, reason):
    save_settings(settings)
    receipt = session.send()
    session.idle()
    assert reason in receipt().message
    assert window_no(session) == 1


def test_notes_come_first_when_asked_for(session):
    receipt = session.send("notes-then-rollover")
    assert "write your notes" in session.idle().followup["content"][0]["text"]
    session.start_turn()
    session.step()
    assert receipt() is None
    session.call("ctx_notes", action="write", text="Next: check the rounding.")
    session.step()
    assert (receipt().status, receipt().fresh_notes) == ("done", True)
    assert "Next: check the rounding." in session.anchor


def copies(folder):
    return [path.read_text() for path in folder.glob("CHECKPOINT.*.md")]


def test_a_hand_off_follows_the_agent_and_claims_only_the_copy_that_it_made(session, tmp_path):
    moved, moved_again = tmp_path / "work" / "sub", tmp_path / "work" / "other"
    for folder in (moved, moved_again):
        folder.mkdir()
        (folder / "CHECKPOINT.md").write_text(f"Mine, in {folder.name}.")
        os.utime(folder / "CHECKPOINT.md", (1e9, 1e9))
    session.event("working-directory/change", {"cwd": str(moved)})
    receipt = session.send("handoff")
    assert (
        f"CHECKPOINT.md in {moved} has been copied" in session.idle().followup["content"][0]["text"]
    )
    assert copies(moved) == ["Mine, in sub."]

    session.start_turn()
    session.event("working-directory/change", {"cwd": str(moved_again)})
    session.step()
    assert copies(moved_again) == ["Mine, in other."]
    (moved_again / "CHECKPOINT.md").write_text("By the agent.")
    session.step()
    assert (receipt().status, receipt().path) == ("done", str(moved_again / "CHECKPOINT.md"))


def test_a_hand_off_cannot_be_cancelled_once_the_agent_is_told(rig, session, ctxtray):
    receipt = session.send("handoff")
    assert "copied" not in session.idle().followup["content"][0]["text"].partition("\n")[0]
    with pytest.raises(CtxtrayError, match="Stop its turn"):
        client.cancel(rig.home, *client.waiting(rig.home))
    assert "too late" in ctxtray("rollover", "--cancel", code=1).output
    assert receipt() is None


@pytest.mark.parametrize(
    ("ending", "status", "words", "kept"),
    [
        ("aborted", "refused", "turn was stopped", True),
        ("completed", "failed", "as it was", True),
        ("error", "done", "Drafted", False),
    ],
)
def test_a_hand_off_that_the_agent_does_not_write(session, tmp_path, ending, status, words, kept):
    checkpoint = tmp_path / "work" / "CHECKPOINT.md"
    checkpoint.write_text("Mine.")
    os.utime(checkpoint, (1e9, 1e9))
    receipt = session.send("handoff")
    session.idle()
    session.start_turn()
    session.end_turn(ending)
    session.idle()
    assert receipt().status == status
    assert words in receipt().message
    assert (checkpoint.read_text() == "Mine.") == kept
    assert copies(checkpoint.parent) == ["Mine."]


def test_a_prompt_with_no_answer_stays_in_the_window(session):
    prompt = session.user("Keep all of this prompt. " * 300)
    receipt = session.send()
    session.idle()
    assert (receipt().status, session.surface[-1]) == ("done", prompt)


def test_a_clean_start_needs_no_gain_and_the_focus_goes_into_one_anchor(session):
    session.slash("smart-compact", " Only the ZEBRA rows ")
    assert "Only the ZEBRA rows" in session.anchor
    session.user("Something else")
    session.assistant("Fine.")
    plain, fresh = session.send(window_no=2), session.send(window_no=2, fresh=True)
    session.idle()
    assert (plain().status, fresh().status) == ("refused", "done")
    assert "ZEBRA" not in session.anchor
