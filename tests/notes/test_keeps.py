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
    assert ctxtray("notes", "--json").json["notes"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [(" ", "needs some text"), ("word " * 9000, "room for 12,478")],
    ids=str.isspace,
)
def test_one_that_is_empty_or_cannot_fit_is_refused(folder, ctxtray, listed, text, cause):
    assert cause in ctxtray("keep", "add", text, code=1).output
    assert listed() == []


def test_files_that_were_changed_by_hand_are_read_or_name_their_fault(folder, ctxtray, listed):
    ctxtray("keep", "add", "never push")
    next(folder.glob("*.txt")).write_bytes(b"\xef\xbb\xbfnever\r\nforce-push\r\n")
    (folder / "empty.txt").touch()
    (folder / "folder.txt").mkdir()
    (folder / "mine.txt").write_text("use tabs")
    assert listed() == ["never\nforce-push", "use tabs"]
    (folder / "wide.txt").write_text("用中文", "utf-16")
    assert "wide.txt must be saved as UTF-8" in listed()[-1]
    (folder / "wide.txt").write_text("use tabs", "utf-16-le")
    assert "wide.txt must be saved as UTF-8" in listed()[-1]


@pytest.mark.parametrize(
    ("here", "same"), [("/work/app", "/work/app/"), ("C:\\Work\\App", "c:/work/app")]
)
def test_a_project_s_keep_comes_last_and_holds_in_that_folder_alone(
    home, ctxtray, listed, here, same
):
    for session, cwd in (("s1", here), ("s2", same), ("s3", "/other/app")):
        LogWriter(home, session, cwd=cwd).fill_to(5000)
    assert here in ctxtray("keep", "add", "--project", "use tabs", "--session", "s1").output
    both = ctxtray("keep", "add", "never push", "--session", "s1", "--json").json
    assert [(keep["number"], keep["scope"]) for keep in both] == [(1, "session"), (2, "project")]
    assert (listed("s2"), listed("s3")) == (["use tabs"], [])
    ctxtray("keep", "remove", 1, "--session", "s2")
    assert listed() == ["never push"]


def test_a_project_s_keep_goes_to_the_current_folder_before_the_latest_session_s(
    home, ctxtray, listed, tmp_path, monkeypatch
):
    LogWriter(home, "s1", cwd=str(tmp_path)).fill_to(5000)
    LogWriter(home, "s2", cwd="/other/app").fill_to(5000)
    monkeypatch.chdir(tmp_path)
    ctxtray("keep", "add", "--project", "use tabs")
    assert (listed("s1"), listed("s2")) == (["use tabs"], [])


def test_a_session_s_keep_can_be_made_the_project_s(folder, ctxtray):
    ctxtray("keep", "add", "never push")
    ctxtray("keep", "add", "--project", "never push")
    ctxtray("keep", "add", "never push")
    assert ctxtray("keep", "list").output == "1. [project] never push\n"


def test_one_limit_holds_for_both_kinds_together(folder, ctxtray):
    ctxtray("keep", "add", "--project", "word " * 5000)
    assert "Not kept" in ctxtray("keep", "add", "more " * 5000, code=1).output


def test_it_says_so_when_the_model_will_not_get_the_keep(folder, ctxtray):
    assert "does not get keeps for now. Not connected" in ctxtray("keep", "add", "x").output
    ctxtray("connect")
    assert "does not get" not in ctxtray("keep", "add", "y").output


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
