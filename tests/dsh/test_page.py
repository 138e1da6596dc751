"""Our part of dsh's page, in a real browser on real `dsh web`."""

import json
import os
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest
from msgspec.structs import replace

from ctxtray.archive.catalog import pick
from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import state_path
from ctxtray.files import locked
from ctxtray.live.status import read_status
from ctxtray.live.tray_state import load_state, marked_as_running, save_state, state_file
from ctxtray.settings.file import load_settings, save_settings
from tests.support.browser import (
    BUTTON,
    DRAFT,
    NOTICE,
    RECEIPT,
    expect,
    log_in,
    needs_browser,
    show,
)
from tests.support.harness import on, wait_for
from tests.support.model import Reply

pytestmark = [pytest.mark.dsh, on("web"), *needs_browser]


@pytest.fixture(scope="module")
def tabs():
    """The open tab of each dsh, by its address. Loading the page takes longer than most tests."""
    return {}


@pytest.fixture
def tab(browser, tabs, shared, session):
    """A tab on a session that has enough to roll over. No script in it may throw."""
    read(shared, session)
    if shared.dsh.origin not in tabs:
        tabs[shared.dsh.origin] = log_in(browser, shared.dsh)
    made = tabs[shared.dsh.origin]
    errors = []

    def note_error(error):
        errors.append(error)

    made.on("pageerror", note_error)
    show(made, shared.dsh, session.id)
    expect_phase(made, "ready")
    yield made
    made.remove_listener("pageerror", note_error)
    assert errors == []


def read(rig, session, size=12_000):
    rig.model.script(rig.reads(size=size), Reply("Read it."))
    assert session.say("Read the ledger") == "completed"


def fill_to_yellow(rig, session):
    save_settings({"remindAt": 50})
    rig.model.script(rig.reads(size=40_000))
    read(rig, session, 40_000)


def status_of(rig):
    return read_status(pick([rig.home], rig.session_id), load_settings())


def rollovers(rig):
    return len(rig.events(kind="compaction/end"))


def expect_phase(tab, phase):
    expect(tab.locator(BUTTON)).to_have_attribute("data-phase", phase)


def expect_grey(tab, reason):
    """Check that the button is grey, and that a click says why."""
    tab.locator(BUTTON).hover(force=True)
    expect(tab.locator(f'{BUTTON}[data-phase=grey][title*="{reason}"]')).to_be_visible()
    tab.locator(BUTTON).click(force=True)
    expect(tab.locator(RECEIPT)).to_contain_text(reason)


def post(tab, body):
    """Send a body to our route as the page would, and return the response."""
    text = body if isinstance(body, str) else json.dumps(body)
    return tab.request.post(f"{tab.url.partition('#')[0]}api/ctxtray", data=text.encode())


@contextmanager
def in_mid_turn(rig, session):
    """Hold a turn in its first step. Afterwards it makes a call and ends."""
    began = threading.Event()
    go_on = threading.Event()
    turns = len(rig.events(kind="turn/end"))

    def hold(_request):
        began.set()
        go_on.wait(120)
        return rig.reads(size=200)

    rig.model.script(hold, Reply("Finished."))
    session.send("Go on")
    assert began.wait(60)
    try:
        yield
    finally:
        go_on.set()
    wait_for(lambda: len(rig.events(kind="turn/end")) > turns)


def test_a_click_rolls_an_idle_session_over_and_leaves_the_draft(shared, tab):
    requests = len(shared.model.steps)
    tab.locator(DRAFT).click()
    tab.keyboard.type("half a")
    tab.locator(BUTTON).click()
    expect(tab.locator(RECEIPT)).to_contain_text("#2")
    tab.keyboard.type(" thought")
    expect(tab.locator(DRAFT)).to_have_text("half a thought")
    assert (rollovers(shared), len(shared.model.steps)) == (1, requests)
    expect_grey(tab, "Nothing to archive")


