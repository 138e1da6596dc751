"""Planning and making a rollover on a hand-written log, with no engine."""

from ctxtray.archive.tracker import Tracker
from ctxtray.rules.carry.anchor_format import MESSAGE, anchor_parts
from ctxtray.rules.carry.inputs import RolloverOptions, Sources
from ctxtray.rules.carry.plan import plan_rollover
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.masking import Masker
from ctxtray.rules.policy.lines import SummaryConfig, lines_for
from ctxtray.settings import Settings
from tests.support.logs import LogWriter, text


def plan(writer, rollover=None, *, sources=None, settings=None, masker=Masker):
    tracker = Tracker(writer.log, Recap)
    tracker.refresh()
    session = tracker.session
    settings = settings or Settings()
    room = room_for(session, settings, lines_for(session, settings, SummaryConfig()))
    return plan_rollover(
        session,
        tracker.listener(Recap),
        room,
        sources or Sources(),
        rollover or RolloverOptions(),
        masker(),
    )


def roll_over(writer, rollover=None, **options):
    carry = plan(writer, rollover, **options)
    kept = len(writer.surface) - 1 - len(carry.archived)
    writer.compact(carry.anchor, keep=kept, tokens=sum(node.tokens for node in carry.archived))
    return carry


def part(anchor, name):
    """The text of one part of an anchor, or nothing."""
    return next(
        (anchor[found.start : found.end] for found in anchor_parts(anchor) if found.name == name),
        "",
    )


def journal_lines(anchor):
    """The lines of an anchor's journal, without its introduction."""
    return part(anchor, "journal").splitlines()[1:]


def person_says(anchor):
    """The texts that an anchor gives as the person's."""
    return [found["text"] for found in MESSAGE.finditer(anchor) if found["tag"] == "person"]


class Conversation(LogWriter):
    """A log written turn by turn."""

    turns = 0

    def begin(self, prompt=None):
        self.turns += 1
        self.event("turn/start", {"turn": self.turns})
        return None if prompt is None else self.user(prompt)

    def end(self, words="Done.", reason="completed"):
        if words:
            self.assistant(words)
        self.event("turn/end", {"turn": self.turns, "reason": {"kind": reason}})

    def turn(self, prompt, words="Done."):
        seq = self.begin(prompt)
        self.end(words)
        return seq

    def failed_tool(self, name, arguments, error):
        step = self.assistant(calls=[(name, arguments)])
        return self.result(f"c{step}-0", error, error=True)

    def work(self):
        """A step too large for any tail, so that a cut takes all that came before it."""
        self.tool("read", {"file_path": "ledger.csv"}, "a row of the ledger\n" * 6000)
        self.assistant("Read.")

    def anchor(self, rollover=None, **options):
        self.work()
        return plan(self, rollover, **options).anchor

    def withdraw(self, seq):
        """Replace the surface from this prompt on, as a plugin does that takes a prompt back."""
        at = self.surface.index(seq)
        replace = {"op": "replace", "startSeq": seq, "endSeq": self.surface[-1]}
        self.surface[at:] = [self.seq]
        self.event(
            "user/message",
            {"content": text("(undone)"), "source": {"kind": "plugin:undo"}},
            surfaceOp=replace,
        )
