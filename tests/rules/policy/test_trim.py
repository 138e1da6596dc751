"""What a trim takes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtray.archive.readings import read_session
from ctxtray.errors import CtxtrayError
from ctxtray.logs import events as ev
from ctxtray.logs.wire import compact_json
from ctxtray.rules.policy import trim
from ctxtray.rules.session import fold
from ctxtray.rules.session.state import Session
from tests.support.engine import shorten
from tests.support.logs import LogWriter

BULK = "a line of the output\n" * 100
LINES = 400


def shown(first=1, last=LINES):
    """A result of dsh's `read`."""
    footer = (
        f"End of file - total {LINES} lines"
        if last == LINES
        else f"Showing lines {first}-{last} of {LINES}."
    )
    return f"<content>\n{BULK}\n({footer})\n</content>"


@pytest.fixture
def writer(home):
    return LogWriter(home)


def read(writer, path="src/core.py"):
    return writer.tool("read", {"file_path": path}, shown())


def outdated(writer):
    return sorted(seq for group in trim.outdated(read_session(writer.log)) for seq in group.seqs)


def test_older_copies_are_grouped_and_named(writer):
    reads = [
        read(writer, path) for path in ("src/core.py", "./src/core.py", "/project/src/core.py")
    ]
    read(writer, "lib/core.py")
    runs = [
        writer.tool("bash", {"command": "make\n test", "description": f"Try {n}"}, BULK)
        for n in range(2)
    ]
    groups = trim.outdated(read_session(writer.log))
    assert [(group.text, group.seqs) for group in groups] == [
        ("2 older reads of core.py, 1,094 tokens", reads[:2]),
        ("1 older output of make test, 533 tokens", runs[:1]),
    ]


def test_a_write_outdates_the_reads_before_it_and_an_edit_does_not(writer):
    old = read(writer)
    writer.tool("edit", {"file_path": "src/core.py", "old_string": "a", "new_string": "b"}, BULK)
    assert outdated(writer) == []
    writer.tool("write", {"file_path": "src/core.py", "content": "new"}, "Updated file")
    assert outdated(writer) == [old]


def test_a_read_that_failed_or_was_shortened_is_no_newer_copy(writer):
    read(writer)
    writer.result(
        f"c{writer.assistant(calls=[('read', {'file_path': 'src/core.py'})])}-0", BULK, error=True
    )
    shorten(writer, read(writer), "The start … the end")
    assert outdated(writer) == []


def test_the_same_words_in_another_folder_are_another_thing(writer):
    for folder in ("/project/a", "/project/b"):
        writer.event("working-directory/change", {"cwd": folder})
        read(writer)
        writer.tool("bash", {"command": "ls"}, BULK)
    writer.tool("bash", {"command": "ls", "workdir": "sub"}, BULK)
    writer.tool("bash", {"command": "ls", "run_in_background": True}, "Started")
    assert outdated(writer) == []


@pytest.mark.parametrize(
    "arguments",
    [[], {"file_path": 7}, {"file_path": "a", "offset": 10**30}, {"file_path": "\ud800"}],
)
def test_arguments_of_another_shape_are_left_alone(writer, arguments):
    for _twice in range(2):
        writer.tool("read", arguments, BULK)
    assert outdated(writer) == []


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 7), st.integers(1, 8)), max_size=12)
)
def test_a_read_is_outdated_exactly_if_later_ones_hold_each_of_its_lines(reads):
    session = Session("s", 4)
    lines = {}
    for number, (path, start, length) in enumerate(reads):
        first = start * 50 + 1
        last = min(LINES, (start + length) * 50)
        seq = 2 * number + 1
        call = ev.Block(
            "tool-call",
            id="c",
            name="read",
            arguments=compact_json({"file_path": path, "offset": first}),
        )
        fold.apply(session, ev.Message(seq - 1, 0, "assistant", [call], None))
        fold.apply(
            session,
            ev.Message(seq, 0, "tool", [ev.Block("text", shown(first, last))], None, call_id="c"),
        )
        lines[seq] = {(path, line) for line in range(first, last + 1)}
    taken = {seq for group in trim.outdated(session) for seq in group.seqs}
    for seq, held in lines.items():
        kept_later = set().union(
            *(lines[later] for later in lines if later > seq and later not in taken)
        )
        assert (seq in taken) == (held <= kept_later)


def test_a_seq_that_is_no_live_result_is_refused_with_the_reason(writer):
    archived = read(writer)
    asked = writer.user("Go on")
    writer.compact()
    small = writer.tool("bash", {"command": "true"}, "ok")
    trimmed = read(writer)
    pruned = read(writer)
    shorten(writer, trimmed, "[ctxtray trim 0a1b2c3d] Removed.")
    copy = shorten(writer, pruned, BULK[:1000])
    session = read_session(writer.log)
    reasons = {
        10**6: "has no seq",
        archived: "no message of the live",
        asked: "no tool result",
        small: "no longer than",
    }
    for seq, reason in {**reasons, trimmed: "trimmed already"}.items():
        with pytest.raises(CtxtrayError, match=reason):
            trim.choose(session, [pruned, seq])
    assert [node.seq for node in trim.choose(session, [pruned, copy])] == [copy]
