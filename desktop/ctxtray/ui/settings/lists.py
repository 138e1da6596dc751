"""Rows for the settings that hold entries: a list of folders, or a table of named values."""

from functools import partial
from typing import Any, Protocol

from PySide6.QtWidgets import QLineEdit, QWidget

from ctxtray.i18n import _
from ctxtray.settings.spec import Spec, item_as_text, item_from_text
from ctxtray.settings.validation import problem_with
from ctxtray.text import one_line
from ctxtray.ui.common.layout import clear_layout, column, row, widget_with_layout
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, button
from ctxtray.ui.settings.fields import SettingRow, choose_folder
from ctxtray.ui.settings.ratios import percent_text, ratio_from_text, ratio_problem
from ctxtray.ui.settings.store import SettingsStore
from ctxtray.ui.settings.widgets import quiet_button, set_tab_order, text_field


class _EntriesRow(SettingRow):
    """The base class of rows that show a list of entries, with a line below for adding one."""

    def __init__(self, spec: Spec, store: SettingsStore, placeholder: str) -> None:
        super().__init__(spec, store)
        self._entries = column(gap=GRID // 2)
        self.name = text_field(_("New entry for {setting}").format(setting=self.label), placeholder)
        self.name.returnPressed.connect(self.add)
        self.add_button = button(_("Add"), self.add)
        self.add_button.setAccessibleName(_("Add to {setting}").format(setting=self.label))
        text_widths = map(self.fontMetrics().horizontalAdvance, (_("Add"), _("Remove")))
        self.add_button.setFixedWidth(max(text_widths) + 4 * GRID)
        self.new_entry = row(self.name, self.add_button)
        self.below.addLayout(self._entries)
        self.below.addLayout(self.new_entry)

    def add(self) -> None:
        """Save what is typed in the line for a new entry."""
        raise NotImplementedError

    def remove(self, name: str) -> None:
        raise NotImplementedError

    def on_save_failed(self, cause: str) -> None:
        super().on_save_failed(cause)
        # Reset would remove every entry, so offer it only if the file itself has a problem.
        self.reset.setVisible(self.spec.key in self.store.problems)

    def show_entries(self, entries: dict[str, list[QWidget]]) -> None:
        """Replace the list. `entries` gives the controls to show beside each entry's name."""
        focused = self.window().focusWidget()
        if focused and self.isAncestorOf(focused):
            self.name.setFocus()
        clear_layout(self._entries)
        for name, controls in entries.items():
            accessible_name = _("Remove {name}").format(name=name)
            remove = quiet_button(_("Remove"), accessible_name, partial(self.remove, name))
            remove.setFixedWidth(self.add_button.width())
            label = ElidedLabel(one_line(name, 400))
            self._entries.addWidget(widget_with_layout(row(label, *controls, remove, wide=label)))
        set_tab_order(self)


class FoldersRow(_EntriesRow):
    """A list of folders."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(spec, store, _("A full path"))
        self._folders: list[str] = []
        browse = button(_("Browse…"), lambda: choose_folder(self, self._add_folder))
        self.new_entry.insertWidget(1, browse)

    def display(self, value: Any) -> None:
        self._folders = [str(each) for each in value] if isinstance(value, list) else []
        self.show_entries({folder: [] for folder in self._folders})

    def add(self) -> None:
        folder = item_from_text(self.spec, self.name.text())
        if folder:
            self._add_folder(folder)

    def remove(self, name: str) -> None:
        self._folders = [folder for folder in self._folders if folder != name]
        self.save(self._folders)

    def _add_folder(self, folder: str) -> None:
        problem = problem_with(self.spec.key, [folder])
        if problem:
            self.on_save_failed(problem)
            return
        self.name.clear()
        if folder not in self._folders:
            self._folders.append(folder)
        self.save(self._folders)


class Cell(Protocol):
    """The text fields for one value in a table. A number needs one field, and a price four."""

    fields: list[QLineEdit]

    def read(self) -> Any:
        """Return the value that is typed, or None while the fields are empty."""

    def texts(self, value: Any) -> list[str]:
        """Return the text of each field for this value."""


class _NumberCell:
    """The field for one number of a table."""

    def __init__(self, spec: Spec, name: str) -> None:
        self._spec = spec
        self.fields = [text_field(name, short=True, unit=spec.unit)]

    def read(self) -> Any:
        text = self.fields[0].text()
        read = ratio_from_text if self._spec.unit == "ratio" else item_from_text
        return read(self._spec, text) if text.strip() else None

    def texts(self, value: Any) -> list[str]:
        return [percent_text(value) if self._spec.unit == "ratio" else item_as_text(value)]


class TableRow(_EntriesRow):
    """A table from a name to a value. Each value is edited in place."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(spec, store, spec.entry)
        self._cells: dict[str, Cell] = {}
        self._new_cell = self.make_cell(
            _("Value of the new entry for {setting}").format(setting=self.label)
        )
        for place, line_edit in enumerate(self._new_cell.fields, 1):
            line_edit.returnPressed.connect(self.add)
            self.new_entry.insertWidget(place, line_edit)

    def make_cell(self, name: str) -> Cell:
        """Return the fields for one value. `name` is for screen readers."""
        return _NumberCell(self.spec, name)

    def display(self, value: Any) -> None:
        """Show the table. The widgets are rebuilt only if the names of its entries have changed."""
        entries = value if isinstance(value, dict) else {}
        if list(entries) != list(self._cells) or not entries:
            self._rebuild(list(entries))
        for name, cell in self._cells.items():
            for line_edit, text in zip(cell.fields, cell.texts(entries[name]), strict=True):
                being_edited = line_edit.hasFocus() and line_edit.isModified()
                if line_edit.text() != text and not being_edited:
                    line_edit.setText(text)

    def _rebuild(self, names: list[str]) -> None:
        self._cells = {name: self.make_cell(name) for name in names}
        for name, cell in self._cells.items():
            for line_edit in cell.fields:
                line_edit.editingFinished.connect(partial(self._save_edit, name, cell, line_edit))
        self.show_entries({name: [*cell.fields] for name, cell in self._cells.items()})

    def add(self) -> None:
        name = self.name.text().strip()
        if not name:
            self.name.setFocus()
            return
        value = self._new_cell.read()
        if value is None:
            self._new_cell.fields[0].setFocus()
            return
        problem = ratio_problem(self.spec, value) or problem_with(self.spec.key, {name: value})
        if problem:
            self.on_save_failed(problem)
            return
        for line_edit in (self.name, *self._new_cell.fields):
            line_edit.clear()
        self.name.setFocus()
        self.save(value, f"{self.spec.key}.{name}")

    def remove(self, name: str) -> None:
        self.save(None, f"{self.spec.key}.{name}")

    def _save_edit(self, name: str, cell: Cell, edited: QLineEdit) -> None:
        """Save an existing entry after one of its fields was edited."""
        if not edited.isModified():
            return
        edited.setModified(False)
        value = cell.read()
        if value is None:
            value = ""  # None would remove the entry, whereas this fails validation
        self.save(value, f"{self.spec.key}.{name}")
