"""Reading a log's bytes as batches of whole lines, in bounded memory.

A compressed log is a series of Zstandard frames, each with a checksum. A frame is "torn" if the
file ends inside it, which is normal while dsh is writing it, and "corrupt" if it fails to unpack.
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
_READ_BYTES = 256 << 10  # read at once for a row of small frames
_SMALL_FRAME_BYTES = 1 << 20  # unpacked; a larger frame is never held whole


class Batch(Struct, gc=False):
    """Whole lines, read from a log in one piece."""

    data: bytes
    resume: int | None
    """Where reading can start again after this batch; None in the middle of a large frame."""


class Gap(Struct, gc=False):
    """A corrupt frame."""

    offset: int
    resume: int | None
    """Where good bytes start again; None if none follow yet."""


class _Torn(Exception):
    """The file ends inside a frame."""


def compressed_batches(file: BinaryIO, offset: int) -> Iterator[Batch | Gap]:
    """Yield the content of each frame whose checksum holds, and a Gap for each corrupt stretch.

    A torn last frame is left for the next read. May raise OverLimit.
    """
    while True:
        end = yield from _small_frames(file, offset)
        if end > offset:
            offset = end
            continue
        # The next frame is large, torn or corrupt, or the file ends here.
        try:
            data, end = _check_frame(file, offset)
        except (ZstdError, _Torn) as error:
            # A wrong length byte also looks torn; a good frame further on tells the two apart.
            resume = _next_good_frame(file, offset + 1)
            if resume is not None or not isinstance(error, _Torn):
                yield Gap(offset, resume)
            if resume is None:
                return
            offset = resume
            continue
        if data is None:
            yield from _large_frame(file, offset)
        yield Batch(data or b"", end)
        offset = end


def plain_batches(file: BinaryIO, offset: int) -> Iterator[Batch]:
    """Yield each line of a plain log that has its line feed. May raise OverLimit."""
    file.seek(offset)
    line = file.readline(MAX_LINE_BYTES)
    while line.endswith(b"\n"):
        offset += len(line)
        yield Batch(line, offset)
        line = file.readline(MAX_LINE_BYTES)
    if len(line) == MAX_LINE_BYTES:
        raise _line_too_long()


def frame_lines(file: BinaryIO, offset: int) -> Iterator[bytes]:
    """Yield runs of whole lines from a frame that was checked before. The reader may stop early."""
    with suppress(ZstdError, _Torn):
        yield from _whole_lines(file, offset)


def _small_frames(file: BinaryIO, offset: int) -> Generator[Batch, None, int]:
    """Yield the small, sound frames that one read holds whole, which is the common case.

    Return the offset of the first frame that is not one of them.
    """
    file.seek(offset)
    rest = memoryview(file.read(_READ_BYTES))
    decompressor = zstandard.ZstdDecompressor()
    with suppress(ZstdError):
        while rest:
            # zstandard lets a stated size override our cap, and checks no frame that states zero.
            stated_size = zstandard.frame_content_size(rest)
            if stated_size == 0 or stated_size > _SMALL_FRAME_BYTES:
                break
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


def _block_length(header: bytes | memoryview, frame: bytes | memoryview) -> tuple[int, bool]:
    """Return how many bytes follow a block's header, and whether they end the frame.

    zstandard neither tells where a frame ends nor caps what a piece of one unpacks to, so we walk
    the blocks ourselves. The layout is that of RFC 8878, section 3.1.1.
    """
    # From the lowest bit up: 1 bit for "last block", 2 for the block's type, and 21 for its size.
    fields = int.from_bytes(header, "little")
    is_last = bool(fields & 1)
    repeats_one_byte = (fields >> 1) & 0b11 == 1
    length = 1 if repeats_one_byte else fields >> 3
    has_checksum = frame[len(_MAGIC)] & _CHECKSUM_FLAG
    if is_last and has_checksum:
        length += _CHECKSUM_BYTES
    return length, is_last


def _large_frame(file: BinaryIO, offset: int) -> Iterator[Batch]:
    """Unpack a large frame a second time, in batches, now that its checksum is known to hold."""
    try:
        for lines in _whole_lines(file, offset):
            yield Batch(lines, None)
    except (ZstdError, _Torn):
        raise OSError(_("it was rewritten while it was being read")) from None


def _inflate(file: BinaryIO, offset: int) -> Iterator[tuple[bytes, int]]:
    """Unpack a frame in blocks of at most 128 KiB. Yield each with the offset that it ends at."""

    def take(count: int) -> bytes:
        data = file.read(count)
        if len(data) < count:
            raise _Torn
        return data

    file.seek(offset)
    header = take(len(_MAGIC) + 1)
    if not header.startswith(_MAGIC):
        raise ZstdError
    header += take(zstandard.frame_header_size(header) - len(header))
    inflater = zstandard.ZstdDecompressor().decompressobj()
    inflater.decompress(header)
    is_last = False
    while not is_last:
        block_header = take(_BLOCK_HEADER_BYTES)
        length, is_last = _block_length(block_header, header)
        yield inflater.decompress(block_header + take(length)), file.tell()
    if not inflater.eof:
        raise ZstdError


def _check_frame(file: BinaryIO, offset: int) -> tuple[bytes | None, int]:
    """Check a frame against its checksum and our limits.

    Return its content, or None if that is too large to hold, and the offset of its end.
    """
    pieces: list[bytes] = []
    size = 0
    line_length = 0
    end = offset
    for piece, end in _inflate(file, offset):
        size += len(piece)
        if size <= _SMALL_FRAME_BYTES:
            pieces.append(piece)
        newline = piece.rfind(b"\n")
        if newline < 0:
            line_length += len(piece)
        else:
            line_length = len(piece) - newline
        if line_length > MAX_LINE_BYTES:
            raise _line_too_long()
        if size > max(MAX_LINE_BYTES, MAX_EXPANSION * (end - offset)):
            message = _("a frame unpacks to more than {times:,} times its size")
            raise OverLimit(message.format(times=MAX_EXPANSION))
        if size > MAX_FRAME_BYTES:
            message = _("a frame unpacks to more than {size:,} MiB")
            raise OverLimit(message.format(size=MAX_FRAME_BYTES >> 20))
    if size > _SMALL_FRAME_BYTES:
        return None, end
    return b"".join(pieces), end


def _whole_lines(file: BinaryIO, offset: int) -> Iterator[bytes]:
    """Unpack a frame as runs of whole lines."""
    unfinished: list[bytes] = []
    for piece, _end in _inflate(file, offset):
        head, newline, rest = piece.partition(b"\n")
        unfinished += [head, newline]
        if not newline:
            continue
        # The line that may be long goes alone, so that nobody has to copy it out of a run.
        line = b"".join(unfinished)
        whole = rest.rfind(b"\n") + 1
        unfinished = [rest[whole:]]
        yield line
        if whole:
            yield rest[:whole]
    yield b"".join(unfinished)


def _next_good_frame(file: BinaryIO, offset: int) -> int | None:
    """Return the offset of the first sound frame at or after `offset`, or None."""
    for false_starts, start in enumerate(_frame_starts(file, offset)):
        if false_starts >= MAX_BREAKS:
            message = _("more than {count:,} frames in a row are corrupt")
            raise OverLimit(message.format(count=MAX_BREAKS))
        with suppress(ZstdError, _Torn):
            _check_frame(file, start)
            return start
    return None


def _frame_starts(file: BinaryIO, offset: int) -> Iterator[int]:
    """Yield each offset at which the bytes that open a frame stand."""
    while True:
        file.seek(offset)
        data = file.read(_SEARCH_BYTES)
        found = data.find(_MAGIC)
        if found >= 0:
            yield offset + found
            offset += found + 1
        elif len(data) == _SEARCH_BYTES:
            offset += len(data) - len(_MAGIC) + 1  # they may straddle two reads
        else:
            return


def _line_too_long() -> OverLimit:
    return OverLimit(_("a line is longer than {size} MiB").format(size=MAX_LINE_BYTES >> 20))
