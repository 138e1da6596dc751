"""An upgrade under a running dsh, from the first release's bridge and engine."""

import pytest

from ctxtray.connection.presence import PROTOCOL
from tests.support.harness import Rig, wait_for
from tests.support.model import Reply
from tests.support.release import ROOT, Installation, unpack_release

pytestmark = pytest.mark.dsh


def test_the_first_command_completes_it(home, tmp_path):
    installed = Installation(tmp_path / "venv")
    installed.install(unpack_release(tmp_path / "release"))
    installed.ctxtray("connect")
    (old_bridge,) = home.bridges()
    with Rig(home) as rig:
        dsh = rig.start("web")
        session, read = dsh.new(), rig.reads()
        rig.model.script(read, read, Reply("Read it twice."))
        assert session.say("Read the ledger") == "completed"
        assert [engine.protocol for engine in rig.engines()] == [1]

        installed.install(ROOT)
        assert installed.ctxtray("rollover --fresh --focus ZEBRA-rows --wait 60")["windowNo"] == 2
        wait_for(lambda: not old_bridge.exists())
        rig.model.script(read, read)
        assert session.say("Go on") == "completed"
        assert "ZEBRA-rows" in rig.model.last
        wait_for(lambda: "[what to focus on]" in str(dsh.rpc("commands/list", agentId=session.id)))
        installed.ctxtray("trim")
        assert session.say("And on") == "completed"
        assert "[ctxtray trim " in rig.model.last
        assert [engine.protocol for engine in rig.engines()] == [PROTOCOL]
        dsh.close()
        assert rig.resumes_plainly()
