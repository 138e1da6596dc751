import pytest
from PySide6.QtCore import Qt

from tests.support.logs import LogWriter


@pytest.mark.parametrize("opened", ["s1", "s2"])
def test_a_session_that_is_renamed_has_its_new_title_in_the_sidebar(reader, home, log, opened):
    LogWriter(home, "s2", title="Another")
    tree = reader.open(opened).window.tree

    def lists(title):
        return tree.findItems(title, Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)

    reader.until(lambda: lists("Fix the importer") and lists("Another"))
    log.event("session/title", {"title": "Ship the exporter"})
    reader.until(lambda: lists("Ship the exporter"))
    assert not lists("Fix the importer")
