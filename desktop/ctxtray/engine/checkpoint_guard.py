"""Backing up a CHECKPOINT.md before its old text is lost to the agent's tools.

CHECKPOINT.md is the hand-off file that an agent writes for its successor. We read the one in the
working folder into memory at every step, and any other before a tool call that names it. At the
next hook we compare, and save the old text only if the file has changed. So a call that merely
reads it leaves no copy in the user's repository.
"""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ctxtray.commands.handoff import FILE_NAME, CheckpointContents, read_checkpoint, save_backup
from ctxtray.files import utf8_path
from ctxtray.logs.calls import ToolCall
from ctxtray.rules.session.state import Session

_MAX_FOLDERS = 2000
_MAX_WORDS = 500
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
    """Remembers the checkpoints that one session's agent may overwrite, until its turn ends."""

    def __init__(self) -> None:
        self._watched: dict[Path, CheckpointContents] = {}
        self._written_by_agent: set[bytes] = set()
        """What the agent has written in this turn, which needs no copy."""
        self.agent_is_writing = False
        """Whether a call in this step names a checkpoint. If not, a change may be the user's."""

    def watch(self, paths: Iterable[Path]) -> None:
        """Remember what these files hold now."""
        for path in paths:
            with suppress(OSError, ValueError):  # a word need not be a path
                old = read_checkpoint(path)
                if old:
                    self._watched.setdefault(path, old)

    def back_up_changed(self) -> None:
        """Save a copy of the old text of each watched file that has been changed or deleted."""
        for path, old in list(self._watched.items()):
            new = read_checkpoint(path)
            if new and new.content == old.content:
                continue
            if old.content not in self._written_by_agent and path.parent.is_dir():
                save_backup(path, old)
            if new and self.agent_is_writing:
                self._written_by_agent.add(new.content)
            del self._watched[path]

    def end_turn(self, *, has_running_jobs: bool) -> None:
        """Stop watching, unless a background job may still write. Later changes are the user's."""
        self._written_by_agent.clear()
        if not has_running_jobs:
            self._watched.clear()


def usual_checkpoints(session: Session) -> list[Path]:
    """Return the checkpoints of the folder in which the session works, and of its project."""
    return [utf8_path(folder) / FILE_NAME for folder in {session.cwd, session.project} if folder]


def possible_checkpoints(call: ToolCall, session: Session) -> Iterator[Path]:
    """Yield every path at which this tool call might write a CHECKPOINT.md.

    It guesses generously, since a wrong guess only costs a look at a file that is not there.
    """
    folder = utf8_path(session.cwd or "")
    yield folder / FILE_NAME
    texts = [value for value in call.arguments.values() if isinstance(value, str)]
    candidates = call.paths or _texts_and_words(texts)  # each may name the file or its folder
    if call.kind in ("command", "code") and FILE_NAME.upper() in call.body.upper():
        # A shell can be in any folder, and the log does not say in which.
        candidates += _texts_and_words(_shell_folders(session))
        for below in _folders_under(folder):
            yield below / FILE_NAME
    for candidate in candidates:
        # A word may only look like a network path, and Windows would connect to that host.
        if candidate.startswith(("\\\\", "//")) and not call.paths:
            continue
        with suppress(ValueError, RuntimeError):  # it is no path
            path = folder / utf8_path(os.path.expandvars(candidate)).expanduser()
            yield path if path.name.upper() == FILE_NAME.upper() else path / FILE_NAME


def _texts_and_words(texts: list[str]) -> list[str]:
    """Return each text whole and then its words: `cat "a b"` also gives `cat` and `a b`."""
    words = ["".join(groups) for text in texts for groups in _WORD.findall(text)]
    return (texts + words)[:_MAX_WORDS]


def _shell_folders(session: Session) -> list[str]:
    """Return the target of each `cd` in the commands of the current window, newest first."""
    # A tool result's subject is the file or the command that it is about.
    subjects = [node.subject for node in reversed(session.surface) if node.subject]
    return [folder for subject in subjects for folder in _CHANGE_OF_FOLDER.findall(subject.text)]


def _folders_under(root: Path) -> Iterator[Path]:
    """Yield the folders of a project, nearest first, without hidden ones and dependencies."""
    waiting = deque([root])
    for _count in range(_MAX_FOLDERS):
        if not waiting:
            return
        folder = waiting.popleft()
        yield folder
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_project_folder = not entry.name.startswith(".") and entry.name != "node_modules"
                if is_project_folder and entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry.path))
