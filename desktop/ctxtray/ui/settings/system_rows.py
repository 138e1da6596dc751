"""Rows for two options that are not stored in config.toml: start at login, and the tokenizer."""

from functools import partial

from PySide6.QtWidgets import QProgressBar

from ctxtray.i18n import _
from ctxtray.system.autostart import login_item
from ctxtray.system.tokenizer import URL, fetch_ranks, have_ranks
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.common.layout import row
from ctxtray.ui.common.widgets import Label, button
from ctxtray.ui.settings.widgets import FormRow, Switch, text_field


class LoginRow(FormRow):
    """The switch for starting at login."""

    def __init__(self) -> None:
        super().__init__(
            _("Start at login"), _("Show the tray icon when you log in to this computer.")
        )
        self._switch = Switch()
        self._busy = False
        self._switch.clicked.connect(self._apply)
        self.set_accessible_text(self._switch)
        self.beside.addWidget(self._switch)
        run_in_background(self, _starts_at_login, self._switch.setChecked, self.show_error)

    def _apply(self) -> None:
        """Turn the login item on or off in the background, to match the switch."""
        if self._busy:
            return  # `_applied` looks at the switch again
        self._busy = True
        wanted = self._switch.isChecked()
        work = login_item().turn_on if wanted else login_item().turn_off
        run_in_background(
            self, work, lambda _none: self._applied(wanted), partial(self._failed, wanted)
        )

    def _applied(self, wanted: bool) -> None:
        self._busy = False
        self.show_error("")
        if self._switch.isChecked() != wanted:
            self._apply()

    def _failed(self, wanted: bool, cause: str) -> None:
        self._busy = False
        self._switch.setChecked(not wanted)
        self.show_error(cause)


def _starts_at_login() -> bool:
    """Return whether there is a login item, and it starts this installation."""
    item = login_item()
    return item.is_on() and item.is_current()


class TokenizerRow(FormRow):
    """Offers the tokenizer's download, and shows its progress."""

    def __init__(self) -> None:
        description = _(
            "Counts new text more closely than the built-in estimate. "
            "It is a 3.6 MB download from OpenAI."
        )
        super().__init__(_("Tokenizer"), description)
        self._installed = Label(_("✓ Installed"), tone="good")
        self._download = button(_("Download"), self._fetch)
        self._download.setAccessibleName(_("Download the tokenizer"))
        self._mirror = text_field(
            _("Address of a mirror"), _("A mirror's address or a file's path, if you need one")
        )
        self._mirror.returnPressed.connect(self._download.click)
        self._progress = QProgressBar(textVisible=False)
        self._progress.setAccessibleName(_("Downloading"))
        self.beside.addLayout(row(self._installed, self._download))
        self.below.addWidget(self._mirror)
        self.below.addWidget(self._progress)
        self._show(installed=False)
        run_in_background(self, have_ranks, self._show)

    def _show(self, installed: bool) -> None:
        self._installed.setVisible(installed)
        self._download.setVisible(not installed)
        self._mirror.setVisible(not installed)
        self._download.setEnabled(True)
        self._progress.hide()

    def _fetch(self) -> None:
        self.show_error("")
        self._download.setEnabled(False)
        self._progress.setRange(0, 0)  # Qt then shows a busy bar with no percentage
        self._progress.show()
        source = self._mirror.text().strip() or URL
        work = partial(fetch_ranks, source, progress=on_ui_thread(self, self._show_progress))
        run_in_background(self, work, lambda _none: self._show(installed=True), self._failed)

    def _show_progress(self, share: float) -> None:
        self._progress.setRange(0, 100)
        self._progress.setValue(round(share * 100))

    def _failed(self, cause: str) -> None:
        self._show(installed=False)
        self.show_error(cause)
