"""The person at real `dsh web`, who is asked something and answers when the test says so."""

from pathlib import Path

from tests.support.harness import wait_for
from tests.support.model import Reply, call

WAITS = ("approval", "question", "plan")

_QUESTION = {
    "id": "db",
    "question": "Which database?",
    "options": [{"label": "SQLite"}, {"label": "Postgres"}],
}
_CALLS = {
    "approval": call("deploy"),
    "question": call("ask_user_question", questions=[_QUESTION]),
    "plan": call("exit_plan_mode", plan="# Migrate the ledger\n\n1. Copy the rows."),
}


class Person:
    """Start dsh with `rig.start("web", rows=[person.row])`. No method waits for the turn's end."""

    def __init__(self, rig):
        self._rig = rig
        self._folder = rig.work.parent / "person"
        self._folder.mkdir(exist_ok=True)
        plugin = str(Path(__file__).with_suffix(".mjs"))
        self.row = {
            "insert": [{"id": "person", "name": plugin, "config": {"folder": str(self._folder)}}]
        }

    def cause_wait(self, session, kind):
        """Start a turn in which the agent asks for one of WAITS."""
        if kind == "plan":
            session.command("/plan")
        self._start_turn(session, _CALLS[kind])

    def answer(self):
        """Allow the tool, choose the first option, or approve the plan."""
        (self._folder / "answer").touch()

    def cause_failure(self, session, words="Insufficient Balance"):
        self._start_turn(session, Reply(refusal=words))

    def start_job(self, session):
        self._start_turn(session, call("build"))

    def finish_job(self):
        (self._folder / "job").touch()

    def _start_turn(self, session, reply):
        self._rig.model.script(reply)
        session.send("Migrate the ledger")
        wait_for(lambda: not self._rig.model.replies)
