"""Whatever makes the provider refuse, the cause is named and the session goes on."""

import re

import pytest

from tests.support.comparison import PROVIDERS, run_task
from tests.support.harness import MODEL, Rig, on, wait_for
from tests.support.model import Reply, ThinkingSigner, text_of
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


def refuse_above(model, tokens, words):
    model.refuse = lambda request: Reply(refusal=words) if request["prompt"] > tokens else None


@on_both_wire_formats
@pytest.mark.parametrize(
    "words",
    ["Input token exceed the limit", "`inputs` tokens + `max_new_tokens` must be <= 32768"],
)
def test_an_overflow_in_words_that_dsh_does_not_know_costs_no_turn(shared, session, words):
    refuse_above(shared.model, 28_000, words)
    shared.model.script(*[shared.reads(size=15_000) for _ in range(5)])
    assert session.say("Read them all") == "completed"
    assert shared.session().window_no > 1


@on_both_wire_formats
@pytest.mark.parametrize("words", ["Bad Request", "Model Not Exist"])
def test_a_rollover_after_two_refusals_keeps_the_request(shared, session, ctxtray, words):
    shared.model.script(shared.reads())
    session.say("Read it")
    refuse_above(shared.model, 0, words)
    assert [session.say("Rename the module"), session.say("continue")] == ["error", "error"]
    why = diagnosis(shared, ctxtray)["prescription"]["why"]
    assert ("cause is unknown" in why, "filter" in why) == (words == "Bad Request", False)
    ctxtray("rollover", session.id)
    shared.model.reset()
    assert session.say("Go on") == "completed"
    assert "Rename the module" in shared.model.last


@on("sdk")
def test_a_bare_400_at_a_size_that_plain_dsh_never_reaches_costs_no_turn(shared, session):
    refuse_above(shared.model, 45_000, "Bad Request")
    shared.model.script(*[shared.reads(size=15_000) for _ in range(14)])
    assert session.say("Read them all") == "completed"
    assert "unknown cause" in shared.anchors()[0]
    assert "Read them all" in shared.model.last


@on_both_wire_formats
@pytest.mark.parametrize("action", ["rollover", "trim"])
def test_thinking_that_is_refused_after_our_change_costs_no_turn(shared, session, action):
    read = shared.reads(size=9000)

    def send_and_read(_request):
        shared.send(action)
        return shared.reads(size=500)

    shared.model.signer = ThinkingSigner()
    shared.model.script(read, read, read, send_and_read, read, read)
    assert session.say("Read it again and again") == "completed"
    assert "Read it again and again" in shared.model.last
    window_no = shared.session().window_no
    assert window_no == {"rollover": 3, "trim": 2}[action]

    assert "signs the model's thinking" in shared.send("trim", window_no=window_no)().message
    assert shared.send("rollover", window_no=window_no)().status == "done"
    assert session.say("Go on") == "completed"
    assert shared.session().window_no == window_no + 1  # it had no tail, so one cut was enough


@on("web")
def test_a_window_with_no_room_for_the_tools_is_named(shared, ctxtray):
    session = shared.dsh.new()
    session.select("tiny")
    assert session.say("Hello") == "error"
    cause = "The system prompt and the tools leave no room"
    assert cause in ctxtray("status", session.id, "--json").json["advice"]["cause"]
    wait_for(lambda: cause in ctxtray("doctor").output)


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
