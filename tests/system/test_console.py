"""The real process, with its arguments and pipes as a shell would give them."""

import os
import subprocess
import sys

import pytest

from ctxtray.paths import own_command
from ctxtray.system import console
from tests.support.logs import LogWriter
from tests.support.platforms import windows_only


def output(*arguments, **options):
    return subprocess.run([*own_command(), *arguments], capture_output=True, check=False, **options)


@pytest.mark.parametrize("word", ["*.py", "~", "pa$$word", "%PATH%"])
def test_an_argument_arrives_as_typed(home, tmp_path, word):
    (tmp_path / "main.py").touch()
    LogWriter(home).user("Hello")
    assert word in output("status", word, cwd=tmp_path).stderr.decode()


def test_a_pipe_gets_every_character(home):
    LogWriter(home, title="计划 ✅").user("Hello")
    assert "计划 ✅" in output("sessions").stdout.decode()
    assert "没有 ✅" in output("status", "没有 ✅").stderr.decode()


def test_a_chosen_encoding_is_kept(home, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "gbk")
    LogWriter(home, title="计划 ✅").user("Hello")
    assert "计划 ?" in output("sessions").stdout.decode("gbk")


def test_a_pipe_that_is_closed_early_makes_no_noise(home):
    LogWriter(home).user("Hello")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run(
            [*own_command(), "sessions"], stdout=pipe, stderr=subprocess.PIPE, check=False
        )
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_program_with_a_console_goes_on_by_itself():
    assert console.rerun_in_hidden_console() is None


@windows_only
def test_a_windowed_program_runs_again_with_a_hidden_console(monkeypatch):
    monkeypatch.setattr(sys, "executable", sys.executable.replace("python.exe", "pythonw.exe"))
    monkeypatch.setattr(sys, "argv", ["ctxtrayw", "no-such-command"])
    assert console.rerun_in_hidden_console() == 2
