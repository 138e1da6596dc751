"""The window that shows a rollover before it is made."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QLineEdit, QPlainTextEdit

from ctxtray.i18n import _
from ctxtray.live.preview import Preview, preview_again
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.wording import status as words
from ctxtray.text import inert
from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import column, row, say, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.refresher import Refresher
from ctxtray.ui.tray.wording import button_state, name_of

_TYPING_REST_MS = 200


class PreviewWindow(QDialog):
    """Shows the text that a new window would start with, and rolls the session over with the choices made here."""

    def __init__(self, model: TrayModel, view: SessionView) -> None:
        super().__init__()
        self.setWindowTitle(_("Rollover preview"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(84 * GRID, 76 * GRID)
        self._model, self.view = model, view
        self._preview = Refresher[Preview](self, Worker(self), _TYPING_REST_MS)
        self._sizes, self._session = Label(role="title"), ElidedLabel(tone="muted")
        self._problem = Label(role="caption", tone="danger", wrap=True)
        self.anchor = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.anchor.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse
            | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.anchor.setFont(theme.mono_font())
        self.anchor.setAccessibleName(_("Rollover anchor"))
        self._shown_anchor = ""
        self._focus = QLineEdit(placeholderText=_("What the agent should focus on next (optional)"))
        self._focus.setAccessibleName(_("Focus"))
        self._fresh = QCheckBox(_("Start clean"))
        self._confirm = button(_("Roll over"), self._roll_over, "primary")
        self._confirm.setDefault(True)
        self._lay_out()
        self._focus.setFocus()
        for signal in (
            model.changed,
            self._preview.changed,
            self._focus.textChanged,
            self._fresh.toggled,
        ):
            signal.connect(self._present)
        self._present()

    def _lay_out(self) -> None:
        about = _(
            "The new window starts with this text, followed by the newest steps. The rest goes to the archive."
        )
        clean = Label(
            _("For a change of topic: carry as little as possible. Keeps still go in."),
            "caption",
            "muted",
        )
        clean.setWordWrap(True)
        buttons = row(
            column(self._fresh, clean, gap=2), button(_("Cancel"), self.reject), self._confirm
        )
        heading = column(self._sizes, self._session, gap=2)
        text = column(Label(about, "caption", "muted", wrap=True), self.anchor)
        self.setLayout(
            column(heading, text, self._focus, self._problem, buttons, gap=12, margin=2 * GRID)
        )

    def _present(self) -> None:
        model, fresh = self._model, self._fresh.isChecked()
        self.view = view = model.snapshot.session(self.view.key) or self.view
        settings, focus = model.snapshot.settings, self._focus.text()
        job = partial(preview_again, view.ref, settings, fresh=fresh, focus=focus)
        self._preview.request((view.status, view.notes, settings, fresh, focus), job)
        result, state = self._preview.result, button_state(view, model.clock(), fresh=fresh)
        problem = (
            self._preview.failure
            or (result and result.refusal)
            or ("" if state.phase == "ready" else state.detail)
        )
        if result is None or result.refusal:
            self._sizes.setText(_("No preview") if problem else _("Reading the session…"))
        else:
            sizes = {
                "before": words.count(result.before_tokens),
                "after": words.count(result.after_tokens),
            }
            self._sizes.setText(_("{before} → about {after} tokens").format(**sizes))
        self._session.setText(f"{name_of(view, 200)} · {words.whereabouts(view.status)}")
        self._show_anchor(result.anchor if result else "")
        say(self._problem, wrappable(problem))
        self._confirm.setEnabled(
            result is not None and result.window_no == view.status.window_no and not problem
        )

    def _show_anchor(self, text: str) -> None:
        if text != self._shown_anchor:
            bar = self.anchor.verticalScrollBar()
            self._shown_anchor, place = text, bar.value()
            self.anchor.setPlainText(inert(text))
            bar.setValue(place)

    def _roll_over(self) -> None:
        self._model.ask(
            self.view, "rollover", fresh=self._fresh.isChecked(), focus=self._focus.text()
        )
        self.accept()
