"""Large is read; beyond the limits, a log is refused in bounded memory and the others carry on."""

import subprocess
import tracemalloc

import pytest
import zstandard

from ctxtray.archive.history import History
from ctxtray.archive.readings import read_session
from ctxtray.archive.scan import search_session
from ctxtray.logs import frames
from ctxtray.logs.limits import MAX_LINE_BYTES, MAX_VALUES
from ctxtray.paths import own_command
from tests.support.logs import LogWriter, packed, text, unpacked
from tests.support.platforms import linux_only

MIB = 1 << 20


def append(writer, data):
    with writer.path.open("ab") as file:
        file.write(data)


def bomb(piece, mib):
    packer = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    block = piece * (MIB // len(piece))
    return b"".join([*(packer.compress(block) for _mib in range(mib)), packer.flush()])


def nested(depth):
    return packed(b'{"type":"x","seq":4,"data":%s}\n' % (b"[" * depth + b"]" * depth))


def test_a_20_mb_message_reads_and_is_searched(home):
    writer = LogWriter(home)
    content = "0123456789" * 2_000_000 + " needle"
    data = {
        "turn": 1,
        "step": 1,
        "message": {"content": text(content)},
        "usage": {"inputTokens": 10},
    }
    seq = writer.message(
        "assistant/message", {**data, "stream": [{"texts": [content]}, {"block": text(content)}]}
    )
    history = History(writer.log)
    assert (history.session.health, history.session.meter.projected) == ("ok", 10 + 8 + 5_000_002)
    assert history.messages([seq])[0].text == content
    assert [hit.seq for hit in search_session(writer.log, "needle")] == [seq]


def test_commas_inside_a_text_and_deep_but_sane_nesting_are_no_reason_to_refuse(home):
    writer = LogWriter(home)
    seq = writer.user("," * (MAX_VALUES + 1) + "\ud83d")
    append(writer, nested(300))
    session = read_session(writer.log)
    assert (session.health, session.surface_seq, session.next_seq) == ("ok", seq, seq + 2)


@pytest.mark.parametrize(
    ("make", "cause", "most_mib"),
    [
        (lambda: bomb(b"x", 200), "a line is longer than 128 MiB", 8),
        (lambda: bomb(b'{"type":"x"}\n', 200), "more than 1,000 times its size", 8),
        (lambda: bomb(b"[],", 30), "more than 10,000,000 values", 100),
        (lambda: nested(1_000_000), "nested", 16),
        (lambda: b"\x28\xb5\x2f\xfd" * 1_000_000, "more than 1,000 frames in a row", 8),
    ],
    ids=["line", "bomb", "values", "nesting", "false frames"],
)
def test_beyond_a_limit_the_refusal_names_it_and_takes_little_memory(
    home, ctxtray, make, cause, most_mib
):
    LogWriter(home, "sound").fill_to(5000)
    writer = LogWriter(home, "hostile")
    writer.assistant("Read before the limit.", prompt=700)
    append(writer, make())
    tracemalloc.start()
    try:
        hostile, sound = sorted(
            ctxtray("sessions", "--json").json, key=lambda status: status["sessionId"]
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (hostile["health"], hostile["lastTokens"], sound["health"]) == ("unsupported", 700, "ok")
    assert cause in hostile["note"]
    assert peak < most_mib * MIB


@linux_only("a cap on the address space")
def test_a_bomb_of_64_gib_is_refused_by_a_process_capped_at_200_mib(home):
    writer = LogWriter(home)
    writer.user("needle")
    run_of_x = (128 << 10 << 3 | 2).to_bytes(
        3, "little"
    ) + b"x"  # a block that repeats one byte 128 Ki times
    append(writer, b"\x28\xb5\x2f\xfd\x00\x58" + run_of_x * (512 << 10))
    for arguments, answer in [
        (["status"], "a line is longer than 128 MiB"),
        (["search", "needle"], "seq 3"),
    ]:
        command = ["sh", "-c", 'ulimit -v 204800 && exec "$@"', "sh", *own_command(), *arguments]
        assert answer in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_limits_on_a_frame_and_on_a_plain_line(home, monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAME_BYTES", 2 * MIB)
    packed = LogWriter(home, "packed")
    plain = LogWriter(home, "plain")
    append(packed, bomb(b"\n", 3))
    assert "a frame unpacks to more than 2 MiB" in read_session(packed.log).note
    with plain.path.with_suffix("").open("wb") as file:
        file.write(unpacked(plain.path.read_bytes()))
        file.truncate(MAX_LINE_BYTES + MIB)
    plain.path.unlink()
    assert "a line is longer than 128 MiB" in read_session(plain.log).note


@pytest.mark.parametrize(
    "junk", [bomb(b"\n", 50), bomb(b"x", 50) * 2000], ids=["many lines", "many large lines"]
)
def test_reading_gives_up_on_endless_damage(home, junk):
    writer = LogWriter(home)
    append(writer, junk)
    history = History(writer.log)
    assert history.session.health == "damaged"
    assert "too much is unreadable" in history.items(1)[-1].note
