"""A slow or paused engine, on the real runtime."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from ctxtray.commands.inbox import Inbox
from ctxtray.files import locked
from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from tests.support.harness import has_ended, wait_for
from tests.support.model import Reply, call, text_of

pytestmark = pytest.mark.dsh


@contextmanager
def paused_engine(rig):
    engine = psutil.Process(rig.engine().pid)
    engine.suspend()
    try:
        yield
    finally:
        engine.resume()


def incidents(rig):
    return [(incident.kind, incident.session_id) for incident in rig.engine_state().incidents]


def test_twenty_sessions_with_twelve_in_slow_tool_calls_get_no_summary(own):
    dsh = own.start("web")
    slow = [dsh.new(f"slow-{number}") for number in range(12)]
    busy = [dsh.new(f"busy-{number}") for number in range(8)]
    for session in busy:  # each is then past the line at which dsh would summarise
        reply = Reply("ledger " * 20_000)
        own.model.script(
            reply, only_if=lambda request, name=session.id: f"I am {name}" in text_of(request)
        )
        session.send(f"I am {session.id}")
    wait_for(
        lambda: (
            not own.model.replies and all(own.events(session.id, "turn/end") for session in busy)
        )
    )

    with ExitStack() as held, ThreadPoolExecutor(len(busy)) as pool:
        for session in slow:  # writing a note waits for this lock
            held.enter_context(locked(Notebook(own.home, Settings(), session.id).folder))
            writes = [call("ctx_notes", action="write", text="Row 7.")] * 30
            own.model.script(
                *writes,
                only_if=lambda request, name=session.id: f"I am {name}." in text_of(request),
            )
            session.send(f"I am {session.id}.")
        wait_for(lambda: all(own.events(session.id, "tool/call") for session in slow))
        assert set(pool.map(lambda session: session.say("Go on"), busy)) == {"completed"}
        assert all(own.session(session.id).turn for session in slow)
    assert own.model.summaries == []
    assert [session.id for session in busy if own.events(session.id, "compaction/")] == []
    assert all(own.session(session.id).meter.projected > 30_464 for session in busy)
    dsh.close()
    assert own.resumes_plainly(*[session.id for session in busy])


def test_a_paused_engine_costs_no_turn_and_does_only_what_was_promised(own):
    dsh = own.start("web")
    clicked = dsh.new("clicked")
    typed = dsh.new("typed")
    summarised = dsh.new("summarised")
    for session in (clicked, typed, summarised):
        own.model.script(
            Reply("ledger " * (20_000 if session is summarised else 2000)), Reply("ledger " * 2000)
        )
        assert [session.say("Write"), session.say("More")] == ["completed"] * 2
    receipts = []

    def click_and_read(_request):
        receipts.append(own.send("rollover", "clicked"))
        return own.reads(size=500)

    with paused_engine(own), ThreadPoolExecutor() as pool:
        answer = pool.submit(typed.command, "/smart-compact")
        own.model.script(click_and_read)
        assert clicked.say("Go on") == "completed"
        assert summarised.say("Go on") == "completed"
        assert answer.result()["kind"] == "error"
        assert own.events("clicked", "compaction/") == []

    assert receipts[0]().status == "done"
    assert [event["data"]["turn"] for event in own.events("clicked", "compaction/start")] == [None]
    assert wait_for(lambda: incidents(own)) == [("engine-late", "summarised")]
    assert typed.say("Go on") == "completed"
    assert (own.events("typed", "compaction/"), Inbox(own.home).pending()) == ([], [])
    engine = psutil.Process(own.engine().pid)
    dsh.kill()
    wait_for(lambda: has_ended(engine))
    assert own.resumes_plainly("clicked", "typed", "summarised")
