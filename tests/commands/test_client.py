"""Commands that no engine answers."""

import json

import pytest

from ctxtray import __version__
from ctxtray.clock import now_ms
from ctxtray.commands import client
from ctxtray.commands.inbox import EXPIRY_MS, Inbox, new_command
from ctxtray.connection.presence import Presence, PresenceFile
from ctxtray.errors import CtxtrayError
from tests.support.logs import LogWriter


@pytest.fixture
def writer(home, tmp_path):
    (tmp_path / "project").mkdir()
    made = LogWriter(home, cwd=str(tmp_path / "project"))
    made.user("Mail <b>ann@contoso.com</b> | now")
    made.fill_to(20_000)
    return made


def test_without_a_connection_a_rollover_is_refused_with_the_remedy(writer, home, ctxtray):
    receipt = ctxtray("rollover", "--json", code=1).json
    assert receipt["status"] == "refused"
    assert "ctxtray connect" in receipt["message"]
    assert client.waiting(home) == []


def test_a_window_with_nothing_to_archive_is_refused(home, ctxtray):
    LogWriter(home).fill_to(500, bulk=50)
    ctxtray("connect")
    assert "less than 1,000 tokens" in ctxtray("rollover", code=1).output


def test_the_engine_judges_a_running_session_that_it_has_not_listed_yet(home, ctxtray):
    log = LogWriter(home)
    log.event("turn/start", {"turn": 1})
    log.fill_to(500, bulk=50)
    ctxtray("connect")
    engine = PresenceFile(home)
    engine.publish(Presence(pid=1, engine_version=__version__, profile="sdk"))
    receipt = ctxtray("rollover", "--wait", 0, "--json").json
    engine.close()
    assert receipt["status"] == "queued"


def test_a_clean_start_needs_no_gain_and_replaces_a_waiting_rollover_with_other_options(
    home, ctxtray
):
    LogWriter(home).fill_to(500, bulk=50)
    ctxtray("connect")
    first = ctxtray("rollover", "--fresh", "--json").json
    assert ctxtray("rollover", "--fresh", "--json").json["id"] == first["id"]
    assert "limit is 2,000" in ctxtray("rollover", "--fresh", "--focus", "x" * 2001, code=1).output
    ctxtray("rollover", "--fresh", "--focus", " 只看 the parser\n")
    assert [(command.fresh, command.focus) for command in client.waiting(home)] == [
        (True, "只看 the parser")
    ]
    assert "a later command" in Inbox(home).receipt(first["id"]).message


def test_a_command_that_is_taken_while_the_inbox_is_listed_is_still_pending(home, monkeypatch):
    inbox = Inbox(home)
    command = new_command("rollover", "s1", 1)
    inbox.send(command)
    listed = inbox._command_files()
    inbox.take(command)
    monkeypatch.setattr(inbox, "_command_files", lambda: listed)
    assert inbox.pending() == [command]


def test_a_plain_command_holds_only_the_fields_that_the_first_release_knows(home):
    command = new_command("rollover", "s1", 1, fresh=False, focus="")
    Inbox(home).send(command)
    written = json.loads((home.inbox / f"{command.id}.json").read_text())
    assert written.keys() == {"version", "id", "action", "sessionId", "windowNo", "createdAt"}


def test_a_rollover_of_a_finished_subagent_is_refused_however_it_is_sent(home, ctxtray):
    child = LogWriter(home, origin="subagent")
    child.event("turn/start", {"turn": 1})
    child.fill_to(20_000)
    ctxtray("connect")
    queued = ctxtray("rollover", "s1", "--json").json
    assert queued["status"] == "queued"
    child.event("turn/end", {"turn": 1, "reason": {"kind": "completed"}})
    client.answer_abandoned(home)
    assert "subagent has finished" in Inbox(home).receipt(queued["id"]).message
    assert "subagent has finished" in ctxtray("rollover", "s1", code=1).output
    assert list(home.inbox.iterdir()) == []


