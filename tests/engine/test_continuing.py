"""The engine's part in continuing a session."""

import shutil
from contextlib import closing

import pytest

from ctxtray.archive.catalog import pick
from ctxtray.commands import client
from ctxtray.commands.inbox import EXPIRY_MS, new_command
from ctxtray.connection.presence import live_engines
from ctxtray.engine.core import Engine
from ctxtray.engine.protocol import Continue, ContinueOutcome, Wake
from ctxtray.logs.setup import Model, Permissions
from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from tests.support.harness import wait_for
from tests.support.logs import LogWriter


def ask(rig, outcome=None):
    return rig.engine.answer(Continue(makes_sessions=True, outcome=outcome))


def finish(rig, order):
    LogWriter(rig.home, order.session_id).message("user/message", order.openings[4])
    ask(rig, ContinueOutcome(order.session_id, title=order.title))


def permit(session, mode):
    session.event("sandbox/mode", {"mode": mode})
    session.event("approval/policy", {"policy": "ask"})


def test_the_old_session_is_neither_loaded_nor_visited(rig, session):
    session.send("continue")
    agenda = rig.wake(sessions=[], loads_sessions=True)
    assert (agenda.continues, agenda.load, rig.wake().visit) == (True, [], [])


def test_the_order_has_the_latest_model_and_permissions(rig, session):
    permit(session, "danger-full-access")
    permit(session, "read-only")
    session.event("model/selection", {"provider": "acme", "model": "m2", "reasoningEffort": "max"})
    session.send("continue")
    order = ask(rig)
    assert order.model == Model("acme", "m2", "max")
    assert order.permissions == Permissions("read-only", "ask")


@pytest.mark.parametrize("fault", ["never logged", "unreadable", "seq gap", "bad frame"])
def test_permissions_that_cannot_be_known_are_not_passed_on(rig, session, fault):
    if fault != "never logged":
        permit(session, "danger-full-access")
    if fault == "unreadable":
        session.event("sandbox/mode", {"level": 3})
    elif fault == "seq gap":
        session.seq += 1
    elif fault == "bad frame":
        session.path.write_bytes(session.path.read_bytes() + b"no frame at all")
    session.user("More")
    session.send("continue")
    assert ask(rig).permissions is None


def test_the_next_engine_finishes_the_same_session_however_late(rig, session, monkeypatch):
    receipt = session.send("continue")
    (command,) = rig.inbox.pending()
    rig.inbox.take(command)
    new = LogWriter(rig.home, command.new_session_id)
    for module in ("client", "receipts"):
        late = command.created_at + 2 * EXPIRY_MS
        monkeypatch.setattr(f"ctxtray.commands.{module}.now_ms", lambda late=late: late)
    client.answer_abandoned(rig.home)
    rig.wake(sessions=[])
    new.message("user/message", ask(rig).openings[4])
    assert ask(rig).openings == {}
    ask(rig, ContinueOutcome(new.id))
    assert (receipt().status, receipt().new_session_id) == ("done", command.new_session_id)


@pytest.fixture
def second_engine(rig, session):
    """The engine of another dsh web on the same home. The first one has the session loaded."""
    rig.wake(loads_sessions=True)
    wait_for(lambda: any(each.loads_sessions and each.sessions for each in live_engines(rig.home)))
    with closing(Engine(rig.home)) as engine:
        engine.answer(Wake(sessions=[], loads_sessions=True, clashes=[]))
        yield engine


def test_of_two_dsh_the_one_with_the_old_session_makes_the_new(rig, session, second_engine):
    session.send("continue")
    assert second_engine.answer(Continue(makes_sessions=True)) is None
    assert ask(rig).earlier_id == session.id


def test_the_other_dsh_steps_in_later_and_then_alone(rig, session, second_engine, monkeypatch):
    session.send("continue")
    (command,) = rig.inbox.pending()
    monkeypatch.setattr("ctxtray.engine.continuing.now_ms", lambda: command.created_at + 30_000)
    assert second_engine.answer(Continue(makes_sessions=True)).earlier_id == session.id
    assert ask(rig) is None


@pytest.mark.parametrize(("focus", "repeats"), [("the tests", True), ("the manual", False)])
def test_only_the_same_focus_makes_a_double_click(rig, session, focus, repeats):
    session.send("continue", focus="the tests")
    order = ask(rig)
    session.send("continue", focus=focus)
    finish(rig, order)
    assert (ask(rig) is None) == repeats


def test_a_click_after_more_was_said_is_no_double_click(rig, session):
    first = session.send("continue")
    finish(rig, ask(rig))
    session.clock = lambda: first().time + 1
    session.user("One more thing")
    session.send("continue")
    assert ask(rig).session_id != first().new_session_id


def test_a_session_that_was_not_made_leaves_no_notes(rig, session):
    Notebook(rig.home, Settings(), session.id).write("notes", "The delimiter is hard-coded.")
    receipt = session.send("continue")
    new_id = ask(rig).session_id
    notebook = Notebook(rig.home, Settings(), new_id)
    assert len(notebook.notes()) == 1
    ask(rig, ContinueOutcome(new_id, error="no room"))
    assert (receipt().status, receipt().new_session_id) == ("failed", None)
    assert notebook.notes() == []


def test_a_session_without_its_anchor_is_not_called_done(rig, session):
    receipt = session.send("continue")
    new = LogWriter(rig.home, ask(rig).session_id)
    ask(rig, ContinueOutcome(new.id))
    assert receipt().status == "failed"


def test_a_folder_that_is_gone_is_named(rig, session, tmp_path):
    receipt = session.send("continue")
    shutil.rmtree(tmp_path / "work")
    assert ask(rig) is None
    assert receipt().status == "refused"
    assert str(tmp_path / "work") in receipt().message


@pytest.mark.parametrize(
    ("header", "cause"), [({}, "nothing has been said"), ({"origin": "subagent"}, "subagent")]
)
def test_a_blank_session_or_a_subagent_is_refused_at_once(rig, header, cause):
    session = rig.session(**header)
    receipt = client.request(pick([rig.home], session.id), Settings(), "continue")
    assert receipt.status == "refused"
    assert cause in receipt.message


def test_an_unknown_session_is_refused(rig):
    command = new_command("continue", "nobody", 1)
    rig.inbox.send(command)
    assert ask(rig) is None
    assert "no log" in rig.inbox.receipt(command.id).message


def test_an_engine_that_only_watches_refuses(rig, session):
    save_settings({"enabled": False})
    receipt = session.send("continue")
    assert ask(rig) is None
    assert "switched off" in receipt().message
