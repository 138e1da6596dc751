"""Usage in words, the same in the terminal, the panel and the viewer."""

from ctxtray.i18n import _, ngettext
from ctxtray.rules.usage.prices import LIST_PRICES_DATE
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.rules.wording.status import UNKNOWN, count
from ctxtray.text import one_line

_SIGNS = {"USD": "$", "CNY": "¥", "EUR": "€", "GBP": "£"}


def money(amount: float, currency: str) -> str:
    """An amount under a cent keeps its digits, so that it does not look free."""
    digits = f"{amount:,.2f}" if amount >= 0.01 or not amount else f"{max(amount, 0.0001):.4f}"
    return _SIGNS[currency] + digits if currency in _SIGNS else f"{digits} {currency}"


def cost(total: UsageTotal) -> str:
    """Such as `≈$1.20`, or `≥$1.20` for a partial one."""
    return (
        UNKNOWN
        if total.cost is None
        else ("≥" if total.partial else "≈") + money(total.cost, total.currency)
    )


def cache_rate(total: UsageTotal) -> str:
    return (
        UNKNOWN if total.cache_hit_rate is None else f"{int(total.cache_hit_rate * 10_000) // 100}%"
    )


def usage_sentence(total: UsageTotal) -> str:
    if total.tokens is None:
        return _("Usage is unknown: the provider has reported none.")
    values = {"tokens": count(total.tokens), "cached": cache_rate(total), "cost": cost(total)}
    if total.cost is None:
        return _(
            "{tokens} tokens in all requests, {cached} cached. The model has no price."
        ).format(**values)
    if total.partial:
        return _(
            "{tokens} tokens in all requests, {cached} cached. Estimated cost {cost} (partial)."
        ).format(**values)
    return _("{tokens} tokens in all requests, {cached} cached. Estimated cost {cost}.").format(
        **values
    )


def omissions(total: UsageTotal) -> list[str]:
    """Why a total is partial, a sentence for each cause."""
    sentences = []
    if total.unpriced_models:
        models = one_line(
            ", ".join(model or _("an unnamed model") for model in total.unpriced_models)
        )
        message = _(
            "The total is partial: no {currency} price is known for {models}. Add it to the prices setting."
        )
        sentences.append(message.format(currency=total.currency, models=models))
    if number := total.unreported_requests:
        message = ngettext(
            "The total is partial: the provider reported no usage for {count:,} request.",
            "The total is partial: the provider reported no usage for {count:,} requests.",
            number,
        )
        sentences.append(message.format(count=number))
    return sentences


def estimate_note() -> str:
    message = _("Costs are estimates, from your prices or DeepSeek's list prices of {date}.")
    return message.format(date=LIST_PRICES_DATE)


def groupings() -> dict[str, str]:
    return {"day": _("Day"), "project": _("Project"), "session": _("Session"), "model": _("Model")}


def figure_headings() -> list[str]:
    return [_("Input"), _("Cache read"), _("Cache write"), _("Output"), _("Cache hits"), _("Cost")]


def figures(total: UsageTotal) -> list[str]:
    """The cells under `figure_headings`."""
    counts = (
        total.input_tokens,
        total.cache_read_tokens,
        total.cache_write_tokens,
        total.output_tokens,
    )
    return [*map(count, counts), cache_rate(total), cost(total)]
