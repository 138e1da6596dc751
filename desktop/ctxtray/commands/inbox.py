"""Commands for the engine, and their receipts.

A command waits as `inbox/<id>.json`. Whoever renames it to `<id>.taken` owes it a receipt in `outbox/<id>.json`,
and then deletes it. A taken command that is still there after a crash is checked against the log and run again.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, cast
from zlib import crc32

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ctxtray.clock import now_ms
from ctxtray.errors import CtxtrayError
from ctxtray.files import read_bytes, read_json, remove, rename, write_json
from ctxtray.i18n import _
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import MAX_FOCUS_LENGTH

Action = Literal["rollover", "notes-then-rollover", "handoff", "trim"]
Outcome = Literal["done", "queued", "refused", "failed"]

ROLLOVER_ACTIONS: tuple[Action, ...] = ("rollover", "notes-then-rollover")

EXPIRY_MS = 60 * 60 * 1000
MAX_TRIM_SEQS = 1000

_MAX_BYTES = 64 << 10
_RECEIPT_KEPT_MS = 7 * 24 * 60 * 60 * 1000
_MARKS = {"done": "✅", "queued": "⏳", "refused": "❌", "failed": "❌"}


class BaseCommand(
    Struct,
    rename="camel",
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="action",
):
    """What every command holds. Defaults are not written, so an engine of an older release reads a plain command."""

    version: Literal[1]
    id: str = ""
    """The file's name decides."""
    session_id: Annotated[str, Meta(min_length=1)]
    window_no: Annotated[int, Meta(ge=1)]
    created_at: int = 0
    """By default, when the file was written."""

    @property
    def action(self) -> Action:
        return cast(Action, self.__struct_config__.tag)

    def repeats(self, other: "BaseCommand") -> bool:
        """Whether both ask for the same thing, as a double click does."""
        return replace(self, id=other.id, created_at=other.created_at) == other

    def expired(self, now: int) -> bool:
        return (
            abs(now - self.created_at) > EXPIRY_MS
        )  # a clock that was set back must not keep it forever


class RolloverCommand(BaseCommand, tag="rollover"):
    """Close the live window and open a fresh one."""

    fresh: bool = False
    """Carry as little as possible, for a change of topic."""
    focus: Annotated[str, Meta(max_length=MAX_FOCUS_LENGTH)] = ""
    """The person's words for this one anchor."""

    @property
    def compaction_id(self) -> str:
        """How the log shows that it ran. A file name may be used again, but not for the same window."""
        return f"{self.id}-w{self.window_no}"


class NotesFirstCommand(RolloverCommand, tag="notes-then-rollover"):
    """Have the agent write its notes, and then roll over."""


class HandOffCommand(BaseCommand, tag="handoff"):
    """Have the agent write CHECKPOINT.md."""


class TrimCommand(BaseCommand, tag="trim"):
    """Replace tool results of the live window with one line each."""

    seqs: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=MAX_TRIM_SEQS)] = ()
    """With none, those that are outdated when it runs."""

    def __post_init__(self) -> None:
        self.seqs = tuple(sorted(set(self.seqs)))

    @property
    def mark(self) -> str:
        """How the log shows that it ran. It is short, since the model reads it in every stub."""
        return f"{crc32(f'{self.id}-{self.created_at}'.encode()):08x}"


Command = RolloverCommand | NotesFirstCommand | HandOffCommand | TrimCommand


class Receipt(Struct, rename="camel", kw_only=True):
    """What became of a command."""

    version: int = 1
    id: str
    action: Action | None
    session_id: str | None
    status: Outcome
    message: str
    """A short first line, then any details."""
    time: int
    window_no: int | None = None
    archived_events: int | None = None
    archived_tokens: int | None = None
    remaining_tokens: int | None = None
    fresh_notes: bool | None = None
    path: str | None = None
    """The checkpoint of a hand-off."""

    @property
    def ok(self) -> bool:
        return self.status in ("done", "queued")

    @property
    def rolled_over(self) -> bool:
        return self.status == "done" and self.action in ROLLOVER_ACTIONS

    def __str__(self) -> str:
        return f"{_MARKS[self.status]} {self.message}"


def new_command(action: Action, session_id: str, window_no: int, **options: Any) -> Command:
    """`options` are the action's own fields. Those that are empty or false are left out."""
    now = now_ms()
    fields = {
        "id": f"{now}-{os.urandom(6).hex()}",
        "sessionId": session_id,
        "windowNo": window_no,
        "createdAt": now,
    }
    try:
        return _parse(
            {
                "action": action,
                **fields,
                **{name: value for name, value in options.items() if value},
            }
        )
    except msgspec.ValidationError as error:
        raise CtxtrayError(
            _("The command is not valid: {cause}.").format(cause=str(error).replace("`", ""))
        ) from None


def _parse(fields: dict[str, Any]) -> Command:
    return cast(Command, msgspec.convert({"version": 1, "action": "rollover", **fields}, Command))


