import json
import subprocess
import sys
from pathlib import Path

from ctxtray import __version__
from ctxtray.app_log import log_crash, logger, open_log
from ctxtray.paths import log_dir
from tests.support.logs import LogWriter
from tests.support.platforms import posix_only
from tests.support.programs import needs


def test_the_version(ctxtray):
    assert __version__ in ctxtray("--version").output


@needs("bash")
@posix_only("a shell's completion")
def test_bash_completes_commands_and_the_ids_that_are_plain_words(home, monkeypatch):
    for name in ("s-one", "s-two", "s $(touch here)"):
        LogWriter(home, name).user("Hello")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")

    def complete(*words):
        script = (
            'eval "$(ctxtray completion bash)"; COMP_WORDS=(ctxtray "$@"); COMP_CWORD=$#; '
            '_ctxtray_completion ctxtray; printf "%s\\n" "${COMPREPLY[@]}"'
        )
        return sorted(
            subprocess.check_output(["bash", "-c", script, "bash", *words], text=True).splitlines()
        )

    assert complete("di") == ["diagnose", "disconnect"]
    assert complete("status", "s") == ["s-one", "s-two"]


def test_doctor_is_safe_to_paste(home, ctxtray):
    log = LogWriter(home, title="Secret merger")
    log.user("The secret price is 42")
    ctxtray("connect")
    report = json.dumps(ctxtray("doctor", "--json").json)
    assert "secret" not in report.lower()
    assert str(Path.home()) not in report


def test_the_log_rotates_and_never_quotes_an_error(monkeypatch):
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr("ctxtray.app_log._MAX_BYTES", 2000)
    open_log("tray")
    try:
        raise KeyError("the secret price")
    except KeyError as error:
        for _line in range(200):
            log_crash(error)
    logger.handlers[0].close()
    files = sorted(log_dir().glob("tray*"))
    assert [file.name for file in files] == ["tray.log", "tray.log.1", "tray.log.2"]
    assert all(
        "KeyError" in text and "secret" not in text for text in (file.read_text() for file in files)
    )
