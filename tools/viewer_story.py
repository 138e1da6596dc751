"""An invented day of work on a ledger importer, as dsh's logs, for the viewer's pictures."""

import random
from itertools import count

from ctxtray.archive.tracker import Tracker
from ctxtray.clock import now_ms
from ctxtray.notes.notebook import Notebook
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import RolloverOptions
from ctxtray.settings import Settings
from tests.support.carry import roll_over
from tests.support.logs import LogWriter

MAIN = "7c41e0b2-93d5-4f0a-b6c8-52e1a9d04f37"

_MINUTE_MS = 60_000
_TITLES = {
    "en": ("Fix the flaky importer", "Find the callers of read_batch"),
    "zh": ("修复不稳定的导入工具", "查找 read_batch 的调用方"),
}
_EARLIER = [
    ("ledger", {"en": "Write the release notes", "zh": "撰写发布说明"}),
    ("billing-api", {"en": "Paginate the invoice list", "zh": "为发票列表分页"}),
    ("ledger", {"en": "Round half to even in totals", "zh": "合计改用银行家舍入"}),
    ("billing-api", {"en": "Retry failed webhooks", "zh": "重试失败的回调"}),
]
_ASKS = {
    "en": (
        "The nightly import fails about one run in five. Find out why, and fix it.",
        "Could the resume offset be wrong after a retry?",
        "Fix it. And why did it fail only on some nights?",
    ),
    "zh": (
        "每晚的导入大约五次里失败一次。请找出原因并修复。",
        "重试之后，续传的偏移会不会有误？",
        "修好它。那为什么只在某些夜里失败？",
    ),
}
_REMARKS = {
    "en": (
        "The stored offset is 4,096, but the row starts at byte 4,099.",
        "A retry seeks to the saved offset, so I will check who writes it.",
        "The parser is sound: it fails only when handed half a row.",
    ),
    "zh": (
        "保存的偏移是 4,096，但该行从第 4,099 字节开始。",
        "重试会跳到保存的偏移处，先查是谁写入的。",
        "解析器没有问题。",
    ),
}
_ADVANCE = "def advance(self, line: str) -> None:\n    self.offset += {}\n    self.dirty = True"
_FIX = {
    "file_path": "importer/cursor.py",
    "old_string": _ADVANCE.format("len(line)"),
    "new_string": _ADVANCE.format('len(line.encode("utf-8"))'),
}
_ANSWERS = {
    "en": (
        "It took **two things at once**: a retry, and a `€` earlier in the same batch. "
        "The cursor counted characters while `seek()` counts bytes, "
        "so each such sign left the offset two bytes short.\n\n"
        "- All 48 tests pass, with a new one that resumes after a `€`.\n"
        "- Saved cursors are rebuilt on the next run."
    ),
    "zh": (
        "需要**两个条件同时出现**：发生重试，并且同一批次里先出现过 `€`。"
        "游标按字符计数，而 `seek()` 按字节计数，所以每个这样的符号都让偏移少两个字节。\n\n"
        "- 48 个测试全部通过，其中新增一个在 `€` 之后续传的测试。\n"
        "- 已保存的游标会在下次运行时重建。"
    ),
}
_NOTES = {
    "en": "## Cause\nThe cursor counts **characters**, and `seek()` counts bytes.\n\n## Next\n"
    "1. Fix `Cursor.advance`.\n2. Rebuild the saved cursors.",
    "zh": "## 原因\n游标按**字符**计数，而 `seek()` 按字节计数。\n\n## 下一步\n"
    "1. 修复 `Cursor.advance`。\n2. 重建已保存的游标。",
}
_FILES = ("cursor", "batches", "parser", "retry", "schema", "currency")
_SOURCE = '''def read_batch(file: BinaryIO, cursor: Cursor, size: int = 500) -> list[Row]:
    """The next rows after the cursor."""
    file.seek(cursor.position)
    rows = [parse(line) for line in islice(file, size)]
    cursor.commit()
    return rows


'''
_TEST_RUN = "48 passed in 2.31s"


def write_story(home: DshHome, language: str) -> None:
    """Write the main session, its subagent and a few earlier sessions into a dsh home."""
    main, subagent = _TITLES[language]
    for number, (project, titles) in enumerate(_EARLIER, 1):
        side = _start(home, f"side-{number}", titles[language], project, minutes_ago=1513 * number)
        side.user(titles[language])
        _investigate(side, language, until=70_000)
    child = _start(
        home, "child", subagent, "ledger", minutes_ago=90, parentSession=MAIN, origin="subagent"
    )
    child.user(subagent)
    _investigate(child, language, until=30_000)

    log = _start(home, MAIN, main, "ledger", minutes_ago=125)
    asks = _ASKS[language]
    log.user(asks[0])
    for size, trigger in ((112_000, "manual"), (78_000, "new_context"), (114_000, "manual")):
        _investigate(log, language, until=size)
        log.user(asks[1])
        _investigate(log, language, until=0)
        roll_over(log, RolloverOptions(trigger))
    Notebook(home, Settings(), MAIN).write("plan", _NOTES[language])
    prompt = _investigate(log, language, until=80_000)
    log.user(asks[2])
    log.tool(
        "edit",
        _FIX,
        "The file importer/cursor.py has been updated successfully.",
        prompt=prompt + 100,
    )
    log.tool("bash", {"command": "pytest -q tests/"}, _TEST_RUN, prompt=prompt + 200)
    log.assistant(_ANSWERS[language], prompt=prompt + 400)


def _start(
    home: DshHome, session_id: str, title: str, project: str, minutes_ago: int, **header: str
) -> LogWriter:
    clock = count(now_ms() - minutes_ago * _MINUTE_MS, _MINUTE_MS // 2).__next__
    log = LogWriter(home, session_id, title=title, clock=clock, cwd=f"/srv/{project}", **header)
    log.route(window=200_000, reserve=8000, provider="deepseek-official", model="deepseek-flash")
    return log


def _investigate(log: LogWriter, language: str, until: int) -> int:
    """Read files until the prompt has this size, and return that size."""
    dice = random.Random(log.seq)
    tracker = Tracker(log.log)
    tracker.refresh()
    prompt = tracker.session.surface_tokens + 7000
    while True:
        lines = (_SOURCE * dice.choice((15, 25, 40, 60, 160))).splitlines()
        output = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))
        call = "read", {"file_path": f"importer/{dice.choice(_FILES)}.py"}
        remark = dice.choice(_REMARKS[language]) if dice.random() < 0.15 else ""
        seq = log.assistant(remark, prompt=prompt, calls=[call])
        log.result(f"c{seq}-0", output)
        prompt += len(output) // 4 + 40
        if prompt >= until:
            return prompt
