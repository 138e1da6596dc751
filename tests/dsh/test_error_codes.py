"""Our remedies, held against the error codes in the runtime's own source."""

import mmap
import re
from pathlib import Path

import deepseek_harness_runtime
import pytest

from ctxtray.rules.session.state import Session
from ctxtray.rules.wording.advice import advise

pytestmark = pytest.mark.dsh

# The first argument is a message, which may run over several lines.
THROWN = re.compile(rb'new LlmError\([\s\S]{1,600}?, "([A-Z_]+)"[,)]')
NAMED = re.compile(rb'_CODE = "([A-Z_]+)"')
ASSIGNED = re.compile(rb'\) code = "([A-Z_]+)";')

# Their remedy depends on the provider's words.
READ_FURTHER = "CONTEXT_WINDOW_EXCEEDED|INVALID_REQUEST"
# Faults in a plugin or in dsh's configuration, which only their own message can explain.
OF_THE_SETUP = (
    r"(DISCOVERY|DUPLICATE|INVALID_MODEL)_\w+|NO_(DISCOVERY|CREDENTIAL_STORE)"
    r"|INVALID_(ADAPTER|CATALOG|CONFIG|DIRECTORY|DISCOVERY|PREPARED_CALL|REPLAY_STATE)"
    r"|REGISTRATION_DISPOSED|REQUEST_EXTENSION|UNSTORABLE_PROVIDER_ID"
)
FAILS_NO_TURN = r"ABORTED|AUTO_REVIEW_DENIED|(PERSISTENT_\w+|SESSION_TITLE)_TIMEOUT"


def runtime_codes():
    runtime = Path(deepseek_harness_runtime.__file__).with_name("runtime")
    program = max(runtime.glob("deepseek-harness-*"), key=lambda path: path.stat().st_size)
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as source:
        return {
            code.decode() for form in (THROWN, NAMED, ASSIGNED) for code in form.findall(source)
        }


def remedy_for(code):
    session = Session("s1", 4, last_error="No.")
    session.work.error_code = code
    return advise(session, None, archivable=True).remedy


def test_each_code_that_a_person_can_meet_has_its_remedy():
    codes = runtime_codes()
    assert {"QUOTA", "AUTH", "MISSING_CREDENTIAL", "ACCOUNT_TOKEN_INVALID"} <= codes
    exempt = re.compile(f"{READ_FURTHER}|{OF_THE_SETUP}|{FAILS_NO_TURN}")
    without = {code for code in codes if remedy_for(code) == remedy_for("NEW")}
    assert {code for code in without if not exempt.fullmatch(code)} == set()
