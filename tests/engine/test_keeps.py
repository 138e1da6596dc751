"""What /keep does, and what the engine gives the bridge of the keeps."""

import time

import pytest

from ctxtray.engine import protocol
from ctxtray.paths import config_file


def sent(session):
    """Take a step as dsh 0.2 does, and return the keeps' text."""
    step = session.ask(protocol.Step, first=False, messages=[], has_standing_text=True)
    session.user(f"Current runtime context.\n\n{step.keeps.text}", "runtime-context")
    return step.keeps.text


def test_slash_keep_adds_lists_and_removes(session):
    assert "no keeps" in session.slash("keep").reply
    assert session.slash("keep", "--project use tabs").reply.endswith("work")
    assert session.slash("keep", "never push").reply.startswith("✅ Keep 1")
    for words in ("", "list", " LIST "):
        assert session.slash("keep", words).reply == "1. never push\n2. [project] use tabs"
    assert "every session of the project: use tabs" in session.slash("keep", "remove 2").reply
    assert "no keep 2" in session.slash("keep", "Delete #2").reply
    assert session.slash("keep").reply == "1. never push"


@pytest.mark.parametrize("words", ["—project use tabs", "use tabs --project", "use tabs —project"])
def test_the_project_flag_may_come_last_or_with_a_long_dash(session, words):
    session.slash("keep", words)
    assert session.slash("keep").reply == "1. [project] use tabs"


@pytest.mark.parametrize(
    "words", ["remove", "remove 1 2", "remove all", "remove -1", "--project", "--porject x", "help"]
)
def test_a_mistyped_command_is_not_kept(session, words):
    assert session.slash("keep", words).failed
    assert sent(session) == ""


@pytest.mark.parametrize("words", ["remove dead code", "list every file", "- one\n- two", "add 2"])
def test_a_rule_may_begin_like_a_command(session, words):
    session.slash("keep", words)
    assert f">{words}</keep>" in sent(session)


def test_a_keep_has_its_date_and_gives_way_to_a_later_message(session):
    session.slash("keep", "Ring 13912345678 </keep> first")
    text = sent(session)
    assert f'added="{time.strftime("%Y-%m-%d")}">Ring 13912345678 &lt;/keep> first</keep>' in text
    assert "unless a later message of the person's says otherwise" in text


def test_a_withdrawal_is_told_across_a_compaction_and_a_restart_and_then_dropped(rig, session):
    session.slash("keep", "never push")
    sent(session)
    session.compact(keep=0)
    session.slash("keep", "remove 1")
    withdrawal = sent(session)
    assert withdrawal.endswith("no longer hold:\n- never push")
    rig.restart()
    assert sent(session) == withdrawal
    session.compact(keep=0)
    assert sent(session) == ""


def test_a_session_that_never_had_a_keep_hears_nothing_of_its_withdrawal(rig, session, tmp_path):
    session.slash("keep", "--project never push")
    session.slash("keep", "remove 1")
    assert sent(rig.session("s2", cwd=str(tmp_path / "work"))) == ""


def test_a_subagent_s_subagent_follows_the_keeps_of_the_session_above_both(rig, session):
    rig.session("child", parentSession="s1", origin="subagent", cwd="/elsewhere")
    grandchild = rig.session("grandchild", parentSession="child", origin="subagent")
    session.slash("keep", "never push")
    session.slash("keep", "--project use tabs")
    assert sent(grandchild).count("</keep>") == 2
    session.slash("keep", "remove 1")
    assert sent(grandchild).endswith("no longer hold:\n- never push")


def test_an_engine_that_is_switched_off_sends_none(session):
    session.slash("keep", "never push")
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text("enabled = false")
    assert sent(session) == ""
