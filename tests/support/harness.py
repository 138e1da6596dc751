"""Real dsh on a scratch home, with only the model scripted.

The flavours are 0.2.1 in its sdk and web profiles, and 0.1.5 in the same two.

dsh writes its log, and the engine its files, up to a quarter of a second late. So `say` returns
only once the turn is in the log and the engine lists the session, and `close` once the engine has
ended. Whatever else a test reads from those files, it must `wait_for`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from deepseek_harness import DeepSeekHarness
from deepseek_harness_runtime import bundled_runtime_path

from ctxtray.archive.readings import read_session
from ctxtray.commands.inbox import Inbox, new_command
from ctxtray.connection.engine_state import EngineState, read_state
from ctxtray.connection.presence import is_loaded, live_engines
from ctxtray.demo.dsh import CALLING_OUT
from ctxtray.demo.model import models_row, offline_environment
from ctxtray.logs.discovery import find_log
from ctxtray.logs.events import TurnEnd
from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.paths import DshHome
from tests.support.model import ScriptedModel, call

FLAVOURS = ("sdk", "web", "0.1.5")
MODEL = "scripted"

_OLD_RUNTIME = Path(
    sys.prefix, "dsh-0.1.5", "deepseek_harness_runtime", "runtime", bundled_runtime_path().name
)
_LONGEST_TURN_SECONDS = 600
_BROKEN_IN_OLD_WEB = ("session-title-llm", "agent-presets", "ui-agent-preset")
_DISABLED_ROWS = {"web": CALLING_OUT, "0.1.5 web": CALLING_OUT + _BROKEN_IN_OLD_WEB}


def on(*flavours):
    """Return a mark that runs a test on these flavours of dsh only."""
    return pytest.mark.parametrize("flavour", flavours)


def wait_for(condition, seconds=60):
    """Return the condition's first true value. The limit only keeps a failure from hanging."""
    start = time.monotonic()
    while True:
        value = condition()
        if value:
            return value
        waited = time.monotonic() - start
        assert waited < seconds, f"still waiting for {condition}"
        # Ever more slowly, so that polling does not take the CPU from what it waits for.
        time.sleep(min(0.005 + waited / 5, 0.5))


def new_session_id():
    """Return an id that the long-running dsh processes have not loaded yet."""
    return f"s-{uuid.uuid4().hex[:8]}"


