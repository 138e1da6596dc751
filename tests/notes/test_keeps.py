import shutil

import pytest

from tests.support.logs import LogWriter


@pytest.fixture
def listed(ctxtray):
    return lambda session="s1": [
        keep["text"] for keep in ctxtray("keep", "list", "--session", session, "--json").json
    ]


@pytest.fixture
def folder(home):
    LogWriter(home).fill_to(5000)
    return home.shared / "notes" / "keeps" / "s1"


def test_add_list_and_remove(folder, ctxtray, listed):
    assert "no keeps" in ctxtray("keep", "list").output
    for words in (["never", "push"], ["two\r\nlines"], ["never push"], ["第三条"]):
        ctxtray("keep", "add", *words)
    assert ctxtray("keep", "list").output == "1. never push\n2. two\n   lines\n3. 第三条\n"
    ctxtray("keep", "remove", 2)
    assert listed() == ["never push", "第三条"]
    assert "no keep 3" in ctxtray("keep", "remove", 3, code=1).output
    assert "Keep 2: 第三条" in ctxtray("rollover", "--preview").output
    assert ctxtray("notes", "--json").json["notes"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [(" ", "needs some text"), ("word " * 9000, "room for 12,478")],
    ids=str.isspace,
)
def test_one_that_is_empty_or_cannot_fit_is_refused(folder, ctxtray, listed, text, cause):
    assert cause in ctxtray("keep", "add", text, code=1).output
    assert listed() == []


def test_files_that_were_changed_by_hand_never_stop_a_rollover(folder, ctxtray, listed):
    ctxtray("keep", "add", "never push")
    next(folder.glob("*.txt")).write_bytes(b"\xef\xbb\xbfnever\r\nforce-push\r\n")
    (folder / "empty.txt").touch()
    (folder / "folder.txt").mkdir()
    (folder / "mine.txt").write_text("use tabs")
    assert listed() == ["never\nforce-push", "use tabs"]
    (folder / "wide.txt").write_text("用中文", "utf-16")
    assert "wide.txt must be saved as UTF-8" in listed()[-1]
    (folder / "huge.txt").write_text("word " * (1 << 20))
    preview = ctxtray("rollover", "--preview", "--json").json
    assert "use tabs" in preview["anchor"]
    assert preview["anchorTokens"] < 4000
    shutil.rmtree(folder)
    assert "<keeps>" not in ctxtray("rollover", "--preview").output


def test_a_fork_inherits_those_of_its_parent_and_then_goes_its_own_way(
    folder, home, ctxtray, listed
):
    ctxtray("keep", "add", "never push")
    fork = LogWriter(home, "fork", parentSession="s1")
    fork.event("session/end-seed", {"inherited": True})
    ctxtray("keep", "add", "added later", "--session", "s1")
    assert listed("fork") == ["never push"]
    ctxtray("keep", "remove", 1, "--session", "fork")
    assert (listed("fork"), listed()) == ([], ["never push", "added later"])