def receipt_for(command: Command, status: Outcome, message: str) -> Receipt:
    return Receipt(
        id=command.id,
        action=command.action,
        session_id=command.session_id,
        status=status,
        message=message,
        time=now_ms(),
    )


class Inbox:
    """The command files and the receipt files of one home."""

    def __init__(self, home: DshHome) -> None:
        self._inbox, self._outbox = home.inbox, home.outbox

    def send(self, command: Command) -> None:
        write_json(self._inbox / f"{command.id}.json", command)

    def submit(self, command: Command) -> Command:
        """Send a command unless the same one waits already, and return the one that stands for it.

        A rollover replaces a waiting one with other options, since only one of the two could run.
        """
        for earlier in self.pending():
            if earlier.expired(command.created_at):
                continue
            if earlier.id == command.id or command.repeats(earlier):
                return earlier
            same = all(
                getattr(earlier, name) == getattr(command, name)
                for name in ("action", "session_id", "window_no")
            )
            if same and isinstance(command, RolloverCommand) and self.withdraw(earlier.id):
                self.answer(
                    receipt_for(earlier, "refused", _("Not run: a later command took its place."))
                )
        self.send(command)
        return command

    def pending(self) -> list[Command]:
        """Waiting and taken commands, oldest first."""
        commands = {}
        for path in self._files():
            with suppress(OSError, ValueError):
                commands[path.stem] = _load(path)
        return sorted(commands.values(), key=lambda command: (command.created_at, command.id))

    def reject_malformed(self) -> None:
        """Answer the files that spell no command, and move them to the outbox."""
        for path in self._files():
            with suppress(OSError):
                try:
                    _load(path)
                except ValueError as error:
                    self._reject(path, str(error).replace("`", ""))

    def take(self, command: Command) -> bool:
        """For the session's owner. False if the command was cancelled or answered meanwhile."""
        taken = self._inbox / f"{command.id}.taken"
        with suppress(FileNotFoundError):
            rename(taken.with_suffix(".json"), taken)
        return taken.exists()

    def withdraw(self, command_id: str) -> bool:
        """For anyone else. False if the owner has taken it."""
        try:
            remove(self._inbox / f"{command_id}.json")
        except FileNotFoundError:
            return False
        return True

    def answer(self, receipt: Receipt) -> None:
        try:
            write_json(self._outbox / f"{receipt.id}.json", receipt, durable=False)
        finally:  # on a full disk, a lost receipt is better than a command that is tried forever
            remove(self._inbox / f"{receipt.id}.taken", missing_ok=True)

    def receipt(self, command_id: str) -> Receipt | None:
        return read_json(self._outbox / f"{command_id}.json", Receipt)

    def receipt_ids(self) -> set[str]:
        try:
            names = os.listdir(self._outbox)  # noqa: PTH208 - no need for a Path for each of a week's receipts
        except OSError:
            return set()
        return {name.removesuffix(".json") for name in names if name.endswith(".json")}

    def prune_receipts(self) -> None:
        for path in self._outbox.glob("*.json"):
            with suppress(OSError):
                if now_ms() - path.stat().st_mtime_ns // 1_000_000 > _RECEIPT_KEPT_MS:
                    path.unlink()

    def _files(self) -> list[Path]:
        try:
            names = os.listdir(self._inbox)  # noqa: PTH208 - runs before every step
        except OSError:
            return []
        return [
            self._inbox / name
            for name in names
            if name.endswith((".json", ".taken")) and name[0] != "."
        ]

    def _reject(self, path: Path, cause: str) -> None:
        name = path.stem if path.stem.isprintable() else os.urandom(6).hex()
        kept = self._outbox / f"{name}.rejected"
        message = _(
            "The command file is malformed: {cause}.\n"
            'It is kept as {name}. Write UTF-8 JSON such as {{"sessionId": "…", "windowNo": 1}} '
            "under another name, then rename it to end in .json."
        ).format(cause=cause, name=kept.name)
        receipt = Receipt(
            id=name, action=None, session_id=None, status="failed", message=message, time=now_ms()
        )
        write_json(kept.with_suffix(".json"), receipt, durable=False)
        rename(path, kept)


def _load(path: Path) -> Command:
    """Raises ValueError for a malformed file, and OSError for what is no file or is gone."""
    found = path.stat()
    if not stat.S_ISREG(found.st_mode):
        raise OSError(f"{path} is not a file")
    if found.st_size > _MAX_BYTES:
        raise ValueError(_("it is larger than 64 KiB"))
    try:
        command = _parse(
            msgspec.json.decode(read_bytes(path).decode("utf-8-sig"), type=dict[str, Any])
        )
    except RecursionError as error:
        raise ValueError(error) from None
    if not path.stem.isprintable():
        raise ValueError(_("its name is not plain text"))
    return replace(
        command, id=path.stem, created_at=command.created_at or found.st_mtime_ns // 1_000_000
    )
