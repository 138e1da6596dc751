"""What the journal says of the agent's words and calls, and what gives way first."""

import json
import re

import pytest

from ctxtray.rules.carry.inputs import RolloverOptions
from ctxtray.rules.masking import Masker
from ctxtray.settings import Settings
from tests.support.carry import Conversation, journal_lines, part, plan, roll_over

REFUSED = 'Error: the user rejected tool "write"'


def test_the_journal_tells_each_message_and_call_in_order(log):
    log.begin("Make the importer accept semicolons.")
    log.tool("read", {"file_path": "/project/src/parse.py"}, "…")
    log.tool("grep", {"pattern": "split_row"}, "…")
    log.tool("str_replace_editor", {"command": "view", "path": "src/cli.py"}, "…")
    log.assistant("The delimiter is hard-coded.", reasoning="A private thought")
    change = {"old_string": 'a\nsplit(",")', "new_string": "a\nsplit(delimiter)"}
    log.tool("edit", {"file_path": "src/parse.py", **change}, "ok")
    log.tool("bash", {"command": "cd /project && pytest -q"}, "2 failed\n[exit code: 1]")
    log.failed_tool("write", {"file_path": "/etc/importer.conf"}, REFUSED)
    log.tool("mcp__tracker__comment", {"issue": 7}, 'created "9912"')
    log.end("Semicolons work.")
    assert journal_lines(log.anchor())[:8] == [
        '<person seq="5">Make the importer accept semicolons.</person>',
        "- grep `split_row`; read src/parse.py, src/cli.py (seqs 7-11)",
        "The delimiter is hard-coded.",
        '- edited src/parse.py (seq 14): `split(",")` → `split(delimiter)`',
        '- ran `pytest -q` (seq 16): exit 1, "2 failed"',
        "- write /etc/importer.conf (seq 18): the person refused it",
        r'- mcp__tracker__comment {"issue":7} (seq 20): "created \"9912\""',
        "Semicolons work.",
    ]


def test_a_command_in_the_background_is_not_said_to_have_had_no_error(log):
    log.begin("Run the tests.")
    log.tool("bash", {"command": "pytest"}, "started background job bash-1")
    log.end("They are running.")
    assert "left running in the background" in journal_lines(log.anchor())[1]


def test_a_call_inside_run_code_has_its_own_line(log):
    log.begin("Go")
    step = log.assistant(calls=[("run_code", {"code": "await tools.mail({to: 'ops'})"})])
    sent = {"name": "mail", "arguments": {"to": "ops"}, "content": [{"text": "sent"}]}
    log.event("tool/ptc-dispatch", sent)
    log.result(f"c{step}-0", "done")
    assert journal_lines(log.anchor())[1:3] == [
        f'- mail {{"to":"ops"}} (seq {step}): "sent"',
        f"- ran code `await tools.mail({{to: 'ops'}})` (seq {step + 2}): \"done\"",
    ]


def test_a_call_that_never_got_a_result_is_not_forgotten(log):
    log.begin("Go")
    step = log.assistant(calls=[("bash", {"command": "git push"})])
    log.begin("Are you there?")
    journal = journal_lines(log.anchor())
    assert f"- ran `git push` (seq {step}): no result was recorded" in journal
    assert "this turn broke off" in journal[0]


@pytest.mark.parametrize(
    ("command", "only_looks"),
    [
        ("cd src && sed -n '1,9p' a.py | head -3", True),
        ('rg "a|rm > b" src 2>/dev/null', True),
        ("ls && rm -rf build", False),
        ("cat report.txt | mail ops", False),
        ("find . -name '*.pyc' -delete", False),
        ("cat > notes.txt", False),
        ('ls "$(make clean)"', False),
        ("sed -n -i 1p a.py", False),
    ],
)
def test_only_a_command_that_changes_nothing_joins_a_run_of_reads(log, command, only_looks):
    log.begin("Go")
    log.tool("bash", {"command": command}, "its output")
    assert ("its output" not in log.anchor()) == only_looks


