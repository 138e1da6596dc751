"""Real desktops for the real `ctxtray` process.

One is X11 with openbox and trayer. The other is sway with waybar and dunst.
"""

import json
import os
import shlex
import shutil
import signal
import struct
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from PySide6.QtGui import QColor, QImage

from ctxtray.paths import own_command
from tests.support.harness import wait_for

_TRAY_WIDTH = 96


def pixels(image, color, box=None):
    """Return the points at which the image has this colour, give or take rounding."""
    left, top, width, height = box or (0, 0, image.width(), image.height())
    part = image.copy(left, top, width, height).convertToFormat(QImage.Format.Format_RGBX8888)
    if part.isNull():
        return set()
    red, green, blue, _alpha = QColor(color).getRgb()
    return {
        (left + index % width, top + index // width)
        for index, (r, g, b) in enumerate(struct.iter_unpack("BBBx", bytes(part.constBits())))
        if abs(r - red) <= 6 and abs(g - green) <= 6 and abs(b - blue) <= 6
    }


class _Desktop:
    def __init__(self, folder):
        self.folder = folder
        self._cleanup = ExitStack()
        self.env = {
            name: value
            for name, value in os.environ.items()
            if "DISPLAY" not in name and not name.startswith("QT_")
        }

    def __enter__(self):
        try:
            self._open()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_error):
        self._cleanup.close()

    def spawn(self, *command, env=None, **options):
        """Start a process on this desktop. What it prints goes to the file at its `.output`."""
        descriptor, name = tempfile.mkstemp(".out", Path(command[0]).name, self.folder)
        with os.fdopen(descriptor, "wb") as output:
            process = subprocess.Popen(
                command, env=self.env | (env or {}), stdout=output, stderr=output, **options
            )
        process.output = Path(name)
        self._cleanup.callback(stop, process)
        return process

    def run(self, *command, **options):
        return subprocess.run(
            command, env=self.env, capture_output=True, timeout=30, check=False, **options
        ).stdout

    def start_tray(self, *arguments, **env):
        return self.spawn(*own_command(), *arguments, env=env)


def stop(process):
    process.terminate()
    try:
        return process.wait(10)
    finally:
        process.kill()


class X11(_Desktop):
    PROGRAMS = ("Xvfb", "openbox", "trayer", "xdotool", "import")
    BAR = 32

    def __init__(self, folder, size=(1280, 900)):
        super().__init__(folder)
        self.size = size
        self._xsettings = None

    def _open(self):
        reader, writer = os.pipe()
        screen = "{}x{}x24".format(*self.size)
        options = f"-displayfd {writer} -screen 0 {screen} -dpi 96 -nolisten tcp -noreset"
        self.spawn("Xvfb", *options.split(), pass_fds=[writer])
        os.close(writer)
        with os.fdopen(reader) as number:
            self.env["DISPLAY"] = f":{int(number.readline())}"
        # openbox announces its desktops before it is ready, and overlooks a window that is mapped
        # in between.
        ready = self.folder / f"openbox-{os.urandom(4).hex()}.ready"
        self.spawn("openbox", "--startup", shlex.join(["touch", str(ready)]))
        wait_for(ready.exists)

    def start_bar(self):
        place = "--edge top --align right"
        size = f"--widthtype pixel --width {_TRAY_WIDTH} --height {self.BAR}"
        bar = self.spawn("trayer", *place.split(), *size.split(), "--SetPartialStrut", "true")
        wait_for(lambda: self.window("^panel$"))
        return bar

    def set_scale(self, scale):
        """Change the scale of running programs, as a desktop's settings daemon does."""
        config = self.folder / "xsettings"
        config.write_text(f"Xft/DPI {round(96 * 1024 * scale)}\n")
        if self._xsettings:
            self._xsettings.send_signal(signal.SIGHUP)
        else:
            self._xsettings = self.spawn("xsettingsd", "--config", config)
            wait_for(lambda: "Took ownership" in self._xsettings.output.read_text())

    def window(self, title):
        """Return the left, top, width and height of this visible window, or None.

        A frame skews the first two.
        """
        for found in self.run("xdotool", "search", "--onlyvisible", "--name", title).split():
            lines = self.run("xdotool", "getwindowgeometry", "--shell", found).split()
            if lines:
                return tuple(int(line.partition(b"=")[2]) for line in lines[1:5])
        return None

    def focused(self):
        return self.run("xdotool", "getwindowfocus", "getwindowname").decode().strip()

    def screenshot(self, *options):
        command = ("import", "-silent", "-window", "root", "-depth", "8", *options, "ppm:-")
        return QImage.fromData(self.run(*command))

    def in_bar(self, color):
        """Return the points of the tray that have this colour."""
        strip = self.screenshot("-crop", f"{self.size[0]}x{self.BAR}+0+0")
        return pixels(strip, color, (self.size[0] - _TRAY_WIDTH, 0, _TRAY_WIDTH, self.BAR))

    def click(self, x, y, button=1):
        self.run("xdotool", "mousemove", str(x), str(y), "sleep", "0.1", "click", str(button))


