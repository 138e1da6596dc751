"""Builds the list of toasts to show, with their texts and buttons.

A toast is a small notification. The rules in `rules.toasts` decide when one about a session's gauge
or activity is due. Those that only answer a click in the tray are decided here.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ctxtray.commands.inbox import Receipt
from ctxtray.i18n import _, ngettext
from ctxtray.monitor.button import button_state
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.status import Band, Status
from ctxtray.rules.toasts.pressure import ROLLOVER_TOAST_MS, TOAST_MS, Alerts, is_in_future
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_detail, activity_label, activity_sentence
from ctxtray.rules.wording.diagnosis import advice_and_outlook
from ctxtray.ui.common.layout import wrappable
from ctxtray.ui.common.theme import Tone
from ctxtray.ui.tray.model import CONFIRMATION_MS, WAITING_TOAST_DELAY_MS, Confirmation, TrayModel
from ctxtray.ui.tray.notices import Choice, PanelNotice, failure_notice
from ctxtray.ui.tray.wording import (
    activity_look,
    automatic_rollover,
    join_with_dots,
    name_of,
    project_of,
)

if TYPE_CHECKING:
    from ctxtray.ui.tray.controller import Tray

_MOST_TOASTS = 3
_MS_PER_MINUTE = 60_000
_BEFORE_ALL_OTHERS = 0
"""The `raised_at` of a toast that answers a click, so that older toasts never crowd it out."""

ToastId = tuple[str, str]
"""The session's key, and a name for the event. A toast keeps its id while it is updated."""


@dataclass(frozen=True, kw_only=True)
class Toast:
    """One message about a session, and what a click on each of its parts does."""

    id: ToastId
    view: SessionView | None = None
    session: str = ""
    """The session's name as it is shown, with secrets masked."""
    tone: Tone
    glyph: str | None = None
    """The icon that stands in place of the gauge."""
    title: str
    text: str
    raised_at: int
    """When the toast first appeared. Toasts are shown in this order."""
    deadline: int | None
    """When the toast disappears, or None if it stays until its cause is over."""
    choices: tuple[Choice, ...] = ()
    dismiss: Callable[[], object] = field(compare=False)
    open: Callable[[], object] = field(compare=False)
    mute: Callable[[], object] | None = field(default=None, compare=False)

    @property
    def button_labels(self) -> list[str]:
        return [choice.label for choice in self.choices]


def toasts(model: TrayModel, tray: "Tray") -> list[Toast]:
    """Return the toasts to show now, the oldest first, so that a new one never moves an old one.

    If there are more than four, the first three are followed by one that stands for the rest.
    """
    found: list[Toast] = []
    for view in model.snapshot.sessions:
        found += _session_toasts(model, tray, view)
    confirmation = model.confirmation
    if confirmation and is_in_future(confirmation.time + CONFIRMATION_MS, model.clock()):
        found.append(_confirmation_toast(model, tray, confirmation))
    found.sort(key=lambda toast: toast.raised_at)
    rest = found[_MOST_TOASTS:]
    if len(rest) < 2:
        return found
    return [*found[:_MOST_TOASTS], _more_toast(rest, tray)]


def _session_toasts(model: TrayModel, tray: "Tray", view: SessionView) -> Iterator[Toast]:
    """Yield one session's toasts: about its activity, its gauge, and its last command."""
    now = model.clock()
    attention = model.attention.get(view.key)
    if attention and attention.raised_at and attention.shows(now):
        yield _activity_toast(model, tray, view, attention.raised_at)

    alerts = model.state.alerts.get(view.key, Alerts())
    if attention and attention.raised_at and view.status.activity == "failed":
        alerts = Alerts()  # the failure's toast already says what to do
    band = alerts.showing(now)  # "remind" (yellow) or "handoff" (red), while its warning lasts
    if band:
        yield _warning_toast(model, tray, view, band, alerts.deadlines[band])
    elif is_in_future(alerts.cut_deadline, now) and automatic_rollover(view, now, TOAST_MS):
        # `cut_deadline` is set when any rollover or summary ends a warning that was on screen.
        yield _rollover_toast(model, tray, view, alerts.cut_deadline)

    yield from _command_toasts(model, tray, view, warning_shown=band is not None)


