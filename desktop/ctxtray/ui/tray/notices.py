"""What the panel has to tell or to offer, most urgent first."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from ctxtray.clock import moment
from ctxtray.connection.engine_state import Incident, IncidentKind
from ctxtray.i18n import N_, _
from ctxtray.monitor.snapshot import HomeView, SessionView
from ctxtray.paths import can_demo
from ctxtray.text import clip, one_line
from ctxtray.ui.common.widgets import CardKind
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.wording import button_state


@dataclass(frozen=True)
class Choice:
    """A button on a notice or a toast."""

    label: str
    act: Callable[[], object] = field(compare=False)
    primary: bool = False
    enabled: bool = True


@dataclass(frozen=True)
class PanelNotice:
    """A card in the panel."""

    id: str
    kind: CardKind
    title: str
    text: str
    choices: tuple[Choice, ...] = ()


def notices(model: TrayModel) -> list[PanelNotice]:
    found = [
        *_own(model),
        *(notice for home in model.snapshot.homes for notice in _of_home(model, home)),
    ]
    unseen = [notice for notice in found if notice.id not in model.state.seen]
    return sorted(unseen, key=lambda notice: ("danger", "accent", "plain").index(notice.kind))


def failure_notice(
    model: TrayModel, view: SessionView, hand_off: Callable[[SessionView], object]
) -> PanelNotice | None:
    """Why the session's last turn failed, in the provider's words, with the click that mends it if there is one."""
    status = view.status
    if (advice := status.advice) is None:
        return None
    ready = button_state(view, model.clock()).phase == "ready"
    size = _("Set the window to {tokens:,} tokens").format(tokens=advice.real_window or 0)
    remedies = {
        "rollover": Choice(
            _("Roll over"), partial(model.ask, view, "rollover"), primary=True, enabled=ready
        ),
        "set-real-window": Choice(size, partial(model.set_real_window, view), primary=True),
        "handoff": Choice(_("Hand off…"), partial(hand_off, view), primary=True),
    }
    choices = (remedies[advice.action],) if advice.action in remedies else ()
    text = (
        f"“{one_line(status.last_error, 240)}”\n{advice.remedy}"
        if status.last_error
        else advice.remedy
    )
    return PanelNotice(
        f"failure {view.key} {status.window_no}", "danger", advice.cause, text, choices
    )


def _own(model: TrayModel) -> Iterator[PanelNotice]:
    snapshot = model.snapshot
    if model.failure:
        yield PanelNotice(
            "failure",
            "danger",
            _("That did not work"),
            model.failure,
            (Choice(_("Got it"), model.forget_failure),),
        )
    if snapshot.fault:
        yield PanelNotice("fault", "danger", _("The sessions cannot be followed"), snapshot.fault)
    if snapshot.settings_error:
        text = _("{cause}\nThe last good settings stay in use.").format(
            cause=snapshot.settings_error
        )
        yield PanelNotice("settings", "danger", _("The settings have an error"), text)
    if model.unsaved:
        text = _("{cause}\nPins and dismissed toasts will not outlast a restart.").format(
            cause=model.unsaved
        )
        yield _until_seen(model, "plain", _("The tray's state cannot be saved"), text)
    if snapshot.polling:
        yield _until_seen(model, "plain", _("Polling for changes"), snapshot.polling)


def _of_home(model: TrayModel, view: HomeView) -> Iterator[PanelNotice]:
    root = view.home.root
    connect = partial(
        Choice,
        act=partial(model.connect_home, view.home),
        primary=True,
        enabled="connect" not in model.busy,
    )
    if view.state == "no-home" and all(home.state == "no-home" for home in model.snapshot.homes):
        text = _("There is no dsh home at {path}. Run dsh once, or set DSH_HOME.").format(path=root)
        demo = (Choice(_("Try the demo"), model.start_demo, primary=True),) if can_demo() else ()
        yield PanelNotice(f"no-home {root}", "accent", _("dsh was not found"), text, demo)
    elif view.state == "no-home":
        yield _until_seen(model, "plain", _("dsh was not found"), view.message)
    elif view.state == "disconnected":
        text = _(
            "This adds one row to {path}. Every dsh profile then rolls over by itself instead of summarising, "
            "also with the tray closed. Disconnect undoes it."
        )
        name = f"connect {root}"
        choices = (connect(_("Connect")), Choice(_("Not now"), partial(model.mark_seen, name)))
        yield PanelNotice(
            name, "accent", _("Connect to dsh"), text.format(path=view.home.patch), choices
        )
    elif view.state == "broken":
        yield PanelNotice(
            f"broken {root}",
            "danger",
            _("The connection is broken"),
            view.message,
            (connect(_("Reconnect")),),
        )
    for incident in reversed(view.incidents):
        if incident.id not in model.state.seen:
            yield _incident(model, incident)
    if view.rejected:
        yield _until_seen(model, "danger", _("A command was rejected"), view.rejected.message)
    for warning in view.warnings:
        yield _until_seen(model, "accent", _("Check your dsh profile"), warning)


_INCIDENT_TITLES: dict[IncidentKind, str] = {
    "engine-down": N_("The engine was down"),
    "engine-late": N_("The engine was late"),
    "rollover-failed": N_("A rollover failed"),
    "recovery-gave-up": N_("Recovery gave up"),
    "standing-down": N_("Automation stood down"),
    "error": N_("The engine met an error"),
}


def _incident(model: TrayModel, incident: Incident) -> PanelNotice:
    names = {view.status.session_id: view.status.name for view in model.snapshot.sessions}
    session = incident.session_id and one_line(
        names.get(incident.session_id, incident.session_id), 28
    )
    when = moment(min(max(0, incident.time), 2**32 * 1000))
    text = f"{clip(incident.message, 400)}\n" + " · ".join(filter(None, (when, session)))
    return _until_seen(model, "danger", _(_INCIDENT_TITLES[incident.kind]), text, incident.id)


def _until_seen(
    model: TrayModel, kind: CardKind, title: str, text: str, name: str = ""
) -> PanelNotice:
    name = name or f"{zlib.crc32(text.encode(errors='replace')):08x}"
    return PanelNotice(
        name, kind, title, text, (Choice(_("Got it"), partial(model.mark_seen, name)),)
    )
