"""What `bench.viewer` measures: a person's tour of the long session, in the tray's own process.

It is weighed from outside, and imports none of the benchmark's libraries, which would add to that.
"""

import json
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from statistics import median

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from ctxtray.ui.common.application import new_application
from ctxtray.ui.common.icon import TrayIcon
from ctxtray.ui.tray.controller import Tray
from ctxtray.ui.tray.model import TrayModel
from tests.support.transcript import settled

_PATIENCE_SECONDS = 60
_FRAME_SECONDS = 1 / 60
_SEARCHES = [
    ("needle-00000-00600", False),
    ("窗口", False),
    ("e", False),
    (r"def \w+_error\(", True),
]


def main() -> None:
    app = new_application()
    app.setQuitOnLastWindowClosed(False)
    with closing(Tray(app, TrayIcon(), TrayModel(demo=False))) as tray:
        _until(lambda: tray.model.snapshot.sessions)
        if tray.panel:  # it stands in for the icon where there is no tray
            tray.panel.hide()
        _pause(1)
        _report({})
        figures = _Tour(tray).figures()
        _pause(2)
        _report(figures)


def _report(figures: dict[str, float]) -> None:
    """Print the figures, and stand still until weighed."""
    print(json.dumps(figures), flush=True)
    sys.stdin.readline()


class _Tour:
    """Opens the viewer from the tray, and times what a person does in it."""

    def __init__(self, tray: Tray) -> None:
        from ctxtray.ui.viewer.window import ViewerWindow

        self._began = time.perf_counter()
        tray.open_viewer(tray.model.snapshot.sessions[0])
        self._window = next(
            each for each in QApplication.topLevelWidgets() if isinstance(each, ViewerWindow)
        )
        # Its own first size, which a small offscreen display would cut down.
        self._window.resize(1184, 832)
        self._session = self._window.session
        self._view = self._window.page.transcript
        self._figures: dict[str, float] = {}

    def figures(self) -> dict[str, float]:
        self._shown(lambda: self._session.overview)
        self._figures["first_ms"] = 1000 * (time.perf_counter() - self._began)
        times = [self._open(window.window_no) for window in self._session.overview.windows]
        self._figures |= {"open_median_ms": median(times), "open_ms": max(times)}
        with self._watching("scroll_ms"):
            self._scroll()
        with self._watching("search_ms"):
            for text, regex in _SEARCHES:
                self._search(text, regex)
        self._window.close()
        return self._figures

    def _shown(self, arrived: Callable[[], object]) -> None:
        """Wait until everything on screen is loaded, set and painted."""
        _until(lambda: arrived() and settled(self._view))
        self._window.repaint()

    def _open(self, window_no: int) -> float:
        start = time.perf_counter()
        self._session.open_window(window_no)
        self._shown(lambda: self._session.overview.window_no == window_no)
        return 1000 * (time.perf_counter() - start)

    def _scroll(self) -> None:
        """Scroll by the wheel, by pages, by the scroll bar's handle, and while unfolding."""
        self._open(len(self._session.overview.windows) // 2)
        bar = self._view.verticalScrollBar()
        dice = random.Random(0)
        moves: list[Callable[[], object]] = [
            lambda: bar.setValue(bar.value() + 3 * bar.singleStep()),
            lambda: QTest.keyClick(self._view, Qt.Key.Key_PageDown),
            lambda: bar.setValue(dice.randrange(bar.maximum())),
            lambda: QTest.keyClick(
                self._view, dice.choice([Qt.Key.Key_J, Qt.Key.Key_Return, Qt.Key.Key_PageDown])
            ),
        ]
        for move in moves:
            for _frame in range(100):
                move()
                _pause(_FRAME_SECONDS)

    def _search(self, text: str, regex: bool) -> None:
        search = self._window.search
        search.field.regex.setChecked(regex)
        for length in range(1, len(text) + 1):
            search.field.edit.setText(text[:length])
            _pause(0.08)
        _until(lambda: not search.running)
        if not search.hits.hits:
            raise RuntimeError(f"No hit for {text}: {search.status.text()}")
        for direction in (1, 1, 1, -1, -1, -1, -1):
            search.step(direction)
            _pause(0.1)
        _until(lambda: self._view.navigator.selection)

    @contextmanager
    def _watching(self, key: str) -> Iterator[None]:
        """Record the longest block: the time between two beats of a UI thread's timer."""
        beats = [time.perf_counter()]
        timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: beats.append(time.perf_counter()))
        timer.start()
        yield
        timer.stop()
        self._figures[key] = 1000 * max(later - earlier for earlier, later in pairwise(beats))


def _pause(seconds: float) -> None:
    loop = QEventLoop()
    timer = QTimer(timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(loop.quit)
    timer.start(round(1000 * seconds))
    loop.exec()


def _until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The viewer did not answer.")
        _pause(0.001)
