"""What we refuse to read.

Each limit is far above real use, and bounds the time and memory that one log can take.
"""

MAX_LINE_BYTES = 128 << 20
"""The longest line. dsh logs a message three times over, so this easily admits one of 20 MB."""

MAX_FRAME_BYTES = 2 << 30
"""The largest frame, unpacked. A migration writes a whole session as one frame."""

MAX_EXPANSION = 1000
"""How many times a frame larger than the longest line may expand. For real logs it is about 5."""

MAX_VALUES = 10_000_000
"""The most values in a line that is built whole. Python's recursion limit bounds its nesting."""

MAX_BREAKS = 1000
"""The most damaged places in one log."""


class OverLimit(Exception):
    """A log is past the limit that the message names. It may be sound: it is we who stop."""
