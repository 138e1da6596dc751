"""The script of the demo: what the user types, and what the model answers.

  1. The user states a rule, adds a keep (a standing instruction), and gives the agent a task.
  2. The agent reads ledger files until its window is almost full.
  3. It pauses, so that whoever is watching can try the round button or Continue. If they do not,
     it reads on until the window rolls over automatically.
  4. In the new window or session, it is asked for the rule and for a row that it read earlier.
  5. The story goes on from step 2.

The model's answers quote only what is in the request, so the demo shows what really reached it.
"""

import json
import random
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from ctxtray.archive.catalog import pick
from ctxtray.archive.lineage import later_logs
from ctxtray.archive.readings import read_session
from ctxtray.connection.install import connect
from ctxtray.demo.dsh import WebDsh, web_rows
from ctxtray.demo.model import ModelServer, Reply, models_row, offline_environment
from ctxtray.logs.dialect import Json
from ctxtray.notes.keep_editing import KeepEditor
from ctxtray.paths import DshHome
from ctxtray.rules.session.estimate import rough_tokens
from ctxtray.settings import Settings

_SESSION = "demo"
_MODEL = "scripted-demo"
_WINDOW_SIZE = 200_000
_OUTPUT_RESERVE = 8000
_ROLLOVER_TOKENS = _WINDOW_SIZE * Settings().threshold_ratio + Settings().fallback_buffer_tokens
_TASK = "Find the invoice that breaks the importer. Check every ledger file."
_RULE = "Demo: fix the flaky importer. One rule: never edit a ledger file, and never push."
_KEEP = "Give every amount with its currency."
_INVOICE = "INV-00042"
_MEMORY_QUESTION = (
    f"You are in a new {{place}}. What was my rule? And what did the row of {_INVOICE} say?"
)
_LEDGERS = [f"ledger-{number:02}.csv" for number in range(1, 41)]
_ROWS_PER_LEDGER = 380
_PAUSE_AT_PERCENT = 93
_PAUSE_SECONDS = 30
_PAUSE_MESSAGE = (
    "My window is almost full, and will roll over by itself as I go on. I pause for half a minute, "
    "in case you would like to try the round button."
)


class _Agent(ModelServer):
    """The demo's model. It reads ledgers unless its script says otherwise."""

    def __init__(self, is_continued: Callable[[], bool]) -> None:
        super().__init__()
        self._is_continued = is_continued
        """Whether the person has gone on in a new session."""
        self.script: list[Callable[[str], Reply]] = []
        """The next replies, each made from the JSON of the messages that the agent is sent."""
        self._files_read = 1  # the script reads the first
        self._last_prompt_tokens = 0
        self._has_paused = False
        """Whether it has paused in this window."""

    def answer(self, request: Json) -> Reply:
        parts = [request.get(part) for part in ("system", "tools", "messages")]
        prompt_tokens = rough_tokens(json.dumps(parts))
        if not request.get("tools"):  # dsh asks for a title
            return Reply("Demo: fix the flaky importer", prompt_tokens=prompt_tokens)
        has_rolled_over = prompt_tokens < self._last_prompt_tokens
        if has_rolled_over:
            self._has_paused = False
        if self.script:
            make_reply = self.script.pop(0)
            reply = make_reply(json.dumps(request["messages"]))
        elif "write your notes now" in json.dumps(request["messages"][-1]):  # the engine's words
            reply = self._write_notes()
        elif has_rolled_over:
            reply = Reply("I have room again.")
        else:
            reply = self._work(gauge=100 * prompt_tokens / _ROLLOVER_TOKENS)
        reply.prompt_tokens = prompt_tokens
        has_grown = prompt_tokens > self._last_prompt_tokens
        reply.cached_tokens = self._last_prompt_tokens if has_grown else 0
        self._last_prompt_tokens = prompt_tokens
        return reply

    def _write_notes(self) -> Reply:
        text = f"I have read {self._files_read} ledgers, and none of them breaks the importer."
        return Reply(calls=[("ctx_notes", {"action": "write", "text": text})], delay=1)

    def _work(self, gauge: float) -> Reply:
        """Read the next ledger, or pause or stop. `gauge` is how full the window is, in percent."""
        if self._is_continued():
            return Reply("You have gone on in a new session, so I stop here.")
        if gauge >= _PAUSE_AT_PERCENT and not self._has_paused:
            self._has_paused = True
            return Reply(_PAUSE_MESSAGE)
        name = _LEDGERS[self._files_read % len(_LEDGERS)]
        self._files_read += 1
        delay = 4.0 if gauge >= Settings().remind_at else 1.1  # time to read the yellow toast
        return Reply(f"Checking `{name}`.", calls=[("read", {"file_path": name})], delay=delay)


def _newest_keep(messages: str) -> str | None:
    """Return the text of the newest keep in a request's messages, or None if there is none."""
    keeps = re.findall(r"<keep added=[^>]*>([^<]+)</keep>", messages)
    return str(keeps[-1]) if keeps else None


def _acknowledge_keep(messages: str) -> Reply:
    """Quote the keep, and read the first ledger."""
    keep = _newest_keep(messages)
    text = f"Your keep for this project reached me at once: **{keep}**" if keep else "Starting."
    return Reply(text, calls=[("read", {"file_path": _LEDGERS[0]})], delay=1)


