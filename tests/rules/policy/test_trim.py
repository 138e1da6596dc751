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


def line(number):
    return f"line {number} of the file"


def shown(first=1, last=LINES, changed=None):
    """A result of dsh's `read`. `changed` gives other text for some lines, by their numbers."""
    texts = {number: line(number) for number in range(first, last + 1)} | (changed or {})
    body = "\n".join(f"{number}: {text}" for number, text in texts.items())
    return f"<content>\n{body}\n\n(Showing lines {first}-{last} of {LINES}.)\n</content>"


@pytest.fixture
def writer(home):
    return LogWriter(home)


def read(writer, path="src/core.py", changed=None):
    return writer.tool("read", {"file_path": path}, shown(changed=changed))


def outdated(writer):
    return sorted(
        seq
        for group in trim.outdated(read_session(writer.log, with_subjects=True))
        for seq in group.seqs
    )


def test_older_copies_are_grouped_and_named(writer):
    reads = [
        read(writer, path) for path in ("src/core.py", "./src/core.py", "/project/src/core.py")
    ]
    read(writer, "lib/core.py")
    runs = [
        writer.tool("bash", {"command": "make\n test", "description": f"Try {n}"}, BULK)
        for n in range(2)
    ]
    groups = trim.outdated(read_session(writer.log, with_subjects=True))
    assert [(group.text, group.seqs) for group in groups] == [
        ("2 older reads of src/core.py, 5,134 tokens", reads[:2]),
        ("1 older output of make test, 533 tokens", runs[:1]),
    ]


def test_files_of_one_name_are_told_apart(writer):
    for folder in ("/project/web/src", "/project/api/src", "/project/docs"):
        writer.event("working-directory/change", {"cwd": folder})
        read(writer, "index.js")
        read(writer, "index.js")
    groups = trim.outdated(read_session(writer.log, with_subjects=True))
    names = {group.text.split()[4] for group in groups}
    assert names == {"web/src/index.js,", "api/src/index.js,", "docs/index.js,"}


@pytest.mark.parametrize(
    ("tool", "arguments", "second"),
    [
        ("bash", {"command": "./next-page"}, BULK + "page 2"),
        ("bash", {"command": "curl host"}, BULK + "[exit code: 6]"),
        ("bash", {"command": "curl host"}, BULK + "[Command finished with exit code 7]"),
        ("grep", {"pattern": "line"}, "No matches found"),
    ],
)
def test_an_output_stays_if_the_rerun_tells_something_else(writer, tool, arguments, second):
    writer.tool(tool, arguments, BULK)
    writer.tool(tool, arguments, second)
    assert outdated(writer) == []


@pytest.mark.parametrize("changed", [{7: "rotated"}, {7: line(8), 8: line(7)}])
def test_a_read_stays_if_the_file_has_changed_out_of_sight(writer, changed):
    read(writer)
    read(writer, changed=changed)
    assert outdated(writer) == []


def test_a_read_is_outdated_if_an_edit_and_a_later_read_hold_its_lines(writer):
    old = read(writer)
    edit = {"file_path": "src/core.py", "old_string": line(7), "new_string": "mended"}
    writer.tool("edit", edit, "Updated file")
    assert outdated(writer) == []
    read(writer, changed={7: "mended"})
    assert outdated(writer) == [old]


def test_a_write_outdates_a_read_only_if_it_repeats_its_lines(writer):
    old = read(writer)
    writer.tool("write", {"file_path": "src/core.py", "content": "new"}, "Updated file")
    assert outdated(writer) == []
    longer = "\n".join(map(line, range(LINES + 5)))
    writer.tool("write", {"file_path": "src/core.py", "content": longer}, "Updated file")
    assert outdated(writer) == [old]


def test_a_read_stays_if_its_lines_come_again_in_another_order(writer):
    read(writer)
    in_new_order = "\n".join(sorted(map(line, range(1, LINES + 1))))
    writer.tool("write", {"file_path": "src/core.py", "content": in_new_order}, "Updated file")
    assert outdated(writer) == []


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
    [[], {"file_path": 7}, {"file_path": "\ud800"}],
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
    session = read_session(writer.log, with_subjects=True)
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
