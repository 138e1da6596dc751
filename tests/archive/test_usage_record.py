"""Spent money stays spent, and counts once."""

import json
import multiprocessing
import random
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxtray.archive import usage_record
from ctxtray.archive.catalog import pick
from ctxtray.archive.usage import recent_usage, usage_with_subagents
from ctxtray.archive.usage_record import Account, merged, read_record, record
from ctxtray.connection.dsh_facts import DshFacts
from ctxtray.paths import DshHome
from ctxtray.rules.usage.spending import PERIOD_MS, Spend
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from tests.support.engine import EngineRig
from tests.support.harness import wait_for
from tests.support.logs import LogWriter, packed, unpacked
from tests.support.platforms import makes_links

DAY_MS = 86_400_000
NOON = 20_800 * DAY_MS + DAY_MS // 2  # on 13 December 2026


@pytest.fixture
def used(ctxtray):
    def by(grouping="session"):
        rows = ctxtray("usage", "--by", grouping, "--json").json
        return {row["key"]: row["inputTokens"] for row in rows}

    return by


def session(home, name="s1", tokens=100, **header):
    writer = LogWriter(home, name, **header)
    writer.assistant("Ok.", prompt=tokens)
    return writer


def delete(writer):
    shutil.rmtree(writer.path.parent)


def account(name, tokens):
    return Account(name, 1, "/project", None, [Spend(NOON, "acme/m1", tokens)])


def recorded(home):
    accounts = merged(read_record(home))
    return {each.id: sum(spend.input for spend in each.spends) for each in accounts}


def day_files(home):
    return list(home.shared.glob("usage/*.zst"))


@pytest.mark.parametrize("command", ["sessions", "status", "usage", "doctor"])
def test_a_deleted_session_still_counts_in_every_grouping(home, ctxtray, used, command):
    writer = session(home)
    ctxtray("search", "Ok")  # whoever fills the cache first
    ctxtray(command)
    writer.assistant("Ok.", prompt=20)
    ctxtray(command)
    delete(writer)
    assert [used(), used("project"), used("model")] == [
        {"s1": 120},
        {"/project": 120},
        {"acme/m1": 120},
    ]
    assert recent_usage([home], Settings(), NOON).input_tokens == 120


def test_the_record_holds_no_conversation_text(home, ctxtray):
    writer = LogWriter(home, title="A secret title", clock=lambda: NOON)
    writer.user("A secret request")
    writer.assistant("A secret answer", prompt=100)
    ctxtray("sessions")
    (path,) = day_files(home)
    assert path.name.startswith("2026-12-13.")
    stored = {"id": "s1", "createdAt": NOON, "project": "/project", "worksFor": None}
    stored["spends"] = [[NOON, "acme/m1", 100, 0, 0, 1, 0]]
    assert json.loads(unpacked(path.read_bytes())) == {"version": 1, "sessions": [stored]}


@pytest.mark.parametrize("from_older_backup", [False, True])
def test_a_log_that_comes_back_counts_once(home, used, from_older_backup):
    writer = session(home)
    older = writer.path.read_bytes()
    writer.assistant("Ok.", prompt=20)
    backup = older if from_older_backup else writer.path.read_bytes()
    used()
    delete(writer)
    used()
    writer.path.parent.mkdir()
    writer.path.write_bytes(backup)
    assert used() == {"s1": 120}


def test_a_new_session_with_a_deleted_ones_id_counts_beside_it(home, used):
    first = session(home, clock=lambda: NOON)
    used()
    delete(first)
    session(home, tokens=20, clock=lambda: NOON + 1)
    assert used() == {"s1": 120}


def test_a_report_that_is_replaced_later_is_not_recorded(home, used):
    writer = LogWriter(home, clock=lambda: NOON - 1)
    stream = [{"chunk": {"usage": {"inputTokens": 500}}}]
    writer.event("assistant/attempt", {"turn": 1, "step": 1, "stream": stream})
    assert used() == {"s1": 500}
    writer.clock = lambda: NOON
    writer.assistant("Ok.", prompt=100)
    assert used() == {"s1": 100}


def test_a_fork_that_is_half_written_does_not_record_its_parents_requests(home, used):
    fork = session(home, "fork", parentSession="s1", isSeeded=True)
    used()
    fork.event("session/end-seed", {"inherited": True})
    fork.assistant("Ok.", prompt=7)
    assert used() == {"fork": 7}


def test_a_sessions_cost_has_all_its_subagents_even_deleted_ones(home, used):
    session(home, tokens=1000)
    child = session(home, "child", 200, parentSession="s1", origin="subagent")
    session(home, "grandchild", 30, parentSession="child", origin="subagent")
    session(home, "fork", 4, parentSession="s1")
    assert usage_with_subagents([home], pick([home], "child"), Settings()).input_tokens == 230
    delete(child)
    assert usage_with_subagents([home], pick([home], "s1"), Settings()).input_tokens == 1230
    assert used() == {"s1": 1230, "fork": 4}


def test_the_record_moves_with_its_home(home, used, tmp_path, monkeypatch):
    writer = session(home)
    used()
    delete(writer)
    monkeypatch.setenv("DSH_HOME", str(home.root.rename(tmp_path / "moved")))
    assert used() == {"s1": 100}