class Sway(_Desktop):
    PROGRAMS = ("sway", "waybar", "dunst", "dunstctl", "grim", "dbus-daemon")
    BAR = 32

    def _open(self):
        runtime = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sway-")))
        # sway refuses to run as root.
        user = {}
        if os.geteuid() == 0:
            import pwd  # Windows has none, and imports this module too

            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(runtime, nobody.pw_uid, nobody.pw_gid)
        (runtime / "sway.conf").write_text("xwayland disable\noutput * resolution 1280x900\n")
        (runtime / "sway.conf").chmod(0o644)
        headless = {
            "WLR_BACKENDS": "headless",
            "WLR_RENDERER": "pixman",
            "WLR_LIBINPUT_NO_DEVICES": "1",
        }
        headless |= {"XDG_RUNTIME_DIR": str(runtime), "HOME": str(runtime)}
        self.spawn("sway", "-c", runtime / "sway.conf", env=headless, cwd=runtime, **user)
        self.env["WAYLAND_DISPLAY"] = str(wait_for(lambda: next(runtime.glob("wayland-?"), None)))
        self.env["SWAYSOCK"] = str(wait_for(lambda: next(runtime.glob("sway-ipc.*"), None)))

        own = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bus-")))
        self.env |= {
            "XDG_RUNTIME_DIR": str(own),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={own}/bus",
            "NO_AT_BRIDGE": "1",
        }
        # No service folders, so nothing is started behind the test's back.
        (own / "bus.conf").write_text(
            f"<busconfig><type>session</type><listen>unix:path={own}/bus</listen>"
            "<policy context='default'><allow send_destination='*'/><allow receive_sender='*'/>"
            "<allow own='*'/></policy></busconfig>"
        )
        options = ("--nofork", "--print-address", f"--config-file={own}/bus.conf")
        bus = self.spawn("dbus-daemon", *options)
        wait_for(lambda: "guid=" in bus.output.read_text())  # its socket exists before it listens

    def start_bar(self):
        config = self.folder / "waybar.json"
        style = self.folder / "waybar.css"
        config.write_text(
            json.dumps({"height": self.BAR, "modules-right": ["tray"], "tray": {"icon-size": 24}})
        )
        style.write_text("window#waybar { background: #dddddd; }")
        bar = self.spawn("waybar", "-c", config, "-s", style)
        wait_for(lambda: self.in_bar("#dddddd"))
        return bar

    def start_notifications(self, choice="Roll over"):
        """Start dunst, whose menu then picks the action with this name."""
        # dunst 1.12 would split a quoted name at its spaces, so dots stand for them.
        config = self.folder / "dunstrc"
        config.write_text(
            f"[global]\nmarkup = full\ndmenu = {shutil.which('grep')} {choice.replace(' ', '.')}\n"
        )
        server = self.spawn("dunst", "-conf", config)
        wait_for(lambda: self.notifications() is not None)
        return server

    def notifications(self):
        count = self.run("dunstctl", "count", "displayed").strip()
        return int(count) if count.isdigit() else None

    def has_window(self, title):
        return f'"name": "{title}"'.encode() in self.run("swaymsg", "-r", "-t", "get_tree")

    def screenshot(self):
        return QImage.fromData(self.run("grim", "-t", "ppm", "-"))

    def in_bar(self, color):
        return pixels(self.screenshot(), color, (1280 - _TRAY_WIDTH, 0, _TRAY_WIDTH, self.BAR))
