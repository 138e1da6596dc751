"""The steps that the Windows installer runs as `ctxtray.exe setup STEP`.

`stop FOLDER` ends the old version before an upgrade, `install` runs after the files are copied, and
`uninstall` before they are deleted. The installer is packaging/windows/installer.nsi.
"""

import sys
from contextlib import suppress
from pathlib import Path

from ctxtray.cli.common import setup
from ctxtray.connection import install
from ctxtray.errors import CtxtrayError
from ctxtray.files import rename
from ctxtray.paths import DshHome, dsh_homes, upgrade_stamp
from ctxtray.system.autostart import login_item

assert sys.platform == "win32"  # type checkers for other systems stop here

from ctxtray.system.windows import end_programs_in, set_on_path  # noqa: E402


def main(arguments: list[str]) -> None:
    """Run the step that the installer names."""
    folder = Path(sys.executable).parent
    match arguments:
        case ["stop", old]:
            _stop(Path(old))
        case ["install"]:
            set_on_path(folder, wanted=True)
            for home in _connected_homes():
                with suppress(CtxtrayError, OSError):  # `doctor` reports what stands in the way
                    install.restart_engines(home)
        case ["uninstall"]:
            _uninstall(folder)
        case _:
            sys.exit("This command is the installer's.")


def _stop(folder: Path) -> None:
    """End the programs of the installation in this folder, for an upgrade."""
    upgrade_stamp().touch()  # so that the next engine does not report their end as a crash
    # dsh starts a new engine as soon as one ends, so the programs are renamed first.
    for program in folder.glob("*.exe"):
        rename(program, program.with_suffix(".old"))
    end_programs_in(folder)


def _uninstall(folder: Path) -> None:
    """Undo what this installation changed outside its folder, and end its programs."""
    for home in _connected_homes():
        with suppress(CtxtrayError, OSError):  # dsh also starts with a bridge whose engine is gone
            install.disconnect(home)
    item = login_item()
    if item.is_current():
        item.turn_off()
    set_on_path(folder, wanted=False)
    end_programs_in(folder)


def _connected_homes() -> list[DshHome]:
    """Return the homes whose engine is this installation's."""
    try:
        _settings, homes = setup()
    except (CtxtrayError, OSError):
        homes = dsh_homes()
    connected = []
    for home in homes:
        launch = install.read_launch(home)
        if launch and Path(launch.command[0]) == Path(sys.executable):
            connected.append(home)
    return connected
