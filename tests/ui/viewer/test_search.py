from itertools import count

from tests.support.logs import LogWriter


def choose(box, text):
    box.setCurrentIndex(box.findText(text))
    assert box.currentText() == text


def test_scopes_and_filters(reader, home):
    old = LogWriter(home, "old", clock=count(1_700_000_000_000).__next__)
    elsewhere = ("old", old.tool("grep", {"pattern": "x"}, "窗口 elsewhere"))
    log = LogWriter(home, "new")
    asked = ("new", log.user("窗口 and 窗口 again"))
    log.assistant("Ok.")
    log.compact()
    thought = ("new", log.assistant(reasoning="想想窗口"))
    read = ("new", log.tool("read", {"path": "a"}, "窗口"))
    search = reader.open("new").search
    assert reader.find("窗") == [asked, thought, read, elsewhere]
    for box, text, expected in [
        (search.tool, "grep", [elsewhere]),
        (search.tool, "Any tool", [asked, thought, read, elsewhere]),
        (search.scope, "This session", [asked, thought, read]),
        (search.scope, "This window", [thought, read]),
        (search.role, "Assistant", [thought]),
        (search.role, "You", []),
    ]:
        choose(box, text)
        assert reader.hits() == expected, text
    assert search.status.text() == "No hits."


def test_next_and_previous_cross_sessions_and_wrap(reader, home):
    first = LogWriter(home, "old", clock=count(1_700_000_000_000).__next__).user("An old needle.")
    log = LogWriter(home, "new")
    log.user("Nothing.")
    in_arguments = log.assistant(calls=[("bash", {"command": "grep NEEDLE"})])
    reader.open("new").find("needle")
    for key, session_id, seq, text in [
        ("F3", "new", in_arguments, "NEEDLE"),
        ("F3", "old", first, "needle"),
        ("F3", "new", in_arguments, "NEEDLE"),
        ("Shift+F3", "old", first, "needle"),
    ]:
        reader.press(key)
        reader.is_at(seq)
        assert (reader.overview.status.session_id, reader.copied(reader.view.copy)) == (
            session_id,
            text,
        )
    reader.press("Esc")
    assert reader.window.tree.isVisible()


def test_a_bad_or_runaway_expression_gets_a_message_and_the_next_search_works(reader, log):
    seq = log.user("a" * 80 + "!")
    status = reader.open().search.status
    reader.press("Alt+R")
    assert reader.find("(a|aa") == []
    assert "not valid" in status.text()

    reader.type(")+$")
    reader.until(reader.search.stop.isVisible)
    reader.press("Esc")
    assert status.text().startswith("Stopped.")

    reader.press("Ctrl+F")
    reader.type("(a|aa)+$")
    reader.until(reader.search.stop.isVisible)
    log.user("Still alive.")
    reader.sees("Still alive.")
    assert reader.hits() == []
    assert "takes too long" in status.text()
    assert reader.find("a{3}!") == [("s1", seq)]


def test_ranked_hits_come_labelled_when_nothing_matches_exactly(reader, log):
    one_word = log.user("Only a counter.")
    all_words = log.assistant("The loop keeps a counter, by an earlier decision.")
    search = reader.open().search
    assert reader.find("decision counter loop") == [("s1", all_words), ("s1", one_word)]
    assert search.status.text().startswith("No exact hit. 2 messages ranked")
    reader.go_to_hit()
    assert reader.copied(reader.view.copy) == "loop"
    assert reader.find("a counter") == [("s1", one_word), ("s1", all_words)]
    assert search.status.text() == "2 hits."


def test_a_title_is_found_and_opens_its_session(reader, home, log):
    LogWriter(
        home, "other", title="Invoice importer", clock=count(1_700_000_000_000).__next__
    ).user("Hello.")
    reader.open("s1")
    for _scanned_then_indexed in range(2):
        assert reader.find("VOICE") == [("other", None)]
    reader.press("Return")
    reader.until(lambda: reader.overview and reader.overview.status.session_id == "other")
