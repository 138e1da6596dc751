"""Being told of changes in folders that may not exist yet, or may go and come back."""

import os
import re
import select
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from ctxtray.paths import config_file

# Opening and closing are left out, or our own reads would wake us. Every watch asks for the same events, since in
# watchdog 7.1 a second watch on a folder replaces the events of the first, even that of another observer.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.EventsLostEvent,
]
_REMOTE_FILE_SYSTEMS = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|drvfs|virtiofs|vboxsf|afs|ceph|fuse\.(sshfs|rclone|gvfsd.*)"
)
_DRIVE_REMOTE = 4


class Change(NamedTuple):
    """A file or folder that was written, made, moved or deleted."""

    path: Path
    is_folder: bool


class _Target(NamedTuple):
    """A folder to watch. One that was deleted and made again has another inode."""

    path: Path
    inode: int
    recursive: bool
    stand_in: bool
    """The nearest folder above one that does not exist yet."""


class Watcher(events.FileSystemEventHandler):
    """Watches a changing set of folders, and calls `changed` on a thread of its own. Use it from one thread only."""

    def __init__(self, changed: Callable[[Change], None]) -> None:
        self._changed = changed
        self._watches: dict[_Target, ObservedWatch] = {}
        self._stand_ins: set[Path] = set()
        self._observer = Observer()
        self._observer.start()

    def watch(self, folders: Mapping[Path, bool]) -> bool:
        """Watch just these, each recursively or not, and say whether a watch had to change.

        An OSError means that the system has no watch to spare.
        """
        renewed = False
        # A folder can appear or go while its watch is being set.
        while (targets := _targets(folders)) != self._watches.keys():
            self._stand_ins = {target.path for target in targets if target.stand_in}
            for target in self._watches.keys() - targets:
                self._observer.unschedule(self._watches.pop(target))
            for target in targets - self._watches.keys():
                with suppress(FileNotFoundError, NotADirectoryError):
                    self._watches[target] = self._schedule(target)
            renewed = True
        return renewed

    def outdated_by(self, change: Change) -> bool:
        """Drop the watch of a folder that went, or lost events, and say whether there was one."""
        outdated = [target for target in self._watches if target.path == change.path]
        for target in outdated:
            self._observer.unschedule(self._watches.pop(target))
        return bool(outdated)

    def check_room(self, folder: Path) -> None:
        """watchdog 7.1 raises nothing when it finds no watch for a new folder, so try one ourselves.

        Only inotify needs one for each folder. On Windows the try would get in the way of deleting the folder.
        """
        if sys.platform == "linux":
            with suppress(FileNotFoundError, NotADirectoryError):
                self._observer.unschedule(
                    self._schedule(_Target(folder, 0, recursive=False, stand_in=False))
                )

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for name in map(os.fsdecode, (event.src_path, event.dest_path)):
            path = Path(name)
            # A stand-in is watched only for the folder that may appear in it.
            wanted = event.is_directory or path.parent not in self._stand_ins
            # Of a lock only its removal is news, since an engine's last act is to remove its own.
            noise = name.endswith(".tmp") or (
                name.endswith(".lock") and event.event_type != events.EVENT_TYPE_DELETED
            )
            if name and wanted and not noise:
                self._changed(Change(path, event.is_directory))

    def _schedule(self, target: _Target) -> ObservedWatch:
        return self._observer.schedule(
            self,
            str(target.path),
            recursive=target.recursive,
            event_filter=_EVENTS,
            follow_symlink=True,
        )


def call_on_exit(pid: int, call: Callable[[], object]) -> None:
    """Call this on another thread once the process has ended. It needs Linux 5.3; elsewhere nothing is called."""

    def wait() -> None:
        if sys.platform == "linux":
            with suppress(OSError, AttributeError):
                with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(pid), "rb") as process:
                    select.select([process], [], [])
                call()

    Thread(target=wait, daemon=True).start()


def config_folders() -> set[Path]:
    """The folder of the settings file, and of its target if it is a link."""
    return {config_file().parent, config_file().resolve().parent}


def misses_appends(path: Path) -> bool:
    """dsh keeps its log open, and macOS and Windows may say nothing of a write until the file is closed."""
    return sys.platform != "linux" or is_remote(path)


def is_remote(path: Path) -> bool:
    """Whether the path is on a network drive or across WSL's border, where no change is announced."""
    path = path.resolve()
    if sys.platform == "win32":
        from ctypes import windll

        return (
            path.drive.startswith("\\\\")
            or windll.kernel32.GetDriveTypeW(path.anchor) == _DRIVE_REMOTE
        )
    if sys.platform == "darwin":
        return path.is_relative_to("/Volumes")
    try:
        return on_remote_mount(path, os.fsdecode(Path("/proc/self/mounts").read_bytes()))
    except OSError:
        return False


def on_remote_mount(path: Path, mounts: str) -> bool:
    rows = (line.split(" ") for line in mounts.split("\n") if line)
    kinds = {Path(row[1].replace("\\040", " ")): row[2] for row in rows}
    kind = next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), "")
    return _REMOTE_FILE_SYSTEMS.fullmatch(kind) is not None


def _targets(folders: Mapping[Path, bool]) -> set[_Target]:
    """The watches that these folders need now, one for each path."""
    found: dict[Path, _Target] = {}
    for folder, recursive in folders.items():
        for path in (folder, *folder.parents):
            with suppress(OSError):
                if path.is_dir():
                    if path == folder or path not in found:
                        found[path] = _Target(
                            path, path.stat().st_ino, recursive and path == folder, path != folder
                        )
                    break
    return set(found.values())
