"""`ctxtray demo` as a person meets it."""

from pathlib import Path

import psutil
import pytest

from ctxtray.commands.inbox import Inbox, new_command
from ctxtray.paths import DshHome
from tests.support.desktop import X11, stop
from tests.support.harness import has_ended, wait_for
from tests.support.logs import unpacked
from tests.support.programs import needs
from tests.support.tray import ICON_QUIET, ICON_RED, ICON_YELLOW, TOAST, round_button

pytestmark = [pytest.mark.desktop, pytest.mark.dsh, needs(*X11.PROGRAMS)]


def answers_in(log):
    """Return what follows the question in a continued session, whose anchor quotes old answers."""
    return unpacked(log.read_bytes()).partition(b"You are in a new session")[2]


def test_it_climbs_through_both_toasts_rolls_over_remembers_and_leaves_nothing(home, tmp_path):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    with X11(tmp_path) as desktop:
        desktop.start_bar()
        demo = desktop.start_tray("demo", TMPDIR=str(temporary))
        for colour in (ICON_YELLOW, ICON_RED):
            wait_for(lambda colour=colour: desktop.in_bar(colour) and desktop.window(TOAST), 150)
        children = psutil.Process(demo.pid).children(recursive=True)
        assert len(children) >= 2  # dsh and the engine

        desktop.click(
            *wait_for(
                lambda: round_button(desktop.screenshot(), desktop.window("^Context Tray demo$"))
            )
        )
        wait_for(lambda: desktop.in_bar(ICON_QUIET) and not desktop.window(TOAST))
        wait_for(lambda: desktop.window("Archive$"))
        (log,) = temporary.glob("ctxtray-demo-*/dsh/sessions/*/*/*.zstd")
        answers = (
            "reached me at once: **Give every amount",
            "still holds: **Give every amount",
            "into this window: **never edit a ledger file",
            "word for word: `INV-00042,2025-",
        )
        for answer in answers:
            wait_for(lambda answer=answer: answer.encode() in unpacked(log.read_bytes()))

        inbox = Inbox(DshHome(log.parents[3]))
        command = new_command("continue", "demo", 1)
        inbox.send(command)
        receipt = wait_for(lambda: inbox.receipt(command.id))
        new_log = log.parents[1] / receipt.new_session_id / log.name
        for answer in answers[1:]:
            wait_for(lambda answer=answer: answer.encode() in answers_in(new_log))
        wait_for(lambda: desktop.window("^Continued: .* Archive$"))
        assert stop(demo) == 0
    assert demo.output.read_text() == ""
    wait_for(lambda: all(map(has_ended, children)))
    assert list(temporary.glob("ctxtray-demo-*")) == []
    assert list(home.root.iterdir()) == []
    assert list((tmp_path / "ctxtray").iterdir()) == []
    assert not (Path.home() / ".dsh").exists()
