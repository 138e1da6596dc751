"""Builds the notices that the panel shows as cards, such as errors and the offer to connect."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from ctxtray.clock import moment
from ctxtray.connection.engine_state import Incident, IncidentKind
from ctxtray.i18n import N_, _
from ctxtray.monitor.button import button_state
from ctxtray.monitor.snapshot import HomeView, SessionView
from ctxtray.paths import can_demo
from ctxtray.rules.wording.activity import activity_detail, activity_sentence
from ctxtray.text import clip, one_line
from ctxtray.ui.common.widgets import CardKind
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.wording import join_with_dots

_BY_URGENCY = ("danger", "accent", "plain")
_LAST_TIME_MS = 2**32 * 1000
"""The latest time that we format. An incident's time comes from a file, and may be absurd."""


@dataclass(frozen=True)
class Choice:
    """A button on a notice or a toast."""

    label: str
    on_click: Callable[[], object] = field(compare=False)
    primary: bool = False
    enabled: bool = True


@dataclass(frozen=True)
class PanelNotice:
    """The content of one card. Its `id` is stored once the user has dismissed it."""

    id: str
    kind: CardKind
    title: str
    text: str
    choices: tuple[Choice, ...] = ()


def notices(model: TrayModel) -> list[PanelNotice]:
    """Return the notices that the user has not dismissed, the most urgent first."""
    found = list(_tray_notices(model))
    for home in model.snapshot.homes:
        found += _home_notices(model, home)
    unseen = [notice for notice in found if notice.id not in model.state.seen]
    return sorted(unseen, key=lambda notice: _BY_URGENCY.index(notice.kind))


def wait_notice(model: TrayModel, view: SessionView) -> PanelNotice | None:
    """Return a notice on what the agent is waiting for, or None if it is not waiting."""
    status = view.status
    if status.activity != "waiting":
        return None
    title = activity_sentence(status)
    reply = Choice(_("Reply in dsh"), partial(model.open_in_dsh, view), primary=True)
    return PanelNotice(f"wait {view.key}", "info", title, activity_detail(status), (reply,))


def failure_notice(
    model: TrayModel, view: SessionView, hand_off: Callable[[SessionView], object]
) -> PanelNotice | None:
    """Return a notice on why the session's last turn failed, or None if it did not.

    It has a button if one click can fix the problem. `hand_off` is called for "Hand off…".
    """
    status = view.status
    advice = status.advice
    if advice is None:
        return None
    choices: tuple[Choice, ...] = ()
    if advice.action == "rollover":
        ready = button_state(view, model.clock()).phase == "ready"
        roll_over = partial(model.send_command, view, "rollover")
        choices = (Choice(_("Roll over"), roll_over, primary=True, enabled=ready),)
    elif advice.action == "set-real-window":
        label = _("Set the window to {tokens:,} tokens").format(tokens=advice.real_window or 0)
        choices = (Choice(label, partial(model.set_real_window, view), primary=True),)
    elif advice.action == "handoff":
        choices = (Choice(_("Hand off…"), partial(hand_off, view), primary=True),)
    text = advice.remedy
    if status.last_error:
        text = f"“{one_line(status.last_error, 240)}”\n{text}"
    notice_id = f"failure {view.key} {status.window_no}"
    return PanelNotice(notice_id, "danger", advice.cause, text, choices)


def _tray_notices(model: TrayModel) -> Iterator[PanelNotice]:
    """Yield the notices about the tray itself."""
    snapshot = model.snapshot
    if model.failure:
        got_it = Choice(_("Got it"), model.clear_failure)
        yield PanelNotice("failure", "danger", _("That did not work"), model.failure, (got_it,))
    if snapshot.fault:
        yield PanelNotice("fault", "danger", _("The sessions cannot be followed"), snapshot.fault)
    if snapshot.settings_error:
        template = _("{cause}\nThe last good settings stay in use.")
        text = template.format(cause=snapshot.settings_error)
        yield PanelNotice("settings", "danger", _("The settings have an error"), text)
    if model.save_error:
        template = _("{cause}\nPins and dismissed toasts will not outlast a restart.")
        text = template.format(cause=model.save_error)
        yield _dismissable_notice(model, "plain", _("The tray's state cannot be saved"), text)
    if snapshot.polling_reason:  # file events do not work
        yield _dismissable_notice(model, "plain", _("Polling for changes"), snapshot.polling_reason)


