"""Fetching from the worker what the strips near the screen still lack."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QSize
from PySide6.QtGui import QImage

from ctxtray.archive.catalog import SessionRef
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.transcript.images import TALLEST, fitted, read_image
from ctxtray.ui.viewer.transcript.scroller import PADDING, Scroller
from ctxtray.ui.viewer.transcript.strips import Strip, Strips
from ctxtray.viewer_backend.cards import load_cards, load_chunks
from ctxtray.viewer_backend.shapes import Card, Paragraph, Source

T = TypeVar("T")

_SOURCES_PER_LOAD = 8


class Loader:
    """Loads cards, text and images, one request at a time, so that dragging the scroll bar leaves no queue behind."""

    def __init__(self, worker: Worker, scroller: Scroller, failed: Callable[[str], object]) -> None:
        self.ref: SessionRef | None = None
        self._worker, self._scroller, self._report, self._busy = worker, scroller, failed, False
        scroller.arranged.connect(self._load)

    def ask(self, job: Callable[..., T], *arguments: object, done: Callable[[T], object]) -> None:
        """Run a job in the worker, with the session as its first argument."""
        self._worker.ask(self._scroller, partial(job, self.ref, *arguments), done, self._failed)

    def _load(self) -> None:
        strips = self._scroller.strips
        for near in () if self._busy else (self._scroller.visible(), self._scroller.visible(1)):
            if bare := [
                strip for strip in near if strip.kind == "text" and strip.paragraphs is None
            ]:
                wanted = [
                    (strips.sources[strip.place[0]], *strip.place[1:3], strip.chunk)
                    for strip in bare
                ]
                self.ask(load_chunks, wanted, done=partial(self._chunks_arrived, bare))
            elif blank := next(
                (strip for strip in near if strip.kind == "image" and strip.image is None), None
            ):
                self._read_image(blank)
            elif numbers := [strip.place[0] for strip in near if strip.kind == "wait"][
                :_SOURCES_PER_LOAD
            ]:
                asked = {number: strips.sources[number] for number in numbers}
                self.ask(
                    load_cards,
                    list(asked.values()),
                    done=partial(self._cards_arrived, strips, asked),
                )
            else:
                continue
            self._busy = True
            return

    def _cards_arrived(
        self, strips: Strips, asked: dict[int, Source], answers: list[list[Card]]
    ) -> None:
        self._busy = False
        with self._scroller.steady():
            for (number, source), cards in zip(asked.items(), answers, strict=True):
                if strips.sources[number : number + 1] == [source]:
                    strips.fill(number, cards)
        self._scroller.arrange()

    def _chunks_arrived(self, asked: list[Strip], answers: list[list[Paragraph]]) -> None:
        self._busy = False
        for strip, paragraphs in zip(asked, answers, strict=True):
            strip.paragraphs = paragraphs
            self._scroller.track(strip)
        self._scroller.arrange()

    def _read_image(self, strip: Strip) -> None:
        """Only Qt can decode it, so this runs on a thread and not in the worker."""
        stored_at, ratio = (
            self._scroller.strips.section(strip.place).image,
            self._scroller.viewport.devicePixelRatioF(),
        )
        assert self.ref
        assert stored_at
        job = partial(read_image, self.ref.home, stored_at, ratio)
        run_in_background(self._scroller, job, partial(self._image_arrived, strip), self._failed)

    def _image_arrived(self, strip: Strip, image: QImage) -> None:
        self._busy, width = False, self._scroller.column().width() - 2 * PADDING
        with self._scroller.steady():
            strip.image = image
            strip.height = (
                0
                if image.isNull()
                else fitted(image.size(), QSize(int(width), TALLEST)).height() + 2 * GRID
            )
        self._scroller.track(strip)
        self._scroller.arrange()

    def _failed(self, cause: str) -> None:
        self._busy = False
        self._report(cause)
