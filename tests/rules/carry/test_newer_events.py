"""What dsh writes since 0.2.1, according to its docs/persistence-changes."""

import pytest

from ctxtray.archive.readings import read_session
from tests.support.carry import part, plan
from tests.support.logs import LogWriter, text


def test_a_moved_workspace_root_is_the_new_folder(log):
    log.begin("Go")
    log.event("workspace-root/change", {"cwd": "/worktree"})
    session = read_session(log.log)
    assert (session.cwd, session.project) == ("/worktree", "/project")
    assert "/worktree" in log.anchor()


@pytest.mark.parametrize(
    "source",
    [
        "action-cards",
        "cua-activity",
        "cua-held-inputs",
        "cua-inputs-released",
        "plugin-reference",
        "subagent-user-message",
        "todo-reminder",
    ],
)
def test_new_kinds_of_context_are_not_taken_for_the_request(log, source):
    log.begin()
    log.user("Only for your information.", kind=source)
    seq = log.user("Mend the importer", kind="im")
    anchor = log.anchor()
    assert f"Request: seq {seq}, from a chat app" in anchor
    assert "for your information" not in anchor


def test_only_the_finished_part_of_a_stopped_patch_counts_as_changed(log):
    log.begin("Go")
    patch = "*** Add File: a.py\n+x\n*** Delete File: b.py"
    report = "Completed:\nA a.py\nNot executed:\n- operation 2 (delete b.py)"
    log.tool("apply_patch", {"input": patch}, f"Patch stopped after 1 of 2 operations.\n{report}")
    log.work()
    assert part(plan(log).anchor, "state").endswith("Files changed, newest first: a.py")


def test_a_system_message_that_is_reset_after_a_cut_stays_the_head(home):
    writer = LogWriter(home)
    writer.fill_to(9000)
    writer.compact()
    reset = {"op": "replace", "startSeq": 0, "endSeq": 0}
    seq = writer.event("system/message", {"message": {"content": text("New.")}}, surfaceOp=reset)
    session = read_session(writer.log)
    assert (session.system_message.seq, session.window_no, session.health) == (seq, 2, "ok")


def test_a_side_conversation_is_a_session_of_its_own(home):
    assert read_session(LogWriter(home, origin="side").log).top_level
