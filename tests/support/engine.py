"""Asking the engine the bridge's questions about hand-written logs, with no dsh."""

import uuid

from ctxtray.archive.readings import read_session
from ctxtray.commands.inbox import Inbox, new_command
from ctxtray.connection.engine_state import read_state
from ctxtray.connection.install import connect
from ctxtray.engine import protocol
from ctxtray.engine.core import Engine
from tests.support.logs import LogWriter, text

HOST = {
    "auto": True,
    "thresholdRatio": 0.8,
    "headroomTokens": 65_536,
    "retainRatio": 0.16,
    "yields": True,
}
"""The terms of dsh 0.2.1's own compaction."""


def shorten(writer, seq, content):
    """Replace a tool result, as dsh's pruner and a trim do."""
    (node,) = [node for node in read_session(writer.log).surface if node.seq == seq]
    writer.event("compaction/prune", {"shadowedSeqs": [seq], "shadowedTokenCount": node.tokens})
    writer.surface[writer.surface.index(seq)] = writer.seq
    message = {"content": text(content), "source": {"kind": "tool"}}
    return writer.event(
        "tool/result",
        {"message": message},
        surfaceOp={"op": "replace", "startSeq": seq, "endSeq": seq},
    )


class EngineRig:
    """An engine on a connected home."""

    def __init__(self, home):
        connect(home)
        self.home = home
        self.inbox = Inbox(home)
        self.engine = Engine(home)
        self._ids = []

    def session(self, session_id="s1", **options):
        """A new session that dsh has loaded. The options are LogWriter's."""
        self._ids.append(session_id)
        self.wake()
        return EngineSession(self, session_id, **options)

    def answer(self, question):
        """Ask the engine, and write at once what its thread would publish a moment later."""
        answer = self.engine.answer(question)
        self.engine._publisher.flush()
        return answer

    def wake(self, **fields):
        return self.answer(
            protocol.Wake(
                **{"sessions": self._ids, "loads_sessions": False, "clashes": [], **fields}
            )
        )

    def restart(self):
        """Forget all that is not on disk, as a crash does."""
        self.engine.close()
        self.engine = Engine(self.home)
        self.wake()

    def incidents(self):
        """The kinds raised so far. This restarts the engine, which makes it write them."""
        self.restart()
        state = read_state(self.home)
        return [incident.kind for incident in state.incidents] if state else []


class EngineSession(LogWriter):
    """A log to write, and the questions that the bridge would ask about it as it stands."""

    def __init__(self, rig, session_id, **options):
        super().__init__(rig.home, session_id, **options)
        self._rig = rig
        self.turn = None
        self._turns = 0

    def start_turn(self):
        self._turns += 1
        self.turn = self._turns
        self.event("turn/start", {"turn": self.turn})

    def end_turn(self, reason="completed"):
        self.event("turn/end", {"turn": self.turn, "reason": {"kind": reason}})
        self.turn = None

    def send(self, action="rollover", window_no=1, **options):
        """Put a command in the inbox, and return a function that gives its receipt, if any."""
        command = new_command(action, self.id, window_no, **options)
        self._rig.inbox.send(command)
        return lambda: self._rig.inbox.receipt(command.id)

    def question(self, kind, **fields):
        resting = self.turn is None
        facts = {
            "session_id": self.id,
            "seq": self.seq,
            "resting": resting,
            "idle": resting,
            "host": HOST,
        }
        turn = self.turn if kind in (protocol.Step, protocol.Routed, protocol.Overflow) else None
        return kind(**{**facts, "turn": turn, **fields})

    def ask(self, kind, **fields):
        """One question. Nothing that the answer orders is done."""
        return self._rig.answer(self.question(kind, **fields))

    def converse(self, kind, **fields):
        """Ask, append what is ordered and ask again, as the bridge does. Return the last answer."""
        directive = self.ask(kind, **fields)
        while directive.cut or directive.trim:
            if directive.trim:
                self.append_trim(directive.trim)
            else:
                self.append_cut(directive.cut)
                fields["outcome"] = protocol.CutOutcome(directive.cut.id, directive.cut.trigger)
            directive = self.ask(kind, **fields)
        for message in directive.messages:
            self.message("user/message", message)
        if directive.followup:
            self.message("user/message", directive.followup)
        return directive

    def step(self, **fields):
        return self.converse(protocol.Step, **{"first": False, "messages": [], **fields})

    def idle(self, **fields):
        return self.converse(protocol.Idle, **{"turn_ended": False, **fields})

    def call(self, tool, **arguments):
        return self.ask(protocol.ToolCall, name=tool, arguments=arguments)

    def slash(self, name, words="", **fields):
        return self.converse(
            protocol.SlashCommand,
            name=name,
            input=words,
            **{"command_id": uuid.uuid4().hex, **fields},
        )

    def append_trim(self, trim):
        for stub in trim.stubs:
            shorten(self, stub.seq, stub.text)

    def append_cut(self, cut):
        """Append the cut's events, and keep the text of its anchor in `self.anchor`."""
        bracket = {"compactionId": cut.id, "turn": cut.turn}
        first = self.surface.index(cut.seqs[0])
        tokens = sum(node.tokens for node in read_session(self.log).surface if node.seq in cut.seqs)
        self.event("compaction/start", bracket)
        self.event(
            "compaction/summary",
            {**bracket, "shadowedSeqs": cut.seqs, "shadowedTokenCount": tokens},
        )
        self.surface[first : first + len(cut.seqs)] = [self.seq]
        self.event(
            "user/message",
            cut.anchor,
            surfaceOp={"op": "replace", "startSeq": cut.seqs[0], "endSeq": cut.seqs[-1]},
        )
        self.event("compaction/end", bracket)
        self.anchor = cut.anchor["content"][0]["text"]