def _home_notices(model: TrayModel, view: HomeView) -> Iterator[PanelNotice]:
    """Yield the notices about one dsh home: its connection first, then what happened in it."""
    root = view.home.root
    connect = partial(model.connect_home, view.home)
    can_connect = "connect" not in model.running_jobs
    choices: tuple[Choice, ...] = ()
    # "no-home" means that the folder is missing. That is urgent only if no other home exists.
    if all(home.state == "no-home" for home in model.snapshot.homes):
        text = _("There is no dsh home at {path}. Run dsh once, or set DSH_HOME.").format(path=root)
        if can_demo():
            choices = (Choice(_("Try the demo"), model.start_demo, primary=True),)
        yield PanelNotice(f"no-home {root}", "accent", _("dsh was not found"), text, choices)
    elif view.state == "no-home":
        yield _dismissable_notice(model, "plain", _("dsh was not found"), view.message)
    elif view.state == "disconnected":
        notice_id = f"connect {root}"
        text = _(
            "This adds one row to {path}. Every dsh profile then rolls over by itself instead of "
            "summarising, also with the tray closed. Disconnect undoes it."
        ).format(path=view.home.patch)
        choices = (
            Choice(_("Connect"), connect, primary=True, enabled=can_connect),
            Choice(_("Not now"), partial(model.dismiss_notice, notice_id)),
        )
        yield PanelNotice(notice_id, "accent", _("Connect to dsh"), text, choices)
    elif view.state == "broken":
        title = _("The connection is broken")
        choices = (Choice(_("Reconnect"), connect, primary=True, enabled=can_connect),)
        yield PanelNotice(f"broken {root}", "danger", title, view.message, choices)

    for incident in reversed(view.incidents):
        if incident.id not in model.state.seen:
            yield _incident_notice(model, incident)
    if view.rejected:  # a command file could not be parsed
        title = _("A command was rejected")
        yield _dismissable_notice(model, "danger", title, view.rejected.message)
    for warning in view.warnings:
        yield _dismissable_notice(model, "accent", _("Check your dsh profile"), warning)


_INCIDENT_TITLES: dict[IncidentKind, str] = {
    "engine-down": N_("The engine was down"),
    "engine-late": N_("The engine was late"),
    "rollover-failed": N_("A rollover failed"),
    "recovery-gave-up": N_("Recovery gave up"),
    "standing-down": N_("Automation stood down"),
    "error": N_("The engine met an error"),
}


def _incident_notice(model: TrayModel, incident: Incident) -> PanelNotice:
    """Return the notice for a problem that the engine has recorded."""
    footer = moment(min(max(0, incident.time), _LAST_TIME_MS))
    if incident.session_id:
        names = {view.status.session_id: view.status.name for view in model.snapshot.sessions}
        session = names.get(incident.session_id, incident.session_id)
        footer = join_with_dots(footer, one_line(session, 28))
    text = f"{clip(incident.message, 400)}\n{footer}"
    title = _(_INCIDENT_TITLES[incident.kind])
    return _dismissable_notice(model, "danger", title, text, notice_id=incident.id)


def _dismissable_notice(
    model: TrayModel, kind: CardKind, title: str, text: str, notice_id: str = ""
) -> PanelNotice:
    """Return a notice with a "Got it" button, which hides it permanently.

    By default its id is a checksum of the text, so a different text shows again.
    """
    notice_id = notice_id or f"{zlib.crc32(text.encode(errors='replace')):08x}"
    got_it = Choice(_("Got it"), partial(model.dismiss_notice, notice_id))
    return PanelNotice(notice_id, kind, title, text, (got_it,))
