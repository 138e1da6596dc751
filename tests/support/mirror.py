"""A loopback server that serves the tokenizer's ranks, or fails in the ways that downloads do."""

import threading
from contextlib import suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ctxtray.system import tokenizer

RANKS = b"IQ== 0\n" * 100_000
"""This stands for the real file, which is not ours to ship."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        with suppress(ConnectionError):
            match self.path:
                case "/ranks":
                    self._send(RANKS, len(RANKS))
                case "/cut":
                    self._send(RANKS[:1000], len(RANKS))
                case "/portal":
                    self._send(b"<html>Log in to this network</html>")
                case "/huge":
                    self._send(b"", 1 << 30)
                case "/endless":
                    self._send(b"")
                    while not self.server.over.is_set():
                        self.wfile.write(RANKS)
                case "/drip":
                    self._send(b"", len(RANKS))
                    while not self.server.over.wait(0.02):
                        self.wfile.write(b"I")
                case "/silent":
                    self.server.over.wait()
                case _:
                    self.send_error(404)

    def _send(self, body, length=None):
        self.send_response(200)
        if length:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(tokenizer, "SHA256", sha256(RANKS).hexdigest())
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.over = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()
