"""Readings that tools of this kind get wrong, and the cut."""

import itertools

from ctxtray.archive.readings import read_session
from tests.support.logs import LogWriter

names = (f"s{number}" for number in itertools.count())


def test_foreign_events_and_extra_fields_are_read_and_searched(home, ctxtray):
    writer = LogWriter(home, colour="blue")
    writer.event("other-plugin/note", {"anything": [1, {"odd": "\ud83d"}]}, more=True)
    writer.event("other-plugin/ping", None)
    data = {
        "content": [{"type": "text", "text": "a\u2028needle", "font": 3}],
        "source": {"kind": "user"},
        "mood": 1,
    }
    seq = writer.message("user/message", data)
    assert ctxtray("status", "--json").json["health"] == "ok"
    assert [hit["seq"] for hit in ctxtray("search", "needle", "--json").json] == [seq]


def test_a_range_whose_start_is_the_larger_seq_is_resolved_by_position(home):
    writer = LogWriter(home)
    writer.user("first")
    older = writer.user("older than the checkpoint")
    writer.compact()
    checkpoint = writer.surface[1]
    kept = writer.user("kept")
    assert writer.surface == [0, checkpoint, older, kept]
    assert checkpoint > older
    writer.compact()
    session = read_session(writer.log)
    assert (session.health, session.window_no) == ("ok", 3)
    assert [node.seq for node in session.surface] == writer.surface == [0, writer.seq - 2, kept]


def test_cached_input_counts(home, ctxtray):
    usage = {"inputTokens": 100, "cacheReadTokens": 45_000, "cacheWriteTokens": 4900}
    LogWriter(home).message(
        "assistant/message", {"turn": 1, "step": 1, "message": {"content": []}, "usage": usage}
    )
    status = ctxtray("status", "--json").json
    assert (status["lastTokens"], status["projectedTokens"], status["cacheHitRate"]) == (
        50_000,
        50_000,
        0.9,
    )
    assert 50_000 <= status["likelyTokens"] < 50_010  # the answer comes on top


def test_the_gauge_drops_at_once_after_a_compaction_and_is_marked_as_an_estimate(home, ctxtray):
    writer = LogWriter(home, window=1_000_000, reserve=256_000)
    writer.fill_to(620_000, bulk=2_400_000)
    before = ctxtray("status", "--json").json
    writer.compact("A summary.", tokens=600_008)
    after = ctxtray("status", "--json").json
    assert (before["band"], before["estimated"]) == ("remind", False)
    assert (after["band"], after["estimated"]) == ("quiet", True)
    assert after["gaugePct"] < 5


def test_670000_of_a_million_is_red(home, ctxtray):
    LogWriter(home, window=1_000_000, reserve=256_000).fill_to(670_000)
    status = ctxtray("status", "--json").json
    assert (status["pct"], status["limitTokens"], status["band"]) == (67.0, 678_464, "handoff")
