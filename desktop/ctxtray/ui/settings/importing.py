"""The settings row that imports the settings of two older dsh plugins."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox

from ctxtray.connection.old_settings import (
    OldSetting,
    apply_import,
    describe_import,
    nothing_to_import,
    plan_import,
)
from ctxtray.i18n import _
from ctxtray.paths import dsh_homes
from ctxtray.settings.spec import as_toml
from ctxtray.text import one_line
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.layout import clear_layout, column, row, widget_with_layout
from ctxtray.ui.common.theme import Tone
from ctxtray.ui.common.widgets import ElidedLabel, Label, button, rule
from ctxtray.ui.settings.store import SettingsStore
from ctxtray.ui.settings.widgets import FormRow


class ImportRow(FormRow):
    """Lists what an import would change, and has a button that carries it out."""

    def __init__(self, store: SettingsStore) -> None:
        super().__init__(
            _("Settings of the older plugins"),
            _("From dsh-smart-compact and dsh-context-ops. dsh's files are only read."),
        )
        self._store = store
        self._plan: list[OldSetting] | None = None

        self._import = button(_("Import"), self._apply, "primary")
        self._import.setEnabled(False)
        self._overwrite = QCheckBox(_("Also replace values that I have set"))
        self._overwrite.clicked.connect(self._preview)
        self._overwrite.hide()
        self._result = Label("", tone="good")
        self._result.hide()
        self._plan_layout = column()

        self.beside.addWidget(self._import)
        self.below.addLayout(self._plan_layout)
        self.below.addWidget(self._overwrite)
        self.below.addWidget(self._result)
        store.changed.connect(self._preview)

    def showEvent(self, event: QShowEvent) -> None:
        self._preview()

    def _preview(self) -> None:
        """Work out in the background what an import would do."""
        if not self.isVisible():
            return
        folders = [] if "homes" in self._store.problems else self._store.value("homes")
        overwrite = self._overwrite.isChecked()
        work = partial(plan_import, dsh_homes(tuple(folders)), overwrite=overwrite)
        self._import.setEnabled(False)
        run_in_background(self, work, partial(self._show, overwrite), self.show_error)

    def _show(self, overwrite: bool, plan: list[OldSetting]) -> None:
        """Display a plan that was made with this value of `overwrite`."""
        if overwrite != self._overwrite.isChecked():
            return  # a newer plan is on its way
        self.show_error("")
        self._import.setEnabled(any(old.changes for old in plan))
        # These two actions mean that config.toml already has a different value.
        has_conflict = any(old.action in ("keep", "replace") for old in plan)
        self._overwrite.setVisible(has_conflict)
        if plan != self._plan:
            self._plan = plan
            self._list_plan(plan)

    def _list_plan(self, plan: list[OldSetting]) -> None:
        """List what becomes of each old setting, under the file that it comes from."""
        clear_layout(self._plan_layout)
        if not plan:
            self._plan_layout.addWidget(Label(nothing_to_import(), wrap=True))

        by_source: dict[str, list[OldSetting]] = {}
        for old in plan:
            by_source.setdefault(old.source, []).append(old)
        for source, old_settings in by_source.items():
            self._plan_layout.addWidget(rule())
            self._plan_layout.addWidget(ElidedLabel(one_line(source, 400), "caption", "muted"))
            for old in old_settings:
                setting = f"{old.key} = {as_toml(old.value)}" if old.key else ""
                tone: Tone = "good" if old.changes else "muted"
                line = row()
                line.addWidget(ElidedLabel(one_line(setting)), stretch=1)
                line.addWidget(Label(old.outcome(), "caption", tone, wrap=True), stretch=1)
                self._plan_layout.addWidget(widget_with_layout(line))

    def _apply(self) -> None:
        plan = self._plan or []
        self._import.setEnabled(False)
        run_in_background(
            self, partial(apply_import, plan), lambda _none: self._applied(plan), self.show_error
        )

    def _applied(self, plan: list[OldSetting]) -> None:
        self._result.setText(describe_import(plan))
        self._result.show()
        self._store.reload()
