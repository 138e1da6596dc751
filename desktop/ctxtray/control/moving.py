"""After an upgrade or a move, pointing dsh and the login item at this installation."""

from ctxtray.link import install
from ctxtray.paths import dsh_homes
from ctxtray.settings_file import load_settings


def follow_installation() -> None:
    refreshed = [install.refresh(home) for home in dsh_homes(load_settings().homes)]
    if any(refreshed):
        from ctxtray.control.autostart import login_item  # only a move pays for its imports

        item = login_item()
        if item.is_on() and not item.is_current():
            item.turn_on()
