import multiprocessing
import subprocess
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QLineEdit

from ctxtray.commands.inbox import Inbox
from ctxtray.live import preview
from ctxtray.rules.wording.rollover import sections
from ctxtray.ui.common.confirm import StartCleanDialog
from ctxtray.ui.common.formats import short_count
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.tray.preview import PreviewWindow
from tests.support.running_tray import QUIET, offscreen, shown_text

pytestmark = offscreen


@pytest.fixture
def figures_in_a_thread():
    """Here they come from the real worker process."""


@pytest.fixture
def log(bench):
    log = bench.session()
    log.user("Never push <b>anything</b>.")
    for _step in range(6):
        log.tool("read", {"file_path": "core.py"}, "word " * 20_000)
    log.assistant("Ok.", prompt=160_000)
    bench.start()
    bench.until(lambda: bench.view(log))
    return log


def opened(bench):
    window = bench.window(PreviewWindow)
    bench.until(lambda: "Reading" not in shown_text(window))
    return window


def expected(bench, log, **choices):
    return preview.Previewer(bench.view(log).ref).preview(bench.model.snapshot.settings, **choices)


def shows(window, anchor):
    wanted = "\n\n".join(f"{title}\n{text}".strip() for title, text in sections(anchor))
    return window.anchor.toPlainText() == wanted


def test_the_sizes_open_the_preview_whose_choices_reach_the_command(bench, log, home, qtbot):
    bench.click(bench.tray.panel, f"160k → {short_count(expected(bench, log).after_tokens)}")
    window = opened(bench)
    assert shows(window, expected(bench, log).anchor)
    assert "Never push <b>anything</b>." in window.anchor.toPlainText()

    qtbot.keyClick(bench.button(window, "Start clean"), Qt.Key.Key_Space)
    field = window.findChild(QLineEdit)
    qtbot.keyClicks(field, "the parser")
    wanted = expected(bench, log, fresh=True, focus="the parser")
    bench.until(lambda: shows(window, wanted.anchor))
    assert f"about {wanted.after_tokens:,} tokens" in shown_text(window)
    qtbot.keyClick(field, Qt.Key.Key_Return)
    bench.until(Inbox(home).pending)
    assert [(command.fresh, command.focus) for command in Inbox(home).pending()] == [
        (True, "the parser")
    ]


def test_a_focus_that_is_too_long_is_refused_and_kept(bench, log):
    bench.action("Preview…").trigger()
    window = opened(bench)
    window.findChild(QLineEdit).setText("x" * 2001)
    bench.until(lambda: "the limit is 2,000" in shown_text(window))
    assert not bench.button(window, "Roll over").isEnabled()
    assert len(window.findChild(QLineEdit).text()) == 2001


def test_start_clean_asks_first_and_needs_no_gain(bench, log, home):
    log.compact()
    bench.until(lambda: bench.view(log).status.refusal and not bench.view(log).status.compacting)
    for answer in ("Cancel", "Start clean"):
        assert not bench.model.command_sent_at
        bench.action("Start clean…").trigger()
        bench.click(bench.window(StartCleanDialog), answer)
    bench.until(Inbox(home).pending)
    assert [command.fresh for command in Inbox(home).pending()] == [True]


def test_the_panel_opens_no_keyring_and_its_worker_ends_when_it_closes(bench, log, monkeypatch):
    jobs = []
    ask = Worker.ask
    monkeypatch.setattr(
        Worker,
        "ask",
        lambda self, asker, job, *rest: (jobs.append(job), ask(self, asker, job, *rest)),
    )
    panel = bench.start().panel
    bench.until(lambda: any("→" in button.text() for button in panel.findChildren(QAbstractButton)))
    monkeypatch.setattr(preview, "current_masker", lambda: pytest.fail("It opens the keyring."))
    for job in jobs:
        job()
    assert multiprocessing.active_children()
    panel.hide()
    jobs.clear()
    bench.fill(log, QUIET)
    bench.until(lambda: not multiprocessing.active_children())
    assert jobs == []


def test_the_tray_and_its_panel_leave_planning_and_masking_unloaded():
    script = "import sys, ctxtray.ui.tray.app, ctxtray.ui.tray.panel; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"ctxtray.live.preview", "ctxtray.rules.masking"} & set(loaded)
