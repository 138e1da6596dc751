import json

import pytest
from markdown_it import MarkdownIt

from ctxtray.archive.export import Export
from ctxtray.archive.history import History
from ctxtray.paths import config_file
from ctxtray.rules.masking import Masker
from tests.support.carry import Conversation, roll_over
from tests.support.logs import LogWriter, text
from tests.support.platforms import posix_only
from tests.support.recorded import EXPECTED, copy_sessions

MARKUP = "<img src=x> ![a](http://127.0.0.1/a.png) [b](file:///etc/passwd) <http://127.0.0.1>"


def rows(output):
    return [json.loads(line) for line in output.splitlines()]


def test_markdown_keeps_the_text_exact_and_its_markup_inert(home, ctxtray):
    writer = LogWriter(home, title=MARKUP)
    body = f"窗口\n```\n{MARKUP}\n`````\n# heading"
    writer.user(body)
    writer.tool(MARKUP, {"a": MARKUP}, body)
    writer.message(
        "user/message", {"content": [{"type": "file", "name": MARKUP}], "source": {"kind": MARKUP}}
    )
    tokens = MarkdownIt().parse(ctxtray("export").stdout)
    assert [token.content for token in tokens if token.type == "fence"].count(body + "\n") == 2
    assert {child.type for token in tokens for child in token.children or []} == {"text"}
    assert "html_block" not in {token.type for token in tokens}


def fences(markdown):
    tokens = MarkdownIt().parse(markdown)
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def test_an_edit_is_a_diff_and_a_command_is_code_each_before_its_result(home, ctxtray):
    writer = LogWriter(home)
    path = "src/" + "deep/" * 12 + "my_parser.py"
    edit = {"file_path": f"/project/{path}", "old_string": 'a\nb(",")', "new_string": "a\nb(x)"}
    step = writer.assistant(calls=[("edit", edit), ("bash", {"command": 'dir "D:\\new"'})])
    failed = writer.result(f"c{step}-1", "No such folder.", error=True)
    edited = writer.result(f"c{step}-0", "Edited.")
    writer.assistant(calls=[("mcp__mail__send", {"body": "Dear Ann,\nhello"})])
    markdown = ctxtray("export").stdout
    assert fences(markdown)[1:] == [
        ("diff", ' a\n-b(",")\n+b(x)\n'),
        ("text", "Edited.\n"),
        ("bash", 'dir "D:\\new"\n'),
        ("text", "No such folder.\n"),
        ("text", '{"body": "Dear Ann,\nhello"}\n'),
    ]
    assert f"#### edit · {path} · seq {edited}\n" in markdown
    assert f"#### bash · seq {failed} · failed\n" in markdown
    assert markdown.count("no result") == 1


def test_an_anchor_reads_with_speakers_in_place_of_tags(home, ctxtray):
    log = Conversation(home)
    log.turn(f"```\n{MARKUP}", "Mended.")
    log.work()
    roll_over(log)
    markdown = ctxtray("export", "--window", 2).stdout
    assert "<person" not in markdown
    journal = fences(markdown.partition("\n#### Journal\n")[2])[0][1]
    assert journal.startswith(f"▎ You · seq 4\n```\n{MARKUP}\n\n▎ Assistant\nMended.\n")


def test_an_anchor_of_an_earlier_release_reads_in_sections_and_is_masked(home, ctxtray):
    writer = LogWriter(home)
    writer.user("Hello")
    opening = "[ctxtray rollover] Context window #2 opened."
    writer.compact(f"{opening}\n<person>\n[seq 4] ask ann@contoso.com\n</person>", keep=0)
    markdown = ctxtray("export", "--window", 2, "--masked").stdout
    assert fences(markdown)[-2:] == [("text", f"{opening}\n"), ("text", "[seq 4] ask [email]\n")]
    assert "\n#### Your words\n" in markdown


