"""Finding homes and their sessions with dsh stopped, and what `doctor` says of the last dsh."""

import json
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from ctxtray.connection.dsh_facts import LOG_STORE, DshFacts, facts_path, save_facts
from ctxtray.connection.homes import find_homes
from ctxtray.files import write_json
from ctxtray.paths import DshHome
from tests.support.logs import LogWriter


def test_the_usual_homes_are_those_that_exist_unless_one_is_named(home, monkeypatch, ctxtray):
    app_data = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}.get(
        sys.platform, ".config"
    )
    own = DshHome.at("~/.dsh")
    desktop = DshHome.at(f"~/{app_data}/dsh-desktop/harness")
    LogWriter(desktop, "in-desktop")
    assert find_homes() == [home]
    monkeypatch.delenv("DSH_HOME")
    assert ctxtray("status", "--json").json["sessionId"] == "in-desktop"
    own.root.mkdir()
    assert find_homes() == [own, desktop]
    ctxtray("connect", "--home", own.root)
    assert (own.patch.exists(), desktop.patch.exists()) == (True, False)


@pytest.mark.parametrize("patch", ["cordis.patch.yml", "profiles/web/cordis.patch.yml"])
@pytest.mark.parametrize("root", ["{moved}", "!!js dshHomePath('elsewhere')"])
def test_a_root_that_a_patch_file_moves_is_followed_without_connecting(patch, root, home, ctxtray):
    moved = home.root / "elsewhere"
    (home.profiles / "web").mkdir(parents=True)
    (home.root / patch).write_text(
        f"- id: {LOG_STORE}\n  config:\n    root: {root.format(moved=moved)}\n"
    )
    LogWriter(DshHome(home.root, moved), "moved")
    assert ctxtray("status", "--json").json["sessionId"] == "moved"
    assert f"Sessions in {moved}: 1" in ctxtray("doctor").output


def test_the_last_row_wins_and_the_home_s_file_outranks_a_profile_s(home):
    def rows(*folders):
        roots = [str(home.root / folder) for folder in folders]
        return json.dumps([{"id": LOG_STORE, "config": {"root": root}} for root in roots])

    (home.profiles / "web").mkdir(parents=True)
    (home.profiles / "web" / home.patch.name).write_text(rows("first", "second"))
    assert find_homes() == [DshHome(home.root, home.root / "second")]
    home.patch.write_text(rows("third", "fourth"))
    assert find_homes() == [DshHome(home.root, home.root / "fourth")]


def save_as_released(home, facts):
    write_json(facts_path(home), facts)


@pytest.mark.parametrize("save", [save_facts, save_as_released])
@pytest.mark.parametrize("relocate", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("folder", ["sessions", "data/logs"])
def test_a_home_that_was_copied_or_moved_is_read_in_its_new_place(
    save, relocate, folder, home, tmp_path, monkeypatch, ctxtray
):
    if folder != "sessions":
        home.patch.write_text(
            f"- id: {LOG_STORE}\n  config:\n    root: !!js dshHomePath('{folder}')\n"
        )
    LogWriter(DshHome(home.root, home.root / folder), "before")
    save(home, DshFacts(store=LOG_STORE, session_root=str(home.root / folder)))
    new = tmp_path / "new"
    relocate(home.root, new)
    LogWriter(DshHome(new, new / folder), "after")
    monkeypatch.setenv("DSH_HOME", str(new))
    listed = ctxtray("sessions", "--json").json
    assert {each["sessionId"] for each in listed} == {"before", "after"}


def test_a_session_root_outside_the_home_stays_when_the_home_moves(home, tmp_path):
    outside = tmp_path / "disk" / "sessions"
    outside.mkdir(parents=True)
    save_facts(home, DshFacts(store=LOG_STORE, session_root=str(outside)))
    new = home.root.rename(tmp_path / "new")
    assert find_homes((str(new),)) == [DshHome(new, outside)]


def test_a_store_that_a_patch_file_swaps_in_is_named(home, ctxtray):
    sqlite = {
        "id": "sessions",
        "name": "@deepseek-ai/dsh-session-persistence-sqlite",
        "config": {"root": "/data"},
    }
    home.patch.write_text(json.dumps([{"id": LOG_STORE, "disabled": True}, {"insert": [sqlite]}]))
    assert find_homes() == [home]
    for command in ("connect", "doctor"):
        assert "keeps its sessions in session-persistence-sqlite" in ctxtray(command).output


@pytest.mark.parametrize(
    ("version", "is_newer"),
    [
        *(
            (version, False)
            for version in (
                "0.1.5-rc.1",
                "0.2.1-alpha.9",
                "0.2.1-rc.2",
                "0.2.1-rc.2+abc",
                "odd",
                None,
            )
        ),
        *((version, True) for version in ("0.2.1-rc.10", "0.2.1", "0.2.2-alpha.1", "0.10.0")),
    ],
)
def test_doctor_says_when_dsh_is_newer_than_any_that_we_have_run(version, is_newer, home, ctxtray):
    save_facts(home, DshFacts(dsh_version=version))
    assert (f"! dsh {version} is newer than" in ctxtray("doctor").output) == is_newer


def test_the_pyside_that_aborts_in_none_dealloc_is_not_admitted():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))[
        "project"
    ]
    floor = re.search(r"PySide6-Essentials>=([\d.]+)", " ".join(project["dependencies"]))[1]
    assert [int(part) for part in floor.split(".")] >= [6, 12, 1]
