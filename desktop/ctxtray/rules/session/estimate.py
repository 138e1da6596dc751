"""Our estimate of the size of the next request, which users see as `likelyTokens`.

The provider reports the size of a request (its *count*) only afterwards. To estimate the next one,
we start from the last count and add the text that has come since:

- Each text gets a *weight*, a first guess at its tokens. Chinese, Japanese and Korean (*CJK*)
  characters are weighed separately from all others (*Latin*), because tokenizers differ most on
  them.
- A *rate* converts weight to the provider's tokens. `Rates` learns both rates from the session.

For example, after a count of 50,000, a new result with a Latin weight of 1,000 at a rate of 1.2
gives an estimate of 51,200.
"""

from collections.abc import Callable
from math import ceil

from msgspec import Struct, field

from ctxtray.logs.events import Message
from ctxtray.rules.session.meter import OVERHEAD

Weight = tuple[int, int]
"""The weight of a text, as the pair (latin, cjk)."""
TokenCounter = Callable[[str], Weight]
"""A function that weighs a text: `weigh_text`, or one that uses a real tokenizer."""

# The next two values were fitted to DeepSeek's counts: see bench/snapshots.py.
_LATIN_CHARACTERS_PER_TOKEN = 3.4
_CALL_TOKENS = 30  # the markup around a tool call
_IMAGE_TOKENS = 1000

# Rates start at 1, as if this many tokens had shown that, so that one small step moves them little.
_PRIOR_TOKENS = 200.0
_LOWEST_RATE = 0.3
_HIGHEST_RATE = 4.0
# Counts are doubted after this many replies in a row without one. One may just be interrupted.
_UNCOUNTED_TO_DOUBT = 3


def weigh_text(text: str) -> Weight:
    """Weigh a text without a tokenizer. A token is 3.4 Latin characters, or one CJK one."""
    if text.isascii():
        return ceil(len(text) / _LATIN_CHARACTERS_PER_TOKEN), 0
    extra_bytes = len(text.encode("utf-8", "surrogatepass")) - len(text)
    cjk = min(len(text), extra_bytes // 2)  # a CJK character has two extra bytes in UTF-8
    return ceil((len(text) - cjk) / _LATIN_CHARACTERS_PER_TOKEN), cjk


def rough_tokens(text: str) -> int:
    """Return a first guess at a text's tokens, with no learnt rate applied."""
    return sum(weigh_text(text))


def fitting_length(text: str, tokens: int) -> int:
    """Return how many leading characters of the text fit in that many tokens."""
    length = min(len(text), int(tokens * _LATIN_CHARACTERS_PER_TOKEN))
    size = rough_tokens(text[:length])
    while size > tokens:
        length = length * tokens // size
        size = rough_tokens(text[:length])
    return length


def weigh_message(message: Message, count_tokens: TokenCounter) -> Weight:
    """Return the weight of a message, with its markup."""
    latin = OVERHEAD * (1 + len(message.blocks))  # for the message, and for each block in it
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


class Sample(Struct, array_like=True, gc=False):
    """A plausible count, and the weight of the window at that moment."""

    count: int
    latin: int
    cjk: int
    conversation_weight: int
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
        """Return the Latin rate and the CJK rate, by Cramer's rule."""
        latin_latin = self.latin_latin + _PRIOR_TOKENS
        cjk_cjk = self.cjk_cjk + _PRIOR_TOKENS
        latin_growth = self.latin_growth + _PRIOR_TOKENS
        cjk_growth = self.cjk_growth + _PRIOR_TOKENS
        determinant = latin_latin * cjk_cjk - self.latin_cjk**2
        if determinant <= 0:
            return 1.0, 1.0
        latin = (latin_growth * cjk_cjk - cjk_growth * self.latin_cjk) / determinant
        cjk = (cjk_growth * latin_latin - latin_growth * self.latin_cjk) / determinant
        return _clamp_rate(latin), _clamp_rate(cjk)


def _clamp_rate(rate: float) -> float:
    return min(_HIGHEST_RATE, max(_LOWEST_RATE, rate))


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
        self.latin += latin
        self.cjk += cjk
        self.changed_weight += latin + cjk

    def remove(self, latin: int, cjk: int) -> None:
        self.latin -= latin
        self.cjk -= cjk
        self.changed_weight += latin + cjk
        self.shrunk = True

    def revise(self, old: Weight, new: Weight) -> None:
        """Replace a text by a version that is mostly the same, so only the difference is change."""
        changed_weight = self.changed_weight + abs(sum(new) - sum(old))
        self.remove(*old)
        self.add(*new)
        self.changed_weight = changed_weight

    def change_tokenizer(self) -> None:
        """Forget what was learnt of the last model's tokenizer."""
        self.rates = Rates()
        self.smallest = None
        self.shrunk = True

    def sample(self, count: int, fixed_weight: int) -> None:
        """Record a plausible count. `fixed_weight` is that of the system prompt and the tools."""
        last = self.last
        has_only_grown = self.changed_weight and not self.shrunk
        if last and has_only_grown and count > last.count:
            self.rates.learn(self.latin - last.latin, self.cjk - last.cjk, count - last.count)
        conversation_weight = self.latin + self.cjk - fixed_weight
        self.last = Sample(count, self.latin, self.cjk, conversation_weight)
        if self.smallest is None or conversation_weight <= self.smallest.conversation_weight:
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

    def likely(self, fixed_weight: int) -> int:
        """Return the estimated size of the window: a known count, plus a guess at the change."""
        start = self._nearest_sample(fixed_weight)
        guessed_change = self.tokens(self.latin - start.latin, self.cjk - start.cjk)
        floor = self.latin + self.cjk if self.counts_unreliable else 0
        return max(floor, start.count + guessed_change)

    def _nearest_sample(self, fixed_weight: int) -> Sample:
        """Return the sample that leaves the least weight to guess.

        The candidates are an empty window, the last sample (the usual choice) and the smallest.
        """
        nearest = Sample(count=0, latin=0, cjk=0, conversation_weight=0)
        weight_to_guess = self.latin + self.cjk
        if self.last and self.changed_weight <= weight_to_guess:
            nearest = self.last
            weight_to_guess = self.changed_weight
        # After a rollover, the smallest sample shares the system prompt and the tools with the new
        # window. So only its conversation and the new one have to be guessed.
        conversation_weight = self.latin + self.cjk - fixed_weight
        smallest = self.smallest
        if smallest and smallest.conversation_weight + conversation_weight < weight_to_guess:
            return smallest
        return nearest
