"""Our estimate of the size of the next request, which users see as `likelyTokens`.

The provider reports the size of a request (its *count*) only afterwards. To estimate the next one,
we start from the last count and add the text that has come since:

- Each text gets a *weight*, a first guess at its tokens. Chinese, Japanese and Korean (*CJK*)
  characters are weighed separately from all others (*Latin*), because tokenizers differ most on
  them.
- A *rate* converts weight to the provider's tokens. `Rates` learns both rates from the session.

For example, after a count of 50,000, a new result with a Latin weight of 1,000 at a rate of 1.2
gives an estimate of 51,200. Some gateways report false counts, which `CountCheck` detects.
"""

from collections.abc import Callable
from math import ceil

from msgspec import Struct, field
from msgspec.structs import replace

from ctxtray.logs.events import Message, Usage
from ctxtray.rules.session.meter import OVERHEAD

Weight = tuple[int, int]
"""The weight of a text, as the pair (latin, cjk)."""
TokenCounter = Callable[[str], Weight]
"""A function that weighs a text: `weigh_text`, or one that uses a real tokenizer."""

# The next two values were fitted to DeepSeek's counts: see bench/snapshots.py.
_LATIN_CHARACTERS = 3.4  # in a token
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
    """Weigh a text without a tokenizer. A token is 3.4 Latin characters, or one CJK one."""
    if text.isascii():
        return ceil(len(text) / _LATIN_CHARACTERS), 0
    extra_bytes = len(text.encode("utf-8", "surrogatepass")) - len(text)
    cjk = min(len(text), extra_bytes // 2)  # a CJK character takes three bytes
    return ceil((len(text) - cjk) / _LATIN_CHARACTERS), cjk


def rough_tokens(text: str) -> int:
    """Return roughly how many tokens the text takes."""
    return sum(weigh_text(text))


def fitting_length(text: str, tokens: int) -> int:
    """Return how many leading characters of the text fit in that many tokens."""
    length = min(len(text), int(tokens * _LATIN_CHARACTERS))
    size = rough_tokens(text[:length])
    while size > tokens:
        length = length * tokens // size
        size = rough_tokens(text[:length])
    return length


def weigh_message(message: Message, count_tokens: TokenCounter) -> Weight:
    """Return the weight of a message, with its markup."""
    latin = OVERHEAD * (1 + len(message.blocks))
    cjk = 0
    for block in message.blocks:
        if block.type == "opaque" and block.name == "image":
            latin += _IMAGE_TOKENS
            continue
        block_latin, block_cjk = count_tokens(block.text or block.name + block.arguments)
        latin += block_latin
        cjk += block_cjk
        if block.type == "tool-call":
            latin += _CALL_TOKENS
    return latin, cjk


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
    So the growth in steps that added no CJK text is also summed and compared on its own.
    """

    last: tuple[int, int, int] | None = None
    """The count, the meter's figure and the CJK weight of the previous request."""
    latin_count: int = 0
    """The total growth of the count in steps that added no CJK text."""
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

    def accepts(self, count: int, metered: int, cjk: int, window: int | None) -> bool:
        """Record the provider's count for a request, and return whether it is plausible.

        `metered` is dsh's figure for the same request, and `cjk` is its CJK weight. `window` is a
        size that the request cannot have exceeded, or None.
        """
        too_high = window is not None and count > max(window, metered * _MAX_TIMES_METER)
        if not count or too_high or _falls_short(count, metered):
            self.last = None
            return False
        if self.last:
            last_count, last_metered, last_cjk = self.last
            if count > last_count and metered > last_metered and cjk == last_cjk:
                self.latin_count += count - last_count
                self.latin_metered += metered - last_metered
        self.last = (count, metered, cjk)
        return not _falls_short(self.latin_count, self.latin_metered)


def _falls_short(count: int, metered: int) -> bool:
    """Return whether a count is implausibly far below the figure of dsh's meter."""
    return count < metered * _MIN_SHARE_OF_METER and metered - count > _HARMLESS_SHORTFALL


class Sample(Struct, array_like=True, gc=False):
    """A plausible count (`prompt`), and the weight of the window at that moment."""

    prompt: int
    latin: int
    cjk: int
    conversation: int
    """The weight beyond the system prompt and the tools."""


class Rates(Struct):
    """Learns how many of the provider's tokens correspond to one unit of Latin or CJK weight.

    It fits `growth = latin * latin_rate + cjk * cjk_rate` over all steps by least squares, with
    larger steps counting more. The fields are the sums of products in the normal equations.
    """

    latin_latin: float = 0.0
    latin_cjk: float = 0.0
    cjk_cjk: float = 0.0
    latin_growth: float = 0.0
    cjk_growth: float = 0.0

    def learn(self, latin: int, cjk: int, growth: int) -> None:
        """Record a step that added this weight, and raised the provider's count by `growth`."""
        latin_share = latin / (latin + cjk)
        cjk_share = cjk / (latin + cjk)
        self.latin_latin += latin_share * latin
        self.latin_cjk += latin_share * cjk
        self.cjk_cjk += cjk_share * cjk
        self.latin_growth += latin_share * growth
        self.cjk_growth += cjk_share * growth

    def solve(self) -> tuple[float, float]:
        """Return the Latin rate and the CJK rate."""
        latin_latin = self.latin_latin + _PRIOR_TOKENS
        cjk_cjk = self.cjk_cjk + _PRIOR_TOKENS
        latin_growth = self.latin_growth + _PRIOR_TOKENS
        cjk_growth = self.cjk_growth + _PRIOR_TOKENS
        determinant = latin_latin * cjk_cjk - self.latin_cjk**2
        if determinant <= 0:
            return 1.0, 1.0
        latin = (latin_growth * cjk_cjk - cjk_growth * self.latin_cjk) / determinant
        cjk = (cjk_growth * latin_latin - latin_growth * self.latin_cjk) / determinant
        return (
            min(_HIGHEST_RATE, max(_LOWEST_RATE, latin)),
            min(_HIGHEST_RATE, max(_LOWEST_RATE, cjk)),
        )


class Estimator(Struct):
    """Tracks the weight of the current window, and estimates its size in the provider's tokens."""

    latin: int = 0
    cjk: int = 0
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

    def add(self, latin: int, cjk: int) -> None:
        """Add the weight of text that has joined the window."""
        self.latin += latin
        self.cjk += cjk
        self.changed_weight += latin + cjk

    def remove(self, latin: int, cjk: int) -> None:
        """Subtract the weight of text that has left the window."""
        self.latin -= latin
        self.cjk -= cjk
        self.changed_weight += latin + cjk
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
            self.rates.learn(self.latin - last.latin, self.cjk - last.cjk, prompt - last.prompt)
        self.last = Sample(prompt, self.latin, self.cjk, self.latin + self.cjk - fixed)
        if self.smallest is None or self.last.conversation <= self.smallest.conversation:
            self.smallest = self.last
        self.changed_weight = 0
        self.shrunk = False
        self.uncounted = 0

    def tokens(self, latin: int, cjk: int) -> int:
        """Return how many tokens the provider would count for this weight."""
        latin_rate, cjk_rate = self.rates.solve()
        if self.counts_unreliable:  # the rates may have been learnt from counts that were too low
            latin_rate = max(1, latin_rate)
            cjk_rate = max(1, cjk_rate)
        return round(latin * latin_rate + cjk * cjk_rate)

    def likely(self, fixed: int) -> int:
        """Return the estimated size of the window. `fixed` is as in `sample`.

        The estimate starts from the sample that leaves the least weight to guess. Usually that is
        the last one. After a rollover it is the smallest, which is mostly the system prompt and the
        tools.
        """
        weight = self.latin + self.cjk
        start = Sample(prompt=0, latin=0, cjk=0, conversation=0)
        weight_to_guess = weight
        if self.last and self.changed_weight <= weight_to_guess:
            start = self.last
            weight_to_guess = self.changed_weight
        if self.smallest and self.smallest.conversation + weight - fixed < weight_to_guess:
            start = self.smallest
        likely = start.prompt + self.tokens(self.latin - start.latin, self.cjk - start.cjk)
        return max(likely, weight if self.counts_unreliable else 0)
