"""What the Windows installer changes outside its folder: the user's Path, and the programs that still run."""

import ctypes
import os
import sys
from collections.abc import Iterator
from ctypes import wintypes
from pathlib import Path

assert sys.platform == "win32"  # type checkers for other systems stop here

import winreg  # noqa: E402

_ACCESS = (
    0x1 | 0x1000 | 0x100000
)  # PROCESS_TERMINATE, PROCESS_QUERY_LIMITED_INFORMATION and SYNCHRONIZE
_HWND_BROADCAST, _WM_SETTINGCHANGE, _SMTO_ABORTIFHUNG = 0xFFFF, 0x1A, 0x2
_WAIT_MS = 5000


def set_on_path(folder: Path, wanted: bool) -> None:
    """Add the folder to the user's Path, or take it out. Every other entry stays as it is written."""
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            stored, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            stored, kind = "", winreg.REG_EXPAND_SZ
        entries = stored.split(";") if stored else []
        others = [entry for entry in entries if Path(entry) != folder]
        if wanted == (others != entries):
            return
        if changed := ";".join([*others, str(folder)] if wanted else others):
            winreg.SetValueEx(key, "Path", 0, kind, changed)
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
    """End every other process whose program lies in this folder, and wait until its files are free."""
    kernel = ctypes.windll.kernel32
    for process, program in _processes():
        if program.parent.resolve() == folder.resolve():
            kernel.TerminateProcess(process, 1)
            kernel.WaitForSingleObject(process, _WAIT_MS)


def _processes() -> Iterator[tuple[wintypes.HANDLE, Path]]:
    """Those that this user may end, each with its program."""
    kernel = ctypes.windll.kernel32
    ids, used = (wintypes.DWORD * 65536)(), wintypes.DWORD()
    kernel.K32EnumProcesses(ids, ctypes.sizeof(ids), ctypes.byref(used))
    name = ctypes.create_unicode_buffer(32768)
    for pid in set(ids[: used.value // ctypes.sizeof(wintypes.DWORD)]) - {os.getpid()}:
        if process := wintypes.HANDLE(kernel.OpenProcess(_ACCESS, 0, pid)):
            if kernel.QueryFullProcessImageNameW(
                process, 0, name, ctypes.byref(wintypes.DWORD(len(name)))
            ):
                yield process, Path(name.value)
            kernel.CloseHandle(process)