def test_the_list_of_changed_files_has_those_of_the_tail_and_none_that_failed(log):
    log.begin("Mend it")
    log.tool("edit", {"file_path": "/project/kept.py"}, "ok")
    log.failed_tool("write", {"file_path": "denied.py"}, "no")
    log.event("tool/ptc-dispatch", {"name": "write", "arguments": {"file_path": "by_code.py"}})
    log.work()
    log.tool("apply_patch", {"input": "*** Update File: old.py\n*** Move to: new.py"}, "ok")
    state = part(plan(log).anchor, "state")
    assert state.endswith("Files changed, newest first: new.py, old.py, by_code.py, kept.py")


def test_a_long_folder_outside_the_project_is_named_once(log):
    log.begin("Go")
    for name in ("a.py", "b.py"):
        log.tool("write", {"file_path": f"/srv/checkouts/other-project/{name}"}, "ok")
    anchor = log.anchor()
    assert anchor.count("/srv/checkouts/other-project/") == 1
    assert "- wrote …/a.py" in anchor


def write_turns(log, count):
    for number in range(count):
        log.begin(f"Request {number}: please see to it, and tell me afterwards")
        log.tool("read", {"file_path": f"read-{number}.py"}, "row\n" * 300)
        log.assistant(f"Prose {number}. " + "It is as I thought. " * 5)
        log.tool("bash", {"command": f"make part-{number}"}, f"detail-{number}")
        log.tool("bash", {"command": f"git push origin effect-{number}"}, "ok")
        log.end(f"Closing {number}. " + "All is done. " * 5)
    log.work()


KINDS = ["detail-", "read-", "Prose ", "part-", "effect-", "Closing ", "Request "]


@pytest.mark.parametrize("tokens", [4500, 7000, 11_000, 13_000])
def test_the_oldest_turns_give_way_first_and_rung_by_rung(home, tokens):
    log = Conversation(home, window=1_000_000, title="Many turns")
    write_turns(log, 120)
    carry = plan(log, settings=Settings(max_carry_tokens=tokens))
    journal = part(carry.anchor, "journal")
    shown = [[int(n) for n in re.findall(rf"{kind}(\d+)", journal)] for kind in KINDS]
    counts = [len(numbers) for numbers in shown]
    assert counts == sorted(counts)
    assert counts[0] < 120
    assert counts[-1] == 120
    assert all(numbers == list(range(120 - len(numbers), 120)) for numbers in shown)
    assert carry.anchor_tokens + carry.tail_tokens <= tokens
    assert re.search(r"runs of reads: \d+ at seqs 7-\d+", journal)


def test_the_tail_gets_a_quarter_of_the_budget_however_long_the_journal(log):
    write_turns(log, 200)
    for _step in range(40):
        log.tool("read", {"file_path": "a.txt"}, "x" * 1000)
    carry = plan(log, settings=Settings(max_carry_tokens=12_000))
    assert 2600 < carry.tail_tokens <= 3000


def test_the_journal_does_not_decay_by_being_carried(home):
    cut_often, cut_once = (Conversation(home, name, title="Same") for name in ("often", "once"))
    for _window in range(4):
        for log in (cut_often, cut_once):
            write_turns(log, 3)
        roll_over(cut_often)
    journals = (part(log.anchor(), "journal") for log in (cut_often, cut_once))
    often, once = (re.sub(r"seqs?[ =\"\d-]+", "", journal) for journal in journals)
    assert often == once


def test_a_click_after_a_clean_start_does_not_bring_the_old_work_back(home):
    log = Conversation(home, window=1_000_000)
    write_turns(log, 300)
    roll_over(log, RolloverOptions(fresh=True))
    log.begin("A new topic")
    log.tool("read", {"file_path": "a.txt"}, "x" * 60_000)
    log.end()
    assert plan(log).anchor_tokens < 21_000


def fits(log, window):
    carry = plan(log)
    assert carry.after_tokens < window * 0.6
    return carry.anchor


def test_12000_steps_fit_and_the_newest_are_told(home):
    log = Conversation(home, window=1_000_000)
    log.turn("never push")
    for number in range(12_000):
        log.tool("bash", {"command": f"make part-{number} " + "flag " * 30}, "built " * 60)
    log.work()
    for window in (1_000_000, 8000):
        log.route(window=window, reserve=1000)
        anchor = fits(log, window)
        assert "never push" in anchor
        told = re.findall(r"^- ran `make part-(\d+)", anchor, re.MULTILINE)
        assert list(map(int, told)) == list(range(int(told[0]), int(told[-1]) + 1))
        assert int(told[-1]) > 11_500
        assert re.search(r"calls: [\d,]+ at seqs \d\d?-", anchor)


