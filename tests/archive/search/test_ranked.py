import pytest

from ctxtray.archive.search.query import Query
from ctxtray.archive.search.ranked import best_hits, shortlists_of
from tests.support.logs import LogWriter


def ranked(writer, text):
    query = Query(text, ranked=True)
    return [
        hit
        for found in best_hits(shortlists_of([writer.log], query, 10), query, 10)
        for hit in found.hits
    ]


@pytest.mark.parametrize(
    ("query", "text", "marked"),
    [
        ("decision counter loop", "The loop has a counter; that was our decision.", "loop"),
        ("retry budget", "def spendRetryBudget(x)", "Retry"),
        ("budget retry", "MAX_RETRY_BUDGET = 3", "RETRY"),
        ("maxRetryBudget", "max_retry_budget = 3", "max"),
        ("server http", "class HTTPServer:", "HTTP"),
        ("github zebra", "Pushed to GitHub.", "GitHub"),
        ("what did we decide about caching", "Decided: no cache.", "Decided"),
        ("retries stopped", "It will stop on the next retry.", "stop"),
        ("ÉCOLE zebra", "une école", "école"),
        ("发票的导入失败", "导入发票时校验失败了", "导入"),
        ("账 zebra", "核对账本", "账"),
        ("重试 zebra", "先重试三次，再用parseRow解析", "重试"),
        ("row parse", "再用parseRow解析", "parse"),
        ("the of", "Out of the way.", "of"),
    ],
)
def test_a_message_is_found_by_some_of_its_words_and_their_parts(home, query, text, marked):
    writer = LogWriter(home)
    writer.user("Nothing here: countertop, 别处。")
    seq = writer.user(text)
    [hit] = ranked(writer, query)
    assert (hit.seq, hit.exact, hit.match.pieces[1]) == (seq, False, marked)


def test_the_first_word_of_a_line_in_a_calls_arguments_is_a_word(home):
    writer = LogWriter(home)
    seq = writer.assistant(calls=[("write", {"content": "x\nimport y\n\tglobal z"})])
    assert [hit.seq for hit in ranked(writer, "zebra import") + ranked(writer, "zebra global")] == [
        seq,
        seq,
    ]


def test_exact_hits_lead_then_more_words_then_rarer_ones_and_an_anchor_follows_what_it_repeats(
    home,
):
    writer = LogWriter(home)
    common = [writer.user("ledger") for _ in range(3)]
    rare, both = writer.user("cursor"), writer.user("cursor of the ledger, and more besides")
    exact = writer.user("padding " * 500 + "ledger cursor")
    writer.compact("[ctxtray rollover] cursor ledger")
    hits = ranked(writer, "ledger cursor")
    assert [hit.seq for hit in hits if hit.role == "person"] == [exact, both, rare, *common]
    assert [hit.exact for hit in hits[:2]] == [True, False]
    assert hits[1].seq == both


def test_the_snippet_is_the_passage_that_has_most_of_the_words(home):
    writer = LogWriter(home)
    writer.user(
        "A port. " + "filler " * 200 + "The staging port is 8443. " + "filler " * 200 + "Staging."
    )
    assert "8443" in ranked(writer, "port staging")[0].match.snippet


@pytest.mark.parametrize(
    "query",
    [
        '"a" AND (b OR',
        "x*",
        "NEAR(",
        "^$[\\",
        "-_-",
        "\x01",
        "\ud83d",
        "，",
        "w " * 10_000,
        "窗" * 10_000,
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_any_text_is_a_query_and_finds_itself(home, query):
    writer = LogWriter(home)
    seq = writer.user(f"before {query} after")
    assert (ranked(writer, query)[0].seq, ranked(writer, query)[0].exact) == (seq, True)


def test_the_command_ranks_across_sessions_and_plain_search_stays_exact(home, ctxtray):
    first, second = LogWriter(home, "first"), LogWriter(home, "second")
    best, worst = first.user("loop, counter and decision"), first.user("a loop")
    middle = second.assistant("counter in a loop")
    assert ctxtray("search", "decision counter loop", "--json").json == []
    assert "--ranked" in ctxtray("search", "decision counter loop").stderr
    hits = ctxtray("search", "decision counter loop", "--ranked", "--json").json
    assert [(hit["sessionId"], hit["seq"]) for hit in hits] == [
        ("first", best),
        ("second", middle),
        ("first", worst),
    ]
    assert {hit["match"] for hit in hits} == {"ranked"}
    shown = ctxtray("search", "decision counter loop", "--ranked", "--role", "assistant").stdout
    assert shown.count("[ranked] counter in a loop") == shown.count("seq") == 1
    assert (
        "not a regular expression" in ctxtray("search", "a", "--ranked", "--regex", code=2).stderr
    )
