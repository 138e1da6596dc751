from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from ctxtray.ui.common.background import run_in_background


@pytest.fixture(autouse=True)
def figures_in_a_thread(monkeypatch):
    """Work the panel's figures out in a thread, since a process would double the tests' time.

    test_preview.py has the real worker process.
    """
    in_order = ThreadPoolExecutor(1)

    def ask(asker, job, done, failed):
        run_in_background(asker, in_order.submit(job).result, done, failed)

    monkeypatch.setattr(
        "ctxtray.ui.tray.panel_figures.Worker", lambda *_options: SimpleNamespace(ask=ask)
    )
    yield
    in_order.shutdown()
