import json

import pytest

from ctxtray.archive.content import message_text
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import log_in
from ctxtray.logs.events import Break
from tests.support.logs import LogWriter, frame, packed, text
from tests.support.recorded import EXPECTED, copy_sessions, log_bytes, log_path


def recorded(home, session_id):
    copy_sessions(home, session_id)
    return History(log_in(log_path(home, session_id).parent))


def shown(history, window_no):
    return ["break" if isinstance(item, Break) else item.seq for item in history.items(window_no)]


@pytest.mark.parametrize("session_id", EXPECTED)
def test_following_a_log_equals_reading_it_whole_or_from_the_cache(home, session_id):
    whole = recorded(home, session_id)
    assert History(whole.log).outline == whole.outline
    data = log_bytes(session_id)
    whole.log.path.write_bytes(data[:700])
    followed = History(whole.log)
    for start in range(700, len(data), 3001):
        with whole.log.path.open("ab") as file:
            file.write(data[start : start + 3001])
        followed.refresh()
    assert followed.windows == whole.windows == History(whole.log).windows
    assert followed.request_sizes == whole.request_sizes
    assert whole.request_sizes[-120:] == whole.session.request_sizes
    items = [item for _window_no, item in followed.all_items()]
    assert [message.role for message in followed.load(items)] == [item.role for item in items]


def test_a_pruned_result_resolves_to_its_original(home):
    history = recorded(home, "v4-summarised")
    window_no, item = history.locate(50)
    assert (window_no, item.seq, item.pruned_seq, item.role) == (2, 23, 50, "tool")
    assert item.label
    assert history.locate(23) == (window_no, item)
    [original] = history.messages([50, 23])
    assert original.text == history.raw([23])[0]["data"]["message"]["content"][0]["text"]
    assert len(original.text) > len(history.raw([50])[0]["data"]["message"]["content"][0]["text"])


def test_a_replaced_system_prompt_stays_readable(home):
    history = recorded(home, "v4-model-switch")
    assert [(item.seq, item.superseded) for item in history.items(1)[:2]] == [
        (7, True),
        (46, False),
    ]


def test_a_fork_labels_what_it_inherited(home):
    history = recorded(home, "3fa984a7-941e-48cf-b469-4450271a4483")
    items = [item for _window_no, item in history.all_items()]
    assert {item.inherited for item in items} == {True, False}
    assert all(item.inherited == (item.seq < history.session.inherited_until) for item in items)


def test_a_window_tells_what_closed_it_and_the_chart_keeps_every_point(home):
    writer = LogWriter(home)
    for step in range(130):
        writer.assistant("Ok.", prompt=1000 + step)
    writer.compact("[ctxtray rollover] Context window #2 opened.\nReason: pressure")
    writer.user("more")
    writer.compact("A summary.")
    history = History(writer.log)
    assert [(w.closed_by, w.trigger) for w in history.windows] == [
        ("rollover", "pressure"),
        ("summary", None),
        (None, None),
    ]
    assert [size.tokens for size in history.request_sizes] == list(range(1000, 1130))
    assert history.locate(2) is None
    assert history.nearest(2)[1].seq == 3


def test_repeated_seqs_are_all_shown_with_the_break_between_them(home):
    writer = LogWriter(home)
    writer.user("first")
    writer.seq -= 1
    writer.user("again")
    history = History(writer.log)
    assert shown(history, 1) == [0, 3, "break", 3]
    assert [message.text for message in history.messages([3])] == ["first", "again"]
    assert len(history.raw([3])) == 2


def test_a_corrupt_frame_loses_only_itself(home):
    writer = LogWriter(home)
    writer.user("before")
    writer.user("lost")
    spoil_at = writer.path.stat().st_size - 8
    writer.user("after")
    data = bytearray(writer.path.read_bytes())
    data[spoil_at] ^= 0xFF
    writer.path.write_bytes(data + b"not a frame")
    history = History(writer.log)
    assert shown(history, 1) == [0, 3, "break", 5, "break"]
    assert [message.text for message in history.messages([5, 3, 4])] == ["after", "before"]


def test_seeking_in_a_log_that_a_migration_wrote_as_one_frame(home):
    writer = LogWriter(home)
    rows = [
        {"type": "user/message", "seq": seq, "time": 1, "surfaceOp": "append"}
        | {"data": {"content": text(f"{seq} " * 2000), "source": {"kind": "user"}}}
        for seq in range(3, 400)
    ]
    with writer.path.open("ab") as file:
        file.write(frame(*rows))
    assert History(writer.log).raw([399, 3, 250]) == [rows[-1], rows[0], rows[247]]


def test_a_log_rewritten_under_us_gives_a_message_and_never_another_text(home):
    writer = LogWriter(home)
    start = writer.path.stat().st_size
    writer.user("mine")
    history = History(writer.log)
    items = [item for item in history.items(1) if isinstance(item, Item)]
    other = json.dumps({"type": "step/start", "seq": 3, "time": 1}).encode() + b"\n"
    for tail in (b"", packed(other)):
        writer.path.write_bytes(writer.path.read_bytes()[:start] + tail)
        with pytest.raises(CtxtrayError, match="rewritten"):
            history.load(items)


def test_message_text_names_what_is_not_plain_text(home):
    writer = LogWriter(home)
    image = {
        "type": "image",
        "attachment": {"name": "a.png", "mediaType": "image/png", "width": 4, "height": 3},
    }
    asked = writer.message(
        "user/message", {"content": [*text("Look"), image], "source": {"kind": "user"}}
    )
    answered = writer.assistant("Yes.", reasoning="Hm.", calls=[("read", {"path": "a"})])
    assert [
        message_text(message) for message in History(writer.log).messages([asked, answered])
    ] == [
        "Look\n[image: a.png, image/png, 4×3]",
        '[reasoning]\nHm.\n[text]\nYes.\n[tool call: read]\n{"path": "a"}',
    ]
