"""An exact copy of dsh's token meter, so that we can show and predict the figures that dsh uses.

dsh has no tokenizer. It counts four characters as a token, and adds a fixed overhead per message.
`estimate` holds our own, more accurate method.
"""

from math import ceil

from msgspec import Struct

from ctxtray.logs.events import Message, Usage

CHARACTERS_PER_TOKEN = 4
OVERHEAD = 4
"""The tokens that dsh adds for each message, and for each block in it."""


def meter_text_tokens(text: str) -> int:
    """Return dsh's count for a text: a quarter of its length in UTF-16, rounded up."""
    length = len(text)
    if not text.isascii():
        length = len(text.encode("utf-16-le", "surrogatepass")) // 2  # two bytes to a unit
    return ceil(length / CHARACTERS_PER_TOKEN)


def meter_tokens(message: Message) -> int:
    """Return the tokens that dsh's meter counts for a message."""
    if not message.blocks and message.role in ("assistant", "system", "developer"):
        return 0
    if message.role == "system":
        return OVERHEAD + meter_text_tokens("".join(block.text for block in message.blocks))
    total = OVERHEAD * (1 + message.wrappers + len(message.blocks))
    for block in message.blocks:
        if block.type == "tool-call":
            total += meter_text_tokens(block.name) + meter_text_tokens(block.arguments)
        else:
            total += meter_text_tokens(block.text)
    return total


class Meter(Struct):
    """dsh's measure of a window: the provider's last count, plus dsh's count of changes since."""

    total: int = 0
    """The running total of dsh's counts. Only the difference from `total_at_usage` matters."""
    total_at_usage: int = 0
    """The value of `total` when the provider last reported usage."""
    last_tokens: int | None = None
    """The provider's count for the last request."""
    peak_tokens: int = 0
    input_sum: int = 0
    cache_read_sum: int = 0
    last_usage: Usage | None = None
    """The last usage report. A second report for the same attempt replaces it."""

    def report(self, usage: Usage) -> bool:
        """Record a usage report. Return False if it only replaces the previous one."""
        replaced = self._report_for(usage.turn, usage.step)
        if replaced:
            self.input_sum -= replaced.prompt
            self.cache_read_sum -= replaced.cache_read
        self.input_sum += usage.prompt
        self.cache_read_sum += usage.cache_read
        self.last_usage = usage
        self.last_tokens = usage.prompt
        self.total_at_usage = self.total
        self.peak_tokens = max(self.peak_tokens, usage.prompt)
        return replaced is None

    def retry(self, turn: int, step: int) -> None:
        """Record that a step is being retried, so that its next report counts as a new request."""
        if self._report_for(turn, step):
            self.last_usage = None

    def _report_for(self, turn: int, step: int) -> Usage | None:
        last = self.last_usage
        return last if last and last.turn == turn and last.step == step else None

    @property
    def projected(self) -> int | None:
        """dsh's estimate of the next request. None until the provider has reported usage."""
        if self.last_tokens is None:
            return None
        return max(0, self.last_tokens + self.total - self.total_at_usage)

    @property
    def cache_hit_rate(self) -> float | None:
        """The share of all input tokens that were read from the cache."""
        return round(self.cache_read_sum / self.input_sum, 4) if self.input_sum else None
