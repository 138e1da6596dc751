import itertools
import json
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ctxtray.archive import cache
from ctxtray.archive.catalog import list_and_drop_stale_caches, list_entries
from ctxtray.archive.history import History
from ctxtray.archive.scan import search_session
from ctxtray.archive.search import index, runner
from ctxtray.archive.search.exact import find_exact
from ctxtray.archive.search.query import Query
from ctxtray.archive.search.ranked import best_hits, shortlists_of
from ctxtray.archive.search.runner import Search
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import log_in
from ctxtray.paths import DshHome, cache_dir
from tests.support import logs
from tests.support.logs import LogWriter, cached_files
from tests.support.platforms import is_private
from tests.support.recorded import EXPECTED, copy_sessions, log_path

LETTERS = [*"窗口归档aAbBsS \"'\\\n\u2028ßİéÉΣςK😀", "\ud83d", "db", "\\n", *"-_/1\x01\x1bﬁ，n"]
texts = st.lists(st.sampled_from(LETTERS), min_size=1, max_size=12).map("".join)
needles = st.lists(st.sampled_from(LETTERS), min_size=1, max_size=3).map("".join)
steps = st.lists(
    st.tuples(st.sampled_from(["user", "assistant", "tool", "cut"]), texts, texts),
    min_size=1,
    max_size=8,
)
names = (f"s{number}" for number in itertools.count())


def write(writer, written, script):
    """Note the searchable texts of each seq beside the log."""
    for kind, first, second in script:
        if kind == "user":
            written[writer.user(first)] = [first]
        elif kind == "assistant":
            arguments = json.dumps({"": second}, ensure_ascii=len(first) % 2 == 0)
            call = {"type": "tool-call", "id": "c", "name": "x", "arguments": arguments}
            content = [{"type": "reasoning", "text": first}, call]
            data = {"turn": 1, "step": 1, "message": {"content": content}}
            seq = writer.message("assistant/message", {**data, "stream": [{"texts": LETTERS}]})
            written[seq] = [first, f'{{"": "{second}"}}']
        elif kind == "tool":
            written[writer.result("c", first)] = [first]
        elif len(writer.surface) > 2:
            writer.compact(first)
            written[writer.surface[1]] = [first]


