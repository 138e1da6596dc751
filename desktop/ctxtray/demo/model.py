"""A local HTTP server that stands in for the model's provider, for the demo and the tests.

Subclass `ModelServer` and implement `answer`. Start dsh with `offline_environment(server.url)`, and
it sends its requests there.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from ctxtray.logs.dialect import Json

_POLL_SECONDS = 0.05  # how soon the server notices `close`
_CHARACTERS_PER_TOKEN = 4


@dataclass
class Reply:
    """What the scripted model answers to one request."""

    text: str = ""
    thinking: str = ""
    calls: list[tuple[str, Json]] = field(default_factory=list)
    """Tool calls, each as the tool's name and its arguments."""
    truncated: bool = False
    """Whether the reply ends as if it had reached the output limit."""
    delay: float = 0.0
    """Seconds to wait before answering."""
    refusal: str | None = None
    """If set, the request fails with this error message."""
    status: int = 400
    """The HTTP status of a refusal."""
    prompt_tokens: int | None = 0
    """The request's size as it is reported to dsh. With None, no usage is reported."""
    cached_tokens: int = 0


class ModelServer(ThreadingHTTPServer):
    """A server on a free loopback port, which starts at once. A subclass supplies the answers."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._ids = count(1)
        threading.Thread(target=self.serve_forever, args=[_POLL_SECONDS], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: Json) -> Reply:
        """Return the reply to the body of one request."""
        raise NotImplementedError

    def next_id(self) -> str:
        """Return an id that no other message or call has."""
        return f"call_{next(self._ids)}"

    def stream(self, path: str, reply: Reply) -> Iterator[str]:
        """Yield a reply as server-sent events in the Messages format, which dsh 0.2 expects.

        `path` is the request's URL path, by which a subclass can choose another format.
        """
        message_id = self.next_id()
        blocks = _content_blocks(message_id, reply)
        prompt_usage = {}
        output_usage = {}
        if reply.prompt_tokens is not None:
            prompt_usage = {
                "input_tokens": reply.prompt_tokens - reply.cached_tokens,
                "cache_read_input_tokens": reply.cached_tokens,
                "output_tokens": 0,
            }
            deltas = [delta for _start, delta in blocks]
            output_usage = {"output_tokens": len(json.dumps(deltas)) // _CHARACTERS_PER_TOKEN}
        if reply.truncated:
            stop_reason = "max_tokens"
        elif reply.calls:
            stop_reason = "tool_use"
        else:
            stop_reason = "end_turn"

        message = {"id": message_id, "role": "assistant", "usage": prompt_usage}
        yield _event("message_start", message=message)
        for index, (start, delta) in enumerate(blocks):
            yield _event("content_block_start", index=index, content_block=start)
            yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        yield _event("message_delta", delta={"stop_reason": stop_reason}, usage=output_usage)
        yield _event("message_stop")


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # dsh was stopped in mid-request
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            reply = self.server.answer(request)
            time.sleep(reply.delay)
            if reply.refusal:
                self.send_response(reply.status)
                self.send_header("content-type", "application/json")
                error = {"type": "invalid_request_error", "message": reply.refusal}
                body = json.dumps({"type": "error", "error": error})
            else:
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                body = "".join(self.server.stream(self.path, reply))
            self.end_headers()
            self.wfile.write(body.encode())


def offline_environment(model_url: str) -> dict[str, str]:
    """Return the variables that send dsh to a local model and switch its telemetry off."""
    return {
        "DSH_TELEMETRY_MODE": "DISABLED",
        "DEEPSEEK_API_KEY": "none",
        "DEEPSEEK_BASE_URL": model_url,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def models_row(windows: dict[str, int], reserve: int) -> Json:
    """Return a patch file entry that declares models to dsh.

    `windows` maps each model's name to its context size, and `reserve` is the output limit, in
    tokens.
    """
    models = [{"id": name, "contextWindow": window} for name, window in windows.items()]
    return {"id": "llm-deepseek", "config": {"maxTokens": reserve, "models": models}}


def _content_blocks(message_id: str, reply: Reply) -> list[tuple[Json, Json]]:
    """Return each block of a reply as its empty start and the one delta that fills it."""
    blocks: list[tuple[Json, Json]] = []
    for kind, text in (("thinking", reply.thinking), ("text", reply.text)):
        if text:
            blocks.append(({"type": kind, kind: ""}, {"type": f"{kind}_delta", kind: text}))
    for number, (tool, arguments) in enumerate(reply.calls):
        start = {"type": "tool_use", "id": f"{message_id}_{number}", "name": tool, "input": {}}
        arguments_json = json.dumps(arguments, ensure_ascii=False)
        blocks.append((start, {"type": "input_json_delta", "partial_json": arguments_json}))
    return blocks


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
