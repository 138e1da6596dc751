"""Starting the tray when the user logs in.

`login_item` returns an object with the same four methods on every platform. Behind it is an XDG
autostart entry on Linux, a LaunchAgent on macOS, and a value in the registry's Run key on Windows.
"""

import os
import plistlib
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from importlib import import_module
from pathlib import Path, PureWindowsPath
from xml.parsers.expat import ExpatError

from ctxtray.errors import CtxtrayError
from ctxtray.files import write_atomic
from ctxtray.i18n import _
from ctxtray.paths import own_command
from ctxtray.system.desktop_entry import chosen_homes, entry_text, exec_words, fits_entry
from ctxtray.system.macos import require_lasting_path


class LoginItem(ABC):
    """The entry that starts the tray at login."""

    location: str
    """The entry's file or registry value, to show to the user."""

    @abstractmethod
    def is_on(self) -> bool:
        """Return whether the entry exists and has not been switched off."""

    @abstractmethod
    def is_current(self) -> bool:
        """Return whether it starts this installation, and not one that was moved or replaced."""

    @abstractmethod
    def turn_on(self) -> None:
        """Write the entry, for this installation."""

    @abstractmethod
    def turn_off(self) -> None:
        """Remove the entry, if there is one."""


def login_item() -> LoginItem:
    """Return this system's kind of login item."""
    if sys.platform == "win32":
        return RunKey(own_command())
    if sys.platform == "darwin":
        return LaunchAgent(own_command(), chosen_homes())
    return DesktopEntry(own_command(), chosen_homes())


class _FileItem(LoginItem):
    """A login item that is a file."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._command = command
        self._environment = environment
        self.location = str(self._path())

    @abstractmethod
    def _path(self) -> Path: ...

    @abstractmethod
    def _content(self) -> bytes: ...

    def turn_on(self) -> None:
        require_lasting_path()
        if not fits_entry(*self._command, *self._environment.values()):
            raise CtxtrayError(
                _("A path with control characters cannot be started at login. Rename its folder.")
            )
        write_atomic(self._path(), self._content())

    def turn_off(self) -> None:
        self._path().unlink(missing_ok=True)

    def _read(self) -> bytes:
        """Return the contents of the item's file, which are empty if it does not exist."""
        try:
            return self._path().read_bytes()
        except FileNotFoundError:
            return b""


class DesktopEntry(_FileItem):
    """The login item on Linux."""

    # A desktop's own settings switch an entry off with one of these lines.
    _SWITCHED_OFF = re.compile(rb"(?m)^(Hidden *= *true|X-GNOME-Autostart-enabled *= *false)")

    def is_on(self) -> bool:
        stored = self._read()
        return bool(stored) and not self._SWITCHED_OFF.search(stored)

    def is_current(self) -> bool:
        return exec_words(self._command) in self._read().decode(errors="replace")

    def _path(self) -> Path:
        folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
        if not folder.is_absolute():
            folder = Path.home() / ".config"
        return folder / "autostart" / "ctxtray.desktop"

    def _content(self) -> bytes:
        return entry_text(self._command, self._environment, {"Icon": "ctxtray"}).encode()


class LaunchAgent(_FileItem):
    """The login item on macOS."""

    _LABEL = "ctxtray.tray"

    def is_on(self) -> bool:
        return bool(self._read())

    def is_current(self) -> bool:
        try:
            return bool(plistlib.loads(self._read())["ProgramArguments"] == self._command)
        except (ValueError, ExpatError, KeyError, TypeError):
            return False

    def _path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self._LABEL}.plist"

    def _content(self) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._LABEL,
                "ProgramArguments": self._command,
                "EnvironmentVariables": self._environment,
                "RunAtLoad": True,
                "LimitLoadToSessionType": "Aqua",  # a graphical login, and not SSH
                "ProcessType": "Interactive",  # or launchd throttles its CPU and disk use
            }
        )


class RunKey(LoginItem):
    """The login item on Windows."""

    _NAME = "Context Tray"
    _RUN = r"Software\Microsoft\Windows\CurrentVersion\Run"
    _APPROVED = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"
    _MAX_COMMAND_LENGTH = 260

    def __init__(self, command: list[str]) -> None:
        self._registry = import_module("winreg")
        self.location = rf"HKEY_CURRENT_USER\{self._RUN}\{self._NAME}"
        is_bundled = len(command) == 1  # otherwise it is Python, with arguments
        # Use the program whose name ends in `w`, which opens no console window.
        program = PureWindowsPath(command[0])
        windowed = program.with_name("ctxtrayw.exe" if is_bundled else "pythonw.exe")
        self._command_line = f'"{windowed}" {subprocess.list2cmdline(command[1:])}'.rstrip()

    def is_on(self) -> bool:
        if self._read_value(self._RUN) is None:
            return False
        # Task Manager switches an item off with a value of the same name under `_APPROVED`, whose
        # first byte is odd.
        approval = self._read_value(self._APPROVED)
        if isinstance(approval, bytes) and approval:
            return approval[0] % 2 == 0
        return True

    def is_current(self) -> bool:
        return self._read_value(self._RUN) == self._command_line

    def turn_on(self) -> None:
        if len(self._command_line) > self._MAX_COMMAND_LENGTH:
            raise CtxtrayError(
                _("Windows starts no command of over 260 characters. Install to a shorter path.")
            )
        with self._registry.CreateKey(self._registry.HKEY_CURRENT_USER, self._RUN) as key:
            self._registry.SetValueEx(key, self._NAME, 0, self._registry.REG_SZ, self._command_line)
        self._delete_value(self._APPROVED)

    def turn_off(self) -> None:
        self._delete_value(self._RUN)
        self._delete_value(self._APPROVED)

    def _read_value(self, path: str) -> object:
        """Return our value under this registry key, or None if there is none."""
        root = self._registry.HKEY_CURRENT_USER
        with suppress(FileNotFoundError), self._registry.OpenKey(root, path) as key:
            return self._registry.QueryValueEx(key, self._NAME)[0]
        return None

    def _delete_value(self, path: str) -> None:
        root = self._registry.HKEY_CURRENT_USER
        access = self._registry.KEY_SET_VALUE
        with suppress(FileNotFoundError), self._registry.OpenKey(root, path, 0, access) as key:
            self._registry.DeleteValue(key, self._NAME)
