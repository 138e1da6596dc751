"""Whatever lands in the inbox either waits as the command that it spells, or gets a receipt."""

import json
import os
import random

from ctxtray.clock import now_ms
from ctxtray.commands import client
from ctxtray.commands.inbox import Inbox
from ctxtray.files import private_dir
from tests.support.fuzz import mutate_bytes, mutate_value
from tests.support.logs import LogWriter
from tests.support.platforms import linux_only


def test_a_fuzzed_command_waits_or_is_answered_and_never_both(home):
    LogWriter(home).fill_to(5000)
    sound = {
        "version": 1,
        "action": "rollover",
        "sessionId": "s1",
        "windowNo": 1,
        "createdAt": now_ms(),
    }
    chance = random.Random(5)
    outcomes = set()
    for number in range(600):
        data = json.dumps(sound if number % 2 else mutate_value(sound, chance)).encode()
        data = mutate_bytes(data, chance) if number % 2 else data
        path = private_dir(home.inbox) / f"{number}{chance.choice(['.json', '.taken'])}"
        path.write_bytes(data)
        client.answer_abandoned(home)
        waiting = client.waiting(home)
        receipt = Inbox(home).receipt(str(number))
        assert path.exists() == bool(waiting) == (receipt is None), data
        for command in waiting:
            spelled = json.loads(data)
            assert (command.session_id, command.window_no) == (
                spelled["sessionId"],
                spelled["windowNo"],
            )
            path.unlink()
        outcomes.add(receipt.status if receipt else "waiting")
    assert outcomes == {"waiting", "failed", "refused"}


@linux_only("named pipes, and file names that are not text")
def test_what_is_no_command_file_neither_hangs_the_inbox_nor_hides_a_command(home):
    inbox = private_dir(home.inbox)
    command = '{"sessionId": "s1", "windowNo": 1}'
    os.mkfifo(inbox / "pipe.json")
    (inbox / "folder.json").mkdir()
    (inbox / "loop.json").symlink_to("loop.json")
    for name in ("\udcff", "new\nline", "good"):
        (inbox / f"{name}.json").write_text(command)
    client.answer_abandoned(home)
    assert [found.id for found in client.waiting(home)] == ["good"]
    assert len(list(home.outbox.glob("*.rejected"))) == 2
