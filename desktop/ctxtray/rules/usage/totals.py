"""Tokens added up and priced. Money is an estimate, and no decision rests on it."""

from collections.abc import Iterable

from msgspec import Struct

from ctxtray.rules.usage.prices import price_at
from ctxtray.rules.usage.spending import Spend
from ctxtray.settings import Settings


class UsageTotal(Struct, frozen=True, rename="camel", kw_only=True):
    """What some requests used. The counts are None if no provider reported any."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    cache_hit_rate: float | None = None
    cost: float | None = None
    """Of the requests whose model has a price; None if none has."""
    currency: str = "USD"
    partial: bool = False
    """Whether `cost` leaves requests out, for one of the next two reasons."""
    unpriced_models: tuple[str, ...] = ()
    unreported_requests: int = 0

    @property
    def tokens(self) -> int | None:
        counts = (
            self.input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.output_tokens,
        )
        return sum(count or 0 for count in counts) or None


def total_of(spends: Iterable[Spend], settings: Settings) -> UsageTotal:
    uncached = cache_read = cache_write = output = unreported = 0
    costs, unpriced = [], set()
    for spend in spends:
        unreported += spend.unreported
        if not spend.tokens:
            continue
        uncached += spend.input
        cache_read += spend.cache_read
        cache_write += spend.cache_write
        output += spend.output
        if (cost := _cost(spend, settings)) is None:
            unpriced.add(spend.route or "")
        else:
            costs.append(cost)
    prompt, currency = uncached + cache_read + cache_write, settings.currency.upper()
    if not prompt + output:
        return UsageTotal(currency=currency, partial=unreported > 0, unreported_requests=unreported)
    return UsageTotal(
        input_tokens=uncached,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        output_tokens=output,
        cache_hit_rate=round(cache_read / prompt, 4) if prompt else None,
        cost=round(sum(costs), 10) if costs else None,
        currency=currency,
        partial=bool(unpriced or unreported),
        unpriced_models=tuple(sorted(unpriced)),
        unreported_requests=unreported,
    )


def _cost(spend: Spend, settings: Settings) -> float | None:
    found = price_at(spend.route, spend.time, settings)
    if found is None:
        return None
    price, share = found
    read, write = (
        price.input if own is None else own for own in (price.cache_read, price.cache_write)
    )
    per_million = (
        spend.input * price.input
        + spend.cache_read * read
        + spend.cache_write * write
        + spend.output * price.output
    )
    return per_million * share / 1_000_000
