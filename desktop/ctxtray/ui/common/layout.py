"""Short-hand for building Qt layouts, so that their code shows their structure. For example:

column(title, row(field, ok_button), STRETCH, margin=GRID)
"""

from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QVBoxLayout, QWidget

from ctxtray.text import clip, inert
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import Label

STRETCH = None
"""Pass this among the parts of a row or a column, to add space that takes up the spare room."""


def column(*parts: QWidget | QLayout | None, gap: int = GRID, margin: int = 0) -> QBoxLayout:
    """Lay the parts out from top to bottom."""
    return _fill(QVBoxLayout(), parts, gap, margin)


def row(
    *parts: QWidget | QLayout | None, gap: int = GRID, margin: int = 0, wide: QWidget | None = None
) -> QBoxLayout:
    """Lay the parts out from left to right. Nested layouts and the `wide` part get spare width."""
    layout = _fill(QHBoxLayout(), parts, gap, margin)
    if wide:
        layout.setStretchFactor(wide, 1)
    return layout


def _fill(
    layout: QBoxLayout, parts: tuple[QWidget | QLayout | None, ...], gap: int, margin: int
) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QLayout):
            layout.addLayout(part, stretch=1 if isinstance(layout, QHBoxLayout) else 0)
        else:
            layout.addWidget(part)
    return layout


def widget_with_layout(layout: QLayout, name: str = "") -> QWidget:
    """Return a widget that holds the layout. `name` is for the style sheet."""
    widget = QWidget()
    widget.setObjectName(name)
    widget.setLayout(layout)
    return widget


def padded(
    layout: QBoxLayout, left: int = 0, top: int = 0, right: int = 0, bottom: int = 0
) -> QBoxLayout:
    """Set the layout's margins, and return it."""
    layout.setContentsMargins(left, top, right, bottom)
    return layout


def clear_layout(layout: QLayout) -> None:
    """Remove and delete every widget in the layout."""
    for item in iter(lambda: layout.takeAt(0), None):
        widget = item.widget()
        if widget:
            widget.hide()
            widget.deleteLater()


def set_text_or_hide(label: Label, text: str, tone: Tone | None = None) -> None:
    """Set a label's text, and hide the label if the text is empty."""
    label.setText(text)
    label.setVisible(bool(text))
    if tone:
        label.set_tone(tone)


def wrappable(text: str) -> str:
    """Prepare untrusted text for a label that wraps.

    The text is shortened, control characters are made harmless, and a line may break after each
    backslash, so that a long Windows path fits.
    """
    return inert(clip(text, 600)).replace("\\", "\\\N{ZERO WIDTH SPACE}")


def sheet_width(widget: QWidget) -> int:
    """Return the width of the panel and the toasts, which grows with a large system font."""
    return max(46 * GRID, 23 * widget.fontMetrics().height())


def lay_out_afresh(widget: QWidget) -> None:
    """Recompute all the layouts in a widget now, so that its size hints are correct.

    Qt would do so only later, in the event loop or when it shows the widget.
    """
    for part in (*reversed(widget.findChildren(QWidget)), widget):
        layout = part.layout()
        if layout:
            layout.invalidate()
            layout.activate()
