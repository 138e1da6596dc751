import json
import os
import re

import pytest

from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from tests.support.logs import LogWriter, unpacked
from tests.support.recorded import EXPECTED, copy_sessions, log_bytes

ESCAPE = "\x1b]0;title\x07\x1b[31m"


def logged_events(session_id):
    data = log_bytes(session_id)
    data = unpacked(data) if EXPECTED[session_id]["file"].endswith(".zstd") else data
    return [json.loads(line) for line in data.split(b"\n")[1:-1]]


def unescaped(escapes):
    return json.loads(f'"{escapes[0]}"')


def searchable(value):
    """The strings of a message's content, however its format nests them."""
    for block in value:
        if "text" in block:
            yield block["text"]
        if "arguments" in block:
            yield re.sub(r"(?:\\u....|\\.)+", unescaped, block["arguments"])
        yield from searchable(block.get("content", []))


def places(result):
    return [(hit["windowNo"], hit["seq"]) for hit in result.json]


@pytest.mark.parametrize("session_id", EXPECTED)
def test_windows_and_events_equal_what_dsh_recorded(home, ctxtray, session_id):
    copy_sessions(home, session_id)
    expected = EXPECTED[session_id]
    *closed, live = windows = ctxtray("windows", session_id, "--json").json
    assert [{"seqs": window["seqs"], "tokens": window["tokens"]} for window in closed] == expected[
        "archived"
    ]
    assert (live["seqs"], live["live"], live["closedBy"]) == (expected["liveSeqs"], True, None)
    assert all(
        window["closedBy"] in ("rollover", "summary") and not window["live"] for window in closed
    )
    assert [window["windowNo"] for window in windows] == list(range(1, len(windows) + 1))
    events = logged_events(session_id)
    seqs = [event.get("seq", event.get("seq0")) for event in events]
    assert ctxtray("read", session_id, *seqs, "--json").json == events


@pytest.mark.parametrize("session_id", EXPECTED)
def test_the_breakdown_equals_dshs(home, ctxtray, session_id):
    copy_sessions(home, session_id)
    assert (
        ctxtray("diagnose", session_id, "--json").json["breakdown"]
        == EXPECTED[session_id]["breakdown"]
    )


@pytest.mark.parametrize("needle", ["窗口", "导", "db", "the", '"', "\n", "file_path", "surfaceOp"])
def test_search_equals_a_plain_scan_of_the_recorded_logs(home, ctxtray, needle):
    copy_sessions(home)
    expected = [
        (session_id, event["seq"])
        for session_id in EXPECTED
        for event in logged_events(session_id)
        if "surfaceOp" in event
        and (event["type"] != "tool/result" or event["surfaceOp"] == "append")
        if any(
            needle.lower() in t.lower()
            for t in searchable(event["data"].get("message", event["data"])["content"])
        )
    ]
    hits = ctxtray("search", needle, "--limit", 0, "--json").json
    assert sorted((hit["sessionId"], hit["seq"]) for hit in hits) == sorted(expected)
    assert all(needle.lower() in hit["snippet"].lower() for hit in hits)


def test_search_filters_and_limit(home, ctxtray):
    LogWriter(home, "other").user("needle")
    writer = LogWriter(home)
    asked = writer.user("Find the NEEDLE")
    result = writer.tool("grep", {"pattern": "needle"}, "a.py: needle")
    writer.event("another-plugin/own", {"text": "needle"})
    writer.compact()
    read = writer.tool("read", {"path": "a.py"}, "needle = 42")

    def search(*options):
        return places(ctxtray("search", "needle", "--session", "s1", "--json", *options))

    assert search() == [(1, asked), (1, result - 1), (2, result), (2, read)]
    assert search("--window", 2) == [(2, result), (2, read)]
    assert search("--role", "person") == [(1, asked)]
    assert search("--tool", "grep") == [(1, result - 1), (2, result)]
    assert search("--limit", 1) == [(1, asked)]
    assert "--limit 0" in ctxtray("search", "needle", "--limit", 4).stderr
    assert not ctxtray("search", "needle", "--limit", 5).stderr
    assert places(ctxtray("search", r"NEEDLE = \d+", "--regex", "--json")) == [(2, read)]
    assert ctxtray("search", "absent", "--json").json == []


def test_a_damaged_log_is_read_and_searched_with_a_warning(home, ctxtray):
    writer = LogWriter(home)
    writer.user("needle")
    writer.seq += 1
    writer.user("needle")
    found = ctxtray("search", "needle", "--json")
    assert places(found) == [(1, 3), (1, 5)]
    assert "damaged" in found.stderr
    assert "dsh will refuse to resume" in ctxtray("windows").stderr
    assert "no event with seq 4" in ctxtray("read", "s1", 4, code=1).stderr


def test_a_log_of_a_newer_format_is_refused(home, ctxtray):
    writer = LogWriter(home)
    writer.path.rename(writer.path.with_name("session.v9.jsonl.zstd"))
    assert "Update Context Tray" in ctxtray("windows", "s1", code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["search", "(", "--regex"], 2, "not valid"),
        (["search", "a" * 3000, "--regex"], 2, "at most 2,000"),
        (["search", ""], 2, "nothing to search for"),
        (["search", "x", "--session", "nobody"], 1, "No session"),
        (["read", "s1", "x"], 2, "not a valid integer"),
        (["export", "--window", 7], 1, "no window #7"),
    ],
)
def test_bad_input_gets_a_message(home, ctxtray, arguments, code, words):
    LogWriter(home)
    assert words in ctxtray(*arguments, code=code).stderr


def test_terminal_escapes_stay_text(home, ctxtray):
    writer = LogWriter(home, title=ESCAPE)
    seq = writer.tool(ESCAPE, {}, f"needle{ESCAPE}\ud83d")
    Notebook(home, Settings(), "s1").write("plan", ESCAPE)
    for arguments in (
        ["read", "s1", seq, seq - 2],
        ["search", "needle"],
        ["export"],
        ["notes"],
        ["diagnose"],
    ):
        output = ctxtray(*arguments, color=True).stdout
        assert "\x07" not in output
        assert "x1b]0;title" in output.replace("\\", "")


def test_notes_tell_their_freshness(home, ctxtray):
    LogWriter(home, clock=lambda: 5000).user("work")
    assert ctxtray("notes", "--json").json == {"sessionId": "s1", "freshness": "none", "notes": []}
    note = Notebook(home, Settings(), "s1").write("plan", "Step one")
    report = ctxtray("notes", "--json").json
    assert (report["freshness"], report["notes"][0]["text"]) == ("fresh", "Step one")
    os.utime(note.path, (1, 1))
    assert "stale" in ctxtray("notes").stdout
