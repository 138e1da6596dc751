"""What the engine tells dsh's page to show, and what it does on a click there."""

import msgspec
import pytest

from ctxtray.archive.catalog import pick
from ctxtray.engine.protocol import PageQuestion
from ctxtray.live.status import read_status
from ctxtray.live.tray_state import TrayState, marked_as_running, save_state
from ctxtray.rules.wording import status as words
from ctxtray.settings.file import load_settings, save_settings
from tests.support.harness import wait_for


@pytest.fixture
def ask(rig):
    def answer(action="view", session_id="s1", language="en", **fields):
        question = PageQuestion(session_id=session_id, language=language, action=action, **fields)
        return rig.engine.answer(question)

    return answer


def fill_to_yellow(session):
    save_settings({"remindAt": 50})
    session.assistant("The ledger is long.", prompt=60_000)


def test_the_page_gets_the_tray_s_figures_and_no_conversation(rig, session, ask):
    fill_to_yellow(session)
    session.event("session/title", {"title": "The ledger"})
    view = ask()
    status = read_status(pick([rig.home], "s1"), load_settings())
    assert (view.phase, view.percent, view.band) == ("ready", status.gauge_pct, "remind")
    assert words.usage(status) in view.reading
    assert b"ledger" not in msgspec.json.encode(view)


def test_an_unknown_size_is_not_zero(rig, ask):
    rig.session()
    assert (ask().phase, ask().percent) == ("grey", None)


def test_the_page_s_language_is_not_the_engine_s(session, ask):
    assert (ask(language="zh").title, ask().title) == ("换窗", "Roll over")


def test_two_tabs_that_click_at_once_send_one_command(rig, session, ask):
    assert ask("rollover", window_no=1).receipt.action == "cancel"
    ask("rollover", window_no=1)
    assert len(rig.inbox.pending()) == 1
    session.idle()
    assert (ask().phase, ask().receipt.tone, ask().window_no) == ("done", "done", 2)


def test_a_click_on_a_window_that_has_ended_is_refused(rig, session, ask):
    session.send()
    session.idle()
    session.tool("read", {"file_path": "more.txt"}, "another row\n" * 3000, prompt=1000)
    session.assistant("Read it too.", prompt=12_000)
    view = ask("rollover", window_no=1)
    assert (view.receipt.tone, view.window_no, rig.inbox.pending()) == ("failed", 2, [])


def test_a_click_that_the_page_has_given_up_on_sends_nothing(rig, session, ask):
    assert ask("rollover", window_no=1, expires_at=1) is None
    assert rig.inbox.pending() == []


def test_the_page_cancels_only_a_rollover(rig, session, ask):
    session.send("handoff")
    assert ask("cancel").receipt.action is None
    assert len(rig.inbox.pending()) == 1


def test_what_the_page_has_told_is_not_told_again_after_a_restart(rig, session, ask):
    fill_to_yellow(session)
    told = ask().notice
    rig.restart()
    assert ask().notice.id == told.id


def test_there_is_no_notice_while_a_tray_runs(session, ask):
    fill_to_yellow(session)
    with marked_as_running():
        assert ask().notice is None


def test_a_muted_session_gets_no_notice(session, ask):
    fill_to_yellow(session)
    save_state(TrayState(muted=(str(session.path.parent),)))
    assert ask().notice is None


def test_switching_the_setting_removes_and_restores_the_part(rig):
    save_settings({"pageButton": False})
    rig.wake()
    wait_for(lambda: not any(rig.home.shared.glob("page-*")))
    save_settings({"pageButton": True})
    rig.wake()
    wait_for(lambda: any(rig.home.shared.glob("page-????????????")))
