"""DeepSeek's list prices by the hour, the user's own, and what a wrong one is told."""

from datetime import datetime

import pytest

from ctxtray.paths import config_file
from ctxtray.rules.usage.spending import Spend
from ctxtray.rules.usage.totals import UsageTotal, total_of
from ctxtray.rules.wording import usage as words
from ctxtray.rules.wording.status import percent
from ctxtray.rules.wording.usage import money
from ctxtray.settings.schema import Price, Settings

FLASH = "deepseek-official/deepseek-flash"
MILLION = 1_000_000
PEAK, OFF_PEAK = "2026-12-21T09:00", "2026-12-21T12:00"


def total(beijing_time, route=FLASH, unreported=0, **settings):
    """Of a million tokens of each kind."""
    time = int(datetime.fromisoformat(f"{beijing_time}+08:00").timestamp() * 1000)
    spend = Spend(time, route, MILLION, MILLION, MILLION, MILLION, unreported)
    return total_of([spend], Settings(**settings))


def cost(beijing_time, route=FLASH, **settings):
    return total(beijing_time, route, **settings).cost


@pytest.mark.parametrize(
    "time", [PEAK, "2026-12-21T11:45", "2026-12-25T14:00", "2026-12-25T17:45", "2026-10-08T09:00"]
)
def test_peak_hours_are_beijing_s_working_hours(time):
    assert cost(time) == pytest.approx(0.3 + 0.006 + 0.3 + 1.2)


@pytest.mark.parametrize(
    "time",
    [
        *("2026-12-21T08:45", OFF_PEAK, "2026-12-21T13:45", "2026-12-21T18:00"),
        *(
            "2026-12-26T10:00",
            "2026-12-27T10:00",
            "2026-09-25T10:00",
            "2026-10-01T10:00",
            "2026-10-07T10:00",
        ),
    ],
)
def test_other_hours_weekends_and_holidays_cost_half(time):
    assert cost(time) == pytest.approx(cost(PEAK) / 2)


@pytest.mark.parametrize(
    "day", ["01-01", "02-05", "02-09", "02-12", "04-05", "05-05", "06-09", "09-15", "10-07"]
)
def test_the_holidays_of_2027_cost_half(day):
    assert cost(f"2027-{day}T10:00") == pytest.approx(cost(PEAK) / 2)


@pytest.mark.parametrize(
    ("time", "shown", "upper_bound"),
    [
        ("2027-02-15T10:00", "≈$1.81", False),
        ("2027-12-31T17:00", "≈$1.81", False),
        ("2028-01-03T10:00", "≤$1.81", True),
        ("2028-01-03T20:00", "≈$0.90", False),
    ],
)
def test_peak_hours_beyond_the_known_holidays_give_an_upper_bound(time, shown, upper_bound):
    found = total(time)
    assert (words.cost(found), found.upper_bound) == (shown, upper_bound)
    assert ("holidays after 2027" in "".join(words.omissions(found))) == upper_bound


def test_a_partial_upper_bound_is_no_bound():
    assert words.cost(total("2028-01-03T10:00", unreported=1)) == "≈$1.81"


@pytest.mark.parametrize(
    ("time", "yuan"),
    [
        ("2026-08-14T10:00", 1 + 0.02 + 1 + 2),
        ("2026-08-16T23:45", 1 + 0.02 + 1 + 2),
        ("2026-08-17T00:00", (3 + 0.1 + 3 + 9) / 2),
        ("2026-08-22T10:00", 3 + 0.1 + 3 + 9),  # the only Saturday with peak hours
        ("2026-08-23T10:00", (3 + 0.1 + 3 + 9) / 2),
        ("2026-09-10T11:45", 3 + 0.1 + 3 + 9),
        ("2026-09-10T14:00", 2 + 0.04 + 2 + 8),
    ],
)
def test_a_request_gets_the_list_price_of_its_day(time, yuan):
    assert cost(time, "deepseek/deepseek-v4-flash", currency="CNY") == pytest.approx(yuan)


def test_list_prices_are_never_converted_and_hold_only_at_deepseek():
    assert cost(PEAK, "deepseek/deepseek-v4-pro", currency="cny") == pytest.approx(9 + 0.3 + 9 + 27)
    assert cost(PEAK, currency="EUR") is None
    assert cost(PEAK, "openrouter/deepseek-flash") is None


@pytest.mark.parametrize(
    ("price", "expected"),
    [
        (Price(input=1, cache_read=20, cache_write=300, output=4000), 4321),
        (Price(input=1, output=10), 13),
        (Price(input=1, cache_read=0, cache_write=0, output=0), 1),
    ],
)
def test_the_user_s_price_holds_at_all_hours(price, expected):
    assert cost(PEAK, prices={FLASH: price}) == cost(OFF_PEAK, prices={FLASH: price}) == expected


def test_a_small_amount_does_not_look_free():
    assert [money(amount, "USD") for amount in (0, 1e-7, 0.0042, 1234.5)] == [
        "$0.00",
        "$0.0001",
        "$0.0042",
        "$1,234.50",
    ]
    assert money(2, "CHF") == "2.00 CHF"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (
            '[prices."a/m-1.5"]\ninput = -1\noutput = 1',
            'prices."a/m-1.5".input = -1 is not allowed',
        ),
        ('[prices."a/m"]\ninput = 1\noutput = "$2"', 'prices."a/m".output = "$2" is not allowed'),
        ('[prices."a/m"]\ninput = "0.5"\noutput = 1', 'prices."a/m".input = "0.5" is text'),
        ('[prices."a/m"]\ninput = 1\noutput = 1\ncacheRead = nan', 'prices."a/m".cacheRead'),
        ('[prices."a/m"]\ninput = true\noutput = 1', 'prices."a/m".input'),
        (
            '[prices."a/m"]\ninput = 1\noutput = 1\ncache_read = 1',
            'Unknown key prices."a/m".cache_read',
        ),
        ('[prices."a/m"]\ninput = 1', 'prices."a/m".output is missing'),
        ('[prices."a/m"]\ninput = 1\noutput = 1\ncurrency = "CNY"', "currency stands inside"),
        ('[prices]\n"a/m" = 3', 'prices."a/m" = 3 is not allowed. Use a price such as'),
        ("[prices.m]\ninput = 1\noutput = 1", 'is not of the form "provider/model"'),
        ("prices = 3", "prices = 3 is not allowed"),
        ('currency = "$"', "a code of three letters"),
    ],
)
def test_a_wrong_price_names_its_key(ctxtray, text, named):
    config_file().write_text(text)
    assert named in ctxtray("usage", code=2).stderr


def test_a_cache_rate_is_rounded_down_but_a_whole_percentage_stays():
    for whole in range(100):
        for rate in (whole / 100, round(whole / 100 + 0.0099, 4)):
            assert words.cache_rate(UsageTotal(cache_hit_rate=rate)) == f"{whole}%"
            assert percent(rate * 100) == f"{whole}%"  # as the diagnosis shows it


def test_a_price_is_set_read_and_removed_on_the_command_line(ctxtray):
    ctxtray("config", "set", "prices.acme/m-1.5", "{input = 0.125, output = 1.875}")
    ctxtray("config", "set", "prices.acme/m2", '{"input": 1, "cacheRead": 0.1, "output": 2}')
    ctxtray("config", "unset", "prices.acme/m2")
    assert ctxtray("config", "--json").json["prices"] == {
        "acme/m-1.5": {"input": 0.125, "output": 1.875}
    }
