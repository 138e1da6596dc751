"""The tokens that a session's own requests used, as the providers reported them."""

from collections.abc import Iterator

from msgspec import Struct

from ctxtray.logs.events import Usage

PERIOD_MS = 15 * 60 * 1000
"""Every time zone's midnight and every change of tariff falls on a quarter of an hour."""


class Spend(Struct, array_like=True, gc=False):
    """What one model used in one period."""

    time: int
    """When the period began."""
    route: str | None
    input: int = 0
    """Prompt tokens that were neither read from a cache nor written to one."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    unreported: int = 0
    """Requests for which the log holds no usage, or zeros."""

    @property
    def tokens(self) -> int:
        """All its tokens, of prompts and of answers."""
        return self.input + self.cache_read + self.cache_write + self.output

    def add(self, other: "Spend") -> None:
        """Add what another used to this one."""
        self.input += other.input
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.output += other.output
        self.unreported += other.unreported


class Spending(Struct):
    """What a session has used. It grows with the hours worked, not with the requests."""

    settled: list[Spend] = []
    latest: Spend | None = None
    """The last request, kept apart because a later report of the same attempt replaces it."""
    reported: bool = False
    """Whether usage has come since the last reply, and in this turn."""
    inherited: bool = False
    """Whether all of it is the parent's: this is a fork, and its own events have not begun."""

    def __iter__(self) -> Iterator[Spend]:
        yield from self.settled
        if self.latest:
            yield self.latest

    def final(self) -> list[Spend]:
        """Return what no later event can change or take away."""
        if self.inherited:
            return []
        return self.settled if self.reported else list(self)

    def request(self, time: int, route: str | None, usage: Usage, *, is_new: bool) -> None:
        """Record a report of usage. One that is not new replaces the last."""
        if is_new and self.latest:
            self._settle(self.latest)
            self.latest = None
        if usage.prompt or usage.output:
            self.latest = _spend(time, route, usage)
            self.reported = True

    def reply(self, time: int, route: str | None) -> None:
        """Record a reply, which counts as unreported if no usage came with it."""
        if not self.reported:
            self._settle(_spend(time, route, None))
        self.reported = False

    def side_request(self, time: int, route: str | None, usage: Usage | None = None) -> None:
        """Record a request that is no step, such as one for a summary or a web search."""
        self._settle(_spend(time, route, usage))

    def _settle(self, spend: Spend) -> None:
        last = self.settled[-1] if self.settled else None
        if last and last.time == spend.time and last.route == spend.route:
            last.add(spend)
        else:
            self.settled.append(spend)


def _spend(time: int, route: str | None, usage: Usage | None) -> Spend:
    period = time - time % PERIOD_MS
    if usage is None or not (usage.prompt or usage.output):
        return Spend(period, route, unreported=1)
    uncached = usage.prompt - usage.cache_read - usage.cache_write
    return Spend(period, route, uncached, usage.cache_read, usage.cache_write, usage.output)
