"""The Diagnosis tab, which shows what fills the session's current context window.

At the top is the *prescription*, the one action that we recommend, with a button that performs it.
Below are bar charts of the window's tokens. All of it is computed by `rules.diagnosis`, and is
loaded only while the tab is visible.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QHideEvent, QPainter, QPaintEvent, QShowEvent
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
from ctxtray.ui.viewer.widgets import (
    EmptyState,
    draw_text,
    fill_rounded,
    loading_message,
    translucent,
)
from ctxtray.viewer_backend.cards import describe_messages
from ctxtray.viewer_backend.overview import Overview

_BAR_HEIGHT = 6
_BAR_SHARE = 0.4  # of the width beyond what the name is always given
_LEAST_NAME_WIDTH = 16 * GRID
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
    """One row of a bar chart: something that takes up tokens in the context window."""

    icon: str
    name: str
    tokens: int
    seq: int | None = None
    """The seq of the message that a click opens, or None if the bar is not a link."""


class Shares(QWidget):
    """A horizontal bar chart, with one row for each share."""

    seq_wanted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.bars: list[Bar] = []
        self._column = column(gap=0)
        self.setLayout(self._column)

    def show_shares(self, shares: Sequence[Share], whole: int) -> None:
        """Show these shares as percentages of `whole`, which is a number of tokens.

        Existing bars are reused, so that an update does not move the keyboard focus.
        """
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
    """One row of the chart. It acts as a button if its share links to a message."""

    def __init__(self) -> None:
        super().__init__()
        self.share = Share("", "", 0)
        self._whole = 1
        self._largest = 1
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_share(self, share: Share, whole: int, largest: int) -> None:
        """Show a share. Its percentage is relative to `whole`, and its length to `largest`."""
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
        is_link = self.isEnabled()
        box = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        with smooth_painter(self) as painter:
            if is_link and (self.underMouse() or self.hasFocus()):
                painter.setPen(QColor(colors.accent_text if self.hasFocus() else colors.hover))
                painter.setBrush(QColor(colors.hover))
                painter.drawRoundedRect(box, 6, 6)
            draw_icon(painter, self.share.icon, colors.muted, GRID, box.center().y())

            # Each column takes its width from the right of `area`, and the name gets the rest.
            area = box.adjusted(2 * GRID + ICON, 0, -GRID, 0)
            percent = words.percent(100 * self.share.tokens / self._whole)
            self._draw_number(painter, area, percent, colors.muted, digits=6)
            self._draw_number(painter, area, words.count(self.share.tokens), colors.text, digits=9)
            self._draw_bar(painter, area)
            name_color = colors.accent_text if is_link else colors.text
            draw_text(painter, area, self.share.name, theme.font(), name_color)

    def _draw_number(
        self, painter: QPainter, area: QRectF, text: str, color: str, digits: int
    ) -> None:
        """Draw a number in a column of a fixed width, so that all the bars line up."""
        draw_text(painter, QRectF(area), text, theme.font(), color, right=True)
        area.setRight(area.right() - digits * self.fontMetrics().horizontalAdvance("0"))

    def _draw_bar(self, painter: QPainter, area: QRectF) -> None:
        full_length = _BAR_SHARE * max(0, area.width() - _LEAST_NAME_WIDTH)
        length = full_length * self.share.tokens / self._largest
        left = area.right() - full_length
        top = area.center().y() - _BAR_HEIGHT / 2
        track = QRectF(left, top, max(2, full_length), _BAR_HEIGHT)
        bar = QRectF(left, top, max(2, length), _BAR_HEIGHT)
        fill_rounded(painter, track, translucent(theme.colors().muted, 0.12), _BAR_HEIGHT / 2)
        fill_rounded(painter, bar, theme.colors().accent, _BAR_HEIGHT / 2)
        area.setRight(left - GRID)


class _CommandButton:
    """Disables a button while its command is pending, and shows the outcome in a label."""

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
    """Shows the recommended action, the breakdown of the window's tokens, and any findings."""

    settings_saved = Signal(object)

    def __init__(self, session: OpenSession) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName(_("Diagnosis"))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._session = session
        self._overview: Overview | None = None
        self._diagnosis: Diagnosis | None = None
        self._descriptions: dict[int, str] = {}
        """A short description of each of the largest messages, by its seq."""
        self._lay_out()
        self._action_command = _CommandButton(session, self.action_button, self.outcome)
        self._trim_command = _CommandButton(session, self.trim, self.trim_outcome)
        self.heaviest.seq_wanted.connect(session.open_seq)

    def _lay_out(self) -> None:
        self.advice = Label(role="title", wrap=True)
        self.reason = Label(tone="muted", wrap=True)
        self.action_button = button("", self._perform_action, "primary")
        self.outcome = Label(wrap=True)
        self._card = card()
        card_parts = self.advice, self.reason, row(self.action_button, STRETCH), self.outcome
        self._card.setLayout(column(*card_parts, margin=2 * GRID))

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
        self._trim_offer = widget_with_layout(padded(offer, *section_margins))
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
            self._trim_offer,
            padded(column(self.trim_outcome), *remark_margins),
            padded(row(self._startup_title), *section_margins),
            self.startup,
            padded(column(self._findings_title, self.findings), *section_margins),
            STRETCH,
        )
        self._sheet = widget_with_layout(parts)
        self._sheet.setMaximumWidth(104 * GRID)
        self._sheet.hide()
        self.empty_state = EmptyState()
        self.empty_state.show_message(*loading_message())
        centred = row(STRETCH, self._sheet, self.empty_state, STRETCH, gap=0, margin=3 * GRID)
        centred.setStretchFactor(self._sheet, 1)
        centred.setStretchFactor(self.empty_state, 1)
        self.setWidget(widget_with_layout(centred, "sheet"))

    def show_overview(self, overview: Overview) -> None:
        """Show the overview's diagnosis. After a switch of session, "loading" shows until then."""
        if self._overview and self._overview.ref != overview.ref:
            self._diagnosis = None
            self._descriptions = {}
            self._action_command.clear()
            self._trim_command.clear()
            self._sheet.hide()
            self.empty_state.show()
        self._overview = overview
        diagnosis = overview.diagnosis
        if diagnosis is None:  # the tab was hidden when the session was read
            return

        action = diagnosis.prescription.action
        if self._diagnosis and self._diagnosis.prescription.action == "trim" and action != "trim":
            # A trim can stay queued for an hour. It must not disable the button for another action.
            self.action_button.setEnabled(True)
        self._diagnosis = diagnosis
        self.empty_state.hide()
        self._sheet.show()

        self.advice.setText(wrappable(diagnosis.prescription.what))
        self.reason.setText(wrappable(diagnosis.prescription.why))
        restyle(self._card, "card", "good" if action == "continue" else "accent")
        self.action_button.setVisible(action in _BUTTONS)
        if action in _BUTTONS:
            self.action_button.setText(_(_BUTTONS[action]))

        self._show_roles(overview, diagnosis)
        self._show_heaviest()
        self._show_startup(diagnosis)

        self.outdated.setText(wrappable(trim_text(diagnosis)))
        self._trim_offer.setVisible(bool(diagnosis.outdated))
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

    def _show_roles(self, overview: Overview, diagnosis: Diagnosis) -> None:
        """Show how the window's tokens are divided between the roles and the tool definitions."""
        breakdown = diagnosis.breakdown
        by_role = dict(overview.tokens_by_role)
        by_role["system"] = breakdown.system_tokens
        shares = [Share(role, words.role_name(role), tokens) for role, tokens in by_role.items()]
        shares.append(Share("event", _("Tool definitions"), breakdown.tools_tokens))
        shares.sort(key=lambda share: share.tokens, reverse=True)
        self.shares.show_shares([share for share in shares if share.tokens], breakdown.total)
        self.sizes.setText(sizes_text(diagnosis, overview.status))

    def _show_startup(self, diagnosis: Diagnosis) -> None:
        """Show what every new window starts with, such as the system prompt and the tools."""
        shares = [
            Share(_STARTUP_ICONS.get(line.kind, "event"), line.text, line.tokens)
            for line in startup_lines(diagnosis)
        ]
        self.startup.show_shares(shares, sum(share.tokens for share in shares))
        set_text_or_hide(self._startup_title, startup_heading(diagnosis) if shares else "")

    def _show_heaviest(self) -> None:
        """Show the largest messages, each as a link to the transcript."""
        overview = self._overview
        if overview is None or self._diagnosis is None:
            return
        shares = []
        unnamed = []
        # A group is all the tool results about one file or command, or one message of another kind.
        for group in self._diagnosis.groups:
            seq = group.seqs[-1]
            name = self._descriptions.get(seq) or group.name
            shares.append(Share(group.role, name, group.tokens, seq))
            if group.role != "tool" and seq not in self._descriptions:
                unnamed.append(seq)
        self.heaviest.show_shares(shares, self._diagnosis.breakdown.total)
        # Qt puts new widgets last in the tab order, but the bars are above the Trim button.
        if self.heaviest.bars:
            self.setTabOrder(self.heaviest.bars[-1], self.trim)

        # Tool results already have a name. For other messages, the worker looks up their text.
        if unnamed:
            self._descriptions.update(dict.fromkeys(unnamed, ""))  # so that each is asked for once
            job = partial(describe_messages, overview.ref, unnamed)
            self._session.worker.ask(self, job, partial(self._descriptions_arrived, overview.ref))

    def _descriptions_arrived(self, ref: SessionRef, descriptions: dict[int, str]) -> None:
        if self._overview and self._overview.ref == ref:
            self._descriptions.update(descriptions)
            self._show_heaviest()

    def _perform_action(self) -> None:
        overview = self._overview
        if overview is None or self._diagnosis is None:
            return
        action = self._diagnosis.prescription.action
        if action == "rollover" or action == "trim":
            self._action_command.send(overview, action)
        elif action == "handoff":
            question = HandOffDialog(overview.status)
            question.setParent(self, question.windowFlags())
            question.accepted.connect(partial(self._action_command.send, overview, "handoff"))
            question.open()
        elif action == "compact":
            QGuiApplication.clipboard().setText("/compact")
            set_text_or_hide(self.outcome, _("Copied. Paste it into dsh's input box."), "text")
        else:  # "set-real-window": the provider has named a smaller window than dsh assumes
            sizes = self._diagnosis.real_windows
            change = {f"realWindows.{route}": size for route, size in sizes.items()}
            job = partial(save_settings, change)
            run_in_background(self, job, self._saved, self._action_command.fail)

    def _trim(self) -> None:
        if self._overview:
            self._trim_command.send(self._overview, "trim")

    def _saved(self, settings: object) -> None:
        set_text_or_hide(self.outcome, _("The setting is saved."), "text")
        self.settings_saved.emit(settings)
