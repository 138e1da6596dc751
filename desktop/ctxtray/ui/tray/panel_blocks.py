"""The larger parts of the panel: the banner, the gauge, the rollover card and the notices."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from ctxtray.commands.inbox import Receipt
from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording import usage as usage_words
from ctxtray.rules.wording.activity import activity_detail, activity_sentence
from ctxtray.settings import Settings
from ctxtray.text import one_line
from ctxtray.ui.common.formats import clock, short_count, when
from ctxtray.ui.common.layout import (
    STRETCH,
    clear_layout,
    column,
    padded,
    row,
    set_text_or_hide,
    widget_with_layout,
    wrappable,
)
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button, card, restyle, rule, tooltip_text
from ctxtray.ui.tray.buttons import RoundButton
from ctxtray.ui.tray.gauges import ActivityLabel, Ring, Sparkline, band_tone
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.notices import Choice, PanelNotice
from ctxtray.ui.tray.wording import automatic_rollover, headline, name_of, needs_user_line

_OUTCOME_SHOWN_MS = 10 * 60 * 1000
"""How long a receipt, or the mention of an automatic rollover, stays in the panel."""
_MOST_SHARE_LEFT = 0.9
"""The sizes before and after are shown only if a rollover leaves at most this share."""
_BUTTON_SIDE = 64
_QUIET_BUTTON_SIDE = 48


class NeedsUserBanner(QPushButton):
    """Names another session that needs the user. A click shows that session."""

    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("need")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(_("Other sessions"))
        self._key = ""
        self._activity = ActivityLabel()
        self._name = ElidedLabel()
        self._more = Label(role="caption", tone="muted")
        parts = row(self._activity, self._name, self._more, wide=self._name)
        self.setLayout(padded(parts, left=12, right=12))
        self.clicked.connect(lambda: self.chosen.emit(self._key))

    def present(self, views: list[SessionView]) -> None:
        """Name the first of these sessions, and count the rest."""
        self.setVisible(bool(views))
        if not views:
            return
        first, *rest = views
        self._key = first.key
        self._activity.present(first.status)
        self._name.setText(name_of(first))
        set_text_or_hide(self._more, f"+{len(rest)}" if rest else "")
        self.setAccessibleName(needs_user_line(first))
        restyle(self, "card", "danger" if first.status.activity == "failed" else "info")


class GaugeBlock(QWidget):
    """The ring that shows how full the window is, with figures, advice, history and cost."""

    def __init__(self) -> None:
        super().__init__()
        self._ring = Ring(side=108, stroke=9, role="display")
        self._headline = Label(role="title", wrap=True)
        self._used = Label(role="heading")
        self._left = Label(role="heading")
        self._outlook = Label(role="caption", wrap=True)
        self._advice = Label(role="heading", wrap=True)
        self._detail = Label(role="caption", wrap=True)
        self._problem = Label(role="caption", tone="danger", wrap=True)
        self._sparkline = Sparkline()
        self._model_name = ElidedLabel(role="caption", tone="muted")
        self._model_name.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._usage = Label(role="caption", tone="muted")

        used = column(self._used, Label(_("tokens used"), "caption", "muted"), gap=0)
        left = column(self._left, Label(_("left"), "caption", "muted"), gap=0)
        self._figures = widget_with_layout(row(used, left))
        text = column(STRETCH, self._headline, self._figures, self._outlook, STRETCH)
        captions = row(self._usage, self._model_name, wide=self._model_name)
        self._history = widget_with_layout(column(self._sparkline, captions, gap=6))
        top = row(self._ring, text, gap=12)
        self.setLayout(column(top, self._advice, self._detail, self._problem, self._history, gap=6))

    def present(self, view: SessionView, settings: Settings, now: int, *, brief: bool) -> None:
        """Show a session. `brief` leaves out its history, to make room for what needs doing."""
        status = view.status
        self._history.setVisible(not brief)
        self._ring.present(view, (settings.remind_at, settings.handoff_at))
        self._sparkline.present(view, settings)
        set_text_or_hide(self._headline, headline(view), band_tone(status))
        self._present_advice(view, now)
        self._figures.setVisible(status.remaining_tokens is not None)
        used = words.count(status.likely_tokens)
        self._used.setText(f"≈{used}" if status.estimated else used)
        self._left.setText(words.count(status.remaining_tokens))
        set_text_or_hide(self._outlook, _outlook(view))
        set_text_or_hide(self._detail, wrappable(_activity_details(view)))
        self._model_name.setText(one_line(status.model or "", 60))
        set_text_or_hide(self._problem, wrappable(status.note))

    def _present_advice(self, view: SessionView, now: int) -> None:
        """Show the advice for a yellow or red gauge, or mention a recent automatic rollover."""
        automatic = automatic_rollover(view, now, _OUTCOME_SHOWN_MS)
        # If the session will roll over by itself, the advice is "Keep working". That would be wrong
        # while the agent waits, and pointless when it is idle.
        can_work = view.active and view.status.activity != "waiting"
        if view.prescription and (view.needs_rollover or can_work):
            tone = band_tone(view.status) if view.needs_rollover else "good"
            set_text_or_hide(self._advice, wrappable(view.prescription.what), tone)
        elif automatic:
            text = _("Rolled over by itself at {time}.").format(time=clock(automatic.time))
            set_text_or_hide(self._advice, text, "good")
        else:
            set_text_or_hide(self._advice, "")

    def present_usage(self, session: UsageTotal | None, today: UsageTotal | None) -> None:
        """Show what the session and the day have used, with the details in a tooltip."""
        line = _("This session {session} · today {today}")
        self._usage.setText(
            line.format(session=_cost_or_tokens(session), today=_cost_or_tokens(today))
        )
        details = []
        if session:
            details.append(usage_words.usage_sentence(session))
            # Today's reasons mostly cover the session's, but an older session has its own.
            omissions = usage_words.omissions(today) if today else []
            details += omissions or usage_words.omissions(session)
        details.append(usage_words.estimate_note())
        self._usage.setToolTip(tooltip_text("\n".join(details)))


def _cost_or_tokens(total: UsageTotal | None) -> str:
    """Return the cost, or the tokens where no model has a price."""
    if total is None or total.tokens is None:
        return words.UNKNOWN
    if total.cost is None:
        return _("{count} tokens").format(count=short_count(total.tokens))
    return usage_words.cost(total)


def _outlook(view: SessionView) -> str:
    """Return the text under the figures, on what will happen next."""
    status = view.status
    if status.health != "ok":
        return ""
    if status.likely_tokens is None:
        return _("The gauge starts with the model's first answer.")
    if status.remaining_tokens is None:  # the figures are hidden, so give the size here
        return words.usage(status)
    if not view.active and not view.near_limit:
        return _("Last active: {time}").format(time=when(status.updated_at))
    return words.outlook(status)


def _activity_details(view: SessionView) -> str:
    """Say why the work stopped, and which jobs still run. A wait has a card of its own."""
    status = view.status
    if status.activity == "waiting":
        return ""
    stopped = status.activity == "stopped" or status.stopped_short
    sentence = activity_sentence(status) if stopped else ""
    return f"{sentence}\n{activity_detail(status)}".strip()


class RolloverCard(QFrame):
    """The card with the round button, the size that it would leave, and the last receipt."""

    preview_requested = Signal(object)

    def __init__(self, model: TrayModel) -> None:
        super().__init__()
        self.setProperty("card", "plain")
        self._model = model
        self.button = RoundButton(model, _QUIET_BUTTON_SIDE)
        self._title = ElidedLabel(role="heading")
        self._preview_link = button(
            _("Preview…"), lambda: self.preview_requested.emit(self.button.view), "quiet"
        )
        self._preview_link.setObjectName("link")
        self._session = ElidedLabel()
        self._detail = Label(role="caption", tone="muted", wrap=True)
        self._receipt_text = Label(role="caption", wrap=True)
        self._receipt = card()
        self._receipt.setLayout(row(self._receipt_text, margin=GRID))
        self._notes = ElidedLabel(role="caption", tone="muted")
        self._with_notes = button(_("Write notes, then roll over"), self._roll_with_notes)
        self._cancel = button(_("Cancel"), self._cancel_command)

        heading = row(self._title, self._preview_link, wide=self._title)
        text = column(STRETCH, heading, self._session, self._detail, STRETCH, gap=2)
        options = row(self._notes, self._with_notes, self._cancel, wide=self._notes)
        self._options = widget_with_layout(column(rule(), options))
        whole = column(row(self.button, text), self._receipt, self._options)
        self.setLayout(padded(whole, left=12, top=GRID, right=12, bottom=GRID))

    def present(self, view: SessionView) -> None:
        """Show what the button would do to this session."""
        self.button.present(view)
        side = _BUTTON_SIDE if _is_urgent(view) else _QUIET_BUTTON_SIDE
        self.button.setFixedSize(side, side)
        self._title.setText(self.button.state.title)
        self._session.setText(name_of(view, length=200))
        self._present_options(view)

        receipt = _recent_receipt(view, self._model.clock())
        set_text_or_hide(self._detail, self._detail_text(view, receipt))
        self._receipt.setVisible(receipt is not None and self.button.state.phase != "waiting")
        if receipt:
            self._receipt_text.setText(wrappable(receipt.message))
            restyle(self._receipt, "card", "good" if receipt.ok else "danger")

    def _detail_text(self, view: SessionView, receipt: Receipt | None) -> str:
        """Return the explanation under the title, or an empty string if none is needed."""
        state = self.button.state
        # Just after a rollover, another is refused with "Nothing to archive yet". Above a good
        # receipt, that would look like a refusal of the command that has just run.
        if receipt and receipt.ok and state.detail == view.status.refusal:
            return ""
        is_ready = state.phase == "ready" and view.pending_command is None
        return "" if is_ready and not _is_urgent(view) else state.detail

    def _present_options(self, view: SessionView) -> None:
        """Offer to cancel the waiting command or, near the limit, to have notes written first.

        Notes are not offered if they are fresh and the session will roll over by itself.
        """
        is_pending = view.pending_command is not None
        offers_notes = _is_urgent(view) and (view.needs_rollover or view.notes != "fresh")
        self._options.setVisible(is_pending or offers_notes)
        notes = {"none": _("No notes"), "fresh": _("Fresh notes"), "stale": _("Stale notes")}
        self._notes.setText(notes[view.notes])
        self._notes.set_tone("good" if view.notes == "fresh" else "muted")
        self._with_notes.setVisible(not is_pending)
        self._with_notes.setEnabled(self.button.state.phase == "ready")
        self._cancel.setVisible(is_pending)

    def present_sizes(self, before: int | None, after: int | None) -> None:
        """Show the token counts before and after a rollover on the link to the preview.

        If either is unknown, or little would be gained, the link just says "Preview…".
        """
        if before is None or after is None or after > before * _MOST_SHARE_LEFT:
            text = _("Preview…")
            tooltip = ""
        else:
            text = f"{short_count(before)} → {short_count(after)}"
            tooltip = _("Tokens now, and after a rollover. Click to preview the new window.")
        self._preview_link.setText(text)
        self._preview_link.setToolTip(tooltip)
        self._preview_link.setAccessibleDescription(tooltip)

    def _roll_with_notes(self) -> None:
        if self.button.view:
            self._model.send_command(self.button.view, "notes-then-rollover")

    def _cancel_command(self) -> None:
        if self.button.view:
            self._model.cancel(self.button.view)


def _is_urgent(view: SessionView) -> bool:
    """Return whether the gauge is yellow or red, with no question from the agent to come first."""
    return view.near_limit and view.status.activity != "waiting"


def _recent_receipt(view: SessionView, now: int) -> Receipt | None:
    """Return a recent receipt, unless the session has rolled over by itself since."""
    receipt = view.receipt
    if receipt is None or abs(now - receipt.time) >= _OUTCOME_SHOWN_MS:
        return None
    automatic = automatic_rollover(view, now, _OUTCOME_SHOWN_MS)
    return None if automatic and automatic.time > receipt.time else receipt


def _notice_card(notice: PanelNotice) -> QFrame:
    """Return a card with a notice's title, its selectable text and its buttons."""
    text = Label(wrappable(notice.text), "caption", wrap=True)
    if not notice.text:
        text.hide()
    text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    title = Label(notice.title, "heading", wrap=True)
    layout = column(column(title, text, gap=4), margin=12)
    if notice.choices:
        layout.addLayout(row(*map(_choice_button, notice.choices), STRETCH))

    frame = card(notice.kind)
    frame.setAccessibleName(notice.title)
    frame.setLayout(layout)
    return frame


def _choice_button(choice: Choice) -> QPushButton:
    push_button = button(choice.label, choice.on_click, "primary" if choice.primary else "plain")
    push_button.setEnabled(choice.enabled)
    return push_button


class NoticeStack(QWidget):
    """A column of cards, one for each notice. They are rebuilt only when the notices change."""

    def __init__(self) -> None:
        super().__init__()
        self._notices: list[PanelNotice] = []
        self._column = column()
        self.setLayout(self._column)

    def present(self, notices: list[PanelNotice]) -> None:
        self.setVisible(bool(notices))
        if notices == self._notices:
            return
        self._notices = notices
        clear_layout(self._column)
        for notice in notices:
            notice_card = _notice_card(notice)
            self._column.addWidget(notice_card)
            notice_card.show()
