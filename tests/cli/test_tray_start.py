import pytest

from ctxtray.system import qt_preflight
from tests.support.platforms import linux_only

pytestmark = linux_only("the display and Qt's system libraries")


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("wayland", ["", "wayland-gone"])
def test_no_display_names_the_remedy(ctxtray, monkeypatch, wayland):
    monkeypatch.setenv("WAYLAND_DISPLAY", wayland)
    message = ctxtray(code=1).stderr
    assert "There is no display" in message
    assert "ctxtray status" in message


def test_a_display_that_does_not_answer_is_named(ctxtray, monkeypatch):
    monkeypatch.setenv("DISPLAY", "nonsense")
    assert "DISPLAY=nonsense does not answer" in ctxtray(code=1).stderr


def test_missing_libraries_get_the_exact_command(ctxtray, monkeypatch):
    monkeypatch.setenv("DISPLAY", "nonsense")
    monkeypatch.setattr(
        qt_preflight, "_can_load", lambda name: name not in ("libEGL.so.1", "libxcb-icccm.so.4")
    )
    assert ctxtray(code=1).stderr.endswith("sudo apt-get install libegl1 libxcb-icccm4\n")
    assert "sudo apt-get install libegl1" in ctxtray("doctor").output