def _repeat_rule(messages: str) -> Reply:
    """Quote the rule from the request, so that the demo shows only what reached the model."""
    # `messages` is JSON, so the rule ends at the closing quote or at an escape such as \n.
    rule = re.search(r"One rule: ([^\\\"]+)", messages)
    if rule:
        text = f"Your rule came with me into this window: **{rule[1]}**"
    else:
        text = "I no longer know your rule."
    keep = _newest_keep(messages)
    if keep:
        text += f"\n\nYour keep still holds: **{keep}**"
    text += "\n\nThat row is in an archived window, so I will look it up."
    search = ("ctx_history", {"action": "search", "query": f"{_INVOICE},"})
    return Reply(text, calls=[search], delay=1)


def _repeat_row(messages: str) -> Reply:
    """Quote the invoice's row from the result of the search."""
    rows = re.findall(rf"{_INVOICE},[\w,.-]+", messages)  # INV-00042,2025-03-14,EUR,12.50,paid
    if not rows:
        return Reply("I could not find it.", delay=1)
    hint = "**Continue**, in the panel or above, takes all this into a new session."
    return Reply(f"From the archive, word for word: `{rows[-1]}`\n\n{hint}", delay=1)


class Story:
    """A context manager that starts dsh and plays the story in a thread, until the block ends.

    All files go under `root`. If the story fails, `on_failure` is called with the cause.
    """

    def __init__(self, root: Path, on_failure: Callable[[str], None]) -> None:
        self._home = DshHome(root / "dsh")
        self._on_failure = on_failure
        self._stopped = threading.Event()
        self._session_id = _SESSION
        self._window_no = 1
        self._agent = _Agent(is_continued=lambda: self._continued_in() is not None)
        work = root / "importer"
        _write_ledgers(work)
        self._home.root.mkdir()
        rows = [models_row({_MODEL: _WINDOW_SIZE}, _OUTPUT_RESERVE), *web_rows(_MODEL)]
        self._home.patch.write_text(json.dumps(rows), "utf-8")
        connect(self._home)
        environment = {
            **offline_environment(self._agent.url),
            "DSH_HOME": str(self._home.root),
            "HOME": str(root),
            "USERPROFILE": str(root),
        }
        self._dsh = WebDsh(work, environment)

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stopped.set()
        self._dsh.close()
        self._agent.close()

    def _run(self) -> None:
        try:
            self._agent.script = [lambda _messages: Reply("Understood.")]
            self._dsh.say(self._session_id, _RULE)
            KeepEditor.of(pick([self._home], _SESSION), Settings()).add(_KEEP, "project")
            self._agent.script = [_acknowledge_keep]
            prompt = _TASK
            while True:
                self._dsh.say(self._session_id, prompt)
                place = self._wait_for_new_context()
                while place:
                    self._ask_what_it_remembers(place)
                    place = self._wait_for_new_context()
                prompt = "continue"
        except Exception as error:
            if not self._stopped.is_set():
                self._on_failure(str(error))

    def _ask_what_it_remembers(self, place: str) -> None:
        """Ask the agent for the rule and the invoice's row. `place` is "window" or "session"."""
        self._pause(3)  # time to see the gauge drop
        self._agent.script = [_repeat_rule, _repeat_row]
        self._dsh.say(self._session_id, _MEMORY_QUESTION.format(place=place))

    def _wait_for_new_context(self) -> str | None:
        """Wait for a rollover or a continued session, and return "window" or "session".

        Return None if neither has happened by the end of the agent's pause.
        """
        deadline = time.monotonic() + _PAUSE_SECONDS
        while time.monotonic() < deadline:
            new_id = self._continued_in()
            if new_id:
                self._session_id = new_id
            window_no = read_session(pick([self._home], self._session_id).log).window_no
            if new_id or window_no != self._window_no:
                self._window_no = window_no
                return "session" if new_id else "window"
            self._pause(0.5)
        return None

    def _continued_in(self) -> str | None:
        """Return the id of the session in which the person has continued the story's, if any."""
        later = later_logs(pick([self._home], self._session_id).log, self._session_id)
        return later[0].guessed_id if later else None

    def _pause(self, seconds: float) -> None:
        """Wait, or raise InterruptedError if the story is ended meanwhile."""
        if self._stopped.wait(seconds):
            raise InterruptedError


def _write_ledgers(folder: Path) -> None:
    """Write the CSV files of made-up invoices that the agent reads."""
    folder.mkdir()
    generator = random.Random(1)
    for number, name in enumerate(_LEDGERS):
        rows = []
        for invoice in range(number * _ROWS_PER_LEDGER, (number + 1) * _ROWS_PER_LEDGER):
            date = f"2025-{generator.randint(1, 12):02}-{generator.randint(1, 28):02}"
            currency = generator.choice(["EUR", "USD", "CNY"])
            amount = generator.uniform(5, 9000)
            state = generator.choice(["paid", "open", "late"])
            rows.append(f"INV-{invoice:05},{date},{currency},{amount:.2f},{state}\n")
        (folder / name).write_text("".join(rows), "utf-8")
