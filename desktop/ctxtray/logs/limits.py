"""What we refuse to read. Each limit is far above real use, and bounds the time and memory that one log can take."""

MAX_LINE_BYTES = 128 << 20
"""dsh logs a message three times over, so this admits one of 20 MB with room to spare."""

MAX_FRAME_BYTES = 2 << 30
"""Unpacked. A migration writes a whole session as one frame."""

MAX_EXPANSION = 1000
"""For a frame that unpacks to more than the longest line. Real logs expand about five times."""

MAX_VALUES = 10_000_000
"""In a line that has to be built whole. Its nesting is bounded by Python's recursion limit, about 1,000 levels."""

MAX_BREAKS = 1000
"""Damaged places in one log."""


class OverLimit(Exception):
    """Its text says which limit. The log may be sound: it is we who stop."""
