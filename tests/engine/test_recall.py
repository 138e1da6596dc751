"""What `ctx_history` and `ctx_notes list` tell the model."""

import re

import pytest

from ctxtray.engine import protocol
from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from tests.support.logs import LogWriter


@pytest.fixture
def session(rig):
    return rig.session()


@pytest.fixture
def ask(session):
    def ask(action, *, failed=False, name="ctx_history", **arguments):
        answer = session.ask(
            protocol.ToolCall, name=name, arguments={"action": action, **arguments}
        )
        assert answer.failed == failed, answer.reply
        return answer.reply

    return ask


def seqs(reply):
    return [int(seq) for seq in re.findall(r"^seq (\d+) \(", reply, re.MULTILINE)]


def test_exact_hits_come_first_and_each_kind_is_named(session, ask):
    by_words = session.assistant("The loop has a counter. That decision stands: at most 17 rounds.")
    reply = ask("search", query="decision counter loop")
    assert seqs(reply) == [by_words]
    assert "No message holds the query exactly" in reply
    assert "17 rounds" in reply
    exact = session.user("What of the decision counter loop?")
    reply = ask("search", query="decision counter loop")
    assert re.search(rf"Exact hits:\nseq {exact} .*\nRanked hits.*\nseq {by_words} ", reply)


def archive(session):
    """Close the window, so that nothing said so far is in view."""
    session.assistant("Ok.")
    session.compact()


def test_an_exact_hit_is_followed_by_at_most_three_others(session, ask):
    for number in range(20):
        session.assistant(f"The budget of round {number} allows no retry.")
    assert len(seqs(ask("search", query="retry budget"))) == 12
    exact = session.user("Set the retry budget to 4.")
    archive(session)
    first, *others = seqs(ask("search", query="retry budget"))
    assert (first, len(others)) == (exact, 3)


def test_anchors_and_the_system_prompt_are_searched_only_when_asked_for(session, ask):
    said = session.user("Write an agent for the walrus.")
    session.assistant("Ok.")
    session.compact("[ctxtray rollover] Write an agent for the walrus.")
    assert seqs(ask("search", query="an agent")) == [said]
    assert seqs(ask("search", query="an agent", role="system")) == [0]
    assert seqs(ask("search", query="an agent", role="anchor")) == [session.surface[1]]


def test_a_repeat_is_left_out_but_not_a_call_that_ended_otherwise(session, ask):
    for _again in range(250):
        session.tool("bash", {"command": "pytest -q"}, "2 failed")
    session.tool("bash", {"command": "pytest -q"}, "33 passed")
    reply = ask("search", query="pytest")
    assert len(seqs(reply)) == 2
    assert "2 failed" in reply
    assert "33 passed" in reply


def test_what_is_still_in_view_comes_last(session, ask):
    exact = session.assistant("After long thought I chose the staging port, which is 8443.")
    ranked = session.assistant("One port is for staging.")
    archive(session)
    in_view = session.user("staging port?")
    reply = ask("search", query="staging port")
    assert seqs(reply) == [exact, ranked, in_view]
    assert reply.endswith(f"seq {in_view} (window #2, person) [still in view]: staging port?")
    assert seqs(ask("search", query="staging port?"))[0] == in_view


@pytest.mark.parametrize(("length", "whole"), [(1999, True), (2000, False)])
def test_the_best_hit_comes_whole_if_it_is_short(session, ask, length, whole):
    text = "walrus\n  indented ".ljust(length - 1, "x") + "."
    session.user(text)
    assert (text in ask("search", query="walrus")) == whole


def test_a_call_and_its_result_are_one_hit(session, ask):
    result = session.tool("bash", {"command": "grep -r walrus"}, "zoo.txt:\n  a walrus")
    reply = ask("search", query="walrus")
    assert seqs(reply) == [result]
    assert "grep -r walrus" in reply
    assert "zoo.txt:\n  a walrus" in reply

    session.tool("bash", {"command": "cat long.txt"}, "narwhal " + "x" * 3000)
    assert "cat long.txt" in ask("search", query="narwhal")
    assert "narwhal" in ask("search", query="long.txt")


def test_either_seq_reads_a_call_and_its_result(session, ask):
    step = session.assistant(calls=[("bash", {"command": "ls"}), ("bash", {"command": "pwd"})])
    second = session.result(f"c{step}-1", "/project")
    first = session.result(f"c{step}-0", "zoo.txt")
    assert ask("read", seqs=[second]) == (
        f'[seq {step}, assistant]\n[tool call: bash]\n{{"command": "pwd"}}\n\n'
        f"[seq {second}, tool]\n/project"
    )
    whole = ask("read", seqs=[step])
    assert whole.endswith(f"[seq {first}, tool]\nzoo.txt\n\n[seq {second}, tool]\n/project")
    assert ask("read", seqs=[step, first, second]) == whole


