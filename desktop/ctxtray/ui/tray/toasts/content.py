"""Which toasts are up, and what they say.

`rules.toasts` decides when one is due. `windows` or `notifications` puts it on the screen.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ctxtray.commands.inbox import Receipt
from ctxtray.i18n import _, ngettext
from ctxtray.monitor.button import button_state
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.status import Band
from ctxtray.rules.toasts.pressure import CUT_TOAST_MS, TOAST_MS, is_ahead
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_detail, activity_label, activity_sentence
from ctxtray.rules.wording.diagnosis import advice_and_outlook
from ctxtray.ui.common.layout import wrappable
from ctxtray.ui.common.theme import Tone
from ctxtray.ui.tray.menu import Windows
from ctxtray.ui.tray.model import CONFIRMATION_MS, WAIT_TOLD_AFTER_MS, Confirmation, TrayModel
from ctxtray.ui.tray.notices import Choice, failure_notice
from ctxtray.ui.tray.wording import activity_look, automatic_rollover, dotted, name_of, project_of

_MOST_TOASTS = 3

ToastId = tuple[str, str]
"""The session's key, and what is told."""


@dataclass(frozen=True, kw_only=True)
class Toast:
    """One message about a session, and what a click on each of its parts does."""

    id: ToastId
    view: SessionView | None = None
    session: str = ""
    tone: Tone
    glyph: str | None = None
    """The icon that stands in place of the gauge."""
    title: str
    text: str
    raised_at: int
    deadline: int | None
    """None if it stays until its cause is over."""
    choices: tuple[Choice, ...] = ()
    dismiss: Callable[[], object] = field(compare=False)
    open: Callable[[], object] = field(compare=False)
    mute: Callable[[], object] | None = field(default=None, compare=False)


def toasts(model: TrayModel, windows: Windows) -> list[Toast]:
    """Return the toasts to show, the oldest first so that none has to make way.

    Past three, one more stands for all the rest.
    """
    found: list[Toast] = []
    for view in model.snapshot.sessions:
        found += _session_toasts(model, windows, view)
    confirmation = model.confirmation
    if confirmation and is_ahead(confirmation.time + CONFIRMATION_MS, model.clock()):
        found.append(_confirmation_toast(model, windows, confirmation))
    found.sort(key=lambda toast: toast.raised_at)
    rest = found[_MOST_TOASTS:]
    if len(rest) < 2:
        return found
    return [*found[:_MOST_TOASTS], _summary_toast(rest, windows)]


def _session_toasts(model: TrayModel, windows: Windows, view: SessionView) -> Iterator[Toast]:
    """Yield one session's toasts: about its activity, its gauge, and its last command."""
    now = model.clock()
    attention = model.attention.get(view.key)
    failure_told = False
    if attention and attention.raised_at:
        failure_told = view.status.activity == "failed"
        if attention.shows(now):
            yield _activity_toast(model, windows, view, attention.raised_at)

    alerts = model.state.alerts.get(view.key)
    band = None
    if alerts and not failure_told:  # a failure's toast has the remedy already
        band = alerts.showing(now)
        if band:
            yield _pressure_toast(model, windows, view, band, alerts.deadlines[band])
        elif is_ahead(alerts.cut_deadline, now) and automatic_rollover(view, now, TOAST_MS):
            yield _rollover_toast(model, windows, view, alerts.cut_deadline)

    # With the panel closed, the answer to a click would go unseen.
    asked_at = model.asked.get(view.key)
    if asked_at is None:
        return
    receipt = view.receipt
    if receipt and receipt.time >= asked_at:
        deadline = receipt.time + (CUT_TOAST_MS if receipt.rolled_over else TOAST_MS)
        if receipt.time <= now < deadline:
            yield _receipt_toast(model, windows, view, receipt, deadline)
    elif view.pending_command and view.key in model.untold_waits and not band:
        # A warning says itself what a command waits for.
        deadline = asked_at + CUT_TOAST_MS
        if asked_at + WAIT_TOLD_AFTER_MS <= now < deadline:
            yield _waiting_toast(model, windows, view, deadline)


def _activity_toast(model: TrayModel, windows: Windows, view: SessionView, raised_at: int) -> Toast:
    """Return the toast for a turn that is done, waits for the person, or has failed."""
    masked = model.masked(view)
    status = masked.status
    glyph, tone = activity_look(status)
    failure = None
    if status.activity == "failed":
        failure = failure_notice(model, masked, lambda _masked: windows.hand_off(view))
    if status.activity == "waiting":
        text = activity_detail(status) or activity_sentence(status)
    elif status.stopped_short:
        text = f"{activity_sentence(status)}\n{activity_detail(status)}"
    elif status.activity == "done":
        minutes = (status.turn_ms or 0) // 60_000
        text = _("The turn took {minutes:,} min.").format(minutes=minutes)
        text += f"\n{activity_detail(status)}"
        tone = "good"
    elif failure:
        text = f"{failure.title}\n{failure.text}"
    else:
        text = status.last_error or ""
    remedies = failure.choices if failure else ()
    go_there = Choice(_("Open in dsh"), partial(model.open_in_dsh, view), primary=not remedies)
    return Toast(
        id=(view.key, f"{status.activity} {status.activity_since}"),
        view=view,
        session=dotted(name_of(masked), project_of(view)),
        tone=tone,
        glyph=glyph,
        title=activity_label(status),
        text=wrappable(text.strip()),
        raised_at=raised_at,
        deadline=raised_at + TOAST_MS if status.activity == "done" else None,
        choices=(*remedies, go_there),
        dismiss=partial(model.dismiss_news, view.key),
        open=partial(windows.open_panel, view.key),
        mute=partial(model.mute, view.key, True),
    )


