"""Telling a stopped session from a slow one, and a subagent's wait as its parent's."""

import os
import time

import pytest

from ctxtray.archive.catalog import pick
from ctxtray.archive.readings import read_session
from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import BridgeFault, fault_path
from ctxtray.connection.install import connect, disconnect
from ctxtray.connection.presence import Presence, PresenceFile, remove_stale_files
from ctxtray.files import write_json
from ctxtray.live.diagnosis import check_up
from ctxtray.live.preview import Previewer
from ctxtray.live.status import read_status
from ctxtray.rules.status import EngineView
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from tests.support.logs import LogWriter

MINUTE = 60_000


def in_a_turn(home, session_id="s1", *, minutes_ago=1, asks=None, **header):
    then = now_ms() - minutes_ago * MINUTE
    writer = LogWriter(home, session_id, clock=lambda: then, **header)
    writer.event("turn/start", {"turn": 1})
    if asks:
        writer.event("tool/call", {"callId": "c1", "name": asks})
    os.utime(writer.path, (then / 1000, then / 1000))
    return writer


def engine_with(home, *session_ids):
    engine = PresenceFile(home)
    sessions = dict.fromkeys(session_ids, EngineView())
    engine.publish(Presence(pid=1, engine_version="1", profile="web", sessions=sessions))
    return engine


@pytest.fixture
def activity(ctxtray):
    """What `status` and `sessions` agree on."""

    def read(session_id="s1"):
        alone = ctxtray("status", session_id, "--json").json
        assert alone in ctxtray("sessions", "--json").json
        return alone["waitingFor"] or alone["activity"]

    return read


@pytest.mark.parametrize(
    ("minutes_ago", "expected"), [(29, "question"), (31, "stopped"), (-600, "stopped")]
)
def test_with_no_engine_only_silence_stops_a_session(home, activity, minutes_ago, expected):
    connect(home)
    in_a_turn(home, minutes_ago=minutes_ago, asks="ask_user_question")
    assert activity() == expected


def test_a_session_waits_for_as_long_as_its_dsh_lives(home, activity):
    in_a_turn(home, minutes_ago=600, asks="exit_plan_mode")
    engine = engine_with(home, "s1")
    assert activity() == "plan"
    engine.close()
    assert activity() == "stopped"


def test_an_ended_engine_stops_only_the_turns_that_it_saw(home, activity):
    connect(home)
    writer = in_a_turn(home)
    _elsewhere = in_a_turn(home, "elsewhere")
    engine_with(home, "s1").close()
    remove_stale_files(home)
    assert (activity(), activity("elsewhere")) == ("stopped", "working")
    writer.clock = lambda: now_ms() + 1000
    writer.event("turn/start", {"turn": 2})
    assert activity() == "working"


def test_an_engine_killed_with_its_dsh_stops_every_turn_until_another_dsh_resumes(home, activity):
    connect(home)
    writer = in_a_turn(home)
    engine_with(home, "s1").close()
    (path,) = home.presence.iterdir()
    path.with_suffix(".lock").touch()
    os.utime(path, (0, time.time() - 300))  # it had nothing new to publish in this turn
    assert activity() == "stopped"
    writer.event("session/end-seed", {})
    writer.event("turn/start", {"turn": 2})
    assert activity() == "working"


@pytest.mark.parametrize(
    "cause", [disconnect, lambda home: write_json(fault_path(home), BridgeFault(1, "exit 1"))]
)
def test_an_engine_that_ended_before_its_dsh_proves_nothing(home, activity, cause):
    connect(home)
    in_a_turn(home)
    engine_with(home, "s1").close()
    cause(home)
    assert activity() == "working"


def test_an_ended_engine_s_file_is_swept_after_half_an_hour(home):
    engine_with(home, "s1").close()
    (path,) = home.presence.iterdir()
    os.utime(path, (0, time.time() - 31 * 60))
    remove_stale_files(home)
    assert not path.exists()


def test_a_wait_passes_up_through_subagents_but_not_through_forks(home, activity):
    in_a_turn(home), in_a_turn(home, "origin")
    in_a_turn(home, "fork", parentSession="origin", asks="exit_plan_mode")
    in_a_turn(home, "child", parentSession="s1", origin="subagent")
    grandchild = in_a_turn(
        home, "grandchild", parentSession="child", origin="subagent", asks="ask_user_question"
    )
    assert [activity(name) for name in ("s1", "child", "origin")] == [
        "question",
        "question",
        "working",
    ]
    grandchild.result("c1", "SQLite")
    assert activity() == "working"


