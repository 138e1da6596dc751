"""What the tray hands to a notification server. tests/desktop has a real server."""

from types import SimpleNamespace

import pytest
from PySide6.QtGui import QColor

from ctxtray.ui.common import theme
from tests.support.running_tray import QUIET, RED, ask_approval, begin_turn, end_turn, offscreen

pytestmark = offscreen

pytest.importorskip("jeepney", reason="D-Bus is for Linux only")


@pytest.fixture
def sent(bench, monkeypatch):
    """The picture of each notification, by its title."""
    pictures = {}
    bus = SimpleNamespace(
        notify=lambda toast, image, _timeout_ms: pictures.update({toast.title: image}),
        withdraw=lambda _toast_id: None,
        close=lambda: None,
    )
    monkeypatch.setattr("ctxtray.ui.tray.toasts.notifications._Bus", lambda _tell: bus)
    monkeypatch.setattr("ctxtray.ui.tray.controller.on_wayland", lambda: True)
    bench.start()
    return pictures


def test_good_news_of_a_full_session_does_not_wear_the_red_gauge(bench, sent):
    log = bench.session(prompt=RED)
    begin_turn(log)
    bench.reaches(log, "working")
    bench.pass_time(61)
    end_turn(log)
    bench.until(lambda: "Done" in sent)
    green = bytes(QColor(theme.colors().of("good")).getRgb())
    assert (green in sent["Done"], green in sent["Almost full"]) == (True, False)


def test_the_count_of_further_messages_is_kept_true(bench, sent):
    for number in range(1, 7):
        ask_approval(bench.session(f"s{number}", QUIET))
        if number > 4:
            bench.until(lambda number=number: f"{number - 3} more messages" in sent)
    assert list(sent) == ["Needs approval", "2 more messages", "3 more messages"]