def test_a_diff_is_masked_as_its_file_would_be(home, ctxtray):
    old = "name,password\n" + "".join(f"user{number},swordfish\n" for number in range(12))
    edit = {"file_path": "`a.```", "old_string": old, "new_string": old + "ann,sunflower\n"}
    LogWriter(home).tool("edit", edit, "Edited.")
    markdown = ctxtray("export", "--masked").stdout
    assert "\n user11,[key]\n+ann,[key]\n" in markdown
    assert "swordfish" not in markdown


@pytest.mark.parametrize(
    ("title", "flags", "name"),
    [
        ("Fix: the ../importer?", [], "Fix-the-importer.md"),
        ("发票导入", ["--window", 1, "--format", "jsonl"], "发票导入-window-1.jsonl"),
        ("长" * 300, [], "长" * 48 + ".md"),
        ("Call 13812345678", ["--masked"], "s1.md"),
        ("NUL", [], "s1.md"),
        ("???", [], "s1.md"),
    ],
)
def test_an_export_into_a_folder_is_named_by_title(home, ctxtray, tmp_path, title, flags, name):
    LogWriter(home, title=title).user("Hello")
    path = ctxtray("export", "-o", f"{tmp_path}/new/", *flags, "--json").json["path"]
    assert path == str(tmp_path / "new" / name)
    assert "Hello" in (tmp_path / "new" / name).read_text("utf-8")
    assert "--force" in ctxtray("export", "-o", f"{tmp_path}/new/", *flags, code=1).stderr


def test_jsonl_holds_a_windows_messages_as_logged(home, ctxtray, tmp_path):
    copy_sessions(home, "v4-unicode one")
    ctxtray("export", "--window", 1, "-o", tmp_path / "out.jsonl")
    header, *events = rows((tmp_path / "out.jsonl").read_text())
    seqs = EXPECTED["v4-unicode one"]["archived"][0]["seqs"]
    assert (header["version"], header["windows"]) == (1, [{"windowNo": 1, "seqs": seqs}])
    assert events == ctxtray("read", "v4-unicode one", *seqs, "--json").json
    assert ctxtray("export", "--json").json["text"] == ctxtray("export").stdout


@pytest.mark.parametrize("kind", ["markdown", "jsonl"])
def test_masking_reaches_every_copy(home, kind):
    secret = "Call\n13812345678 or ann@contoso.com about 蓝鲸"
    writer = LogWriter(home, title=secret)
    writer.tool("mail", {"body": secret, "password": "hunter2hunter2"}, secret)
    fragments = [{"texts": ["1381234", "5678"]}]
    writer.message(
        "assistant/message",
        {"turn": 1, "step": 9, "message": {"content": text(secret)}, "stream": fragments},
    )
    history = History(writer.log)
    verbatim, masked = (
        "".join(Export(history, kind, None, masker)) for masker in (None, Masker(["蓝鲸"]))
    )
    for leak in ("1381234", "ann@", "hunter2", "u84dd" if kind == "jsonl" else "蓝鲸"):
        assert leak in verbatim
        assert leak not in masked
    assert "蓝鲸" not in masked
    assert masked.count("[phone]") >= 3


def test_a_masked_export_is_refused_while_the_private_terms_cannot_be_read(home, ctxtray, tmp_path):
    LogWriter(home).user("ann@contoso.com")
    assert "[email]" in ctxtray("export", "--masked").stdout
    config_file().with_name("private-terms.json").write_text("{}")
    assert (
        "Nothing was exported"
        in ctxtray("export", "--masked", "-o", tmp_path / "out.md", code=1).stderr
    )
    assert not (tmp_path / "out.md").exists()


def test_a_file_is_replaced_only_on_request_and_a_log_never(home, ctxtray, tmp_path):
    writer, target = LogWriter(home), tmp_path / "out.md"
    target.write_text("mine")
    assert "--force" in ctxtray("export", "-o", target, code=1).stderr
    assert target.read_text() == "mine"
    assert ctxtray("export", "-o", target, "--force", "--json").json["path"] == str(target)
    assert "You are an agent." in target.read_text("utf-8")
    assert "session logs" in ctxtray("export", "-o", writer.path, "--force", code=1).stderr
    assert "not a regular file" in ctxtray("export", "-o", tmp_path, code=1).stderr
    assert (
        str(tmp_path / "missing/out.md")
        in ctxtray("export", "-o", tmp_path / "missing/out.md", code=1).stderr
    )