def _command_toasts(
    model: TrayModel, tray: "Tray", view: SessionView, *, warning_shown: bool
) -> Iterator[Toast]:
    """Yield the toast about a command that the user sent from the tray, if one is due.

    Without it, the result of a click would go unseen while the panel is closed.
    """
    now = model.clock()
    sent_at = model.command_sent_at.get(view.key)
    if sent_at is None:
        return
    receipt = view.receipt
    if receipt and receipt.time >= sent_at:
        deadline = receipt.time + (ROLLOVER_TOAST_MS if receipt.rolled_over else TOAST_MS)
        if receipt.time <= now < deadline:
            yield _receipt_toast(model, tray, view, receipt, deadline)
    elif view.pending_command and view.key in model.unseen_commands and not warning_shown:
        # A warning toast already says what the command is waiting for.
        deadline = sent_at + ROLLOVER_TOAST_MS
        if sent_at + WAITING_TOAST_DELAY_MS <= now < deadline:
            yield _waiting_toast(model, tray, view, deadline)


def _activity_toast(model: TrayModel, tray: "Tray", view: SessionView, raised_at: int) -> Toast:
    """Return the toast for a turn that is done, waits for the user, or has failed."""
    masked = model.masked(view)
    status = masked.status
    glyph, tone = activity_look(status)
    failure = None
    if status.activity == "failed":
        failure = failure_notice(model, masked, lambda _masked: tray.hand_off(view))
    if status.activity == "done" and not status.stopped_short:
        tone = "good"

    remedies = failure.choices if failure else ()
    open_in_dsh = Choice(_("Open in dsh"), partial(model.open_in_dsh, view), primary=not remedies)
    return Toast(
        id=(view.key, f"{status.activity} {status.activity_since}"),
        view=view,
        session=join_with_dots(name_of(masked), project_of(masked)),
        tone=tone,
        glyph=glyph,
        title=activity_label(status),
        text=wrappable(_activity_text(status, failure).strip()),
        raised_at=raised_at,
        deadline=raised_at + TOAST_MS if status.activity == "done" else None,
        choices=(*remedies, open_in_dsh),
        dismiss=partial(model.dismiss_activity_toast, view.key),
        open=partial(tray.open_panel, view.key),
        mute=partial(model.mute, view.key, muted=True),
    )


def _activity_text(status: Status, failure: PanelNotice | None) -> str:
    detail = activity_detail(status)
    if status.activity == "waiting":
        return detail or activity_sentence(status)
    if status.stopped_short:  # by the output limit, or a goal that is blocked or out of rounds
        return f"{activity_sentence(status)}\n{detail}"
    if status.activity == "done":
        minutes = (status.turn_ms or 0) // _MS_PER_MINUTE
        return _("The turn took {minutes:,} min.").format(minutes=minutes) + f"\n{detail}"
    if failure:
        return f"{failure.title}\n{failure.text}"
    return status.last_error or ""


def _warning_toast(
    model: TrayModel, tray: "Tray", view: SessionView, band: Band, deadline: int
) -> Toast:
    """Return the warning that the gauge has turned yellow or red."""
    return Toast(
        id=(view.key, band),
        view=view,
        session=name_of(model.masked(view)),
        tone="danger" if band == "handoff" else "accent",
        title=words.band(band),
        text=view.waiting_message or advice_and_outlook(view.status, view.prescription),
        raised_at=deadline - TOAST_MS,
        deadline=deadline,
        choices=_warning_choices(model, tray, view, band),
        dismiss=partial(model.dismiss_gauge_toast, view.key),
        open=partial(tray.open_panel, view.key),
        mute=partial(model.mute, view.key, muted=True),
    )


def _warning_choices(
    model: TrayModel, tray: "Tray", view: SessionView, band: Band
) -> tuple[Choice, ...]:
    """Return the buttons of a warning, with the best one first. GNOME shows no more than three."""
    best, *others = _rollover_choices(model, tray, view)
    if not view.needs_rollover:  # the session will roll over by itself
        return (best,)

    def copy_compact() -> None:
        tray.copy_compact()
        model.dismiss_gauge_toast(view.key)

    if band == "handoff":
        others.append(Choice(_("Hand off…"), partial(tray.hand_off, view)))
    else:
        others.append(Choice(_("Copy /compact"), copy_compact))
    return (replace(best, primary=True), *others)


