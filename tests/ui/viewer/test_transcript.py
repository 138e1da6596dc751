import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from ctxtray.archive.content import message_text
from ctxtray.archive.history import History
from ctxtray.logs.discovery import log_in
from ctxtray.viewer_backend.models import PREVIEW, Style
from ctxtray.viewer_backend.paragraphs import SectionText
from tests.support.recorded import copy_sessions, log_path


def test_each_kind_of_message_has_its_own_look_and_a_call_stands_with_its_result(reader, log):
    log.user("Go.")
    log.user("Be brief.", kind="agent-instructions")
    seq = log.assistant(
        "Two reads.",
        reasoning="Hm.",
        calls=[("read", {"path": "a.py"}), ("read", {"path": "b.py"})],
    )
    log.result(f"c{seq}-1", "No such file.", error=True)
    log.result(f"c{seq}-0", "Text of a.")
    image = {
        "type": "image",
        "attachment": {"name": "shot.png", "mediaType": "image/png", "width": 64, "height": 48},
    }
    log.message("user/message", {"content": [image], "source": {"kind": "user"}})
    cards = reader.open().cards()
    assert [card.category for card in cards] == [
        "system",
        "person",
        "injected",
        "assistant",
        "tool",
        "tool",
        "person",
    ]
    assert [section.form for section in cards[3].sections] == ["reasoning", "prose"]
    results = [(card.detail, card.sections[-1].preview[0].text, card.marks) for card in cards[4:6]]
    assert results == [("a.py", "Text of a.", []), ("b.py", "No such file.", ["failed"])]
    assert "Attachment: image: shot.png, image/png, 64×48" in reader.text()


def test_a_drag_copies_the_logged_text_with_its_marks(reader, log):
    first = "Use **bold** and `code`  here."
    second = "| a | b |\n|---|---|\n| 1 | 2 |\n\nEnd 🧾."
    log.assistant(first)
    log.assistant(second)
    viewport = reader.open().view.viewport()
    assert "Use bold and code  here." in reader.text()
    start = reader.start_of("Use")
    end = QPoint(viewport.width() - 1, viewport.height() - 1)
    QTest.mousePress(viewport, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(viewport, end)
    QTest.mouseRelease(viewport, Qt.MouseButton.LeftButton, pos=end)
    assert reader.copied() == f"{first}\n\n{second}"
    QTest.mouseDClick(viewport, Qt.MouseButton.LeftButton, pos=start + QPoint(6, 0))
    assert reader.copied() == "Use"


def test_long_output_unfolds_and_folds(reader, log):
    log.tool("bash", {"command": "seq 300"}, "".join(f"row {number}\n" for number in range(300)))
    reader.open()
    assert "row 20" not in reader.text()
    reader.press("Ctrl+1", "J", "J", "Return")
    reader.sees("row 20")
    reader.press("Return")
    assert "row 20" not in reader.text()


def test_a_pruned_result_shows_its_original(reader, home):
    copy_sessions(home, "v4-summarised")
    history = History(log_in(str(log_path(home, "v4-summarised").parent)))
    item = next(item for _window_no, item in history.all_items() if item.pruned_seq)
    original = message_text(history.load([item])[0])
    assert len(original) > len(
        history.raw([item.pruned_seq])[0]["data"]["message"]["content"][0]["text"]
    )
    reader.open().window.session.open_seq(item.pruned_seq)
    reader.is_at(item.seq)
    assert reader.view.navigator.card.marks == ["pruned later; this is the original"]
    assert reader.copied(reader.view.copy) == original


def styled(text, form, language=""):
    paragraphs = SectionText(text, form, language=language).chunk(PREVIEW)
    return {
        (each.text[start : start + length], style)
        for each in paragraphs
        for start, length, style in each.runs
    }


@pytest.mark.parametrize(
    ("text", "form", "language", "expected"),
    [
        ("需要**两个**条件", "prose", "", ("两个", Style.BOLD)),
        ("```python\nreturn 1\n```", "prose", "", ("return", Style.KEYWORD)),
        ("1: import os", "output", "py", ("import", Style.KEYWORD)),
        ("@@ -1 +1 @@\n+new\n", "output", "", ("+new", Style.ADDED)),
        ('{"limit": 5}', "arguments", "", ("5", Style.NUMBER)),
    ],
)
def test_markdown_and_code_are_styled(text, form, language, expected):
    assert expected in styled(text, form, language)


def test_an_unindented_line_after_a_list_is_not_part_of_it():
    paragraphs = SectionText("Open todos:\n- one\n  more\nFiles changed: a.py", "prose").chunk(
        PREVIEW
    )
    assert [each.line.indent for each in paragraphs] == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("|a|b|c|\n|-|-|-|\n|1||3|", ["a", "b", "c", "1", "", "3"]),
        ("||b|\n|-|-|\n|1\\||2|", ["", "b", "1|", "2"]),
    ],
)
def test_an_empty_cell_keeps_its_column(text, shown):
    assert [each.text for each in SectionText(text, "prose").chunk(PREVIEW)] == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Use *.py or `*.ts`", ["Use *.py or *.ts"]),
        ("_private or ``a_``", ["_private or a_"]),
        ("**``a*``** and `b`", ["a* and b"]),
        ("> ```\n> >>> 1\n> ```", ["", ">>> 1", ""]),
        ("> > ```\n> > > out\n> > ```", ["", "> out", ""]),
    ],
)
def test_no_character_of_code_is_taken_for_a_markdown_mark(text, shown):
    assert [each.text for each in SectionText(text, "prose").chunk(PREVIEW)] == shown
