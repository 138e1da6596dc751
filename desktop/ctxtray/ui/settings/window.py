"""The window: a list of pages, and a banner while the file has faults."""

from functools import partial

from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QCloseEvent, QDesktopServices, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QHBoxLayout,
    QListWidget,
    QScrollArea,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from ctxtray.i18n import _, set_language
from ctxtray.paths import config_file
from ctxtray.rules.status import Status
from ctxtray.settings import Settings
from ctxtray.settings.file import repair_settings
from ctxtray.settings.schema import COMMON_GROUPS, GROUPS
from ctxtray.settings.spec import Spec, specs
from ctxtray.text import inert
from ctxtray.ui.common.application import translate_qt
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.layout import (
    STRETCH,
    column,
    padded,
    row,
    set_text_or_hide,
    widget_with_layout,
)
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, button, card, tooltip_text
from ctxtray.ui.settings.fields import ChecksRow, ChoiceRow, SettingRow, SwitchRow, TextRow
from ctxtray.ui.settings.figures import token_figures
from ctxtray.ui.settings.importing import ImportRow
from ctxtray.ui.settings.lists import FoldersRow, TableRow
from ctxtray.ui.settings.prices import ListPricesRow, PricesRow
from ctxtray.ui.settings.privacy import TermsRow, masking_row
from ctxtray.ui.settings.store import SettingsStore
from ctxtray.ui.settings.system_rows import LoginRow, TokenizerRow
from ctxtray.ui.settings.widgets import FormRow, chain_tabs, empty, quiet_button, rows_card

_MOST_FAULTS_SHOWN = 4


class SettingsWindow(QWidget):
    """Edits config.toml. It is made again when the language changes."""

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(110 * GRID, 72 * GRID)
        self.setMinimumSize(84 * GRID, 50 * GRID)
        self._store = SettingsStore(self)
        self._language: str | None = None
        self._content: _Content | None = None
        self._frame = column()
        self.setLayout(self._frame)
        self._store.changed.connect(self._follow_language)
        for keys in (QKeySequence(Qt.Key.Key_Escape), QKeySequence("Ctrl+W")):
            QShortcut(keys, self, self.close)
        self._follow_language()

    def show_figures(self, status: Status | None, settings: Settings) -> None:
        """Put beside each threshold what it comes to for this session's model."""
        figures = token_figures(status, settings) if status else {}
        for each in self.findChildren(SettingRow):
            set_text_or_hide(each.figure, figures.get(each.spec.key, ""))

    def closeEvent(self, event: QCloseEvent) -> None:
        focused = self.focusWidget()
        if focused:
            focused.clearFocus()  # which saves what was typed

    def _follow_language(self) -> None:
        """Build the pages, at first and whenever the file names another language."""
        broken = self._store.unreadable or "language" in self._store.problems
        language = None if broken else self._store.value("language")
        if self._content and (broken or language == self._language):
            return
        if not broken:
            set_language(language)
        translate_qt()
        page = self._content.pages.currentRow() if self._content else 0
        empty(self._frame)
        self._language = language
        self._content = _Content(self._store, page)
        self._frame.addWidget(self._content)
        self._content.pages.setFocus()
        self.setWindowTitle(_("Context Tray settings"))


