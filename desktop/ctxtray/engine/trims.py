"""Carrying out a trim command."""

from ctxtray.commands.inbox import Inbox, Receipt, TrimCommand, receipt_for
from ctxtray.commands.receipts import already_done, refused
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, Step, Stub, TrimOrder
from ctxtray.i18n import _
from ctxtray.rules.policy import trim

_FIRST_PROTOCOL = 2


def handle(context: HookContext, inbox: Inbox, command: TrimCommand) -> Directive | Receipt | None:
    session, hook = context.session, context.hook
    error = hook.trim_errors.get(command.mark)
    if receipt := already_done(command, session):
        receipt.remaining_tokens = context.status.remaining_tokens
        if error:
            receipt.message += "\n⚠️ " + _("The rest could not be trimmed: {cause}").format(
                cause=error
            )
        return receipt
    if error:
        return receipt_for(
            command,
            "failed",
            _("The trim failed: {cause}\nThe session is as it was.").format(cause=error),
        )
    if receipt := refused(command, session, loaded=True):
        return receipt
    if hook.protocol < _FIRST_PROTOCOL:
        return receipt_for(
            command, "refused", _("Context Tray was updated while dsh was running. Restart dsh.")
        )
    # dsh accepts a trim outside an open turn too, and can then never open the session again.
    in_turn = isinstance(hook, Step) and session.turn is not None and hook.turn == session.turn
    if not in_turn or session.compacting or not inbox.take(command):
        return None
    stubs = [
        Stub(node.seq, trim.stub(command.mark, node)) for node in trim.choose(session, command.seqs)
    ]
    return Directive(trim=TrimOrder(command.mark, session.next_seq, session.version, stubs))
