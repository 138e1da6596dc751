"""Two ways to get real dsh: `shared`, which is already running, and `own`, to start one.

Starting dsh costs as much as ten short tests. So take `shared`, unless the test needs its own
configuration, or stops dsh or the engine.
"""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from ctxtray.connection.install import connect
from ctxtray.paths import config_file
from tests.support.browser import BROWSER_FIX_ROW, chromium
from tests.support.harness import FLAVOURS, Rig, new_session_id, wait_for
from tests.support.person import Person
from tests.support.scratch import use_scratch


def plugin_row(name, **config):
    path = Path(__file__).with_name("plugins") / f"{name}.mjs"
    return {"insert": [{"id": name, "name": str(path), "config": config}]}


class SharedRig(Rig):
    """A connected dsh that serves one test after another. Its model's window is 100,000 tokens.

    `trap` and `readings` are the files of the plugins `failing_append` and `meter_readings`.
    """

    def __init__(self, home, plain_dsh):
        super().__init__(home, plain_dsh)
        self.trap = self.work.with_name("trap")
        self.readings = self.work.with_name("readings")
        self.person = Person(self)

    def open(self, flavour):
        connect(self.home)
        rows = [
            plugin_row("failing_append", trap=str(self.trap)),
            plugin_row("meter_readings", readings=str(self.readings)),
        ]
        if flavour == "web":
            rows += [self.person.row, BROWSER_FIX_ROW]
        self.dsh = self.start(flavour, windows={"large": 400_000, "tiny": 16_384}, rows=rows)
        self._windows = dict(self.model.windows)

    def begin_test(self):
        self.session_id = new_session_id()
        self.created = []
        self.model.reset()
        self.model.windows = dict(self._windows)

    def end_test(self):
        """Resume the test's sessions in plain dsh, and take away its files and settings."""
        wait_for(lambda: all(self.session(name).turn is None for name in self.created))
        assert self.resumes_plainly(*self.created)
        for path in self.work.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        config_file().unlink(missing_ok=True)
        wait_for(lambda: all(engine.auto for engine in self.engines()))


@pytest.fixture(scope="session")
def shared_rigs(plain_dsh):
    """The running shared rigs, by flavour."""
    rigs = {}
    yield rigs
    for made in rigs.values():
        made.close()


@pytest.fixture
def shared(flavour, shared_rigs, plain_dsh, tmp_path_factory, monkeypatch, request):
    """A running dsh. Each session that the test creates is resumed in plain dsh afterwards."""
    if flavour not in shared_rigs:
        folder = tmp_path_factory.mktemp("shared")
        shared_rigs[flavour] = SharedRig(use_scratch(folder, monkeypatch), plain_dsh)
        shared_rigs[flavour].open(flavour)
    made = shared_rigs[flavour]
    use_scratch(made.home.root.parent, monkeypatch)
    made.begin_test()
    failures = request.session.testsfailed
    yield made

    # A failure may leave anything behind, so only a rig that ends cleanly is used again.
    del shared_rigs[flavour]
    with ExitStack() as cleanup:
        cleanup.callback(made.close)
        if request.session.testsfailed == failures:
            made.end_test()
            shared_rigs[flavour] = made
            cleanup.pop_all()


@pytest.fixture
def session(shared):
    """A new session of the shared dsh."""
    return shared.dsh.new()


@pytest.fixture
def rig(home):
    """As `own`, but a further dsh is started to resume its session, "s1", in place."""
    connect(home)
    with Rig(home) as made:
        yield made


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


@pytest.fixture(params=FLAVOURS)
def flavour(request):
    return request.param


@pytest.fixture
def plugin():
    """A function that returns the configuration row which loads one of `plugins/`."""
    return plugin_row
