"""A log's bytes as batches of whole lines, in bounded memory."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from msgspec import Struct

from ctxtray.i18n import _

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_LINE_BYTES = 128 << 20  # dsh logs a message three times over, so this admits one of 40 MB
MAX_FRAME_BYTES = 2 << 30  # a migration writes a whole session as one frame

_MAGIC = b"\x28\xb5\x2f\xfd"
_READ_BYTES = 16 << 10
_PIECE_BYTES = 1 << 20


class Batch(Struct, gc=False):
    data: bytes
    resume: int | None
    """Where reading can start again after this batch; None in the middle of a large frame."""


class Gap(Struct, gc=False):
    offset: int
    cause: str
    resume: int | None
    """Where good bytes start again; None if none follow yet."""


class _Torn(Exception):
    """The file ends inside a frame."""


class _Oversize(Exception):
    pass


def compressed_batches(file: BinaryIO, offset: int) -> Iterator[Batch | Gap]:
    """Only frames whose checksum holds. A torn last frame is left for the next read."""
    while True:
        try:
            data, end = _check_frame(file, offset)
        except _Oversize as error:
            yield Gap(offset, str(error), None)
            return
        except (zstd.ZstdError, _Torn) as error:
            # A wrong length byte also looks torn; a good frame further on tells the two apart.
            resume = _next_good_frame(file, offset + 1)
            if resume is not None or not isinstance(error, _Torn):
                yield Gap(offset, _("a frame is corrupt"), resume)
            if resume is None:
                return
            offset = resume
            continue
        if data is None:
            yield from (Batch(lines, None) for lines in _whole_lines(piece for piece, _end in _inflate(file, offset)))
        yield Batch(data or b"", end)
        offset = end


def plain_batches(file: BinaryIO, offset: int) -> Iterator[Batch | Gap]:
    """Only lines that have their line feed."""
    file.seek(offset)
    while data := file.read(_READ_BYTES):
        data += file.readline(MAX_LINE_BYTES)
        whole = data.rfind(b"\n") + 1
        if whole:
            offset += whole
            yield Batch(data[:whole], offset)
        if len(data) - whole >= MAX_LINE_BYTES:
            yield Gap(offset, _line_too_long(), None)
        if whole < len(data):
            return


def frame_lines(file: BinaryIO, offset: int) -> Iterator[bytes]:
    """Runs of whole lines from a frame that was checked earlier, so that a reader can stop halfway."""
    with suppress(zstd.ZstdError, _Torn):
        yield from _whole_lines(piece for piece, _end in _inflate(file, offset))


def _inflate(file: BinaryIO, offset: int) -> Iterator[tuple[bytes, int]]:
    """One frame's content piece by piece, each with the offset reached: the frame's end, with the last."""
    file.seek(offset)
    inflater = zstd.ZstdDecompressor()
    while not inflater.eof:
        data = b""
        if inflater.needs_input:
            data = file.read(_READ_BYTES)
            if not data:
                raise _Torn
            offset += len(data)
        piece = inflater.decompress(data, _PIECE_BYTES)
        yield piece, offset - len(inflater.unused_data)


def _check_frame(file: BinaryIO, offset: int) -> tuple[bytes | None, int]:
    """A frame's content, or None if it is too large to hold, and its end."""
    pieces: list[bytes] = []
    size = line = end = 0
    for piece, end in _inflate(file, offset):  # noqa: B007 - the last `end` is the result
        size += len(piece)
        if size <= _PIECE_BYTES:
            pieces.append(piece)
            continue
        newline = piece.rfind(b"\n")
        line = line + len(piece) if newline < 0 else len(piece) - newline
        if line > MAX_LINE_BYTES:
            raise _Oversize(_line_too_long())
        if size > MAX_FRAME_BYTES:
            raise _Oversize(
                _("a frame unpacks to more than the limit of {size} MiB").format(size=MAX_FRAME_BYTES >> 20)
            )
    return (b"".join(pieces) if size <= _PIECE_BYTES else None), end


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    for piece in pieces:
        head, newline, rest = piece.rpartition(b"\n")
        if newline:
            lines, held = b"".join([*held, head, newline]), []
            yield lines
        held.append(rest)
    yield b"".join(held)


def _next_good_frame(file: BinaryIO, offset: int) -> int | None:
    while True:
        file.seek(offset)
        data = file.read(_READ_BYTES)
        found = data.find(_MAGIC)
        if found < 0:
            if len(data) < _READ_BYTES:
                return None
            offset += len(data) - len(_MAGIC) + 1
            continue
        try:
            _check_frame(file, offset + found)
        except (zstd.ZstdError, _Torn):
            offset += found + 1
            continue
        except _Oversize:
            pass  # a frame all the same; the caller reports it
        return offset + found


def _line_too_long() -> str:
    return _("a line is longer than the limit of {size} MiB").format(size=MAX_LINE_BYTES >> 20)
