"""A synthetic session in format 4, with the rows and the batches that dsh 0.2 writes.

The agent reads slices of this Python's standard library. Every third session talks in Chinese.
"""

import json
import random
import sysconfig
import uuid
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from ctxtray.logs.wire import compact_json
from ctxtray.rules.session.meter import OVERHEAD, meter_text_tokens

Json = dict[str, Any]

STEPS_PER_TURN = 10

_ROUTE = {"provider": "deepseek-official", "model": "deepseek-flash"}
_HAN = (
    "订单 发票 账本 解析 重试 批次 游标 模式 金额 货币 导入 "
    "缓冲 偏移 校验 失败 窗口 归档 检索 的 了 ， 。"
)
_ROLLOVER_TOKENS = 650_000


def needle(number: int, turn: int) -> str:
    """Return the word that ends this turn of this session, and stands nowhere else."""
    return f"NEEDLE-{number:05}-{turn:05}"


def frame(rows: list[Json]) -> bytes:
    """Return the rows as one Zstandard frame."""
    text = "".join(compact_json(row) + "\n" for row in rows)
    return zstandard.ZstdCompressor(write_checksum=True).compress(text.encode())


@cache
def _library_lines() -> list[str]:
    files = sorted(
        path
        for path in Path(sysconfig.get_path("stdlib")).rglob("*.py")
        if "site-packages" not in path.parts
    )
    return [line[:200] for path in files for line in path.read_text("utf-8", "replace").split("\n")]


def _meter_tokens(blocks: list[Json]) -> int:
    texts = (block.get(key, "") for block in blocks for key in ("text", "name", "arguments"))
    return OVERHEAD * (1 + len(blocks)) + sum(map(meter_text_tokens, texts))


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


