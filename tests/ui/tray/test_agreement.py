"""For one session at one moment, every surface gives the same size and the same advice."""

from contextlib import closing

import pytest

from ctxtray.connection.presence import live_engines, view_of
from ctxtray.engine.protocol import PageQuestion
from ctxtray.rules.wording.findings import KEEP_WORKING, ROLL_OVER, TRIM
from ctxtray.settings.file import save_settings
from ctxtray.ui.viewer.page import DIAGNOSIS_TAB
from ctxtray.ui.viewer.window import ViewerWindow
from tests.support.engine import EngineRig
from tests.support.harness import wait_for
from tests.support.running_tray import offscreen, shown_text

pytestmark = offscreen


@pytest.mark.parametrize(
    ("auto", "prompt", "rereads", "advice"),
    [
        (True, 650_600, 0, KEEP_WORKING),
        (True, 700_600, 7, KEEP_WORKING),
        (False, 600_600, 0, ROLL_OVER),
        (False, 650_600, 7, TRIM),
    ],
    ids=["yellow", "red", "yellow and paused", "red, paused and much outdated"],
)
def test_every_surface_agrees(bench, home, ctxtray, auto, prompt, rereads, advice):
    save_settings({"auto": auto})
    rig = EngineRig(home)
    with closing(rig.engine):
        session = rig.session(window=1_000_000, reserve=256_000)
        session.fill_to(100_000)
        for _time in range(rereads):
            session.tool("read", {"file_path": "core.py"}, "x = 1\n" * 7000)
        session.assistant("Read it.", prompt=prompt)
        session.user("请继续。" * 100)  # which dsh counts otherwise than we do
        pressure = session.slash("pressure").reply
        wait_for(lambda: view_of(live_engines(home), session.id))
        page = rig.engine.answer(PageQuestion(session_id=session.id, language="en", action="view"))

        tray = bench.start()
        bench.until(bench.toasts)
        view = bench.view(session)
        tray.open_viewer(view)
        viewer = bench.window(ViewerWindow)
        viewer.resize(1200, 800)
        bench.until(lambda: viewer.session.overview)
        in_viewer = shown_text(viewer)
        viewer.page.tabs.setCurrentIndex(DIAGNOSIS_TAB)
        bench.until(lambda: viewer.page.diagnosis.advice.text())
        diagnosis = viewer.page.diagnosis
        in_viewer += f" {diagnosis.advice.text()} {diagnosis.reason.text()}"
        (toast,) = bench.toasts()
        terminal = ctxtray("status").output
        windows = ctxtray("windows").output

    status = view.status
    assert status.auto == auto
    assert status.likely_tokens != status.projected_tokens
    full = [shown_text(tray.panel), page.reading, in_viewer, terminal, pressure]
    for text in [*full, windows]:
        assert f"{status.likely_tokens:,}" in text
        assert f"{status.projected_tokens:,}" not in text
    outlook = "Rolls over by itself at 744,000" if auto else "dsh summarises at 678,464"
    for text in [*full, tray.icon.toolTip(), toast.toast.text, page.notice.text]:
        assert advice in text
        assert outlook in text
        assert (ROLL_OVER in text) == (advice == ROLL_OVER)
    percent = int(status.gauge_pct)
    assert {tray.icon.look.percent, int(page.percent), int(toast.toast.view.status.gauge_pct)} == {
        percent
    }
    for text in [page.reading, in_viewer, terminal, pressure, tray.icon.toolTip()]:
        assert f"{percent}%" in text
