"""A session's keeps: the person's standing instructions, which go into every new window."""

from pathlib import Path

from ctxtray.clock import now_ms
from ctxtray.errors import CtxtrayError
from ctxtray.files import locked, remove, write_atomic
from ctxtray.i18n import _
from ctxtray.logs.discovery import folder_name
from ctxtray.notes.notebook import mark_format, notes_root
from ctxtray.paths import DshHome
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings
from ctxtray.text import well_formed

MAX_KEEP_CHARACTERS = 1_000_000

_FORMAT = b"1\n"
_FILE_PATTERN = "[!.]*.txt"
_MOST_FILES = 1000


class Keeps:
    """Reads and writes one session's keeps.

    Each is a text file, named by the time at which it was added. A fork shows its parent's keeps
    until it has a folder of its own.
    """

    def __init__(self, home: DshHome, settings: Settings, session: Session) -> None:
        root = notes_root(home, settings) / "keeps"
        self.folder = root / folder_name(session.id)
        self._parent: Path | None = None
        if session.parent and session.inherited_until is not None:
            self._parent = root / folder_name(session.parent)
        self._forked_at = session.created_at

    def texts(self) -> list[str]:
        """Return the keeps, oldest first. A file that is empty or cannot be read is no keep."""
        return list(self._read().values())

    def add(self, text: str) -> None:
        """Add a keep after the others."""
        with locked(self.folder):
            self.inherit()
            newest = max((_added_at(path) for path in self._read()), default=0)
            added_at = max(now_ms(), newest + 1)  # last, even if the clock was set back
            self._store(f"{added_at}.txt", text)

    def replace(self, number: int, text: str) -> None:
        """Give the keep with this number, counted from 1, a new text."""
        with locked(self.folder):
            self._store(self._file(number).name, text)

    def remove(self, number: int) -> None:
        """Remove the keep with this number, counted from 1."""
        with locked(self.folder):
            remove(self._file(number))

    def inherit(self) -> None:
        """Give a fork its own copy of the keeps that its parent had when it was forked, once."""
        if self._parent and not self.folder.exists():
            for path, text in self._read().items():
                self._store(path.name, text)

    def _file(self, number: int) -> Path:
        self.inherit()
        files = list(self._read())
        if not 1 <= number <= len(files):
            message = _("There is no keep {number}. `ctxtray keep list` numbers them.")
            raise CtxtrayError(message.format(number=number))
        return files[number - 1]

    def _read(self) -> dict[Path, str]:
        if self._parent and not self.folder.exists():
            of_parent = self._parent.glob(_FILE_PATTERN)
            paths = [path for path in of_parent if _added_at(path) <= self._forked_at]
        else:
            paths = list(self.folder.glob(_FILE_PATTERN))
        texts = {path: _read_text(path) for path in sorted(paths)[:_MOST_FILES]}
        return {path: text for path, text in texts.items() if text}

    def _store(self, name: str, text: str) -> None:
        mark_format(self.folder.parent, _FORMAT)
        write_atomic(self.folder / name, f"{well_formed(text)}\n".encode())


def _added_at(path: Path) -> int:
    return int(path.stem) if path.stem.isdecimal() else 0


def _read_text(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_KEEP_CHARACTERS + 1).strip()
    except UnicodeError:
        return f"(This keep cannot be read: {well_formed(str(path))} must be saved as UTF-8.)"
    except OSError:
        return ""
