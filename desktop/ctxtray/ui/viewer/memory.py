"""Short garbage collections while the viewer is open, and its memory handed back when it has closed."""

import ctypes
import gc
import sys

from PySide6.QtCore import QTimer
from PySide6.QtGui import QPixmapCache

_DELETED_MS = 300


def freeze_gc() -> None:
    """A full collection would walk every module's objects, and hold up a scroll while it did."""
    gc.freeze()


def give_back_soon() -> None:
    """Once the window has been deleted and its threads have ended."""
    QTimer.singleShot(_DELETED_MS, _give_back)


def _give_back() -> None:
    QPixmapCache.clear()
    gc.unfreeze()
    gc.collect()
    if sys.platform == "linux" and (
        trim := getattr(ctypes.CDLL(None), "malloc_trim", None)
    ):  # glibc keeps freed pages
        trim(0)
