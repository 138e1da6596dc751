"""`likelyTokens`: the provider's count, plus the change since at rates learnt from the session itself.

Text is weighed in two parts, narrow (Latin, code) and wide (CJK), since tokenizers differ most in the second.
"""

from collections.abc import Callable
from math import ceil

from msgspec import Struct, field

from ctxtray.logs.events import Message
from ctxtray.rules.session.meter import OVERHEAD

ScriptTokens = tuple[int, int]
TokenCounter = Callable[[str], ScriptTokens]

_NARROW_CHARACTERS = (
    3.4  # in a token. This and _CALL_TOKENS fit DeepSeek's counts: see bench/snapshots.py.
)
_CALL_TOKENS = 30  # the markup round a tool call
_IMAGE_TOKENS = 1000
_PRIOR_TOKENS = 200.0  # as much evidence as this stands behind the starting rates of 1
_RATE_RANGE = (0.3, 4.0)
_UNCOUNTED_TO_DOUBT = 3  # one interrupted answer has no count either


def by_script(text: str) -> ScriptTokens:
    """A token for every 3.4 narrow characters, and for each character that takes three bytes."""
    if text.isascii():
        return ceil(len(text) / _NARROW_CHARACTERS), 0
    wide = min(len(text), (len(text.encode("utf-8", "surrogatepass")) - len(text)) // 2)
    return ceil((len(text) - wide) / _NARROW_CHARACTERS), wide


def rough_tokens(text: str) -> int:
    return sum(by_script(text))


def fitting_length(text: str, tokens: int) -> int:
    """How many leading characters of the text fit in that many tokens."""
    length = min(len(text), int(tokens * _NARROW_CHARACTERS))
    while (size := rough_tokens(text[:length])) > tokens:
        length = length * tokens // size
    return length


def weigh(message: Message, count_tokens: TokenCounter) -> ScriptTokens:
    narrow, wide = OVERHEAD * (1 + len(message.blocks)), 0
    for block in message.blocks:
        if block.type == "opaque" and block.name == "image":
            narrow += _IMAGE_TOKENS
        else:
            more_narrow, more_wide = count_tokens(block.text or block.name + block.arguments)
            narrow += more_narrow + (_CALL_TOKENS if block.type == "tool-call" else 0)
            wide += more_wide
    return narrow, wide


class Sample(Struct, array_like=True, gc=False):
    """A count that was believed, and the weight of the text at that moment."""

    prompt: int
    narrow: int
    wide: int
    conversation: int
    """The weight beyond the system prompt and the tools."""


class Rates(Struct):
    """Least squares over the steps' growth, each step counting by its size."""

    nn: float = 0.0
    nw: float = 0.0
    ww: float = 0.0
    ny: float = 0.0
    wy: float = 0.0

    def learn(self, narrow: int, wide: int, growth: int) -> None:
        n, w = narrow / (narrow + wide), wide / (narrow + wide)
        self.nn += n * narrow
        self.nw += n * wide
        self.ww += w * wide
        self.ny += n * growth
        self.wy += w * growth

    def solve(self) -> tuple[float, float]:
        nn, ww, ny, wy = (value + _PRIOR_TOKENS for value in (self.nn, self.ww, self.ny, self.wy))
        determinant = nn * ww - self.nw**2
        if determinant <= 0:
            return 1.0, 1.0
        low, high = _RATE_RANGE
        narrow, wide = (
            (ny * ww - wy * self.nw) / determinant,
            (wy * nn - ny * self.nw) / determinant,
        )
        return min(high, max(low, narrow)), min(high, max(low, wide))


class Estimator(Struct):
    """Prices the live window from its weight and the provider's believable counts."""

    narrow: int = 0
    wide: int = 0
    churn: int = 0
    """Weight added or removed since the last sample."""
    shrunk: bool = False
    last: Sample | None = None
    smallest: Sample | None = None
    rates: Rates = field(default_factory=Rates)
    uncounted: int = 0
    """Answers in a row that came with no believable count."""

    @property
    def doubted(self) -> bool:
        """Whether the reading rests on our own guess, since the provider's counts are missing or false."""
        return self.uncounted >= (_UNCOUNTED_TO_DOUBT if self.last else 1)

    def add(self, narrow: int, wide: int) -> None:
        self.narrow += narrow
        self.wide += wide
        self.churn += narrow + wide

    def remove(self, narrow: int, wide: int) -> None:
        self.narrow -= narrow
        self.wide -= wide
        self.churn += narrow + wide
        self.shrunk = True

    def change_tokenizer(self) -> None:
        self.rates, self.smallest, self.shrunk = Rates(), None, True

    def sample(self, prompt: int, fixed: int) -> None:
        last = self.last
        if last and self.churn and not self.shrunk and prompt > last.prompt:
            self.rates.learn(self.narrow - last.narrow, self.wide - last.wide, prompt - last.prompt)
        self.last = Sample(prompt, self.narrow, self.wide, self.narrow + self.wide - fixed)
        if self.smallest is None or self.last.conversation <= self.smallest.conversation:
            self.smallest = self.last
        self.churn, self.shrunk, self.uncounted = 0, False, 0

    def tokens(self, narrow: int, wide: int) -> int:
        narrow_rate, wide_rate = self.rates.solve()
        if self.doubted:  # counts that were already too low may have taught them
            narrow_rate, wide_rate = max(1, narrow_rate), max(1, wide_rate)
        return round(narrow * narrow_rate + wide * wide_rate)

    def likely(self, fixed: int) -> int:
        """Start from the known count that leaves least to guess: after a cut, that is not the last one."""
        weight = self.narrow + self.wide
        starts = [(self.churn, self.last), (weight, Sample(0, 0, 0, 0))]
        if self.smallest:
            starts.append((self.smallest.conversation + weight - fixed, self.smallest))
        start = min(
            ((guess, sample) for guess, sample in starts if sample), key=lambda pair: pair[0]
        )[1]
        least = weight if self.doubted else 0
        return max(
            least, start.prompt + self.tokens(self.narrow - start.narrow, self.wide - start.wide)
        )
