"""Builds the self-contained bundle for this system into dist/, and on Windows its installer."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from PySide6.QtGui import QGuiApplication

from ctxtray import __version__
from ctxtray.ui.common.icon import APP_LOOK, draw_look

_HERE = Path(__file__).resolve().parent
_BUILD = _HERE.parent / "build"
_DIST = _HERE.parent / "dist"
_ICON_SIZES = (16, 24, 32, 48, 64, 128, 256, 512)


def draw_icons() -> None:
    """Draw the program's icon in every size, for PyInstaller to pick up."""
    _app = QGuiApplication(["icons", "-platform", "offscreen"])
    for size in _ICON_SIZES:
        path = _BUILD / "icons" / f"{size}x{size}" / "apps" / "ctxtray.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        draw_look(APP_LOOK, size).save(str(path))


def freeze() -> None:
    """Run PyInstaller, which leaves the bundle in dist/."""
    places = ["--distpath", str(_DIST), "--workpath", str(_BUILD / "pyinstaller")]
    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN", *places]
    subprocess.run([*command, str(_HERE / "ctxtray.spec")], check=True)


def pack() -> str:
    """Put the bundle in an archive, and return the archive's path."""
    folder = _DIST / "ctxtray"
    if sys.platform == "darwin":
        folder = _DIST / "Context Tray.app"
    else:
        shutil.copy(_HERE.parent / "LICENSE", folder)
    if sys.platform == "linux":
        shutil.copytree(_HERE / "linux", folder, dirs_exist_ok=True)
    name = _DIST / f"ctxtray-{__version__}-{platform.system().lower()}-{platform.machine().lower()}"
    return shutil.make_archive(str(name), "zip" if os.name == "nt" else "gztar", _DIST, folder.name)


def make_installer(makensis: str) -> Path:
    """Build the Windows installer with NSIS, and return its path."""
    output = _DIST / f"ctxtray-{__version__}-setup.exe"
    values = [f"-DVERSION={__version__}", f"-DBUNDLE={_DIST / 'ctxtray'}", f"-DOUTPUT={output}"]
    subprocess.run(
        [makensis, "-V2", "-INPUTCHARSET", "UTF8", *values, _HERE / "windows" / "installer.nsi"],
        check=True,
    )
    return output


if __name__ == "__main__":
    draw_icons()
    freeze()
    print(pack())
    if sys.platform == "win32":
        usual_folder = Path(os.environ["PROGRAMFILES(X86)"], "NSIS")
        nsis = shutil.which("makensis") or shutil.which("makensis", path=usual_folder)
        print(make_installer(nsis) if nsis else "NSIS was not found, so no installer was made.")
