from PySide6.QtCore import QPoint
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication, QMenu

from ctxtray.notes.keep_editing import KeepEditor
from ctxtray.settings import Settings
from ctxtray.ui.viewer.keep_dialog import KeepDialog

RULE = "Never\xa0touch **/*.py\n  or C:\\dev\\_build."


def listed(ref):
    return [keep.text for keep in KeepEditor.of(ref, Settings()).all()]


def finish(reader, *keys):
    reader.press(*keys)
    reader.until(lambda: not QApplication.activeModalWidget())
    reader.until(lambda: not reader.window.findChild(KeepDialog))
    reader.face(reader.window)


def test_a_card_is_kept_then_listed_edited_and_removed_by_keyboard(reader, log):
    log.user(RULE)
    ref = reader.open().overview.ref
    notes = reader.page.notes
    KeepEditor.of(ref, Settings()).add("From the command line.")
    reader.press("Ctrl+1", "J", "J", "P")
    reader.dialog(KeepDialog)
    finish(reader, "Ctrl+Return")
    assert listed(ref) == ["From the command line.", RULE]

    reader.until(lambda: len(notes.view.sources) == 2)
    reader.press("Ctrl+2")
    reader.sees(f"From the command line.\n{RULE}", notes.view)
    reader.press("J", "J", "Return")
    reader.dialog(KeepDialog)
    KeepEditor.of(ref, Settings()).remove(1)  # the edited keep's number changes under the dialog
    reader.press("Ctrl+A")
    reader.type("Never push.")
    finish(reader, "Ctrl+Return")
    assert listed(ref) == ["Never push."]

    reader.sees("Never push.", notes.view)
    reader.press("Ctrl+2", "J", "E")
    reader.dialog(KeepDialog)
    finish(reader, "Tab", "Tab", "Space")
    reader.until(notes.empty_state.isVisible)
    assert listed(ref) == []


def test_a_keep_is_made_for_the_project_and_then_for_the_session_alone(reader, log):
    editor = KeepEditor.of(reader.open().overview.ref, Settings())
    reader.press("Ctrl+2", "Space")
    reader.dialog(KeepDialog)
    reader.type("Use tabs.")
    finish(reader, "Tab", "Space", "Ctrl+Return")
    assert editor.numbered() == "1. [project] Use tabs."

    reader.sees("Use tabs.", reader.page.notes.view)
    reader.press("Ctrl+2", "J", "E")
    assert reader.dialog(KeepDialog).project.isChecked()
    finish(reader, "Tab", "Space", "Ctrl+Return")
    assert editor.numbered() == "1. Use tabs."


def test_a_keep_that_cannot_fit_is_refused_and_its_text_stays_in_the_dialog(reader, log):
    reader.open().press("Ctrl+2", "Space")
    dialog = reader.dialog(KeepDialog)
    long = "A rule.\n" * 20_000
    dialog.editor.setPlainText(long)
    reader.press("Ctrl+Return")
    reader.until(lambda: "Not kept" in dialog.message.text())
    assert (dialog.editor.toPlainText() == long, listed(reader.overview.ref)) == (
        True,
        [],
    )


def test_the_pin_in_a_heading_keeps_a_result_and_only_a_live_one_offers_trim(reader, log):
    def menu():
        view = reader.view
        view.contextMenuEvent(
            QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint())
        )
        popup = view.findChildren(QMenu)[-1]
        popup.hide()
        return " ".join(action.text() for action in popup.actions())

    archived = log.tool("bash", {"command": "ls"}, "Old.")
    log.compact(keep=0)
    live = log.tool("bash", {"command": "ls"}, "Port 8080.")
    reader.open()
    for seq, offered in ((archived, False), (live, True)):
        reader.window.session.open_seq(seq)
        reader.is_at(seq)
        assert ("Keep" in menu(), "Trim" in menu()) == (True, offered)
    scroller = reader.view.scroller
    heading = scroller.box([strip for strip in scroller.visible() if strip.kind == "heading"][-1])
    reader.click(
        scroller.viewport, QPoint(int(heading.right()) - 78, int(heading.center().y()))
    )  # the third button
    assert reader.dialog(KeepDialog).editor.toPlainText() == "Port 8080."
