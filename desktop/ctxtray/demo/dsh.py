"""Running dsh for the demo, and typing prompts into it.

It uses the `web` profile, since no other can create a new session. A small plugin,
`resources/demo/driver.mjs`, reads our prompts from standard input, and prints a line when each turn
has ended.
"""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from ctxtray.errors import CtxtrayError
from ctxtray.logs.dialect import Json
from ctxtray.paths import resource

CALLING_OUT = (
    "deepseek-account",
    "llm-deepseek-account",
    "account-controller",
    "ui-settings-account",
    "plugin-manager",
    "ui-plugin-manager",
    "web-search-deepseek",
    "web-deepseek-api",
    "web-fetch-http",
    "session-telemetry-otel",
)
"""The ids of the plugins in dsh's web profile that could reach the network."""

_TURN_ENDED = "ctxtray demo: the turn has ended"
_EXIT_SECONDS = 10


def web_rows(model: str) -> list[Json]:
    """Return the patch file entries that keep dsh offline, choose its model and load the driver."""
    driver = {
        "id": "ctxtray-demo",
        "name": str(resource("demo/driver.mjs")),
        "config": {"turnEnded": _TURN_ENDED},
    }
    return [
        *({"id": name, "disabled": True} for name in CALLING_OUT),
        {"id": "agent-default-model", "config": {"provider": "deepseek-official", "model": model}},
        {"insert": [driver]},
    ]


class WebDsh:
    """A `dsh web` process. The patch file of its home must contain the entries from `web_rows`."""

    def __init__(self, work: Path, environment: dict[str, str]) -> None:
        from deepseek_harness_runtime import bundled_runtime_path

        self._process = subprocess.Popen(
            [bundled_runtime_path(), "--profile", "web", "--no-open", "--port", "0"],
            cwd=work,
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )

    def say(self, session_id: str, text: str) -> None:
        """Send a prompt to a session, creating that if needed, and wait for the turn to end.

        If dsh exits first, raise CtxtrayError with its last line of output.
        """
        prompt = json.dumps({"sessionId": session_id, "text": text})
        print(prompt, file=self._process.stdin, flush=True)
        last_line = ""
        for line in self._process.stdout or ():
            if line.strip() == _TURN_ENDED:
                return
            last_line = line.strip() or last_line
        raise CtxtrayError(last_line)

    def close(self) -> None:
        """Close dsh's input, which makes it exit, and kill it if it takes too long."""
        if self._process.stdin:
            with suppress(OSError):
                self._process.stdin.close()
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
