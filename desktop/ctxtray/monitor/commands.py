"""The monitor's copy of one home's waiting commands and latest receipts.

A command is a file in the inbox folder. Its receipt is *final* unless it only says "queued".
"""

from ctxtray.commands import client
from ctxtray.commands.inbox import EXPIRY_MS, Command, Inbox, Receipt
from ctxtray.paths import DshHome
from ctxtray.rules.toasts.pressure import TOAST_MS


class HomeCommands:
    """The commands that wait in a home's inbox, and the receipts since the tray started."""

    def __init__(self, home: DshHome) -> None:
        self.waiting: list[Command] = []
        self.receipts: dict[str | None, Receipt] = {}
        """Each session's last final receipt, by its id. A malformed command's is under None."""
        self._home = home
        self._inbox = Inbox(home)
        self._answered_ids = self._inbox.receipt_ids()
        """The ids of the commands whose receipts need not be read again."""

    def read(self) -> list[Command]:
        """Read the inbox and the new receipts. Return the commands that were not there before."""
        client.answer_abandoned(self._home)
        in_inbox = client.waiting(self._home)
        new_commands = [command for command in in_inbox if command not in self.waiting]
        self._read_receipts()
        self.waiting = [command for command in in_inbox if command.id not in self._answered_ids]
        return new_commands

    def session_ids_on_show(self, now: int) -> set[str | None]:
        """Return the ids of the sessions with a waiting command, or a receipt that still shows."""
        return {each.session_id for each in self.waiting + self._receipts_on_show(now)}

    def deadlines(self, now: int) -> list[int]:
        """Return the times at which a command will have expired, or a receipt stops showing."""
        expiries = [command.created_at + EXPIRY_MS + 1 for command in self.waiting]
        return expiries + [receipt.time + TOAST_MS for receipt in self._receipts_on_show(now)]

    def _receipts_on_show(self, now: int) -> list[Receipt]:
        receipts = [receipt for receipt in self.receipts.values() if receipt.session_id]
        # A receipt can be later than `now`, which is taken before the files are read.
        return [receipt for receipt in receipts if abs(now - receipt.time) < TOAST_MS]

    def _read_receipts(self) -> None:
        receipt_ids = self._inbox.receipt_ids()
        self._answered_ids &= receipt_ids  # forget the receipts that have been deleted
        new_receipts = map(self._inbox.receipt, receipt_ids - self._answered_ids)
        final = [receipt for receipt in new_receipts if receipt and receipt.status != "queued"]
        for receipt in sorted(final, key=lambda receipt: receipt.time):
            self._answered_ids.add(receipt.id)
            self.receipts[receipt.session_id] = receipt
