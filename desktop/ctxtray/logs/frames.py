"""A log's bytes as batches of whole lines, in bounded memory."""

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

_MAGIC = b"\x28\xb5\x2f\xfd"
_BLOCK_HEADER = 3
_READ_BYTES = 16 << 10
_RUN_BYTES = 256 << 10
_PIECE_BYTES = 1 << 20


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
    """Only frames whose checksum holds. A torn last frame is left for the next read. May raise OverLimit."""
    while True:
        start, offset = offset, (yield from _small_frames(file, offset))
        if offset > start:
            continue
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
    """Each line that has its line feed. May raise OverLimit."""
    file.seek(offset)
    while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n"):
        offset += len(line)
        yield Batch(line, offset)
    if len(line) == MAX_LINE_BYTES:
        raise _line_too_long()


def frame_lines(file: BinaryIO, offset: int) -> Iterator[bytes]:
    """Runs of whole lines from a frame that was checked earlier, so that a reader can stop halfway."""
    with suppress(ZstdError, _Torn):
        yield from _whole_lines(piece for piece, _end in _inflate(file, offset))


def _small_frames(file: BinaryIO, offset: int) -> Generator[Batch, None, int]:
    """The common case, from one read: small, whole, sound frames. Returns the offset of the first that is not."""
    file.seek(offset)
    rest = memoryview(file.read(_RUN_BYTES))
    unpack = zstandard.ZstdDecompressor().decompress
    with suppress(ZstdError):
        # A stated size overrides the cap, and a stated zero is answered without a look at the frame.
        while rest and 0 != zstandard.frame_content_size(rest) <= _PIECE_BYTES:
            size, last = zstandard.frame_header_size(rest), False
            while not last and size < len(rest):
                length, last = _block_length(rest[size : size + _BLOCK_HEADER], rest)
                size += _BLOCK_HEADER + length
            data = unpack(rest[:size], _PIECE_BYTES)
            rest, offset = rest[size:], offset + size
            yield Batch(data, offset)
    return offset


def _block_length(header: bytes | memoryview, frame: bytes | memoryview) -> tuple[int, bool]:
    """The bytes that follow a block's header, and whether they end the frame (RFC 8878, section 3.1.1).

    zstandard neither tells where a frame ends nor caps what a piece of one unpacks to, so we walk the blocks.
    """
    fields = int.from_bytes(header, "little")
    last, run_of_one_byte, has_checksum = (
        bool(fields & 1),
        fields >> 1 & 3 == 1,
        frame[len(_MAGIC)] & 4,
    )
    return (1 if run_of_one_byte else fields >> 3) + (4 if last and has_checksum else 0), last


def _large_frame(file: BinaryIO, offset: int) -> Iterator[Batch]:
    """Unpacked a second time, now that its checksum is known to hold."""
    try:
        yield from (
            Batch(lines, None)
            for lines in _whole_lines(piece for piece, _end in _inflate(file, offset))
        )
    except (ZstdError, _Torn):
        raise OSError(_("it was rewritten while it was being read")) from None


def _inflate(file: BinaryIO, offset: int) -> Iterator[tuple[bytes, int]]:
    """A frame in blocks of at most 128 KiB, each with the offset reached: the frame's end, with the last."""

    def take(count: int) -> bytes:
        if len(data := file.read(count)) < count:
            raise _Torn
        return data

    file.seek(offset)
    inflater, header = zstandard.ZstdDecompressor().decompressobj(), take(len(_MAGIC) + 1)
    if not header.startswith(_MAGIC):
        raise ZstdError
    inflater.decompress(header + take(zstandard.frame_header_size(header) - len(header)))
    last = False
    while not last:
        length, last = _block_length(block := take(_BLOCK_HEADER), header)
        yield inflater.decompress(block + take(length)), file.tell()
    if not inflater.eof:
        raise ZstdError


def _check_frame(file: BinaryIO, offset: int) -> tuple[bytes | None, int]:
    """A frame's content, or None if it is too large to hold, and its end."""
    pieces: list[bytes] = []
    size = line = end = 0
    for piece, end in _inflate(file, offset):
        size += len(piece)
        if size <= _PIECE_BYTES:
            pieces.append(piece)
        newline = piece.rfind(b"\n")
        line = line + len(piece) if newline < 0 else len(piece) - newline
        if line > MAX_LINE_BYTES:
            raise _line_too_long()
        if size > max(MAX_LINE_BYTES, MAX_EXPANSION * (end - offset)):
            raise OverLimit(
                _("a frame unpacks to more than {times:,} times its size").format(
                    times=MAX_EXPANSION
                )
            )
        if size > MAX_FRAME_BYTES:
            raise OverLimit(
                _("a frame unpacks to more than {size:,} MiB").format(size=MAX_FRAME_BYTES >> 20)
            )
    return (b"".join(pieces) if size <= _PIECE_BYTES else None), end


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    for piece in pieces:
        head, newline, rest = piece.partition(b"\n")
        held += head, newline
        if newline:
            # The line that may be long goes alone, so that nobody has to copy it out of a run.
            line, held = b"".join(held), []
            yield line
            whole = rest.rfind(b"\n") + 1
            if whole:
                yield rest[:whole]
            held.append(rest[whole:])
    yield b"".join(held)


def _next_good_frame(file: BinaryIO, offset: int) -> int | None:
    for false_starts, start in enumerate(_frame_starts(file, offset)):
        if false_starts >= MAX_BREAKS:
            raise OverLimit(
                _("more than {count:,} frames in a row are corrupt").format(count=MAX_BREAKS)
            )
        with suppress(ZstdError, _Torn):
            _check_frame(file, start)
            return start
    return None


def _frame_starts(file: BinaryIO, offset: int) -> Iterator[int]:
    while True:
        file.seek(offset)
        data = file.read(_READ_BYTES)
        if (found := data.find(_MAGIC)) >= 0:
            yield offset + found
            offset += found + 1
        elif len(data) == _READ_BYTES:
            offset += len(data) - len(_MAGIC) + 1
        else:
            return


def _line_too_long() -> OverLimit:
    return OverLimit(_("a line is longer than {size} MiB").format(size=MAX_LINE_BYTES >> 20))
