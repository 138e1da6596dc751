"""Watches folders for changes with watchdog, including folders that do not exist yet.

A missing folder cannot be watched, so `Watcher` watches its nearest existing ancestor instead. When
the folder appears, the owner gets a change and calls `Watcher.watch` again, which moves the watch.
The same happens if a folder is deleted and created again.
"""

import os
import re
import select
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from ctxtray.paths import config_file

# The events that we ask for. Opening and closing a file are left out, since our own reads would
# cause them. All watches must use this same list: in watchdog 7.1, a second watch on a folder
# overwrites the event list of the first, even if that belongs to another observer.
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
_DRIVE_REMOTE = 4  # what GetDriveTypeW returns for a network drive


class Folder(NamedTuple):
    """A folder to watch, and whether its subfolders are watched too."""

    path: Path
    recursive: bool = False


class Change(NamedTuple):
    """A file or folder that was written, made, moved or deleted."""

    path: Path
    is_folder: bool


class _Target(NamedTuple):
    """An existing folder that needs a watch. A recreated folder differs by its inode."""

    path: Path
    inode: int
    recursive: bool
    is_ancestor: bool
    """Whether it is watched only as the nearest folder above one that does not exist yet."""


class Watcher(events.FileSystemEventHandler):
    """Watches a set of folders, and calls `changed` on watchdog's thread for each change.

    Call its methods from one thread only.
    """

    def __init__(self, changed: Callable[[Change], None]) -> None:
        self._changed = changed
        self._watches: dict[_Target, ObservedWatch] = {}
        self._watched_ancestors: set[Path] = set()
        self._observer = Observer()
        self._observer.start()

    def watch(self, folders: Sequence[Folder]) -> bool:
        """Replace the set of watched folders. Return whether any watch was added or removed.

        Raise OSError if the system's limit on watches is reached.
        """
        renewed = False
        while True:  # a folder can appear or go while its watch is being set
            targets = _targets(folders)
            if targets == self._watches.keys():
                return renewed
            self._watched_ancestors = {target.path for target in targets if target.is_ancestor}
            for target in self._watches.keys() - targets:
                self._observer.unschedule(self._watches.pop(target))
            for target in targets - self._watches.keys():
                with suppress(FileNotFoundError, NotADirectoryError):
                    self._watches[target] = self._schedule(target)
            renewed = True

    def drop_outdated(self, change: Change) -> bool:
        """Remove the watch on the changed path, if it has one, and return whether it had.

        An event on a watched folder itself can mean that it was deleted or that events were lost.
        The caller should then call `watch` again.
        """
        outdated = [target for target in self._watches if target.path == change.path]
        for target in outdated:
            self._observer.unschedule(self._watches.pop(target))
        return bool(outdated)

    def check_watch_limit(self, folder: Path) -> None:
        """Raise OSError if the system's limit keeps this new subfolder from being watched.

        watchdog 7.1 does not report that, so we try to add a watch ourselves. Only Linux needs a
        watch for each subfolder. On Windows the attempt would also stop the folder from being
        deleted.
        """
        if sys.platform == "linux":
            with suppress(FileNotFoundError, NotADirectoryError):
                trial = self._schedule(_Target(folder, inode=0, recursive=False, is_ancestor=False))
                self._observer.unschedule(trial)

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Pass on the paths of one of watchdog's events, unless they are of no interest."""
        for raw_path in (event.src_path, event.dest_path):
            name = os.fsdecode(raw_path)
            if not name or name.endswith(".tmp"):  # `dest_path` is empty except in a move
                continue
            # A lock file matters only when it is deleted, which shows that an engine has ended.
            if name.endswith(".lock") and event.event_type != events.EVENT_TYPE_DELETED:
                continue
            path = Path(name)
            # An ancestor is watched only to see the missing folder appear, so ignore its files.
            if path.parent in self._watched_ancestors and not event.is_directory:
                continue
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
    """Call `call` on another thread when the process with this id ends.

    This needs Linux 5.3 or later. On other systems `call` is never called.
    """

    def wait() -> None:
        if sys.platform == "linux":
            try:
                with os.fdopen(os.pidfd_open(pid), "rb") as process:
                    select.select([process], [], [])
            except ProcessLookupError:
                pass  # it has ended already
            except (OSError, AttributeError):
                return  # this kernel or this Python has no pidfd
            call()

    Thread(target=wait, daemon=True).start()


def config_folders() -> set[Path]:
    """Return the folder of the settings file, and that of its target if it is a link."""
    return {config_file().parent, config_file().resolve().parent}


def misses_appends(path: Path) -> bool:
    """Return whether a log under this path can grow with no file event.

    dsh keeps its log open, and macOS and Windows may say nothing of a write until it is closed.
    """
    return sys.platform != "linux" or is_remote(path)


def is_remote(path: Path) -> bool:
    """Return whether the path is on a network or WSL drive, where no change is announced."""
    path = path.resolve()
    if sys.platform == "win32":
        from ctypes import windll

        is_share = path.drive.startswith("\\\\")
        return is_share or windll.kernel32.GetDriveTypeW(path.anchor) == _DRIVE_REMOTE
    if sys.platform == "darwin":
        return path.is_relative_to("/Volumes")
    try:
        return on_remote_mount(path, os.fsdecode(Path("/proc/self/mounts").read_bytes()))
    except OSError:
        return False


def on_remote_mount(path: Path, mounts: str) -> bool:
    """Return whether a path is on a remote file system. `mounts` is /proc/self/mounts."""
    file_systems = {}
    for line in mounts.split("\n"):
        if line:
            _device, mount_point, file_system, *_options = line.split(" ")
            mount_point = mount_point.replace("\\040", " ")  # the file escapes spaces in octal
            file_systems[Path(mount_point)] = file_system
    for folder in (path, *path.parents):
        if folder in file_systems:
            return _REMOTE_FILE_SYSTEMS.fullmatch(file_systems[folder]) is not None
    return False


def _targets(folders: Sequence[Folder]) -> set[_Target]:
    """Return the watches that these folders need now, one for each path."""
    targets: dict[Path, _Target] = {}
    for folder, recursive in folders:
        for path in (folder, *folder.parents):
            try:
                if not path.is_dir():
                    continue
                inode = path.stat().st_ino
            except OSError:
                continue
            if path == folder:
                targets[path] = _Target(path, inode, recursive, is_ancestor=False)
            elif path not in targets:
                targets[path] = _Target(path, inode, recursive=False, is_ancestor=True)
            break
    return set(targets.values())
