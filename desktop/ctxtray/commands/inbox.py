"""The commands for the engine, their receipts, and the files in which both are exchanged.

A command is a JSON file such as this:

  {"action": "rollover", "sessionId": "session-…", "windowNo": 1}

It waits as `inbox/<id>.json`. A process takes it by renaming it to `<id>.taken`, after which it
cannot be cancelled. That process then writes a receipt to `outbox/<id>.json`, and deletes the taken
file. A taken command that is still there after a crash is run again, unless the log shows that it
has run.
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

Action = Literal["rollover", "notes-then-rollover", "handoff", "trim", "continue"]
Outcome = Literal["done", "queued", "refused", "failed"]

ROLLOVER_ACTIONS: tuple[Action, ...] = ("rollover", "notes-then-rollover")

EXPIRY_MS = 60 * 60 * 1000
MAX_TRIM_SEQS = 1000

_MAX_BYTES = 64 << 10
_RECEIPT_KEPT_MS = 7 * 24 * 60 * 60 * 1000
_STATUS_ICONS = {"done": "✅", "queued": "⏳", "refused": "❌", "failed": "❌"}


class BaseCommand(
    Struct,
    rename="camel",
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="action",
):
    """What every command holds.

    Defaults are not written, so that an engine of an older release can read a plain command.
    """

    version: Literal[1]
    id: str = ""
    """The file's name without its suffix. An id inside the file is ignored."""
    session_id: Annotated[str, Meta(min_length=1)]
    window_no: Annotated[int, Meta(ge=1)]
    """The window that the sender saw. A rollover or trim is refused if it is no longer current."""
    created_at: int = 0
    """By default, when the file was written."""

    @property
    def action(self) -> Action:
        """The action's name in the command's JSON."""
        return cast(Action, self.__struct_config__.tag)

    def repeats(self, other: "BaseCommand") -> bool:
        """Return whether both ask for the same thing, as a double click does."""
        return replace(self, id=other.id, created_at=other.created_at) == other

    def expired(self, now: int) -> bool:
        # A clock that was set back must not keep it forever.
        return abs(now - self.created_at) > EXPIRY_MS


class RolloverCommand(BaseCommand, tag="rollover"):
    """End the session's current context window, and open a fresh one."""

    fresh: bool = False
    """Carry as little as possible, for a change of topic."""
    focus: Annotated[str, Meta(max_length=MAX_FOCUS_LENGTH)] = ""
    """The user's words for the agent, which are put into the new window's first message."""

    @property
    def compaction_id(self) -> str:
        """The id by which the log shows that the command ran."""
        # dsh calls a rollover a compaction, and records this id with it.
        # A script may use a file name again, so the window's number makes the id unique.
        return f"{self.id}-w{self.window_no}"


class NotesFirstCommand(RolloverCommand, tag="notes-then-rollover"):
    """Have the agent write its notes, and then roll over."""


class HandOffCommand(BaseCommand, tag="handoff"):
    """Have the agent write CHECKPOINT.md."""


class TrimCommand(BaseCommand, tag="trim"):
    """Replace tool results of the live window with one line each."""

    seqs: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=MAX_TRIM_SEQS)] = ()
    """The results to trim. If empty, those that are outdated when the command runs."""

    def __post_init__(self) -> None:
        self.seqs = tuple(sorted(set(self.seqs)))

    @property
    def mark(self) -> str:
        """A code that each trimmed result carries, so that the log shows that the command ran."""
        # It is short, since the model reads it in each of those results.
        checksum = crc32(f"{self.id}-{self.created_at}".encode())
        return f"{checksum:08x}"


class ContinueCommand(BaseCommand, tag="continue", kw_only=True):
    """Make a new session that goes on from this one, which is only read."""

    window_no: Annotated[int, Meta(ge=1)] = 1
    """It is ignored, since the whole session is continued."""
    focus: Annotated[str, Meta(max_length=MAX_FOCUS_LENGTH)] = ""
    """The user's words for the agent, which are put into the new session's first message."""

    @property
    def new_session_id(self) -> str:
        """The id of the session to make, which is the same for every engine that tries."""
        import uuid  # it is slow to import, and few commands need it

        name = f"{self.id}-{self.created_at}-{self.session_id}"
        return f"session-{uuid.uuid5(uuid.NAMESPACE_OID, name)}"


Command = RolloverCommand | NotesFirstCommand | HandOffCommand | TrimCommand | ContinueCommand


class Receipt(Struct, rename="camel", kw_only=True):
    """The outcome of a command. The fields after `time` are set only for the actions they suit."""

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
    """Whether the agent's notes were up to date at the rollover."""
    path: str | None = None
    """The CHECKPOINT.md that a hand-off wrote."""
    new_session_id: str | None = None
    """The session that `continue` made."""

    @property
    def ok(self) -> bool:
        """Whether the command has run, or still may."""
        return self.status in ("done", "queued")

    @property
    def rolled_over(self) -> bool:
        return self.status == "done" and self.action in ROLLOVER_ACTIONS

    def __str__(self) -> str:
        return f"{_STATUS_ICONS[self.status]} {self.message}"


