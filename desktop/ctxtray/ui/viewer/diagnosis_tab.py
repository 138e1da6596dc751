"""The tab that says what fills the live window, and prescribes one thing to do about it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QHideEvent, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QScrollArea, QSizePolicy, QWidget

from ctxtray.archive.catalog import SessionRef
from ctxtray.commands.inbox import Action, Receipt
from ctxtray.i18n import N_, _
from ctxtray.rules.diagnosis.checkup import Diagnosis
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.diagnosis import sizes_text, startup_heading, startup_lines, trim_text
from ctxtray.settings.file import save_settings
from ctxtray.text import inert
from ctxtray.ui.common import theme
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.confirm import HandOffDialog
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.layout import (
    STRETCH,
    column,
    padded,
    row,
    set_text_or_hide,
    widget_with_layout,
    wrappable,
)
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, PaintedButton, button, card, restyle
from ctxtray.ui.viewer.session import CommandSender, OpenSession
from ctxtray.ui.viewer.widgets import Blank, reading_message, tint, write
from ctxtray.viewer_backend.cards import live_gists
from ctxtray.viewer_backend.overview import Overview

_BUTTONS = {
    "rollover": N_("Roll over"),
    "trim": N_("Trim"),
    "handoff": N_("Hand off…"),
    "compact": N_("Copy /compact"),
    "set-real-window": N_("Save the setting"),
}
_STARTUP_ICONS = {
    "system": "system",
    "instructions": "note",
    "skills": "checklist",
    "context": "injected",
    "ctxtray": "anchor",
}


class Share(NamedTuple):
    """A named part of the window's tokens."""

    icon: str
    name: str
    tokens: int
    seq: int | None = None
    """The message that it links to."""


class Shares(QWidget):
    """A column of bars, one for each share."""

    seq_wanted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.bars: list[Bar] = []
        self._column = column(gap=0)
        self.setLayout(self._column)

    def show_shares(self, shares: Sequence[Share], whole: int) -> None:
        """Show these parts of a whole. Bars are reused, so that the keyboard's focus stays."""
        while len(self.bars) > len(shares):
            self.bars.pop().deleteLater()
        while len(self.bars) < len(shares):
            bar = Bar()
            bar.clicked.connect(lambda _checked=False, bar=bar: self.seq_wanted.emit(bar.share.seq))
            self.bars.append(bar)
            self._column.addWidget(bar)
            bar.show()  # the layout would do this later, and until then Tab would skip the bar
        largest = max((share.tokens for share in shares), default=0)
        for bar, share in zip(self.bars, shares, strict=True):
            bar.show_share(share, max(1, whole), max(1, largest))


class Bar(PaintedButton):
    """One share, drawn to scale. It is a button if it links to a message."""

    def __init__(self) -> None:
        super().__init__()
        self.share = Share("", "", 0)
        self._whole = 1
        self._largest = 1
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_share(self, share: Share, whole: int, largest: int) -> None:
        """Show a share's percentage of the `whole`, on a track that `largest` would fill."""
        self.share = share
        self._whole = whole
        self._largest = largest
        self.setEnabled(share.seq is not None)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(
            Qt.CursorShape.ArrowCursor if share.seq is None else Qt.CursorShape.PointingHandCursor
        )
        self.setAccessibleName(f"{share.name}, {words.count(share.tokens)}")
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height() + 14)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.colors()
        font = theme.font()
        share = self.share
        is_link = self.isEnabled()
        box = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        with smooth_painter(self) as painter:
            if is_link and (self.underMouse() or self.hasFocus()):
                painter.setPen(QColor(colors.accent_text if self.hasFocus() else colors.hover))
                painter.setBrush(QColor(colors.hover))
                painter.drawRoundedRect(box, 6, 6)
            draw_icon(painter, share.icon, colors.muted, GRID, box.center().y())

            # The figures stand in columns of a fixed width, so that all tracks line up.
            room = box.adjusted(2 * GRID + ICON, 0, -GRID, 0)
            digit_width = self.fontMetrics().horizontalAdvance("0")
            percent = words.percent(100 * share.tokens / self._whole)
            write(painter, QRectF(room), percent, font, colors.muted, right=True)
            room.setRight(room.right() - 6 * digit_width)
            write(painter, QRectF(room), words.count(share.tokens), font, colors.text, right=True)
            room.setRight(room.right() - 9 * digit_width)

            # In a narrow window, the track gives way to the name.
            length = 0.4 * max(0, room.width() - 16 * GRID)
            left = room.right() - length
            top = box.center().y() - 3
            room.setRight(left - GRID)
            write(painter, room, share.name, font, colors.accent_text if is_link else colors.text)

            filled = length * share.tokens / self._largest
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(tint(colors.muted, 0.12))
            painter.drawRoundedRect(QRectF(left, top, max(2, length), 6), 3, 3)
            painter.setBrush(QColor(colors.accent))
            painter.drawRoundedRect(QRectF(left, top, max(2, filled), 6), 3, 3)


