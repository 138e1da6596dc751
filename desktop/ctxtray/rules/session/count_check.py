"""Detecting a false *count*, which is the size that a provider reports for a request."""

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.logs.events import Usage

# How far a provider's count may be from dsh's meter, which takes four characters for a token.
_MIN_SHARE_OF_METER = 0.75  # ordinary prose stays above this
_MAX_TIMES_METER = 10  # Chinese at two tokens a character comes to eight times the meter's count
_HARMLESS_SHORTFALL_TOKENS = 4096


class Reading(Struct, array_like=True, gc=False):
    """One request, measured by the provider (`count`) and by dsh (`metered`), in tokens."""

    count: int
    metered: int
    cjk_weight: int
    """How much Chinese, Japanese and Korean (CJK) text it holds, as a rough number of tokens."""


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
    So the growth in steps that added no such (CJK) text is also summed and compared on its own.
    """

    last: Reading | None = None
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

    def accepts(self, new: Reading, window: int | None) -> bool:
        """Record a request, and return whether its count is plausible.

        `window` is a size that the request cannot have exceeded, or None.
        """
        too_high = window is not None and new.count > max(window, new.metered * _MAX_TIMES_METER)
        if not new.count or too_high or _falls_short(new.count, new.metered):
            self.last = None
            return False
        last = self.last
        self.last = new
        if last and new.cjk_weight == last.cjk_weight:
            count_growth = new.count - last.count
            metered_growth = new.metered - last.metered
            if count_growth > 0 and metered_growth > 0:
                self.latin_count += count_growth
                self.latin_metered += metered_growth
        return not _falls_short(self.latin_count, self.latin_metered)


def _falls_short(count: int, metered: int) -> bool:
    return count < metered * _MIN_SHARE_OF_METER and metered - count > _HARMLESS_SHORTFALL_TOKENS
