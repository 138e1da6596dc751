"""The transcript reads like the work: diffs, links, images, errors, and the conversation alone."""

import json

import pytest
from PySide6.QtGui import QImage

from tests.support.carry import roll_over
from tests.support.logs import LogWriter

TYPED = "Look in C:\\Users\\dev\\_build for **/*.py\n# not a heading\n- `not` a _list_"


def test_the_persons_text_is_shown_as_typed_also_in_the_anchors_parts(reader, log):
    log.user(TYPED)
    log.assistant("Ok.")
    for _step in range(5):
        log.tool("read", {"file_path": "a.py"}, "x = 1\n" * 3000, prompt=20_000)
    reader.open().press("Ctrl+1", "Home")
    reader.sees(TYPED)
    roll_over(log)
    reader.until(lambda: len(reader.overview.windows) == 2)
    reader.press("Ctrl+L")
    reader.settle(2)
    reader.press("Home")
    reader.sees("**/*.py\n# not a heading")
    (anchor,) = (card for card in reader.cards() if card.category == "anchor")
    assert [section.title for section in anchor.sections if section.title] == [
        "The agent's notes",
        "State of the work",
        "Journal",
    ]


def test_an_edit_is_a_diff_in_which_a_hit_is_found_and_its_logged_text_is_a_key_away(reader, log):
    arguments = {
        "file_path": "a.py",
        "old_string": "def f():\n    return 1",
        "new_string": 'def f():\n    return "窗"',
    }
    log.tool("edit", arguments, "Edited.")
    reader.open().sees(' def f():\n-    return 1\n+    return "窗"\nEdited.')
    assert "old_string" not in reader.text()
    reader.find('return "窗')
    reader.go_to_hit()
    assert (reader.copied(), "old_string" in reader.text()) == ('return "窗', False)
    reader.press("L")
    reader.sees('"old_string"')
    reader.press("Ctrl+A")
    assert reader.copied().startswith(json.dumps(arguments))


def test_routine_context_is_only_a_heading_until_it_is_opened(reader, log):
    log.user("Policy: ask.", kind="runtime-context")
    log.tool(
        "read",
        {"file_path": "a"},
        "<path>/a</path>\n<type>file</type>\n<content>\n1: x\n</content>",
    )
    assert reader.open().text() == "<path>/a</path>\n1: x"
    reader.press("Ctrl+1", "J", "J", "Return")
    reader.sees("Policy: ask.")


def test_a_failed_turn_shows_the_providers_words(reader, log):
    log.user("Go.")
    error = {"message": "Insufficient Balance", "code": "QUOTA", "status": 402}
    log.event("turn/end", {"turn": 1, "reason": {"kind": "error", "error": error}})
    reader.open().sees("Go.\nInsufficient Balance")
    assert reader.cards()[-1].detail.startswith("HTTP 402 · QUOTA")


def test_a_subagents_call_leads_to_its_session(reader, home, log):
    log.tool("subagent", {"prompt": "Count the rows."}, "There are 7.")
    log.tool("subagent", {"prompt": "Check."}, "started subagent named")
    log.tool("subagent", {"prompt": "Check."}, "started subagent deleted")
    for name, prompt in (
        ("other", "Other work."),
        ("unnamed", "Count the rows."),
        ("named", "Check."),
    ):
        LogWriter(home, name, parentSession="s1", origin="subagent").user(prompt)
    reader.open("s1")
    for cards_down, child in ((3, "unnamed"), (5, "named"), (7, None)):
        reader.press("Ctrl+1", *["J"] * cards_down, "Return")
        if child:
            reader.until(
                lambda child=child: reader.overview and reader.overview.status.session_id == child
            )
            reader.window.show_session(home, "s1")
            reader.until(lambda: reader.overview and reader.overview.status.session_id == "s1")
            reader.settle()
    reader.until(lambda: "may have been deleted" in reader.window.snackbar.text())


@pytest.mark.qt_log_ignore("libpng")
def test_images_come_from_the_store_alone_and_a_bad_one_shows_its_name(reader, home, log, tmp_path):
    (folder := home.root / "attachments/v1/objects/00").mkdir(parents=True)
    names = ["good", "missing", "malformed", "huge", "linked", "vector", "cut"]
    paths = {name: folder / f"{number:064x}" for number, name in enumerate(names)}
    for path, side in ((paths["good"], 40), (tmp_path / "outside", 40), (paths["huge"], 6000)):
        (image := QImage(side, side, QImage.Format.Format_Mono)).fill(0)
        image.save(str(path), "PNG")
    paths["malformed"].write_bytes(b"no image")
    paths["cut"].write_bytes(paths["good"].read_bytes()[:60])
    paths["linked"].symlink_to(tmp_path / "outside")
    paths["vector"].write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    blocks = [
        {
            "type": "image",
            "attachment": {"name": name, "attachmentId": f"sha256:{paths[name].name}"},
        }
        for name in names
    ]
    log.message("user/message", {"content": blocks, "source": {"kind": "user"}})
    strips = [strip for strip in reader.open().view.scroller.visible() if strip.kind == "image"]
    reader.until(lambda: all(strip.image is not None for strip in strips))
    assert [strip.image.width() for strip in strips] == [40, 0, 0, 0, 0, 0, 0]
    assert all(f"image: {name}" in reader.text() for name in names)


def test_conversation_only_folds_runs_which_open_by_key_and_for_a_hit(reader, log):
    log.user("Fix it.")
    log.tool("read", {"file_path": "a.py"}, "A needle.")
    log.tool("bash", {"command": "ls"}, "a.py")
    log.assistant("Done.", reasoning="Hm.")

    def shows(*titles):
        reader.until(lambda: tuple(card.title for card in reader.cards()) == titles)
        reader.settle()

    reader.open().press("Ctrl+T")
    shows("You", "2 tool calls", "Assistant")
    assert reader.text() == "Fix it.\nDone."
    reader.press("Ctrl+1", "J", "J", "Return")
    shows("You", "read", "bash", "2 tool calls", "Assistant")
    reader.press("J", "J", "Return")
    shows("You", "2 tool calls", "Assistant")
    log.tool("grep", {}, "Nothing.")
    log.tool("grep", {}, "Nothing.")
    shows("You", "2 tool calls", "Assistant", "2 tool calls")
    reader.find("needle")
    reader.go_to_hit()
    assert reader.copied() == "needle"
