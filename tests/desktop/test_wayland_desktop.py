"""The real process under sway, with its icon in waybar and its toasts as dunst's notifications."""

import pytest

from ctxtray.connection.install import connect
from ctxtray.live.tray_state import load_state
from tests.support.desktop import Sway, stop
from tests.support.harness import wait_for
from tests.support.logs import LogWriter
from tests.support.programs import needs
from tests.support.tray import ICON_DISC, ICON_QUIET, ICON_YELLOW, fill

pytestmark = [pytest.mark.desktop, needs(*Sway.PROGRAMS)]

jeepney = pytest.importorskip("jeepney", reason="D-Bus is for Linux only")


@pytest.fixture
def desktop(home, tmp_path):
    connect(home)
    with Sway(tmp_path) as made:
        yield made


def serving(desktop, name):
    """Return a connection to the desktop's bus that owns this name."""
    from jeepney.io.blocking import open_dbus_connection

    bus = open_dbus_connection(desktop.env["DBUS_SESSION_BUS_ADDRESS"])
    bus.send_and_get_reply(jeepney.message_bus.RequestName(name))
    return bus


def answer(bus, method, signature=None, *result):
    """Wait for a call of this method, answer it, and return its arguments."""
    call = bus.receive(timeout=60)
    while call.header.fields.get(jeepney.HeaderFields.member) != method:
        call = bus.receive(timeout=60)
    bus.send(jeepney.new_method_return(call, signature, result))
    return call.body


@pytest.mark.dsh
def test_the_notification_rolls_the_session_over_and_then_closes(desktop, own):
    desktop.start_notifications(choice="Write notes")
    desktop.start_bar()
    tray = desktop.start_tray()
    dsh = own.start(window=60_000)
    session = dsh.new()
    wait_for(lambda: desktop.in_bar(ICON_DISC))
    fill(own, session, 85)
    wait_for(lambda: desktop.in_bar(ICON_YELLOW))
    wait_for(lambda: desktop.notifications() == 1)
    assert not desktop.has_window("Context Tray toast")

    desktop.run("dunstctl", "context")
    wait_for(lambda: own.session().window_no == 2)
    wait_for(lambda: desktop.notifications() == 0 and desktop.in_bar(ICON_QUIET))
    dsh.close()
    assert own.resumes_plainly()
    assert stop(tray) == 0


def test_notifications_follow_the_toast_rules(desktop, home):
    desktop.start_notifications()
    log = LogWriter(home, title="<b>R&D</b>", window=1_000_000, reserve=256_000)
    log.fill_to(590_000)
    desktop.start_tray()
    wait_for(lambda: desktop.has_window("Context Tray") and desktop.notifications() == 1)
    desktop.start_bar()
    wait_for(lambda: desktop.in_bar(ICON_YELLOW))

    log.event("compaction/start", {"compactionId": "k", "turn": None})
    wait_for(lambda: desktop.notifications() == 0)
    log.event("compaction/end", {"compactionId": "k", "turn": None, "error": "timeout"})

    log.fill_to(670_000)
    wait_for(lambda: desktop.notifications() == 1)
    desktop.run("dunstctl", "close")
    wait_for(lambda: load_state().alerts[str(log.path.parent)].deadlines.get("handoff") == 0)
    assert b"&lt;b&gt;R&amp;D&lt;/b&gt;" in desktop.run("dunstctl", "history")


def test_our_own_toast_serves_where_there_is_no_notification_server(desktop, home):
    LogWriter(home, window=1_000_000, reserve=256_000).fill_to(670_000)
    desktop.start_tray()
    assert wait_for(lambda: desktop.has_window("Context Tray toast"))


def test_copy_from_a_notification_shows_the_text(desktop, home):
    desktop.start_notifications(choice="Copy")
    LogWriter(home, window=1_000_000, reserve=256_000).fill_to(590_000)
    desktop.start_tray()
    wait_for(lambda: desktop.notifications() == 1)
    desktop.run("dunstctl", "context")
    assert wait_for(lambda: desktop.has_window("Copy a command"))


def test_a_click_on_a_notification_activates_the_panel_with_the_desktop_s_token(desktop, home):
    """dunst gives no tokens, so the test is the server. It answers as GNOME does."""
    name = "org.freedesktop.Notifications"
    server = jeepney.DBusAddress("/org/freedesktop/Notifications", interface=name)
    LogWriter(home, window=1_000_000, reserve=256_000).fill_to(590_000)
    with serving(desktop, name) as bus:
        tray = desktop.start_tray(WAYLAND_DEBUG="client")
        answer(bus, "GetCapabilities", "as", ["actions"])
        answer(bus, "Notify", "u", 7)

        def activated():
            bus.send(jeepney.new_signal(server, "ActivationToken", "us", (7, "the-click")))
            bus.send(jeepney.new_signal(server, "ActionInvoked", "us", (7, "default")))
            return (
                desktop.has_window("Context Tray")
                and '.activate("the-click"' in tray.output.read_text()
            )

        assert wait_for(activated)


def test_the_icon_docks_again_once_a_new_bar_listens(desktop):
    """waybar misses the first docking only now and then, so the test is the bar."""
    name = "org.kde.StatusNotifierWatcher"
    watcher = jeepney.DBusAddress("/StatusNotifierWatcher", interface=name)
    with serving(desktop, name) as bus:
        desktop.start_tray()
        first = answer(bus, "RegisterStatusNotifierItem")
        bus.send(jeepney.new_signal(watcher, "StatusNotifierHostRegistered"))
        assert answer(bus, "RegisterStatusNotifierItem") != first
