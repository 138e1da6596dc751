"""What a kill would leave of our installation in a home, at each step of changing it.

Run as a module, this runs a subcommand, and copies the files before each change to the disk. That
needs a process of its own, since an audit hook cannot be removed.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from ctxtray.cli.main import cli
from ctxtray.connection.install import connect
from ctxtray.paths import DshHome, resource

DEEDS = ("connect", "upgrade", "disconnect")

_CHANGES = ("os.rename", "os.remove", "os.rmdir")
_ROOT = Path(__file__).parents[2]


def interrupted_states(home, deed):
    """Do one of DEEDS in the home. Return each distinct state on the way, as `restore` takes it."""
    folder = home.root.with_name(f"states-{deed}")
    restore(home, {})
    if deed == "upgrade":
        _connect_an_older_release(home, folder / "older")
    elif deed == "disconnect":
        connect(home)
    subcommand = "disconnect" if deed == "disconnect" else "connect"
    command = [sys.executable, "-m", __name__, str(home.root), subcommand, str(folder / "steps")]
    subprocess.run(command, cwd=_ROOT, check=True, capture_output=True)

    states = []
    for step in [*sorted((folder / "steps").iterdir()), home.root]:
        state = _read(DshHome(step))
        if state not in states:
            states.append(state)
    return states


def restore(home, state):
    """Make our part of the home hold exactly these files."""
    shutil.rmtree(home.shared, ignore_errors=True)
    home.patch.unlink(missing_ok=True)
    for name, content in state.items():
        (home.root / name).parent.mkdir(parents=True, exist_ok=True)
        (home.root / name).write_bytes(content)


def _read(home):
    files = [path for path in [home.patch, *home.shared.rglob("*")] if path.is_file()]
    return {
        path.relative_to(home.root).as_posix(): path.read_bytes()
        for path in files
        if not path.name.startswith(".")  # locks and unfinished files, which dsh never reads
    }


def _connect_an_older_release(home, folder):
    for part, file in (("bridge", "bridge.mjs"), ("page", "client.js")):
        shutil.copytree(resource(part), folder / part)
        with (folder / part / file).open("a") as source:
            source.write("// older\n")
    with (
        patch("ctxtray.connection.install.resource", folder.joinpath),
        patch("ctxtray.connection.page.resource", folder.joinpath),
    ):
        connect(home)


def _copy_before_each_change(home, folder):
    def copy(event, _arguments):
        if event in _CHANGES:
            shutil.copytree(home.root, folder / f"{len(list(folder.iterdir())):03}", ignore=others)

    def others(parent, names):
        ours = (home.patch.name, home.shared.name)
        return [name for name in names if Path(parent) == home.root and name not in ours]

    folder.mkdir(parents=True)
    sys.addaudithook(copy)


if __name__ == "__main__":
    _copy_before_each_change(DshHome(Path(sys.argv[1])), Path(sys.argv[3]))
    cli([sys.argv[2]])
