import pytest

from tests.support.dsh_page import PAGE, engine_with_page, opened_addresses
from tests.support.running_tray import QUIET, ask_approval, offscreen

pytestmark = offscreen


@pytest.fixture
def opened(monkeypatch):
    return opened_addresses(monkeypatch)


@pytest.fixture
def log(bench):
    bench.start()
    return bench.session("importer", QUIET)


def test_the_panel_and_the_menu_open_their_session(bench, log, opened):
    with engine_with_page(bench.home, PAGE, "importer"):
        bench.click(bench.tray.panel, "Open in dsh")
        bench.action("Open in dsh").trigger()
    assert opened == [f"{PAGE}#ctxtray=importer"] * 2


@pytest.mark.parametrize("cause", [ask_approval, lambda log: log.refuse("Insufficient Balance")])
def test_a_toast_leads_to_its_session_and_goes(bench, log, opened, cause):
    with engine_with_page(bench.home, PAGE, "importer"):
        cause(log)
        bench.until(bench.toasts)
        bench.click(bench.toasts()[0], "Open in dsh")
        assert (opened, bench.toasts()) == ([f"{PAGE}#ctxtray=importer"], [])


def test_with_dsh_stopped_the_panel_says_what_to_do(bench, log, opened):
    bench.click(bench.tray.panel, "Open in dsh")
    bench.until(lambda: bench.says("Start it with `dsh web`."))
    assert opened == []


def test_a_long_remedy_is_not_cut_short_beside_it(bench, log):
    log.refuse("request (30412 tokens) exceeds the available context size (30000 tokens)")
    bench.until(bench.toasts)
    remedy = bench.button(bench.toasts()[0], "Set the window to 30,000 tokens")
    assert remedy.width() >= remedy.sizeHint().width()
    assert bench.button(bench.toasts()[0], "Open in dsh")