def has_ended(process):
    """Return whether a psutil process has ended, even if nobody has collected it."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Rig:
    """A scripted model, a working folder, and the dsh processes started on one home.

    `session_id` is the session that a method means when it is given none. `created` lists the
    sessions made so far. With a `PlainDsh`, `resumes_plainly` need not start a dsh.
    """

    def __init__(self, home, plain_dsh=None):
        self.home = home
        self.model = ScriptedModel()
        self.work = home.root.parent / "work"
        self.work.mkdir(exist_ok=True)
        self.session_id = "s1"
        self.created = []
        self._plain_dsh = plain_dsh
        self._cleanup = ExitStack()
        self._cleanup.callback(self.model.close)
        self._files = 0

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self.close()

    def close(self):
        self._cleanup.close()

    def start(
        self, flavour="sdk", *, window=100_000, reserve=4000, windows=None, model=MODEL, rows=()
    ):
        """Start dsh. `windows` declares more models, and `rows` add to its configuration."""
        windows = {MODEL: window, **(windows or {})}
        self.model.windows = {**windows, **self.model.windows}
        rows = [models_row(windows, reserve), *rows]
        rows += [{"id": name, "disabled": True} for name in _DISABLED_ROWS.get(flavour, ())]
        patch = self.work.parent / f"rows-{uuid.uuid4().hex}.yml"
        patch.write_text(json.dumps(rows))
        runtime = _OLD_RUNTIME if flavour.startswith("0.1.5") else bundled_runtime_path()
        profile = Web if flavour.endswith("web") else Sdk
        dsh = profile(self, runtime, patch, model)
        self._cleanup.callback(dsh.close)
        dsh.open()
        return dsh

    def reads(self, text=None, *, size=12_000):
        """Return a reply that reads a new file, of this text or of about `size` characters."""
        self._files += 1
        name = f"file-{self._files}.txt"
        line = f"{name} holds the ledger rows of one batch, and nothing else of note\n"
        if text is None:
            text = line * (size // len(line))
        (self.work / name).write_text(text, "utf-8")
        return call("read", file_path=name)

    def log(self, session_id=None):
        return wait_for(lambda: find_log(self.home.sessions, session_id or self.session_id))

    def session(self, session_id=None):
        return read_session(self.log(session_id))

    def events(self, session_id=None, kind=""):
        rows = [
            json.loads(line) for _event, line in read_rows(self.log(session_id), Cursor()) if line
        ]
        return [row for row in rows[1:] if row["type"].startswith(kind)]

    def anchors(self, session_id=None):
        """Return the text of each anchor that we wrote into a session, oldest first."""
        messages = self.events(session_id, "user/message")
        replacing = [row for row in messages if row.get("surfaceOp", "append") != "append"]
        texts = [row["data"]["content"][0]["text"] for row in replacing]
        return [text for text in texts if text.startswith("[ctxtray rollover]")]

    def send(self, action, session_id=None, window_no=1, **options):
        """Send a command as the button does, and return a function that waits for its receipt."""
        inbox = Inbox(self.home)
        command = new_command(action, session_id or self.session_id, window_no, **options)
        inbox.send(command)
        return lambda: wait_for(lambda: inbox.receipt(command.id))

    def engines(self):
        return live_engines(self.home)

    def engine(self):
        """Return the engine's presence, once exactly one runs."""

        def only():
            engines = self.engines()
            return engines[0] if len(engines) == 1 else None

        return wait_for(only)

    def engine_state(self):
        return read_state(self.home) or EngineState()

    def resumes_plainly(self, *session_ids):
        """Return whether dsh without us opens these sessions and completes a turn in each."""
        session_ids = session_ids or [self.session_id]
        if self._plain_dsh:
            return self._plain_dsh.resumes([self.log(name) for name in session_ids], self.home)
        return self._resumes_in_place(session_ids)

    def _resumes_in_place(self, session_ids):
        """Start dsh on this home with our patch hidden. Every other dsh must have stopped."""
        with ExitStack() as cleanup:
            if self.home.patch.exists():
                hidden = self.home.patch.rename(self.home.patch.with_suffix(".off"))
                cleanup.callback(hidden.rename, self.home.patch)
            self.model.replies.clear()
            self.model.windows = {}
            dsh = self.start(_flavour_that_opens(self.log(session_ids[0])), window=10**7)
            cleanup.callback(dsh.close)
            return all(_completes_a_turn(dsh, name) for name in session_ids)


class PlainDsh:
    """A dsh that we never connect. It keeps running, and resumes copies of other homes' logs."""

    def __init__(self, folder):
        self._folder = folder
        self._running = {}

    def resumes(self, logs, home):
        """Return whether it opens these logs of `home`, and completes a turn in each."""
        rig, dsh = self._dsh_for(logs)
        for log in logs:
            shutil.copytree(
                log.folder,
                rig.home.sessions / log.folder.parent.name / log.folder.name,
                ignore=shutil.ignore_patterns("*.lock"),
            )
        attachments = home.root / "attachments"
        if attachments.exists():
            shutil.copytree(
                attachments,
                rig.home.root / "attachments",
                copy_function=shutil.copyfile,
                dirs_exist_ok=True,
            )
        rig.model.reset()
        return all(_completes_a_turn(dsh, log.folder.name) for log in logs)

    def close(self):
        for rig, _dsh in self._running.values():
            rig.close()

    def _dsh_for(self, logs):
        """Return a rig and its dsh. dsh never unloads a session, so a used id needs a new dsh."""
        flavour = _flavour_that_opens(logs[0])
        if flavour in self._running:
            rig, dsh = self._running[flavour]
            if not any(any(rig.home.sessions.glob(f"*/{log.folder.name}")) for log in logs):
                return rig, dsh
            rig.close()
            del self._running[flavour]
        home = DshHome(self._folder / uuid.uuid4().hex[:8] / "dsh")
        home.root.mkdir(parents=True)
        rig = Rig(home)
        self._running[flavour] = rig, rig.start(flavour, window=10**7)
        return self._running[flavour]


def _flavour_that_opens(log):
    """Return the flavour that wrote this format, since 0.2.1's wheel cannot migrate older logs."""
    return "sdk" if log.version == 4 else "0.1.5 web"


def _completes_a_turn(dsh, session_id):
    return dsh.resume(session_id).say("Are you there?") == "completed"


