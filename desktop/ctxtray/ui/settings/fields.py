"""The rows of the settings window that show a setting in a single control.

Each row is built from a `Spec`, which is the setting's declaration: its key, label, type and
default. There is no Apply button, since every change is saved at once.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QWidget

from ctxtray.i18n import _
from ctxtray.settings.schema import CHOICES
from ctxtray.settings.spec import Spec, as_text, from_text
from ctxtray.ui.common.layout import row
from ctxtray.ui.common.widgets import button, restyle
from ctxtray.ui.settings.ratios import percent_text, ratio_from_text, ratio_problem
from ctxtray.ui.settings.store import SettingsStore
from ctxtray.ui.settings.widgets import FormRow, Switch, quiet_button, text_field


class SettingRow(FormRow):
    """The base class of a row for one setting. Subclasses implement `display` and call `save`."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(_(spec.label), _(spec.description))
        self.setObjectName(spec.key)
        self.spec = spec
        self.store = store
        self._save_error = ""
        """Why the last change could not be saved."""
        self._shown: str | None = None
        """The `repr` of the value that the controls show."""
        name = _("Reset {setting} to its default").format(setting=self.label)
        self.reset = quiet_button(_("Reset"), name, self._reset)
        self.beside.addWidget(self.reset)
        store.changed.connect(self.refresh)

    def refresh(self) -> None:
        """Show the value in the file, and any problem with it.

        The controls are only touched if the value has changed, so that typed text is not lost.
        """
        value = self.store.value(self.spec.key)
        problem = self.store.problems.get(self.spec.key, "")
        if repr(value) != self._shown:
            self._shown = repr(value)
            self._save_error = ""
            self.display(value)
        error = self._save_error or problem
        self.show_error(error)
        self.reset.setVisible(bool(error) or self.is_resettable(value))
        self.setEnabled(not self.store.unreadable)

    def display(self, value: Any) -> None:
        """Put a value from the file, which may be of any type, into the controls."""
        raise NotImplementedError

    def is_resettable(self, value: Any) -> bool:
        """Return whether to offer Reset for this value when nothing is wrong with it."""
        return False

    def save(self, value: Any, name: str | None = None) -> None:
        """Save a value, or show why that failed. None or the default removes it from the file.

        To save one entry of a table, give its full dotted key as `name`.
        """
        problem = ratio_problem(self.spec, value)
        if problem:
            self.on_save_failed(problem)
            return
        self._save_error = ""
        if value == self.spec.default:
            value = None
        self.store.save({name or self.spec.key: value}, self.on_save_failed)

    def on_save_failed(self, cause: str) -> None:
        """Show why a change was not saved."""
        self._save_error = cause
        self.refresh()

    def _reset(self) -> None:
        if self.reset.hasFocus():
            self.focusNextChild()  # the button is about to be hidden
        self._shown = None  # so that `refresh` replaces any typed text
        self.save(None)


class _NoTextRow(SettingRow):
    """The base class of rows without a text field. A failed save reverts their control."""

    def on_save_failed(self, cause: str) -> None:
        self.display(self.store.value(self.spec.key))
        super().on_save_failed(cause)


class SwitchRow(_NoTextRow):
    """A setting that is on or off."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(spec, store)
        self._switch = Switch()
        self._switch.clicked.connect(lambda: self.save(self._switch.isChecked()))
        self.set_accessible_text(self._switch)
        self.beside.addWidget(self._switch)

    def display(self, value: Any) -> None:
        self._switch.setChecked(value is True)


class _DropDown(QComboBox):
    """A drop-down list that ignores the wheel."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must not change a setting


class ChoiceRow(_NoTextRow):
    """A setting that is one of a few values."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(spec, store)
        self._values: list[str | None] = list(spec.choices)
        if spec.default is None:
            self._values.insert(0, None)
        self._choice = _DropDown()
        self._choice.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._choice.addItems([_(CHOICES[value]) for value in self._values])
        self._choice.activated.connect(lambda index: self.save(self._values[index]))
        self.set_accessible_text(self._choice)
        self.beside.addWidget(self._choice)

    def display(self, value: Any) -> None:
        self._choice.setCurrentIndex(self._values.index(value) if value in self._values else -1)


class ChecksRow(_NoTextRow):
    """A setting that is any number of a few values."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(spec, store)
        self._boxes = {
            value: QCheckBox(_(CHOICES[value])) for value in CHOICES if value in spec.choices
        }
        for box in self._boxes.values():
            box.setAccessibleName(f"{self.label}: {box.text()}")
            box.clicked.connect(self._commit)
            self.below.addWidget(box)

    def display(self, value: Any) -> None:
        for choice, box in self._boxes.items():
            box.setChecked(isinstance(value, list) and choice in value)

    def _commit(self) -> None:
        self.save([choice for choice, box in self._boxes.items() if box.isChecked()])


class TextRow(SettingRow):
    """A number, a folder or a short list. It is saved on Enter and on leaving the field."""

    def __init__(self, spec: Spec, store: SettingsStore) -> None:
        super().__init__(spec, store)
        placeholder = _(spec.unset) if spec.unset else ""
        self._field = text_field(self.label, placeholder, short=not spec.holds, unit=spec.unit)
        self._field.editingFinished.connect(self._commit)
        self.set_accessible_text(self._field)
        if spec.holds == "folder":
            browse = button(_("Browse…"), lambda: choose_folder(self, self._set_folder))
            self.below.addLayout(row(self._field, browse))
        else:
            self.beside.addWidget(self._field)

    def display(self, value: Any) -> None:
        is_ratio = self.spec.unit == "ratio"
        self._field.setText(percent_text(value) if is_ratio else as_text(self.spec, value))

    def is_resettable(self, value: Any) -> bool:
        return bool(value != self.spec.default)

    def show_error(self, text: str) -> None:
        super().show_error(text)
        restyle(self._field, "invalid", bool(text))
        self._field.setAccessibleDescription(text or self.description.text())

    def _set_folder(self, text: str) -> None:
        self._field.setText(text)
        self._commit()

    def _commit(self) -> None:
        """Parse the text in the field, and save the value if it has changed."""
        current = self.store.value(self.spec.key)
        value = self._typed_value(current)
        if value == current:
            self.display(current)  # tidies "8192" to "8,192"
        shows_error = self._field.property("invalid")  # a save that succeeds clears it
        if value != current or shows_error:
            self.save(value)

    def _typed_value(self, current: Any) -> Any:
        text = self._field.text()
        is_ratio = self.spec.unit == "ratio"
        if is_ratio and text == percent_text(current):
            return current  # a stored 0.005 is shown as "0.5", which would be parsed as 50%
        # An empty field means the default, except where an empty list is a value of its own.
        if not text.strip() and (self.spec.shape == "one" or self.spec.default is None):
            return self.spec.default
        return ratio_from_text(self.spec, text) if is_ratio else from_text(self.spec, text)


def choose_folder(parent: QWidget, chosen: Callable[[str], object]) -> None:
    """Let the user pick a folder, and call `chosen` with its path."""
    dialog = QFileDialog(parent, _("Choose a folder"), str(Path.home()))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda path: chosen(str(Path(path))))
    dialog.open()
