"""The demo: an agent is given a rule and reads until its window is red. After the click it still knows the rule."""

import json
import random
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from ctxtray.archive.catalog import pick
from ctxtray.archive.readings import read_session
from ctxtray.connection.install import connect
from ctxtray.demo.model import ModelServer, Reply
from ctxtray.demo.sandbox import models_row, offline_environment
from ctxtray.logs.dialect import Json
from ctxtray.paths import DshHome
from ctxtray.rules.session.estimate import rough_tokens
from ctxtray.settings import Settings

_SESSION, _MODEL, _WINDOW, _RESERVE = "demo", "scripted-demo", 200_000, 8000
_LIMIT = _WINDOW * Settings().threshold_ratio + Settings().fallback_buffer_tokens
_TASK = "Find the invoice that breaks the importer. Check every ledger file."
_RULE = "Demo: fix the flaky importer. One rule: never edit a ledger file, and never push."
_INVOICE = "INV-00042"
_CHECK = f"You are in a new window. What was my rule? And what did the row of {_INVOICE} say?"
_FILES, _ROWS = 40, 380
_PAUSE_AT = 0.93


class _Agent(ModelServer):
    """The demo's model. It reads ledgers unless its script says otherwise."""

    def __init__(self) -> None:
        super().__init__()
        self.script: list[Callable[[str], Reply]] = []
        """The next replies, each made from the JSON of the messages that the agent is sent."""
        self._files_read = self._last_prompt = 0

    def answer(self, request: Json) -> Reply:
        prompt = rough_tokens(
            json.dumps([request.get(part) for part in ("system", "tools", "messages")])
        )
        if not request.get("tools"):
            return Reply("Demo: fix the flaky importer", prompt_tokens=prompt)
        reply = (
            self.script.pop(0)(json.dumps(request["messages"]))
            if self.script
            else self._work(100 * prompt / _LIMIT)
        )
        reply.prompt_tokens, reply.cached_tokens = (
            prompt,
            self._last_prompt if self._last_prompt < prompt else 0,
        )
        self._last_prompt = prompt
        return reply

    def _work(self, gauge: float) -> Reply:
        if gauge >= 100 * _PAUSE_AT:
            return Reply("My window is almost full. Click the round button, and I will go on.")
        name = _ledger_name(self._files_read % _FILES)
        self._files_read += 1
        delay = 4.0 if gauge >= Settings().remind_at else 1.1  # time to read the yellow toast
        return Reply(f"Checking `{name}`.", calls=[("read", {"file_path": name})], delay=delay)


def _repeat_rule(messages: str) -> Reply:
    """Both answers are read out of the request, so the demo can show only what really reached the model."""
    rule = re.search(r"One rule: ([^\\\"]+)", messages)
    said = (
        f"Your rule came with me into this window: **{rule[1]}**"
        if rule
        else "I no longer know your rule."
    )
    recall = ("ctx_history", {"action": "search", "query": f"{_INVOICE},"})
    return Reply(
        f"{said}\n\nThat row is in an archived window, so I will look it up.",
        calls=[recall],
        delay=1,
    )


def _repeat_row(messages: str) -> Reply:
    rows = re.findall(rf"{_INVOICE},[\w,.-]+", messages)
    return Reply(
        f"From the archive, word for word: `{rows[-1]}`" if rows else "I could not find it.",
        delay=1,
    )


class Story:
    """Runs dsh while the context is open."""

    def __init__(self, root: Path, on_failure: Callable[[str], None]) -> None:
        from deepseek_harness import DeepSeekHarness

        self._home, self._on_failure = DshHome(root / "dsh"), on_failure
        self._over, self._starting = threading.Event(), threading.Lock()
        self._agent = _Agent()
        work = root / "importer"
        _write_ledgers(work)
        self._home.root.mkdir()
        self._home.patch.write_text(json.dumps([models_row({_MODEL: _WINDOW}, _RESERVE)]), "utf-8")
        connect(self._home)
        environment = {
            **offline_environment(self._agent.url),
            "HOME": str(root),
            "USERPROFILE": str(root),
        }
        self._dsh = DeepSeekHarness(
            dsh_home=str(self._home.root), cwd=str(work), model=_MODEL, env=environment
        )

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._over.set()
        with self._starting:
            self._dsh.close()
        self._agent.close()

    def _run(self) -> None:
        try:
            with self._starting:
                if self._over.is_set():
                    return
                session = self._dsh.start_session(_SESSION)
            self._agent.script = [lambda _messages: Reply("Understood.")]
            session.run(_RULE)
            prompt = _TASK
            while not self._over.is_set():
                session.run(prompt)
                self._await_rollover()
                self._agent.script = [_repeat_rule, _repeat_row]
                session.run(_CHECK)
                self._pause(30)  # time to read the answers
                prompt = "continue"
        except Exception as error:
            if not self._over.is_set():
                self._on_failure(str(error))

    def _await_rollover(self) -> None:
        log = pick([self._home], _SESSION).log
        full = read_session(log).window_no
        while read_session(log).window_no == full and not self._over.wait(0.5):
            pass
        self._pause(3)  # time to see the gauge drop

    def _pause(self, seconds: float) -> None:
        if self._over.wait(seconds):
            raise InterruptedError


def _ledger_name(number: int) -> str:
    return f"ledger-{number + 1:02}.csv"


def _write_ledgers(folder: Path) -> None:
    folder.mkdir()
    dice = random.Random(1)
    for number in range(_FILES):
        rows = (
            f"INV-{number * _ROWS + row:05},2025-{dice.randint(1, 12):02}-{dice.randint(1, 28):02},"
            f"{dice.choice(['EUR', 'USD', 'CNY'])},{dice.uniform(5, 9000):.2f},"
            f"{dice.choice(['paid', 'open', 'late'])}\n"
            for row in range(_ROWS)
        )
        (folder / _ledger_name(number)).write_text("".join(rows), "utf-8")