def test_a_cancelled_export_leaves_nothing(home, tmp_path):
    def cancel(_progress):
        raise KeyboardInterrupt

    (folder := tmp_path / "out").mkdir()
    with pytest.raises(KeyboardInterrupt):
        Export(History(LogWriter(home).log), "markdown", None, None).save(
            folder / "out.md", report=cancel
        )
    assert list(folder.iterdir()) == []


def test_a_break_is_marked_in_place(home, ctxtray):
    writer = LogWriter(home)
    writer.user("before")
    writer.seq += 1
    writer.user("after")
    kinds = [row["type"] for row in rows(ctxtray("export", "--format", "jsonl").stdout)]
    assert kinds[2:] == ["user/message", "ctxtray/break", "user/message"]
    markdown = ctxtray("export").stdout
    assert markdown.index("before") < markdown.index("damaged") < markdown.index("after")


@posix_only("mode bits")
def test_an_export_over_a_readable_file_is_private(home, ctxtray, tmp_path):
    LogWriter(home).user("Hello")
    (target := tmp_path / "old.md").write_text("Old.")
    target.chmod(0o644)
    ctxtray("export", "-o", target, "--force")
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_failed_turn_is_exported_in_the_providers_words(home, ctxtray):
    writer = LogWriter(home)
    writer.user("before")
    error = {"message": "Insufficient Balance for 13812345678", "code": "QUOTA", "status": 402}
    seq = writer.event("turn/end", {"turn": 1, "reason": {"kind": "error", "error": error}})
    writer.user("after")
    for flags in ([], ["--conversation"]):
        markdown = ctxtray("export", "--masked", *flags).stdout
        assert (
            markdown.index("before")
            < markdown.index("Insufficient Balance for [phone]")
            < markdown.index("after")
        )
    row = rows(ctxtray("export", "--format", "jsonl").stdout)[-2]
    assert row == {"type": "ctxtray/error", "seq": seq, "time": row["time"], **error}


def test_a_conversation_folds_each_run_of_tool_steps_into_one_line(home, ctxtray):
    writer = LogWriter(home)
    writer.user("Fix it.")
    first = writer.assistant(
        "I will look.", reasoning="HIDDEN", calls=[("read", {"file_path": "HIDDEN"})]
    )
    writer.result(f"c{first}-0", "HIDDEN", error=True)
    writer.user("HIDDEN", kind="runtime-context")
    writer.tool("read", {}, "HIDDEN")
    last = writer.tool("bash", {}, "HIDDEN")
    question = {"questions": [{"id": "q", "question": "Push?"}]}
    writer.tool("ask_user_question", question, '{"answers": [{"id": "q", "custom": "Never."}]}')
    writer.tool("exit_plan_mode", {"plan": "# The plan"}, "Approved.")
    writer.assistant("Done.")
    running = writer.assistant(calls=[("bash", {})])
    markdown = ctxtray("export", "--conversation").stdout
    assert [line for line in markdown.splitlines() if line and not line.startswith(("##", "```"))][
        2:
    ] == [
        *(
            "Fix it.",
            "I will look.",
            f"> 3 tool calls: read ×2, bash · 1 failed · seq {first}–{last}",
        ),
        *(
            "Push?",
            "(x) Never.",
            "# The plan",
            "Approved.",
            "Done.",
            f"> 1 tool call: bash · seq {running}",
        ),
    ]
    runs = [
        row
        for row in rows(ctxtray("export", "--conversation", "--format", "jsonl").stdout)
        if "calls" in row
    ]
    assert [row["calls"] for row in runs] == [{"read": 2, "bash": 1}, {"bash": 1}]
