"""Forks as the oldest and the newest dsh record them."""

import json
from itertools import count

from ctxtray.archive.catalog import pick
from ctxtray.archive.history import History
from ctxtray.archive.readings import read_session
from ctxtray.clock import now_ms
from tests.support.logs import LogWriter, frame, unpacked
from tests.support.recorded import copy_sessions, rewritten


def _rows(path):
    return [json.loads(line) for line in unpacked(path.read_bytes()).splitlines()]


def test_a_format_0_fork_labels_what_it_inherited(home):
    def forked(header, *rows):
        seed = next(row["seq"] for row in rows if row["type"] == "assistant/message") + 1
        return {**header, "parentSession": "elder", "seedLength": seed}, *rows

    history = History(rewritten(home, "v0-plain", forked))
    history.refresh()
    seed = _rows(history.log.path)[0]["seedLength"]
    items = history.items(1)
    assert [item.inherited for item in items] == [item.seq < seed for item in items]
    assert {item.inherited for item in items} == {True, False}
    assert history.session.health == "ok"


def test_a_real_fork_is_traced_once_its_header_names_no_parent(home):
    def unnamed(header, *rows):
        return {
            key: value for key, value in header.items() if key not in ("parentSession", "origin")
        }, *rows

    copy_sessions(home)
    assert (
        read_session(rewritten(home, "3fa984a7-941e-48cf-b469-4450271a4483", unnamed)).parent
        == "v4-subagents"
    )


def test_a_fork_that_names_no_parent_is_traced_by_the_events_that_it_shares(home):
    clock = count(now_ms() - 1000).__next__

    def fork(parent, name):
        child = LogWriter(home, name, clock=clock, isSeeded=True)
        child.path.write_bytes(frame(_rows(child.path)[0], *_rows(parent.path)[1:]))
        child.seq = parent.seq
        child.event("session/end-seed", {"inherited": True})
        child.user(f"Go on in {name}.")
        return child

    def parent_of(name):
        return read_session(pick([home], name).log).parent

    LogWriter(home, "stranger", clock=clock)
    root = LogWriter(home, "root", clock=clock)
    fork(fork(fork(root, "first"), "second"), "third")
    fork(root, "sibling")
    fork(root, "orphan")
    names = ("root", "first", "second", "third", "sibling")
    assert [parent_of(name) for name in names] == [None, "root", "first", "second", "root"]
    root.path.unlink()
    assert parent_of("orphan") is None
