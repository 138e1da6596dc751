from ctxtray.archive.readings import read_session
from ctxtray.i18n import set_language
from ctxtray.rules.wording.rollover import account, sections
from tests.support.carry import Conversation, plan

RELEASED_ANCHOR = """[ctxtray rollover] Context window #2 opened.
Reason: manual
<person>
The person's own words.
[seq 4] never push
</person>
<ledger>
What you said and did earlier.
Files changed: a.py
</ledger>"""


def conversation(home):
    log = Conversation(home)
    log.turn("Mend <b>it</b>\nand say so", "Mended.")
    log.work()
    return log


def test_the_account_gives_the_cause_and_the_sizes_and_no_session_text(home):
    log = conversation(home)
    session = read_session(log.log)
    carry = plan(log)
    text = account(session, carry, "pressure", has_notes=False)
    assert text.startswith("**Context Tray opened window #2.** The last window was nearly full.")
    assert f"{session.likely_tokens:,} → about {carry.after_tokens:,} tokens" in text
    assert "your messages (1), the agent's (1)" in text
    assert "Mend" not in text
    set_language("zh")
    assert "窗口" in account(session, carry, "pressure", has_notes=False)


def test_the_journal_reads_with_speakers_in_place_of_tags(home):
    title, text = sections(plan(conversation(home)).anchor)[-1]
    assert title == "Journal"
    assert text.startswith("▎ You · seq 4\nMend <b>it</b>\nand say so\n\n▎ Assistant\nMended.\n")


def test_an_anchor_of_the_last_release_still_has_its_sections():
    found = sections(RELEASED_ANCHOR)
    assert [section.title for section in found] == ["", "Your words", "What was done"]
    assert found[1].text.endswith("[seq 4] never push")
