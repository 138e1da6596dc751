"""The blocks of the panel."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QFrame, QWidget

from ctxtray.i18n import _
from ctxtray.live.preview import Preview
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.status import Status
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label, activity_sentence
from ctxtray.settings import Settings
from ctxtray.text import one_line
from ctxtray.ui.common.formats import clock, short_count
from ctxtray.ui.common.layout import column, holding, padded, row, say, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button, card, restyle, rule
from ctxtray.ui.tray.buttons import RoundButton
from ctxtray.ui.tray.gauges import Ring, Sparkline, band_tone
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.notices import Choice, PanelNotice
from ctxtray.ui.tray.wording import ACTIVITY_LOOKS, automatic_rollover, headline, name_of

_RECEIPT_SHOWN_MS = 10 * 60 * 1000


def choice_row(choices: tuple[Choice, ...]) -> QBoxLayout:
    buttons = [
        button(choice.label, choice.act, "primary" if choice.primary else "plain")
        for choice in choices
    ]
    for made, choice in zip(buttons, choices, strict=True):
        made.setEnabled(choice.enabled)
    return row(*buttons, None)


class Reading(QWidget):
    """The gauge with its figures, the recent requests, and what they have used."""

    def __init__(self) -> None:
        super().__init__()
        self._ring, self._sparkline = Ring(108, 9, "display"), Sparkline()
        self._headline = Label(role="title", wrap=True)
        self._outlook = Label(role="caption", wrap=True)
        self._host = ElidedLabel(role="caption", tone="muted")
        self.usage = Label(role="caption", tone="muted")
        self._past = holding(column(self._sparkline, column(self._host, self.usage, gap=2), gap=6))
        self._note = Label(role="caption", tone="danger", wrap=True)
        self._used, self._left = Label(role="heading"), Label(role="heading")
        self._figures = QWidget()
        used = column(self._used, Label(_("tokens used"), "caption", "muted"), gap=0)
        self._figures.setLayout(
            row(used, column(self._left, Label(_("left"), "caption", "muted"), gap=0))
        )
        text = column(None, self._headline, self._figures, self._outlook, None)
        self.setLayout(column(row(self._ring, text, gap=12), self._note, self._past, gap=6))

    def present(self, view: SessionView, settings: Settings, *, brief: bool) -> None:
        """`brief` leaves only the gauge and its figures, to make room for a failure."""
        status = view.status
        self._past.setVisible(not brief)
        self._ring.present(view, (settings.remind_at, settings.handoff_at))
        self._sparkline.present(view, settings)
        if view.needs_person:
            say(self._headline, activity_label(status), ACTIVITY_LOOKS[status.activity][1])
        else:
            say(self._headline, headline(view), band_tone(status))
        self._figures.setVisible(status.remaining_tokens is not None)
        self._used.setText(("≈" if status.estimated else "") + words.count(status.likely_tokens))
        self._left.setText(words.count(status.remaining_tokens))
        say(self._outlook, _outlook(status))
        host = words.host_reading(status) if status.projected_tokens is not None else ""
        say(self._host, " · ".join(filter(None, (host, one_line(status.model or "", 60)))))
        say(self._note, wrappable(status.note))


def _outlook(status: Status) -> str:
    if status.health != "ok":
        return ""
    if status.activity in ("waiting", "stopped"):
        return activity_sentence(status)
    if status.likely_tokens is None:
        return _("The gauge starts with the model's first answer.")
    return words.usage(status) if status.remaining_tokens is None else words.outlook(status)


class RolloverCard(QFrame):
    """The round button, with what a click would leave, and what came of the last rollover."""

    wants_preview = Signal(object)

    def __init__(self, model: TrayModel) -> None:
        super().__init__()
        self.setProperty("card", "plain")
        self._model = model
        self.button = RoundButton(model, 64)
        self._title, self._detail = (
            ElidedLabel(role="heading"),
            Label(role="caption", tone="muted", wrap=True),
        )
        self._session, self._automatic = ElidedLabel(), ElidedLabel(role="caption", tone="muted")
        self._sizes = button(
            _("Preview…"), lambda: self.wants_preview.emit(self.button.view), "quiet"
        )
        self._sizes.setObjectName("link")
        self._receipt, self._receipt_text = card(), Label(role="caption", wrap=True)
        self._receipt.setLayout(row(self._receipt_text, margin=GRID))
        self._notes = ElidedLabel(role="caption", tone="muted")
        self._with_notes = button(_("Write notes, then roll over"), self._roll_with_notes)
        self._cancel = button(_("Cancel"), self._withdraw)
        heading = row(self._title, self._sizes)
        heading.setStretch(0, 1)
        top = row(self.button, column(None, heading, self._session, self._detail, None, gap=2))
        bottom = row(self._notes, self._with_notes, self._cancel)
        bottom.setStretch(0, 1)
        self.setLayout(
            padded(column(top, self._receipt, self._automatic, rule(), bottom), 12, GRID, 12, GRID)
        )

    def present(self, view: SessionView) -> None:
        self.button.present(view)
        state, receipt = self.button.state, view.receipt
        self._title.setText(state.title)
        self._session.setText(name_of(view, 200))
        self._detail.setText(state.detail)
        notes = {"none": _("No notes"), "fresh": _("Fresh notes"), "stale": _("Stale notes")}
        say(self._notes, notes[view.notes], "good" if view.notes == "fresh" else "muted")
        self._with_notes.setVisible(view.waiting is None)
        self._with_notes.setEnabled(state.phase == "ready")
        self._cancel.setVisible(view.waiting is not None)
        now = self._model.clock()
        recent = receipt is not None and abs(now - receipt.time) < _RECEIPT_SHOWN_MS
        automatic = automatic_rollover(view, now, _RECEIPT_SHOWN_MS)
        if automatic and receipt and recent:  # only the later of the two is told
            recent, automatic = (
                (False, automatic) if automatic.time > receipt.time else (True, None)
            )
        told = (
            _("Rolled over by itself at {time}.").format(time=clock(automatic.time))
            if automatic
            else ""
        )
        say(self._automatic, told)
        self._receipt.setVisible(recent and state.phase != "waiting")
        if receipt:
            self._receipt_text.setText(wrappable(receipt.message))
            restyle(self._receipt, "card", "good" if receipt.ok else "danger")

    def present_sizes(self, preview: Preview | None) -> None:
        if preview is None or preview.after_tokens is None:
            self._sizes.setText(_("Preview…"))
            self._sizes.setToolTip("")
        else:
            self._sizes.setText(
                f"{short_count(preview.before_tokens)} → {short_count(preview.after_tokens)}"
            )
            self._sizes.setToolTip(
                _("Tokens now, and after a rollover. Click to preview the new window.")
            )
        self._sizes.setAccessibleDescription(self._sizes.toolTip())

    def _roll_with_notes(self) -> None:
        if self.button.view:
            self._model.ask(self.button.view, "notes-then-rollover")

    def _withdraw(self) -> None:
        if self.button.view:
            self._model.cancel(self.button.view)


class NoticeCard(QFrame):
    """A notice with its buttons. Its text can be selected."""

    def __init__(self, notice: PanelNotice) -> None:
        super().__init__()
        self.notice = notice
        restyle(self, "card", notice.kind)
        self.setAccessibleName(notice.title)
        text = Label(wrappable(notice.text), "caption", wrap=True)
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = column(column(Label(notice.title, "heading", wrap=True), text, gap=4), margin=12)
        if notice.choices:
            layout.addLayout(choice_row(notice.choices))
        self.setLayout(layout)


class NoticeStack(QWidget):
    """A card for each notice. The cards are made again only when the notices change."""

    def __init__(self) -> None:
        super().__init__()
        self._cards: list[NoticeCard] = []
        self._column = column()
        self.setLayout(self._column)

    def present(self, notices: list[PanelNotice]) -> None:
        self.setVisible(bool(notices))
        if notices == [shown.notice for shown in self._cards]:
            return
        for shown in self._cards:
            shown.hide()
            shown.deleteLater()
        self._cards = [NoticeCard(notice) for notice in notices]
        for shown in self._cards:
            self._column.addWidget(shown)
            shown.show()
