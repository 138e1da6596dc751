"""Which toasts are up, and what they say. Our own windows or the desktop's notifications then show them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ctxtray.i18n import _, ngettext
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.status import Band
from ctxtray.rules.toasts.pressure import CUT_TOAST_MS, TOAST_MS, is_ahead
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label, activity_sentence
from ctxtray.ui.common.layout import wrappable
from ctxtray.ui.common.theme import Tone
from ctxtray.ui.tray.menu import Windows
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.notices import Choice, failure_notice
from ctxtray.ui.tray.wording import (
    ACTIVITY_LOOKS,
    automatic_rollover,
    button_state,
    name_of,
    project_of,
)

_MOST_TOASTS = 3


@dataclass(frozen=True, kw_only=True)
class Toast:
    """One message about a session, and what a click on each of its parts does."""

    id: tuple[str, str]
    """The session's key, and what is told."""
    view: SessionView
    session: str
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
    """The oldest first, so that none has to make way. Past three, one more stands for all the rest."""
    found = [
        toast for view in model.snapshot.sessions for toast in _SessionToasts(model, windows, view)
    ]
    found.sort(key=lambda toast: toast.raised_at)
    shown, rest = found[:_MOST_TOASTS], found[_MOST_TOASTS:]
    return found if len(rest) < 2 else [*shown, _summary(rest, windows)]


def _summary(rest: list[Toast], windows: Windows) -> Toast:
    def dismiss() -> None:
        for toast in rest:
            toast.dismiss()

    return replace(
        rest[0],
        id=("", "more"),
        session="",
        tone="text",
        glyph="more",
        title=ngettext("{count} more message", "{count} more messages", len(rest)).format(
            count=len(rest)
        ),
        text=_("Open the panel to see every session."),
        deadline=None,
        choices=(),
        dismiss=dismiss,
        open=windows.open_panel,
        mute=None,
    )


class _SessionToasts:
    """The toasts of one session."""

    def __init__(self, model: TrayModel, windows: Windows, view: SessionView) -> None:
        self._model, self._windows, self._view = model, windows, view
        self._open = partial(windows.open_panel, view.key)
        self._mute = partial(model.mute, view.key, True)
        self._toast = partial(Toast, view=view, session=name_of(view), open=self._open)

    def __iter__(self) -> Iterator[Toast]:
        model, view, now = self._model, self._view, self._model.clock()
        attention, alerts = model.attention.get(view.key), model.state.alerts.get(view.key)
        if attention and attention.raised_at and attention.shows(now):
            yield self._news(attention.raised_at)
        if alerts and not (
            attention and attention.raised_at and view.status.activity == "failed"
        ):  # it has the remedy
            if band := alerts.showing(now):
                yield self._warning(band, alerts.deadlines[band])
            elif is_ahead(alerts.cut_deadline, now) and automatic_rollover(view, now, TOAST_MS):
                yield self._rolled_over(alerts.cut_deadline)
        # A rollover shows in the gauge. Any other answer to a click would go unseen with the panel closed.
        receipt, asked = view.receipt, model.asked.get(view.key)
        if (
            receipt
            and asked
            and asked <= receipt.time <= now < receipt.time + TOAST_MS
            and not receipt.rolled_over
        ):
            done = _("Handed off") if receipt.action == "handoff" else _("Done")
            yield self._toast(
                id=(view.key, receipt.id),
                tone="good" if receipt.ok else "danger",
                glyph="check" if receipt.ok else "break",
                title=done if receipt.ok else _("That did not work"),
                text=wrappable(receipt.message),
                raised_at=0,  # the answer to a click never waits for a place
                deadline=receipt.time + TOAST_MS,
                dismiss=partial(model.dismiss_receipt, view.key),
            )

    def _news(self, raised_at: int) -> Toast:
        view, status = self._view, self._view.status
        glyph, tone = ACTIVITY_LOOKS[status.activity]
        failure = (
            failure_notice(self._model, view, self._windows.hand_off)
            if status.activity == "failed"
            else None
        )
        if status.activity == "done":
            tone, text = (
                "good",
                _("The turn took {minutes:,} min.").format(minutes=(status.turn_ms or 0) // 60_000),
            )
        elif status.activity == "waiting":
            text = activity_sentence(status)
        else:
            text = wrappable(
                f"{failure.title}\n{failure.text}" if failure else status.last_error or ""
            )
        return self._toast(
            id=(view.key, f"{status.activity} {status.activity_since}"),
            session=" · ".join(filter(None, (name_of(view), project_of(view)))),
            tone=tone,
            glyph=glyph,
            title=activity_label(status),
            text=text,
            raised_at=raised_at,
            deadline=raised_at + TOAST_MS if status.activity == "done" else None,
            choices=failure.choices if failure else (),
            dismiss=partial(self._model.dismiss_news, view.key),
            mute=self._mute,
        )

    def _warning(self, band: Band, deadline: int) -> Toast:
        model, view = self._model, self._view
        state, dismiss = button_state(view, model.clock()), partial(model.dismiss_toast, view.key)
        ready = state.phase == "ready"

        def copy() -> None:
            self._windows.copy_compact()
            dismiss()

        # When it cannot roll over, the panel gives the reason and the remedy.
        roll = partial(model.ask, view, "rollover") if ready else self._open
        choices = [
            Choice(_("Roll over"), roll, primary=True, enabled=ready or state.phase == "grey")
        ]
        if band == "handoff":
            with_notes = partial(model.ask, view, "notes-then-rollover")
            choices.append(Choice(_("Write notes, then roll over"), with_notes, enabled=ready))
            choices.append(Choice(_("Hand off…"), partial(self._windows.hand_off, view)))
        else:
            choices.append(Choice(_("Copy /compact"), copy))
        return self._toast(
            id=(view.key, band),
            tone="danger" if band == "handoff" else "accent",
            title=words.band(band),
            text=view.waiting_message or words.outlook(view.status) or words.usage(view.status),
            raised_at=deadline - TOAST_MS,
            deadline=deadline,
            choices=tuple(choices),
            dismiss=dismiss,
            mute=self._mute,
        )

    def _rolled_over(self, deadline: int) -> Toast:
        view = self._view
        return self._toast(
            id=(view.key, f"window {view.status.window_no}"),
            tone="good",
            glyph="rollover",
            title=_("Rolled over by itself"),
            text=_("The old window stays in the archive."),
            raised_at=deadline - CUT_TOAST_MS,
            deadline=deadline,
            dismiss=partial(self._model.dismiss_toast, view.key),
        )