@pytest.mark.parametrize("window", [8000, 100_000])
@pytest.mark.parametrize("tool", ["read", "mcp__mail__send"])
def test_500_calls_in_one_step_and_a_result_of_20_mb_fit(home, window, tool):
    log = Conversation(home, window=window, reserve=1000)
    log.begin("never push")
    step = log.assistant(calls=[(tool, {"file_path": f"f{n}.py"}) for n in range(500)])
    for number in range(500):
        log.result(f"c{step}-{number}", "word " * 200)
    log.tool("bash", {"command": "make"}, "x" * 20_000_000)
    anchor = fits(log, window)
    assert "never push" in anchor
    assert "archived unread" in anchor


@pytest.mark.parametrize("arguments", ["not JSON {", "[1]", "", "[" * 100_000, '{"command": 5}'])
@pytest.mark.parametrize("tool", ["bash", "edit", "read", "ask_user_question", "unknown"])
def test_a_call_with_malformed_arguments_still_has_its_line(log, tool, arguments):
    log.begin("Go")
    block = {"type": "tool-call", "id": "c", "name": tool, "arguments": arguments}
    log.message("assistant/message", {"turn": 1, "step": 1, "message": {"content": [block]}})
    seq = log.result("c", "Error: invalid arguments", error=True)
    line = journal_lines(log.anchor())[1]
    assert line.startswith(f"- {tool} ")
    assert line.endswith(f'(seq {seq}): failed, "Error: invalid arguments"')


@pytest.mark.parametrize("lead", range(0, 700, 23))
def test_no_piece_of_a_secret_shows_wherever_a_line_is_cut(log, lead):
    secret = "sk-" + "Zq7Xv2Lm9Rt4Wb8Kc3Hd6Jf5Np1Gs0Ya" * 8
    filler = ("word " * 200)[:lead]
    text = f"{filler} password=Tr0ub4dorXyz9 {secret} Bluebird Launch {filler}"
    log.begin("Go")
    log.tool("bash", {"command": text}, text)
    log.tool("mcp__a__b", {"body": text}, text)
    log.tool("edit", {"file_path": "a", "old_string": text, "new_string": text + "!"}, "ok")
    log.tool("grep", {"pattern": text}, "")
    anchor = log.anchor(masker=lambda: Masker(["Bluebird Launch"]))
    assert re.findall("Tr0u|Xyz9|Zq7X|Gs0Y|Blueb|Launch", anchor) == []


def test_a_subagent_s_report_is_labelled_as_its_own(log):
    report = "March has two duplicates. " * 10 + "Both are refunds."
    log.begin("Check March")
    seq = log.tool("subagent", {"description": "Check", "prompt": json.dumps("Look")}, report)
    assert f'<prompt seq="{seq}" from="a subagent">{report}</prompt>' in log.anchor()


def test_a_long_run_of_lookups_with_a_refused_one_names_only_real_ones(log):
    log.begin("Go")
    log.tool("read", {"file_path": "first.py"}, "…")
    log.tool("read", {"file_path": "forbidden.py"}, "…")
    log.refuse("Content Exists Risk")
    roll_over(log)
    for number in range(38):
        log.tool("read", {"file_path": f"{number}.py"}, "…")
    log.tool("grep", {"pattern": "split_row"}, "…")
    log.end()
    line = journal_lines(log.anchor())[1]
    assert line.startswith("- read first.py, 0.py, ")
    assert "37.py; and 1 more" in line


def test_the_last_action_is_right_after_a_long_run_of_lookups(log):
    log.begin("Go")
    for number in range(45):
        log.tool("read", {"file_path": f"file_{number}.py"}, "…")
    log.work()  # reads ledger.csv
    assert "Last action: read ledger.csv (seq" in plan(log).anchor


def test_a_run_of_lookups_names_none_that_stays_in_the_window(log):
    log.begin("Go")
    for number in range(30):
        log.tool("read", {"file_path": f"file_{number}.py"}, "word " * 1500)
    carry = plan(log, settings=Settings(max_carry_tokens=30_000))
    archived_reads = sum(node.role == "tool" for node in carry.archived)
    assert 0 < archived_reads < 30
    assert part(carry.anchor, "journal").count("file_") == archived_reads
