"""Reading the bytes of a log as batches of whole lines, using a bounded amount of memory.

A compressed log is a series of Zstandard frames. dsh appends a frame each time it saves, so most
hold only a few lines. A frame consists of a header, one or more blocks, and a checksum.

A frame is "truncated" if the file ends inside it, which is normal while dsh is writing it. It is
"corrupt" if it cannot be decompressed or its checksum is wrong. No line of a frame is returned
before its checksum has been verified.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import BinaryIO

import zstandard
from msgspec import Struct
from zstandard import ZstdError

from ctxtray.i18n import _
from ctxtray.logs.limits import (
    MAX_BREAKS,
    MAX_EXPANSION,
    MAX_FRAME_BYTES,
    MAX_LINE_BYTES,
    OverLimit,
)

_MAGIC = zstandard.FRAME_HEADER  # the four bytes that open every frame
_BLOCK_HEADER_BYTES = 3
_CHECKSUM_BYTES = 4
_CHECKSUM_FLAG = 0b100  # in the byte that follows the magic number
_SEARCH_BYTES = 16 << 10  # read at once in the search for the next frame
_READ_BYTES = 256 << 10  # read at once for consecutive small frames
_SMALL_FRAME_BYTES = 1 << 20  # decompressed; a larger frame is never in memory as a whole


class Batch(Struct, gc=False):
    """Whole lines, read from a log in one piece."""

    data: bytes
    resume: int | None
    """The file offset after this batch, or None if the batch ends inside a large frame."""


class Gap(Struct, gc=False):
    """A corrupt part of a compressed log, which begins at `offset`."""

    offset: int
    resume: int | None
    """The offset of the next valid frame, or None if there is none yet."""


class _Truncated(Exception):
    """The file ends inside a frame."""


def compressed_batches(file: BinaryIO, offset: int) -> Iterator[Batch | Gap]:
    """Yield a Batch for each valid frame from `offset` on, and a Gap for each corrupt part.

    A large frame gives several batches. A truncated last frame is left for the next read. Raise
    OverLimit if a frame or a line is too large.
    """
    while True:
        resume: int | None = yield from _small_frames(file, offset)
        if resume == offset:  # the next frame is large, truncated or corrupt, or the file ends here
            resume = yield from _unusual_frame(file, offset)
        if resume is None:
            return
        offset = resume


def plain_batches(file: BinaryIO, offset: int) -> Iterator[Batch]:
    """Yield a Batch for each complete line of an uncompressed log, from `offset` on.

    Raise OverLimit if a line is too long.
    """
    file.seek(offset)
    line = file.readline(MAX_LINE_BYTES)
    while line.endswith(b"\n"):
        offset += len(line)
        yield Batch(line, offset)
        line = file.readline(MAX_LINE_BYTES)
    if len(line) == MAX_LINE_BYTES:
        raise _line_too_long()


def frame_lines(file: BinaryIO, offset: int) -> Iterator[bytes]:
    """Yield the content of the frame at `offset`, in chunks of whole lines.

    This is for a frame that was verified before, so the caller can stop early. If the frame has
    become corrupt since, the iteration simply ends.
    """
    with suppress(ZstdError, _Truncated):
        yield from _line_chunks(file, offset)


def _small_frames(file: BinaryIO, offset: int) -> Generator[Batch, None, int]:
    """Read a piece of the file, and yield a Batch for each small, valid frame in it.

    This is the fast path for nearly all frames. It stops at the first frame that is large, corrupt
    or not completely in the piece, and returns that frame's offset.
    """
    file.seek(offset)
    rest = memoryview(file.read(_READ_BYTES))
    decompressor = zstandard.ZstdDecompressor()
    with suppress(ZstdError):
        while rest:
            # zstandard ignores our size limit if the frame states its own size, and does not check
            # a frame that states zero. Leave both cases to the slower path.
            stated_size = zstandard.frame_content_size(rest)
            if stated_size == 0 or stated_size > _SMALL_FRAME_BYTES:
                break

            # Add up the frame's blocks to find its end.
            size = zstandard.frame_header_size(rest)
            is_last = False
            while not is_last and size < len(rest):
                length, is_last = _block_length(rest[size : size + _BLOCK_HEADER_BYTES], rest)
                size += _BLOCK_HEADER_BYTES + length

            data = decompressor.decompress(rest[:size], _SMALL_FRAME_BYTES)
            rest = rest[size:]
            offset += size
            yield Batch(data, offset)
    return offset


def _block_length(header: bytes | memoryview, frame_start: bytes | memoryview) -> tuple[int, bool]:
    """Return how many bytes follow a block's `header`, and whether it is its frame's last block.

    For the last block, the length includes the frame's checksum. We parse the blocks ourselves
    because zstandard can neither tell where a frame ends nor limit the output for a part of one.
    The layout is that of RFC 8878, section 3.1.1.
    """
    # From the lowest bit up: 1 bit for "last block", 2 for the block's type, and 21 for its size.
    fields = int.from_bytes(header, "little")
    is_last = bool(fields & 1)
    repeats_one_byte = (fields >> 1) & 0b11 == 1
    length = 1 if repeats_one_byte else fields >> 3
    has_checksum = frame_start[len(_MAGIC)] & _CHECKSUM_FLAG
    if is_last and has_checksum:
        length += _CHECKSUM_BYTES
    return length, is_last


def _unusual_frame(file: BinaryIO, offset: int) -> Generator[Batch | Gap, None, int | None]:
    """Yield one frame's batches, or a Gap. Return the offset to go on from, or None to stop."""
    try:
        data, end = _check_frame(file, offset)
    except (ZstdError, _Truncated) as error:
        # A corrupt length field also makes a frame look truncated, so see whether another follows.
        resume = _next_good_frame(file, offset + 1)
        if resume is None and isinstance(error, _Truncated):
            return None
        if resume is not None and _is_valid_frame(file, offset):
            return offset  # dsh finished this frame, and wrote the next, while we were looking
        yield Gap(offset, resume)
        return resume
    if data is None:
        yield from _large_frame(file, offset)
    yield Batch(data or b"", resume=end)
    return end