@contextmanager
def _engine_ending(rig, dsh):
    """Wait afterwards for this dsh's engine, which ends a moment after it."""
    engines = []
    for presence in rig.engines():
        with suppress(psutil.NoSuchProcess):
            engine = psutil.Process(presence.pid)
            if dsh.pid in [parent.pid for parent in engine.parents()]:
                engines.append(engine)
    yield
    wait_for(lambda: all(map(has_ended, engines)))


class _Session:
    """What the sessions of both profiles share."""

    def __init__(self, dsh, rig, session_id):
        self._dsh = dsh
        self._rig = rig
        self.id = session_id
        self._cursor = Cursor()
        self._turn_ends = []

    def _read_on(self):
        """Read what is new in the log, and return every end of a turn so far."""
        assert not self._dsh.has_ended(), "dsh has ended"
        log = find_log(self._rig.home.sessions, self.id)
        rows = read_rows(log, self._cursor) if log else ()
        self._turn_ends += [event for event, _line in rows if isinstance(event, TurnEnd)]
        return self._turn_ends

    def _wait_until_listed(self):
        def is_listed():
            engines = self._rig.engines()
            return not engines or is_loaded(engines, self.id)

        wait_for(is_listed)


class Sdk:
    """A dsh process in the sdk profile."""

    def __init__(self, rig, runtime, patch, model):
        self._rig = rig
        self.pid = None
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
        self._process = self._harness.client._proc
        self.pid = self._process.pid

    def close(self):
        with _engine_ending(self._rig, self):
            self._harness.close()

    def kill(self):
        self._process.kill()

    def has_ended(self):
        return self._process.poll() is not None

    def new(self, session_id=None):
        session_id = session_id or self._rig.session_id
        self._rig.created.append(session_id)
        return _SdkSession(self, self._rig, self._harness.start_session(session_id))

    def resume(self, session_id=None):
        session_id = session_id or self._rig.session_id
        return _SdkSession(self, self._rig, self._harness.resume_session(session_id))


class _SdkSession(_Session):
    def __init__(self, dsh, rig, session):
        super().__init__(dsh, rig, session.id)
        self._session = session

    def say(self, text):
        """Run a turn, and return how it ended."""
        result = self._session.run(text)
        end = max(event["seq"] for event in result.events if event["type"] == "turn/end")
        wait_for(lambda: end in [logged.seq for logged in self._read_on()])
        self._wait_until_listed()
        return result.finish_reason


class Web:
    """A dsh process in the web profile, driven as its page drives it."""

    def __init__(self, rig, runtime, patch, model):
        self._rig = rig
        self._model = model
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
        self.printed_address = found[0]
        self.origin = found[1]
        with suppress(urllib.error.HTTPError):  # only the cookie matters
            self._client.open(found[0]).close()

    def close(self):
        with _engine_ending(self._rig, self):
            self._process.terminate()
            self._process.wait(30)

    def kill(self):
        self._process.kill()

    def has_ended(self):
        return self._process.poll() is not None

    def front_page(self):
        with self._client.open(self.origin) as response:
            return response.read().decode()

    def rpc(self, method, **args):
        body = {
            "type": "client-request",
            "rpcId": uuid.uuid4().hex,
            "method": method,
            "payload": {"args": args},
        }
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(
            f"{self.origin}/api/{method}", json.dumps(body).encode(), headers
        )
        with self._client.open(request) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result.get("value")

    def new(self, session_id=None, preset="standard"):
        session_id = session_id or self._rig.session_id
        self._rig.created.append(session_id)
        self.rpc(
            "session/create",
            request={"cwd": str(self._rig.work), "agentPreset": preset, "sessionId": session_id},
        )
        session = _WebSession(self, self._rig, session_id)
        session.select(self._model)
        return session

    def resume(self, session_id=None):
        return _WebSession(self, self._rig, session_id or self._rig.session_id)


class _WebSession(_Session):
    def select(self, model):
        self._dsh.rpc(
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
        self._dsh.rpc("session/prompt", request=request)

    def say(self, text):
        """Run a turn, and return how it ended."""
        earlier = len(self._read_on())
        self.send(text)
        ends = wait_for(lambda: self._read_on()[earlier:], _LONGEST_TURN_SECONDS)
        self._wait_until_listed()
        return ends[0].reason

    def command(self, line):
        """Run a slash command. dsh gives no answer until a plugin has registered it."""
        arguments = {"agentId": self.id, "line": line, "submittedAttachments": []}
        return wait_for(lambda: self._dsh.rpc("commands/execute", **arguments))["result"]
