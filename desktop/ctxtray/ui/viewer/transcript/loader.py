"""Loads the content of the transcript's strips (horizontal slices) as they come near the screen.

A *source*, such as a step of the agent, is a placeholder until the worker process has made its
cards. The worker also sends an expanded text, chunk by chunk. Images are decoded on a thread.
"""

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
from ctxtray.viewer_backend.models import Card, ChunkRequest, Paragraph, Source

T = TypeVar("T")

_SOURCES_PER_LOAD = 8
_WIDEST_IMAGE = 800
_TALLEST_IMAGE = 480
_MOST_IMAGE_BYTES = 32 << 20
_MOST_IMAGE_PIXELS = 25_000_000
# The formats that dsh stores. Others are refused, since SVG, for example, can load other files.
_IMAGE_FORMATS = (b"png", b"jpeg", b"webp", b"gif")


class Loader:
    """Requests missing content each time the scroller refreshes.

    Only one request is pending at a time. Otherwise dragging the scroll bar would queue up requests
    for content that has long left the screen.
    """

    def __init__(self, worker: Worker, scroller: Scroller, failed: Callable[[str], object]) -> None:
        self.ref: SessionRef | None = None
        self._worker = worker
        self._scroller = scroller
        self._report_failure = failed
        self._busy = False
        scroller.refreshed.connect(self._load)

    def ask(self, job: Callable[..., T], *arguments: object, done: Callable[[T], object]) -> None:
        """Call `job(self.ref, *arguments)` in the worker, and pass the result to `done`."""
        self._worker.ask(self._scroller, partial(job, self.ref, *arguments), done, self._failed)

    def _load(self) -> None:
        """Request what is missing on screen, or failing that, within one screen of it."""
        if not self._busy:
            self._request(self._scroller.visible())
        if not self._busy:
            self._request(self._scroller.visible(screens_around=1))

    def _request(self, near: list[Strip]) -> None:
        """Start one request for what these strips lack: text first, then images, then cards."""
        strips = self._scroller.strips
        texts = [strip for strip in near if strip.kind == "text" and strip.paragraphs is None]
        images = [strip for strip in near if strip.kind == "image" and strip.image is None]
        unloaded = [strip.position.source for strip in near if strip.kind == "placeholder"]
        self._busy = bool(texts or images or unloaded)
        if texts:
            wanted = []
            for strip in texts:
                key = strip.position.section_key
                wanted.append(ChunkRequest(strips.sources[key.source], key, strip.chunk))
            self.ask(load_chunks, wanted, done=partial(self._chunks_arrived, texts))
        elif images:
            # Only Qt can decode an image, so this runs on a thread and not in the worker.
            stored_at = strips.section(images[0].position).image
            assert self.ref
            assert stored_at
            pixel_ratio = self._scroller.viewport.devicePixelRatioF()
            job = partial(_read_image, self.ref.home, stored_at, pixel_ratio)
            done = partial(self._image_arrived, images[0])
            run_in_background(self._scroller, job, done, self._failed)
        elif unloaded:
            asked = {number: strips.sources[number] for number in unloaded[:_SOURCES_PER_LOAD]}
            sources = list(asked.values())
            self.ask(load_cards, sources, done=partial(self._cards_arrived, strips, asked))

    def _cards_arrived(
        self, strips: Strips, asked: dict[int, Source], answers: list[list[Card]]
    ) -> None:
        self._busy = False
        with self._scroller.keeping_position():
            for (number, source), cards in zip(asked.items(), answers, strict=True):
                # The transcript may have changed while the worker was reading.
                if number < len(strips.sources) and strips.sources[number] == source:
                    strips.fill(number, cards)
        self._scroller.refresh()

    def _chunks_arrived(self, asked: list[Strip], answers: list[list[Paragraph]]) -> None:
        self._busy = False
        for strip, paragraphs in zip(asked, answers, strict=True):
            strip.paragraphs = paragraphs
            self._scroller.track(strip)
        self._scroller.refresh()

    def _image_arrived(self, strip: Strip, image: QImage) -> None:
        self._busy = False
        area = QSize(int(self._scroller.column().width() - 2 * PADDING), _TALLEST_IMAGE)
        with self._scroller.keeping_position():
            strip.image = image
            strip.height = 0 if image.isNull() else fitted(image.size(), area).height() + 2 * GRID
        self._scroller.track(strip)
        self._scroller.refresh()

    def _failed(self, cause: str) -> None:
        self._busy = False
        self._report_failure(cause)


def _read_image(home: DshHome, stored_at: str, pixel_ratio: float) -> QImage:
    """Decode an image from dsh's attachment store, scaled to the size at which it is shown.

    Return a null image if the file is missing, too large or malformed, or lies outside the store.
    """
    buffer = QBuffer()
    try:
        path = (home.root / stored_at).resolve(strict=True)
        in_store = path.is_relative_to((home.root / STORE).resolve())
        if not in_store or not path.is_file() or path.stat().st_size > _MOST_IMAGE_BYTES:
            return QImage()
        buffer.setData(path.read_bytes())
    except (OSError, RuntimeError):  # RuntimeError means a loop of symbolic links
        return QImage()
    reader = QImageReader(buffer)
    if reader.format().data() not in _IMAGE_FORMATS:
        return QImage()
    size = reader.size()
    if size.isEmpty() or size.width() * size.height() > _MOST_IMAGE_PIXELS:
        return QImage()
    reader.setScaledSize(fitted(size, QSize(_WIDEST_IMAGE, _TALLEST_IMAGE) * pixel_ratio))
    return reader.read()
