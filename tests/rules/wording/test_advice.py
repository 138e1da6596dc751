import pytest

from ctxtray.archive.readings import open_tracker, read_session
from ctxtray.errors import CtxtrayError
from ctxtray.rules.diagnosis.checkup import diagnose
from ctxtray.rules.status import status_of
from ctxtray.settings.file import load_settings
from ctxtray.ui.tray.model import apply_real_window
from tests.support.logs import LogWriter

LLAMA = "request (30412 tokens) exceeds the available context size (30000 tokens)"


@pytest.fixture
def log(home):
    made = LogWriter(home, window=1_000_000, reserve=256_000)
    made.route(window=1_000_000, reserve=256_000, model="qwen2.5-coder")
    made.fill_to(29_000, bulk=90_000)
    made.user("Go on " * 800)
    return made


def status(log):
    return status_of(read_session(log.log), load_settings())


@pytest.mark.parametrize(
    ("error", "action", "cause"),
    [
        (("Insufficient Balance", "QUOTA", 402), "retry", "run out of credit"),
        (("Authentication Fails", "AUTH", 401), "retry", "key"),
        (("Bad gateway", "SERVER", 502), "retry", "failed to answer"),
        (("No", "ACCOUNT_QUOTA", 402), "retry", "run out of credit"),
        (("No", "ACCOUNT_TOKEN_INVALID", 401), "retry", "no longer valid"),
        (("No", "ACCOUNT_SIGN_IN_REQUIRED", None), "retry", "not signed in"),
        (("No", "MISSING_CREDENTIAL", None), "retry", "no key"),
        (("No", "INVALID_CREDENTIAL", None), "retry", "malformed"),
        (("No", "CONTENT_REFUSED", None), "rollover", "content filter"),
        (("Payload Too Large", "INVALID_REQUEST", 413), "rollover", "too long"),
        (("Content Exists Risk", "INVALID_REQUEST", 400), "rollover", "content filter"),
        ((LLAMA, "CONTEXT_WINDOW_EXCEEDED", 400), "set-real-window", "30,000"),
    ],
)
def test_a_failed_turn_gets_its_cause_and_remedy_until_the_next_begins(log, error, action, cause):
    log.refuse(*error)
    found = status(log)
    assert (found.last_error, found.advice.action) == (error[0], action)
    assert cause in found.advice.cause
    prescription = diagnose(open_tracker(log.log).session, found, connected=True).prescription
    assert prescription.action == action
    assert error[0] in prescription.why
    log.event("turn/start", {"turn": 2})
    assert (status(log).last_error, status(log).advice) == (None, None)


def test_an_error_before_any_request_has_its_remedy_too(log):
    error = {"message": "no API key", "code": "MISSING_CREDENTIAL"}
    log.event("turn/end", {"turn": 1, "reason": {"kind": "error", "error": error}})
    assert status(log).advice.remedy.startswith("Add the key")


def test_one_click_saves_the_named_window_and_the_gauge_is_true(log):
    log.refuse(LLAMA)
    assert apply_real_window(status(log)).real_windows == {"acme/qwen2.5-coder": 30_000}
    found = status(log)
    assert (found.window, found.band, found.advice.action) == (30_000, "handoff", "rollover")
    assert found.usable_window > 20_000  # though maxTokens alone is larger than the window
    with pytest.raises(CtxtrayError, match="no smaller window"):
        apply_real_window(found)


def test_after_the_rollover_the_advice_is_to_send_again(log):
    log.refuse("Content Exists Risk")
    log.compact()
    assert (status(log).advice.action, status(log).advice.remedy) == ("retry", "Send again.")


def test_a_named_window_is_not_proposed_once_the_provider_has_taken_more(log):
    log.refuse(LLAMA)
    log.assistant("Ok.", prompt=31_000)
    assert diagnose(open_tracker(log.log).session, status(log), connected=True).real_windows == {}
