"""Continuing in a new session, on real dsh."""

import json

import pytest

from ctxtray.commands.inbox import Inbox
from ctxtray.logs.setup import read_setup
from tests.support.harness import on, wait_for
from tests.support.logs import packed, unpacked
from tests.support.model import call, last_result

pytestmark = pytest.mark.dsh


def continued(rig, session_id=None):
    """Continue a session as the button does, and return the new one's id."""
    receipt = rig.send("continue", session_id)()
    assert receipt.status == "done", receipt.message
    rig.created.append(receipt.new_session_id)
    return receipt.new_session_id


def listed(dsh, session_id):
    items = dsh.rpc("session/list", _request={})["items"]
    return next(item for item in items if item["sessionId"] == session_id)


def default_model(dsh):
    return dsh.rpc("session/modelCatalog")["default"]["model"]


@on("web")
def test_the_new_session_has_the_words_notes_keeps_and_history(shared, session, ctxtray):
    model = shared.model
    note = call("ctx_notes", action="write", text="HERON")
    model.script(shared.reads("The code is OSPREY-7.\n"), note)
    session.say("Mend the ZEBRA importer")
    ctxtray("keep", "add", "Never push the WALRUS branch.", "--session", session.id)
    requests = len(model.steps)

    receipt = ctxtray("continue", session.id, "--focus", "IBIS", "--wait", 60, "--json").json
    new_id = receipt["newSessionId"]
    shared.created.append(new_id)
    assert len(model.steps) == requests
    assert list(shared.session(new_id).spending) == []
    assert not listed(shared.dsh, new_id)["blank"]  # or the sidebar would hide it

    model.script(call("ctx_history", action="search", query="OSPREY"))
    assert shared.dsh.resume(new_id).say("Go on") == "completed"
    for words in ("Mend the ZEBRA importer</person>", "HERON", "WALRUS", "IBIS"):
        assert words in model.last
    assert "OSPREY-7" in last_result(model.steps[-1])
    assert f"session {session.id}" in last_result(model.steps[-1])


@on("web")
def test_it_has_the_old_setup_and_workspace_and_the_default_model_stays(shared):
    dsh = shared.dsh
    old = dsh.new(preset="ptc")
    old.select("large")
    old.say("Hello")
    dsh.new(f"{old.id}-other")  # which selects the usual model, and so makes it the default
    wait_for(lambda: default_model(dsh) == "scripted")
    dsh.rpc("workspace/create", request={"path": str(shared.work)})
    old.command("/permission read-only")

    new_id = continued(shared)
    dsh.resume(new_id).say("Go on")
    setup = read_setup(shared.log(new_id))
    assert (setup.preset, setup.permissions.preset) == ("ptc", "read-only")
    assert shared.model.steps[-1]["model"] == "large"
    assert "file policy: read-only" in shared.model.last
    assert default_model(dsh) == "scripted"
    workspace = dsh.rpc("workspace/create", request={"path": str(shared.work)})["workspace"]
    assert new_id in workspace["sessionIds"]


@on("web")
def test_a_session_in_plan_mode_is_continued_in_plan_mode(shared, session):
    session.command("/plan")
    session.say("Mend the importer")
    shared.dsh.resume(continued(shared)).say("Go on")
    assert "You are in plan mode" in json.dumps(shared.model.steps[-1]["system"])


@on("web")
def test_a_double_click_makes_one_session(shared, session):
    session.say("Hello")
    receipts = [answer() for answer in [shared.send("continue"), shared.send("continue")]]
    assert [receipt.status for receipt in receipts] == ["done", "done"]
    assert receipts[0].new_session_id == receipts[1].new_session_id


@on("web")
def test_a_chain_of_five_holds_the_first_request(shared, session):
    session.say("Mend the ZEBRA importer")
    session_id = session.id
    for number in range(5):
        session_id = continued(shared, session_id)
        shared.dsh.resume(session_id).say(f"Step {number}")
    assert shared.model.last.count("Mend the ZEBRA importer</person>") == 1
    assert "Step 3</person>" in shared.model.last


def copy_of(rig, change):
    """Write a changed copy of the rig's session, which no dsh has loaded. Return its file."""
    log = rig.log()
    copy = log.folder.with_name(f"{rig.session_id}-copy") / log.path.name
    text = unpacked(log.path.read_bytes())
    text = text.replace(rig.session_id.encode(), copy.parent.name.encode())
    copy.parent.mkdir()
    copy.write_bytes(b"".join(map(packed, change(text.splitlines(keepends=True)))))
    return copy


@on("web")
def test_a_damaged_session_is_continued_read_only_and_left_as_it_was(shared, session):
    session.say("Mend the ZEBRA importer")
    path = copy_of(shared, lambda lines: lines[:-4] + lines[-3:])
    before = path.read_bytes()
    with pytest.raises(AssertionError, match=r"resume failed|corrupt"):
        shared.dsh.resume(path.parent.name).select("scripted")

    receipt = shared.send("continue", path.parent.name)()
    shared.created.append(receipt.new_session_id)
    assert "read-only" in receipt.message
    shared.dsh.resume(receipt.new_session_id).say("Go on")
    assert "Mend the ZEBRA importer</person>" in shared.model.last
    assert "file policy: read-only" in shared.model.last
    assert path.read_bytes() == before


@on("web")
@pytest.mark.parametrize("name", [b'"standard"', b'"scripted"'])
def test_a_missing_preset_or_model_is_named_before_anything_is_made(shared, session, name):
    session.say("Hello")
    path = copy_of(shared, lambda lines: [line.replace(name, b'"dodo"') for line in lines])
    folders = set(path.parent.parent.iterdir())
    receipt = shared.send("continue", path.parent.name)()
    assert (receipt.status, receipt.new_session_id) == ("refused", None)
    assert "dodo" in receipt.message
    assert set(path.parent.parent.iterdir()) == folders


@on("sdk")
def test_another_profile_refuses_and_names_handoff(shared, session):
    session.say("Hello")
    receipt = shared.send("continue")()
    assert receipt.status == "refused"
    assert "ctxtray handoff" in receipt.message


def test_the_next_dsh_finishes_the_same_session_after_each_kill(rig, plugin):
    trap = rig.work.with_name("trap")
    rows = [plugin("killer", trap=str(trap))]
    dsh = rig.start("web", windows={"large": 400_000}, rows=rows)
    old = dsh.new()
    old.select("large")
    old.say("Mend the ZEBRA importer")
    old.command("/permission read-only")
    dsh.new(f"{old.id}-other")  # which makes the usual model the default
    wait_for(lambda: default_model(dsh) == "scripted")
    requests = len(rig.model.steps)

    answer = None
    for event_type in ("agent/inbox/spliced", "turn/start"):
        trap.write_text(event_type)
        if answer:
            dsh = rig.start("web", windows={"large": 400_000}, rows=rows)
        else:
            answer = rig.send("continue")
        wait_for(dsh.has_ended)
        (command,) = Inbox(rig.home).pending()
        assert read_setup(rig.log(command.new_session_id)).permissions.mode == "read-only"

    dsh = rig.start("web", windows={"large": 400_000})
    new_id = answer().new_session_id
    assert new_id == command.new_session_id
    assert len(rig.model.steps) == requests
    dsh.resume(new_id).say("Go on")
    assert rig.model.last.count("Mend the ZEBRA importer</person>") == 1
    assert rig.model.steps[-1]["model"] == "large"
    assert default_model(dsh) == "scripted"
    dsh.close()
    assert rig.resumes_plainly(new_id)
    assert rig.resumes_plainly(new_id)
