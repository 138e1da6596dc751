from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxtray.errors import CtxtrayError
from ctxtray.notes.notebook import Notebook, freshness, sessions_with_notes
from ctxtray.settings import Settings


def notebook(home, session_id="s1", **settings):
    return Notebook(home, Settings(**settings), session_id)


def test_two_writers_never_lose_a_note(home):
    lines = [f"line {number}" for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda line: notebook(home).write("log", line, append=True), lines))
    assert sorted(notebook(home).find("log").text().splitlines()) == sorted(lines)


@pytest.mark.parametrize(
    "title", ["../up", "a/b", "a\\b", "..", ".hidden", "a\nb", "x" * 300, "\ud800"]
)
def test_a_title_that_is_no_plain_name_touches_nothing(title, home):
    with pytest.raises(CtxtrayError, match="title"):
        notebook(home).write(title, "text")
    assert not home.shared.exists()


@pytest.mark.parametrize("title", ["Plan: step 2?", "计划", "100%", "%41", "con"])
def test_a_title_comes_back_as_written_from_a_name_that_windows_takes(title, home):
    path = notebook(home).write(title, "text").path
    assert [note.title for note in notebook(home).notes()] == [title]
    assert not set(path.name) & set(':?"*')
    assert path.stem != "con"


@pytest.mark.parametrize("session_id", ["../../etc", "..", "会话 😀"])
def test_a_session_id_cannot_leave_the_notes_folder(session_id, home):
    assert (
        notebook(home, session_id).write("", "text").path.resolve().parents[1]
        == home.shared / "notes"
    )
    assert sessions_with_notes(home, Settings()) == [session_id]


def test_a_note_saved_by_notepad_reads_like_a_clean_one(home):
    notebook(home).write("", "x").path.write_bytes("\ufeff一\r\ntwo\r\n".encode())
    assert notebook(home).notes()[0].text() == "一\ntwo\n"


def test_freshness(home):
    assert freshness([], 0) == "none"
    written = notebook(home).write("", "text").modified_at
    assert [freshness(notebook(home).notes(), time) for time in (written, written + 1)] == [
        "fresh",
        "stale",
    ]


def test_notes_of_dsh_smart_compact_stay_readable(home):
    legacy = home.root / "dsh-smart-compact" / "notes" / "s_1" / "notes.md"
    legacy.parent.mkdir(parents=True)
    legacy.write_text("From before.")
    assert [note.text() for note in notebook(home, "s 1").notes()] == ["From before."]


def test_notes_dir(home, tmp_path):
    assert (
        notebook(home, notes_dir=str(tmp_path / "mine")).write("", "x").path
        == tmp_path / "mine/s1/notes.md"
    )


def test_titles_that_differ_in_case_are_one_note(home):
    notebook = Notebook(home, Settings(), "s1")
    notebook.write("Plan", "One.")
    notebook.write("plan", "Two.", append=True)
    assert [(note.title, note.text()) for note in notebook.notes()] == [("Plan", "One.\nTwo.")]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_note_saved_in_another_encoding_says_so(home, encoding):
    notebook(home).write("plan", "x").path.write_text("下一步", encoding)
    assert "must be saved as UTF-8" in notebook(home).find("plan").text()
