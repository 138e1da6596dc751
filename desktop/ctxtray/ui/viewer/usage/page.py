"""The Usage page, which shows the tokens and the estimated cost of all sessions over a period.

It has three totals, a chart by day, and a table by project, session, model or day. A worker process
computes them all at once, as a `UsageReport`.
"""

from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QStackedWidget, QTabBar

from ctxtray.archive.usage import Grouping
from ctxtray.i18n import _, ngettext
from ctxtray.paths import DshHome
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording import usage as usage_words
from ctxtray.settings import Settings
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import short_count
from ctxtray.ui.common.layout import (
    STRETCH,
    column,
    padded,
    row,
    set_text_or_hide,
    widget_with_layout,
    wrappable,
)
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, rule
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.usage.chart import DayChart
from ctxtray.ui.viewer.usage.table import UsageTable
from ctxtray.ui.viewer.widgets import EmptyState, with_accessible_name
from ctxtray.viewer_backend.usage import UsageReport, usage_report

_PERIODS = (7, 30, None)  # in days; None is all time
_FIRST_PERIOD = 30
_GROUPINGS: tuple[Grouping, ...] = ("project", "session", "model", "day")
_COST_TAB = 0
_TOKENS_TAB = 1
_REFRESH_MS = 10_000
_WORKER_IDLE_SECONDS = 30


class UsagePage(QFrame):
    """Shows the usage report. The report is loaded and refreshed only while the page is visible."""

    session_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("page")
        self.report: UsageReport | None = None
        self._homes: list[DshHome] = []
        self._settings = Settings()
        self._worker = Worker(self, _WORKER_IDLE_SECONDS)
        self._refresh_timer = QTimer(self, singleShot=True, interval=_REFRESH_MS)
        names = (
            ngettext("{count} day", "{count} days", days).format(count=days)
            for days in _PERIODS
            if days
        )
        self.period = _tabs(_("Period"), *names, _("All time"))
        self.period.setCurrentIndex(_PERIODS.index(_FIRST_PERIOD))
        self.cost = _Figure(_("Estimated cost"))
        self.tokens = _Figure(_("Tokens"))
        self.cache_hits = _Figure(_("Cache hits"))
        self.omissions = Label(role="caption", tone="accent", wrap=True)
        """Says why the cost may be wrong, such as a model with no price."""
        self.measure = _tabs(_("Chart of"), _("Cost"), _("Tokens"))
        """Chooses what the chart shows."""
        self.chart = DayChart()
        self.grouping = _tabs(_("Table by"), *(usage_words.groupings()[by] for by in _GROUPINGS))
        self.table = UsageTable()
        self.empty_state = EmptyState()
        self._body = QStackedWidget()
        self._lay_out()
        self.setFocusProxy(self.period)
        self._refresh_timer.timeout.connect(self._read)
        self.period.currentChanged.connect(self._read)
        self.measure.currentChanged.connect(self._show_chart)
        self.grouping.currentChanged.connect(self._show_table)
        self.table.session_chosen.connect(self._choose_session)
        self._show_message(_("Reading the sessions…"))

    def set_sources(self, homes: list[DshHome], settings: Settings) -> None:
        """Set the dsh homes to report on, and the settings that hold the prices."""
        self._homes = homes
        self._settings = settings
        self._read()

    def logs_changed(self) -> None:
        """Schedule a refresh. It is delayed because a working agent writes constantly."""
        if self.isVisible() and not self._refresh_timer.isActive():
            self._refresh_timer.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._read()

    def _lay_out(self) -> None:
        figures = row(self.cost, self.tokens, self.cache_hits, gap=12)
        plot = padded(column(self.chart), 0, GRID, 0, 0)
        chart = column(row(self.measure, STRETCH), rule(), plot, gap=0)
        table = column(row(self.grouping, STRETCH), rule(), self.table, gap=0)
        footnote = ElidedLabel(usage_words.estimate_note(), "caption", "muted")
        parts = column(figures, self.omissions, chart, table, footnote)
        parts.setStretchFactor(chart, 2)
        parts.setStretchFactor(table, 3)
        self._report_page = widget_with_layout(parts)
        self._body.addWidget(self.empty_state)
        self._body.addWidget(self._report_page)

        heading = row(Label(_("Usage"), "title"), STRETCH, self.period)
        sheet = widget_with_layout(column(heading, self._body, gap=12))
        sheet.setMaximumWidth(132 * GRID)
        centred = row(STRETCH, sheet, STRETCH, gap=0, wide=sheet)
        padded(centred, left=3 * GRID, top=12, right=3 * GRID, bottom=12)
        self.setLayout(centred)

    def _read(self) -> None:
        self._refresh_timer.stop()
        if self.isVisible():
            days = _PERIODS[self.period.currentIndex()]
            job = partial(usage_report, self._homes, self._settings, days)
            failed = partial(self._show_message, _("Usage cannot be read"))
            self._worker.ask(self, job, self._show, failed)

    def _show_message(self, title: str, detail: str = "") -> None:
        self.empty_state.show_message(title, detail)
        self._body.setCurrentWidget(self.empty_state)

    def _show(self, report: UsageReport) -> None:
        is_first = self.report is None
        self.report = report
        total = report.total
        if not report.tables["day"]:
            self._show_message(_("No requests were made in this time."))
            return
        self.cost.show_value(usage_words.cost(total))
        self.tokens.show_value(short_count(total.tokens) if total.tokens else words.UNKNOWN)
        self.cache_hits.show_value(usage_words.cache_rate(total))
        set_text_or_hide(self.omissions, wrappable("\n".join(usage_words.omissions(total))))
        self.measure.setTabEnabled(_COST_TAB, total.cost is not None)
        if is_first and total.unpriced_models:  # a chart of costs would leave those out
            self.measure.setCurrentIndex(_TOKENS_TAB)
        self._show_chart()
        self._show_table()
        self._body.setCurrentWidget(self._report_page)

    def _show_chart(self) -> None:
        if self.report:
            shows_cost = self.measure.currentIndex() == _COST_TAB
            currency = self.report.total.currency if shows_cost else None
            self.chart.show_days(self.report.days, currency)

    def _show_table(self) -> None:
        if self.report:
            by = _GROUPINGS[self.grouping.currentIndex()]
            self.table.show_rows(by, self.report.tables[by])

    def _choose_session(self, key: str) -> None:
        if self.report and key in self.report.refs:
            self.session_chosen.emit(self.report.refs[key])


class _Figure(QFrame):
    """A card that shows one large number under its name."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setProperty("card", "plain")
        self._name = name
        self.value = ElidedLabel(role="display")
        lines = column(ElidedLabel(name, "caption", "muted"), self.value, gap=2)
        self.setLayout(padded(lines, 14, 10, GRID, 10))

    def show_value(self, text: str) -> None:
        self.value.setText(text)
        self.setAccessibleName(f"{self._name} {text}")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.value.setFont(theme.font("display" if self.width() > 24 * GRID else "title"))


def _tabs(name: str, *labels: str) -> QTabBar:
    bar = with_accessible_name(QTabBar(expanding=False, usesScrollButtons=False), name)
    for label in labels:
        bar.addTab(label)
    return bar
