"""Our estimate of the size of the next request, which users see as `likelyTokens`.

The provider reports the size of a request (its *count*) only afterwards. To estimate the next one,
we start from the last count and add the text that has come since:

- Each text gets a *weight*, a first guess at its tokens. Narrow characters (Latin, code) and wide
  ones (Chinese, Japanese, Korean) are weighed separately, because tokenizers differ most on the
  latter.
- A *rate* converts weight to the provider's tokens. `Rates` learns both rates from the session.

For example, after a count of 50,000, a new result with a narrow weight of 1,000 at a rate of 1.2
gives an estimate of 51,200. Some gateways report false counts, which `CountCheck` detects.
"""

from collections.abc import Callable
from math import ceil

from msgspec import Struct, field
from msgspec.structs import replace

from ctxtray.logs.events import Message, Usage
from ctxtray.rules.session.meter import OVERHEAD

Weight = tuple[int, int]
"""The weight of a text, as the pair (narrow, wide)."""
TokenCounter = Callable[[str], Weight]
"""A function that weighs a text: `weigh_text`, or one that uses a real tokenizer."""

# The next two values were fitted to DeepSeek's counts: see bench/snapshots.py.
_NARROW_CHARACTERS = 3.4  # in a token
_CALL_TOKENS = 30  # the markup around a tool call
_IMAGE_TOKENS = 1000

# Rates start at 1, as if this many tokens had shown that, so that one small step moves them little.
_PRIOR_TOKENS = 200.0
_LOWEST_RATE = 0.3
_HIGHEST_RATE = 4.0
_UNCOUNTED_TO_DOUBT = 3  # one interrupted answer has no count either

# How far a provider's count may be from dsh's meter, which takes four characters for a token.
_MIN_SHARE_OF_METER = 0.75  # ordinary prose stays above this
_MAX_TIMES_METER = 10  # Chinese at two tokens a character comes to eight times the meter's count
_HARMLESS_SHORTFALL = 4096


