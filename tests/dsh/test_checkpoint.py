"""However the agent comes to replace CHECKPOINT.md, the old text is kept."""

import psutil
import pytest

from ctxtray.connection.engine_state import read_fault
from tests.support.harness import on, wait_for
from tests.support.model import Reply

pytestmark = pytest.mark.dsh


def old_checkpoint(folder):
    folder.mkdir(exist_ok=True)
    (folder / "CHECKPOINT.md").write_text("Mine.")
    return folder


def texts(folder):
    """Return the checkpoint's text, and those of its copies."""
    copies = [path.read_text() for path in folder.glob("CHECKPOINT.*.md")]
    return (folder / "CHECKPOINT.md").read_text(), copies


def rewrite(path="CHECKPOINT.md"):
    return [("read", {"file_path": path}), ("write", {"file_path": path, "content": "New."})]


@on("web")
def test_words_after_handoff(shared, session):
    old_checkpoint(shared.work)
    session.say("Hello")
    shared.model.script(*(Reply(calls=[each]) for each in rewrite()))
    session.command("/handoff mention the flaky test")
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)
    assert texts(shared.work) == ("New.", ["Mine."])


@on("sdk", "0.1.5")
def test_the_person_s_own_words(shared, session):
    folder = old_checkpoint(old_checkpoint(shared.work) / "sub")
    shared.model.script(Reply(calls=rewrite("sub/CHECKPOINT.md")))
    assert session.say("wrap up") == "completed"
    assert texts(folder) == ("New.", ["Mine."])
    assert texts(shared.work) == ("Mine.", [])


@on("sdk")
def test_a_change_of_folder_in_the_same_step(shared, session):
    folder = old_checkpoint(shared.work / "sub")
    session.say("Hello")
    shared.model.script(Reply(calls=[("working_directory", {"cd": "sub"}), *rewrite()]))
    assert shared.send("handoff")().status == "done"
    assert texts(folder) == ("New.", ["Mine."])


@on("sdk")
def test_while_the_engine_is_down(own, flavour):
    folder = old_checkpoint(own.work / "sub")
    dsh = own.start(flavour)
    session = dsh.new()
    session.say("Hello")
    (own.home.shared / "engine.json").rename(own.home.shared / "hidden")
    psutil.Process(own.engines()[0].pid).kill()
    wait_for(lambda: read_fault(own.home))

    own.model.script(Reply(calls=[("working_directory", {"cd": "sub"})]), Reply(calls=rewrite()))
    assert session.say("wrap up") == "completed"
    assert texts(folder) == ("New.", ["Mine."])
    dsh.close()
    assert own.resumes_plainly()
