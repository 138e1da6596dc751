import pytest

from ctxtray.archive.readings import read_session
from ctxtray.rules.diagnosis.checkup import diagnose
from ctxtray.rules.status import EngineView, status_of
from ctxtray.settings import Settings
from tests.support.logs import LogWriter


@pytest.fixture
def writer(home):
    """dsh summarises it at 678,464 tokens."""
    return LogWriter(home, window=1_000_000, reserve=256_000)


def check(writer, connected=False, **settings):
    session = read_session(writer.log, with_subjects=True)
    return diagnose(session, status_of(session, Settings(**settings)), connected=connected)


def kinds(diagnosis):
    return {finding.kind for finding in diagnosis.findings}


def refuse(writer, message):
    finish = {"chunk": {"reason": {"kind": "error", "failure": {"message": message}}}}
    writer.event("assistant/attempt", {"turn": 1, "step": 99, "stream": [finish]})


@pytest.mark.parametrize(
    ("prompt", "connected", "action"),
    [
        (100_000, True, "continue"),
        (670_000, True, "rollover"),
        (670_000, False, "compact"),
        (960_000, False, "handoff"),
    ],
)
def test_one_prescription_with_its_number(prompt, connected, action, writer):
    writer.fill_to(prompt)
    diagnosis = check(writer, connected)
    assert diagnosis.prescription.action == action
    assert f"{prompt // 1000}," in diagnosis.prescription.why
    assert (diagnosis.summary_possible, diagnosis.summary_due) == (
        prompt < 950_000,
        prompt > 678_464,
    )


@pytest.mark.parametrize("prompt", [650_000, 730_000])
def test_nothing_is_urged_while_the_engine_will_roll_over(prompt, writer):
    writer.fill_to(prompt)
    session = read_session(writer.log, with_subjects=True)
    diagnosis = diagnose(session, status_of(session, Settings(), EngineView(True)), connected=True)
    assert diagnosis.prescription.action == "continue"
    assert "Rolls over by itself" in diagnosis.prescription.why


@pytest.mark.parametrize(("prompt", "told"), [(60_000, False), (670_000, True)])
def test_that_a_summary_can_work_is_told_only_when_one_is_near(prompt, told, writer):
    writer.fill_to(prompt)
    assert ("summary-possible" in kinds(check(writer))) == told


def test_after_a_model_switch_a_turn_comes_before_compact(writer):
    writer.fill_to(670_000)
    writer.event("model/selection", {})
    assert check(writer).prescription.action == "run-a-turn"


def test_a_refusal_that_names_its_limit_proposes_a_real_window(writer):
    writer.fill_to(140_000)
    refuse(writer, "This model's maximum context length is 131,072 tokens.")
    assert check(writer).real_windows == {"acme/m1": 131_072}
    assert check(writer).prescription.action == "set-real-window"
    mended = check(writer, True, real_windows={"acme/m1": 131_072})
    assert (mended.real_windows, mended.prescription.action) == ({}, "rollover")
    assert "inflated-window" in kinds(mended)
    writer.route(window=1_000_000, reserve=0, model="larger")
    assert check(writer).real_windows == {}


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("context window exceeded", "context-overflow"),
        ("stream idle timeout after 300000ms", "idle-timeout"),
        ("summary is not smaller than the shadowed content", "summary-not-smaller"),
    ],
)
def test_a_failed_summary_gets_its_remedy_and_is_not_advised_again(error, kind, writer):
    writer.fill_to(670_000)
    writer.event("compaction/start", {"compactionId": "k"})
    writer.event("compaction/end", {"compactionId": "k", "error": error})
    assert kind in kinds(check(writer))
    assert check(writer).prescription.action == "handoff"


def test_the_heaviest_items_and_a_low_cache_rate(writer):
    for step in range(8):
        writer.fill_to(1000 * step + 1000, bulk=100)
    heavy = writer.tool("read", {}, "x" * 40_000)
    diagnosis = check(writer)
    assert (diagnosis.heaviest[0].seq, diagnosis.heaviest[0].label) == (heavy, "read")
    assert "low-cache-rate" in kinds(diagnosis)


def reread(writer, times):
    for _time in range(times):
        writer.tool("read", {"file_path": "/project/src/core.py"}, "x = 1\n" * 7000)


def test_results_are_grouped_by_file_and_command_with_what_a_trim_would_free(writer):
    reread(writer, 7)
    for _time in range(2):
        writer.tool("bash", {"command": "pytest -q"}, "F" * 4000)
    writer.tool("read", {"file_path": "tests/core.py"}, "y = 2\n" * 500)
    writer.assistant("Ok.", prompt=90_000)
    diagnosis = check(writer, connected=True)
    assert [(g.name, len(g.seqs), g.tokens, g.outdated_tokens) for g in diagnosis.groups[:3]] == [
        ("7 reads of src/core.py", 7, 7 * 10_508, 6 * 10_508),
        ("2 runs of pytest -q", 2, 2 * 1008, 1008),
        ("read · tests/core.py", 1, 758, 0),
    ]
    assert (diagnosis.band, diagnosis.prescription.action, diagnosis.trim_tokens) == (
        "quiet",
        "trim",
        64_056,
    )
    assert "6 older reads of src/core.py" in diagnosis.prescription.why
    assert check(writer, connected=False).prescription.action == "continue"


def test_a_little_that_is_outdated_is_offered_and_not_prescribed(writer, ctxtray):
    reread(writer, 2)
    writer.assistant("Ok.", prompt=25_000)
    assert check(writer, connected=True).prescription.action == "continue"
    text = ctxtray("diagnose").output
    assert "2 reads of src/core.py" in text
    assert "A trim would free 10,508 tokens, at the cost of one cache miss" in text
    assert (
        f"add up to {check(writer).breakdown.total:,}. "
        "The gauge's 25,009 is the provider's own count" in text
    )


def test_a_filtered_request_names_what_is_new(writer):
    reread(writer, 3)
    seq = writer.tool(
        "read", {"file_path": "news.txt"}, "A word that the filter dislikes. " * 20, prompt=40_000
    )
    writer.refuse("Content Exists Risk")
    prescription = check(writer, connected=True).prescription
    assert prescription.action == "rollover"
    assert f"read · news.txt (seq {seq})" in prescription.why
    assert "core.py" not in prescription.why
