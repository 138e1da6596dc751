"""The settings row for private terms, which are names that the user wants masked.

They are stored in the system keyring. That may ask for a password, so it is only opened when the
user shows, adds or removes a term.
"""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QListWidget

from ctxtray.i18n import _
from ctxtray.system.private_terms import change_terms, describe_count, list_terms, marker
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.layout import row
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, button
from ctxtray.ui.settings.widgets import FormRow, text_field


class TermsRow(FormRow):
    """The private terms, which stay hidden until they are asked for."""

    def __init__(self) -> None:
        description = _(
            "Customers and code names to mask too. "
            "They live in the system keyring, never in a file."
        )
        super().__init__(_("Private terms"), description)
        self._busy = False
        self._revealed = False

        self._entry = text_field(_("New private term"), _("A name or a phrase"))
        self._entry.returnPressed.connect(self._add)
        self._count = Label("", tone="muted", wrap=True)
        self._reveal = button(_("Show"), self._toggle, "quiet")
        self._remove = button(_("Remove"), self._remove_selected, "quiet")

        self._list = QListWidget()
        self._list.setObjectName("terms")
        self._list.setFixedHeight(22 * GRID)
        self._list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self._list.itemSelectionChanged.connect(
            lambda: self._remove.setEnabled(bool(self._list.selectedItems()))
        )
        self.set_accessible_text(self._list)
        delete = QShortcut(QKeySequence.StandardKey.Delete, self._list, self._remove_selected)
        delete.setContext(Qt.ShortcutContext.WidgetShortcut)

        self.below.addLayout(row(self._entry, button(_("Add"), self._add)))
        self.below.addLayout(row(self._count, self._remove, self._reveal, wide=self._count))
        self.below.addWidget(self._list)
        self._update_controls()

    def _add(self) -> None:
        term = self._entry.text()
        if term.strip():
            self._run_keyring_job(partial(change_terms, add=[term]), typed=term)

    def _remove_selected(self) -> None:
        terms = [item.text() for item in self._list.selectedItems()]
        if terms:
            self._run_keyring_job(partial(change_terms, remove=terms))

    def _toggle(self) -> None:
        if self._revealed:
            self._show_terms([], revealed=False)
        else:
            self._run_keyring_job(list_terms, reveal=True)

    def _run_keyring_job(
        self, work: Callable[[], list[str]], *, reveal: bool = False, typed: str = ""
    ) -> None:
        """Run `work`, which returns all terms, in the background, unless a job is running.

        With `reveal`, the terms are listed afterwards. `typed` is the text that is being added.
        """
        if self._busy:
            return
        self._busy = True
        self.show_error("")
        self._count.setText(_("Waiting for the keyring…"))
        run_in_background(
            self,
            work,
            lambda terms: self._show_terms(terms, revealed=reveal or self._revealed, typed=typed),
            self._failed,
        )

    def _show_terms(self, terms: list[str], *, revealed: bool, typed: str = "") -> None:
        """List the terms if they are `revealed`, and clear the field once `typed` is saved."""
        self._revealed = revealed and bool(terms)
        if self._entry.text() == typed:
            self._entry.clear()
        self._list.clear()
        self._list.addItems(terms if revealed else [])
        self._update_controls()

    def _failed(self, cause: str) -> None:
        self._update_controls()
        self.show_error(cause)

    def _update_controls(self) -> None:
        """Mark the job as finished, and show the number of terms and the buttons that apply."""
        self._busy = False
        stored = marker()
        self._count.setText(describe_count(stored.count if stored else 0))
        self._reveal.setText(_("Hide") if self._revealed else _("Show"))
        self._reveal.setVisible(stored is not None)
        self._remove.setEnabled(bool(self._list.selectedItems()))
        for widget in (self._list, self._remove):
            widget.setVisible(self._revealed)
