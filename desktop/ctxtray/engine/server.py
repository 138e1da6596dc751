"""The engine's process: one JSON line in for each question, and one out for each answer."""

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
# a few sessions that are reading long logs would make another session's step late.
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
    questions, answers = _take_pipes()
    engine = Engine(DshHome.at(arguments[0]))
    writing = threading.Lock()

    def answer(line: bytes) -> None:
        question = json.loads(line)  # the standard parser, since prompts can hold lone surrogates
        try:
            result = msgspec.to_builtins(engine.answer(msgspec.convert(question, AnyQuestion)))
        except Exception as error:
            result = msgspec.to_builtins(engine.report_crash(question.get("sessionId"), error))
        with writing, suppress(OSError):
            answers.write(json.dumps({"id": question["id"], "answer": result}).encode() + b"\n")
            answers.flush()

    sys.setswitchinterval(_SWITCH_SECONDS)
    # Each question gets a thread. In a pool, a step would wait while other sessions filled it.
    for line in questions:
        threading.Thread(target=answer, args=(line,), daemon=True).start()
    engine.close()
    os._exit(0)  # at once, since a thread may be waiting on a locked keyring


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the bridge's pipes out of the reach of worker processes and of any stray print."""
    questions = os.fdopen(os.dup(_STDIN), "rb")
    answers = os.fdopen(os.dup(_STDOUT), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, _STDIN)
    os.dup2(nowhere, _STDOUT)
    os.close(nowhere)
    return questions, answers
