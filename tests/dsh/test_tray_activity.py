"""The tray's icon and toasts, following what real `dsh web` writes."""

from contextlib import suppress

import psutil
import pytest

from tests.support.person import WAITS, Person
from tests.support.running_tray import bench, offscreen

__all__ = ["bench"]

pytestmark = [pytest.mark.dsh, offscreen]

TITLES = {"approval": "Needs approval", "question": "Has a question", "plan": "Plan to review"}


def test_each_state_is_shown_and_each_toast_comes_once_and_goes(own, bench):
    person = Person(own)
    dsh = own.start("web", rows=[person.row])
    session = dsh.new()
    tray = bench.start()
    told = {}
    tray.model.changed.connect(
        lambda: told.update({toast: toast.toast.title for toast in bench.toasts()})
    )

    def shows(activity, titles, *, waiting=False, trouble=False):
        def seen():
            view = bench.model.session_to_show()
            look = tray.icon.look
            return view and (view.status.activity, bench.titles(), look.waiting, look.trouble)

        bench.until(lambda: seen() == (activity, titles, waiting, trouble))

    for kind in WAITS:
        person.cause_wait(session, kind)
        shows("waiting", [TITLES[kind]], waiting=True)
        person.answer()
        shows("done", [])

    person.cause_failure(session)
    shows("failed", ["Failed"], trouble=True)
    assert bench.says("Insufficient Balance")

    person.cause_wait(session, "question")
    shows("waiting", ["Has a question"], waiting=True)
    engine = psutil.Process(own.engine().pid)
    engine.suspend()  # so that it dies with dsh, and changes no file
    dsh.kill()
    with suppress(psutil.NoSuchProcess):  # Windows ends dsh's children with it
        engine.kill()
    shows("stopped", [])
    assert list(told.values()) == [*TITLES.values(), "Failed", "Has a question"]
