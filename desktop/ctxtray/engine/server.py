"""The engine's main loop, which talks to the bridge over standard input and output.

Each question is one line of JSON with an `id`, and so is its answer. Answers may come in any order.

  in:  {"id": 1, "kind": "hello", "protocol": 3, "profile": "web"}
  out: {"id": 1, "answer": true}
"""

import json
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import BinaryIO

import msgspec

from ctxtray.app_log import open_log
from ctxtray.engine.core import Engine
from ctxtray.engine.protocol import AnyQuestion
from ctxtray.paths import DshHome

# After each read of a file, a thread may wait this long for the GIL. At Python's default of 5 ms,
# a few sessions that are reading long logs would make another session's answer miss its deadline.
_SWITCH_SECONDS = 0.0002

_STDIN = 0
_STDOUT = 1


def main(arguments: list[str]) -> None:
    """Serve the dsh home that the first argument names, until dsh closes our input.

    With no argument, return at once: `doctor` only wants to know that the engine loads.
    """
    if not arguments:
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for dsh, and we end when it does
    open_log("engine")
    questions, answers = _detach_pipes()
    engine = Engine(DshHome.at(arguments[0]))
    write_lock = threading.Lock()

    def answer(line: bytes) -> None:
        question = json.loads(line)  # msgspec refuses the lone surrogates that prompts can hold
        try:
            result = msgspec.to_builtins(engine.answer(msgspec.convert(question, AnyQuestion)))
        except Exception as error:
            result = msgspec.to_builtins(engine.report_crash(question.get("sessionId"), error))
        with write_lock, suppress(OSError):
            answers.write(json.dumps({"id": question["id"], "answer": result}).encode() + b"\n")
            answers.flush()

    sys.setswitchinterval(_SWITCH_SECONDS)
    # Each question gets its own thread. Slow sessions could fill a pool, and hold up the others.
    for line in questions:
        threading.Thread(target=answer, args=(line,), daemon=True).start()
    engine.close()
    os._exit(0)  # at once, since a thread may be waiting on a locked keyring


def _detach_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Return private copies of standard input and output, and point both at the null device.

    A worker process or a stray `print` can then neither read a question nor corrupt an answer.
    """
    questions = os.fdopen(os.dup(_STDIN), "rb")
    answers = os.fdopen(os.dup(_STDOUT), "wb")
    null_device = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_device, _STDIN)
    os.dup2(null_device, _STDOUT)
    os.close(null_device)
    return questions, answers
