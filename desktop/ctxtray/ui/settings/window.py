"""The settings window, which edits config.toml.

Its pages are generated from the declarations in `settings.schema`, with one row for each setting. A
banner above the pages lists any errors in the file.
"""

from functools import partial

from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QCloseEvent, QDesktopServices, QKeySequence, QShortcut
from PySide6.QtWidgets import QListWidget, QScrollArea, QStackedWidget, QVBoxLayout, QWidget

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
    clear_layout,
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
from ctxtray.ui.settings.privacy import TermsRow
from ctxtray.ui.settings.store import SettingsStore
from ctxtray.ui.settings.system_rows import LoginRow, TokenizerRow
from ctxtray.ui.settings.widgets import FormRow, quiet_button, rows_card, set_tab_order

_MOST_PROBLEMS_SHOWN = 4
_SAVED_SHOWN_MS = 2000


class SettingsWindow(QWidget):
    """The top-level window. Its content is rebuilt when the language changes."""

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
        self._store.changed.connect(self._rebuild_for_language)
        for keys in (QKeySequence(Qt.Key.Key_Escape), QKeySequence("Ctrl+W")):
            QShortcut(keys, self, self.close)
        self._rebuild_for_language()

    def show_figures(self, status: Status | None, settings: Settings) -> None:
        """Show under each threshold how many tokens it means for this session's model."""
        figures = token_figures(status, settings) if status else {}
        for each in self.findChildren(SettingRow):
            set_text_or_hide(each.figure, figures.get(each.spec.key, ""))

    def closeEvent(self, event: QCloseEvent) -> None:
        focused = self.focusWidget()
        if focused:
            focused.clearFocus()  # losing the focus makes a field save its text

    def _rebuild_for_language(self) -> None:
        """Build the pages, at first and whenever the file names another language."""
        is_valid = not self._store.unreadable and "language" not in self._store.problems
        language = self._store.value("language") if is_valid else self._language
        if self._content and language == self._language:
            return
        if is_valid:
            set_language(language)
        translate_qt()
        page = self._content.pages.currentRow() if self._content else 0
        clear_layout(self._frame)
        self._language = language
        self._content = _Content(self._store, page)
        self._frame.addWidget(self._content)
        self._content.pages.setFocus()
        self.setWindowTitle(_("Context Tray settings"))


