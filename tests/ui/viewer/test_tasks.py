"""The things that people open the viewer for, by keyboard alone."""

import json

from ctxtray.ui.viewer.export_dialog import ExportDialog
from tests.support.logs import LogWriter

PRIVATE = "Write to ops@contoso.com or call 13812345678."


def roll_over(log, reason="manual"):
    log.fill_to(9000, bulk=50)
    log.compact(f"[ctxtray rollover] Context window opened.\nReason: {reason}")


def test_find_a_phrase_three_windows_back_and_copy_it(reader, log):
    output = (
        "".join(f"line {number}\r\n" for number in range(400))
        + "\tKeyError: '订单 🧾' at  row 7\n"
        + "more\n" * 99
    )
    seq = log.tool("bash", {"command": "pytest"}, output)
    for _window in range(3):
        roll_over(log)
    reader.open()
    assert reader.overview.window_no == 4
    assert reader.find("keyerror: '订单 🧾' AT  row") == [("s1", seq)]
    reader.go_to_hit()
    assert reader.overview.window_no == 1
    reader.sees("KeyError: '订单 🧾' at  row 7")
    assert reader.copied() == "KeyError: '订单 🧾' at  row"
    reader.press("Shift+Right", "Shift+Right")
    assert reader.copied() == "KeyError: '订单 🧾' at  row 7"
    reader.press("Ctrl+A")
    assert reader.copied() == '{"command": "pytest"}\n\n' + output


def test_export_masked(reader, log, tmp_path):
    log.user(PRIVATE)
    roll_over(log)
    log.user("Only in the second window.")
    target = tmp_path / "导出 one.md"
    reader.open().press("Alt+Left")
    reader.settle(1)
    reader.press("Ctrl+E")
    reader.dialog(ExportDialog)
    reader.press("Tab", "Tab", "Ctrl+A")
    reader.type(str(target))
    reader.press("Tab", "Tab", "Space", "Return")
    reader.until(reader.window.snackbar.isVisible)
    assert str(target) in reader.window.snackbar.text().replace("\u200b", "")
    exported = target.read_text("utf-8")
    assert "Write to" in exported
    assert not any(
        text in exported for text in ("ops@contoso.com", "13812345678", "Only in the second")
    )


def test_export_the_session_verbatim_and_replace_a_file_only_when_told(reader, log, tmp_path):
    log.user(PRIVATE)
    roll_over(log)
    log.user("Second window.")
    target = tmp_path / "all.jsonl"
    target.write_text("mine")
    reader.open().press("Ctrl+E")
    dialog = reader.dialog(ExportDialog)
    reader.press("Down", "Tab", "Down", "Tab", "Ctrl+A")
    reader.type(str(tmp_path / "missing" / "all.jsonl"))
    reader.press("Return")
    reader.until(lambda: "Nothing was exported" in dialog.message.text())
    dialog.path.setText(str(target))
    reader.press("Return")
    assert "already exists" in dialog.message.text()
    assert target.read_text() == "mine"
    reader.press("Return")
    reader.until(reader.window.snackbar.isVisible)
    rows = [json.loads(line) for line in target.read_text().splitlines()]
    said = [row["data"]["content"][0]["text"] for row in rows if row["type"] == "user/message"]
    assert (said[0], said[-1]) == (PRIVATE, "Second window.")


def test_an_export_is_named_by_title_until_it_is_masked(reader, log, tmp_path):
    log.event("session/title", {"title": "Call 13812345678"})
    log.user("Hello")
    reader.open().press("Ctrl+E")
    dialog = reader.dialog(ExportDialog)
    dialog.kind.setCurrentIndex(1)
    assert dialog.path.text().endswith("Call-13812345678-window-1.jsonl")
    dialog.path.setText(str(tmp_path / "Call-13812345678-window-1.jsonl"))
    dialog.masked.setChecked(True)
    assert dialog.path.text() == str(tmp_path / f"{log.id}-window-1.jsonl")
    reader.press("Esc")


def test_a_cancelled_export_leaves_nothing_behind(reader, log, tmp_path):
    for _message in range(20):
        log.user(f"{PRIVATE} " * 20_000)
    folder = tmp_path / "out"
    folder.mkdir()
    reader.open().press("Ctrl+E")
    dialog = reader.dialog(ExportDialog)
    dialog.path.setText(str(folder / "big.md"))
    dialog.masked.setChecked(True)
    reader.press("Return")
    reader.until(lambda: any(folder.iterdir()))
    reader.press("Esc")
    reader.until(lambda: not any(folder.iterdir()))


def test_follow_a_live_rollover_but_never_pull_a_reader_away(reader, log):
    for number in range(30):
        log.user(f"Question {number}")
    reader.open()
    log.assistant("Just now.", prompt=5000)
    reader.sees("Just now.")
    roll_over(log, "pressure")
    log.user("In the new window.")
    reader.sees("In the new window.")
    windows = reader.window.windows
    assert [windows.item(at).text().split(",")[0] for at in range(2)] == [
        "#2  live",
        "#1  rollover (pressure)",
    ]
    assert "anchor" in [card.category for card in reader.cards()]

    reader.press("Alt+Left")
    reader.settle(1)
    before = reader.text()
    roll_over(log)
    reader.until(lambda: windows.count() == 3)
    assert (reader.overview.window_no, reader.text()) == (1, before)
    reader.press("Ctrl+L")
    reader.settle(3)


def test_a_reader_who_scrolled_up_stays_where_they_are_while_the_log_grows(reader, log):
    for number in range(60):
        log.user(f"Question {number}")
    reader.open().press("Ctrl+1", "PgUp", "PgUp")
    reader.settle()
    before = reader.text()
    seq = log.user("New.")
    reader.until(lambda: reader.overview.last_seq == seq)
    assert reader.text() == before
    reader.press("End")
    reader.sees("New.")


def test_the_first_session_appears_by_itself(reader, home):
    reader.open(wait=False)
    reader.until(lambda: reader.page.empty_state.title.text() == "No sessions yet")
    LogWriter(home).user("Hello.")
    reader.sees("Hello.")
