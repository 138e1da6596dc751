import json

import pytest

from ctxtray.logs.calls import Outcome, changed_files, read_call, read_outcome

MOVE = "*** Begin Patch\n*** Update File: old.py\n*** Move to: new.py\n*** End Patch"


def call(name, /, **arguments):
    return read_call(name, json.dumps(arguments))


@pytest.mark.parametrize(
    ("made", "kind", "changed"),
    [
        (call("read", file_path="a.py"), "read", []),
        (call("str_replace_editor", command="view", path="a.py"), "read", []),
        (call("str_replace_editor", command="create", path="a.py"), "write", ["a.py"]),
        (call("str_replace_editor", command="insert", path="a.py"), "edit", ["a.py"]),
        (call("apply_patch", input=MOVE), "patch", ["old.py", "new.py"]),
        (call("grep", pattern="x", path="src"), "search", []),
        (call("mcp__files__write", path="a.py"), "other", []),
        (read_call("write", '{"file_path": "cut sho'), "write", []),
        (read_call("edit", "[" * 100_000), "edit", []),
    ],
)
def test_a_call_says_what_it_does_and_which_files_it_changed(made, kind, changed):
    assert made.kind == kind
    assert changed_files(made, Outcome("ok", "")) == changed
    assert changed_files(made, Outcome("failed", "")) == []


@pytest.mark.parametrize(
    ("report", "changed"),
    [
        ("Completed:\nA a.py\nD b.py\nNot executed:\n- operation 3 (add c.py)", ["a.py", "b.py"]),
        ("Failed:\n- operation 1 (update a.py, patch line 2): stale\nM quoted.py", []),
        ("Failed:\n  destination new.py was written; source old.py remains", ["new.py"]),
    ],
)
def test_a_patch_that_stopped_halfway_failed_and_changed_only_what_it_says(report, changed):
    made = call("apply_patch", input=MOVE)
    result = f"Patch stopped after 2 of 3 operations.\n{report}"
    outcome = read_outcome(made, result, is_error=False)
    assert (outcome.status, outcome.cause) == ("failed", "stopped after 2 of 3 operations")
    assert changed_files(made, outcome) == changed


@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [
        ("", "ok", ""),
        ("[exit code: 2]", "failed", "exit 2"),
        ("[timed out after 60000ms]", "failed", "timed out after 60000ms"),
        ("[killed by signal: SIGKILL]", "failed", "killed by signal: SIGKILL"),
        ("[Command finished with exit code 0]", "ok", ""),
        ("[Command finished with exit code 7]", "failed", "exit 7"),
        ("[Command timed out or OOM]\nThe shell was reset.", "failed", "timed out or OOM"),
        ("[shell exited: code 2]\nThe shell was reset.", "failed", "exit 2"),
        ("[shell killed by signal: SIGHUP]", "failed", "shell killed by signal: SIGHUP"),
    ],
)
def test_a_command_ends_as_its_marker_says_in_every_preset(ending, status, cause):
    outcome = read_outcome(call("bash", command="make"), f"built\n{ending}", is_error=False)
    assert outcome == Outcome(status, "built\n", cause)


@pytest.mark.parametrize(
    "result",
    [
        "started background job bash-1",
        "collected 90 items\n[still running after 60000ms; moved to background job bash-1]\n"
        "The command keeps running in the background. You will be notified when it finishes; "
        "read newer output with job_output, stop it with job_kill.",
    ],
)
def test_a_command_in_the_background_has_neither_passed_nor_failed(result):
    outcome = read_outcome(call("bash", command="pytest"), result, is_error=False)
    assert outcome == Outcome("ok", result, "left running in the background")


def test_a_marker_in_a_file_is_no_failure():
    assert read_outcome(call("read"), "[exit code: 2]", is_error=False).status == "ok"


@pytest.mark.parametrize(
    ("result", "is_error", "status"),
    [
        ('Error: the user rejected tool "deploy"', True, "refused"),
        ('Error: the user rejected escalating this command to "full-access"', True, "refused"),
        ('Error: approval for tool "deploy" was cancelled', True, "failed"),
        ('the user rejected tool "deploy"', False, "ok"),
    ],
)
def test_only_dsh_s_own_error_is_a_refusal_of_the_person_s(result, is_error, status):
    assert read_outcome(call("deploy"), result, is_error=is_error).status == status