class _Content(QWidget):
    """Everything inside the window: the list of pages, the pages and the error banner."""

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
        self._saved_timer = QTimer(self, singleShot=True, interval=_SAVED_SHOWN_MS)
        self._saved_timer.timeout.connect(self._saved.clear)

        self._banner = card("danger")
        self._banner_layout = QVBoxLayout(self._banner)
        padded(self._banner_layout, left=2 * GRID, top=12, right=2 * GRID, bottom=12)
        self._shown_problems: dict[str, str] | None = None

        stack = self._build_pages()
        self.pages.currentRowChanged.connect(stack.setCurrentIndex)
        self.pages.setCurrentRow(page)
        self._lay_out(stack)
        store.changed.connect(self._show_problems)
        store.saved.connect(self._show_saved)
        self._show_problems()

    def _build_pages(self) -> QStackedWidget:
        """Build a page for each common group of settings, and one Advanced page for the rest."""
        stack = QStackedWidget()
        for group in COMMON_GROUPS:
            cards = map(rows_card, _rows_by_card(group, self._store))
            self.pages.addItem(_(GROUPS[group]))
            stack.addWidget(_page(_(GROUPS[group]), [*cards]))

        advanced: list[QWidget] = []
        for group, title in GROUPS.items():
            if group not in COMMON_GROUPS:
                advanced.append(Label(_(title), "heading"))
                advanced += map(rows_card, _rows_by_card(group, self._store))
        self.pages.addItem(_("Advanced"))
        stack.addWidget(_page(_("Advanced"), advanced))
        return stack

    def _lay_out(self, stack: QStackedWidget) -> None:
        open_button = button(_("Open config.toml"), self._open_file, "quiet")
        open_button.setToolTip(tooltip_text(str(config_file())))
        side = column(self.pages, self._saved, open_button, gap=0)
        side.setStretchFactor(self.pages, 1)
        side.setAlignment(open_button, Qt.AlignmentFlag.AlignLeft)
        padded(side, left=2 * GRID, top=2 * GRID, bottom=2 * GRID)

        banner = padded(row(self._banner), left=3 * GRID, top=2 * GRID, right=3 * GRID)
        self._banner_holder = widget_with_layout(banner)
        main = column(self._banner_holder, stack, gap=0)
        main.setStretchFactor(stack, 1)

        whole = row(side, main, gap=0)
        whole.setStretchFactor(side, 0)
        self.setLayout(whole)
        # The tab order wraps around, so this makes the button last. Tab then goes from the list of
        # pages straight into the page.
        QWidget.setTabOrder(open_button, self.pages)

    def _show_saved(self) -> None:
        self._saved.setText(_("✓ Saved"))
        self._saved_timer.start()

    def _show_problems(self) -> None:
        """List the file's errors in the banner, each with a button that helps to fix it."""
        problems = {"": self._store.unreadable} if self._store.unreadable else self._store.problems
        self._banner_holder.setVisible(bool(problems))
        if problems == self._shown_problems:
            return
        self._shown_problems = problems
        clear_layout(self._banner_layout)
        heading = _("Changes take effect once config.toml is mended")
        self._banner_layout.addWidget(Label(heading, "heading", wrap=True))
        for key, problem in list(problems.items())[:_MOST_PROBLEMS_SHOWN]:
            cause = Label(inert(problem), "caption", wrap=True)
            if self._store.unreadable:
                remedy = button(_("Open"), self._open_file)
            else:
                remove = partial(self._store.save, {key: None}, self._add_to_banner)
                remedy = quiet_button(_("Remove"), _("Remove {name}").format(name=key), remove)
            self._banner_layout.addWidget(widget_with_layout(row(cause, remedy, wide=cause)))

    def _add_to_banner(self, cause: str) -> None:
        self._banner_layout.addWidget(Label(inert(cause), "caption", "danger", wrap=True))
        self._banner_holder.show()

    def _open_file(self) -> None:
        """Open config.toml in the user's editor, creating it first if necessary."""

        def create_if_missing() -> None:
            if not config_file().exists():
                repair_settings({"formatVersion": specs()["formatVersion"].default})

        url = QUrl.fromLocalFile(config_file())
        run_in_background(
            self,
            create_if_missing,
            lambda _none: QDesktopServices.openUrl(url),
            self._add_to_banner,
        )


def _rows_by_card(group: str, store: SettingsStore) -> list[list[FormRow]]:
    """Return the rows for one group of settings, split into the cards that they are shown in."""
    rows: list[FormRow] = [
        _setting_row(spec, store) for spec in specs().values() if spec.group == group
    ]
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
            always_masked = _(
                "In the message that opens a new window: phone numbers, e-mail addresses, ID "
                "numbers, company names and API keys. The archive itself stays word for word, and "
                "the model can search it."
            )
            return [[FormRow(_("Always masked"), always_masked), TermsRow()]]
        case "import":
            return [[ImportRow(store)], rows]
    return [rows]


def _setting_row(spec: Spec, store: SettingsStore) -> FormRow:
    """Return the kind of row that suits the setting, showing its value."""
    row_class: type[SettingRow]
    if spec.choices:
        row_class = ChecksRow if spec.shape == "list" else ChoiceRow
    elif spec.shape == "table":
        row_class = PricesRow if spec.key == "prices" else TableRow
    elif spec.shape == "list" and spec.holds == "folder":
        row_class = FoldersRow
    elif spec.is_switch:
        row_class = SwitchRow
    else:
        row_class = TextRow
    setting_row = row_class(spec, store)
    setting_row.refresh()
    return setting_row


def _page(title: str, parts: list[QWidget]) -> QScrollArea:
    layout = column(Label(title, "title"), *parts, STRETCH, gap=2 * GRID)
    padded(layout, left=3 * GRID, top=22, right=3 * GRID, bottom=3 * GRID)
    body = widget_with_layout(layout)
    set_tab_order(body)
    page = QScrollArea(widgetResizable=True)
    page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    page.setWidget(body)
    return page
