"""Starting the tray, which is what `ctxtray` does when it is given no subcommand."""

from threading import Thread

from ctxtray.connection.install import repoint_at_installation
from ctxtray.paths import dsh_homes
from ctxtray.settings.file import LiveSettings
from ctxtray.system.menu_entry import ensure_entry
from ctxtray.system.qt_preflight import check_desktop


def start_tray(*, demo: bool = False) -> None:
    """Run the tray until Quit, SIGINT or SIGTERM. Return at once if one is running already.

    After an upgrade or a move, this also points the menu entry, the login item and the connected
    homes at this installation. With `demo`, they are left alone.
    """
    check_desktop()
    if not demo:
        # On Linux, Qt gives the desktop the name of our menu entry as it starts, so write it first.
        ensure_entry()
        for home in dsh_homes(LiveSettings().current.homes):
            # A home on a slow network drive must not hold up the icon.
            Thread(target=repoint_at_installation, args=[home], daemon=True).start()
    from ctxtray.ui.tray.app import run  # Qt may load only after `check_desktop`

    run(demo=demo)
