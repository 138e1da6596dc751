"""Session text is untrusted, and logs can be damaged or huge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDesktopServices, QTextDocumentFragment
from PySide6.QtWidgets import QLabel

from ctxtray.viewer_backend.models import Style
from ctxtray.viewer_backend.paragraphs import SectionText
from tests.support.logs import LogWriter

HOSTILE = [
    "[open me](file:///tmp/notes.txt) <file:///tmp/notes.txt>",
    "<b>bold</b> <img src='http://127.0.0.1:9/a.png'> <script>alert(1)</script> &amp;",
    "![remote](http://127.0.0.1:9/b.png)",
]
ESCAPES = "\x1b[31mred \x1b]0;title\x07 \u202eevil \x00"


def test_markup_links_and_escapes_stay_text(reader, home, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    log = LogWriter(home, title="<h1>Big</h1>\x1b[2J", cwd="/srv/<i>x")
    said = "\n".join([*HOSTILE, ESCAPES])
    log.tool("<u>tool</u>", {"command": HOSTILE[1]}, said)
    log.assistant(said)
    reader.open()
    shown = "\n".join([*HOSTILE, r"\x1b[31mred \x1b]0;title\x07 \u202eevil \x00"])
    assert reader.text().count(shown) == 2

    reader.click(reader.view.viewport(), reader.start_of("[open me]") + QPoint(20, 0))
    assert opened == []
    reader.press("J")
    assert reader.copied() == said

    assert reader.window.windowTitle().startswith(r"<h1>Big</h1>\x1b[2J")
    labels = [label for label in reader.window.findChildren(QLabel) if "<" in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    reader.until(reader.window.tree.currentItem)
    tip = QTextDocumentFragment.fromHtml(reader.window.tree.currentItem().toolTip(0)).toPlainText()
    assert tip.startswith(r"<h1>Big</h1>\x1b[2J")
    reader.find("red")
    assert r"\x1b[31mred" in reader.search.hits.index(0).data()


def test_half_an_emoji_can_be_shown_found_and_copied(reader, home):
    LogWriter(home, title="Cut \ud83d").user("before \ud83d after")
    reader.open().sees("before \ufffd after")
    reader.find("after")
    reader.go_to_hit()
    assert reader.copied() == "after"
    reader.press("Ctrl+A")
    assert reader.copied() == "before \ufffd after"


def test_a_damaged_log_shows_all_that_is_readable_with_each_break_in_its_place(reader, log):
    log.user("one")
    start = log.path.stat().st_size
    log.user("lost")
    log.user("three")
    log.seq -= 1
    log.user("four")
    data = bytearray(log.path.read_bytes())
    data[start + 30] ^= 0xFF
    log.path.write_bytes(data)
    cards = reader.open().cards()[1:]
    shown = [
        card.category if card.category == "break" else card.sections[0].preview[0].text
        for card in cards
    ]
    assert shown == ["one", "break", "three", "break", "four"]
    assert reader.page.fault.isVisible()
    assert "dsh will refuse to resume" in reader.text()
    reader.find("four")
    assert "could be read only in part" in reader.search.status.text()
    reader.go_to_hit()
    assert reader.copied() == "four"
    assert log.path.read_bytes() == data


def test_an_empty_log_says_why_there_is_nothing(reader, log):
    log.path.write_bytes(b"")
    assert "empty" in reader.open().page.fault.text()


@pytest.mark.parametrize(
    "piece", ["0123456789" * 10, "a line of the output\n"], ids=["one line", "many lines"]
)
def test_a_20_mb_message_opens_folded_and_its_end_can_be_reached(reader, log, piece):
    huge = piece * (20_000_000 // len(piece)) + "THE END"
    log.user(huge)
    reader.open()
    assert len(reader.text()) < 4000
    assert "expander" in [row.kind for row in reader.view.scroller.visible()]
    reader.find("the end")
    reader.go_to_hit()
    reader.sees("THE END")
    assert len(reader.text()) < 20_000
    reader.press("Ctrl+A")
    assert (reader.copied() == huge) is True  # spares pytest a diff of 20 MB


PIECES = [
    "**",
    "*",
    "_",
    "`",
    "```",
    "~~",
    "# ",
    "- ",
    "1. ",
    "> ",
    "|",
    "---",
    "\n",
    "\r\n",
    "\r",
    " ",
    "    ",
    "\\",
]
TEXTS = st.lists(
    st.sampled_from([*PIECES, "a", "窗", "🧾", "\x1b", "\ud83d", "\u2028", "a" * 900]), max_size=40
).map("".join)


@given(TEXTS, st.sampled_from(["prose", "typed", "output", "arguments", "diff", "checklist"]))
def test_every_letter_is_shown_once_and_knows_its_place_in_the_log(text, form):
    passage = SectionText(text, form, hidden=True)
    chunks = range(len(passage.section().chunk_starts))
    places = []
    for paragraph in (paragraph for chunk in chunks for paragraph in passage.chunk(chunk)):
        units = paragraph.text.encode("utf-16-le")
        assert len(paragraph.offsets) == len(units) // 2 + 1
        spelled = {
            at
            for start, n, style in paragraph.runs
            if style == Style.CONTROL
            for at in range(start, start + n)
        }
        places += [
            offset
            for at, offset in enumerate(paragraph.offsets[:-1])
            if at not in spelled
            and units[2 * at : 2 * at + 2].decode("utf-16-le", "replace") in "a窗"
        ]
    assert places == [at for at, letter in enumerate(text) if letter in "a窗"]
