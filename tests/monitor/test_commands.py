from ctxtray.commands.inbox import Inbox, new_command, receipt_for
from ctxtray.monitor.commands import HomeCommands


def test_a_receipt_that_is_written_during_an_update_keeps_its_session_on_show(home):
    commands = HomeCommands(home)
    receipt = receipt_for(new_command("continue", "s1", 1), "done", "Continued.")
    Inbox(home).answer(receipt)
    commands.read()
    assert commands.session_ids_on_show(now=receipt.time - 5) == {"s1"}
    assert commands.session_ids_on_show(now=receipt.time + 61_000) == set()
