"""A disk that is full or read-only, files of ours that are corrupt, and a home that is gone."""

import errno
import os
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ctxtray import files
from ctxtray.connection.engine_state import fault_path, state_path
from ctxtray.connection.presence import PresenceFile
from ctxtray.live.tray_state import TrayState, load_state, state_file
from ctxtray.paths import config_file
from ctxtray.settings.file import load_settings
from tests.support.fuzz import mutate_bytes
from tests.support.logs import LogWriter, cached_files

READERS = [
    ["status"],
    ["sessions"],
    ["windows"],
    ["search", "word"],
    ["read", "s1", 3],
    ["diagnose"],
    ["export"],
]
every_fault = pytest.mark.parametrize(
    "code", [errno.ENOSPC, errno.EROFS], ids=["full", "read-only"]
)


@pytest.fixture
def writer(home):
    made = LogWriter(home, cwd=str(home.root.parent))
    made.fill_to(5000)
    made.compact()
    made.fill_to(6000)
    return made


@pytest.fixture
def answers(ctxtray):
    return lambda: [ctxtray(*arguments, "--json").json for arguments in READERS]


def break_disk(monkeypatch, code):
    """Every write of ours starts with a draft. On a full disk that is made, and stays empty."""
    real_open = os.open

    def failing_open(path, flags, *more, **options):
        if not str(path).endswith(".tmp"):
            return real_open(path, flags, *more, **options)
        if code == errno.ENOSPC:
            os.close(real_open(path, flags, *more, **options))
        raise OSError(code, os.strerror(code), str(path))

    monkeypatch.setattr(os, "open", failing_open)


def contents(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


@every_fault
def test_reading_needs_no_disk_to_write_to(writer, answers, monkeypatch, code):
    with monkeypatch.context() as broken:
        break_disk(broken, code)
        without = answers()
    # A search worker that is spawned has a working disk, so there may be whole caches.
    assert [path for path in cached_files() if path.suffix == ".tmp"] == []
    assert answers() == without


@every_fault
@pytest.mark.parametrize(
    "arguments",
    [
        ["rollover"],
        ["handoff"],
        ["disconnect"],
        ["config", "set", "remindAt", 70],
        ["export", "-o", "~/out.md"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_writing_names_the_cause_and_changes_nothing(
    writer, home, ctxtray, monkeypatch, tmp_path, code, arguments
):
    home.patch.write_text("# mine\n[]\n")
    config_file().write_text("remindAt = 80 # mine\n")
    ctxtray("connect")
    before = contents(tmp_path)
    break_disk(monkeypatch, code)
    assert os.strerror(code) in ctxtray(*arguments, code=1).output
    assert contents(tmp_path) == before


def test_any_damage_to_a_cache_changes_no_answer(writer, answers):
    sound = answers()
    chance = random.Random(5)
    assert answers() == sound  # the second search builds the index
    assert {path.suffix for path in cached_files()} == {".state", ".outline", ".index"}
    for _round in range(10):
        for path in cached_files():
            data = path.read_bytes()
            path.write_bytes(
                chance.choice([data, mutate_bytes(data, chance), data[: len(data) // 2], b""])
            )
        assert answers() == sound


@pytest.mark.parametrize(
    "junk", [b"", b"\xff\0", b"[]", b'{"version": "x"}', b"[" * 100_000], ids=range(5)
)
def test_a_corrupt_state_file_is_as_good_as_none(writer, home, ctxtray, answers, junk):
    ctxtray("connect")
    sound = answers()
    presence_file = PresenceFile(home)
    for path in (
        state_file(),
        state_path(home),
        fault_path(home),
        home.presence / f"{presence_file.id}.json",
    ):
        files.write_atomic(path, junk)
    assert answers() == sound
    assert load_state() == TrayState()
    assert ctxtray("rollover", "--json").json["status"] == "queued"
    presence_file.close()


@pytest.mark.parametrize("arguments", READERS, ids=lambda arguments: arguments[0])
def test_a_deleted_home_is_named_and_not_made_again_and_its_text_leaves_the_cache(
    writer, home, ctxtray, arguments
):
    ctxtray(*arguments)
    shutil.rmtree(home.root)
    assert f"No dsh home at {home.root}" in ctxtray(*arguments, code=1).stderr
    assert not home.root.exists()
    assert cached_files() == []


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_rename_that_windows_refuses_is_retried_and_then_told_truly(
    tmp_path, monkeypatch, refusals
):
    target = tmp_path / "folder" / "file"
    real_replace = Path.replace
    tries = []
    files.write_atomic(target, b"old")

    def replace(source, destination):
        tries.append(source)
        if len(tries) <= refusals:
            raise PermissionError(errno.EACCES, "used by another process", str(source))
        real_replace(source, destination)

    monkeypatch.setattr(Path, "replace", replace)
    if refusals == 2:
        files.write_atomic(target, b"new")
    else:
        with pytest.raises(PermissionError) as caught:
            files.write_atomic(target, b"new")
        assert files.explain(caught.value) == f"{target}: used by another process"
    assert contents(target.parent) == {target: b"new" if refusals == 2 else b"old"}


def test_a_read_that_windows_refuses_while_the_file_is_replaced_is_retried(monkeypatch):
    config_file().write_text("remindAt = 70")
    real_read = Path.read_bytes
    refusals = [PermissionError(errno.EACCES, "Permission denied")] * 2

    def read(path):
        if refusals:
            raise refusals.pop()
        return real_read(path)

    monkeypatch.setattr(Path, "read_bytes", read)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    assert load_settings().remind_at == 70


def test_disconnect_waits_for_a_reader_that_windows_would_not_delete_under(
    home, ctxtray, monkeypatch
):
    ctxtray("connect")
    real_unlink = Path.unlink
    refused = set()

    def unlink(path, missing_ok=False):
        if path not in refused:
            refused.add(path)
            raise PermissionError(errno.EACCES, "used by another process", str(path))
        real_unlink(path, missing_ok)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", unlink)
        ctxtray("disconnect")
    assert (home.patch.exists(), home.bridges()) == (False, [])


@every_fault
def test_doctor_names_a_disk_that_takes_no_commands(home, ctxtray, monkeypatch, code):
    ctxtray("connect")
    break_disk(monkeypatch, code)
    assert (
        f"cannot be saved: {home.shared}: {os.strerror(code)}" in ctxtray("doctor", code=1).output
    )
