"""What keeps the engine from going round in circles, and from acting where it should not."""

import json

from ctxtray.archive.readings import read_session
from ctxtray.connection.presence import PROTOCOL
from ctxtray.engine import protocol
from ctxtray.settings.file import save_settings


def silent_turn(session):
    """Returns the engine's answer when the turn has ended."""
    session.start_turn()
    session.assistant(reasoning="Let me think about this at length")
    session.end_turn("max-tokens")
    return session.idle(turn_ended=True)


def test_silent_turns_are_continued_twice_and_again_after_the_person_writes(rig, session):
    assert [bool(silent_turn(session).followup) for _turn in range(3)] == [True, True, False]
    assert rig.incidents() == ["recovery-gave-up"]
    session.user("Try once more")
    assert silent_turn(session).followup


def test_a_silent_turn_in_a_window_more_than_half_full_gets_a_new_one(session):
    session.tool("read", {"file_path": "big.txt"}, "a row of the ledger\n" * 9000)
    session.assistant("Read it.", prompt=65_000)
    assert silent_turn(session).followup
    assert "Reason: max-tokens" in session.anchor


def test_rollovers_stop_when_windows_follow_each_other_with_no_progress(rig, session):
    session.start_turn()
    session.user("Loop")
    for _step in range(5):
        session.tool("bulk", {"size": 600_000}, "row " * 150_000)
        directive = session.step()
    assert (read_session(session.log).window_no, directive.handled) == (4, False)
    assert rig.incidents() == ["standing-down"]


def test_a_line_with_no_room_leaves_the_session_to_dsh(rig, session):
    save_settings({"thresholdRatio": 0.05, "fallbackBufferTokens": 0})
    session.route(window=20_000, reserve=4000)
    session.start_turn()
    assert not session.step().handled
    assert read_session(session.log).window_no == 1
    assert rig.incidents() == ["standing-down"]


def test_beside_a_rival_in_the_profile_the_engine_only_watches(rig, session):
    rig.engine.answer(protocol.Hello(protocol=PROTOCOL, profile="sdk"))
    manifest = rig.home.profiles / "sdk" / "package.json"
    manifest.parent.mkdir(parents=True)
    manifest.write_text(json.dumps({"dependencies": {"dsh-smart-compact": "1"}}))
    receipt = session.send()
    assert rig.wake().offer.tools == []
    session.idle()
    assert "dsh-smart-compact" in receipt().message
