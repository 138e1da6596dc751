import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtray.archive.calls import late_answer, view_of_call

QUESTIONS = [
    {
        "id": "db",
        "question": "Which database?",
        "options": [{"label": "A", "description": "small"}, {"label": "B"}],
    },
    {"id": "why", "question": "Why?"},
]
ANSWERS = [
    {"id": "db", "selected": ["B"], "custom": "if it is\nfree"},
    {"id": "why", "selected": []},
]
ANSWERED = "Which database?\n( ) A — small\n(x) B\n(x) if it is\n    free\n\nWhy?\n(x) (skipped)"


def view(name, arguments, result=""):
    return view_of_call(name, json.dumps(arguments), result, "/project")


def test_an_edit_is_a_diff_that_folds_long_unchanged_stretches():
    same = "".join(f"line {number}\n" for number in range(10))
    arguments = {
        "file_path": "/project/src/a.py",
        "old_string": same + "x = 1",
        "new_string": same + "x = 2",
    }
    call = view("edit", arguments | {"replace_all": True})
    assert call.body.text == "@@ 7 unchanged lines @@\n line 7\n line 8\n line 9\n-x = 1\n+x = 2"
    assert (call.subject, call.options, call.body.language, call.complete) == (
        "src/a.py",
        "replace_all=True",
        "py",
        True,
    )


@pytest.mark.parametrize(
    ("name", "arguments", "subject", "kind", "text"),
    [
        ("write", {"content": "a\n", "file_path": "C:\\x\\b.go"}, "C:\\x\\b.go", "code", "a\n"),
        ("bash", {"command": "ls", "description": "List"}, "List", "code", "ls"),
        (
            "str_replace_editor",
            {"command": "create", "path": "a", "file_text": "b"},
            "a",
            "code",
            "b",
        ),
        (
            "apply_patch",
            {"input": "*** Add File: /project/a.py\n+1"},
            "a.py",
            "diff",
            "*** Add File: /project/a.py\n+1",
        ),
        (
            "todo_write",
            {"todos": [{"content": "Test", "status": "completed"}]},
            "",
            "checklist",
            "[x] Test",
        ),
        ("exit_plan_mode", {"plan": "# Plan"}, "", "markdown", "# Plan"),
        ("subagent", {"description": "Look", "prompt": "Find it."}, "Look", "markdown", "Find it."),
    ],
)
def test_dshs_tools_have_a_body(name, arguments, subject, kind, text):
    call = view(name, arguments)
    assert (call.subject, call.body.kind, call.body.text, call.complete) == (
        subject,
        kind,
        text,
        True,
    )


def test_a_question_stands_with_its_answer_however_late():
    body = view(
        "ask_user_question", {"questions": QUESTIONS}, json.dumps({"answers": ANSWERS})
    ).body
    assert (body.text, body.holds_result) == (ANSWERED, True)
    assert not view(
        "ask_user_question", {"questions": QUESTIONS}, '{"pending": true}'
    ).body.holds_result
    assert late_answer(json.dumps({"questions": QUESTIONS, "answers": ANSWERS})).text == ANSWERED
    assert late_answer("not JSON") is None


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("edit", '{"file_path": "a", "old_string": 1, "new_string": "b"}'),
        ("edit", '{"file_path": "a", "old_string": "cut sho'),
        ("write", '["a"]'),
        ("write", '{"content": null}'),
        ("todo_write", '{"todos": ["a"]}'),
        ("todo_write", '{"todos": "a"}'),
        ("ask_user_question", '{"questions": [{"question": 5}]}'),
        ("exit_plan_mode", '{"plan": {"a": 1}}'),
        pytest.param("edit", "[" * 100_000, id="deep"),
    ],
)
def test_arguments_of_another_shape_are_left_to_the_raw_view(name, arguments):
    call = view_of_call(name, arguments, "", None)
    assert (call.body, call.complete) == (None, False)


def test_an_argument_that_no_heading_holds_keeps_the_raw_view_open():
    assert not view("write", {"file_path": "a", "content": "b", "mode": {"owner": "root"}}).complete


KEYS = st.sampled_from(
    [
        "file_path",
        "path",
        "old_string",
        "new_string",
        "content",
        "command",
        "input",
        "todos",
        "status",
        "plan",
        "questions",
        "question",
        "id",
        "options",
        "label",
        "answers",
        "selected",
        "custom",
        "",
    ]
)
SCALARS = st.sampled_from(
    [None, True, 7, 1e400, "", "a\n\x1b", "\ud83d", "completed", "*** Add File: a", "/" * 300]
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=9
)
TOOLS = [
    "edit",
    "write",
    "bash",
    "apply_patch",
    "str_replace_editor",
    "todo_write",
    "ask_user_question",
    "unknown",
]


@given(st.dictionaries(KEYS, VALUES), VALUES)
def test_any_arguments_and_result_give_a_heading_that_is_safe_to_show(arguments, result):
    for tool in TOOLS:
        call = view(tool, arguments, json.dumps(result))
        assert (call.subject + call.options).isprintable()
