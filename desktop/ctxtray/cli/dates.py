"""The `--since` option, and the dates that it takes."""

import re
import time
import unicodedata
from contextlib import suppress

import click

from ctxtray.clock import midnight, now_ms
from ctxtray.errors import UsageError
from ctxtray.i18n import _
from ctxtray.text import one_line

_DATE = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?|(\d{4})(\d\d)(\d\d)")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_since(text: str) -> int:
    """The local midnight that begins this day. The year comes first, since 01/02 is two dates in two countries."""
    typed = unicodedata.normalize("NFKC", text).strip().lower()
    if typed in _DAYS_AGO:
        return midnight(now_ms(), _DAYS_AGO[typed])
    if days := re.fullmatch(r"([1-9]\d{0,3})d", typed):
        return midnight(now_ms(), int(days[1]) - 1)
    if found := _DATE.fullmatch(typed):
        year, month, day = (int(part) for part in found.groups() if part)
        with suppress(OverflowError):
            start = time.mktime((year, month, day, 0, 0, 0, 0, 0, -1))
            if time.localtime(start)[:3] == (
                year,
                month,
                day,
            ):  # mktime reads 30 February as a day in March
                return int(start) * 1000
    message = _(
        '--since "{text}" is not a date. Write it as 2026-12-01, today, yesterday, or 7d for the last 7 days.'
    )
    raise UsageError(message.format(text=one_line(text, 40)))


since_option = click.option(
    "--since",
    metavar="DATE",
    callback=lambda _context, _option, text: None if text is None else parse_since(text),
    help="From this day on, in local time: 2026-12-01, today, yesterday, or 7d for the last 7 days.",
)
