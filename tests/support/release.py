"""The last release, and an installation that can be upgraded in place from it to this checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.programs import require

RELEASE = "d9d8459"
ROOT = Path(__file__).parents[2]


def release_archive():
    """Under Wine there is no git, so tools/wine/test.sh lays the archive beside the tests."""
    if (laid := ROOT / "release.zip").exists():
        return laid.read_bytes()
    require("git")
    archive = subprocess.run(
        ["git", "archive", "--format=zip", RELEASE], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip("this copy of the project has no git history that reaches the release")
    return archive.stdout


def unpack_release(folder):
    zipfile.ZipFile(BytesIO(release_archive())).extractall(folder)
    return folder


class Installation:
    """A virtual environment that holds Context Tray's wheel, and borrows the dependencies of the one under test."""

    def __init__(self, folder):
        venv.create(folder, symlinks=sys.platform != "win32")
        paths = sysconfig.get_paths("venv", vars={"base": str(folder), "platbase": str(folder)})
        self._folder, self._packages = folder, Path(paths["purelib"])
        self._python = shutil.which("python", path=paths["scripts"])

    def install(self, source):
        (wheel,) = WheelBuilder(str(source)).build(
            directory=str(self._folder), versions=["standard"]
        )
        shutil.rmtree(self._packages)
        shutil.unpack_archive(wheel, self._packages, "zip")
        (self._packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"), "locale")

    def python(self, *arguments):
        command = [self._python, "-P", "-X", "utf8", *arguments]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ctxtray(self, line):
        return json.loads(self.python("-m", "ctxtray", *line.split(), "--json"))


if __name__ == "__main__":
    sys.stdout.buffer.write(release_archive())
