"""`--debug` tells each step, and nothing that a session holds."""

import subprocess
import sys

import pytest

from ctxtray.paths import log_dir
from tests.support.harness import wait_for
from tests.support.model import call

WORD = "marmalade"


def _run(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "ctxtray", *arguments], capture_output=True, text=True, check=True
    )


@pytest.mark.dsh
def test_debugging_logs_the_steps_and_no_text(own, monkeypatch):
    with monkeypatch.context() as for_dsh:
        for_dsh.setenv("CTXTRAY_DEBUG", "1")
        dsh = own.start()
    notes = call("ctx_notes", action="write", title=WORD, text=WORD)
    own.model.script(
        own.reads(f"{WORD}\n" * 1500), notes, call("ctx_history", action="search", query=WORD)
    )
    assert dsh.new().say(f"Find the {WORD}.") == "completed"
    told = [
        _run("--debug", *line).stderr for line in (["search", WORD], ["rollover", "--focus", WORD])
    ]
    wait_for(lambda: own.session().window_no == 2)
    dsh.close()
    assert own.resumes_plainly()

    assert all("DEBUG" in text for text in told)
    assert "DEBUG" not in _run("status").stderr
    logs = {path.stem: path.read_text("utf-8") for path in log_dir().glob("*.log")}
    assert f"DEBUG ToolCall in session {own.session_id}" in logs["engine"]
    assert "DEBUG command: search" in logs["cli"]
    assert not any(WORD in text for text in (*told, *logs.values()))


def test_two_processes_lose_no_line_when_their_log_rotates():
    program = (
        "from ctxtray import app_log; app_log._MAX_BYTES = 5000; app_log.open_log('engine')\n"
        "for number in range(150): app_log.logger.info('%d', number)"
    )
    for process in [subprocess.Popen([sys.executable, "-c", program]) for _engine in range(2)]:
        assert process.wait() == 0
    files = list(log_dir().glob("engine.log*"))
    assert len(files) == 3
    assert sum(len(file.read_bytes().splitlines()) for file in files) == 300
