"""Make the README's pictures with real dsh, a scripted model, and a real tray under Xvfb.

Run from the top of the checkout:  python -m tools.pictures [en|zh]
It needs Xvfb, openbox, trayer, xcompmgr, xdotool and ImageMagick, and looks best with the
font Inter.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ctxtray.connection.install import connect
from ctxtray.live.tray_state import TrayState, save_state
from ctxtray.notes.notebook import Notebook
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from tests.support.desktop import X11, stop
from tests.support.harness import Rig, wait_for
from tests.support.person import Person
from tests.support.tray import ICON_DISC, PANEL, TOAST, fill, middle

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SCALE = 2
MODEL = "deepseek-flash"
WINDOW_COLORS = {"light": "240,240,240", "dark": "32,32,32"}
TASKS = {
    "en": ("Fix the flaky importer", "Write the release notes", "Migrate the ledger"),
    "zh": ("修复不稳定的导入工具", "撰写发布说明", "迁移账本"),
}


def main() -> None:
    with studio(__doc__) as (folder, language):
        home = DshHome(folder / "dsh")
        connect(home)
        with Rig(home) as rig, X11(folder, (1800, 1500)) as desktop:
            rig.work = rig.work.rename(folder / "ledger")  # the panel names a project by its folder
            work(rig, TASKS[language])
            desktop.spawn("xcompmgr")
            desktop.start_bar()
            for scheme in WINDOW_COLORS:
                save_state(TrayState())  # so that the toast comes again
                photograph(desktop, scheme, language)


@contextmanager
def studio(description: str) -> Iterator[tuple[Path, str]]:
    """Yield a throw-away user's folder, and the language that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("language", nargs="?", choices=TASKS, default="en")
    language = parser.parse_args().language
    IMAGES.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        for variable in list(os.environ):
            if variable.startswith(("XDG_", "DBUS_", "DSH_")):
                del os.environ[variable]
        os.environ.update(HOME=name, DSH_HOME=f"{name}/dsh", CTXTRAY_HOME=f"{name}/ctxtray")
        save_settings({"language": language})
        yield Path(name), language


def work(rig: Rig, titles: tuple[str, str, str]) -> None:
    """Run a session into its second window, a quiet one, and one that waits for an approval."""
    answer = rig.model.answer
    person = Person(rig)
    dsh = rig.start("web", windows={MODEL: 200_000}, model=MODEL, rows=[person.row])
    for session_id, title, percent in (
        ("side", titles[1], 25),
        ("main", titles[0], 86),
        ("ask", titles[2], 12),
    ):
        rig.model.answer = lambda request, title=title: (
            answer(request) if request.get("tools") else replace(answer(request), text=title)
        )
        session = dsh.new(session_id)
        session.say(title)
        if session_id == "main":
            while rig.session("main").window_no == 1:
                fill(rig, session, 0, size=30_000)
        fill(rig, session, percent, size=12_000)
    Notebook(rig.home, Settings(), "main").write("plan", titles[0])
    person.cause_wait(session, "approval")


def start(desktop: X11, scheme: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Start the tray in this colour scheme."""
    # Qt reads KDE's settings with no KDE running, so they can stand for a system's scheme and font.
    config = desktop.folder / ".config" / "kdeglobals"
    config.parent.mkdir(exist_ok=True)
    colors = "".join(
        f"[Colors:{part}]\nBackgroundNormal={WINDOW_COLORS[scheme]}\n"
        for part in ("Window", "Button")
    )
    config.write_text(f"[General]\nfont=Inter,10\nColorScheme={scheme}\n{colors}")
    kde = {"XDG_CURRENT_DESKTOP": "KDE", "KDE_SESSION_VERSION": "6"}
    return desktop.start_tray(*arguments, QT_SCALE_FACTOR=str(SCALE), **kde)


def photograph(desktop: X11, scheme: str, language: str) -> None:
    """Take the pictures of a toast and of the panel."""
    tray = start(desktop, scheme)
    capture(desktop, TOAST, f"toast-{scheme}", language)
    desktop.click(*middle(wait_for(lambda: desktop.in_bar(ICON_DISC))))
    capture(desktop, PANEL, f"panel-{scheme}", language)
    stop(tray)


def capture(desktop: X11, title: str, name: str, language: str) -> None:
    """Save a picture of the window with this title, with its corners rounded."""
    left, top, width, height = wait_for(lambda: desktop.window(title))
    time.sleep(3)  # for the panel's figures
    shot = desktop.folder / "screen.png"
    desktop.screenshot().copy(left, top, width, height).save(str(shot))
    outline = f"roundrectangle 0,0 {width - 1},{height - 1} {12 * SCALE},{12 * SCALE}"
    mask = ["(", "-size", f"{width}x{height}", "xc:none", "-draw", outline, ")"]
    round_corners = ["-alpha", "set", *mask, "-compose", "DstIn", "-composite"]
    shrink = ["+dither", "-colors", "255", "-strip"]
    command = ["convert", str(shot), *round_corners, *shrink]
    suffix = "" if language == "en" else f"-{language}"
    subprocess.run([*command, str(IMAGES / f"{name}{suffix}.png")], check=True)


if __name__ == "__main__":
    main()