@pytest.mark.parametrize("step", ["ctxtray.files.rename", "ctxtray.archive.usage_record.remove"])
def test_a_writer_that_dies_midway_loses_and_doubles_nothing(home, monkeypatch, step):
    def die(*_arguments, **_options):
        raise SystemExit

    home.sessions.mkdir()
    record(home, [account("a", 100)])
    with monkeypatch.context() as patch:
        patch.setattr(step, die)
        with pytest.raises(SystemExit):
            record(home, [account("b", 20)])
    assert recorded(home)["a"] == 100
    record(home, [account("b", 20)])
    assert (recorded(home), len(day_files(home))) == ({"a": 100, "b": 20}, 1)


def keep_recording(home, name, saved):
    for tokens in range(1, 100_000):
        record(home, [account(name, tokens)])
        saved.value = tokens


def test_two_processes_that_are_killed_as_they_write_lose_nothing(home):
    home.sessions.mkdir()
    spawn = multiprocessing.get_context("spawn")
    saved = {name: spawn.Value("i", 0, lock=False) for name in "ab"}
    writers = [spawn.Process(target=keep_recording, args=(home, *each)) for each in saved.items()]
    for writer in writers:
        writer.start()
    try:
        wait_for(lambda: all(count.value >= 20 for count in saved.values()))
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    found = recorded(home)
    assert all(found[name] - count.value in (0, 1) for name, count in saved.items())


def test_writers_at_the_same_time_lose_nothing(home):
    home.sessions.mkdir()
    names = [str(number) for number in range(60)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: record(home, [account(name, 5)]), names))
    assert recorded(home) == dict.fromkeys(names, 5)


@pytest.mark.parametrize("content", [b"", b"junk", packed(b'{"version":2,"sessions":[]}')])
def test_a_file_that_cannot_be_read_is_kept_and_the_logs_fill_the_gap(home, used, content):
    writer = session(home)
    used()
    (path,) = day_files(home)
    path.write_bytes(content)
    used()
    delete(writer)
    assert (used(), path.read_bytes()) == ({"s1": 100}, content)


def test_a_year_of_daily_work_stays_under_5_mb(home):
    """Each day has 50 sessions, each of which works for 90 minutes with two models."""
    home.sessions.mkdir()
    chance = random.Random(1)
    for day in range(10):
        accounts = []
        for number in range(50):
            start = NOON + day * DAY_MS + (number - 25) * PERIOD_MS
            spends = [
                Spend(start + period * PERIOD_MS, route, *chance.sample(range(10**6), 4))
                for period in range(6)
                for route in ("deepseek-official/deepseek-flash", "deepseek/deepseek-v4-pro")
            ]
            name = f"session-{uuid.UUID(int=chance.getrandbits(128))}"
            accounts.append(Account(name, start, f"/work/project-{number % 9}", None, spends))
        record(home, accounts)
    assert sum(path.stat().st_size for path in day_files(home)) * 36.5 < 5_000_000


def test_a_listing_with_nothing_new_does_not_open_the_record(home, ctxtray, monkeypatch):
    session(home)
    ctxtray("sessions")
    opened = []
    monkeypatch.setattr(usage_record, "_read_day", opened.append)
    ctxtray("sessions")
    assert opened == []


@pytest.mark.parametrize("end", ["turn", "unloaded", "dsh"])
def test_the_engine_records_a_session(home, end):
    rig = EngineRig(home)
    writer = rig.session()
    writer.step()
    writer.assistant("Ok.", prompt=100)
    if end == "turn":
        writer.idle(turn_ended=True)
    elif end == "unloaded":
        rig.wake(sessions=[])
    else:
        rig.restart()
    found = recorded(home)
    rig.engine.close()
    assert found == {"s1": 100}


def test_the_first_engine_records_the_sessions_from_before_it(home):
    session(home)
    rig = EngineRig(home)
    rig.wake(dsh=DshFacts(dsh_version="0.2.1"))
    wait_for(lambda: recorded(home))
    rig.engine.close()
    assert recorded(home) == {"s1": 100}


def copied(home, target):
    shutil.copytree(home.root, target)


def linked(home, target):
    target.symlink_to(home.root)


def with_linked_sessions(home, target):
    target.mkdir()
    (target / "sessions").symlink_to(home.sessions)


@makes_links
@pytest.mark.parametrize("make_twin", [copied, linked, with_linked_sessions])
def test_a_session_in_two_homes_counts_and_is_listed_once(home, ctxtray, used, tmp_path, make_twin):
    writer = session(home, clock=lambda: NOON)
    used()
    twin = DshHome(tmp_path / "twin")
    make_twin(home, twin.root)
    writer.clock = lambda: NOON + 1
    writer.assistant("Needle.", prompt=20)
    save_settings({"homes": [str(twin.root), str(home.root)]})
    assert used() == {"s1": 120}
    assert [each["lastTokens"] for each in ctxtray("sessions", "--json").json] == [20]
    assert ctxtray("status", "s1", "--json").json["lastTokens"] == 20
    assert len(ctxtray("search", "Ok.", "--json").json) == 1
    assert recent_usage([twin, home], Settings(), 0).input_tokens == 120


def test_two_sessions_that_only_share_an_id_are_both_listed(home, ctxtray, used, tmp_path):
    other = DshHome(tmp_path / "other")
    session(home, clock=lambda: NOON)
    session(other, tokens=20, clock=lambda: NOON + 1)
    save_settings({"homes": [str(home.root), str(other.root)]})
    assert (len(ctxtray("sessions", "--json").json), used()) == (2, {"s1": 120})