class _CommandButton:
    """Keeps a button grey while its command waits, and shows the receipt in a label."""

    def __init__(self, session: OpenSession, button: QPushButton, outcome: Label) -> None:
        self._button = button
        self._outcome = outcome
        self._sender = CommandSender(button, session)
        self._sender.answered.connect(self._answered)
        self._sender.failed.connect(self.fail)
        self.clear()

    def send(self, overview: Overview, action: Action) -> None:
        self._button.setEnabled(False)
        self._sender.send(overview, action)

    def clear(self) -> None:
        self._button.setEnabled(True)
        set_text_or_hide(self._outcome, "")

    def fail(self, cause: str) -> None:
        self._button.setEnabled(True)
        set_text_or_hide(self._outcome, wrappable(cause), "danger")

    def _answered(self, receipt: Receipt) -> None:
        self._button.setEnabled(receipt.status != "queued")
        set_text_or_hide(self._outcome, wrappable(str(receipt)), "text" if receipt.ok else "danger")


class DiagnosisTab(QScrollArea):
    """Shows the prescription, what fills the live window, and the findings."""

    settings_saved = Signal(object)

    def __init__(self, session: OpenSession) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName(_("Diagnosis"))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._session = session
        self._overview: Overview | None = None
        self._diagnosis: Diagnosis | None = None
        self._gists: dict[int, str] = {}
        """A few words on each heavy message, by its seq."""
        self._lay_out()
        self._acting = _CommandButton(session, self.act, self.outcome)
        self._trimming = _CommandButton(session, self.trim, self.trim_outcome)
        self.heaviest.seq_wanted.connect(session.open_seq)

    def _lay_out(self) -> None:
        self.what = Label(role="title", wrap=True)
        self.why = Label(tone="muted", wrap=True)
        self.act = button("", self._carry_out, "primary")
        self.outcome = Label(wrap=True)
        self._card = card()
        self._card.setLayout(
            column(self.what, self.why, row(self.act, STRETCH), self.outcome, margin=2 * GRID)
        )

        section_margins = GRID, 2 * GRID, GRID, 0
        remark_margins = GRID, 0, GRID, 0
        self.shares = Shares()
        self.sizes = Label(role="caption", tone="muted", wrap=True)
        self.heaviest = Shares()
        self.outdated = Label(wrap=True)
        self.trim = button(_("Trim"), self._trim)
        self.trim_outcome = Label(wrap=True)
        offer = column(
            Label(_("Outdated results"), "heading"), self.outdated, row(self.trim, STRETCH)
        )
        self._offer = widget_with_layout(padded(offer, *section_margins))
        self.startup = Shares()
        self._startup_title = Label(role="heading")
        self._findings_title = Label(_("Findings"), "heading")
        self.findings = Label(wrap=True)

        parts = column(
            self._card,
            padded(row(Label(_("What fills the live window"), "heading")), *section_margins),
            self.shares,
            padded(column(self.sizes), *remark_margins),
            padded(row(Label(_("What takes the most room"), "heading")), *section_margins),
            self.heaviest,
            self._offer,
            padded(column(self.trim_outcome), *remark_margins),
            padded(row(self._startup_title), *section_margins),
            self.startup,
            padded(column(self._findings_title, self.findings), *section_margins),
            STRETCH,
        )
        self._sheet = widget_with_layout(parts)
        self._sheet.setMaximumWidth(104 * GRID)
        self._sheet.hide()
        self.blank = Blank()
        self.blank.show_message(*reading_message())
        centred = row(STRETCH, self._sheet, self.blank, STRETCH, gap=0, margin=3 * GRID)
        centred.setStretchFactor(self._sheet, 1)
        centred.setStretchFactor(self.blank, 1)
        self.setWidget(widget_with_layout(centred, "sheet"))

    def show_overview(self, overview: Overview) -> None:
        """Show the diagnosis of this session's live window."""
        if self._overview and self._overview.ref != overview.ref:
            self._diagnosis = None
            self._gists = {}
            self._acting.clear()
            self._trimming.clear()
            self._sheet.hide()
            self.blank.show()
        self._overview = overview
        diagnosis = overview.diagnosis
        if diagnosis is None:  # the tab was hidden when the session was read
            return

        action = diagnosis.prescription.action
        if self._diagnosis and self._diagnosis.prescription.action == "trim" and action != "trim":
            # A trim can wait for an hour, and must not keep the next prescription's button grey.
            self.act.setEnabled(True)
        self._diagnosis = diagnosis
        self.blank.hide()
        self._sheet.show()

        self.what.setText(wrappable(diagnosis.prescription.what))
        self.why.setText(wrappable(diagnosis.prescription.why))
        restyle(self._card, "card", "good" if action == "continue" else "accent")
        self.act.setVisible(action in _BUTTONS)
        if action in _BUTTONS:
            self.act.setText(_(_BUTTONS[action]))

        by_role = dict(overview.tokens_by_role)
        by_role["system"] = diagnosis.breakdown.system_tokens
        shares = [Share(role, words.role_name(role), tokens) for role, tokens in by_role.items()]
        shares.append(Share("event", _("Tool definitions"), diagnosis.breakdown.tools_tokens))
        shares.sort(key=lambda share: share.tokens, reverse=True)
        self.shares.show_shares(
            [share for share in shares if share.tokens], diagnosis.breakdown.total
        )
        self.sizes.setText(sizes_text(diagnosis, overview.status))
        self._show_heaviest()
        self._show_startup(diagnosis)

        self.outdated.setText(wrappable(trim_text(diagnosis)))
        self._offer.setVisible(bool(diagnosis.outdated))
        self.trim.setVisible(action != "trim")  # the prescription has the same button
        set_text_or_hide(
            self.findings, "\n\n".join(inert(finding.text) for finding in diagnosis.findings)
        )
        self._findings_title.setVisible(bool(diagnosis.findings))

    def showEvent(self, event: QShowEvent) -> None:
        self._session.wants_diagnosis = True
        self._session.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._session.wants_diagnosis = False

    def _show_startup(self, diagnosis: Diagnosis) -> None:
        shares = [
            Share(_STARTUP_ICONS.get(line.kind, "event"), line.text, line.tokens)
            for line in startup_lines(diagnosis)
        ]
        self.startup.show_shares(shares, sum(share.tokens for share in shares))
        set_text_or_hide(self._startup_title, startup_heading(diagnosis) if shares else "")

    def _show_heaviest(self) -> None:
        overview = self._overview
        if overview is None or self._diagnosis is None:
            return
        shares = []
        unnamed = []
        for group in self._diagnosis.groups:
            seq = group.seqs[-1]
            shares.append(Share(group.role, self._gists.get(seq) or group.name, group.tokens, seq))
            if group.role != "tool" and seq not in self._gists:
                unnamed.append(seq)
        self.heaviest.show_shares(shares, self._diagnosis.breakdown.total)
        if self.heaviest.bars:  # they are made after the button, and would come after it
            self.setTabOrder(self.heaviest.bars[-1], self.trim)

        # A message that is no tool result is named by its text.
        if unnamed:
            self._gists.update(dict.fromkeys(unnamed, ""))
            job = partial(live_gists, overview.ref, unnamed)
            self._session.worker.ask(self, job, partial(self._gists_arrived, overview.ref))

    def _gists_arrived(self, ref: SessionRef, gists: dict[int, str]) -> None:
        if self._overview and self._overview.ref == ref:
            self._gists.update(gists)
            self._show_heaviest()

    def _carry_out(self) -> None:
        overview = self._overview
        if overview is None or self._diagnosis is None:
            return
        action = self._diagnosis.prescription.action
        if action == "rollover" or action == "trim":
            self._acting.send(overview, action)
        elif action == "handoff":
            question = HandOffDialog(overview.status)
            question.setParent(self, question.windowFlags())
            question.accepted.connect(partial(self._acting.send, overview, "handoff"))
            question.open()
        elif action == "compact":
            QGuiApplication.clipboard().setText("/compact")
            set_text_or_hide(self.outcome, _("Copied. Paste it into dsh's input box."), "text")
        else:
            sizes = {**self._session.settings.real_windows, **self._diagnosis.real_windows}
            change = {"realWindows": {route: int(size) for route, size in sizes.items()}}
            run_in_background(self, partial(save_settings, change), self._saved, self._acting.fail)

    def _trim(self) -> None:
        if self._overview:
            self._trimming.send(self._overview, "trim")

    def _saved(self, settings: object) -> None:
        set_text_or_hide(self.outcome, _("The setting is saved."), "text")
        self.settings_saved.emit(settings)