def test_a_click_in_mid_turn_waits_for_the_next_step(shared, session, tab):
    with in_mid_turn(shared, session):
        tab.locator(BUTTON).click()
        expect(tab.locator(RECEIPT)).to_contain_text("Waiting for the agent's next step.")
        expect_phase(tab, "waiting")
    expect(tab.locator(RECEIPT)).to_contain_text("#2")
    assert [event["data"]["turn"] for event in shared.events(kind="compaction/start")] == [2]


def test_a_double_click_sends_one_command(shared, tab):
    receipts = set(shared.home.outbox.glob("*.json"))
    tab.locator(BUTTON).dblclick()
    expect(tab.locator(RECEIPT)).to_contain_text("#2")
    assert len(set(shared.home.outbox.glob("*.json")) - receipts) == rollovers(shared) == 1


def test_the_keyboard_sends_and_cancels(shared, session, tab):
    with in_mid_turn(shared, session):
        tab.locator(DRAFT).focus()
        for _press in range(8):
            if tab.locator(f"{BUTTON}:focus").count() == 0:
                tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        tab.locator(RECEIPT).get_by_role("button", name="Cancel").press("Space")
        expect(tab.locator(RECEIPT)).to_contain_text("Cancelled.")
        tab.locator(RECEIPT).get_by_role("button", name="Dismiss").press("Enter")
        expect(tab.locator(RECEIPT)).to_be_hidden()
    assert rollovers(shared) == 0


def test_the_ring_follows_the_gauge(shared, session, tab):
    read(shared, session, 30_000)
    percent = status_of(shared).gauge_pct
    expect(tab.locator(BUTTON)).to_have_attribute("data-percent", f"{percent:g}")


def test_each_tier_shows_for_a_minute_and_a_rollover_ends_it(shared, session, tab):
    before = now_ms()
    fill_to_yellow(shared, session)
    expect(tab.locator(NOTICE)).to_contain_text("Filling up")
    assert before <= deadline_of(shared, "remind") - 60_000 <= now_ms()
    end_the_minute(shared)
    expect(tab.locator(NOTICE)).to_be_hidden()

    before = now_ms()
    save_settings({"handoffAt": 70})
    read(shared, session, 45_000)
    expect(tab.locator(f"{NOTICE}[data-tone=handoff]")).to_contain_text("Almost full")
    assert before <= deadline_of(shared, "handoff") - 60_000 <= now_ms()
    tab.locator(NOTICE).get_by_role("button", name="Roll over").click()
    expect(tab.locator(RECEIPT)).to_contain_text("#2")
    expect(tab.locator(NOTICE)).to_be_hidden()


def test_dsh_s_own_compaction_ends_the_notice(shared, session, tab):
    fill_to_yellow(shared, session)
    expect(tab.locator(NOTICE)).to_be_visible()
    deadline = deadline_of(shared, "remind")
    session.command("/compact")
    expect(tab.locator(NOTICE)).to_be_hidden()
    assert shared.model.summaries
    assert deadline_of(shared, "remind") != deadline  # it was ended, and did not run out


def deadline_of(rig, band):
    alerts = load_state().alerts.get(str(rig.log().folder))
    return alerts and alerts.deadlines.get(band)


def end_the_minute(rig):
    """Move the stored deadlines of the session's notices back by a minute."""
    key = str(rig.log().folder)
    with locked(state_file()):
        state = load_state()
        deadlines = {band: time - 60_000 for band, time in state.alerts[key].deadlines.items()}
        state.alerts[key] = replace(state.alerts[key], deadlines=deadlines)
        save_state(state)


def test_a_running_tray_takes_the_notice_over(shared, session, tab):
    fill_to_yellow(shared, session)
    expect(tab.locator(NOTICE)).to_be_visible()
    with marked_as_running():
        expect(tab.locator(NOTICE)).to_be_hidden()


def test_the_button_is_grey_while_the_engine_is_switched_off(tab):
    save_settings({"enabled": False})
    expect_grey(tab, "enabled = true")


def test_the_button_is_grey_while_dsh_compacts(shared, session, tab):
    read(shared, session, 40_000)
    read(shared, session, 40_000)
    go_on = threading.Event()
    shared.model.refuse = lambda _request: go_on.wait(120) and None
    compaction = threading.Thread(target=session.command, args=["/compact"])
    compaction.start()
    try:
        expect_grey(tab, wait_for(lambda: status_of(shared).refusal))
        assert status_of(shared).compacting
    finally:
        go_on.set()
        compaction.join()