def _pressure_toast(
    model: TrayModel, windows: Windows, view: SessionView, band: Band, deadline: int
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
        choices=_pressure_choices(model, windows, view, band),
        dismiss=partial(model.dismiss_toast, view.key),
        open=partial(windows.open_panel, view.key),
        mute=partial(model.mute, view.key, True),
    )


def _pressure_choices(
    model: TrayModel, windows: Windows, view: SessionView, band: Band
) -> tuple[Choice, ...]:
    """Return the buttons of a warning, with the best one first. GNOME shows no more than three.

    The agent remembers much more after a rollover if it has fresh notes, so writing them is the
    best choice unless it has. If the session will roll over by itself, there is only one button,
    and it is not highlighted.
    """
    phase = button_state(view, model.clock()).phase
    enabled = phase == "ready"
    label = _("Roll over") if view.needs_rollover else _("Roll over now")
    if phase == "grey":
        # A rollover is not possible. The panel gives the reason and the remedy.
        choices = [Choice(label, partial(windows.open_panel, view.key))]
    else:
        choices = [Choice(label, partial(model.ask, view, "rollover"), enabled=enabled)]
        if view.notes != "fresh":
            notes_first = partial(model.ask, view, "notes-then-rollover")
            choices.insert(
                0, Choice(_("Write notes, then roll over"), notes_first, enabled=enabled)
            )
    best, *others = choices
    if not view.needs_rollover:
        return (best,)

    def copy_compact() -> None:
        windows.copy_compact()
        model.dismiss_toast(view.key)

    if band == "handoff":
        others.append(Choice(_("Hand off…"), partial(windows.hand_off, view)))
    else:
        others.append(Choice(_("Copy /compact"), copy_compact))
    return (replace(best, primary=True), *others)


def _rollover_toast(model: TrayModel, windows: Windows, view: SessionView, deadline: int) -> Toast:
    """Return the toast that follows a warning when the session has rolled over by itself."""
    return Toast(
        id=(view.key, f"window {view.status.window_no}"),
        view=view,
        session=name_of(model.masked(view)),
        tone="good",
        glyph="rollover",
        title=_("Rolled over by itself"),
        text=_("The old window stays in the archive."),
        raised_at=deadline - CUT_TOAST_MS,
        deadline=deadline,
        dismiss=partial(model.dismiss_toast, view.key),
        open=partial(windows.open_panel, view.key),
    )


def _receipt_toast(
    model: TrayModel, windows: Windows, view: SessionView, receipt: Receipt, deadline: int
) -> Toast:
    """Return the toast with the answer to a command that was given from the tray."""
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
        session=name_of(model.masked(view)),
        tone="good" if receipt.ok else "danger",
        glyph="check" if receipt.ok else "break",
        title=title,
        text=wrappable(receipt.message),
        raised_at=0,  # the answer to a click never waits for a place
        deadline=deadline,
        dismiss=partial(model.dismiss_receipt, view.key),
        open=partial(windows.open_panel, view.key),
    )


def _waiting_toast(model: TrayModel, windows: Windows, view: SessionView, deadline: int) -> Toast:
    """Return the toast for a command that was given from the tray, and cannot run yet."""
    return Toast(
        id=(view.key, f"queued {deadline}"),
        view=view,
        session=name_of(model.masked(view)),
        tone="accent",
        glyph="wait",
        title=_("Waiting"),
        text=view.waiting_message,
        raised_at=0,
        deadline=deadline,
        choices=(Choice(_("Cancel"), partial(model.cancel, view)),),
        dismiss=partial(model.dismiss_wait, view.key),
        open=partial(windows.open_panel, view.key),
    )


def _confirmation_toast(model: TrayModel, windows: Windows, confirmation: Confirmation) -> Toast:
    """Return the toast for an action that the tray has carried out itself."""
    return Toast(
        id=("", f"confirmed {confirmation.time}"),
        tone="good",
        glyph="check",
        title=confirmation.title,
        text=confirmation.text,
        raised_at=0,
        deadline=confirmation.time + CONFIRMATION_MS,
        dismiss=model.dismiss_confirmation,
        open=windows.open_panel,
    )


def _summary_toast(rest: list[Toast], windows: Windows) -> Toast:
    """Return one toast that stands for several."""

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
        open=windows.open_panel,
    )
