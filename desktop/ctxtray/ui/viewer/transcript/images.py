"""Decoding an image from dsh's attachment store, at the size at which it is shown."""

from PySide6.QtCore import QBuffer, QSize, Qt
from PySide6.QtGui import QImage, QImageReader

from ctxtray.logs.attachments import STORE
from ctxtray.paths import DshHome

TALLEST = 480

_WIDEST = 800
_MOST_BYTES = 32 << 20
_MOST_PIXELS = 25_000_000
_FORMATS = (
    b"png",
    b"jpeg",
    b"webp",
    b"gif",
)  # what dsh stores; SVG, for one, could name other files


def read_image(home: DshHome, stored_at: str, pixel_ratio: float) -> QImage:
    """A null image if the file is missing, too large or malformed, or is a link that leads out of the store."""
    buffer = QBuffer()
    try:
        path = (home.root / stored_at).resolve(strict=True)
        if (
            path.is_relative_to((home.root / STORE).resolve())
            and path.is_file()
            and path.stat().st_size <= _MOST_BYTES
        ):
            buffer.setData(path.read_bytes())
    except (OSError, RuntimeError):  # the second is a loop of links
        return QImage()
    reader = QImageReader(buffer)
    size = reader.size() if reader.format().data() in _FORMATS else QSize()
    if size.isEmpty() or size.width() * size.height() > _MOST_PIXELS:
        return QImage()
    reader.setScaledSize(fitted(size, QSize(_WIDEST, TALLEST) * pixel_ratio))
    return reader.read()


def fitted(size: QSize, room: QSize) -> QSize:
    """This size, made smaller in proportion if it does not fit."""
    return size.scaled(size.boundedTo(room), Qt.AspectRatioMode.KeepAspectRatio).expandedTo(
        QSize(1, 1)
    )