class Story:
    """Writes the events that follow a log's header. The same number gives the same story."""

    def __init__(self, file: BinaryIO, number: int, clock: int) -> None:
        self.clock = clock
        self.seq = 0
        self._file = file
        self._number = number
        self._random = random.Random(number)
        self._batch: list[Json] = []
        self._surface: dict[int, int] = {}
        """The meter tokens of each message that the model sees, by seq."""
        self._turn = 0
        self._last_prompt = 0

    def turn(self) -> None:
        """Write a turn in which the agent reads files, after a rollover if one is due."""
        if sum(self._surface.values()) > _ROLLOVER_TOKENS:
            self.roll_over()
        self._turn += 1
        self.add("turn/start", {"turn": self._turn})
        for step in range(1, STEPS_PER_TURN + 1):
            at = {"turn": self._turn, "step": step}
            self.add("step/start", at)
            if step == 1:
                self._ask(at)
            self.flush()
            if step < STEPS_PER_TURN:
                self._read_a_file(at)
            else:
                self._answer(at, _text(f"{self._prose(10)} {needle(self._number, self._turn)}"))
            self.add("step/end", at)
        self.add("turn/end", {"turn": self._turn, "reason": {"kind": "completed"}})
        self.flush()

    def remark(self, prompt: int | None = None) -> None:
        """Write one short message that moves the reading; to `prompt`, if that is given."""
        self._answer({"turn": self._turn, "step": self.seq}, _text("Noted."), prompt)
        self.flush()

    def roll_over(self) -> None:
        """Replace all but the first and the last message with an anchor."""
        head, *seqs, kept = self._surface
        bracket = {"compactionId": self._id(), "turn": None}
        source = {"kind": "compact-checkpoint", "compactionId": bracket["compactionId"]}
        anchor = self._message("user", _text("A new context window opened."), source)
        summary = {
            "compactionId": bracket["compactionId"],
            "summary": anchor["content"],
            "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
            "shadowedSeqs": seqs,
            "shadowedTokenCount": sum(self._surface[seq] for seq in seqs),
        }
        sources = [
            self.add("compaction/start", bracket),
            self.add("compaction/summary", summary | _ROUTE),
            *seqs,
        ]
        replace = {"op": "replace", "startSeq": seqs[0], "endSeq": seqs[-1]}
        seq = self.add("user/message", anchor, sourceEventSeqs=sources, surfaceOp=replace)
        self._surface = {
            head: self._surface[head],
            seq: _meter_tokens(anchor["content"]),
            kept: self._surface[kept],
        }
        self.add("compaction/end", bracket)

    def add(self, kind: str, data: Json, **extra: object) -> int:
        """Add an event to the batch, and return its seq."""
        self.clock += self._random.randrange(1, 900)
        self._batch.append(
            {"type": kind, "seq": self.seq, "time": self.clock, "data": data, **extra}
        )
        if extra.get("surfaceOp") == "append":
            self._surface[self.seq] = _meter_tokens(data.get("message", data)["content"])
        self.seq += 1
        return self.seq - 1

    def flush(self) -> None:
        """Write the batch as one frame."""
        self._file.write(frame(self._batch))
        self._batch = []

    def _ask(self, at: Json) -> None:
        if self._turn == 1:
            system = self._message(
                "system", _text("You are a coding agent."), {"kind": "system-prompt"}
            )
            self.add("system/message", {**at, "message": system}, surfaceOp="append")
        asked = self.add(
            "user/message",
            self._message("user", _text(self._prose(3)), {"kind": "user"}),
            surfaceOp="append",
        )
        if self._turn == 1:
            self.add(
                "request/header",
                {"header": {"config": {**_ROUTE, "maxTokens": 256_000}}, "reason": "initial"},
            )
            self.add("request/context", {**_ROUTE, "contextWindow": 1_000_000})
            title = {
                "title": f"Task {self._number}",
                "messageSeqs": [asked],
                "source": {"kind": "fallback"},
            }
            self.add("session/title", title)

    def _read_a_file(self, at: Json) -> None:
        call_id = f"call_{self._id()[:13]}"
        path = f"src/module_{self._random.randrange(400)}.py"
        call = {"name": "read", "arguments": json.dumps({"file_path": path})}
        self._answer(
            at,
            [
                {"type": "reasoning", "text": self._prose(12)},
                {"type": "tool-call", "id": call_id, **call},
            ],
        )
        called = self.add("tool/call", {**at, "callId": call_id, **call})
        self.flush()
        lines = list(enumerate(self._excerpt(self._random.randrange(20, 260)), 1))
        content = _text("\n".join(f"{number}: {line}" for number, line in lines))
        message = self._message("tool", content, {"kind": "tool", "callId": call_id})
        message |= {"toolCallId": call_id, "isError": False}
        meta = {
            "path": path,
            "offset": 1,
            "lines": [{"number": number, "text": line} for number, line in lines],
        }
        self.add(
            "tool/result",
            {**at, "message": message, "meta": meta},
            sourceEventSeqs=[called],
            surfaceOp="append",
        )

    def _answer(self, at: Json, blocks: list[Json], prompt: int | None = None) -> None:
        prompt = prompt or 7000 + sum(self._surface.values())
        cached = self._last_prompt if self._last_prompt <= prompt else 0
        self._last_prompt = prompt
        usage = {
            "inputTokens": prompt - cached,
            "outputTokens": _meter_tokens(blocks),
            "cacheReadTokens": cached,
        }
        stream = [
            item for index, block in enumerate(blocks) for item in self._streamed(index, block)
        ]
        reason = {"kind": "tool-calls" if blocks[-1]["type"] == "tool-call" else "stop"}
        stream += [self._chunk("usage", usage=usage), self._chunk("finish", reason=reason)]
        message = self._message("assistant", blocks, {"kind": "model", **_ROUTE})
        self.add(
            "assistant/message",
            {**at, "message": message, "usage": usage, "stream": stream},
            surfaceOp="append",
        )

    def _streamed(self, index: int, block: Json) -> list[Json]:
        text = block["text"] if "text" in block else block["arguments"]
        pieces = [text[start : start + 6] for start in range(0, len(text), 6)]
        if "text" in block:
            body = {"texts": pieces}
        else:
            body = {"id": block["id"], "name": block["name"], "args": pieces}
        gaps = [self._random.randrange(40) for _piece in pieces[1:]]
        return [
            self._chunk("block-start", index=index, blockType=block["type"]),
            {
                "type": f"{block['type']}-chunks",
                "time0": self.clock,
                "index": index,
                "dt": gaps,
                **body,
            },
            self._chunk("block-end", index=index, block=block),
        ]

    def _chunk(self, kind: str, **fields: object) -> Json:
        return {"type": "chunk", "time": self.clock, "chunk": {"type": kind, **fields}}

    def _message(self, role: str, content: list[Json], source: Json) -> Json:
        return {"role": role, "content": content, "source": source, "id": self._id()}

    def _id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def _excerpt(self, count: int) -> list[str]:
        lines = _library_lines()
        start = self._random.randrange(len(lines) - count)
        return lines[start : start + count]

    def _prose(self, count: int) -> str:
        if self._number % 3 == 0:
            return "".join(self._random.choices(_HAN.split(), k=count * 8))
        return " ".join(" ".join(self._excerpt(count)).split()) or "ok"
