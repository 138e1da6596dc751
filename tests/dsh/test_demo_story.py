"""The demo's story when nobody clicks."""

import pytest

from ctxtray.demo.model import Reply
from ctxtray.demo.story import Story
from tests.support.harness import wait_for
from tests.support.logs import unpacked

pytestmark = pytest.mark.dsh


def reply_at_once(*parts, delay=0, **fields):
    return Reply(*parts, **fields)


def test_the_agent_pauses_at_red_then_writes_notes_and_rolls_over_by_itself(
    home, tmp_path, monkeypatch
):
    monkeypatch.setattr("ctxtray.demo.story.Reply", reply_at_once)
    monkeypatch.setattr("ctxtray.demo.story._PAUSE_SECONDS", 1)
    root = tmp_path / "demo"
    root.mkdir()
    failures = []
    with Story(root, failures.append):
        log = wait_for(lambda: next(root.glob("dsh/sessions/*/*/*.zstd"), None))
        wait_for(lambda: failures or b"word for word: `INV-00042" in unpacked(log.read_bytes()))
    assert failures == []
    before, _mark, after = unpacked(log.read_bytes()).partition(b"[ctxtray rollover]")
    assert b"will roll over by itself as I go on" in before
    assert b"Reason: pressure" in after
    (notes,) = root.glob("dsh/ctxtray/notes/demo/*.md")
    assert "none of them breaks the importer" in notes.read_text()
    assert b"into this window: **never edit a ledger file" in after
