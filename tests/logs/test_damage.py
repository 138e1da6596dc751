"""A log that is wrong never crashes us, and never passes for healthy with wrong numbers."""

import json
import random
from itertools import pairwise

import pytest
import zstandard

from ctxtray.archive import cache
from ctxtray.archive.content import message_text
from ctxtray.archive.history import History
from ctxtray.archive.readings import read_session
from ctxtray.archive.scan import search_session
from ctxtray.archive.tracker import Tracker
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import log_in
from ctxtray.logs.events import Break
from ctxtray.rules.diagnosis.checkup import diagnose
from ctxtray.rules.status import status_of
from ctxtray.settings import Settings
from tests.support.fuzz import mutate_bytes, mutate_value
from tests.support.logs import LogWriter, frame, unpacked
from tests.support.recorded import copy_sessions, log_bytes, log_path


def shown(writer):
    history = History(writer.log)
    return [
        "break" if isinstance(item, Break) else history.load([item])[0].text
        for item in history.items(1)[1:]
    ]


@pytest.mark.parametrize("jump", [-2, 1], ids=["repeated", "missing"])
def test_a_break_in_the_seqs_is_marked_and_the_rest_is_shown(home, ctxtray, jump):
    writer = LogWriter(home)
    writer.user("one")
    writer.user("two")
    writer.seq += jump
    writer.user("three")
    writer.user("four")
    before = writer.path.read_bytes()
    status = ctxtray("status", "--json").json
    assert status["health"] == "damaged"
    assert f"seq {5 + jump} stands where 5 should" in status["note"]
    assert "dsh will refuse to resume" in status["note"]
    assert shown(writer) == ["one", "two", "break", "three", "four"]
    assert writer.path.read_bytes() == before


def test_any_wrong_byte_loses_its_frame_only_and_the_note_says_where(home):
    writer = LogWriter(home)
    writer.user("one")
    start = writer.path.stat().st_size
    writer.user("two")
    end = writer.path.stat().st_size
    writer.user("three")
    sound = writer.path.read_bytes()
    for place in range(start, end):
        writer.path.write_bytes(sound[:place] + bytes([sound[place] ^ 0xFF]) + sound[place + 1 :])
        assert shown(writer) == ["one", "break", "three"], place
        session = read_session(writer.log)
        assert session.health == "damaged"
        assert f"byte {start}:" in session.note


def test_damage_behind_the_cache_of_a_growing_log_is_found_once_it_is_touched(home):
    writer = LogWriter(home)
    seq = writer.user("one")
    place = writer.path.stat().st_size - 9
    writer.user("two")
    assert read_session(writer.log) == History(writer.log).session
    with writer.path.open("r+b") as file:
        file.seek(place)
        file.write(b"??")
    writer.user("three")
    history = History(writer.log)
    with pytest.raises(CtxtrayError, match="Try again"):
        history.messages([seq])
    history.refresh()
    assert history.session.health == read_session(writer.log).health == "damaged"
    assert shown(writer) == ["break", "two", "three"]


@pytest.mark.parametrize(
    "content", [b"", b"\0" * 5000, b"plain text\n", frame({"type": "x", "seq": 0})]
)
def test_a_log_that_is_empty_or_no_log_is_damaged_and_others_carry_on(home, ctxtray, content):
    LogWriter(home, "sound").fill_to(5000)
    LogWriter(home, "broken").path.write_bytes(content)
    sound, broken = ctxtray("sessions", "--json").json
    assert (sound["health"], sound["lastTokens"]) == ("ok", 5000)
    assert (broken["sessionId"], broken["health"], broken["gaugePct"]) == (
        "broken",
        "damaged",
        None,
    )


def test_a_newer_format_and_a_changed_shape_are_unsupported(home):
    newer = LogWriter(home, "newer", version=5)
    changed = LogWriter(home, "changed")
    changed.message("assistant/message", {"message": "now a string"})
    for writer in (newer, changed):
        session = read_session(writer.log)
        assert session.health == "unsupported"
        assert "Update Context Tray" in session.note


def use_in_every_way(log, content):
    cache.forget(log)  # this is another log, and not the last one grown
    log.path.write_bytes(content)
    session = read_session(log)
    history = History(log)
    assert history.session == session
    whole = Tracker(log)
    whole.refresh()
    diagnosis = diagnose(whole.session, status_of(session, Settings()), connected=False)
    json.dumps(diagnosis.prescription.why)
    for message in history.load([item for _window_no, item in history.all_items()]):
        message_text(message)
    search_session(log, "e")
    return session


def frame_ends(data):
    end = 0
    while end < len(data):
        inflater = zstandard.ZstdDecompressor().decompressobj()
        inflater.decompress(data[end:])
        yield (end := len(data) - len(inflater.unused_data))


@pytest.mark.parametrize("name", ["v0-plain", "v4-rollovers"])
def test_fuzzed_bytes_read_as_damaged_or_exactly_as_the_sound_frames_before_them(home, name):
    copy_sessions(home, name)
    log = log_in(log_path(home, name).parent)
    data = log_bytes(name)
    chance = random.Random(name)
    ends = list(frame_ends(data))
    prefixes = []
    for end in ends:
        log.path.write_bytes(data[:end])
        prefixes.append(read_session(log))
    for _round in range(100):
        fuzzed = mutate_bytes(data, chance)
        session = use_in_every_way(log, fuzzed)
        if session.health == "ok":
            unread = pairwise(ends[prefixes.index(session) :])
            assert not any(data[start:end] in fuzzed for start, end in unread)


@pytest.mark.parametrize("name", ["v0-failures", "v3-rollovers", "v4-rollovers", "v4-subagents"])
def test_fuzzed_events_never_crash_a_reader(home, name):
    copy_sessions(home, name)
    log = log_in(log_path(home, name).parent)
    chance = random.Random(name)
    rows = [json.loads(line) for line in unpacked(log_bytes(name)).split(b"\n")[:-1]]
    healths = set()
    for _round in range(100):
        fuzzed = list(rows)
        for place in chance.sample(range(len(rows)), chance.choice([1, 3, 30])):
            fuzzed[place] = (
                chance.choice(rows) if chance.random() < 0.2 else mutate_value(rows[place], chance)
            )
        session = use_in_every_way(log, frame(*fuzzed))
        healths.add(session.health)
        assert bool(session.note) == (session.health != "ok")
        assert session.surface_tokens == sum(node.tokens for node in session.surface)
    assert healths == {"ok", "damaged", "unsupported"}