def test_read_names_each_seq_that_it_could_not_give(session, ask):
    said = session.user("Hello.")
    assert ask("read", seqs=[said, 1, 999]) == (
        "seq 1 is no message. The nearest is 0.\n"
        f"seq 999 is out of range: this session has 0 to {said}.\n\n"
        f"[seq {said}, person]\nHello."
    )
    assert len(ask("read", seqs=[1, 2], failed=True).splitlines()) == 2


def test_only_the_tools_own_call_and_result_are_left_out(session, ask):
    calls = [("ctx_history", {"query": "walrus"}), ("bash", {"command": "ls narwhal"})]
    step = session.assistant("The port is 8443.", calls=calls)
    session.result(f"c{step}-0", "seq 1: walrus 8443 narwhal")
    assert seqs(ask("search", query="8443")) == seqs(ask("search", query="narwhal")) == [step]
    assert ask("search", query="walrus").startswith("No hits")
    assert ask("search", query="walrus tusk").startswith("No hits")


def test_filters_narrow_a_search_and_list_without_a_query(session, ask):
    first = session.user("Use tabs.\nNever spaces.")
    result = session.tool("grep", {"pattern": "x"}, "tabs everywhere")
    session.assistant("Ok.")
    session.compact()
    second = session.user("More tabs.")
    assert sorted(seqs(ask("search", query="tabs", role="person"))) == [first, second]
    assert seqs(ask("search", query="tabs", tool="grep")) == [result]
    assert seqs(ask("search", query="tabs", window=2)) == [second]
    for action in ("search", "list"):
        assert seqs(reply := ask(action, role="person")) == [first, second]
        assert "Use tabs.\nNever spaces." in reply
    assert "windows 1 to 2" in ask("search", window=9, failed=True)
    assert "person" in ask("search", role="user", failed=True)
    assert "needs a query" in ask("search", query=" ", failed=True)


def test_other_sessions_of_the_project_are_reached_and_another_project_only_by_its_whole_id(
    home, session, ask
):
    yesterday = LogWriter(home, "session-yesterday", title="Importer")
    seq = yesterday.user("The importer skips row 7.")
    LogWriter(home, "foreign", cwd="/other").user("The importer of another project.")
    assert ask("search", query="importer").startswith("No hits")
    reply = ask("search", query="importer", session="project")
    assert (seqs(reply), "session session-yesterday" in reply) == ([seq], True)
    assert (
        ask("read", seqs=[seq], session="yester")
        == f"[seq {seq}, person]\nThe importer skips row 7."
    )
    listed = ask("list", session="project")
    assert "Importer" in listed
    assert "this session" in listed
    assert "foreign" not in listed
    assert "skips row 7" in ask("list", session="session-yesterday")
    assert "another project" in ask("search", query="importer", session="foreign")
    assert "no session" in ask("search", query="importer", session="fore", failed=True)
    assert "session's id" in ask("read", seqs=[seq], session="project", failed=True)


def test_list_says_what_each_window_was_about(session, ask):
    asked = session.user("Mend the parser.")
    session.tool("edit", {"file_path": "parser.py"}, "done")
    session.tool("read", {"file_path": "only_read.py"}, "text")
    refused = session.assistant(calls=[("write", {"file_path": "refused.py"})])
    session.result(f"c{refused}-0", "no", error=True)
    session.assistant("Ok.")
    session.compact()
    first, second = ask("list").split("window #2")
    assert first.splitlines()[1:] == [
        f"  request, seq {asked}: Mend the parser.",
        "  changed: parser.py",
    ]
    assert second.endswith("live")


def test_read_gives_the_path_of_an_attachment(home, session, ask, ctxtray):
    image = {
        "type": "image",
        "attachment": {"attachmentId": "sha256:" + "ab" * 32, "mediaType": "image/png"},
    }
    seq = session.message("user/message", {"content": [image], "source": {"kind": "user"}})
    path = str(home.root / "attachments/v1/objects/ab" / ("ab" * 32))
    assert path in ask("read", seqs=[seq])
    assert path in ctxtray("read", session.id, seq).stdout


def test_the_list_of_notes_gives_titles_projects_and_dates(home, session, ask):
    LogWriter(home, "other", title="Importer", cwd="/srv/shop")
    Notebook(home, Settings(), "other").write("plan", "Do it.")
    listed = ask("list", name="ctx_notes")
    assert re.search(r'other \("Importer" in /srv/shop, \d{4}-\d\d-\d\d \d\d:\d\d\): plan', listed)
