"""The transcript of what real dsh's own tools did, and a trim from a card."""

from pathlib import Path

import pytest
from PySide6.QtGui import QImage

from ctxtray.demo.model import models_row
from ctxtray.viewer_backend.cards import load_cards
from tests.support.harness import MODEL
from tests.support.model import Reply, call, text_of

pytestmark = pytest.mark.dsh

CODE = "def total(rows):\n    return sum(rows)\n"
QUESTION = {
    "id": "db",
    "question": "Which cluster?",
    "options": [{"label": "Staging"}, {"label": "Live"}],
}
TODOS = [{"content": "Round", "status": "completed"}, {"content": "Test", "status": "in_progress"}]
PLUGINS = [
    {"id": "tool-ask-user", "name": "@deepseek-ai/dsh-tool-ask-user"},
    {"id": "stage_hand", "name": str(Path(__file__).parents[2] / "dsh/plugins/stage_hand.mjs")},
]


def work(rig):
    models = models_row({MODEL: 100_000}, 4000)
    models["config"]["models"][0]["inputModalities"] = ["text", "image"]
    dsh = rig.start(rows=[models, {"insert": PLUGINS}])
    session = dsh.new()
    image = QImage(320, 120, QImage.Format.Format_RGB32)
    image.fill(0x3366CC)
    image.save(str(rig.work / "shot.png"))
    rig.model.script(
        call("ask_user_question", questions=[QUESTION]),
        call("enter_plan_mode"),
        call("exit_plan_mode", plan="# Round totals\n\n1. Edit `total`."),
        call("write", file_path="sums.py", content=CODE),
        call("edit", file_path="sums.py", old_string="sum(rows)", new_string="round(sum(rows))"),
        call("todo_write", todos=TODOS),
        call("read_image", file_path="shot.png"),
        rig.reads("BULKY line\n" * 500),
        Reply(refusal="Insufficient Balance", status=402),
    )
    assert session.say("Round the totals.") == "error"
    return dsh, session


def test_each_tool_reads_like_its_work_and_a_result_is_trimmed_from_its_card(reader, own):
    dsh, session = work(own)
    reader.open(session.id)
    cards = {
        card.title: card
        for cards in load_cards(reader.overview.ref, reader.view.sources)
        for card in cards
    }

    def body(title):
        section = next(section for section in cards[title].sections if section.preview)
        return section.form, [each.line.checkbox or each.text for each in section.preview]

    assert body("ask_user_question")[1][0] == "Which cluster?"
    assert "chosen" in body("ask_user_question")[1]
    assert body("exit_plan_mode") == ("prose", ["Round totals", "", "Edit total."])
    assert body("write") == ("code", CODE.splitlines())
    assert body("edit") == ("diff", ["-sum(rows)", "+round(sum(rows))"])
    assert body("todo_write") == ("checklist", ["completed", "in_progress"])
    assert body("The turn failed") == ("remark", ["Insufficient Balance"])
    reader.window.session.open_seq(cards["read_image"].item.seq)
    reader.until(
        lambda: any(
            each.image and each.image.width() == 320 for each in reader.view.scroller.visible()
        )
    )

    seq = cards["read"].item.seq
    reader.window.session.open_seq(seq)
    reader.is_at(seq)
    reader.press("Ctrl+1", "Shift+T")
    reader.until(lambda: "next step" in reader.window.snackbar.text())
    assert session.say("Go on.") == "completed"
    reader.until(
        lambda: ["trimmed; this is the original"] in [card.marks for card in reader.cards()]
    )
    reader.sees("BULKY line")
    assert "BULKY" not in text_of(own.model.steps[-1])
    dsh.close()
    assert own.resumes_plainly()
