"""Keeping the old text of any CHECKPOINT.md that the agent replaces, whatever asked it to.

The working folder's file is read at every step, and any other before a call that names it. A file
is copied only once it has changed, so reading it leaves nothing behind in the person's repository.
"""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ctxtray.commands.handoff import FILE_NAME, OldCheckpoint, keep_copy, read_old
from ctxtray.files import utf8_path
from ctxtray.logs.calls import ToolCall
from ctxtray.rules.session.state import Session

_MOST_FOLDERS = 2000
_MOST_WORDS = 500
_WORD = re.compile(
    r"""
    "([^"\n]+)" | '([^'\n]+)'  # a quoted word, without its quotes
    | ([^\s;&|<>()=,"']+)      # or a bare one, up to a space or a shell's punctuation
    """,
    re.VERBOSE,
)
# In `cd docs && ls`, this finds the folder `docs`.
_CHANGE_OF_FOLDER = re.compile(r"\b(?:cd|pushd|Set-Location)\s+([^;&|\n]+)", re.IGNORECASE)


class CheckpointGuard:
    """Watches the checkpoints that one session's agent may replace, until the agent rests."""

    def __init__(self) -> None:
        self._watched: dict[Path, OldCheckpoint] = {}
        self._drafts: set[bytes] = set()
        """What the agent has written in this turn, which needs no copy."""
        self.agent_is_writing = False
        """A call in this step names a checkpoint. Any other change may be the person's own."""

    def watch(self, paths: Iterable[Path]) -> None:
        """Remember what these files hold now."""
        for path in paths:
            with suppress(OSError, ValueError):  # a word need not be a path
                old = read_old(path)
                if old:
                    self._watched.setdefault(path, old)

    def keep_replaced(self) -> None:
        """Copy the old text of each watched file that has changed or gone."""
        for path, old in list(self._watched.items()):
            new = read_old(path)
            if new and new.content == old.content:
                continue
            if old.content not in self._drafts and path.parent.is_dir():
                keep_copy(path, old)
            if new and self.agent_is_writing:
                self._drafts.add(new.content)
            del self._watched[path]

    def rest(self, *, jobs_run: bool) -> None:
        """End the turn. Unless a job may still write, the next change is the person's own."""
        self._drafts.clear()
        if not jobs_run:
            self._watched.clear()


def in_own_folders(session: Session) -> list[Path]:
    """Return the checkpoints of the folder in which the session works, and of its project."""
    return [utf8_path(folder) / FILE_NAME for folder in {session.cwd, session.project} if folder]


def within_reach(call: ToolCall, session: Session) -> Iterator[Path]:
    """Yield the places at which this call may write a checkpoint."""
    folder = utf8_path(session.cwd or "")
    yield folder / FILE_NAME
    words = call.paths or _words(_texts(call))
    if call.kind in ("command", "code") and FILE_NAME.upper() in call.body.upper():
        # A shell can be in any folder, and the log does not say in which.
        words += _words(_shell_folders(session))
        for below in _folders_under(folder):
            yield below / FILE_NAME
    for word in words:
        # A word may only look like a network path, and Windows would connect to that host.
        if word.startswith(("\\\\", "//")) and not call.paths:
            continue
        with suppress(ValueError, RuntimeError):  # it is no path
            path = folder / utf8_path(os.path.expandvars(word)).expanduser()
            yield path if path.name.upper() == FILE_NAME.upper() else path / FILE_NAME


def _texts(call: ToolCall) -> list[str]:
    return [value for value in call.arguments.values() if isinstance(value, str)]


def _words(texts: list[str]) -> list[str]:
    """Return the texts, and then the words in them."""
    words = ["".join(groups) for text in texts for groups in _WORD.findall(text)]
    return (texts + words)[:_MOST_WORDS]


def _shell_folders(session: Session) -> list[str]:
    """Return the folders to which the window's commands have moved a shell, newest first."""
    subjects = [node.subject for node in reversed(session.surface) if node.subject]
    return [folder for subject in subjects for folder in _CHANGE_OF_FOLDER.findall(subject.text)]


def _folders_under(root: Path) -> Iterator[Path]:
    """Yield the folders of a project, nearest first, without hidden ones and dependencies."""
    waiting = deque([root])
    for _count in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder = waiting.popleft()
        yield folder
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_own = not entry.name.startswith(".") and entry.name != "node_modules"
                if is_own and entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry.path))
