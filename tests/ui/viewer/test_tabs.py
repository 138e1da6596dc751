"""Notes and diagnosis."""

import time
from pathlib import Path

import pytest
from PySide6.QtGui import QDesktopServices

from ctxtray.commands.inbox import Inbox, receipt_for
from ctxtray.connection.install import connect
from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from ctxtray.settings.file import load_settings, save_settings
from ctxtray.ui.common.confirm import HandOffDialog
from tests.support.harness import Rig
from tests.support.logs import LogWriter
from tests.support.tray import fill


def test_notes_appear_go_stale_and_open_in_the_editor(reader, home, log, monkeypatch):
    opened = []
    monkeypatch.setattr(
        QDesktopServices, "openUrl", lambda url: opened.append(Path(url.toLocalFile())) or True
    )
    notes = reader.open().page.notes
    reader.press("Ctrl+2")
    assert notes.empty_state.isVisible()
    note = Notebook(home, Settings(), "s1").write("plan", "# Plan\nFix **the cursor**.")
    reader.sees("Fix the cursor.", notes.view)
    assert notes.freshness.text().startswith("Fresh")
    time.sleep(0.002)
    log.tool("edit", {"file_path": "a.py"}, "Done.")
    reader.until(lambda: notes.freshness.text().startswith("Stale"))
    assert opened == []
    reader.click(notes.edit)
    assert opened == [note.path]
    note.path.write_text("Edited by the person.")
    reader.sees("Edited by the person.", notes.view)


def test_the_heaviest_message_is_named_and_is_a_link(reader, log):
    heavy = log.tool("read", {"file_path": "big.py"}, "x = 1\n" * 5000, prompt=1000)
    log.tool("write", {"file_path": "new.py", "content": "y = 2\n" * 2000}, "Written.")
    for _number in range(20):
        log.fill_to(9000, bulk=50)
    tab = reader.open().page.diagnosis
    reader.open_diagnosis()
    assert (tab.advice.text(), tab.action_button.isVisible()) == ("Keep working.", False)
    assert tab.shares.bars[0].share.name == "Tool result"
    reader.until(
        lambda: (
            [bar.share.name for bar in tab.heaviest.bars[:2]] == ["read · big.py", "write · new.py"]
        )
    )
    reader.press("Tab", "Return")
    reader.is_at(heavy)
    assert reader.view.isVisible()


def nearly_full(home, **options):
    log = LogWriter(home, window=1_000_000, reserve=256_000, **options)
    log.fill_to(670_000)
    return log


def test_the_button_asks_for_a_rollover_once_and_shows_the_receipt(reader, home):
    connect(home)
    nearly_full(home)
    tab = reader.open().page.diagnosis
    inbox = Inbox(home)
    reader.open_diagnosis()
    reader.press("Tab")
    assert (tab.action_button.text(), tab.action_button.hasFocus()) == ("Roll over", True)
    reader.press("Space")
    reader.click(tab.action_button)
    reader.until(lambda: "Waiting" in tab.outcome.text())
    (command,) = inbox.pending()
    assert (command.action, command.session_id, command.window_no) == ("rollover", "s1", 1)
    inbox.answer(receipt_for(command, "refused", "Another compaction is under way."))
    reader.until(lambda: "Another compaction" in tab.outcome.text())
    assert tab.action_button.isEnabled()


@pytest.mark.dsh
def test_the_button_rolls_real_dsh_over_and_the_transcript_follows(reader, home):
    save_settings({"auto": False})
    connect(home)
    with Rig(home) as rig:
        session = rig.start(window=60_000).new()
        fill(rig, session, 86)
        tab = reader.open(session.id).page.diagnosis
        reader.open_diagnosis()
        assert tab.action_button.text() == "Roll over"
        reader.click(tab.action_button)
        reader.until(lambda: "✅" in tab.outcome.text() and tab.advice.text() == "Keep working.")
        reader.press("Ctrl+1")
        reader.settle(2)
        assert session.say("What is left to do?") == "completed"
        reader.sees("What is left to do?")
        assert reader.window.windows.item(1).text().startswith("#1  rollover (manual)")


def test_unconnected_the_button_copies_compact(reader, home):
    nearly_full(home)
    tab = reader.open().page.diagnosis
    reader.open_diagnosis()
    assert reader.copied(lambda: reader.click(tab.action_button)) == "/compact"


def test_the_button_saves_the_limit_that_the_provider_named(reader, home, ctxtray):
    log = nearly_full(home)
    reason = {
        "kind": "error",
        "failure": {"message": "This model's maximum context length is 700000 tokens."},
    }
    log.event(
        "assistant/attempt", {"turn": 1, "step": 2, "stream": [{"chunk": {"reason": reason}}]}
    )
    tab = reader.open().page.diagnosis
    reader.open_diagnosis()
    assert tab.action_button.text() == "Save the setting"
    save_settings({"realWindows.other/model-4.1": 50_000})  # after the viewer read the settings
    reader.click(tab.action_button)
    reader.until(lambda: reader.overview.status.window == 700_000)
    assert ctxtray("status", "--json").json["realWindow"] == 700_000
    assert load_settings().real_windows.get("other/model-4.1") == 50_000


def test_the_button_hands_off_a_damaged_session_after_asking(reader, home, tmp_path):
    log = nearly_full(home, cwd=str(tmp_path))
    log.seq += 1
    log.user("Go on.")
    tab = reader.open().page.diagnosis
    reader.open_diagnosis()
    reader.click(tab.action_button)
    reader.dialog(HandOffDialog)
    assert not (tmp_path / "CHECKPOINT.md").exists()
    reader.press("Return")
    reader.until(lambda: "CHECKPOINT.md" in tab.outcome.text())
    assert "draft" in (tmp_path / "CHECKPOINT.md").read_text("utf-8").lower()