@pytest.mark.parametrize(
    "age", [EXPIRY_MS + 1000, -2 * EXPIRY_MS], ids=["an hour", "clock set back"]
)
def test_a_command_expires(age, writer, home):
    command = new_command("rollover", "s1", 1)
    command.created_at = now_ms() - age
    Inbox(home).send(command)
    assert client.waiting(home) == []
    assert Inbox(home).pending() == [command]
    client.answer_abandoned(home)
    assert "Not run" in Inbox(home).receipt(command.id).message
    assert list(home.inbox.iterdir()) == []


def test_a_taken_command_cannot_be_cancelled(writer, home):
    inbox = Inbox(home)
    command = new_command("rollover", "s1", 1)
    inbox.send(command)
    assert inbox.take(command)
    with pytest.raises(CtxtrayError, match="too late"):
        client.cancel(home, command)
    assert client.waiting(home) == [command]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "truncated"),
        ('{"sessionId": "s1"}', "windowNo"),
        ('{"sessionId": "s1", "windowNo": 1, "action": "delete"}', "delete"),
        ('{"sessionId": "s1", "windowNo": 1, "version": 2}', "version"),
        ('{"sessionId": "s1", "windowNo": 1, "action": "handoff", "fresh": true}', "fresh"),
        (json.dumps({"sessionId": "s1", "windowNo": 1, "focus": "x" * 2001}), "focus"),
        (json.dumps({"sessionId": "s" * 70_000, "windowNo": 1}), "64 KiB"),
    ],
    ids=[
        "empty",
        "no window",
        "unknown action",
        "newer",
        "another action's field",
        "long focus",
        "huge",
    ],
)
def test_a_malformed_command_gets_a_receipt_and_is_kept(content, cause, home, ctxtray):
    ctxtray("connect")
    (home.inbox / "mine.json").write_text(content)
    assert client.waiting(home) == []
    assert Inbox(home).receipt("mine") is None
    client.answer_abandoned(home)
    receipt = Inbox(home).receipt("mine")
    assert receipt.status == "failed"
    assert cause in receipt.message
    assert (home.outbox / "mine.rejected").read_text() == content
    assert "mine.rejected" in ctxtray("doctor").output


def test_with_dsh_stopped_a_hand_off_is_drafted_and_no_file_is_lost(writer, ctxtray, tmp_path):
    checkpoint = tmp_path / "project" / "CHECKPOINT.md"
    for earlier in ("First.", "Second."):
        checkpoint.write_text(earlier)
        assert ctxtray("handoff", "--json").json["path"] == str(checkpoint)
    draft = checkpoint.read_text()
    rows = [line.split("|")[1].strip() for line in draft.splitlines()[6:]]
    assert rows == ["Goal", "Status", "Next steps", "Open questions", "Evidence"]
    assert "(draft)" in draft
    assert r"Mail \<b\>\[email\]\</b\> \| now" in draft
    assert sorted(path.read_text() for path in checkpoint.parent.glob("CHECKPOINT.*.md")) == [
        "First.",
        "Second.",
    ]


def test_a_draft_quotes_no_output_and_no_arguments(writer, ctxtray, tmp_path):
    output = "cannot reach OUTPUT-WORD as root:sunflowerhill@tcp(db)\n[exit code: 2]"
    writer.tool("bash", {"command": "migrate ARGUMENT-WORD"}, output)
    writer.tool("bash", {"command": "KEY=VARIABLE-WORD deploy"}, output)
    writer.tool("mcp__db__query", {"dsn": "ARGUMENT-WORD"}, output)
    for line in ("[timed out as OUTPUT-WORD]", "[stopped: OUTPUT-WORD]"):
        writer.tool("bash", {"command": "cat server.log"}, line)
    ctxtray("handoff")
    draft = (tmp_path / "project" / "CHECKPOINT.md").read_text()
    assert "migrate, exit 2" in draft
    assert "WORD" not in draft
    assert "sunflowerhill" not in draft


def test_a_hand_off_to_a_folder_that_is_gone_says_so(home, ctxtray):
    LogWriter(home, cwd="/no/such/folder").fill_to(100)
    assert "/no/such/folder" in ctxtray("handoff", code=1).output
