"""Installing our part of dsh's page, and `ctxtray open`."""

from contextlib import ExitStack

import pytest

from ctxtray.connection.install import connect, disconnect
from ctxtray.paths import resource
from ctxtray.settings.file import save_settings
from tests.support.dsh_page import PAGE, engine_with_page
from tests.support.interruptions import DEEDS, interrupted_states, restore
from tests.support.logs import LogWriter


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def parts(home):
    return [files_in(folder) for folder in home.shared.glob("page-*")]


@pytest.fixture
def run_engine(home):
    """A function that shows an engine as running, with this page and these sessions loaded."""
    connect(home)
    with ExitStack() as cleanup:
        yield lambda *engine: cleanup.enter_context(engine_with_page(home, *engine))


def test_connect_installs_the_part_and_disconnect_removes_it(home):
    connect(home)
    assert parts(home) == [files_in(resource("page"))]
    disconnect(home)
    assert parts(home) == []


def test_connect_mends_a_damaged_part(home):
    connect(home)
    next(home.shared.glob("page-*/client.js")).write_text("")
    assert connect(home)
    assert parts(home) == [files_in(resource("page"))]


def test_the_setting_removes_the_part_and_doctor_says_so(home, ctxtray):
    connect(home)
    save_settings({"pageButton": False})
    assert connect(home)
    assert parts(home) == []
    assert "pageButton = true" in ctxtray("doctor").output


@pytest.mark.parametrize("deed", DEEDS)
def test_no_kill_leaves_half_a_part_in_use_and_connect_mends_the_rest(home, deed):
    states = interrupted_states(home, deed)
    assert len(states) > 5
    for state in states:
        restore(home, state)
        in_use = set(home.shared.glob("page-*")) - {home.shared / "page-draft"}
        assert [len(files_in(folder)) for folder in in_use] in ([], [3])
        connect(home)
        assert parts(home) == [files_in(resource("page"))]


def test_open_starts_the_browser_on_the_session(home, run_engine, ctxtray, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda address: not opened.append(address))
    LogWriter(home, "a b&中")
    run_engine(PAGE)
    address = f"{PAGE}#ctxtray=a%20b%26%E4%B8%AD"
    assert ctxtray("open", "--print").output == f"{address}\n"
    assert opened == []
    assert "the address that dsh printed" in ctxtray("open").output
    assert opened == [address]


def test_with_no_browser_open_gives_the_address(home, run_engine, ctxtray, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda _address: False)
    LogWriter(home)
    run_engine(PAGE)
    assert f"Open {PAGE}#ctxtray=s1 in yours." in ctxtray("open", code=1).output


def test_a_subagent_opens_as_its_parent(home, run_engine, ctxtray):
    LogWriter(home, "parent")
    LogWriter(home, "child", origin="subagent", parentSession="parent")
    run_engine(PAGE)
    assert ctxtray("open", "child", "--print").output == f"{PAGE}#ctxtray=parent\n"


@pytest.mark.parametrize(
    ("engines", "remedy"),
    [
        ([], "Start it with `dsh web`"),
        ([(None,)], "needs `dsh web`, version 0.2"),
        ([(None, "s1"), (PAGE,)], "A dsh with no page has this session"),
        ([("file:///notes.txt", "s1")], "A dsh with no page has this session"),
    ],
)
def test_with_no_page_for_the_session_open_says_what_to_do(
    home, run_engine, ctxtray, engines, remedy
):
    LogWriter(home)
    for engine in engines:
        run_engine(*engine)
    assert remedy in ctxtray("open", "--print", code=1).output


def test_unconnected_open_names_connect(home, ctxtray):
    LogWriter(home)
    assert "ctxtray connect" in ctxtray("open", code=1).output