def frame_as_dsh(row):
    return logs.packed(
        (json.dumps(row, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")
    )


def holding(written, needle):
    return [
        seq
        for seq, found in written.items()
        if any(needle.casefold() in text.casefold() for text in found)
    ]


def unescaped(escapes):
    return json.loads(f'"{escapes[0]}"')


def check(writer, written, needle):
    hits = search_session(writer.log, needle)
    folded = needle.casefold()
    assert [hit.seq for hit in hits] == holding(written, needle)
    history = History(writer.log)
    for hit, message in zip(hits, history.messages(hit.seq for hit in hits), strict=True):
        block = message.blocks[hit.match.block]
        matched = hit.match.pieces[1]
        assert folded in matched.casefold()
        assert len(matched) <= len(folded)
        if block.type == "tool-call":
            logged = block.arguments[hit.match.start : hit.match.end]
            assert re.sub(r"(?:\\u....|\\.)+", unescaped, logged) == matched
        else:
            assert block.text[hit.match.start : hit.match.end] == matched
        assert hit.window_no == history.locate(hit.seq)[0]


def found_by(job):
    with closing(job):
        return [
            (found.session_id, hit.seq)
            for update in job.run()
            for found in update.sessions
            for hit in found.hits
        ]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    before=steps,
    after=steps,
    queries=st.lists(needles, min_size=2, max_size=2),
    escaped=st.booleans(),
)
@example(
    before=[("assistant", "ßßa窗", "口")],
    after=[("user", "窗口", "a")],
    queries=["窗口", "SA", "a"],
    escaped=False,
)
@example(
    before=[("user", "Maß ﬁn", "a")],
    after=[("user", "\u212a", "a")],
    queries=["ass fi", "k"],
    escaped=True,
)
def test_search_equals_a_plain_scan_cold_cached_and_after_growth(
    home, monkeypatch, before, after, queries, escaped
):
    """The log spells what is not ASCII as it is, as dsh does, or as escapes."""
    monkeypatch.setattr(index, "_FULL_WORDS", 6)
    writer, written = LogWriter(home, next(names)), {0: ["You are an agent."]}
    for script in (before, after):
        with monkeypatch.context() as patch:
            if not escaped:
                patch.setattr(logs, "frame", frame_as_dsh)
            write(writer, written, script)
        last = list(written.values())[-1][0]
        for needle in [*queries, last[len(last) // 3 : len(last) // 3 + 6].swapcase()]:
            check(writer, written, needle)  # with the index as the last search left it
            cache.forget(writer.log)
            check(writer, written, needle)
            query = Query(needle, ranked=True)
            ranked = [
                hit
                for found in best_hits(shortlists_of([writer.log], query, None), query, None)
                for hit in found.hits
            ]
            assert sorted(hit.seq for hit in ranked if hit.exact) == holding(written, needle)


@pytest.mark.parametrize(
    "session_id", [name for name in EXPECTED if not name.startswith("v0") or "migrated" in name]
)
def test_a_recorded_log_gives_the_same_hits_with_its_index_and_without(home, session_id):
    copy_sessions(home, session_id)
    log = log_in(log_path(home, session_id).parent)
    for text in ("e", "needle-"):
        query = Query(text)
        assert find_exact(log, query, index.current_index(log)) == find_exact(log, query)


@pytest.mark.parametrize("text", ["D:\\ledger\\new.csv", 'copy "D:', 'out"\necho', "账本"])
@pytest.mark.parametrize("route", ["no index", "index", "regex", "ranked"])
def test_arguments_are_searched_and_shown_as_the_text_that_they_are(home, route, text):
    command = 'copy "D:\\ledger\\new.csv" "out"\necho 账本'
    writer = LogWriter(home)
    seq = writer.assistant(calls=[("pwsh", {"command": command})])
    if route == "index":
        index.current_index(writer.log)
    pattern = re.escape(text) if route == "regex" else text
    query = Query(pattern, regex=route == "regex", ranked=route == "ranked")
    updates = Search([writer.log], query, inline=True).run()
    [hit] = [hit for update in updates for found in update.sessions for hit in found.hits]
    assert (hit.seq, hit.exact, hit.match.pieces[1]) == (seq, True, text)
    assert command in hit.match.snippet


def test_the_person_s_answer_is_searched_as_they_typed_it(home):
    writer = LogWriter(home)
    answers = {"answers": [{"id": "q", "selected": [], "custom": "in E:\\data\\raw"}]}
    seq = writer.tool("ask_user_question", {}, json.dumps(answers))
    assert [hit.seq for hit in find_exact(writer.log, Query("E:\\data")).hits] == [seq]


def test_arguments_that_are_not_json_are_searched_as_they_were_written(home):
    writer = LogWriter(home)
    call = {"type": "tool-call", "id": "c", "name": "x", "arguments": '{"path": "D:\\new\\ledger"}'}
    seq = writer.message(
        "assistant/message", {"turn": 1, "step": 1, "message": {"content": [call]}}
    )
    assert [hit.seq for hit in search_session(writer.log, "D:\\new\\ledger")] == [seq]


def test_a_log_with_a_missing_seq_is_searched_and_reported(home):
    writer = LogWriter(home)
    writer.seq += 1
    seq = writer.user("needle")
    found = find_exact(writer.log, Query("needle"))
    assert (found.health, [hit.seq for hit in found.hits]) == ("damaged", [seq])


def test_a_missing_seq_is_reported_though_nothing_matches(home):
    writer = LogWriter(home)
    writer.seq += 1
    writer.user("hay")
    assert find_exact(writer.log, Query("needle")).health == "damaged"


def test_a_match_is_placed_rightly_far_into_text_that_folding_lengthens():
    text = "ß" * 3000 + "Needle" + "İ"
    assert list(Query("NEEDLE").spans(text)) == [(3000, 3006)]


def test_a_first_search_builds_no_index_and_a_later_one_reads_only_what_may_be_a_hit(home):
    writer = LogWriter(home)
    writer.user("padding " * 20)
    unread = writer.path.stat().st_size
    seq = writer.user("needle one")
    assert search_session(writer.log, "other") == []
    assert index.existing_index(writer.log) is None
    assert search_session(writer.log, "other") == []
    stamp = writer.path.stat()
    with writer.path.open("r+b") as file:
        file.write(bytes(unread))
    os.utime(writer.path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert [hit.seq for hit in search_session(writer.log, "needle")] == [seq]


def test_a_first_search_reports_a_corrupt_frame_though_nothing_matches(home):
    writer = LogWriter(home)
    writer.user("needle")
    writer.path.write_bytes(writer.path.read_bytes()[:-9] + bytes(9))
    writer.user("hay")
    for _first_then_later in range(3):
        assert find_exact(writer.log, Query("needle")).health == "damaged"


def test_each_new_message_of_a_long_session_is_found_whether_or_not_the_index_is_stored_again(
    home, monkeypatch
):
    monkeypatch.setattr(index, "_FULL_WORDS", 2)
    monkeypatch.setattr(index, "_FEW_MESSAGES", 2)
    writer, seqs, stored = LogWriter(home), [], set()
    for _message in range(20):
        seqs.append(writer.user("needle"))
        assert [hit.seq for hit in search_session(writer.log, "needle")] == seqs
        stored.add(cache.load(writer.log, index.KIND))
    assert 10 < len(stored) < 15


def test_a_rewritten_tail_is_forgotten(home):
    writer = LogWriter(home)
    kept = writer.path.read_bytes()
    writer.user("needle")
    assert search_session(writer.log, "needle") == search_session(writer.log, "needle") != []
    writer.path.write_bytes(kept)
    writer.seq -= 1
    seq = writer.user("something else, and rather longer")
    assert [hit.seq for hit in search_session(writer.log, "rather")] == [seq]
    assert search_session(writer.log, "needle") == []


def test_any_cache_file_may_be_spoiled_or_deleted_and_the_cache_may_be_unwritable(
    home, monkeypatch
):
    monkeypatch.setattr(index, "_FULL_WORDS", 2)
    writer = LogWriter(home)
    seqs = [writer.user(f"needle number {number}") for number in range(3)]
    index.current_index(writer.log)
    for path in cached_files():
        sound = path.read_bytes()
        for spoiled in (
            b"",
            sound[:-1],
            sound.replace(b"needle", b"noodle"),
            random.Random(1).randbytes(50),
        ):
            path.write_bytes(spoiled)
            assert [hit.seq for hit in search_session(writer.log, "needle")] == seqs
        assert path.suffix not in (".index", ".outline") or path.read_bytes() == sound
        path.unlink()
        for _first_then_later in range(2):
            assert [hit.seq for hit in search_session(writer.log, "needle")] == seqs
    shutil.rmtree(cache_dir())
    cache_dir().write_text("not a folder")
    assert [hit.seq for hit in search_session(writer.log, "needle")] == seqs


def test_the_cache_is_private_smaller_than_the_logs_and_goes_with_them(home):
    copy_sessions(home)
    found = [entry.log for entry in list_entries([home])]
    for log in found:
        index.current_index(log)
    assert (
        0
        < sum(path.stat().st_size for path in cached_files())
        < sum(log.stamp()[0] for log in found)
    )
    assert all(map(is_private, cached_files()))
    abandoned = cached_files()[0].with_name(".draft.tmp")
    abandoned.touch()
    os.utime(abandoned, (1, 1))
    shutil.rmtree(home.sessions)
    list_entries([home])
    assert cached_files()
    list_and_drop_stale_caches([home])
    assert cached_files() == []


def test_the_caches_of_a_home_that_has_moved_go_and_those_of_another_home_stay(home, tmp_path):
    other = DshHome(tmp_path / "other")
    index.current_index(LogWriter(other, "kept").log)
    of_the_other = set(cached_files())
    index.current_index(LogWriter(home, "deleted").log)
    moved = DshHome(home.root.rename(tmp_path / "moved"))
    LogWriter(moved, "new")
    shutil.rmtree(moved.sessions / "--project--" / "deleted")
    list_and_drop_stale_caches([moved])
    assert set(cached_files()) == of_the_other


def test_caches_that_do_not_say_whose_they_are_go(home):
    unnamed = cache_dir() / "sessions" / "of-an-earlier-release"
    unnamed.mkdir(parents=True)
    (unnamed / "0123.index").write_bytes(b"words of a session")
    list_and_drop_stale_caches([home])
    assert cached_files() == []


def test_workers_give_the_newest_session_first_whatever_the_files_say(home, monkeypatch):
    monkeypatch.setattr(runner, "_BATCH_BYTES", 1)
    writers = [LogWriter(home, f"s{age}", clock=lambda age=age: 10_000 - age) for age in range(5)]
    for writer in writers:
        writer.user("Needle")
        writer.user("needle")
    found = [writer.log for writer in writers]
    everything = [(f"s{age}", seq) for age in range(5) for seq in (3, 4)]
    assert found_by(Search(found, Query("needle"))) == everything
    assert found_by(Search(found, Query("^ne+dle$", regex=True), limit=3)) == everything[:3]
    with closing(Search(found, Query("absent"))) as search:
        progress = [update.progress for update in search.run()]
        assert not any(map(index.existing_index, found))
        assert list(search.index())[-1] == 1
    assert all(map(index.existing_index, found))
    assert progress == sorted(progress)
    assert progress[-1] == 1


@pytest.fixture
def runaway(home):
    writer = LogWriter(home)
    writer.user("a" * 60 + "!")
    return Search([writer.log], Query("(a|aa)+$", regex=True))


def test_a_runaway_regular_expression_ends_with_a_message(runaway):
    with pytest.raises(CtxtrayError, match="takes too long"):
        found_by(runaway)
    assert multiprocessing.active_children() == []


@pytest.mark.parametrize(
    "pattern", ["a{4000000000}", "(?:a{1000}){1000}", "(" * 30 + "a" + ")+" * 30]
)
def test_a_regular_expression_that_would_fill_the_memory_is_refused(pattern):
    with pytest.raises(CtxtrayError, match="too many repeats"):
        Query(pattern, regex=True)


def test_cancelling_from_another_thread_ends_the_workers(runaway):
    threading.Timer(0.3, runaway.close).start()
    assert found_by(runaway) == []
    assert multiprocessing.active_children() == []


def test_a_worker_imports_neither_qt_nor_the_command_line():
    code = (
        "import sys, ctxtray.archive.search.runner; print({'PySide6', 'click'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