class _Content(QWidget):
    """All that holds words, so that it can be made again in another language."""

    def __init__(self, store: SettingsStore, page: int) -> None:
        super().__init__()
        self._store = store
        self.pages = QListWidget()
        self.pages.setObjectName("pages")
        self.pages.ensurePolished()  # or the rows are placed before they have their padding
        self.pages.setAccessibleName(_("Pages"))
        self.pages.setFixedWidth(22 * GRID)
        self._saved = Label("", "caption", "good")
        self._saved.setIndent(GRID)
        self._fade = QTimer(self, singleShot=True, interval=2000)
        self._fade.timeout.connect(self._saved.clear)
        self._banner = card("danger")
        self._faults = QVBoxLayout(self._banner)
        self._faults.setContentsMargins(2 * GRID, 12, 2 * GRID, 12)
        self._shown_faults: dict[str, str] | None = None
        stack = QStackedWidget()
        for group in COMMON_GROUPS:
            self.pages.addItem(_(GROUPS[group]))
            stack.addWidget(_page(_(GROUPS[group]), _cards(group, store)))
        self.pages.addItem(_("Advanced"))
        stack.addWidget(_page(_("Advanced"), _advanced_sections(store)))
        self.pages.currentRowChanged.connect(stack.setCurrentIndex)
        self.pages.setCurrentRow(page)
        self._lay_out(stack)
        store.changed.connect(self._show_faults)
        store.saved.connect(self._show_saved)
        self._show_faults()

    def _lay_out(self, stack: QStackedWidget) -> None:
        opener = button(_("Open config.toml"), self._open_file, "quiet")
        opener.setToolTip(tooltip_text(str(config_file())))
        side = QVBoxLayout()
        side.setContentsMargins(2 * GRID, 2 * GRID, 0, 2 * GRID)
        side.addWidget(self.pages, 1)
        side.addWidget(self._saved)
        side.addWidget(opener, 0, Qt.AlignmentFlag.AlignLeft)
        self._banner_place = widget_with_layout(row(self._banner))
        self._banner_place.setContentsMargins(3 * GRID, 2 * GRID, 3 * GRID, 0)
        main = QVBoxLayout()
        main.addWidget(self._banner_place)
        main.addWidget(stack, 1)
        whole = QHBoxLayout(self)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.addLayout(side)
        whole.addLayout(main, 1)
        # The chain is a ring, so Tab goes from the list of pages straight into the page,
        # and to the file last.
        QWidget.setTabOrder(opener, self.pages)

    def _show_saved(self) -> None:
        self._saved.setText(_("✓ Saved"))
        self._fade.start()

    def _show_faults(self) -> None:
        """List the file's faults in the banner, each with a button that deals with it."""
        faults = {"": self._store.unreadable} if self._store.unreadable else self._store.problems
        self._banner_place.setVisible(bool(faults))
        if faults == self._shown_faults:
            return
        self._shown_faults = faults
        empty(self._faults)
        heading = _("Changes take effect once config.toml is mended")
        self._faults.addWidget(Label(heading, "heading", wrap=True))
        for key, fault in list(faults.items())[:_MOST_FAULTS_SHOWN]:
            cause = Label(inert(fault), "caption", wrap=True)
            if self._store.unreadable:
                remedy = button(_("Open"), self._open_file)
            else:
                remove = partial(self._store.save, {key: None}, self._add_fault)
                remedy = quiet_button(_("Remove"), _("Remove {name}").format(name=key), remove)
            entry = row(cause, remedy)
            entry.setStretch(0, 1)
            self._faults.addWidget(widget_with_layout(entry))

    def _add_fault(self, cause: str) -> None:
        self._faults.addWidget(Label(inert(cause), "caption", "danger", wrap=True))
        self._banner_place.show()

    def _open_file(self) -> None:
        def create_if_missing() -> None:
            if not config_file().exists():
                repair_settings({"formatVersion": specs()["formatVersion"].default})

        url = QUrl.fromLocalFile(config_file())
        run_in_background(
            self, create_if_missing, lambda _none: QDesktopServices.openUrl(url), self._add_fault
        )


def _advanced_sections(store: SettingsStore) -> list[QWidget]:
    """Return the heading and the cards of each group that has no page of its own."""
    parts: list[QWidget] = []
    for group, title in GROUPS.items():
        if group not in COMMON_GROUPS:
            parts += [Label(_(title), "heading"), *_cards(group, store)]
    return parts


def _cards(group: str, store: SettingsStore) -> list[QWidget]:
    return [rows_card(rows) for rows in _rows_by_card(group, store)]


def _rows_by_card(group: str, store: SettingsStore) -> list[list[FormRow]]:
    """Return the rows of one group, in a list for each card."""
    rows: list[FormRow] = [_row(spec, store) for spec in specs().values() if spec.group == group]
    match group:
        case "general":
            by_key = {each.objectName(): each for each in rows}
            rollover = [by_key.pop("auto"), by_key.pop("thresholdRatio")]
            desktop = [LoginRow(), by_key.pop("language")]
            return [rollover, list(by_key.values()), desktop]
        case "models":
            return [rows, [TokenizerRow()]]
        case "prices":
            return [rows, [ListPricesRow(store)]]
        case "privacy":
            return [[masking_row(), TermsRow()]]
        case "import":
            return [[ImportRow(store)], rows]
    return [rows]


def _row(spec: Spec, store: SettingsStore) -> FormRow:
    """Return the kind of row that suits the setting, showing its value."""
    kind: type[SettingRow]
    if spec.choices:
        kind = ChecksRow if spec.shape == "list" else ChoiceRow
    elif spec.shape == "table":
        kind = PricesRow if spec.key == "prices" else TableRow
    elif spec.shape == "list" and spec.holds == "folder":
        kind = FoldersRow
    elif spec.is_switch:
        kind = SwitchRow
    else:
        kind = TextRow
    made = kind(spec, store)
    made.refresh()
    return made


def _page(title: str, parts: list[QWidget]) -> QScrollArea:
    layout = column(Label(title, "title"), *parts, STRETCH, gap=2 * GRID)
    body = widget_with_layout(padded(layout, 3 * GRID, 22, 3 * GRID, 3 * GRID))
    chain_tabs(body)
    page = QScrollArea(widgetResizable=True)
    page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    page.setWidget(body)
    return page
