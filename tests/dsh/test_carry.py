"""What the model is sent several windows later, on the real runtime."""

import re
from pathlib import Path

import pytest

from ctxtray.demo.model import models_row
from tests.support.harness import MODEL
from tests.support.model import Reply, call

pytestmark = pytest.mark.dsh

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJg"
    "gg=="
)
REQUIREMENTS = "\n".join(
    f"{number}. The importer must handle case {number} of the ledger." for number in range(1, 41)
)
PLAN = "# Migrate the ledger\n\n1. Copy the rows.\n2. Swap the tables."
QUESTION = {
    "id": "db",
    "question": "Which cluster?",
    "options": [{"label": "Staging"}, {"label": "Live"}],
}
ASK_USER = {"insert": [{"id": "tool-ask-user", "name": "@deepseek-ai/dsh-tool-ask-user"}]}


def test_four_windows_later_the_model_still_knows_what_it_was_told(own, flavour, plugin, ctxtray):
    models = models_row({MODEL: 100_000}, 4000)
    models["config"]["models"][0]["inputModalities"] = ["text", "image"]
    dsh = own.start(
        flavour, rows=[models, plugin("stage_hand"), *([] if flavour == "web" else [ASK_USER])]
    )
    session = dsh.new()

    def turn(prompt, *replies):
        own.model.script(*replies)
        assert session.say(prompt) == "completed"

    turn(REQUIREMENTS, call("skill", name="release"))
    image = {
        "type": "image",
        "data": PIXEL,
        "mediaType" if flavour == "web" else "mimeType": "image/png",
    }
    turn([{"type": "text", "text": "Here is the error."}, image])
    turn("never push anything", Reply("Shall I use (A) SQLite or (B) Postgres?"))
    turn("B", call("ask_user_question", questions=[QUESTION]))
    turn("Drop the WITHDRAWN table", call("withdraw_prompt"))
    turn("Plan it", call("enter_plan_mode"), call("exit_plan_mode", plan=PLAN))
    turn(
        "Make it faster",
        call("todo_write", todos=[{"content": "Drop the index", "status": "pending"}]),
    )
    turn("Cancel that, it is fast enough")
    ctxtray("keep", "add", "Answer in French")
    for window_no in range(2, 6):
        turn("Read on", *(own.reads() for _ in range(3)))
        preview = ctxtray("rollover", "--preview", "--json").json
        assert ctxtray("rollover", "--wait", 60, "--json").json["windowNo"] == window_no
    turn("Where were we?")

    request = own.model.last
    assert preview["anchor"] in request
    carried = [
        REQUIREMENTS,
        "never push anything",
        PLAN,
        ">Answer in French</keep>",
        "Tag, then build.",
    ]
    carried += ["(A) SQLite or (B) Postgres?\n<person seq=", '">B</person>']
    carried += ['- asked "Which cluster?"\n<person seq=', '">Staging</person>']
    assert [text for text in carried if text not in request] == []
    assert Path(re.search(r"image.* at (\S+)", preview["anchor"])[1]).read_bytes()[:4] in (
        b"\x89PNG",
        b"RIFF",
    )
    assert "WITHDRAWN" not in request
    assert "Open todos" not in request
    assert re.search(r"Old todos, from an earlier turn .*\n- Drop the index", request)
    assert (own.model.summaries, own.model.overflows) == ([], [])
    dsh.close()
    assert own.resumes_plainly()
