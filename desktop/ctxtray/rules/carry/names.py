"""The names in use: identifiers and files that the agent is likely to need again, grouped by where they stand."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from ctxtray.rules.carry.ledger import Action, Ledger, file_name
from ctxtray.rules.carry.quoting import Quoter
from ctxtray.rules.carry.scope import Scope

MOST_TOKENS = 2000

_SUFFIXES = (
    "[ch]|cpp|css?|go|html|java|[cm]?[jt]sx?|json|kt|md|php|py|rb|rs|sh|sql|swift|toml|ya?ml"
)
_WORD = re.compile(rf"[A-Za-z_][\w-]{{3,59}}+(?:\.(?:{_SUFFIXES})\b(?!\())?", re.ASCII)
_NAME = re.compile(r"[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]|\.")  # camelCase, snake_case or a file
_RANDOM = re.compile(r"(?:\d\D*){4}|(?:[A-Z][a-z]?\d?){5}[a-z]")
_HIT = re.compile(r"(\S+?\.\w{1,5})[:-]\d+[:-]")
_KEY = re.compile(r'"\w+":')
_ESCAPE = re.compile(r"\\[nrt]")
_OWN_USE = 6  # a name that the agent typed counts as much as this many that it only saw
_LOOK_AHEAD = 4  # tool uses
_HALF_LIFE = 60  # tool uses
_CONTEXT = 60  # characters around a name, in which masking may find a label for it


class NameIndex:
    """Ranks the names in the recent tool uses, by how often and how lately the agent typed or saw them."""

    def __init__(self, ledger: Ledger) -> None:
        self._uses = [(action, *_names_of(action)) for action in ledger.actions]

    def size(self, quote: Quoter, tokens: int) -> int:
        """The most that `write` can take of these tokens."""
        names = set().union(*(typed | seen for _action, typed, seen in self._uses))
        return min(tokens, quote.measure("  ".join(names)) + 10 * min(len(names), len(self._uses)))

    def write(self, scope: Scope, quote: Quoter, known: str, tokens: int) -> str:
        """`known` is the rest of the anchor. A name that stands there or in the tail is not repeated."""
        heading = "Names in use, by the file in which you last met them:"
        groups: dict[str, list[tuple[str, str]]] = {}
        room = tokens - quote.measure(heading) - 8
        for name, action in self._ranked(scope, known):
            file = file_name(quote.mask(_file_of(name, action))) or "other"
            room -= quote.measure(name if file in groups else f"{name}\n- {file}: ")
            if room < 0:
                break
            groups.setdefault(file, []).append((name, _context(name, action)))
        quote.prepare([context for group in groups.values() for _name, context in group])
        # A password can look like a name, and only the text around it tells them apart.
        safe = {
            file: [
                name
                for name, context in group
                if quote.mask(context).count(name) == context.count(name)
            ]
            for file, group in groups.items()
        }
        lines = [
            f"- {quote.line(file, 30)}: {' '.join(names)}" for file, names in safe.items() if names
        ]
        text = "\n".join([heading, *lines]) if lines else ""
        return (
            text if quote.measure(text) <= tokens else quote.first(text, tokens).rpartition(" ")[0]
        )

    def _ranked(self, scope: Scope, known: str) -> Iterator[tuple[str, Action]]:
        scores: defaultdict[str, float] = defaultdict(float)
        places: dict[str, Action] = {}
        visible = _names(known)
        for age, (action, typed, seen) in enumerate(reversed(self._uses)):
            if scope.in_tail(action.seq):
                visible |= typed | seen
            elif scope.may_quote(action.seq):
                weight = 0.5 ** (age / _HALF_LIFE)
                for names, worth in ((typed, _OWN_USE * weight), (seen, weight)):
                    for name in names:
                        scores[name] += worth
                        if name not in places or (action.file and not places[name].file):
                            places[name] = action
        ranked = sorted(
            scores.keys() - visible, key=lambda name: (-scores[name] / (len(name) + 12), name)
        )
        return ((name, places[name]) for name in ranked if not _RANDOM.search(name))


def _context(name: str, action: Action) -> str:
    text = action.arguments if name in action.arguments else action.result
    start = text.find(name)
    return text[max(0, start - _CONTEXT) : start + len(name) + _CONTEXT]


def _file_of(name: str, action: Action) -> str:
    """A search gives the file at the start of each line."""
    at = -1 if action.file else action.result.find(name)
    line = action.result[max(action.result.rfind("\n", 0, at) + 1, at - 500) : at] if at > 0 else ""
    return found[1] if (found := _HIT.match(line)) else action.file


def look_ahead(ledger: Ledger) -> None:
    """Find the names of the newest tool uses now, a few at each step, so that a click need not wait for them all."""
    for action in islice(reversed(ledger.actions), _LOOK_AHEAD):
        _names_of(action)


def _names_of(action: Action) -> tuple[set[str], set[str]]:
    if action.names is None:
        typed = _names(_KEY.sub(" ", _ESCAPE.sub(" ", action.arguments)))
        action.names = typed, _names(_ESCAPE.sub(" ", action.result))
    return action.names


def _names(text: str) -> set[str]:
    distinct = " ".join(set(text.split()))  # much shorter, and so quicker to search
    return set(filter(_NAME.search, set(_WORD.findall(distinct))))
