"""The dialog that previews a rollover's anchor, which a worker process keeps up to date.

The user has two options. `focus` is a text that tells the agent what to do next, and `fresh`
("Start clean") carries as little as possible into the new window.
"""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QCheckBox, QDialog, QLineEdit, QPlainTextEdit

from ctxtray.i18n import _
from ctxtray.live.preview import Preview, preview_in_worker
from ctxtray.monitor.button import button_state
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.rollover import SPEAKER_MARK, sections
from ctxtray.text import inert
from ctxtray.ui.common.layout import column, row, set_text_or_hide, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.refresher import Refresher
from ctxtray.ui.tray.wording import name_of

_TYPING_PAUSE_MS = 200


class PreviewWindow(QDialog):
    """Shows what a new window would start with, and rolls over with the choices made here."""

    def __init__(self, model: TrayModel, view: SessionView) -> None:
        super().__init__()
        self.setWindowTitle(_("Rollover preview"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(84 * GRID, 76 * GRID)
        self._model = model
        self.view = view
        self._preview = Refresher[Preview](self, Worker(self), _TYPING_PAUSE_MS)

        self._sizes = Label(role="title")
        self._session = ElidedLabel(tone="muted")
        self._problem = Label(role="caption", tone="danger", wrap=True)
        self.anchor = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.anchor.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse
            | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.anchor.setUndoRedoEnabled(False)
        self.anchor.setAccessibleName(_("Rollover anchor"))
        self._shown_anchor = ""
        self._focus = QLineEdit(placeholderText=_("What the agent should focus on next (optional)"))
        self._focus.setAccessibleName(_("Focus"))
        self._fresh = QCheckBox(_("Start clean"))
        self._confirm = button(_("Roll over"), self._roll_over, "primary")
        self._confirm.setDefault(True)
        self._lay_out()

        self._focus.setFocus()
        model.changed.connect(self._present)
        self._preview.changed.connect(self._present)
        self._focus.textChanged.connect(self._present)
        self._fresh.toggled.connect(self._present)
        self._present()

    def _lay_out(self) -> None:
        about = _(
            "The new window starts with this text, followed by the newest steps. "
            "The rest goes to the archive."
        )
        hint = _("For a change of topic: carry as little as possible. Keeps still go in.")
        fresh = column(self._fresh, Label(hint, "caption", "muted", wrap=True), gap=2)
        buttons = row(fresh, button(_("Cancel"), self.reject), self._confirm)
        heading = column(self._sizes, self._session, gap=2)
        text = column(Label(about, "caption", "muted", wrap=True), self.anchor)
        self.setLayout(
            column(heading, text, self._focus, self._problem, buttons, gap=12, margin=2 * GRID)
        )

    def _present(self) -> None:
        """Request a preview for the current options, and show the latest one that has arrived."""
        snapshot = self._model.snapshot
        view = snapshot.session(self.view.key) or self.view
        self.view = view
        fresh = self._fresh.isChecked()
        focus = self._focus.text()
        job = partial(preview_in_worker, view.ref, snapshot.settings, fresh=fresh, focus=focus)
        self._preview.request((view.status, view.notes, snapshot.settings, fresh, focus), job)

        result = self._preview.result
        problem = self._problem_text(fresh=fresh)
        if result is None or result.refusal:
            self._sizes.setText(_("No preview") if problem else _("Reading the session…"))
        else:
            # The gauge's figure is newer than the worker's, and the two must not differ.
            before = words.count(view.status.likely_tokens or result.before_tokens)
            after = words.count(result.after_tokens)
            sizes = _("{before} → about {after} tokens")
            self._sizes.setText(sizes.format(before=before, after=after))
        self._session.setText(f"{name_of(view, 200)} · {words.whereabouts(view.status)}")
        self._show_anchor(result.anchor if result else "")
        set_text_or_hide(self._problem, wrappable(problem))
        # A preview that was made before the last rollover must not be confirmed.
        is_current = result is not None and result.window_no == view.status.window_no
        self._confirm.setEnabled(is_current and not problem)

    def _problem_text(self, *, fresh: bool) -> str:
        """Return why the session cannot roll over now, or an empty string if it can."""
        result = self._preview.result
        if self._preview.failure:
            return self._preview.failure
        if result and result.refusal:
            return result.refusal
        state = button_state(self.view, self._model.clock(), fresh=fresh)
        return "" if state.phase == "ready" else state.detail

    def _show_anchor(self, anchor: str) -> None:
        """Show the anchor with a heading for each section, and keep the scroll position."""
        if anchor == self._shown_anchor:
            return
        self._shown_anchor = anchor
        bar = self.anchor.verticalScrollBar()
        place = bar.value()
        self.anchor.clear()
        cursor = self.anchor.textCursor()
        plain = QTextCharFormat()
        heading = QTextCharFormat()
        heading.setFontWeight(QFont.Weight.Bold)
        title_format = QTextCharFormat(heading)
        title_format.setForeground(self.palette().link())
        cursor.beginEditBlock()
        for title, text in sections(anchor):
            if title:
                cursor.insertText(f"\n\n{title}\n", title_format)
            for line in inert(text).splitlines(keepends=True):
                cursor.insertText(line, heading if line.startswith(SPEAKER_MARK) else plain)
        cursor.endEditBlock()
        self.anchor.moveCursor(QTextCursor.MoveOperation.Start)
        bar.setValue(place)

    def _roll_over(self) -> None:
        self._model.send_command(
            self.view, "rollover", fresh=self._fresh.isChecked(), focus=self._focus.text()
        )
        self.accept()
