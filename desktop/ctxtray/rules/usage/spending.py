"""A record of the tokens that a session's requests used, as the providers reported them.

Requests are summed per model and per quarter of an hour. That keeps the record small, and is
precise enough to group by day and to apply peak prices. A `route` is a `provider/model` name.
"""

from collections.abc import Iterator

from msgspec import Struct

from ctxtray.logs.events import Usage

PERIOD_MS = 15 * 60 * 1000
"""The length of a period. Midnight in any time zone, and every price change, begins one."""


class Spend(Struct, array_like=True, gc=False):
    """The tokens that one model used in one period."""

    time: int
    """When the period began."""
    route: str | None
    input: int = 0
    """Prompt tokens that were neither read from a cache nor written to one."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    unreported: int = 0
    """The number of requests whose usage is missing from the log, or is all zeros."""

    @property
    def tokens(self) -> int:
        """The total of prompt and output tokens."""
        return self.input + self.cache_read + self.cache_write + self.output

    def add(self, other: "Spend") -> None:
        self.input += other.input
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.output += other.output
        self.unreported += other.unreported


class Spending(Struct):
    """All that a session has used. Iterate over it to get each `Spend`."""

    settled: list[Spend] = []
    latest: Spend | None = None
    """The last request, kept apart because a later report of the same attempt replaces it."""
    reported: bool = False
    """Whether the provider has reported usage for the request that is in progress."""
    inherited: bool = False
    """True while a fork's log is still repeating its parent's events, whose cost is not its own."""

    def __iter__(self) -> Iterator[Spend]:
        yield from self.settled
        if self.latest:
            yield self.latest

    def final(self) -> list[Spend]:
        """Return the part of the record that later events cannot change."""
        if self.inherited:
            return []
        return self.settled if self.reported else list(self)

    def request(self, time: int, route: str | None, usage: Usage, *, is_new: bool) -> None:
        """Record the usage of a request. Unless `is_new`, it replaces the previous report."""
        if is_new and self.latest:
            self._add_settled(self.latest)
            self.latest = None
        if usage.prompt or usage.output:
            self.latest = _make_spend(time, route, usage)
            self.reported = True

    def reply(self, time: int, route: str | None) -> None:
        """Record a reply of the model. If no usage came with it, count an unreported request."""
        if not self.reported:
            self._add_settled(_make_spend(time, route, None))
        self.reported = False

    def side_request(self, time: int, route: str | None, usage: Usage | None = None) -> None:
        """Record a request outside the conversation, such as for a summary or a web search."""
        self._add_settled(_make_spend(time, route, usage))

    def _add_settled(self, spend: Spend) -> None:
        """Append to `settled`, merging with the last entry if the period and model are the same."""
        last = self.settled[-1] if self.settled else None
        if last and last.time == spend.time and last.route == spend.route:
            last.add(spend)
        else:
            self.settled.append(spend)


def _make_spend(time: int, route: str | None, usage: Usage | None) -> Spend:
    """Return the `Spend` of one request. With no usage, it counts as unreported."""
    period = time - time % PERIOD_MS
    if usage is None or not (usage.prompt or usage.output):
        return Spend(period, route, unreported=1)
    uncached = usage.prompt - usage.cache_read - usage.cache_write
    return Spend(period, route, uncached, usage.cache_read, usage.cache_write, usage.output)
