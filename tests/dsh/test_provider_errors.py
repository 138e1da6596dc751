"""Whatever makes the provider refuse, the cause is named and the session goes on."""

import re

import pytest

from tests.support.comparison import PROVIDERS, run_task
from tests.support.harness import MODEL, Rig, on, wait_for
from tests.support.model import Reply, text_of
from tests.support.scratch import use_scratch

pytestmark = pytest.mark.dsh


on_both_wire_formats = on("sdk", "0.1.5")


@pytest.fixture
def session(shared):
    """A session that has had one turn. No test may lead dsh to summarise it."""
    made = shared.dsh.new()
    assert made.say("Audit the ledger") == "completed"
    yield made
    assert shared.model.summaries == []


def diagnosis(rig, ctxtray):
    wait_for(lambda: rig.session().turn is None)
    return ctxtray("diagnose", rig.session_id, "--json").json


@on_both_wire_formats
def test_a_huge_paste_is_archived_and_its_two_ends_are_carried(shared, session):
    session.say(f"PASTE-START\n{'a row of the ledger, pasted by mistake' * 25_000}\nPASTE-END")
    assert session.say("Never mind") == "completed"
    messages = shared.events(kind="user/message")
    (paste,) = [row["seq"] for row in messages if len(str(row["data"])) > 900_000]
    carried = rf'(?s)<person seq="{paste}"[^>]*>PASTE-START.*PASTE-END</person>.*Never mind'
    assert re.search(carried, shared.model.last)


@on_both_wire_formats
def test_a_rollover_gets_a_session_past_a_content_filter(shared, session, ctxtray):
    def content_filter(request):
        return Reply(refusal="Content Exists Risk") if "FILTERED" in text_of(request) else None

    shared.model.refuse = content_filter
    shared.model.script(shared.reads("One FILTERED word"))
    assert session.say("Read it") == "error"
    assert session.say("Try again") == "error"
    prescription = diagnosis(shared, ctxtray)["prescription"]
    assert prescription["action"] == "rollover"
    assert "Content Exists Risk" in prescription["why"]
    ctxtray("rollover", session.id)
    assert session.say("Go on without it") == "completed"


@on_both_wire_formats
def test_a_gateway_s_size_limit_is_met_only_once(shared, session):
    refused = []

    def gateway(request):
        if request["prompt"] > 45_000:
            refused.append(request)
            return Reply(refusal="Payload Too Large", status=413)
        return None

    shared.model.refuse = gateway
    shared.model.script(*[shared.reads(size=15_000) for _ in range(14)])
    assert session.say("Read them all") == "completed"
    assert len(refused) == 1
    assert shared.session().window_no > 2


@on_both_wire_formats
def test_a_lack_of_credit_is_named_everywhere(shared, session, ctxtray):
    shared.model.script(Reply(refusal="Insufficient Balance", status=402))
    assert session.say("Go on") == "error"
    assert diagnosis(shared, ctxtray)["prescription"]["action"] == "retry"
    assert ctxtray("status", session.id, "--json").json["lastError"] == "Insufficient Balance"
    for command in ("status", "diagnose", "export"):
        assert "Insufficient Balance" in ctxtray(command, session.id).output, command


@on_both_wire_formats
def test_a_server_with_a_smaller_window_leads_to_advice_to_set_it(shared, session, ctxtray):
    def small_server(request):
        if request["prompt"] <= 30_000:
            return None
        words = "request ({prompt} tokens) exceeds the available context size (30000 tokens)"
        return Reply(refusal=words.format(**request))

    shared.model.refuse = small_server
    shared.model.script(*[shared.reads(size=15_000) for _ in range(5)])
    assert session.say("Read them all") == "completed"
    found = diagnosis(shared, ctxtray)
    assert found["prescription"]["action"] == "set-real-window"
    assert found["realWindows"] == {f"deepseek-official/{MODEL}": 30_000}


@pytest.fixture(scope="module")
def unconnected(tmp_path_factory):
    """A rig that we never connect, and its dsh."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        rig = Rig(use_scratch(tmp_path_factory.mktemp("unconnected"), monkeypatch))
        dsh = rig.start()
    with rig:
        yield rig, dsh


@on("sdk")
@pytest.mark.parametrize(
    "name", ["usage missing", "usage always 1,000", "usage halved", "413 at half the window"]
)
def test_connected_is_never_worse_than_plain_dsh(shared, unconnected, name):
    """This is a short run of `bench.providers`."""
    task = {"provider": PROVIDERS[name], "window": 100_000, "turns": 4, "seed": 1}
    rig, dsh = unconnected
    plain = run_task(rig, dsh.new(shared.session_id), **task)
    connected = run_task(shared, shared.dsh.new(), **task)
    assert connected.completed == 4
    assert connected.overflows <= plain.overflows
