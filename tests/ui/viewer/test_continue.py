"""Continuing from the viewer, and the links between the two sessions."""

import shutil

import pytest

from ctxtray.commands.inbox import Inbox, new_command, receipt_for
from ctxtray.connection.install import connect
from ctxtray.logs.dialect import opening_messages
from ctxtray.logs.events import Continues
from tests.support.logs import LogWriter


@pytest.fixture
def old(home):
    log = LogWriter(home, "old", title="Fix the importer", cwd=str(home.root))
    log.fill_to(9000)
    return log


def make_new(home, command):
    new = LogWriter(home, command.new_session_id, title="Continued: Fix the importer")
    link = Continues(command.session_id, command.created_at)
    new.message("user/message", opening_messages(link, "[ctxtray] The anchor.", "Continued")[4])
    return new


def test_a_session_is_continued_by_keyboard_and_the_two_are_linked(reader, home, old):
    connect(home)
    inbox = Inbox(home)
    link = reader.open().page.lineage.links[0]
    assert not link.isVisible()
    reader.press("Ctrl+N")
    reader.until(inbox.pending)
    (command,) = inbox.pending()
    new = make_new(home, command)
    inbox.answer(receipt_for(command, "done", "Continued in a new session."))
    reader.until(lambda: reader.window.snackbar.text() == "Continued in a new session.")
    reader.until(link.isVisible)

    for text, log in (("Later session →", new), ("← Earlier session", old)):
        assert link.text() == text
        link.setFocus()
        reader.press("Space")
        reader.until(lambda log=log: reader.overview and reader.overview.ref.log == log.log)


def test_the_link_to_a_deleted_session_says_so(reader, home, old):
    new = make_new(home, new_command("continue", old.id, 1))
    shutil.rmtree(old.path.parent)
    link = reader.open(new.id).page.lineage.links[0]
    assert (link.text(), link.isEnabled()) == ("← Earlier session", False)
    assert "deleted" in link.toolTip()
