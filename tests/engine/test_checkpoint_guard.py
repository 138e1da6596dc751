"""Keeping the old CHECKPOINT.md when a shell, or anything else, replaces it."""

import errno

import pytest

from ctxtray.engine import checkpoint_guard, protocol

WRITE = "echo New. > CHECKPOINT.md"


@pytest.fixture
def checkpoint(session, tmp_path):
    """The checkpoint in the working folder of a session whose turn has begun."""
    path = tmp_path / "work" / "CHECKPOINT.md"
    path.write_text("Mine.")
    session.start_turn()
    return path


def announce(session, command=WRITE):
    session.ask(protocol.Execute, name="bash", arguments={"command": command})


def copies(path):
    return [copy.read_text() for copy in path.parent.glob("CHECKPOINT.*.md")]


@pytest.mark.parametrize(
    ("folder", "earlier", "command"),
    [
        ("work/sub", "ls", f"cd s*b && {WRITE}"),
        ("my other", "ls", 'echo New. > "../my other/CHECKPOINT.md"'),
        ("other", "cd ../other && ls", WRITE),
    ],
)
def test_a_shell_in_another_folder(session, checkpoint, tmp_path, folder, earlier, command):
    path = tmp_path / folder / "CHECKPOINT.md"
    path.parent.mkdir()
    path.write_text("Elsewhere.")
    session.tool("bash", {"command": earlier}, "")
    announce(session, command)
    path.write_text("New.")
    session.step()
    assert (copies(path), copies(checkpoint)) == (["Elsewhere."], [])


def test_a_deleted_checkpoint_is_kept(session, checkpoint):
    announce(session, "rm CHECKPOINT.md")
    checkpoint.unlink()
    session.step()
    assert copies(checkpoint) == ["Mine."]


def test_the_agent_s_own_drafts_get_no_copy(session, checkpoint):
    for draft in ("One.", "Two.", "Three."):
        announce(session)
        checkpoint.write_text(draft)
    session.step()
    assert copies(checkpoint) == ["Mine."]


def test_neither_a_read_nor_the_person_s_later_edit_leaves_a_copy(session, checkpoint):
    announce(session, "cat CHECKPOINT.md")
    session.end_turn()
    session.idle(turn_ended=True)
    checkpoint.write_text("Mine, edited.")
    session.idle()
    assert copies(checkpoint) == []


def test_the_copy_is_made_if_dsh_ends_during_the_call(rig, session, checkpoint):
    announce(session)
    checkpoint.write_text("New.")
    rig.restart()
    assert copies(checkpoint) == ["Mine."]


def test_a_copy_that_fails_is_reported_and_tried_again(rig, session, checkpoint, monkeypatch):
    def full_disk(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    announce(session)
    checkpoint.write_text("New.")
    session.end_turn()
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint_guard, "save_backup", full_disk)
        session.idle(turn_ended=True)
    assert copies(checkpoint) == []
    session.idle()
    assert (copies(checkpoint), rig.incidents()) == (["Mine."], ["error"])


def test_a_script_whose_call_names_no_checkpoint(session, checkpoint):
    session.step()
    checkpoint.write_text("New.")
    session.end_turn()
    session.idle(turn_ended=True)
    assert copies(checkpoint) == ["Mine."]


def test_a_job_that_writes_after_the_turn(session, checkpoint):
    session.step()
    session.event("job/registered", {"jobId": "j1", "kind": "bash", "label": "make report"})
    session.end_turn()
    session.idle(turn_ended=True)
    checkpoint.write_text("New.")
    session.start_turn()
    session.step()
    assert copies(checkpoint) == ["Mine."]


def test_what_the_person_writes_during_a_turn_is_no_draft(session, checkpoint):
    session.step()
    checkpoint.write_text("Mine, edited.")
    session.step()
    announce(session)
    checkpoint.write_text("New.")
    session.step()
    assert "Mine, edited." in copies(checkpoint)
