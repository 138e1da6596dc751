"""An exact copy of dsh's token meter, so that we can show and predict the figures that dsh uses.

dsh has no tokenizer. It counts four characters as a token, and adds a fixed overhead per message.
`estimate` holds our own, more accurate method.
"""

from msgspec import Struct

from ctxtray.logs.events import Message, Usage

CHARACTERS_PER_TOKEN = 4
OVERHEAD = 4
"""The tokens that dsh adds for each message, and for each block in it."""


def meter_text_tokens(text: str) -> int:
    """Return dsh's count for a text: a quarter of its length in UTF-16, rounded up."""
    length = len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
    return (length + CHARACTERS_PER_TOKEN - 1) // CHARACTERS_PER_TOKEN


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
    last_prompt: int | None = None
    peak_prompt: int = 0
    prompt_sum: int = 0
    cache_read_sum: int = 0
    replaceable: Usage | None = None
    """The last usage report. A second report for the same attempt replaces it."""

    def report(self, usage: Usage) -> bool:
        """Record a usage report. Return False if it only replaces the previous one."""
        earlier = self.replaceable
        is_repeat = (
            earlier is not None and earlier.step == usage.step and earlier.turn == usage.turn
        )
        if earlier is not None and is_repeat:
            self.prompt_sum -= earlier.prompt
            self.cache_read_sum -= earlier.cache_read
        self.prompt_sum += usage.prompt
        self.cache_read_sum += usage.cache_read
        self.replaceable = usage
        self.last_prompt = usage.prompt
        self.total_at_usage = self.total
        self.peak_prompt = max(self.peak_prompt, usage.prompt)
        return not is_repeat

    def retry(self, turn: int, step: int) -> None:
        """Record that a step is being retried, so that its next report counts as a new request."""
        if self.replaceable and (self.replaceable.turn, self.replaceable.step) == (turn, step):
            self.replaceable = None

    @property
    def projected(self) -> int | None:
        """dsh's estimate of the next request. None until the provider has reported usage."""
        if self.last_prompt is None:
            return None
        return max(0, self.last_prompt + self.total - self.total_at_usage)

    @property
    def cache_hit_rate(self) -> float | None:
        """The share of all prompt tokens that were read from the cache."""
        return round(self.cache_read_sum / self.prompt_sum, 4) if self.prompt_sum else None
