"""Hand-written logs in format 4, for states that no recorded log holds."""

import json
import os
from pathlib import Path

import zstandard

from ctxtray.clock import now_ms
from ctxtray.logs.discovery import folder_name, log_in
from ctxtray.paths import cache_dir


def packed(data):
    """Return one frame, with a checksum as dsh writes it."""
    return zstandard.ZstdCompressor(write_checksum=True).compress(data)


def unpacked(frames):
    return zstandard.ZstdDecompressor().stream_reader(frames, read_across_frames=True).read()


def frame(*rows):
    return packed("".join(json.dumps(row) + "\n" for row in rows).encode())


def text(content):
    return [{"type": "text", "text": content}]


def cached_files():
    """The caches of sessions, without the file that says whose home they are of."""
    walk = os.walk(cache_dir())  # unlike `rglob`, it allows a folder to be deleted meanwhile
    return [
        Path(folder, name) for folder, _folders, names in walk for name in names if name != "root"
    ]


class LogWriter:
    """A session's log, to which every call appends one frame, as dsh does with a batch."""

    def __init__(
        self,
        home,
        session_id="s1",
        *,
        window=100_000,
        reserve=4000,
        title=None,
        clock=now_ms,
        **header,
    ):
        self.id = session_id
        self.clock = clock
        self.seq = 0
        self.steps = 0
        self.surface = []
        self.path = (
            home.sessions / "--project--" / folder_name(session_id) / "session.v4.jsonl.zstd"
        )
        self.path.parent.mkdir(parents=True)
        row = {
            "type": "session",
            "version": 4,
            "id": session_id,
            "createdAt": clock(),
            "cwd": "/project",
            **header,
        }
        self.path.write_bytes(frame(row))
        self.message("system/message", {"message": {"content": text("You are an agent.")}})
        self.route(window=window, reserve=reserve)
        if title:
            self.event("session/title", {"title": title})

    @property
    def log(self):
        return log_in(self.path.parent)

    def event(self, kind, data, **extra):
        with self.path.open("ab") as file:
            file.write(
                frame({"type": kind, "seq": self.seq, "time": self.clock(), "data": data, **extra})
            )
        self.seq += 1
        return self.seq - 1

    def message(self, kind, data):
        self.surface.append(self.seq)
        return self.event(kind, data, surfaceOp="append")

    def route(self, *, window, reserve, provider="acme", model="m1"):
        self.event(
            "request/header",
            {"header": {"config": {"provider": provider, "model": model, "maxTokens": reserve}}},
        )
        self.event("request/context", {"contextWindow": window})

    def user(self, content, kind="user"):
        return self.message(
            "user/message",
            {"content": text(content), "source": {"kind": kind}, "id": f"m{self.seq}"},
        )

    def assistant(self, content="", *, prompt=None, calls=(), reasoning=None):
        """Append a reply. `calls` are (name, arguments), and the n-th gets the id `c<seq>-<n>`."""
        self.steps += 1
        blocks = [{"type": "reasoning", "text": reasoning}] if reasoning else []
        blocks += text(content) if content else []
        blocks += [
            {
                "type": "tool-call",
                "id": f"c{self.seq}-{n}",
                "name": name,
                "arguments": json.dumps(arguments),
            }
            for n, (name, arguments) in enumerate(calls)
        ]
        data = {"turn": 1, "step": self.steps, "message": {"content": blocks}}
        if prompt is not None:
            data["usage"] = {"inputTokens": prompt, "outputTokens": 1}
        return self.message("assistant/message", data)

    def result(self, call_id, content, *, error=False):
        body = {
            "content": text(content),
            "source": {"kind": "tool", "callId": call_id},
            "isError": error,
        }
        return self.message("tool/result", {"message": body})

    def tool(self, name, arguments, output, *, prompt=None):
        return self.result(f"c{self.assistant(prompt=prompt, calls=[(name, arguments)])}-0", output)

    def refuse(self, message, code="INVALID_REQUEST", status=400):
        """Append a request that the provider refuses, which ends the turn."""
        error = {"message": message, "code": code, "status": status}
        finish = {"chunk": {"reason": {"kind": "error", "failure": error}}}
        self.event("assistant/attempt", {"turn": 1, "step": self.steps + 1, "stream": [finish]})
        self.event("turn/end", {"turn": 1, "reason": {"kind": "error", "error": error}})

    def fill_to(self, prompt, *, bulk=8000):
        """Append an exchange that can be archived, for which the provider counts `prompt`."""
        self.user("word " * (bulk // 5))
        return self.assistant("Ok.", prompt=prompt)

    def compact(self, content="[ctxtray rollover] Context window opened.", *, keep=1, tokens=2000):
        """Replace all but the system message and the last `keep` messages."""
        stop = len(self.surface) - keep
        seqs = self.surface[1:stop]
        bracket = {"compactionId": f"k{self.seq}", "turn": None}
        self.event("compaction/start", bracket)
        self.event(
            "compaction/summary", {**bracket, "shadowedSeqs": seqs, "shadowedTokenCount": tokens}
        )
        self.surface[1:stop] = [self.seq]
        anchor = {"content": text(content), "source": {"kind": "compact-checkpoint"}}
        self.event(
            "user/message",
            anchor,
            surfaceOp={"op": "replace", "startSeq": seqs[0], "endSeq": seqs[-1]},
        )
        self.event("compaction/end", bracket)
