import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ctxtray
from ctxtray.archive import cache
from ctxtray.archive.readings import read_session
from ctxtray.rules.policy import trim
from tests.support.logs import LogWriter, cached_files


def test_a_cache_does_not_outlive_the_rules_that_made_it(home, tmp_path):
    LogWriter(home).fill_to(5000)
    package = shutil.copytree(Path(ctxtray.__file__).parent, tmp_path / "checkout/desktop/ctxtray")

    def surface_tokens():
        command = [sys.executable, "-m", "ctxtray", "status", "--json"]
        output = subprocess.check_output(
            command, env={**os.environ, "PYTHONPATH": str(package.parent)}
        )
        return json.loads(output)["surfaceTokens"]

    before = surface_tokens()
    assert cached_files()
    with (package / "rules/session/meter.py").open("a") as meter:
        meter.write("OVERHEAD += 100\n")
    assert surface_tokens() > before


def test_a_cache_without_subjects_is_not_used_for_a_trim(home):
    writer = LogWriter(home)
    for _copy in range(2):
        writer.tool("read", {"file_path": "a.py"}, "1: pass\n" * 500)
    assert not any(node.subject for node in read_session(writer.log).surface)
    assert len(trim.outdated(read_session(writer.log, with_subjects=True))) == 1


def test_a_bundle_is_known_by_its_program(tmp_path, monkeypatch):
    program = tmp_path / "program"
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(program))
    program.write_text("one build")
    first = cache._code_checksum()
    assert cache._code_checksum() == first
    program.write_text("another build")
    assert cache._code_checksum() != first
