import pytest

from tests.support.engine import EngineRig


@pytest.fixture
def rig(home):
    made = EngineRig(home)
    yield made
    made.engine.close()


@pytest.fixture
def session(rig, tmp_path):
    """An idle session in `tmp_path / "work"` that has had one turn, and enough to archive."""
    (tmp_path / "work").mkdir()
    made = rig.session(cwd=str(tmp_path / "work"))
    made.start_turn()
    made.user("Read the ledger")
    made.tool("read", {"file_path": "ledger.txt"}, "a row of the ledger\n" * 3000, prompt=1000)
    made.assistant("Read it.", prompt=18_000)
    made.end_turn()
    return made
