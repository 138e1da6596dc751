"""The rows of the Prices page: the user's own prices, and the built-in list prices."""

import unicodedata
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from ctxtray.i18n import N_, _
from ctxtray.rules.usage.prices import LIST_PRICES_DATE, list_prices
from ctxtray.settings.spec import Spec, item_as_text, plain
from ctxtray.ui.common.layout import clear_layout, column, row, widget_with_layout
from ctxtray.ui.common.theme import GRID, TextRole, Tone
from ctxtray.ui.common.widgets import ElidedLabel, Label
from ctxtray.ui.settings.lists import Cell, TableRow
from ctxtray.ui.settings.store import SettingsStore
from ctxtray.ui.settings.widgets import FormRow, text_field

_COLUMNS = {
    "input": N_("Input"),
    "cacheRead": N_("Cache read"),
    "cacheWrite": N_("Cache write"),
    "output": N_("Output"),
}


class _PriceCell:
    """The four fields of one model's price. Empty fields are left out of the saved value."""

    def __init__(self, name: str, width: int) -> None:
        self.fields = [text_field(f"{name}: {_(title)}", short=True) for title in _COLUMNS.values()]
        for line_edit in self.fields:
            line_edit.setFixedWidth(width)

    def read(self) -> Any:
        price = {}
        for key, line_edit in zip(_COLUMNS, self.fields, strict=True):
            if line_edit.text().strip():
                price[key] = _parse_amount(line_edit.text())
        return price or None

    def texts(self, value: Any) -> list[str]:
        return _amount_texts(value)


class PricesRow(TableRow):
    """The `prices` table, with a column for each kind of token."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(spec, store)
        headings = _heading_line(self)
        headings.setContentsMargins(0, 0, self.add_button.width() + GRID, 0)
        self.below.insertWidget(0, headings)

    def make_cell(self, name: str) -> Cell:
        return _PriceCell(name, _column_width(self))


class ListPricesRow(FormRow):
    """DeepSeek's prices in the chosen currency, to read only."""

    def __init__(self, store: SettingsStore) -> None:
        about = _("As published on {date}, for peak hours. At other hours they are halved.")
        super().__init__(_("DeepSeek's list prices"), about.format(date=LIST_PRICES_DATE))
        self._store = store
        self._currency = ""
        self._lines = column()
        self.below.addLayout(self._lines)
        store.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        currency = str(self._store.value("currency"))
        if currency == self._currency:
            return
        self._currency = currency
        clear_layout(self._lines)
        by_model = {
            key.partition("/")[2]: price  # the key is "provider/model"
            for key, price in list_prices(currency).items()
        }
        if not by_model:
            self._lines.addWidget(Label(_("There are none in this currency."), tone="muted"))
            return
        self._lines.addWidget(_heading_line(self))
        for model, price in by_model.items():
            amounts = [text or "–" for text in _amount_texts(plain(price))]
            self._lines.addWidget(_price_line(self, model, amounts))


def _parse_amount(text: str) -> Any:
    """Return the number that is typed. Anything else stays text, for validation to refuse."""
    try:
        return plain(float(unicodedata.normalize("NFKC", text)))
    except ValueError:
        return text.strip()


def _amount_texts(price: Any) -> list[str]:
    """Return a price's text for each column."""
    return [_amount_text(price.get(key)) if isinstance(price, dict) else "" for key in _COLUMNS]


def _amount_text(amount: Any) -> str:
    """Format an amount with no thousands separator.

    `_parse_amount` refuses one, since someone who types "1,875" may well mean 1.875.
    """
    text = item_as_text(amount)
    return text.replace(",", "") if isinstance(amount, int | float) else text


def _heading_line(owner: QWidget) -> QWidget:
    titles = [_(title) for title in _COLUMNS.values()]
    return _price_line(owner, name="", cells=titles, role="caption", tone="muted")


def _price_line(
    owner: QWidget, name: str, cells: list[str], role: TextRole = "body", tone: Tone = "text"
) -> QWidget:
    """Return one read-only line of a price table: a name, and a label for each column."""
    labels = [Label(text, role, tone) for text in cells]
    for label in labels:
        label.setFixedWidth(_column_width(owner))
        label.setAlignment(Qt.AlignmentFlag.AlignRight)
    name_label = ElidedLabel(name)
    return widget_with_layout(row(name_label, *labels, wide=name_label))


def _column_width(owner: QWidget) -> int:
    longest_texts = ("00.00000", _(_COLUMNS["cacheWrite"]))
    return max(owner.fontMetrics().horizontalAdvance(text) for text in longest_texts)
