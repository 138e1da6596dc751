"""Real dsh on a scratch home: 0.2.1 in its sdk and web profiles, and 0.1.5. Only the model is scripted."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from deepseek_harness import DeepSeekHarness
from deepseek_harness_runtime import bundled_runtime_path

from ctxtray.archive.catalog import pick
from ctxtray.archive.readings import read_session
from ctxtray.connection.presence import live_engines
from ctxtray.demo.sandbox import models_row, offline_environment
from ctxtray.logs.follow import Cursor, read_rows
from tests.support.model import ScriptedModel, call

FLAVOURS = ("sdk", "web", "0.1.5")
MODEL = "scripted"

_OLD_RUNTIME = Path(
    sys.prefix, "dsh-0.1.5", "deepseek_harness_runtime", "runtime", bundled_runtime_path().name
)
_CALLING_OUT = (
    *(
        "deepseek-account",
        "llm-deepseek-account",
        "account-controller",
        "ui-settings-account",
        "plugin-manager",
    ),
    *(
        "ui-plugin-manager",
        "web-search-deepseek",
        "web-deepseek-api",
        "web-fetch-http",
        "session-telemetry-otel",
    ),
)
_BROKEN_IN_OLD_WEB = ("session-title-llm", "agent-presets", "ui-agent-preset")


def wait_for(condition, seconds=60):
    """The condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition}"
        time.sleep(0.01)
    return value