def _rollover_choices(model: TrayModel, tray: "Tray", view: SessionView) -> list[Choice]:
    """Return the ways to roll over, the best first.

    Unless its notes are up to date, the agent should write them first, to remember more.
    """
    label = _("Roll over") if view.needs_rollover else _("Roll over now")
    phase = button_state(view, model.clock()).phase
    if phase == "grey":  # a rollover is not possible, and the panel says why
        return [Choice(label, partial(tray.open_panel, view.key))]
    send = partial(model.send_command, view)
    roll_over = Choice(label, partial(send, "rollover"), enabled=phase == "ready")
    if view.notes == "fresh":
        return [roll_over]
    notes_first = partial(send, "notes-then-rollover")
    with_notes = Choice(_("Write notes, then roll over"), notes_first, enabled=phase == "ready")
    return [with_notes, roll_over]


def _rollover_toast(model: TrayModel, tray: "Tray", view: SessionView, deadline: int) -> Toast:
    """Return the toast that follows a warning when the session has rolled over by itself."""
    return Toast(
        id=(view.key, f"window {view.status.window_no}"),
        view=view,
        session=name_of(model.masked(view)),
        tone="good",
        glyph="rollover",
        title=_("Rolled over by itself"),
        text=_("The old window stays in the archive."),
        raised_at=deadline - ROLLOVER_TOAST_MS,
        deadline=deadline,
        dismiss=partial(model.dismiss_gauge_toast, view.key),
        open=partial(tray.open_panel, view.key),
    )


def _receipt_toast(
    model: TrayModel, tray: "Tray", view: SessionView, receipt: Receipt, deadline: int
) -> Toast:
    masked = model.masked(view)
    if not receipt.ok:
        title = _("That did not work")
    elif receipt.action == "handoff":
        title = _("Handed off")
    elif receipt.rolled_over:
        title = _("Rolled over")
    else:
        title = _("Done")
    return Toast(
        id=(view.key, receipt.id),
        view=view,
        session=name_of(masked),
        tone="good" if receipt.ok else "danger",
        glyph="check" if receipt.ok else "break",
        title=title,
        text=wrappable(masked.receipt.message if masked.receipt else ""),
        raised_at=_BEFORE_ALL_OTHERS,
        deadline=deadline,
        dismiss=partial(model.dismiss_receipt_toast, view.key),
        open=partial(tray.open_panel, view.key),
    )


def _waiting_toast(model: TrayModel, tray: "Tray", view: SessionView, deadline: int) -> Toast:
    """Return the toast for a command that was sent from the tray and cannot run yet."""
    return Toast(
        id=(view.key, f"queued {deadline}"),
        view=view,
        session=name_of(model.masked(view)),
        tone="accent",
        glyph="wait",
        title=_("Waiting"),
        text=view.waiting_message,
        raised_at=_BEFORE_ALL_OTHERS,
        deadline=deadline,
        choices=(Choice(_("Cancel"), partial(model.cancel, view)),),
        dismiss=partial(model.dismiss_waiting_toast, view.key),
        open=partial(tray.open_panel, view.key),
    )


def _confirmation_toast(model: TrayModel, tray: "Tray", confirmation: Confirmation) -> Toast:
    return Toast(
        id=("", f"confirmed {confirmation.time}"),
        tone="good",
        glyph="check",
        title=confirmation.title,
        text=confirmation.text,
        raised_at=_BEFORE_ALL_OTHERS,
        deadline=confirmation.time + CONFIRMATION_MS,
        dismiss=model.dismiss_confirmation,
        open=tray.open_panel,
    )


def _more_toast(rest: list[Toast], tray: "Tray") -> Toast:
    """Return a toast such as "5 more messages". Dismissing it dismisses all of them."""

    def dismiss() -> None:
        for toast in rest:
            toast.dismiss()

    title = ngettext("{count} more message", "{count} more messages", len(rest))
    return Toast(
        id=("", "more"),
        tone="text",
        glyph="more",
        title=title.format(count=len(rest)),
        text=_("Open the panel to see every session."),
        raised_at=rest[0].raised_at,
        deadline=None,
        dismiss=dismiss,
        open=tray.open_panel,
    )
