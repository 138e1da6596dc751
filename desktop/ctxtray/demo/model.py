"""A loopback server that real dsh takes for its model."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from ctxtray.logs.dialect import Json


@dataclass
class Reply:
    """What the scripted model answers to one request."""

    text: str = ""
    thinking: str = ""
    calls: list[tuple[str, Json]] = field(default_factory=list)
    truncated: bool = False
    delay: float = 0.0
    refusal: str | None = None
    status: int = 400
    """The HTTP status of a refusal."""
    prompt_tokens: int | None = 0
    """None reports no usage."""
    cached_tokens: int = 0


class ModelServer(ThreadingHTTPServer):
    """Speaks the wire format to dsh. A subclass supplies the answers."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._ids = count(1)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: Json) -> Reply:
        raise NotImplementedError

    def next_id(self) -> str:
        return f"call_{next(self._ids)}"

    def stream(self, path: str, reply: Reply) -> Iterator[str]:
        """The Messages wire format, which dsh 0.2 speaks."""
        name = self.next_id()
        texts = (("thinking", reply.thinking), ("text", reply.text))
        blocks: list[tuple[Json, Json]] = [
            ({"type": kind, kind: ""}, {"type": f"{kind}_delta", kind: text})
            for kind, text in texts
            if text
        ]
        for number, (tool, arguments) in enumerate(reply.calls):
            start = {"type": "tool_use", "id": f"{name}_{number}", "name": tool, "input": {}}
            blocks.append(
                (
                    start,
                    {
                        "type": "input_json_delta",
                        "partial_json": json.dumps(arguments, ensure_ascii=False),
                    },
                )
            )
        counted, fresh = (
            reply.prompt_tokens is not None,
            (reply.prompt_tokens or 0) - reply.cached_tokens,
        )
        usage = {
            "input_tokens": fresh,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": 0,
        }
        yield _event(
            "message_start",
            message={"id": name, "role": "assistant", "usage": usage if counted else {}},
        )
        for index, (start, delta) in enumerate(blocks):
            yield _event("content_block_start", index=index, content_block=start)
            yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        stop = "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn"
        output = len(json.dumps([delta for _start, delta in blocks])) // 4
        yield _event(
            "message_delta",
            delta={"stop_reason": stop},
            usage={"output_tokens": output} if counted else {},
        )
        yield _event("message_stop")


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # dsh was stopped in mid-request
            reply = self.server.answer(
                json.loads(self.rfile.read(int(self.headers["content-length"])))
            )
            time.sleep(reply.delay)
            self.send_response(reply.status if reply.refusal else 200)
            self.send_header(
                "content-type", "application/json" if reply.refusal else "text/event-stream"
            )
            self.end_headers()
            error = {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": reply.refusal},
            }
            body = (
                json.dumps(error)
                if reply.refusal
                else "".join(self.server.stream(self.path, reply))
            )
            self.wfile.write(body.encode())


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
