"""The Usage page, by keyboard."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from ctxtray.clock import midnight, now_ms
from ctxtray.paths import config_file
from ctxtray.settings.file import save_settings
from tests.support.logs import LogWriter


@pytest.fixture
def page(reader, home):
    """Open on a priced session of today, an unpriced one of yesterday, and one of 40 days ago."""
    config_file().write_text('[prices."acme/m1"]\ninput = 1000\noutput = 0')
    for name, days_ago, model, tokens in (
        ("old", 40, "m1", 9000),
        ("odd", 1, "m2", 5000),
        ("new", 0, "m1", 2000),
    ):
        then = midnight(now_ms(), days_ago)
        writer = LogWriter(
            home, name, title=f"<b>{name}</b>", cwd=f"/{name}", clock=lambda then=then: then
        )
        writer.route(window=100_000, reserve=4000, model=model)
        writer.fill_to(tokens, bulk=50)
    page = reader.open("new").window.usage
    assert page.report is None
    reader.press("Ctrl+4")
    reader.until(lambda: page.report)
    return page


def column(page, number):
    model = page.table.model()
    return [model.index(row, number).data() for row in range(model.rowCount())]


def test_a_period_shows_its_totals_and_follows_the_prices(reader, page):
    assert (page.cost.value.text(), page.tokens.value.text()) == ("≥$2.00", "7.0k")
    assert "acme/m2" in page.omissions.text()
    assert (column(page, 0), column(page, 6)) == (["/new", "/odd"], ["≈$2.00", "–"])
    reader.press("Right")
    reader.until(lambda: page.cost.value.text() == "≥$11.00")
    assert len(page.report.days) == 41
    reader.window.apply_settings(save_settings({"prices.acme/m2": {"input": 1, "output": 0}}))
    reader.until(page.omissions.isHidden)
    assert page.cost.value.text().startswith("≈$11.0")


def test_an_unknown_figure_sorts_last_either_way_and_the_current_row_stays(reader, page):
    reader.press("Right")
    reader.until(lambda: len(column(page, 0)) == 3)
    assert column(page, 0) == ["/old", "/new", "/odd"]
    page.table.setFocus()
    reader.press("Home", "7")
    assert column(page, 0) == ["/new", "/old", "/odd"]
    assert page.table.model().headerData(6, Qt.Orientation.Horizontal).startswith("↑")
    assert page.table.currentIndex().data() == "/old"
    page.period.setCurrentIndex(1)
    reader.until(lambda: column(page, 0) == ["/new", "/odd"])


def test_the_chart_is_read_out_and_a_session_is_opened_by_keyboard(reader, page):
    reader.press("Tab", "Tab")
    assert page.chart.accessibleDescription() == "Today · ≈$2.00 · 2,001 tokens · 0% cached"
    reader.press("Left")
    assert " · – · 5,001 tokens" in page.chart.accessibleDescription()
    assert not page.chart.grab().isNull()
    reader.press("Left")
    assert page.chart.accessibleDescription().endswith("No requests")
    reader.press("Tab", "Right", "Tab", "2")
    assert column(page, 0) == ["<b>odd</b>", "<b>new</b>"]
    assert "&lt;b&gt;odd" in page.table.model().index(0, 0).data(Qt.ItemDataRole.ToolTipRole)
    reader.press("Home", "Return")
    reader.until(lambda: reader.overview and reader.overview.status.session_id == "odd")
    assert not page.isVisible()


def test_the_page_follows_the_logs_and_escape_leaves_it(reader, page, home):
    page._refresh_timer.setInterval(0)
    LogWriter(home, "newer").fill_to(1000, bulk=50)
    reader.until(lambda: page.cost.value.text() == "≥$3.00")
    reader.press("Esc")
    assert (page.isVisible(), QApplication.focusWidget()) == (False, reader.view)


def test_a_home_with_no_requests_says_so(reader):
    reader.open(wait=False).window.show_usage()
    reader.until(
        lambda: (
            reader.window.usage.empty_state.title.text() == "No requests were made in this time."
        )
    )
