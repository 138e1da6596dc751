import pytest

from ctxtray.commands.inbox import Inbox, receipt_for
from ctxtray.connection.install import connect
from ctxtray.ui.viewer.diagnosis_tab import Share
from ctxtray.ui.viewer.page import DIAGNOSIS_TAB


@pytest.mark.parametrize(("reads", "prescribed"), [(7, True), (2, False)])
def test_outdated_reads_are_named_and_can_be_trimmed_by_keyboard(
    reader, home, log, reads, prescribed
):
    connect(home)
    for _time in range(reads):
        log.tool("read", {"file_path": "core.py"}, "x = 1\n" * 3000)
    tab = reader.open().page.diagnosis
    inbox = Inbox(home)
    reader.open_diagnosis()
    assert tab.heaviest.bars[0].share.name == f"{reads} reads of core.py"
    assert f"{reads - 1} older read" in tab.outdated.text()
    assert (tab.action_button.isVisible(), tab.trim.isVisible()) == (prescribed, not prescribed)
    button, outcome = (
        (tab.action_button, tab.outcome) if prescribed else (tab.trim, tab.trim_outcome)
    )
    for _stop in range(1 if prescribed else len(tab.heaviest.bars) + 1):
        reader.press("Tab")
    assert button.hasFocus()
    reader.press("Space")
    reader.until(outcome.text)
    (command,) = inbox.pending()
    assert (command.action, button.isEnabled()) == ("trim", False)
    inbox.answer(receipt_for(command, "done", "Trimmed them."))
    reader.until(lambda: "Trimmed them." in outcome.text())


def test_the_tab_says_that_it_is_reading_until_the_diagnosis_comes(reader, log):
    log.user("Hello")
    tab = reader.open().page.diagnosis
    reader.page.tabs.setCurrentIndex(DIAGNOSIS_TAB)
    assert tab.empty_state.isVisible()
    assert tab.empty_state.title.text() == "Reading the log…"
    reader.until(tab.advice.isVisible)
    assert not tab.empty_state.isVisible()


def test_tab_reaches_a_bar_as_soon_as_it_is_added(reader, log):
    log.user("Hello")
    shares = reader.open().page.diagnosis.heaviest
    reader.open_diagnosis()
    shares.show_shares([Share("tool", "read", 10, seq=1)] * 20, whole=200)
    shares.bars[-2].setFocus()
    reader.press("Tab")
    assert shares.bars[-1].hasFocus()


def test_the_sidebar_sizes_windows_as_the_gauge_does(reader, log):
    log.fill_to(25_000)
    log.compact()
    log.fill_to(9000)
    overview = reader.open().overview
    assert [window.tokens for window in overview.windows] == [25_000, overview.status.likely_tokens]


def test_what_a_window_costs_before_any_work_is_shown(reader, log):
    tools = [{"name": "mcp__mail__list"}, {"name": "mcp__mail__send", "description": "x" * 4000}]
    config = {"provider": "acme", "model": "m1"}
    log.event("request/header", {"header": {"config": config, "tools": tools}})
    log.user("Hello")
    tab = reader.open().page.diagnosis
    reader.open_diagnosis()
    server, system = (bar.share for bar in tab.startup.bars)
    assert server.name.startswith("MCP server mail · 2 tools, largest: mcp__mail__send (1,0")
    assert system.name == "System prompt"
