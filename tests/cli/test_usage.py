"""`usage` and the `usage` field: every request once, and nothing unknown shown as free."""

import json
import os
import shutil
import time
import uuid
from collections import Counter
from datetime import datetime, timedelta

import pytest

from ctxtray.archive import usage
from ctxtray.cli.common import parse_since
from ctxtray.clock import midnight, now_ms
from ctxtray.paths import config_file
from ctxtray.settings import Settings
from tests.support.logs import LogWriter, text, unpacked
from tests.support.platforms import posix_only
from tests.support.recorded import EXPECTED, copy_sessions, log_bytes

COUNTS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
PRICE = '[prices."acme/m1"]\ninput = 1000\ncacheRead = 100\ncacheWrite = 2000\noutput = 4000\n'


def plain_sum(session_id):
    """Read the usage of each reply and summary after any fork, with none of our code."""
    data = log_bytes(session_id)
    if not data.startswith(b"{"):
        data = unpacked(data)
    total = Counter()
    for row in map(json.loads, data.split(b"\n")[1:-1]):
        if row["type"] == "session/end-seed" and row["data"].get("inherited"):
            total.clear()
        elif row["type"] in ("assistant/message", "compaction/summary"):
            total.update(row["data"].get("usage", {}))
    return total


def counts(row):
    return [row[name] or 0 for name in COUNTS]


def reply(writer, step, *tokens):
    data = {"turn": 1, "step": step, "message": {"content": text("Ok.")}}
    writer.message(
        "assistant/message",
        data | ({"usage": dict(zip(COUNTS, tokens, strict=False))} if tokens else {}),
    )


def attempt(writer, step, tokens):
    stream = [{"chunk": {"type": "usage", "usage": {"inputTokens": tokens}}}]
    writer.event("assistant/attempt", {"turn": 1, "step": step, "stream": stream})


def at(moment):
    return lambda: int(datetime.fromisoformat(moment).timestamp() * 1000)


@pytest.fixture
def rows(ctxtray):
    return lambda *options: {row["key"]: row for row in ctxtray("usage", *options, "--json").json}


def test_totals_equal_a_plain_sum_over_the_recorded_logs(home, ctxtray, rows):
    copy_sessions(home)
    sums = {session_id: plain_sum(session_id) for session_id in EXPECTED}
    statuses = ctxtray("sessions", "--json").json
    assert {each["sessionId"]: counts(each["usage"]) for each in statuses} == {
        session_id: counts(total) for session_id, total in sums.items()
    }
    for by in ("day", "project", "session", "model"):
        columns = zip(*map(counts, rows("--by", by).values()), strict=True)
        assert list(map(sum, columns)) == counts(sum(sums.values(), Counter()))
    family = [
        each["sessionId"]
        for each in statuses
        if "v4-subagents" in (each["sessionId"], each["parentSession"])
    ]
    by_session = rows("--by", "session")
    assert (len(family), by_session.keys() & family) == (3, {"v4-subagents"})
    assert counts(by_session["v4-subagents"]) == counts(sum(map(sums.get, family), Counter()))


def test_a_repeated_report_counts_once_and_a_billed_retry_counts_too(home, ctxtray):
    writer = LogWriter(home)
    attempt(writer, 1, 90)
    reply(writer, 1, 100)
    attempt(writer, 2, 20)
    writer.event("llm/retry-started", {"turn": 1, "step": 2})
    reply(writer, 2, 3)
    attempt(writer, 3, 0)
    reply(writer, 3, 4000)
    total = ctxtray("status", "--json").json["usage"]
    assert (total["inputTokens"], total["unreportedRequests"]) == (4123, 0)


def test_a_summary_counts_for_the_model_that_wrote_it_and_a_rollover_is_no_request(home, rows):
    writer = LogWriter(home)
    writer.fill_to(500)
    writer.compact()
    summary = {"shadowedTokenCount": 1, "provider": "acme", "model": "small", "llmStreamCall": True}
    writer.event("compaction/summary", {**summary, "usage": {"inputTokens": 70, "outputTokens": 7}})
    assert {
        key: (row["inputTokens"], row["unreportedRequests"])
        for key, row in rows("--by", "model").items()
    } == {
        "acme/m1": (500, 0),
        "acme/small": (70, 0),
    }