def weigh_text(text: str) -> Weight:
    """Weigh a text without a tokenizer. A token is 3.4 narrow characters, or one wide one."""
    if text.isascii():
        return ceil(len(text) / _NARROW_CHARACTERS), 0
    extra_bytes = len(text.encode("utf-8", "surrogatepass")) - len(text)
    wide = min(len(text), extra_bytes // 2)  # a wide character takes three bytes
    return ceil((len(text) - wide) / _NARROW_CHARACTERS), wide


def rough_tokens(text: str) -> int:
    """Return roughly how many tokens the text takes."""
    return sum(weigh_text(text))


def fitting_length(text: str, tokens: int) -> int:
    """Return how many leading characters of the text fit in that many tokens."""
    length = min(len(text), int(tokens * _NARROW_CHARACTERS))
    size = rough_tokens(text[:length])
    while size > tokens:
        length = length * tokens // size
        size = rough_tokens(text[:length])
    return length


def weigh_message(message: Message, count_tokens: TokenCounter) -> Weight:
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
    """Return whether a report may count its cached tokens twice, as some gateways do.

    Such a gateway gives the cached tokens as the input tokens too, so the two are exactly equal.
    """
    cached = usage.cache_read + usage.cache_write
    uncached = usage.prompt - cached
    return uncached > 0 and uncached in (usage.cache_read, usage.cache_write, cached)


class CountCheck(Struct):
    """Checks whether a provider's counts are plausible, by comparing them with dsh's meter.

    Chinese takes far more tokens than the meter counts, which could hide a count that is too low.
    So the growth in steps that added no wide text is also summed and compared on its own.
    """

    last: tuple[int, int, int] | None = None
    """The count, the meter's figure and the wide weight of the previous request."""
    latin_count: int = 0
    """The total growth of the count in steps that added no wide text."""
    latin_metered: int = 0
    """The total growth of the meter's figure in the same steps."""
    repeats_cached: bool = False
    """Whether this provider is known to count cached tokens twice."""

    def correct_double_count(self, usage: Usage, expected: int, *, has_all_text: bool) -> Usage:
        """Return a report for which `may_repeat_cached` is true, with any double count removed.

        An honest report can look the same by chance. So corrections start only once a corrected
        count has matched `expected`, our own estimate. `has_all_text` is false if the log omits
        part of the request, in which case a count far above the estimate proves nothing.
        """
        corrected = usage.cache_read + usage.cache_write
        fits_better = abs(corrected - expected) < abs(usage.prompt - expected)
        if fits_better and (has_all_text or corrected <= 2 * expected):
            self.repeats_cached = True
        return replace(usage, prompt=corrected) if self.repeats_cached else usage

    def accepts(self, count: int, metered: int, wide: int, window: int | None) -> bool:
        """Record the provider's count for a request, and return whether it is plausible.

        `metered` is dsh's figure for the same request, and `wide` is its wide weight. `window` is a
        size that the request cannot have exceeded, or None.
        """
        too_high = window is not None and count > max(window, metered * _MAX_TIMES_METER)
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
    """Return whether a count is implausibly far below the figure of dsh's meter."""
    return count < metered * _MIN_SHARE_OF_METER and metered - count > _HARMLESS_SHORTFALL


class Sample(Struct, array_like=True, gc=False):
    """A plausible count (`prompt`), and the weight of the window at that moment."""

    prompt: int
    narrow: int
    wide: int
    conversation: int
    """The weight beyond the system prompt and the tools."""


class Rates(Struct):
    """Learns how many of the provider's tokens correspond to one unit of narrow or wide weight.

    It fits `growth = narrow * narrow_rate + wide * wide_rate` over all steps by least squares, with
    larger steps counting more. The fields are the sums in the normal equations, where n is narrow,
    w is wide and y is the growth.
    """

    nn: float = 0.0
    nw: float = 0.0
    ww: float = 0.0
    ny: float = 0.0
    wy: float = 0.0

    def learn(self, narrow: int, wide: int, growth: int) -> None:
        """Record a step that added this weight, and raised the provider's count by `growth`."""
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
    """Tracks the weight of the current window, and estimates its size in the provider's tokens."""

    narrow: int = 0
    wide: int = 0
    changed_weight: int = 0
    """Weight added or removed since the last sample."""
    shrunk: bool = False
    """Whether weight was removed since the last sample. Rates are not learnt from such a step."""
    last: Sample | None = None
    smallest: Sample | None = None
    """The sample with the least conversation in it."""
    rates: Rates = field(default_factory=Rates)
    uncounted: int = 0
    """How many replies in a row came without a plausible count."""

    @property
    def counts_unreliable(self) -> bool:
        """Whether the provider's counts are missing or false, so that the size is only a guess."""
        return self.uncounted >= (_UNCOUNTED_TO_DOUBT if self.last else 1)

    def add(self, narrow: int, wide: int) -> None:
        """Add the weight of text that has joined the window."""
        self.narrow += narrow
        self.wide += wide
        self.changed_weight += narrow + wide

    def remove(self, narrow: int, wide: int) -> None:
        """Subtract the weight of text that has left the window."""
        self.narrow -= narrow
        self.wide -= wide
        self.changed_weight += narrow + wide
        self.shrunk = True

    def change_tokenizer(self) -> None:
        """Forget what was learnt of the last model's tokenizer."""
        self.rates = Rates()
        self.smallest = None
        self.shrunk = True

    def sample(self, prompt: int, fixed: int) -> None:
        """Record a plausible count. `fixed` is the weight of the system prompt and the tools."""
        last = self.last
        if last and self.changed_weight and not self.shrunk and prompt > last.prompt:
            self.rates.learn(self.narrow - last.narrow, self.wide - last.wide, prompt - last.prompt)
        self.last = Sample(prompt, self.narrow, self.wide, self.narrow + self.wide - fixed)
        if self.smallest is None or self.last.conversation <= self.smallest.conversation:
            self.smallest = self.last
        self.changed_weight = 0
        self.shrunk = False
        self.uncounted = 0

    def tokens(self, narrow: int, wide: int) -> int:
        """Return how many tokens the provider would count for this weight."""
        narrow_rate, wide_rate = self.rates.solve()
        if self.counts_unreliable:  # the rates may have been learnt from counts that were too low
            narrow_rate = max(1, narrow_rate)
            wide_rate = max(1, wide_rate)
        return round(narrow * narrow_rate + wide * wide_rate)

    def likely(self, fixed: int) -> int:
        """Return the estimated size of the window. `fixed` is as in `sample`.

        The estimate starts from the sample that leaves the least weight to guess. Usually that is
        the last one. After a rollover it is the smallest, which is mostly the system prompt and the
        tools.
        """
        weight = self.narrow + self.wide
        start = Sample(prompt=0, narrow=0, wide=0, conversation=0)
        weight_to_guess = weight
        if self.last and self.changed_weight <= weight_to_guess:
            start = self.last
            weight_to_guess = self.changed_weight
        if self.smallest and self.smallest.conversation + weight - fixed < weight_to_guess:
            start = self.smallest
        likely = start.prompt + self.tokens(self.narrow - start.narrow, self.wide - start.wide)
        return max(likely, weight if self.counts_unreliable else 0)
