"""The user's commands for keeps: list, add, change and remove.

The command line, the viewer and dsh's /keep command all use `KeepEditor`. It adds validation and
confirmation messages to the storage in `notes.keeps`.
"""

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.notes.keeps import MAX_KEEP_CHARACTERS, Keeps
from ctxtray.paths import DshHome
from ctxtray.rules.carry.keeps import Keep, KeepScope, keep_lines
from ctxtray.rules.carry.room import room_for, token_counter
from ctxtray.rules.policy.lines import lines_for
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings
from ctxtray.text import one_line, well_formed

_QUOTED_LENGTH = 60


class KeepEditor:
    """Edits the keeps of one session, which are numbered from 1.

    `add`, `replace` and `remove` return a confirmation for the user, or raise CtxtrayError.
    """

    def __init__(self, home: DshHome, settings: Settings, session: Session) -> None:
        self._settings = settings
        self._session = session
        self._keeps = Keeps(home, settings, session)

    @classmethod
    def of(cls, ref: SessionRef, settings: Settings) -> "KeepEditor":
        """Return the editor for a session on disk."""
        return cls(ref.home, settings, read_session(ref.log))

    def all(self) -> list[Keep]:
        """Return the keeps: the session's, oldest first, and then the project's."""
        return self._keeps.all()

    def numbered(self) -> str:
        """Return the keeps as a numbered list for the person."""
        lines = []
        for number, keep in enumerate(self.all(), 1):
            label = _("[project]") + " " if keep.scope == "project" else ""
            indented = keep.text.replace("\n", "\n   ")
            lines.append(f"{number}. {label}{indented}")
        return "\n".join(lines)

    def number_of(self, text: str, scope: KeepScope) -> int | None:
        """Return the number of the keep that has this text and scope, if there is one."""
        for number, keep in enumerate(self.all(), 1):
            if keep.text == text and keep.scope == scope:
                return number
        return None

    def add(self, text: str, scope: KeepScope = "session") -> str:
        """Add a keep, unless one with the same text already applies.

        Adding the text of a session keep with the scope "project" moves that keep to the project.
        """
        text = _normalise(text)
        if self.number_of(text, "project"):
            return self._confirmation(text, "project")
        number = self.number_of(text, "session")
        if number:
            return self.replace(number, text, scope)
        self._check_fit(self.all(), text)
        self._keeps.add(text, scope)
        return self._confirmation(text, scope)

    def replace(self, number: int, text: str, scope: KeepScope) -> str:
        """Give the keep with this number a new text or scope."""
        text = _normalise(text)
        others = self.all()
        old = others.pop(number - 1)
        if text != old.text:
            self._check_fit(others, text)
        if scope == old.scope:
            self._keeps.replace(number, text)
            return self._confirmation(text, scope)

        # Add before removing, so that a failure in between loses nothing.
        if not self.number_of(text, scope):
            self._keeps.add(text, scope)
        self._keeps.remove(self.all().index(old) + 1)
        return self._confirmation(text, scope)

    def remove(self, number: int) -> str:
        """Remove the keep with this number. Later keeps are renumbered."""
        keep = self._keeps.remove(number)
        if keep.scope == "project":
            message = _("Keep {number} is withdrawn from every session of the project: {text}")
        else:
            message = _("Keep {number} is withdrawn: {text}")
        return message.format(number=number, text=one_line(keep.text, _QUOTED_LENGTH))

    def _confirmation(self, text: str, scope: KeepScope) -> str:
        if scope == "project":
            message = _(
                "Keep {number} is saved. From the next request on, it holds in every session "
                "that begins in {folder}"
            )
        else:
            message = _("Keep {number} is saved. It holds from this session's next request on.")
        return message.format(number=self.number_of(text, scope), folder=self._keeps.project)

    def _check_fit(self, others: list[Keep], text: str) -> None:
        """Raise CtxtrayError if the text is empty, or does not fit in a window with `others`."""
        if not text:
            raise CtxtrayError(_("A keep needs some text, such as: never push to main."))
        session = self._session
        lines = lines_for(session, self._settings, host=None)
        available = room_for(session, self._settings, lines).max_tokens_for_new_keeps
        needed = token_counter(session)("\n".join(keep_lines([*others, Keep(text)])))
        if needed > available or len(text) > MAX_KEEP_CHARACTERS:
            message = _(
                "Not kept: the keeps would take about {needed:,} tokens, and a new window of this "
                "session has room for {most:,}. Shorten this one, or remove another."
            )
            raise CtxtrayError(message.format(needed=needed, most=available))


def _normalise(text: str) -> str:
    """Return the text as it will be read back from its file."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return well_formed(text).strip().lstrip("\ufeff").strip()