def _large_frame(file: BinaryIO, offset: int) -> Iterator[Batch]:
    """Decompress a large frame again after `_check_frame`, and yield it in several batches."""
    try:
        for lines in _line_chunks(file, offset):
            yield Batch(lines, resume=None)
    except (ZstdError, _Truncated):
        raise OSError(_("it was rewritten while it was being read")) from None


def _decompress_blocks(file: BinaryIO, offset: int) -> Iterator[tuple[bytes, int]]:
    """Yield each decompressed block of a frame, with the file offset at which the block ends.

    A block has at most 128 KiB. Raise ZstdError if the frame is corrupt, and _Truncated if it is
    incomplete.
    """

    def read_exactly(count: int) -> bytes:
        data = file.read(count)
        if len(data) < count:
            raise _Truncated
        return data

    file.seek(offset)
    header = read_exactly(len(_MAGIC) + 1)
    if not header.startswith(_MAGIC):
        raise ZstdError
    header += read_exactly(zstandard.frame_header_size(header) - len(header))
    decompressor = zstandard.ZstdDecompressor().decompressobj()
    decompressor.decompress(header)
    is_last = False
    while not is_last:
        block_header = read_exactly(_BLOCK_HEADER_BYTES)
        length, is_last = _block_length(block_header, header)
        yield decompressor.decompress(block_header + read_exactly(length)), file.tell()
    if not decompressor.eof:
        raise ZstdError


def _check_frame(file: BinaryIO, offset: int) -> tuple[bytes | None, int]:
    """Verify a frame's checksum, and check it against our limits.

    Return its content and the offset of its end. The content is None if the frame is too large to
    keep in memory. Raise ZstdError, _Truncated or OverLimit if the frame cannot be used.
    """
    pieces: list[bytes] = []
    unpacked_bytes = 0
    line_bytes = 0  # of the line that is still unfinished
    end = offset
    for piece, end in _decompress_blocks(file, offset):
        unpacked_bytes += len(piece)
        if unpacked_bytes <= _SMALL_FRAME_BYTES:
            pieces.append(piece)
        newline = piece.rfind(b"\n")
        if newline < 0:
            line_bytes += len(piece)
        else:
            line_bytes = len(piece) - newline
        if line_bytes > MAX_LINE_BYTES:
            raise _line_too_long()
        _check_size(unpacked_bytes, packed_bytes=end - offset)
    if unpacked_bytes > _SMALL_FRAME_BYTES:
        return None, end
    return b"".join(pieces), end


def _check_size(unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > MAX_LINE_BYTES and unpacked_bytes > MAX_EXPANSION * packed_bytes:
        message = _("a frame unpacks to more than {times:,} times its size")
        raise OverLimit(message.format(times=MAX_EXPANSION))
    if unpacked_bytes > MAX_FRAME_BYTES:
        message = _("a frame unpacks to more than {size:,} MiB")
        raise OverLimit(message.format(size=MAX_FRAME_BYTES >> 20))


def _line_chunks(file: BinaryIO, offset: int) -> Iterator[bytes]:
    """Decompress the frame at `offset`, and yield it in chunks that end at the end of a line."""
    unfinished: list[bytes] = []
    for piece, _end in _decompress_blocks(file, offset):
        head, newline, rest = piece.partition(b"\n")
        unfinished += [head, newline]
        if not newline:
            continue
        # The line that began in earlier blocks may be huge. Yielding it alone saves a copy.
        line = b"".join(unfinished)
        whole_length = rest.rfind(b"\n") + 1
        unfinished = [rest[whole_length:]]
        yield line
        if whole_length:
            yield rest[:whole_length]
    yield b"".join(unfinished)


def _next_good_frame(file: BinaryIO, offset: int) -> int | None:
    """Return the offset of the first valid frame at or after `offset`, or None if there is none."""
    for false_starts, start in enumerate(_frame_starts(file, offset)):
        if false_starts >= MAX_BREAKS:
            message = _("more than {count:,} frames in a row are corrupt")
            raise OverLimit(message.format(count=MAX_BREAKS))
        if _is_valid_frame(file, start):
            return start
    return None


def _is_valid_frame(file: BinaryIO, offset: int) -> bool:
    """Return whether a complete frame with a correct checksum starts at `offset`."""
    try:
        _check_frame(file, offset)
    except (ZstdError, _Truncated):
        return False
    return True


def _frame_starts(file: BinaryIO, offset: int) -> Iterator[int]:
    """Yield every offset from `offset` on at which a frame's magic number occurs."""
    while True:
        file.seek(offset)
        data = file.read(_SEARCH_BYTES)
        found = data.find(_MAGIC)
        if found >= 0:
            yield offset + found
            offset += found + 1
        elif len(data) == _SEARCH_BYTES:
            offset += len(data) - len(_MAGIC) + 1  # the magic number may straddle two reads
        else:
            return


def _line_too_long() -> OverLimit:
    return OverLimit(_("a line is longer than {size} MiB").format(size=MAX_LINE_BYTES >> 20))
