"""The price of a model's tokens at a given time.

A price in the user's settings always wins. Otherwise DeepSeek's list price is used, which depends
on the date and is halved outside peak hours. Times are in milliseconds since the epoch.

When DeepSeek changes its prices, add a `_PriceList`. Editing an old one would change past costs.
"""

from calendar import timegm
from typing import NamedTuple

from ctxtray.settings.schema import Price, Settings

LIST_PRICES_DATE = "2026-12-26"
LIST_PRICES_SOURCE = "https://api-docs.deepseek.com/quick_start/pricing"
"""Its English page gives dollars, and its Chinese page (under /zh-cn) yuan."""

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_PEAK_HOURS_UTC = frozenset({1, 2, 3, 6, 7, 8, 9})  # 9:00-12:00 and 14:00-18:00 in Beijing
_OFF_PEAK_SHARE = 0.5
# dsh has two names for api.deepseek.com: that of its own adapter, and that of the library pi-ai.
_PROVIDERS = ("deepseek-official", "deepseek")


class Tariff(NamedTuple):
    """What a model's tokens cost at one time."""

    price: Price
    share: float = 1
    """The fraction of the price that is charged, which is below 1 outside peak hours."""
    upper_bound: bool = False
    """The price may be too high, because the holidays of that year are not known."""


class _PriceList(NamedTuple):
    """DeepSeek's prices from one time until the next list begins."""

    start: int
    peak_days: int
    """How many days of the week, from Monday on, have peak hours. With 0 all hours cost alike."""
    prices: dict[str, dict[str, Price]]
    """By `provider/model` and currency. Where there are peak hours, these are their prices."""


def _utc(year: int, month: int, day: int, hour: int = 0) -> int:
    return timegm((year, month, day, hour, 0, 0)) * 1000


def _by_route(flash: dict[str, Price], pro: dict[str, Price]) -> dict[str, dict[str, Price]]:
    """Assign the prices of Flash and Pro to every `provider/model` name that they have."""
    models = {
        "deepseek-flash": flash,
        "deepseek-v4-flash": flash,
        "deepseek-v4-flash-vision-exp": flash,
        "deepseek-v4-pro": pro,
    }
    return {f"{provider}/{model}": models[model] for provider in _PROVIDERS for model in models}


# The pricing page as it stood until 16 August 2026 and on 17 August, as copied in lib/core.js of
# https://github.com/dshworks/dsh-meter at c7a3c6c, which also gives the hour of the change.
_FLAT_FLASH = {
    "USD": Price(input=0.14, cache_read=0.0028, output=0.28),
    "CNY": Price(input=1, cache_read=0.02, output=2),
}
_FLAT_PRO = {
    "USD": Price(input=0.435, cache_read=0.003625, output=0.87),
    "CNY": Price(input=3, cache_read=0.025, output=6),
}
_AUGUST_FLASH = {
    "USD": Price(input=0.44, cache_read=0.014, output=1.32),
    "CNY": Price(input=3, cache_read=0.1, output=9),
}
# The pricing page on LIST_PRICES_DATE. The price of Pro is still that of 17 August.
_FLASH = {
    "USD": Price(input=0.3, cache_read=0.006, output=1.2),
    "CNY": Price(input=2, cache_read=0.04, output=8),
}
_PRO = {
    "USD": Price(input=1.32, cache_read=0.044, output=3.96),
    "CNY": Price(input=9, cache_read=0.3, output=27),
}
_PRICE_LISTS = [
    _PriceList(start=0, peak_days=0, prices=_by_route(_FLAT_FLASH, _FLAT_PRO)),
    _PriceList(_utc(2026, 8, 16, hour=16), peak_days=7, prices=_by_route(_AUGUST_FLASH, _PRO)),
    # The Chinese page announced that weekends are off-peak from 23 August, 0:00 in Beijing.
    _PriceList(_utc(2026, 8, 22, hour=16), peak_days=5, prices=_by_route(_AUGUST_FLASH, _PRO)),
    # The hour is from https://apidog.com/jp/blog/deepseek-v4-1-flash-pricing, which read the
    # pricing page that day.
    _PriceList(_utc(2026, 9, 10, hour=4), peak_days=5, prices=_by_route(_FLASH, _PRO)),
]

# China's public holidays since peak prices began, as year, month, first day and last day.
_HOLIDAY_SPANS = (
    # The State Council's notice for 2026: https://politics.gmw.cn/2025-11/04/content_38391083.htm
    (2026, 9, 25, 27),
    (2026, 10, 1, 7),
    # Its notice for 2027, https://www.gov.cn/zhengce/zhengceku/202611/content_7085102.htm, as
    # github.com/NateScarlet/holiday-cn copies it. The library `holidays` 0.108 agrees.
    (2027, 1, 1, 3),
    (2027, 2, 5, 13),
    (2027, 4, 3, 5),
    (2027, 5, 1, 5),
    (2027, 6, 9, 9),
    (2027, 9, 15, 15),
    (2027, 10, 1, 7),
)
_HOLIDAYS = frozenset(
    _utc(year, month, day) // _DAY_MS
    for year, month, first, last in _HOLIDAY_SPANS
    for day in range(first, last + 1)
)
LAST_HOLIDAY_YEAR = _HOLIDAY_SPANS[-1][0]
_HOLIDAYS_END = _utc(LAST_HOLIDAY_YEAR + 1, 1, 1)


def list_prices(currency: str) -> dict[str, Price]:
    """Return DeepSeek's current peak prices by `provider/model`. Only USD and CNY have any."""
    return {
        route: prices[currency.upper()]
        for route, prices in _PRICE_LISTS[-1].prices.items()
        if currency.upper() in prices
    }


def tariff_at(route: str | None, time: int, settings: Settings) -> Tariff | None:
    """Return the tariff of `route` (a `provider/model`) at this time, or None if it has none."""
    if route in settings.prices:
        return Tariff(settings.prices[route])
    price_list = _list_at(time)
    price = price_list.prices.get(route or "", {}).get(settings.currency.upper())
    if price is None:
        return None
    if not price_list.peak_days:
        return Tariff(price)
    if _is_peak(time, price_list.peak_days):
        return Tariff(price, upper_bound=time >= _HOLIDAYS_END)
    return Tariff(price, _OFF_PEAK_SHARE)


def _list_at(time: int) -> _PriceList:
    for price_list in reversed(_PRICE_LISTS):
        if price_list.start <= time:
            return price_list
    return _PRICE_LISTS[0]


def _is_peak(time: int, peak_days: int) -> bool:
    """Return whether this time is in the peak hours of a working day in China."""
    # In peak hours the date in Beijing is the date in UTC.
    day, hour = divmod(time // _HOUR_MS, 24)
    weekday = (day + 3) % 7  # 1970 began on a Thursday
    return hour in _PEAK_HOURS_UTC and weekday < peak_days and day not in _HOLIDAYS
