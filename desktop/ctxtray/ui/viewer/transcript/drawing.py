"""Functions that draw the parts of a message card other than its text.

Each takes a painter and `box`, the rectangle of that part in the viewport. `canvas` calls them.
"""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen

from ctxtray.i18n import _, ngettext
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import clock, short_count
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.theme import GRID, RADIUS
from ctxtray.ui.viewer.transcript.scroller import PADDING
from ctxtray.ui.viewer.widgets import draw_text, translucent
from ctxtray.viewer_backend.models import Card, Section

_BUTTON_WIDTH = 3 * GRID + 4
_FEWEST_TOKENS_SHOWN = 1000
_LONG_LINE = 200  # if the average line has more characters, "Show all" counts those and not lines
_MUTED_CATEGORIES = ("system", "developer", "injected")
_ACCENTED_CATEGORIES = ("person", "keep", "anchor", "link")
_TINTED_TITLE_CATEGORIES = (*_ACCENTED_CATEGORIES, *_MUTED_CATEGORIES, "run")


def text_color(card: Card, section: Section) -> str:
    """Return the colour of a section's unstyled text."""
    is_aside = section.form == "remark" and card.category != "break"
    if card.category in _MUTED_CATEGORIES or section.form == "reasoning" or is_aside:
        return theme.colors().muted
    return theme.colors().text


def draw_frame(painter: QPainter, box: QRectF, card: Card, *, current: bool, focused: bool) -> None:
    """Draw a card's background and edge, and a bar beside the current card."""
    colors = theme.colors()
    fill: QColor | None = None
    edge: QColor | None = QColor(colors.line)
    if card.category in ("person", "keep"):
        fill = translucent(colors.accent, 0.12 if colors.dark else 0.16)
        edge = None
    elif card.category in ("assistant", "run"):
        edge = None
    elif card.category == "break":
        fill = QColor(colors.danger_soft)
        edge = None
    elif card.category == "anchor":
        edge = QColor(colors.accent)
    elif card.category == "summary" or card.category in _MUTED_CATEGORIES:
        edge = QColor(colors.outline)
    elif card.category != "note":
        fill = QColor(colors.window)
    if card.item and card.item.is_error:
        edge = translucent(colors.danger, 0.5)
    pen = QPen(edge, 1) if edge else QPen(Qt.PenStyle.NoPen)
    if card.category in _MUTED_CATEGORIES:
        pen.setDashPattern([4, 4])
    painter.setPen(pen)
    painter.setBrush(fill or Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), RADIUS, RADIUS)
    if current:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colors.accent if focused else colors.outline))
        painter.drawRoundedRect(
            QRectF(box.left() - 9, box.top() + GRID, 3, box.height() - 2 * GRID), 1.5, 1.5
        )


