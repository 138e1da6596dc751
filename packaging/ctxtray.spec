# PyInstaller's recipe for Linux, macOS and Windows. Run it through build.py, which draws the icons first.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules

from ctxtray import __version__

root = Path(SPECPATH).parent
icon = str(root / "build" / "icons" / "512x512" / "apps" / "ctxtray.png")

analysis = Analysis(
    [str(root / "packaging" / "launcher.py")],
    pathex=[str(root / "desktop")],
    datas=[(str(root / "resources"), "ctxtray/resources")],
    hiddenimports=[*collect_submodules("ctxtray"), "tiktoken_ext.openai_public", "PySide6.QtSvg"],
    excludes=["deepseek_harness", "deepseek_harness_runtime", "PIL", "PySide6.QtNetwork", "setuptools", "tkinter"],
)
if sys.platform == "linux":
    # A desktop's own GTK, GLib and font libraries must match its settings. Keep only those that it may lack.
    kept = ("xcb-*", "xkbcommon*", "ssl*", "crypto*", "ffi*", "bz2*", "lzma*", "z.*", "expat*")
    analysis.exclude_system_libraries([f"lib{pattern}" for pattern in kept])
# This hook would load Qt into the engine and the command line. PySide finds its plugins without it.
scripts = [script for script in analysis.scripts if script[0] != "pyi_rth_pyside6"]
modules = PYZ(analysis.pure)


def program(name, console):
    picture = None if sys.platform == "linux" else icon
    return EXE(modules, scripts, name=name, console=console, icon=picture, exclude_binaries=True)


programs = [program("ctxtray", console=sys.platform != "darwin")]
if sys.platform == "win32":
    programs.append(program("ctxtrayw", console=False))
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="ctxtray")
if sys.platform == "darwin":
    BUNDLE(folder, name="Context Tray.app", icon=icon, bundle_identifier="ctxtray.tray", version=__version__,
           info_plist={"LSUIElement": True})
