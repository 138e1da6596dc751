"""The slash commands."""

import errno
import os

import pytest

from ctxtray.engine import protocol


def full_disk(*_arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_the_commands_that_take_words_declare_it(rig):
    takes_words = {command["name"] for command in rig.wake().offer.commands if "input" in command}
    assert {"smart-compact", "handoff"} <= takes_words
    assert not {"pressure", "diagnose"} & takes_words


def test_smart_compact_answers_for_a_click_that_was_waiting(rig, session):
    receipt = session.send()
    answer = session.slash("smart-compact")
    assert (answer.reply, answer.failed) == (str(receipt()), False)
    assert rig.inbox.pending() == []


def test_a_focus_past_the_limit_is_refused(rig, session):
    answer = session.slash("smart-compact", "x" * 2001)
    assert answer.failed
    assert "limit is 2,000" in answer.reply
    assert rig.inbox.pending() == []


def test_a_full_disk_is_named_with_the_file(rig, session, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        answer = session.slash("smart-compact", command_id="mine")
    assert answer.failed
    assert answer.reply == f"❌ {rig.home.inbox / 'mine.json'}: No space left on device"


def test_a_rollover_is_not_called_failed_if_the_disk_fills_after_it(session, monkeypatch):
    typed = {"name": "smart-compact", "input": "", "command_id": "mine"}
    cut = session.ask(protocol.SlashCommand, **typed).cut
    session.append_cut(cut)
    outcome = protocol.CutOutcome(cut.id, cut.trigger)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full_disk)
        answer = session.ask(protocol.SlashCommand, outcome=outcome, **typed)
    assert (answer.reply, answer.failed) == ("✅ Window #2 opened.", False)


def test_words_after_handoff_go_to_the_agent_and_write_nothing(rig, session):
    assert "/handoff resume" in session.slash("handoff", " resume").followup["content"][0]["text"]
    assert rig.inbox.pending() == []


@pytest.mark.parametrize("words", ["--preview", " --fresh the docs", "—notes-first"])
def test_an_option_of_the_command_line_is_not_taken_for_a_focus(session, words):
    answer = session.slash("rollover", words)
    assert answer.failed
    assert "ctxtray rollover" in answer.reply


def test_handoff_in_a_blank_session_asks_the_agent_nothing(rig):
    answer = rig.session("blank").slash("handoff")
    assert (answer.failed, answer.followup) == (True, None)
    assert "/handoff resume" in answer.reply


def test_choosing_a_model_before_the_first_turn_is_no_switch(rig):
    blank = rig.session("blank")
    blank.event("model/selection", {"provider": "acme", "model": "m2"})
    assert "switched" not in blank.slash("diagnose").reply
