import pytest

from ctxtray.archive.readings import read_session
from ctxtray.engine.token_counter import counter_of
from ctxtray.rules.session.estimate import weigh_text
from tests.support.logs import LogWriter

CHINESE = "导入程序逐批读取发票" * 300


def likely(log):
    return read_session(log.log).likely_tokens


def test_chinese_is_priced_at_the_rate_that_the_session_has_shown(home):
    log = LogWriter(home)
    log.user("Read")
    for step in range(4):
        log.tool("read", {}, CHINESE, prompt=5000 + step * 6000)  # two tokens a character
    assert likely(log) == pytest.approx(5000 + 4 * 6000, rel=0.01)


def test_context_that_dsh_sends_again_counts_from_the_cut_on(home):
    log = LogWriter(home)
    skills = "A skill and its use. " * 400
    log.user("Read")
    log.user(skills, "skill-catalog")
    log.tool("read", {}, "row " * 9000, prompt=2150)
    log.assistant("Done.", prompt=11_200)
    log.compact()
    after_the_cut = likely(log)
    assert after_the_cut == pytest.approx(2150, rel=0.02)
    log.user(skills, "skill-catalog")
    assert likely(log) == pytest.approx(after_the_cut, abs=1)


def test_a_tokenizer_prices_a_long_text_from_a_bounded_sample():
    seen = []

    def encode(text):
        seen.append(len(text))
        return [0] * sum(weigh_text(text))

    text = ("plain words here " * 30 + CHINESE[:170]) * 3000
    assert counter_of(encode)(text) == pytest.approx(weigh_text(text), rel=0.1)
    assert max(seen) < len(text) / 50
