"""Formatting token usage and costs for the command line, the tray and the viewer."""

from ctxtray.i18n import _, ngettext
from ctxtray.rules.usage.prices import LAST_HOLIDAY_YEAR, LIST_PRICES_DATE
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.rules.wording.status import UNKNOWN, count
from ctxtray.text import one_line

_SIGNS = {"USD": "$", "CNY": "¥", "EUR": "€", "GBP": "£"}


def money(amount: float, currency: str) -> str:
    """Format an amount with its currency. Amounts under a cent get four decimal places."""
    is_tiny = 0 < amount < 0.01
    digits = f"{max(amount, 0.0001):.4f}" if is_tiny else f"{amount:,.2f}"
    if currency in _SIGNS:
        return _SIGNS[currency] + digits
    return f"{digits} {currency}"


def cost(total: UsageTotal) -> str:
    """Format the cost as `≈$1.20`. The sign is `≥` for a lower bound and `≤` for an upper one."""
    if total.cost is None:
        return UNKNOWN
    if total.partial == total.upper_bound:  # with both, it may be too low or too high
        sign = "≈"
    elif total.partial:
        sign = "≥"
    else:
        sign = "≤"
    return sign + money(total.cost, total.currency)


def cache_rate(total: UsageTotal) -> str:
    """Return the cache hit rate as a whole percentage, rounded down."""
    if total.cache_hit_rate is None:
        return UNKNOWN
    # The rate has four decimal places. Rounding comes first, since 0.57 * 10_000 is 5699.99….
    return f"{round(total.cache_hit_rate * 10_000) // 100}%"


def usage_sentence(total: UsageTotal) -> str:
    """Say how many tokens were used, and what they cost."""
    if total.tokens is None:
        return _("Usage is unknown: the provider has reported none.")
    if total.cost is None:
        text = _("{tokens} tokens in all requests, {cached} cached. The model has no price.")
    elif total.partial:
        text = _(
            "{tokens} tokens in all requests, {cached} cached. Estimated cost {cost} (partial)."
        )
    else:
        text = _("{tokens} tokens in all requests, {cached} cached. Estimated cost {cost}.")
    return text.format(tokens=count(total.tokens), cached=cache_rate(total), cost=cost(total))


def omissions(total: UsageTotal) -> list[str]:
    """Return a sentence for each reason why the cost may be too low or too high."""
    sentences = []
    if total.unpriced_models:
        models = ", ".join(model or _("an unnamed model") for model in total.unpriced_models)
        message = _(
            "The total is partial: no {currency} price is known for {models}. Add it to the "
            "prices setting."
        )
        sentences.append(message.format(currency=total.currency, models=one_line(models)))
    if total.unreported_requests:
        message = ngettext(
            "The total is partial: the provider or dsh reported no usage for {count:,} request. "
            "dsh logs none for web searches, titles and failed summaries.",
            "The total is partial: the provider or dsh reported no usage for {count:,} requests. "
            "dsh logs none for web searches, titles and failed summaries.",
            total.unreported_requests,
        )
        sentences.append(message.format(count=total.unreported_requests))
    if total.upper_bound:
        message = _(
            "The cost may be too high: China's holidays after {year} are not known, so they are "
            "priced as working days. Update Context Tray."
        )
        sentences.append(message.format(year=LAST_HOLIDAY_YEAR))
    return sentences


def estimate_note() -> str:
    """Say that costs are estimates, and from which prices."""
    message = _("Costs are estimates, from your prices or DeepSeek's list prices of {date}.")
    return message.format(date=LIST_PRICES_DATE)


def groupings() -> dict[str, str]:
    """Return the name of each way to group usage."""
    return {"day": _("Day"), "project": _("Project"), "session": _("Session"), "model": _("Model")}


def figure_headings() -> list[str]:
    """Return the headings of the figures in a table of usage."""
    return [_("Input"), _("Cache read"), _("Cache write"), _("Output"), _("Cache hits"), _("Cost")]


def figures(total: UsageTotal) -> list[str]:
    """Return the cells under `figure_headings`."""
    return [
        count(total.input_tokens),
        count(total.cache_read_tokens),
        count(total.cache_write_tokens),
        count(total.output_tokens),
        cache_rate(total),
        cost(total),
    ]
