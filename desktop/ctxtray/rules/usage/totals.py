"""Adding up token usage, and estimating its cost. The cost is only displayed, never acted on."""

from collections.abc import Iterable

from msgspec import Struct

from ctxtray.rules.usage.prices import Tariff, tariff_at
from ctxtray.rules.usage.spending import Spend
from ctxtray.settings import Settings


class UsageTotal(Struct, frozen=True, rename="camel", kw_only=True):
    """The usage of a set of requests. The token counts are None if none were reported."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    cache_hit_rate: float | None = None
    cost: float | None = None
    """The cost of the requests whose model has a price, or None if no model has one."""
    currency: str = "USD"
    partial: bool = False
    """Whether `cost` omits some requests: see `unpriced_models` and `unreported_requests`."""
    unpriced_models: tuple[str, ...] = ()
    unreported_requests: int = 0
    upper_bound: bool = False
    """Whether `cost` may be too high, since some days may be holidays that we do not know of."""

    @property
    def tokens(self) -> int | None:
        """The total of prompt and output tokens, or None if none were reported."""
        counts = (
            self.input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.output_tokens,
        )
        return sum(count or 0 for count in counts) or None


def total_of(spends: Iterable[Spend], settings: Settings) -> UsageTotal:
    """Add up the tokens that were used, and estimate their cost."""
    total = Spend(time=0, route=None)
    costs = []
    unpriced = set()
    upper_bound = False
    for spend in spends:
        total.add(spend)
        if not spend.tokens:
            continue
        tariff = tariff_at(spend.route, spend.time, settings)
        if tariff is None:
            unpriced.add(spend.route or "")
        else:
            costs.append(_cost(spend, tariff))
            upper_bound |= tariff.upper_bound

    currency = settings.currency.upper()
    partial = bool(unpriced or total.unreported)
    if not total.tokens:
        return UsageTotal(currency=currency, partial=partial, unreported_requests=total.unreported)
    prompt = total.tokens - total.output
    return UsageTotal(
        input_tokens=total.input,
        cache_read_tokens=total.cache_read,
        cache_write_tokens=total.cache_write,
        output_tokens=total.output,
        cache_hit_rate=round(total.cache_read / prompt, 4) if prompt else None,
        cost=round(sum(costs), 10) if costs else None,
        currency=currency,
        partial=partial,
        unpriced_models=tuple(sorted(unpriced)),
        unreported_requests=total.unreported,
        upper_bound=upper_bound,
    )


def _cost(spend: Spend, tariff: Tariff) -> float:
    price = tariff.price
    read_price = price.input if price.cache_read is None else price.cache_read
    write_price = price.input if price.cache_write is None else price.cache_write
    cost_in_millionths = (  # a price is for a million tokens
        spend.input * price.input
        + spend.cache_read * read_price
        + spend.cache_write * write_price
        + spend.output * price.output
    )
    return cost_in_millionths * tariff.share / 1_000_000
