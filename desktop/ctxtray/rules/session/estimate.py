"""Our estimate of the next request, which users know as `likelyTokens`.

A text's "weight" is a first guess at its tokens. It has two parts, narrow (Latin, code) and wide
(Chinese, Japanese, Korean), since tokenizers differ most in the second. A "count" is the number of
prompt tokens that the provider reported, and a "rate" turns weight into such tokens.

The estimate is the last believable count, plus the weight added since, times rates that are learnt
from the session itself. With a count of 50,000, a new result of narrow weight 1,000 and a narrow
rate of 1.2, it is 51,200.
"""

from collections.abc import Callable
from math import ceil

from msgspec import Struct, field
from msgspec.structs import replace

from ctxtray.logs.events import Message, Usage
from ctxtray.rules.session.meter import OVERHEAD

ScriptTokens = tuple[int, int]
"""The weight of some text: its narrow and its wide tokens."""
TokenCounter = Callable[[str], ScriptTokens]

# These two fit DeepSeek's counts: see bench/snapshots.py.
_NARROW_CHARACTERS = 3.4  # in a token
_CALL_TOKENS = 30  # the markup round a tool call
_IMAGE_TOKENS = 1000

# Rates start at 1, as if this many tokens had shown that, so that one small step moves them little.
_PRIOR_TOKENS = 200.0
_LOWEST_RATE = 0.3
_HIGHEST_RATE = 4.0
_UNCOUNTED_TO_DOUBT = 3  # one interrupted answer has no count either

# How far a provider's count may be from dsh's meter, which takes four characters for a token.
_LEAST_SHARE = 0.75  # ordinary prose stays above this
_NEAR = 0.1  # the share by which an expected size may be off
_MOST_FACTOR = 10  # Chinese at two tokens a character comes to eight times the meter's count
_HARMLESS_SHORTFALL = 4096


