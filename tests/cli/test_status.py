"""`status` in a terminal, a prompt and a pipe; colour; progress."""

import errno
import json
import os
import signal
import subprocess
from contextlib import closing, contextmanager

import pytest

from ctxtray.archive.catalog import pick
from ctxtray.cli import progress
from ctxtray.monitor import status_stream
from ctxtray.monitor.watcher import Watcher
from ctxtray.paths import config_file, own_command
from tests.support.logs import LogWriter
from tests.support.platforms import delete_watched, posix_only

HOSTILE = "$(touch x) `id` #(id) %n \x1b]0;title\x07\x1b[31m\nnext"


@pytest.fixture
def writer(home):
    return LogWriter(home, window=1_000_000, reserve=256_000, title=HOSTILE, cwd=HOSTILE)


@contextmanager
def watching(*options, stdout=subprocess.PIPE):
    command = [*own_command(), "status", "--watch", *options]
    with subprocess.Popen(
        command, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8"
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("prompt", "line"),
    [
        (None, "◌ –/678k"),
        (300_000, "◑ 300k/678k"),
        (590_000, "◕ 590k/678k !"),
        (700_000, "● 700k/678k !!"),
    ],
)
def test_the_line_holds_nothing_that_a_prompt_or_tmux_interprets(writer, ctxtray, prompt, line):
    writer.fill_to(prompt)
    assert ctxtray("status", "--line", color=True).output == f"{line}\n"


def test_the_line_marks_an_estimate_and_damage_and_follows_the_ruler(writer, ctxtray):
    writer.fill_to(50_000)
    writer.compact()
    writer.seq += 1
    writer.user("after a gap")
    config_file().write_text('gaugeBasis = "window"')
    ring, size, health = ctxtray("status", "--line").output.split()
    assert (ring, size[0], size[-6:], health) == ("○", "≈", "/1000k", "damaged")


def test_two_formats_at_once_are_bad_usage(writer, ctxtray):
    assert "Give one of them" in ctxtray("status", "--line", "--json", code=2).stderr


@pytest.mark.parametrize(
    "arguments", [["status"], ["sessions"], ["search", "word"], ["windows"], ["read", "s1", 4]]
)
def test_no_color_leaves_no_escape_of_ours_and_a_session_never_has_one(
    writer, ctxtray, monkeypatch, arguments
):
    writer.fill_to(670_000)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[" in ctxtray(*arguments, color=True).output
    monkeypatch.setenv("NO_COLOR", "1")
    assert not {"\x1b", "\x07"} & set(ctxtray(*arguments, color=True).output)


@posix_only("signals")
def test_a_watch_prints_a_line_for_each_change_and_ends_quietly_on_ctrl_c(writer):
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a background job ignores it, and would hand that on
    with watching() as process:
        assert process.stdout.readline() == "◌ –/678k\n"
        writer.event("session/title", {"title": "This changes nothing in the line"})
        writer.assistant("Ok.", prompt=300_000)
        assert process.stdout.readline() == "◑ 300k/678k\n"
        process.send_signal(signal.SIGINT)
        assert (*process.communicate(), process.returncode) == ("", "", 0)


def test_a_watch_gives_json_lines_and_says_when_its_log_is_deleted(writer, home):
    with watching("--json") as process:
        assert json.loads(process.stdout.readline())["title"] == HOSTILE
        writer.assistant("Ok.", prompt=300_000)
        assert json.loads(process.stdout.readline())["lastTokens"] == 300_000
        delete_watched(home.root)
        assert "was deleted" in process.communicate()[1]
        assert process.returncode == 1


@posix_only("pseudo-terminals")
def test_a_watch_on_a_terminal_redraws_the_whole_reading(writer):
    ours, theirs = os.openpty()
    with (
        os.fdopen(ours, encoding="utf-8") as screen,
        os.fdopen(theirs, "wb") as terminal,
        watching(stdout=terminal),
    ):
        assert "\x1b[2J" in screen.readline()
        writer.assistant("Ok.", prompt=590_000)
        assert "next" in next(line for line in screen if "\x1b[2J" in line)
        assert "87%  Filling up" in screen.readline()


def test_a_watch_with_no_file_events_says_so_and_keeps_its_last_good_settings(
    writer, home, monkeypatch
):
    def refuse(*_arguments):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(Watcher, "watch", refuse)
    monkeypatch.setattr(status_stream, "_CHECK_SECONDS", 0)
    config_file().write_text("remindAt = 50")
    warnings = []
    with closing(status_stream.follow_status(pick([home], None), warnings.append)) as readings:
        next(readings)
        config_file().write_text("remindAt = 500")
        writer.assistant("Ok.", prompt=400_000)
        assert next(readings)[0].band == "remind"
    assert "inotify watch limit" in warnings[0]
    assert "remindAt" in warnings[1]


@pytest.mark.parametrize(
    "arguments", [["sessions"], ["search", "agent"], ["export", "-o", "~/out.md", "--force"]]
)
def test_long_work_shows_progress_on_a_terminal_only_and_wipes_it(
    writer, ctxtray, monkeypatch, arguments
):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    piped = ctxtray(*arguments, "--json")
    assert piped.stderr == ""
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _stream: True)
    shown = ctxtray(*arguments, "--json", color=True)
    assert shown.stderr.endswith("%\r\x1b[K")
    assert shown.json == piped.json


def test_an_id_can_be_given_without_the_prefix_that_dsh_adds(home, ctxtray):
    for name in ("session-958bbe01", "session-77aa01", "session-77aa02", "session-abc1", "abc2"):
        LogWriter(home, name)
    assert ctxtray("status", "958bbe", "--json").json["sessionId"] == "session-958bbe01"
    assert ctxtray("status", "abc", "--json").json["sessionId"] == "abc2"
    assert "2 sessions start with" in ctxtray("status", "77aa", code=2).output
