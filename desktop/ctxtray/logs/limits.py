"""Limits on the size of what we read from a log.

They bound the time and memory that a damaged or malicious log can take. Each is far above anything
that occurs in real use.
"""

MAX_LINE_BYTES = 128 << 20
"""The longest line. dsh logs a message three times over, so this easily admits one of 20 MB."""

MAX_FRAME_BYTES = 2 << 30
"""The largest decompressed frame. When dsh converts a session, it writes it as a single frame."""

MAX_EXPANSION = 1000
"""The highest compression ratio of a frame larger than MAX_LINE_BYTES. Real logs have about 5."""

MAX_VALUES = 10_000_000
"""The most JSON values in a line that must be parsed in full."""

MAX_BREAKS = 1000
"""The most damaged places in one log."""


class OverLimit(Exception):
    """A log exceeds the limit that the message names. That does not mean that it is damaged."""
