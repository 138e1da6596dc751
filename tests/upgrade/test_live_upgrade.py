"""An upgrade while dsh runs a release's bridge and engine. The installed release wins."""

import json

import pytest

from ctxtray.commands.inbox import Inbox
from ctxtray.connection.presence import PROTOCOL
from tests.support.harness import Rig, new_session_id, wait_for
from tests.support.model import Reply
from tests.support.release import LAST_RELEASE, RELEASES, Installation

pytestmark = [pytest.mark.dsh, pytest.mark.parametrize("release", RELEASES)]


@pytest.fixture
def installed(release, tmp_path):
    made = Installation(tmp_path / "venv", release)
    made.ctxtray("connect")
    return made


@pytest.fixture
def rig(home, plain_dsh):
    with Rig(home, plain_dsh) as made:
        made.session_id = new_session_id()
        yield made


def read_twice(rig, session):
    read = rig.reads()
    rig.model.script(read, read, Reply("Read it twice."))
    assert session.say("Read the ledger") == "completed"


def test_a_running_web_reloads_the_bridge_at_the_first_command(rig, installed, release):
    (old_bridge,) = rig.home.bridges()
    dsh = rig.start("web")
    session = dsh.new()
    read_twice(rig, session)
    assert rig.engine().protocol < PROTOCOL
    if release == LAST_RELEASE:
        installed.ctxtray("keep add Never touch vendor/.")

    installed.upgrade()

    assert installed.ctxtray("rollover --fresh --focus ZEBRA-rows --wait 60")["windowNo"] == 2
    wait_for(lambda: not old_bridge.exists())
    read_twice(rig, session)
    assert "ZEBRA-rows" in rig.model.last
    if release == LAST_RELEASE:
        assert "Never touch vendor/." in rig.model.last
    wait_for(lambda: "[what to focus on]" in str(dsh.rpc("commands/list", agentId=session.id)))
    installed.ctxtray("trim")
    assert session.say("And on") == "completed"
    assert "[ctxtray trim " in rig.model.last
    wait_for(lambda: rig.engine().page_url == f"{dsh.origin}/")
    engine = rig.engine()
    assert (engine.protocol, engine.standing_down, rig.model.summaries) == (PROTOCOL, None, [])
    dsh.close()
    assert rig.resumes_plainly()


def test_a_dsh_that_cannot_reload_is_left_to_its_own_summary_until_it_restarts(rig, installed):
    dsh = rig.start("sdk")
    session = dsh.new()
    read_twice(rig, session)

    installed.upgrade()

    queued = installed.ctxtray("rollover --fresh --wait 0")
    assert (queued["status"], "Restart dsh" in queued["message"]) == ("queued", True)
    assert "updated while dsh was running" in json.dumps(installed.ctxtray("doctor"))
    rig.model.script(*[rig.reads(size=36_000) for _ in range(4)])
    assert session.say("Read on") == "completed"
    assert rig.events(kind="compaction/")
    assert "[ctxtray rollover]" not in rig.model.last
    assert rig.model.overflows == []
    dsh.close()
    inbox = Inbox(rig.home)
    assert [command.id for command in inbox.pending()] == [queued["id"]]

    dsh = rig.start("sdk")
    session = dsh.resume()
    read_twice(rig, session)
    assert wait_for(lambda: inbox.receipt(queued["id"]))
    assert installed.ctxtray("rollover --fresh --wait 60")["status"] == "done"
    dsh.close()
    assert rig.resumes_plainly()
