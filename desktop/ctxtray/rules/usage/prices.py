"""What a model's tokens cost: the user's price, else DeepSeek's list price at that hour."""

from ctxtray.settings.schema import Price, Settings

LIST_PRICES_DATE = "2026-12-26"
LIST_PRICES_SOURCE = "https://api-docs.deepseek.com/quick_start/pricing"
"""Its English page gives dollars, and its Chinese page (under /zh-cn) yuan."""

_FLASH = {
    "USD": Price(input=0.3, cache_read=0.006, output=1.2),
    "CNY": Price(input=2, cache_read=0.04, output=8),
}
_PRO = {
    "USD": Price(input=1.32, cache_read=0.044, output=3.96),
    "CNY": Price(input=9, cache_read=0.3, output=27),
}
_MODELS = {
    "deepseek-flash": _FLASH,
    "deepseek-v4-flash": _FLASH,
    "deepseek-v4-flash-vision-exp": _FLASH,
    "deepseek-v4-pro": _PRO,
}
# dsh's own adapter and pi-ai's, both for api.deepseek.com.
_PROVIDERS = ("deepseek-official", "deepseek")
_PEAK_PRICES = {
    f"{provider}/{model}": prices for provider in _PROVIDERS for model, prices in _MODELS.items()
}
_OFF_PEAK_SHARE = 0.5

_HOUR_MS = 3_600_000
_PEAK_HOURS_UTC = frozenset({1, 2, 3, 6, 7, 8, 9})
# In days since 1970: 25 September and 1 to 7 October 2026, China's public holidays since peak
# prices began in August. From the State Council's notice of 4 November 2025,
# https://politics.gmw.cn/2025-11/04/content_38391083.htm
_HOLIDAYS = frozenset({20_721, *range(20_727, 20_734)})


def list_prices(currency: str) -> dict[str, Price]:
    """Return DeepSeek's peak prices by `provider/model`, if it publishes any in this currency."""
    return {
        route: prices[currency.upper()]
        for route, prices in _PEAK_PRICES.items()
        if currency.upper() in prices
    }


def price_at(route: str | None, time: int, settings: Settings) -> tuple[Price, float] | None:
    """Return the model's price and the share of it that is charged at this time, if it has one."""
    if route in settings.prices:
        return settings.prices[route], 1
    price = _PEAK_PRICES.get(route or "", {}).get(settings.currency.upper())
    if price is None:
        return None
    share = 1 if _is_peak(time) else _OFF_PEAK_SHARE
    return price, share


def _is_peak(time: int) -> bool:
    # In peak hours the date in Beijing is the date in UTC.
    day, hour = divmod(time // _HOUR_MS, 24)
    weekday = (day + 3) % 7  # 1970 began on a Thursday
    return hour in _PEAK_HOURS_UTC and weekday < 5 and day not in _HOLIDAYS
