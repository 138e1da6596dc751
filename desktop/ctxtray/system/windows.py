"""Windows API calls for the installer: changing the user's Path, and ending running programs."""

import ctypes
import os
import sys
from collections.abc import Iterator
from ctypes import wintypes
from pathlib import Path

assert sys.platform == "win32"  # type checkers for other systems stop here

import winreg  # noqa: E402

_PROCESS_TERMINATE = 0x1
_PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
_SYNCHRONIZE = 0x100000
_HWND_BROADCAST = 0xFFFF
_WM_SETTINGCHANGE = 0x1A
_SMTO_ABORTIFHUNG = 0x2
_WAIT_MS = 5000
_MAX_PROCESSES = 65536
_MAX_PATH_LENGTH = 32768


def set_on_path(folder: Path, *, wanted: bool) -> None:
    """Add the folder to the user's Path, or take it out. Other entries stay as they are written."""
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            stored, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            stored = ""
            kind = winreg.REG_EXPAND_SZ
        entries = stored.split(";") if stored else []
        other_entries = [entry for entry in entries if Path(entry) != folder]
        is_listed = other_entries != entries
        if is_listed == wanted:
            return
        new_value = ";".join([*other_entries, str(folder)] if wanted else other_entries)
        if new_value:
            winreg.SetValueEx(key, "Path", 0, kind, new_value)
        else:
            winreg.DeleteValue(key, "Path")
    # Explorer then gives the new value to the terminals that it starts.
    ctypes.windll.user32.SendMessageTimeoutW(
        wintypes.HWND(_HWND_BROADCAST),
        _WM_SETTINGCHANGE,
        None,
        "Environment",
        _SMTO_ABORTIFHUNG,
        _WAIT_MS,
        None,
    )


def end_programs_in(folder: Path) -> None:
    """End every other process whose program is in this folder, and wait for it to go."""
    kernel = ctypes.windll.kernel32
    for process, program in _processes():
        if program.parent.resolve() == folder.resolve():
            kernel.TerminateProcess(process, 1)
            kernel.WaitForSingleObject(process, _WAIT_MS)


def _processes() -> Iterator[tuple[wintypes.HANDLE, Path]]:
    """Yield a handle and the program's path for each other process that this user may end.

    Each handle is closed when the next is asked for.
    """
    kernel = ctypes.windll.kernel32
    ids = (wintypes.DWORD * _MAX_PROCESSES)()
    used_bytes = wintypes.DWORD()
    kernel.K32EnumProcesses(ids, ctypes.sizeof(ids), ctypes.byref(used_bytes))
    count = used_bytes.value // ctypes.sizeof(wintypes.DWORD)

    access = _PROCESS_TERMINATE | _PROCESS_QUERY_LIMITED_INFORMATION | _SYNCHRONIZE
    name = ctypes.create_unicode_buffer(_MAX_PATH_LENGTH)
    for pid in set(ids[:count]) - {os.getpid()}:
        process = wintypes.HANDLE(kernel.OpenProcess(access, 0, pid))
        if not process:
            continue
        length = wintypes.DWORD(len(name))
        has_name = kernel.QueryFullProcessImageNameW(process, 0, name, ctypes.byref(length))
        if has_name:
            yield process, Path(name.value)
        kernel.CloseHandle(process)
