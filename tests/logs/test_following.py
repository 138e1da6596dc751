"""A log reads the same whether it comes whole, in pieces, rewritten or through a cache."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctxtray.archive.history import History
from ctxtray.archive.readings import read_session
from ctxtray.archive.tracker import Tracker
from ctxtray.logs import frames
from ctxtray.logs.discovery import log_in
from tests.support.logs import LogWriter, frame, packed, unpacked
from tests.support.recorded import EXPECTED, copy_sessions, log_bytes, log_path

SMALL_LOGS = [
    "v0-rollovers",
    "v3-failures",
    "v4-rollovers",
    "v4-killed",
    "v4-uncompressed",
    "v4-unicode one",
]
shares = st.floats(0, 1)
folders = (f"s{number}" for number in itertools.count())


def read_whole(log):
    return History(log, on_message=lambda _item, _message: None)


class Seqs(list):
    def __call__(self, event, _removed):
        self.append(event.seq)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    name=st.sampled_from(SMALL_LOGS),
    moves=st.lists(st.tuples(shares, st.none() | shares), max_size=6),
)
def test_following_in_pieces_with_torn_and_rewritten_tails_equals_reading_whole(home, name, moves):
    """Each move leaves a longer or shorter prefix in the file, perhaps with a stranger's bytes."""
    data = log_bytes(name)
    path = home.sessions / "project" / next(folders) / log_path(home, name).name
    path.parent.mkdir(parents=True)
    path.touch()
    log = log_in(path.parent)
    follower = Tracker(log, Seqs)
    stranger = frame(
        {"type": "session/title", "seq": 1, "time": 1, "data": {"title": "never finished"}}
    )
    stranger = stranger if log.compressed else unpacked(stranger)
    for share, torn in [*moves, (1, None)]:
        tail = b"" if torn is None else stranger[: int(torn * (len(stranger) - 1))]
        path.write_bytes(data[: int(share * len(data))] + tail)
        follower.refresh()
        whole = read_whole(log)
        history = History(log)
        newcomer = Tracker(log)
        newcomer.refresh()
        assert follower.session == newcomer.session
        assert read_session(log) == history.session == whole.session
        assert history.outline == whole.outline
    assert follower.session.health == "ok"
    assert follower.listener(Seqs) == sorted(set(follower.listener(Seqs)))
    assert follower.session.meter.projected == EXPECTED[name]["status"]["projectedTokens"]


def test_half_a_frame_that_dsh_cuts_and_rewrites_loses_and_doubles_nothing(home):
    writer = LogWriter(home)
    kept = writer.path.read_bytes()
    writer.user("a message that the crash cut short " * 20)
    writer.path.write_bytes(writer.path.read_bytes()[:-30])
    follower = Tracker(writer.log, Seqs)
    follower.refresh()
    assert (follower.listener(Seqs), follower.session.health) == ([-1, 0, 1, 2], "ok")
    writer.path.write_bytes(kept)
    writer.seq -= 1
    writer.user("again")
    writer.user("and more")
    follower.refresh()
    assert (follower.listener(Seqs), follower.session.health) == ([-1, 0, 1, 2, 3, 4], "ok")


def test_a_rewritten_plain_line_is_noticed_though_it_ends_alike(home):
    copy_sessions(home, "v4-uncompressed")
    path = log_path(home, "v4-uncompressed")
    kept = path.read_bytes()
    log = log_in(path.parent)
    seq = read_session(log).next_seq

    def line(kind, seq, title):
        return (
            json.dumps(
                {"type": kind, "seq": seq, "data": {"title": title, "x": "." * 99}, "time": 1}
            ).encode()
            + b"\n"
        )

    path.write_bytes(kept + line("session/title", seq, "old"))
    assert read_session(log).title == "old"
    path.write_bytes(kept + line("session/title", seq, "new") + line("other", seq + 1, ""))
    assert read_session(log).title == "new"


@pytest.mark.parametrize("name", ["v0-rollovers", "v4-rollovers"])
def test_a_whole_session_in_one_large_frame_reads_and_seeks_the_same(home, monkeypatch, name):
    copy_sessions(home, name)
    log = log_in(log_path(home, name).parent)
    before = History(log)
    seqs = range(before.session.next_seq)
    events = before.raw(seqs)
    log.path.write_bytes(packed(unpacked(log_bytes(name))))
    monkeypatch.setattr(frames, "_SMALL_FRAME_BYTES", 777)
    after = History(log)
    assert after.session == before.session
    assert after.raw(seqs) == events


def test_a_migration_is_followed_and_the_session_listed_once(home, ctxtray):
    copy_sessions(home, "v0-migrated")
    new = log_path(home, "v0-migrated")
    new.unlink()
    tracker = Tracker(log_in(new.parent))
    tracker.refresh()
    assert (tracker.session.version, len(ctxtray("sessions", "--json").json)) == (0, 1)
    new.write_bytes(log_bytes("v0-migrated"))
    assert tracker.follow_migration()
    tracker.refresh()
    [listed] = ctxtray("sessions", "--json").json
    assert tracker.session.version == 4
    assert listed["projectedTokens"] == tracker.session.meter.projected == 9262
    shutil.rmtree(new.parent)
    assert not tracker.follow_migration()


def test_an_unchanged_log_is_not_opened(home, ctxtray, monkeypatch):
    idle = LogWriter(home, "idle")
    live = LogWriter(home, "live")
    ctxtray("sessions")
    live.fill_to(5000)
    opened = []
    real_open = Path.open
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, *args, **more: opened.append(path) or real_open(path, *args, **more),
    )
    assert len(ctxtray("sessions", "--json").json) == 2
    assert live.path in opened
    assert idle.path not in opened