def test_the_button_is_grey_while_the_log_is_damaged(shared, tab):
    path = shared.log().path
    size = path.stat().st_size
    with path.open("ab") as log:
        log.write(b"not a frame" * 10)
    try:
        expect_grey(tab, "damaged")
    finally:
        os.truncate(path, size)


def test_the_button_is_grey_while_dsh_does_not_answer(tab):
    with tab.route("**/api/ctxtray", lambda route: route.abort()):
        expect_grey(tab, "dsh is not answering")


def test_a_frozen_engine_and_ten_tabs_do_not_stall_the_page(shared, session, tab):
    # These askers stand for ten tabs, since dsh's own event streams stall a sixth real one.
    ask_for_ever = """sessionId => {
        window.asking = true
        const body = JSON.stringify({ action: 'view', sessionId, language: 'en' })
        const ask = async () => {
            while (window.asking) {
                await fetch('api/ctxtray', { method: 'POST', body })
                await new Promise((resolve) => setTimeout(resolve, 300))
            }
        }
        Array.from({ length: 10 }, ask)
    }"""
    engine = psutil.Process(shared.engine().pid)
    engine.suspend()
    try:
        tab.evaluate(ask_for_ever, session.id)
        expect_grey(tab, "engine is not answering")
        shared.model.script(Reply("Still at work."))
        tab.locator(DRAFT).fill("Are you there?")
        tab.locator(DRAFT).press("Enter")
        expect(tab.get_by_text("Still at work.").first).to_be_visible()
    finally:
        tab.evaluate("window.asking = false")
        with suppress(psutil.NoSuchProcess):  # on a slow machine the bridge has replaced it
            engine.resume()
    expect_phase(tab, "ready")


def test_corrupt_files_of_ours_leave_the_button_working(shared, tab):
    for path in (state_file(), state_path(shared.home)):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b'{"version": \xff')
    tab.locator(BUTTON).click()
    expect(tab.locator(RECEIPT)).to_contain_text("#2")


def test_a_reason_that_holds_html_stays_text(tab):
    markup = "<img src=x onerror=alert(1)>"
    with tab.route("**/api/ctxtray", lambda route: route.fulfill(json={"cause": markup})):
        expect_grey(tab, markup)
        assert tab.locator("[data-ctxtray] img").count() == 0


def test_an_address_with_an_unknown_session_changes_nothing(shared, tab):
    tab.goto(f"{shared.dsh.origin}/#ctxtray=%3Cb%3Enobody%ED")
    tab.locator(BUTTON).click()
    expect(tab.locator(RECEIPT)).to_contain_text("#2")
    assert rollovers(shared) == 1


def test_the_route_needs_dsh_s_login(browser, shared, session):
    with browser.new_context() as stranger:
        question = {"action": "view", "sessionId": session.id, "language": "en"}
        response = stranger.request.post(f"{shared.dsh.origin}/api/ctxtray", data=question)
        assert response.status == 401
        visitor = stranger.new_page()
        visitor.goto(f"{shared.dsh.origin}/#ctxtray={session.id}")
        expect(visitor.locator("body")).to_contain_text("printed")


def test_the_route_refuses_all_but_its_own_questions(shared, session, tab):
    good = {"action": "rollover", "sessionId": session.id, "language": "en", "windowNo": 1}
    malformed = [
        "",
        "{",
        "null",
        "[" * 1000,
        good | {"action": "handoff"},
        good | {"action": "trim"},
        good | {"sessionId": ["s1"]},
        good | {"sessionId": "\ud800"},
        good | {"windowNo": 0},
        good | {"language": "xx"},
    ]
    assert {post(tab, body).status for body in malformed} == {400}
    assert post(tab, good | {"focus": "x" * 10_000}).status == 413
    for unknown in ("nobody", "../..", "\0", "x" * 1000):
        assert post(tab, good | {"sessionId": unknown}).json()["view"]["phase"] == "grey"
    assert rollovers(shared) == 0