class Rig:
    """A scripted model, a working folder, and the dsh processes started on one home. Connect before `start`."""

    def __init__(self, home):
        self.home, self.model, self.work = home, ScriptedModel(), home.root.parent / "work"
        self.work.mkdir(exist_ok=True)
        self._cleanup = ExitStack()
        self._cleanup.callback(self.model.close)
        self._files = 0

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self._cleanup.close()

    def start(
        self, flavour="sdk", *, window=100_000, reserve=4000, windows=None, model=MODEL, rows=()
    ):
        """`windows` declares further models; `rows` are added to dsh's configuration."""
        windows = {MODEL: window, **(windows or {})}
        self.model.windows = {**windows, **self.model.windows}
        rows = [models_row(windows, reserve), *rows]
        disabled = {"web": _CALLING_OUT, "0.1.5 web": _CALLING_OUT + _BROKEN_IN_OLD_WEB}.get(
            flavour, ()
        )
        rows += [{"id": name, "disabled": True} for name in disabled]
        patch = self.work.parent / f"rows-{uuid.uuid4().hex}.yml"
        patch.write_text(json.dumps(rows))
        runtime = _OLD_RUNTIME if flavour.startswith("0.1.5") else bundled_runtime_path()
        dsh = (Web if flavour.endswith("web") else Sdk)(self, runtime, patch, model)
        self._cleanup.callback(dsh.close)
        dsh.open()
        return dsh

    def reads(self, text=None, *, size=12_000):
        """A reply that reads a new file: this text, or about `size` characters that name the file."""
        self._files += 1
        name = f"file-{self._files}.txt"
        line = f"{name} holds the ledger rows of one batch, and nothing else of note\n"
        (self.work / name).write_text(line * (size // len(line)) if text is None else text, "utf-8")
        return call("read", file_path=name)

    def log(self, session_id="s1"):
        return pick([self.home], session_id).log

    def session(self, session_id="s1"):
        return read_session(self.log(session_id))

    def events(self, session_id="s1", kind=""):
        rows = [
            json.loads(line) for _event, line in read_rows(self.log(session_id), Cursor()) if line
        ]
        return [row for row in rows[1:] if row["type"].startswith(kind)]

    def engines(self):
        return live_engines(self.home)

    def resumes_plainly(self, *session_ids):
        """Whether dsh without us opens these sessions and completes a turn. Stop every other dsh first.

        0.2.1's wheel cannot migrate older logs, so those are opened by the version that wrote them.
        """
        session_ids = session_ids or ["s1"]
        hidden = (
            self.home.patch.rename(self.home.patch.with_suffix(".off"))
            if self.home.patch.exists()
            else None
        )
        self.model.replies.clear()
        self.model.windows = {}
        dsh = self.start(
            "sdk" if self.log(session_ids[0]).version == 4 else "0.1.5 web", window=10**7
        )
        try:
            return all(
                dsh.resume(name).say("Are you there?") == "completed" for name in session_ids
            )
        finally:
            dsh.close()
            if hidden:
                hidden.rename(self.home.patch)


class Sdk:
    def __init__(self, rig, runtime, patch, model):
        self._rig = rig
        self._harness = DeepSeekHarness(
            dsh_home=str(rig.home.root),
            cwd=str(rig.work),
            model=model,
            patches=(str(patch),),
            dsh_bin=str(runtime),
            env=offline_environment(rig.model.url),
            initialize_timeout_seconds=120,
            shutdown_timeout_seconds=10,
        )

    def open(self):
        self._harness.start()
        self.pid = self._harness.client._proc.pid

    def close(self):
        self._harness.close()

    def kill(self):
        psutil.Process(self.pid).kill()

    def new(self, session_id="s1"):
        return _SdkSession(self._harness.start_session(session_id))

    def resume(self, session_id="s1"):
        return _SdkSession(self._harness.resume_session(session_id))


class _SdkSession:
    def __init__(self, session):
        self._session, self.id = session, session.id

    def say(self, text):
        """Run a turn, and return how it ended."""
        return self._session.run(text).finish_reason


class Web:
    def __init__(self, rig, runtime, patch, model):
        self._rig, self._model = rig, model
        self._output = patch.with_suffix(".out")
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [runtime, "--profile", "web", "--patch", patch, "--no-open", "--port", "0"],
                cwd=rig.work,
                env={
                    **os.environ,
                    **offline_environment(rig.model.url),
                    "DSH_HOME": str(rig.home.root),
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self.pid = self._process.pid
        self._client = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )

    def open(self):
        def address():
            printed = self._output.read_text()
            assert self._process.poll() is None, printed
            return re.search(r"(http://127\.0\.0\.1:\d+)\S*(?=\s)", printed)

        found = wait_for(address, 120)
        self._origin = found[1]
        with suppress(urllib.error.HTTPError):  # only the cookie matters
            self._client.open(found[0]).close()

    def close(self):
        self._process.terminate()
        self._process.wait(30)

    def kill(self):
        self._process.kill()

    def rpc(self, method, **args):
        body = {
            "type": "client-request",
            "rpcId": uuid.uuid4().hex,
            "method": method,
            "payload": {"args": args},
        }
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(
            f"{self._origin}/api/{method}", json.dumps(body).encode(), headers
        )
        with self._client.open(request) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result.get("value")

    def new(self, session_id="s1", preset="standard"):
        self.rpc(
            "session/create",
            request={"cwd": str(self._rig.work), "agentPreset": preset, "sessionId": session_id},
        )
        session = _WebSession(self, self._rig, session_id)
        session.select(self._model)
        return session

    def resume(self, session_id="s1"):
        return _WebSession(self, self._rig, session_id)


class _WebSession:
    def __init__(self, web, rig, session_id):
        self._web, self._rig, self.id = web, rig, session_id

    def select(self, model):
        self._web.rpc(
            "session/selectModel",
            request={"sessionId": self.id, "provider": "deepseek-official", "model": model},
        )

    def send(self, content):
        content = [{"type": "text", "text": content}] if isinstance(content, str) else content
        request = {
            "requestId": uuid.uuid4().hex,
            "sessionId": self.id,
            "mode": "queue",
            "content": content,
        }
        self._web.rpc("session/prompt", request=request)

    def say(self, text):
        """Run a turn, and return how it ended."""
        ended = len(self._turn_ends())
        self.send(text)
        while True:
            stamp = self._stamp()
            if len(ends := self._turn_ends()) > ended:
                return ends[ended]["data"]["reason"]["kind"]
            time.sleep(0.1)
            wait_for(lambda stamp=stamp: self._stamp() != stamp)

    def command(self, line):
        return self._web.rpc(
            "commands/execute", agentId=self.id, line=line, submittedAttachments=[]
        )["result"]

    def _stamp(self):
        return [
            path.stat().st_size
            for path in self._rig.home.sessions.glob(f"*/{self.id}/session*.zstd")
        ]

    def _turn_ends(self):
        return self._rig.events(self.id, "turn/end") if any(self._stamp()) else []