def button_at(box: QRectF, x: float) -> int:
    """Return the index of the heading's button at `x`, counted from the right. It may not exist."""
    return int((box.right() - GRID - x) // _BUTTON_WIDTH)


def draw_heading(
    painter: QPainter, box: QRectF, card: Card, icons: list[str], *, hovered_icon: str
) -> None:
    """Draw a card's heading.

    The buttons (`icons`), the size and the time are placed first, from the right. The title and the
    details get the remaining space.
    """
    colors = theme.colors()
    middle = box.center().y()
    alarming = card.category == "break" or bool(card.item and card.item.is_error)
    if alarming:
        color = colors.danger
    elif card.category in _ACCENTED_CATEGORIES:
        color = colors.accent_text
    else:
        color = colors.muted
    icon = "break" if alarming else card.icon or card.category
    draw_icon(painter, icon, color, box.left() + PADDING - 2, middle)

    area = box.adjusted(PADDING + ICON + 6, 0, -PADDING, 0)
    for slot, name in enumerate(icons, 1):
        left = box.right() - GRID - slot * _BUTTON_WIDTH
        button_color = colors.text if name == hovered_icon else colors.muted
        draw_icon(painter, name, button_color, left + 6, middle)
        area.setRight(left - GRID)
    caption_font = theme.font("caption")
    if card.item:
        facts = []
        if box.width() > 64 * GRID:
            if card.item.tokens >= _FEWEST_TOKENS_SHOWN:
                facts.append(_("{count} tokens").format(count=short_count(card.item.tokens)))
            facts.append(clock(card.item.time))
        facts.append(f"seq {card.item.seq}")
        text = " · ".join(facts)
        draw_text(painter, area, text, caption_font, colors.muted, right=True, gap=2 * GRID)

    has_tinted_title = alarming or card.category in _TINTED_TITLE_CATEGORIES
    title_font = theme.font("body" if card.category == "run" else "heading")
    draw_text(painter, area, card.title, title_font, color if has_tinted_title else colors.text)
    for mark in card.marks:
        _draw_mark(painter, area, mark, colors.danger if alarming else colors.muted)
    detail_font = theme.mono_font() if card.category == "tool" else theme.font()
    draw_text(painter, area, card.detail, detail_font, colors.muted)
    if area.width() > 8 * GRID:
        draw_text(painter, area, card.options, caption_font, colors.muted)
    if area.width() > ICON and card.sections and all(section.hidden for section in card.sections):
        draw_icon(painter, "more", colors.muted, area.left(), middle)


def draw_section_header(painter: QPainter, box: QRectF, section: Section) -> None:
    """Draw what is above a section: a dividing line with its title, or the word "Reasoning"."""
    colors = theme.colors()
    if section.form == "reasoning":
        area = box.adjusted(PADDING + 12, 0, 0, 0)
        draw_text(painter, area, _("Reasoning"), theme.font("caption"), colors.muted)
    elif box.height():
        line = QRectF(box.left() + 1, box.top(), box.width() - 2, 1)
        painter.fillRect(line, QColor(colors.line))
        area = box.adjusted(PADDING, 4, -PADDING, 0)
        draw_text(painter, area, section.title, theme.font("heading"), colors.accent_text)


def fitted(size: QSize, area: QSize) -> QSize:
    """Return `size`, scaled down in proportion if it is larger than `area`."""
    scaled = size.scaled(size.boundedTo(area), Qt.AspectRatioMode.KeepAspectRatio)
    return scaled.expandedTo(QSize(1, 1))


def draw_image(painter: QPainter, box: QRectF, image: QImage) -> None:
    """Draw an attached image at the left of its strip."""
    size = fitted(image.size(), box.adjusted(0, GRID, -PADDING, -GRID).size().toSize())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(QRectF(box.left(), box.top() + GRID, size.width(), size.height()), image)


def draw_reasoning_bar(painter: QPainter, box: QRectF) -> None:
    """Draw a segment of the vertical line beside the model's reasoning."""
    painter.fillRect(
        QRectF(box.left() + PADDING, box.top(), 2, box.height()), QColor(theme.colors().line)
    )


def draw_expander(
    painter: QPainter, box: QRectF, section: Section, *, expanded: bool, hovered: bool
) -> None:
    """Draw the "Show all" or "Show less" line below a long section."""
    color = theme.colors().accent_text if hovered else theme.colors().muted
    draw_icon(painter, "up" if expanded else "down", color, box.left() - 3, box.center().y() + 2)
    if expanded:
        text = _("Show less")
    elif section.lines > len(section.preview) + 1 and section.length < _LONG_LINE * section.lines:
        message = ngettext("Show {count:,} line", "Show all {count:,} lines", section.lines)
        text = message.format(count=section.lines)
    else:
        text = _("Show all {count:,} characters").format(count=section.length)
    draw_text(painter, box.adjusted(ICON + 1, 4, 0, 0), text, theme.font("caption"), color)


def draw_placeholder(painter: QPainter, box: QRectF) -> None:
    """Draw an empty card in the place of one that is not loaded yet."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.colors().window))
    painter.drawRoundedRect(box, RADIUS, RADIUS)


def _draw_mark(painter: QPainter, area: QRectF, text: str, color: str) -> None:
    """Draw a badge, such as "failed", at the left of `area`, and shrink `area` by its width."""
    font = theme.font("caption")
    metrics = QFontMetricsF(font)
    width = min(area.width(), metrics.horizontalAdvance(text) + 14)
    height = metrics.height() + 4
    if width > 3 * GRID:
        pill = QRectF(area.left(), area.center().y() - height / 2, width, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(translucent(color, 0.14))
        painter.drawRoundedRect(pill, height / 2, height / 2)
        draw_text(painter, pill.adjusted(7, 0, -5, 0), text, font, color)
        area.setLeft(pill.right() + GRID)
