"""Marks for tests that cannot run on every system. Each names its reason."""

import ctypes
import shutil
import sys
import time

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")

windows_only = pytest.mark.skipif(not WINDOWS, reason="Windows only")


def posix_only(subject):
    return pytest.mark.skipif(WINDOWS, reason=f"POSIX only: {subject}")


def linux_only(subject):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"Linux only: {subject}")


def not_under_wine(shortcoming):
    return pytest.mark.skipif(WINE, reason=f"Wine: {shortcoming}")


makes_links = not_under_wine("it makes no symbolic links")


def is_private(path):
    """Return whether the mode bits keep other users out. Windows has none, so there it is true."""
    return WINDOWS or path.stat().st_mode & 0o077 == 0


def delete_watched(folder):
    """Delete a folder that is being watched.

    It may take several tries: the monitor may just be writing its record of usage there, and Wine
    refuses while the watcher lists the folder.
    """
    for _try in range(20):
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return
        time.sleep(0.05)
    shutil.rmtree(folder)
