"""What is left of a session that was deleted in dsh, and who can see it."""

import shutil

import pytest

from ctxtray.connection.dsh_facts import LOG_STORE, DshFacts, facts_path
from ctxtray.files import write_json
from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from tests.support.engine import EngineRig
from tests.support.harness import wait_for
from tests.support.logs import LogWriter, cached_files


@pytest.fixture
def note(home, ctxtray):
    """The note of the session "gone", which was read once and then deleted."""
    writer = LogWriter(home, "gone")
    written = Notebook(home, Settings(), "gone").write("plan", "ZEBRA")
    ctxtray("sessions")
    shutil.rmtree(writer.path.parent)
    return written


@pytest.fixture
def rig(home):
    made = EngineRig(home)
    yield made
    made.engine.close()


@pytest.mark.parametrize(
    ("arguments", "reply"),
    [
        ({"action": "list"}, "There are no notes yet."),
        ({"action": "list", "session": "gone"}, "no such session"),
        ({"action": "read", "session": "gone"}, "no such session"),
        ({"action": "search", "session": "gone", "query": "Z"}, "no such session"),
    ],
)
def test_no_model_is_offered_its_notes(note, rig, arguments, reply):
    answer = rig.session().call("ctx_notes", **arguments).reply
    assert reply in answer
    assert "ZEBRA" not in answer
    assert "gone" not in answer


def test_the_person_can_find_its_notes(home, note, ctxtray):
    LogWriter(home, "alive")
    Notebook(home, Settings(), "alive").write("plan", "Not listed.")
    assert "Deleted sessions that left notes: 1." in ctxtray("doctor").output
    assert str(note.path) in ctxtray("notes", "--deleted").output
    assert ctxtray("notes", "--deleted", "--json").json == [ctxtray("notes", "gone", "--json").json]
    assert "ZEBRA" in ctxtray("notes", "gone").output
    note.path.unlink()
    assert ctxtray("notes", "--deleted").output == "No deleted session has left notes.\n"


def test_its_caches_go_after_a_move_of_the_home(home, note, ctxtray, tmp_path, monkeypatch):
    write_json(facts_path(home), DshFacts(store=LOG_STORE, session_root=str(home.sessions)))
    assert cached_files()
    monkeypatch.setenv("DSH_HOME", str(home.root.rename(tmp_path / "moved")))
    ctxtray("sessions")
    assert cached_files() == []


def test_its_caches_go_when_dsh_next_starts(note, rig):
    assert cached_files()
    rig.wake(dsh=DshFacts(dsh_version="0.2.1"))
    assert wait_for(lambda: not cached_files())
