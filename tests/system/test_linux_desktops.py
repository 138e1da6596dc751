"""What the application allows for under GNOME."""

import pytest

from ctxtray.system.linux_desktops import qt_arguments


@pytest.mark.parametrize(
    ("desktop", "chosen", "arguments"),
    [
        ("ubuntu:GNOME", None, ["-platformtheme", "xdgdesktopportal"]),
        ("GNOME", "qt6ct", []),
        ("KDE", None, []),
    ],
)
def test_the_portal_names_the_scheme_unless_the_user_chose_a_theme(
    monkeypatch, desktop, chosen, arguments
):
    monkeypatch.setenv("XDG_CURRENT_DESKTOP", desktop)
    monkeypatch.delenv("QT_QPA_PLATFORMTHEME", raising=False)
    if chosen:
        monkeypatch.setenv("QT_QPA_PLATFORMTHEME", chosen)
    assert qt_arguments() == arguments
