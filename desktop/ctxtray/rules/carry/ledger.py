"""The ledger: a short record of what the agent said and did, so that it need not find out again."""

import re
from collections import Counter, deque
from collections.abc import Container, Iterator

from ctxtray.logs import events as ev
from ctxtray.rules.carry.calls import ToolUse
from ctxtray.rules.carry.quoting import Excerpt, Quoter, Writer, without_private_keys
from ctxtray.rules.carry.scope import Scope

# In characters.
_LONGEST_WORDS, _LONGEST_ARGUMENTS, _LONGEST_RESULT = 16_000, 8000, 24_000
_RECENT_USES = 600_000

_MOST_FILES = 200
_SEPARATOR = re.compile(r"[/\\]")


class Action:
    """What is remembered of a tool use."""

    __slots__ = ("arguments", "command", "error", "file", "name", "names", "result", "seq")

    def __init__(self, use: ToolUse, file: str) -> None:
        self.seq, self.name, self.file = use.seq, use.name, file
        self.arguments = without_private_keys(use.raw_arguments[:_LONGEST_ARGUMENTS])
        self.result = Excerpt.of(use.seq, use.result, _LONGEST_RESULT).text
        self.command = "" if use.only_looks else use.command[:_LONGEST_ARGUMENTS]
        self.names: tuple[set[str], set[str]] | None = None
        """Those that the agent typed and those that it saw, once they have been looked for."""
        self.error = use.shell_error if use.command else "failed" if use.failed else ""

    @property
    def size(self) -> int:
        return len(self.arguments) + len(self.result) + 200


class Ledger:
    """Collects the newest words and actions of the agent, and the files that it has touched."""

    def __init__(self) -> None:
        self.said: deque[Excerpt] = deque(maxlen=200)
        """What the agent said in the open turn, or in the last one."""
        self.closing_words: deque[Excerpt] = deque(maxlen=40)
        self.actions: deque[Action] = deque()
        self.changed: dict[str, int] = {}
        """Files with the seq of their last change, the newest last."""
        self.read: dict[str, int] = {}
        self._size = 0

    @property
    def last_words(self) -> Excerpt | None:
        return (
            self.said[-1] if self.said else self.closing_words[-1] if self.closing_words else None
        )

    def add_words(self, message: ev.Message) -> Excerpt | None:
        if not (text := message.text.strip()):
            return None
        self.said.append(Excerpt.of(message.seq, text, _LONGEST_WORDS))
        return self.said[-1]

    def end_turn(self) -> None:
        if self.said:
            self.closing_words.append(self.said[-1])
        self.said.clear()

    def add_tool_use(self, use: ToolUse) -> None:
        changed, read = use.changed_files, use.read_file
        for files, paths in ((self.changed, changed), (self.read, [read] if read else [])):
            for path in paths:
                files.pop(path := path[:1000], None)
                files[path] = use.seq
                if len(files) > _MOST_FILES:
                    del files[next(iter(files))]
        self.actions.append(
            action := Action(use, (changed[0] if len(changed) == 1 else read)[:1000])
        )
        self._size += action.size
        while self._size > _RECENT_USES:
            self._size -= self.actions.popleft().size

    def withdraw(self, seqs: Container[int]) -> None:
        """The files stay, since a change to one is not undone with the prompt."""
        for texts in (self.said, self.closing_words):
            for text in [text for text in texts if text.seq in seqs]:
                texts.remove(text)
        self.actions = deque(action for action in self.actions if action.seq not in seqs)
        self._size = sum(action.size for action in self.actions)


def last_action(ledger: Ledger, scope: Scope, quote: Quoter) -> str:
    action = next(
        (action for action in reversed(ledger.actions) if scope.may_quote(action.seq)), None
    )
    if ledger.actions and scope.in_tail(ledger.actions[-1].seq):
        return "Last action: see the steps that follow this message."
    if action is None:
        return "Last action: (none)"
    call = quote.line(f"{action.name} {action.arguments}", 60)
    return f"Last action: [seq {action.seq}] {call}{f' ({action.error})' if action.error else ''}"


def ledger_writers(
    ledger: Ledger, cwd: str | None, scope: Scope, quote: Quoter, budget: int, spare: int
) -> Iterator[tuple[Writer, int]]:
    """`spare` is what the tail could not use. It goes to the agent's words, which a request often points back to."""
    closings = [words for words in ledger.closing_words if scope.may_quote(words.seq)][-3:]
    for words in closings:
        most = max(120, budget // 25 if words is closings[-1] else budget // 70)
        yield (
            quote.block(f"You ended a turn at seq {words.seq} with:", words, start_share=0.65),
            most + spare // 4,
        )
    said = [words for words in ledger.said if scope.may_quote(words.seq)][-6:]
    lines = [
        f"at seq {words.seq}: {quote.line(words.text, 80 + spare // 100)}"
        for words in reversed(said)
    ]
    yield (
        quote.listing("You said in this turn, newest first:", lambda: lines),
        max(120, budget // 80) + spare // 8,
    )
    yield files_writer("Files changed", ledger.changed, cwd, scope, quote), max(200, budget // 40)
    only_read = {path: seq for path, seq in ledger.read.items() if path not in ledger.changed}
    yield files_writer("Files read", only_read, cwd, scope, quote), budget // 70
    yield commands_writer(ledger, scope, quote), max(150, budget // 50)


def files_writer(
    label: str, files: dict[str, int], cwd: str | None, scope: Scope, quote: Quoter
) -> Writer:
    """The newest first. A folder that most of them lie in is named once."""
    paths = [path for path, seq in reversed(files.items()) if scope.may_quote(seq)][:80]
    quote.prepare(paths)
    paths = [
        quote.mask(path).removeprefix(quote.mask(f"{cwd}/")) for path in paths
    ]  # a term can span folders
    folders = Counter(
        path[: found.end()] for path in paths for found in _SEPARATOR.finditer(path, 12)
    )
    root = max(folders, key=lambda folder: (folders[folder] - 2) * len(folder), default="")
    if folders[root] < 3:
        return quote.listing(
            f"{label}:", lambda: (quote.line(path, 100) for path in paths), separator=", "
        )
    short = [f"…/{path.removeprefix(root)}" if path.startswith(root) else path for path in paths]
    heading = f"{label} (…/ is {quote.line(root, 100)}):"
    return quote.listing(heading, lambda: (quote.line(path, 100) for path in short), separator=", ")


def commands_writer(ledger: Ledger, scope: Scope, quote: Quoter) -> Writer:
    """Each command once, with the end of its last output: in a pipe, a failed test still exits with 0."""

    def lines() -> Iterator[str]:
        seen = set()
        for action in reversed(ledger.actions):
            if action.command and action.command not in seen:
                seen.add(action.command)
                if scope.may_quote(action.seq):
                    output = quote.line(action.result, 40 if action.error else 20, from_end=True)
                    ending = f"{action.error}, " if action.error else ""
                    yield f'at seq {action.seq}: {quote.line(action.command, 40)} → {ending}ended "{output}"'

    return quote.listing("Recent commands, newest first:", lines)


def file_name(path: str) -> str:
    return _SEPARATOR.split(path)[-1]
