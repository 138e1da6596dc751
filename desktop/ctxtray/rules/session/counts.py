"""Whether a provider's token counts can be true of the text that it was sent."""

from msgspec import Struct

_LEAST_SHARE = (
    0.75  # of dsh's price, which is four characters a token; ordinary prose stays above it
)
_MOST_FACTOR = 10  # Chinese at two tokens a character costs eight times dsh's price
_HARMLESS_SHORTFALL = 4096


class CountCheck(Struct):
    """Judges one model's counts against dsh's price of each request.

    Chinese costs far more than that price, and so can hide a shortfall. Steps that added none are also summed apart.
    """

    last: tuple[int, int, int] | None = None
    """The count, the price and the CJK weight of the request before."""
    latin_count: int = 0
    latin_price: int = 0

    def believes(self, count: int, price: int, wide: int, window: int | None) -> bool:
        """`window` is the size that the request is known to have fitted, if any."""
        too_high = window is not None and count > max(window, price * _MOST_FACTOR)
        if not count or too_high or _too_low(count, price):
            self.last = None
            return False
        if self.last and count > self.last[0] and price > self.last[1] and wide == self.last[2]:
            self.latin_count += count - self.last[0]
            self.latin_price += price - self.last[1]
        self.last = count, price, wide
        return not _too_low(self.latin_count, self.latin_price)


def _too_low(count: int, price: int) -> bool:
    return count < price * _LEAST_SHARE and price - count > _HARMLESS_SHORTFALL
