"""Fetching from the worker what the strips near the screen still lack."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QBuffer, QSize
from PySide6.QtGui import QImage, QImageReader

from ctxtray.archive.catalog import SessionRef
from ctxtray.logs.attachments import STORE
from ctxtray.paths import DshHome
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.transcript.drawing import fitted
from ctxtray.ui.viewer.transcript.scroller import PADDING, Scroller
from ctxtray.ui.viewer.transcript.strips import Strip, Strips
from ctxtray.viewer_backend.cards import load_cards, load_chunks
from ctxtray.viewer_backend.shapes import Card, Paragraph, Source

T = TypeVar("T")

_SOURCES_PER_LOAD = 8
_WIDEST_IMAGE = 800
_TALLEST_IMAGE = 480
_MOST_IMAGE_BYTES = 32 << 20
_MOST_IMAGE_PIXELS = 25_000_000
# What dsh stores. SVG, for one, could name other files.
_IMAGE_FORMATS = (b"png", b"jpeg", b"webp", b"gif")


class Loader:
    """Loads cards, text and images.

    It makes one request at a time, so that dragging the scroll bar leaves no queue behind.
    """

    def __init__(self, worker: Worker, scroller: Scroller, failed: Callable[[str], object]) -> None:
        self.ref: SessionRef | None = None
        self._worker = worker
        self._scroller = scroller
        self._report = failed
        self._busy = False
        scroller.arranged.connect(self._load)

    def ask(self, job: Callable[..., T], *arguments: object, done: Callable[[T], object]) -> None:
        """Run a job in the worker, with the session as its first argument."""
        self._worker.ask(self._scroller, partial(job, self.ref, *arguments), done, self._failed)

    def _load(self) -> None:
        """Ask for what is lacking on screen, or else for what is lacking near it."""
        if not self._busy:
            self._request(self._scroller.visible())
        if not self._busy:
            self._request(self._scroller.visible(screens_around=1))

    def _request(self, near: list[Strip]) -> None:
        strips = self._scroller.strips
        texts = [strip for strip in near if strip.kind == "text" and strip.paragraphs is None]
        images = [strip for strip in near if strip.kind == "image" and strip.image is None]
        waiting = [strip.place.source for strip in near if strip.kind == "wait"]
        self._busy = bool(texts or images or waiting)
        if texts:
            wanted = []
            for strip in texts:
                source_no, card_no, section_no, _offset = strip.place
                wanted.append((strips.sources[source_no], card_no, section_no, strip.chunk))
            self.ask(load_chunks, wanted, done=partial(self._chunks_arrived, texts))
        elif images:
            # Only Qt can decode an image, so this runs on a thread and not in the worker.
            stored_at = strips.section(images[0].place).image
            assert self.ref
            assert stored_at
            pixel_ratio = self._scroller.viewport.devicePixelRatioF()
            job = partial(_read_image, self.ref.home, stored_at, pixel_ratio)
            done = partial(self._image_arrived, images[0])
            run_in_background(self._scroller, job, done, self._failed)
        elif waiting:
            asked = {number: strips.sources[number] for number in waiting[:_SOURCES_PER_LOAD]}
            sources = list(asked.values())
            self.ask(load_cards, sources, done=partial(self._cards_arrived, strips, asked))

    def _cards_arrived(
        self, strips: Strips, asked: dict[int, Source], answers: list[list[Card]]
    ) -> None:
        self._busy = False
        with self._scroller.steady():
            for (number, source), cards in zip(asked.items(), answers, strict=True):
                # The transcript may have changed while the worker was reading.
                if number < len(strips.sources) and strips.sources[number] == source:
                    strips.fill(number, cards)
        self._scroller.arrange()

    def _chunks_arrived(self, asked: list[Strip], answers: list[list[Paragraph]]) -> None:
        self._busy = False
        for strip, paragraphs in zip(asked, answers, strict=True):
            strip.paragraphs = paragraphs
            self._scroller.track(strip)
        self._scroller.arrange()

    def _image_arrived(self, strip: Strip, image: QImage) -> None:
        self._busy = False
        room = QSize(int(self._scroller.column().width() - 2 * PADDING), _TALLEST_IMAGE)
        with self._scroller.steady():
            strip.image = image
            strip.height = 0 if image.isNull() else fitted(image.size(), room).height() + 2 * GRID
        self._scroller.track(strip)
        self._scroller.arrange()

    def _failed(self, cause: str) -> None:
        self._busy = False
        self._report(cause)


def _read_image(home: DshHome, stored_at: str, pixel_ratio: float) -> QImage:
    """Decode an image from dsh's attachment store, at the size at which it is shown.

    It is null if the file is missing, too large or malformed, or is a link out of the store.
    """
    buffer = QBuffer()
    try:
        path = (home.root / stored_at).resolve(strict=True)
        in_store = path.is_relative_to((home.root / STORE).resolve())
        if not in_store or not path.is_file() or path.stat().st_size > _MOST_IMAGE_BYTES:
            return QImage()
        buffer.setData(path.read_bytes())
    except (OSError, RuntimeError):  # the second is a loop of links
        return QImage()
    reader = QImageReader(buffer)
    if reader.format().data() not in _IMAGE_FORMATS:
        return QImage()
    size = reader.size()
    if size.isEmpty() or size.width() * size.height() > _MOST_IMAGE_PIXELS:
        return QImage()
    reader.setScaledSize(fitted(size, QSize(_WIDEST_IMAGE, _TALLEST_IMAGE) * pixel_ratio))
    return reader.read()