def by_script(text: str) -> ScriptTokens:
    """Weigh text with no tokenizer: a token is 3.4 narrow characters, or one wide character."""
    if text.isascii():
        return ceil(len(text) / _NARROW_CHARACTERS), 0
    extra_bytes = len(text.encode("utf-8", "surrogatepass")) - len(text)
    wide = min(len(text), extra_bytes // 2)  # a wide character takes three bytes
    return ceil((len(text) - wide) / _NARROW_CHARACTERS), wide


def rough_tokens(text: str) -> int:
    """Return roughly how many tokens the text takes."""
    return sum(by_script(text))


def fitting_length(text: str, tokens: int) -> int:
    """Return how many leading characters of the text fit in that many tokens."""
    length = min(len(text), int(tokens * _NARROW_CHARACTERS))
    size = rough_tokens(text[:length])
    while size > tokens:
        length = length * tokens // size
        size = rough_tokens(text[:length])
    return length


def weigh(message: Message, count_tokens: TokenCounter) -> ScriptTokens:
    """Return the weight of a message, with its markup."""
    narrow = OVERHEAD * (1 + len(message.blocks))
    wide = 0
    for block in message.blocks:
        if block.type == "opaque" and block.name == "image":
            narrow += _IMAGE_TOKENS
            continue
        block_narrow, block_wide = count_tokens(block.text or block.name + block.arguments)
        narrow += block_narrow
        wide += block_wide
        if block.type == "tool-call":
            narrow += _CALL_TOKENS
    return narrow, wide


def may_repeat_cached(usage: Usage) -> bool:
    """Tell whether the input tokens may include the cached ones, as they do at some gateways."""
    cached = usage.cache_read + usage.cache_write
    uncached = usage.prompt - cached
    if 0 < cached <= uncached:
        return True
    return uncached > 0 and uncached in (usage.cache_read, usage.cache_write)


class CountCheck(Struct):
    """Judges whether one model's counts can be true, against dsh's meter.

    Chinese takes far more tokens than the meter counts, and so can hide a shortfall. The steps
    that added none are therefore also summed apart.
    """

    last: tuple[int, int, int] | None = None
    """The count, the meter's tokens and the wide weight of the request before."""
    latin_count: int = 0
    latin_metered: int = 0
    repeats_cached: bool = False
    """The provider has been seen to report cached tokens as input too."""

    def counted_once(self, usage: Usage, expected: int, *, has_all_text: bool) -> Usage:
        """Correct a usage in which a gateway has counted the cached tokens twice.

        Call it for a usage that `may_repeat_cached`. Equal counts may be chance, so the usage is
        corrected only after a corrected count has been closer to the `expected` size. If the log
        lacks part of the request's text, a count far above that size proves nothing.
        """
        cached = usage.cache_read + usage.cache_write
        uncached = usage.prompt - cached
        once = max(cached, uncached)
        is_equal = uncached in (usage.cache_read, usage.cache_write, cached)
        fits_better = abs(once - expected) < abs(usage.prompt - expected)
        if is_equal:
            is_proof = fits_better and (has_all_text or once <= 2 * expected)
        else:  # the input alone is the expected size, and the cache holds nearly all of that too
            is_expected = self.last is not None and abs(once - expected) <= expected * _NEAR
            is_proof = is_expected and once - cached <= expected * 2 * _NEAR
        if is_proof:
            self.repeats_cached = True
        if self.repeats_cached and (is_equal or fits_better):
            return replace(usage, prompt=once)
        return usage

    def judge(self, count: int, metered: int, wide: int, window: int | None) -> bool:
        """Take in a request's count, and return whether it is believed.

        `window` is the size that the request is known to have fitted, if any.
        """
        too_high = window is not None and count > max(window, metered * _MOST_FACTOR)
        if not count or too_high or _falls_short(count, metered):
            self.last = None
            return False
        if self.last:
            last_count, last_metered, last_wide = self.last
            if count > last_count and metered > last_metered and wide == last_wide:
                self.latin_count += count - last_count
                self.latin_metered += metered - last_metered
        self.last = (count, metered, wide)
        return not _falls_short(self.latin_count, self.latin_metered)


def _falls_short(count: int, metered: int) -> bool:
    return count < metered * _LEAST_SHARE and metered - count > _HARMLESS_SHORTFALL


class Sample(Struct, array_like=True, gc=False):
    """A count that was believed, and the weight of the text at that moment."""

    prompt: int
    narrow: int
    wide: int
    conversation: int
    """The weight beyond the system prompt and the tools."""


class Rates(Struct):
    """How many of the provider's tokens a narrow and a wide token of ours come to.

    They are fitted by least squares to the steps' growth, each step counting by its size. The
    fields are the sums of the normal equations: n is narrow, w is wide, and y is the growth.
    """

    nn: float = 0.0
    nw: float = 0.0
    ww: float = 0.0
    ny: float = 0.0
    wy: float = 0.0

    def learn(self, narrow: int, wide: int, growth: int) -> None:
        """Take in a step that added this weight, and grew the provider's count by `growth`."""
        narrow_share = narrow / (narrow + wide)
        wide_share = wide / (narrow + wide)
        self.nn += narrow_share * narrow
        self.nw += narrow_share * wide
        self.ww += wide_share * wide
        self.ny += narrow_share * growth
        self.wy += wide_share * growth

    def solve(self) -> tuple[float, float]:
        """Return the narrow rate and the wide rate."""
        nn = self.nn + _PRIOR_TOKENS
        ww = self.ww + _PRIOR_TOKENS
        ny = self.ny + _PRIOR_TOKENS
        wy = self.wy + _PRIOR_TOKENS
        determinant = nn * ww - self.nw**2
        if determinant <= 0:
            return 1.0, 1.0
        narrow = (ny * ww - wy * self.nw) / determinant
        wide = (wy * nn - ny * self.nw) / determinant
        return (
            min(_HIGHEST_RATE, max(_LOWEST_RATE, narrow)),
            min(_HIGHEST_RATE, max(_LOWEST_RATE, wide)),
        )


class Estimator(Struct):
    """Estimates the live window's size from its weight and the provider's believable counts."""

    narrow: int = 0
    wide: int = 0
    churn: int = 0
    """Weight added or removed since the last sample."""
    shrunk: bool = False
    """Weight was removed since the last sample, so the next one teaches no rates."""
    last: Sample | None = None
    smallest: Sample | None = None
    """The sample with the least conversation in it."""
    rates: Rates = field(default_factory=Rates)
    uncounted: int = 0
    """Answers in a row that came with no believable count."""

    @property
    def doubted(self) -> bool:
        """Whether the provider's counts are missing or false, so that we only guess."""
        return self.uncounted >= (_UNCOUNTED_TO_DOUBT if self.last else 1)

    def add(self, narrow: int, wide: int) -> None:
        """Add the weight of text that has joined the window."""
        self.narrow += narrow
        self.wide += wide
        self.churn += narrow + wide

    def remove(self, narrow: int, wide: int) -> None:
        """Take off the weight of text that has left the window."""
        self.narrow -= narrow
        self.wide -= wide
        self.churn += narrow + wide
        self.shrunk = True

    def change_tokenizer(self) -> None:
        """Forget what was learnt of the last model's tokenizer."""
        self.rates = Rates()
        self.smallest = None
        self.shrunk = True

    def sample(self, prompt: int, fixed: int) -> None:
        """Take in a believed count. `fixed` is the weight of the system prompt and the tools."""
        last = self.last
        if last and self.churn and not self.shrunk and prompt > last.prompt:
            self.rates.learn(self.narrow - last.narrow, self.wide - last.wide, prompt - last.prompt)
        self.last = Sample(prompt, self.narrow, self.wide, self.narrow + self.wide - fixed)
        if self.smallest is None or self.last.conversation <= self.smallest.conversation:
            self.smallest = self.last
        self.churn = 0
        self.shrunk = False
        self.uncounted = 0

    def tokens(self, narrow: int, wide: int) -> int:
        """Return how many tokens the provider would count for this weight."""
        narrow_rate, wide_rate = self.rates.solve()
        if self.doubted:  # counts that were already too low may have taught the rates
            narrow_rate = max(1, narrow_rate)
            wide_rate = max(1, wide_rate)
        return round(narrow * narrow_rate + wide * wide_rate)

    def likely(self, fixed: int) -> int:
        """Return the likely size of the window.

        It starts from the count that leaves the least weight to guess at. Usually that is the last
        one, but after a rollover it is the smallest, which is mostly the system prompt and tools.
        """
        weight = self.narrow + self.wide
        start = Sample(prompt=0, narrow=0, wide=0, conversation=0)
        guessed = weight
        if self.last and self.churn <= guessed:
            start = self.last
            guessed = self.churn
        if self.smallest and self.smallest.conversation + weight - fixed < guessed:
            start = self.smallest
        likely = start.prompt + self.tokens(self.narrow - start.narrow, self.wide - start.wide)
        return max(likely, weight if self.doubted else 0)
