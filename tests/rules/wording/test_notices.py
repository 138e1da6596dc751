"""The words with which the model is asked for its notes."""

import pytest

from ctxtray.rules.wording.notices import NOTES_REQUEST_TOKENS, ask_for_notes


@pytest.mark.parametrize(
    ("budget", "max_tokens", "length"),
    [
        (2000, None, "100 to 300 words"),
        (25_000, 4000, "500 to 1,500 words"),
        (120_000, 256_000, "1,100 to 3,300 words"),
        (120_000, 2048, "300 to 800 words"),
        (2000, 64, "50 to 100 words"),
    ],
)
def test_the_length_fits_the_window_and_one_answer(budget, max_tokens, length):
    assert length in ask_for_notes("after your next step", budget, max_tokens)


def test_the_policy_allows_for_the_size_of_the_request():
    text = ask_for_notes("in about 100,000 tokens", 120_000, None)
    assert NOTES_REQUEST_TOKENS / 2 < len(text) / 3 < NOTES_REQUEST_TOKENS


def test_an_agent_that_was_woken_for_its_notes_is_not_sent_back_to_work():
    assert ask_for_notes("soon", 25_000, None).endswith("Then go on with the work.")
    assert ask_for_notes("soon", 25_000, None, working=False).endswith("Then end your turn.")


def test_a_clean_start_does_not_promise_to_keep_the_conversation():
    assert "keeps what you and the person said" in ask_for_notes("soon", 2000, None)
    assert "keeps what you" not in ask_for_notes("soon", 2000, None, fresh=True)
