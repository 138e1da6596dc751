"""Whatever makes the provider refuse, the cause is named and the session goes on."""

import re
import shutil

import pytest

from ctxtray.connection.install import disconnect
from tests.support.comparison import PROVIDERS, compare_on
from tests.support.harness import MODEL, wait_for
from tests.support.model import Reply, text_of

pytestmark = pytest.mark.dsh


def diagnosis(rig, ctxtray, session):
    wait_for(lambda: rig.session(session.id).turn is None)
    return ctxtray("diagnose", session.id, "--json").json


@pytest.mark.parametrize("flavour", ["sdk", "0.1.5"])
def test_there_is_a_way_out_of_each_refusal(rig, flavour, ctxtray):
    """One dsh serves all five, since starting it is most of the cost."""
    dsh = rig.start(flavour, window=200_000)
    cases = (_huge_paste, _content_filter, _gateway, _no_credit, _smaller_server)
    names = [case.__name__.strip("_") for case in cases]
    for case, name in zip(cases, names, strict=True):
        session = dsh.new(name)
        assert session.say("Audit the ledger") == "completed"
        case(rig, ctxtray, session)
        rig.model.refuse = lambda _request: None
    assert rig.model.summaries == []
    dsh.close()
    assert rig.resumes_plainly(*names)


def _huge_paste(rig, _ctxtray, session):
    session.say(f"PASTE-START\n{'a row of the ledger, pasted by mistake' * 25_000}\nPASTE-END")
    assert session.say("Never mind") == "completed"
    (paste,) = [
        row["seq"]
        for row in rig.events(session.id, "user/message")
        if len(str(row["data"])) > 900_000
    ]
    assert re.search(rf"(?s)seq {paste}\b.*PASTE-START.*PASTE-END.*Never mind", rig.model.last)


def _content_filter(rig, ctxtray, session):
    rig.model.refuse = lambda request: (
        "FILTERED" in text_of(request) and Reply(refusal="Content Exists Risk")
    )
    rig.model.script(rig.reads("One FILTERED word"))
    assert [session.say(words) for words in ("Read it", "Try again")] == ["error", "error"]
    found = diagnosis(rig, ctxtray, session)
    assert found["prescription"]["action"] == "rollover"
    assert "Content Exists Risk" in found["prescription"]["why"]
    ctxtray("rollover", session.id)
    assert session.say("Go on without it") == "completed"


def _gateway(rig, _ctxtray, session):
    refused = []

    def gateway(request):
        if request["prompt"] > 45_000:
            refused.append(request)
            return Reply(refusal="Payload Too Large", status=413)
        return None

    rig.model.refuse = gateway
    rig.model.script(*[rig.reads(size=15_000) for _ in range(14)])
    assert session.say("Read them all") == "completed"
    assert (len(refused), rig.session(session.id).window_no > 2) == (1, True)


def _no_credit(rig, ctxtray, session):
    rig.model.script(Reply(refusal="Insufficient Balance", status=402))
    assert session.say("Go on") == "error"
    assert diagnosis(rig, ctxtray, session)["prescription"]["action"] == "retry"
    assert ctxtray("status", session.id, "--json").json["lastError"] == "Insufficient Balance"
    for command in ("status", "diagnose", "export"):
        assert "Insufficient Balance" in ctxtray(command, session.id).output, command


def _smaller_server(rig, ctxtray, session):
    words = "request ({prompt} tokens) exceeds the available context size (30000 tokens)"
    rig.model.refuse = lambda request: (
        request["prompt"] > 30_000 and Reply(refusal=words.format(**request))
    )
    rig.model.script(*[rig.reads(size=15_000) for _ in range(5)])
    assert session.say("Read them all") == "completed"
    found = diagnosis(rig, ctxtray, session)
    assert (found["prescription"]["action"], found["realWindows"]) == (
        "set-real-window",
        {f"deepseek-official/{MODEL}": 30_000},
    )


def test_connected_is_never_worse_than_plain_dsh(rig):
    """A short run of `bench.providers`."""
    names = ("usage missing", "usage always 1,000", "usage halved", "413 at half the window")
    task = {
        "flavour": "sdk",
        "providers": {name: PROVIDERS[name] for name in names},
        "window": 100_000,
        "turns": 4,
    }
    connected = compare_on(rig, seed=1, **task)
    assert rig.resumes_plainly("s1", "s2", "s3", "s4")
    disconnect(rig.home)
    shutil.rmtree(rig.home.sessions)
    for name, plain in compare_on(rig, seed=1, **task).items():
        assert connected[name].completed == 4 >= plain.completed, name
        assert connected[name].overflows <= plain.overflows, name
