"""An upgrade under a running dsh, from the first release's bridge and engine."""

import io
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from ctxtray.connection import install
from ctxtray.connection.presence import PROTOCOL
from tests.support.harness import Rig, wait_for
from tests.support.model import Reply

pytestmark = [pytest.mark.dsh, pytest.mark.skipif(sys.platform == "win32", reason="the launcher is a shell script")]

RELEASE = "d9d8459"


def test_the_first_command_completes_it(home, tmp_path, monkeypatch, ctxtray):
    release, python = tmp_path / "release", tmp_path / "python"
    archive = subprocess.check_output(
        ["git", "archive", RELEASE, "desktop", "resources"], cwd=Path(__file__).parents[2]
    )
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(release, filter="data")

    def install_from(folder):
        """The interpreter stays where it is and gets other code, as with pip."""
        start = (
            f"import runpy, sys; sys.executable = {str(python)!r}; sys.path.insert(0, {str(folder / 'desktop')!r}); "
        )
        start += "del sys.argv[1:4]; runpy.run_module(sys.argv.pop(1), run_name='__main__')"
        python.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", start])} "$@"\n')
        python.chmod(0o755)

    install_from(release)
    subprocess.run([python, "-E", "-P", "-m", "ctxtray", "connect"], check=True)
    (old_bridge,) = home.bridges()
    with Rig(home) as rig:
        dsh = rig.start("web")
        session, read = dsh.new(), rig.reads()
        rig.model.script(read, read, Reply("Read it twice."))
        assert session.say("Read the ledger") == "completed"
        assert [engine.protocol for engine in rig.engines()] == [1]

        install_from(Path(__file__).parents[2])
        monkeypatch.setattr(install, "own_program", lambda: str(python))
        assert "Window #2" in ctxtray("rollover", "--fresh", "--focus", "The ZEBRA rows.", "--wait", 60).output
        wait_for(lambda: not old_bridge.exists())
        rig.model.script(read, read)
        assert session.say("Go on") == "completed"
        assert "The ZEBRA rows." in rig.model.last
        wait_for(lambda: "[what to focus on]" in str(dsh.rpc("commands/list", agentId=session.id)))
        ctxtray("trim")
        assert session.say("And on") == "completed"
        assert "[ctxtray trim " in rig.model.last
        assert [engine.protocol for engine in rig.engines()] == [PROTOCOL]
        dsh.close()
        assert rig.resumes_plainly()