def test_a_fork_and_a_copied_folder_count_nothing_twice(home, rows):
    parent = LogWriter(home)
    fork = LogWriter(home, "fork", parentSession="s1")
    reply(parent, 1, 100), reply(fork, 1, 100)
    fork.event("session/end-seed", {"inherited": True})
    reply(fork, 2, 7)
    fork.event("session/end-seed", {})
    shutil.copytree(parent.path.parent, parent.path.parent.with_name("s1 copy"))
    assert {key: row["inputTokens"] for key, row in rows("--by", "session").items()} == {
        "s1": 100,
        "fork": 7,
    }


def test_a_model_with_no_price_is_unknown_and_makes_the_total_partial(home, ctxtray, rows):
    config_file().write_text(f'currency = "EUR"\n{PRICE}')
    writer = LogWriter(home)
    reply(writer, 1, 1000, 1000, 1000, 1000)
    assert "Estimated cost ≈€7.10." in ctxtray("status").output
    writer.route(window=100_000, reserve=4000, model="m2")
    reply(writer, 2, 5000)
    assert [(key, row["cost"]) for key, row in rows("--by", "model").items()] == [
        ("acme/m1", 7.1),
        ("acme/m2", None),
    ]
    total = ctxtray("status", "--json").json["usage"]
    assert (total["cost"], total["partial"], total["unpricedModels"]) == (7.1, True, ["acme/m2"])
    _heading, _priced, unpriced, last, why, _note = ctxtray(
        "usage", "--by", "model"
    ).output.splitlines()
    assert (unpriced[-1], last.split()[-1]) == ("–", "≥€7.10")
    assert "partial: no EUR price is known for acme/m2" in why


@pytest.mark.parametrize("tokens", [(), (0, 0, 0, 0)])
def test_missing_or_zero_usage_is_unknown_and_not_free(home, ctxtray, rows, tokens):
    config_file().write_text(PRICE)
    writer = LogWriter(home)
    reply(writer, 1, *tokens)
    for total in (ctxtray("status", "--json").json["usage"], rows("--by", "session")["s1"]):
        assert [total[name] for name in (*COUNTS, "cost")] == [None] * 5
    assert "Usage is unknown" in ctxtray("status").output
    reply(writer, 2, 1000)
    output = ctxtray("usage").output
    assert "≥$1.00" in output
    assert "reported no usage for 1 request." in output


@posix_only("a time zone for one process")
def test_days_and_since_follow_local_midnight(home, rows, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "NPT-5:45")
        time.tzset()
        writer = LogWriter(home, clock=at("2026-11-30T23:59:59+05:45"))
        reply(writer, 1, 1)
        writer.clock = at("2026-12-01T00:00:00+05:45")
        reply(writer, 2, 20)
        assert {key: row["inputTokens"] for key, row in rows().items()} == {
            "2026-11-30": 1,
            "2026-12-01": 20,
        }
        assert rows("--by", "project", "--since", "2026-12-01")["/project"]["inputTokens"] == 20
        assert rows("--since", "2026-12-02") == {}


@pytest.mark.parametrize(
    "typed", ["2026-12-01", " 2026/12/1 ", "20261201", "2026年12月1日", "２０２６－１２－０１"]
)
def test_a_date_is_read_as_people_type_it(typed):
    assert parse_since(typed) == at("2026-12-01")()


@pytest.mark.parametrize(("typed", "days"), [("Today", 0), ("yesterday", 1), ("1d", 0), ("7d", 6)])
def test_a_date_can_count_back_from_today(typed, days):
    assert parse_since(typed) == at(str(datetime.now().date() - timedelta(days)))()


@pytest.mark.parametrize(
    "typed", ["", "01/02/2026", "2026-02-30", "2026-13-01", "0d", "last week", "9" * 5000]
)
def test_a_bad_date_is_bad_usage(ctxtray, typed):
    assert "is not a date" in ctxtray("usage", "--since", typed, code=2).stderr


def test_today_opens_only_the_logs_that_were_written_today(home, monkeypatch):
    today = midnight(now_ms())
    old, both = (LogWriter(home, name, clock=lambda: today - 1) for name in ("old", "both"))
    reply(old, 1, 1000), reply(both, 1, 100)
    os.utime(old.path, (0, today / 1000 - 1))
    both.clock = now_ms
    reply(both, 2, 7)
    opened = []
    read = usage.read_session
    monkeypatch.setattr(usage, "read_session", lambda log: opened.append(log) or read(log))
    assert usage.recent_usage([home], Settings(), today).input_tokens == 7
    assert opened == [both.log]


