"""The demo's story.

An agent is given a rule and reads until its window is red. After the click it still knows the rule.
A keep that is added on the way holds from the next request on, and in the new window too.
"""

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
from ctxtray.demo.model import ModelServer, Reply, models_row, offline_environment
from ctxtray.logs.dialect import Json
from ctxtray.notes.keep_editing import KeepEditor
from ctxtray.paths import DshHome
from ctxtray.rules.session.estimate import rough_tokens
from ctxtray.settings import Settings

_SESSION = "demo"
_MODEL = "scripted-demo"
_WINDOW_SIZE = 200_000
_RESERVE = 8000
_LIMIT = _WINDOW_SIZE * Settings().threshold_ratio + Settings().fallback_buffer_tokens
_TASK = "Find the invoice that breaks the importer. Check every ledger file."
_RULE = "Demo: fix the flaky importer. One rule: never edit a ledger file, and never push."
_KEEP = "Give every amount with its currency."
_INVOICE = "INV-00042"
_CHECK = f"You are in a new window. What was my rule? And what did the row of {_INVOICE} say?"
_LEDGERS = [f"ledger-{number:02}.csv" for number in range(1, 41)]
_ROWS = 380
_PAUSE_AT_PERCENT = 93


class _Agent(ModelServer):
    """The demo's model. It reads ledgers unless its script says otherwise."""

    def __init__(self) -> None:
        super().__init__()
        self.script: list[Callable[[str], Reply]] = []
        """The next replies, each made from the JSON of the messages that the agent is sent."""
        self._files_read = 1  # the script reads the first
        self._last_prompt = 0

    def answer(self, request: Json) -> Reply:
        parts = [request.get(part) for part in ("system", "tools", "messages")]
        prompt = rough_tokens(json.dumps(parts))
        if not request.get("tools"):  # dsh asks for a title
            return Reply("Demo: fix the flaky importer", prompt_tokens=prompt)
        if self.script:
            make_reply = self.script.pop(0)
            reply = make_reply(json.dumps(request["messages"]))
        else:
            reply = self._work(gauge=100 * prompt / _LIMIT)
        reply.prompt_tokens = prompt
        reply.cached_tokens = self._last_prompt if self._last_prompt < prompt else 0
        self._last_prompt = prompt
        return reply

    def _work(self, gauge: float) -> Reply:
        if gauge >= _PAUSE_AT_PERCENT:
            return Reply("My window is almost full. Click the round button, and I will go on.")
        name = _LEDGERS[self._files_read % len(_LEDGERS)]
        self._files_read += 1
        delay = 4.0 if gauge >= Settings().remind_at else 1.1  # time to read the yellow toast
        return Reply(f"Checking `{name}`.", calls=[("read", {"file_path": name})], delay=delay)


def _keep_in(messages: str) -> str | None:
    """Return the newest keep in a request. The demo shows only what has reached the model."""
    keeps = re.findall(r"<keep added=[^>]*>([^<]+)</keep>", messages)
    return str(keeps[-1]) if keeps else None


def _greet_keep(messages: str) -> Reply:
    """Quote the keep, and read the first ledger."""
    keep = _keep_in(messages)
    text = f"Your keep for this project reached me at once: **{keep}**" if keep else "Starting."
    return Reply(text, calls=[("read", {"file_path": _LEDGERS[0]})], delay=1)


def _repeat_rule(messages: str) -> Reply:
    """Quote the rule from the request, so that the demo shows only what reached the model."""
    rule = re.search(r"One rule: ([^\\\"]+)", messages)
    if rule:
        text = f"Your rule came with me into this window: **{rule[1]}**"
    else:
        text = "I no longer know your rule."
    keep = _keep_in(messages)
    if keep:
        text += f"\n\nYour keep still holds: **{keep}**"
    text += "\n\nThat row is in an archived window, so I will look it up."
    search = ("ctx_history", {"action": "search", "query": f"{_INVOICE},"})
    return Reply(text, calls=[search], delay=1)


def _repeat_row(messages: str) -> Reply:
    """Quote the invoice's row from the result of the search."""
    rows = re.findall(rf"{_INVOICE},[\w,.-]+", messages)
    if not rows:
        return Reply("I could not find it.", delay=1)
    return Reply(f"From the archive, word for word: `{rows[-1]}`", delay=1)


class Story:
    """A context manager that runs dsh through the story, again and again, until it is left."""

    def __init__(self, root: Path, on_failure: Callable[[str], None]) -> None:
        from deepseek_harness import DeepSeekHarness

        self._home = DshHome(root / "dsh")
        self._on_failure = on_failure
        self._over = threading.Event()
        self._starting = threading.Lock()
        self._agent = _Agent()
        work = root / "importer"
        _write_ledgers(work)
        self._home.root.mkdir()
        models = models_row({_MODEL: _WINDOW_SIZE}, _RESERVE)
        self._home.patch.write_text(json.dumps([models]), "utf-8")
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
            KeepEditor.of(pick([self._home], _SESSION), Settings()).add(_KEEP, "project")
            self._agent.script = [_greet_keep]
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
        full_window = read_session(log).window_no
        while read_session(log).window_no == full_window:
            self._pause(0.5)
        self._pause(3)  # time to see the gauge drop

    def _pause(self, seconds: float) -> None:
        """Wait, or raise InterruptedError if the story is ended meanwhile."""
        if self._over.wait(seconds):
            raise InterruptedError


def _write_ledgers(folder: Path) -> None:
    folder.mkdir()
    dice = random.Random(1)
    for number, name in enumerate(_LEDGERS):
        rows = []
        for invoice in range(number * _ROWS, (number + 1) * _ROWS):
            date = f"2025-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
            currency = dice.choice(["EUR", "USD", "CNY"])
            amount = dice.uniform(5, 9000)
            state = dice.choice(["paid", "open", "late"])
            rows.append(f"INV-{invoice:05},{date},{currency},{amount:.2f},{state}\n")
        (folder / name).write_text("".join(rows), "utf-8")