def new_command(action: Action, session_id: str, window_no: int, **options: Any) -> Command:
    """Return a validated command with a new id.

    `options` are the action's own fields. Those that are empty or false are left out.
    """
    now = now_ms()
    fields = {
        "action": action,
        "id": f"{now}-{os.urandom(6).hex()}",
        "sessionId": session_id,
        "windowNo": window_no,
        "createdAt": now,
    }
    fields |= {name: value for name, value in options.items() if value}
    try:
        return _parse(fields)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "")
        raise CtxtrayError(_("The command is not valid: {cause}.").format(cause=cause)) from None


def _parse(fields: dict[str, Any]) -> Command:
    """Convert JSON fields to a command. Raise msgspec.ValidationError if they are not valid."""
    defaults = {"version": 1, "action": "rollover"}
    return cast(Command, msgspec.convert(defaults | fields, Command))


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
        self._inbox = home.inbox
        self._outbox = home.outbox

    def send(self, command: Command) -> None:
        write_json(self._inbox / f"{command.id}.json", command)

    def submit(self, command: Command) -> Command:
        """Send a command unless the same one waits already, and return the one that waits.

        A rollover replaces a waiting one with other options, since only one of the two could run.
        """
        for earlier in self.pending():
            if earlier.expired(command.created_at):
                continue
            if earlier.id == command.id or command.repeats(earlier):
                return earlier
            replaces_earlier = (
                isinstance(command, RolloverCommand)
                and command.action == earlier.action
                and command.session_id == earlier.session_id
                and command.window_no == earlier.window_no
            )
            if replaces_earlier:
                withdrawn = self.withdraw(earlier.id)
                if withdrawn:
                    message = _("Not run: a later command took its place.")
                    self.answer(receipt_for(earlier, "refused", message))
        self.send(command)
        return command

    def pending(self) -> list[Command]:
        """Return the waiting and the taken commands, oldest first."""
        commands = {}
        for path in self._command_files():
            with suppress(OSError, ValueError):
                try:
                    commands[path.stem] = _read_command(path)
                except FileNotFoundError:  # an engine may have taken it since it was listed
                    commands[path.stem] = _read_command(path.with_suffix(".taken"))
        return sorted(commands.values(), key=lambda command: (command.created_at, command.id))

    def reject_malformed(self) -> None:
        """Answer the files that hold no valid command, and move them to the outbox."""
        for path in self._command_files():
            with suppress(OSError):
                try:
                    _read_command(path)
                except ValueError as error:
                    self._reject(path, str(error).replace("`", ""))

    def take(self, command: Command) -> bool:
        """Mark a command as taken, so that it cannot be cancelled. Return False if it is gone.

        Taking a command that is taken already succeeds.
        """
        taken = self._inbox / f"{command.id}.taken"
        with suppress(FileNotFoundError):
            rename(taken.with_suffix(".json"), taken)
        return taken.exists()

    def withdraw(self, command_id: str) -> bool:
        """Remove a waiting command. Return False if it has been taken or is gone."""
        try:
            remove(self._inbox / f"{command_id}.json")
        except FileNotFoundError:
            return False
        return True

    def answer(self, receipt: Receipt) -> None:
        """Write a command's receipt, and delete its taken file."""
        try:
            write_json(self._outbox / f"{receipt.id}.json", receipt, durable=False)
        finally:  # on a full disk, a lost receipt is better than a command that is tried forever
            remove(self._inbox / f"{receipt.id}.taken", missing_ok=True)

    def receipt(self, command_id: str) -> Receipt | None:
        return read_json(self._outbox / f"{command_id}.json", Receipt)

    def receipt_ids(self) -> set[str]:
        names = _file_names(self._outbox)
        return {name.removesuffix(".json") for name in names if name.endswith(".json")}

    def prune_receipts(self) -> None:
        for path in self._outbox.glob("*.json"):
            with suppress(OSError):
                written_at = path.stat().st_mtime_ns // 1_000_000
                if now_ms() - written_at > _RECEIPT_KEPT_MS:
                    path.unlink()

    def _command_files(self) -> list[Path]:
        return [
            self._inbox / name
            for name in _file_names(self._inbox)
            if name.endswith((".json", ".taken")) and not name.startswith(".")
        ]

    def _reject(self, path: Path, cause: str) -> None:
        """Move a malformed command file to the outbox, and write a receipt that gives the cause."""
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


def _file_names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 - no need for a Path for each of a week's receipts
    except OSError:
        return []


def _read_command(path: Path) -> Command:
    """Read a command. Raise ValueError if it is malformed, and OSError if there is no such file."""
    info = path.stat()
    if not stat.S_ISREG(info.st_mode):
        raise OSError(f"{path} is not a file")
    if info.st_size > _MAX_BYTES:
        raise ValueError(_("it is larger than 64 KiB"))
    text = read_bytes(path).decode("utf-8-sig")
    try:
        command = _parse(msgspec.json.decode(text, type=dict[str, Any]))
    except RecursionError as error:
        raise ValueError(error) from None
    if not path.stem.isprintable():
        raise ValueError(_("its name is not plain text"))
    written_at = info.st_mtime_ns // 1_000_000
    return replace(command, id=path.stem, created_at=command.created_at or written_at)