def test_a_session_s_text_stays_text_and_an_empty_home_says_so(home, ctxtray):
    assert ctxtray("usage").output == "No requests have been made yet.\n"
    reply(LogWriter(home, title="\x1b[31mred\nline", cwd="/a\x07b"), 1, 5)
    for by in ("session", "project"):
        assert not {"\x1b", "\x07"} & set(ctxtray("usage", "--by", by).output)


def test_a_fork_whose_header_counts_what_it_inherited_pays_only_for_the_rest(home, rows):
    fork = LogWriter(home, "fork", parentSession="s1", seedLength=4)
    reply(fork, 1, 100), reply(fork, 2, 7)
    assert rows("--by", "session")["fork"]["inputTokens"] == 7


@pytest.mark.parametrize(
    ("kind", "data", "unreported"),
    [
        ("web/deepseek-search-llm-request", {"body": {}}, 1),
        ("session/title-llm-request", {}, 1),
        ("compaction/end", {"compactionId": str(uuid.UUID(int=1)), "error": "cut short"}, 1),
        ("compaction/end", {"compactionId": uuid.UUID(int=1).hex, "error": "disk full"}, 0),
        ("compaction/end", {"compactionId": "my-command-w1", "error": "disk full"}, 0),
    ],
)
def test_a_request_whose_usage_dsh_does_not_log_makes_the_cost_partial(
    home, rows, kind, data, unreported
):
    config_file().write_text(PRICE)
    writer = LogWriter(home)
    reply(writer, 1, 1000)
    writer.event(kind, data)
    row = rows("--by", "session")["s1"]
    assert (row["cost"], row["unreportedRequests"]) == (1, unreported)
    assert row["partial"] == bool(unreported)


@pytest.mark.parametrize(
    ("reported", "counted"),
    [
        ((10_000, 0, 10_000, 1), [0, 0, 10_000, 1]),
        ((10_000, 10_000, 0, 1), [0, 10_000, 0, 1]),
        ((5000, 0, 5000, 1), [5000, 0, 5000, 1]),
        ((10_000, 0, 9000, 1), [10_000, 0, 9000, 1]),
    ],
)
def test_a_count_that_is_given_twice_counts_once_if_the_text_shows_it(
    home, ctxtray, reported, counted
):
    writer = LogWriter(home)
    writer.user("word " * 8000)
    reply(writer, 1, *reported)
    status = ctxtray("status", "--json").json
    assert counts(status["usage"]) == counted
    assert status["likelyTokens"] == pytest.approx(sum(counted), abs=20)
    assert status["lastTokens"] == sum(reported[:3])


@pytest.mark.parametrize(
    ("words", "second", "counted"),
    [
        (400, (10_500, 10_000, 500, 1), [10_000, 10_000, 500, 2]),
        (400, (10_500, 10_000, 0, 1), [20_500, 10_000, 0, 2]),  # as after an attached document
        (8400, (10_500, 10_000, 0, 1), [20_500, 10_000, 0, 2]),
    ],
)
def test_input_counts_once_only_if_it_equals_the_cache(home, rows, words, second, counted):
    writer = LogWriter(home)
    writer.user("word " * 8000)
    reply(writer, 1, 10_000, 0, 0, 1)
    writer.user("word " * words)
    reply(writer, 2, *second)
    assert counts(rows("--by", "session")["s1"]) == counted


def test_a_gateway_that_gave_a_count_twice_is_known_for_it(home, rows):
    writer = LogWriter(home)
    writer.user("word " * 8000)
    reply(writer, 1, 10_000, 0, 10_000, 1)
    writer.user("汉字" * 500)
    reply(writer, 2, 500, 10_000, 500, 1)
    assert counts(rows("--by", "session")["s1"]) == [0, 10_000, 10_500, 2]


def test_a_named_choice_is_taken_in_any_letter_case(home, rows):
    reply(LogWriter(home), 1, 100, 0, 0, 1)
    assert list(rows("--by", "Session")) == ["s1"]
