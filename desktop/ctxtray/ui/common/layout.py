"""Rows and columns on the grid, and labels in them."""

from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QVBoxLayout, QWidget

from ctxtray.text import clip, inert
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import Label


def column(*parts: QWidget | QLayout | None, gap: int = GRID, margin: int = 0) -> QBoxLayout:
    """None stands for stretching space."""
    return _fill(QVBoxLayout(), parts, gap, margin)


def row(*parts: QWidget | QLayout | None, gap: int = GRID, margin: int = 0) -> QBoxLayout:
    return _fill(QHBoxLayout(), parts, gap, margin)


def _fill(
    layout: QBoxLayout, parts: tuple[QWidget | QLayout | None, ...], gap: int, margin: int
) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QLayout):
            layout.addLayout(part, 1 if isinstance(layout, QHBoxLayout) else 0)
        else:
            layout.addWidget(part)
    return layout


def holding(layout: QLayout, name: str = "") -> QWidget:
    """`name` is for the style sheet."""
    widget = QWidget()
    widget.setObjectName(name)
    widget.setLayout(layout)
    return widget


def padded(layout: QBoxLayout, left: int, top: int, right: int, bottom: int) -> QBoxLayout:
    layout.setContentsMargins(left, top, right, bottom)
    return layout


def say(label: Label, text: str, tone: Tone | None = None) -> None:
    """A label with nothing to say takes no room."""
    label.setText(text)
    label.setVisible(bool(text))
    if tone:
        label.set_tone(tone)


def wrappable(text: str) -> str:
    """Untrusted text of a bounded length, in which a Windows path can break at its separators."""
    return inert(clip(text, 600)).replace("\\", "\\\u200b")


def sheet_width(widget: QWidget) -> int:
    """The width of the panel and the toasts, which grows with a large system font."""
    return max(46 * GRID, 23 * widget.fontMetrics().height())