def test_a_dead_subagent_s_wait_is_nobody_s_and_a_busy_one_keeps_its_parent_alive(home, activity):
    in_a_turn(home, minutes_ago=90)
    in_a_turn(
        home,
        "dead",
        minutes_ago=80,
        parentSession="s1",
        origin="subagent",
        asks="ask_user_question",
    )
    assert activity() == "stopped"
    in_a_turn(home, "busy", parentSession="s1", origin="subagent")
    assert activity() == "working"


def test_sessions_that_name_each_other_as_parent_are_read(home, activity, ctxtray):
    in_a_turn(home, "a", parentSession="b", origin="subagent", asks="exit_plan_mode").assistant(
        "Hm.", prompt=100
    )
    in_a_turn(home, "b", parentSession="a", origin="subagent").assistant("Hm.", prompt=10)
    assert activity("b") == "plan"
    assert (
        sum(row["inputTokens"] for row in ctxtray("usage", "--by", "session", "--json").json) == 110
    )


def test_a_subagent_that_is_still_loaded_has_waited_for_hours(home, activity):
    in_a_turn(home, minutes_ago=600)
    in_a_turn(
        home,
        "a child",
        minutes_ago=600,
        parentSession="s1",
        origin="subagent",
        asks="exit_plan_mode",
    )
    engine = engine_with(home, "s1", "a child")
    assert activity() == "plan"
    engine.close()


@pytest.mark.parametrize(("minutes_ago", "has_forecast"), [(1, True), (30_000, False)])
def test_a_turn_left_open_long_ago_has_no_forecast(home, ctxtray, minutes_ago, has_forecast):
    writer = in_a_turn(home, minutes_ago=minutes_ago)
    for step in range(1, 9):
        writer.assistant("Ok.", prompt=1000 * step)
    _diagnosis, diagnosed = check_up(pick([home], "s1"), Settings())
    assert bool(diagnosed.forecast) == has_forecast
    assert bool(ctxtray("status", "--json").json["forecast"]) == has_forecast


@pytest.mark.parametrize(
    ("meanwhile", "stays"),
    [
        (lambda _home, _writer: None, True),
        (lambda home, _writer: disconnect(home), False),
        (lambda _home, _writer: save_settings({"auto": False}), False),
        (lambda _home, writer: writer.event("turn/start", {"turn": 2}), False),
    ],
)
def test_the_gauge_stays_when_dsh_stops_unless_no_engine_will_act(home, ctxtray, meanwhile, stays):
    connect(home)
    writer = LogWriter(home, window=1_000_000, reserve=256_000)
    writer.fill_to(200_000)
    engine = PresenceFile(home)
    engine.publish(Presence(pid=1, engine_version="1", profile="web", auto=True))
    running = ctxtray("status", "--json").json["gaugePct"]
    engine.close()
    writer.clock = lambda: now_ms() + 1000
    meanwhile(home, writer)
    stopped = ctxtray("status", "--json").json
    assert (running, stopped["gaugePct"]) == (26.9, 26.9 if stays else 29.5)
    assert ctxtray("sessions", "--json").json == [stopped]


def test_a_subagent_in_another_project_keeps_its_parent_working(home, activity):
    LogWriter(home)
    folder = in_a_turn(home, "child", parentSession="s1", origin="subagent").path.parent
    (home.sessions / "--worktree--").mkdir()
    folder.rename(home.sessions / "--worktree--" / folder.name)
    engine = engine_with(home, "s1", "child")
    assert activity() == "working"
    engine.close()


def test_once_dsh_has_stopped_the_preview_still_starts_from_the_gauge_s_size(home):
    connect(home)
    LogWriter(home).fill_to(50_000)
    ref = pick([home], "s1")
    counted = EngineView(likely_tokens=50_007, surface_seq=read_session(ref.log).surface_seq)
    engine = PresenceFile(home)
    engine.publish(Presence(pid=1, engine_version="1", profile="web", sessions={"s1": counted}))
    engine.close()
    assert read_status(ref, Settings()).likely_tokens == 50_007
    assert Previewer(ref).preview(Settings()).before_tokens == 50_007
