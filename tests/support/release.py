"""Our releases, and an installation that can be upgraded in place from one to this checkout.

Run as a module, this lays each release's archive in the folder that it is given.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.programs import require

FIRST_RELEASE = "d9d8459"
LAST_RELEASE = "71f366f"
RELEASES = (FIRST_RELEASE, LAST_RELEASE)
ROOT = Path(__file__).parents[2]


def _archive_path(folder, release):
    return Path(folder, f"release-{release}.zip")


def _archive(release):
    """Return a release's source as a zip file. Wine has no git, so there it is laid beforehand."""
    laid = _archive_path(ROOT, release)
    if laid.exists():
        return laid.read_bytes()
    require("git")
    command = ["git", "archive", "--format=zip", release]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this copy of the project has no git history that reaches the release")
    return archive.stdout


@cache
def _wheel(release):
    """Return the wheel of a release, or of this checkout for None."""
    with tempfile.TemporaryDirectory() as folder:
        source = ROOT
        if release:
            source = Path(folder, "source")
            zipfile.ZipFile(BytesIO(_archive(release))).extractall(source)
        (wheel,) = WheelBuilder(str(source)).build(directory=folder, versions=["standard"])
        return Path(wheel).read_bytes()


class Installation:
    """A virtual environment with a release in it. It borrows the dependencies of the tests' own."""

    def __init__(self, folder, release):
        venv.create(folder, symlinks=sys.platform != "win32")
        paths = sysconfig.get_paths("venv", vars={"base": str(folder), "platbase": str(folder)})
        self._packages = Path(paths["purelib"])
        self._python = shutil.which("python", path=paths["scripts"])
        self._install(_wheel(release))

    def upgrade(self):
        """Replace the release with this checkout."""
        self._install(_wheel(None))

    def python(self, *arguments, code=0):
        """Run its Python, and return what that printed."""
        command = [self._python, "-P", "-X", "utf8", *arguments]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def ctxtray(self, line, code=0):
        """Run its command line with `--json`, and return the parsed output."""
        return json.loads(self.python("-m", "ctxtray", *line.split(), "--json", code=code))

    def _install(self, wheel):
        shutil.rmtree(self._packages)
        zipfile.ZipFile(BytesIO(wheel)).extractall(self._packages)
        (self._packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"), "locale")


if __name__ == "__main__":
    for name in RELEASES:
        _archive_path(sys.argv[1], name).write_bytes(_archive(name))
