"""How a card looks: its frame, its heading, and the lines between its sections."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen

from ctxtray.i18n import _, ngettext
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import clock, short_count
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.theme import GRID, RADIUS
from ctxtray.ui.viewer.transcript.scroller import PADDING
from ctxtray.ui.viewer.widgets import tint, write
from ctxtray.viewer_backend.shapes import Card, Section

_BUTTON_WIDTH = 3 * GRID + 4
_FEWEST_TOKENS_SHOWN = 1000
_LONG_LINE = 200  # characters; a text of longer lines is measured in characters
_QUIET_LOOKS = ("system", "developer", "injected")
_ACCENTED_LOOKS = ("person", "keep", "anchor", "link")


def text_color(card: Card, section: Section) -> str:
    """Return the colour of a section's unstyled text."""
    is_aside = section.form == "remark" and card.look != "break"
    if card.look in _QUIET_LOOKS or section.form == "reasoning" or is_aside:
        return theme.colors().muted
    return theme.colors().text


def draw_frame(painter: QPainter, box: QRectF, card: Card, *, current: bool, focused: bool) -> None:
    """Draw a card's background and edge, and a bar beside the current card."""
    colors = theme.colors()
    fill: QColor | None = None
    edge: QColor | None = QColor(colors.line)
    if card.look in ("person", "keep"):
        fill = tint(colors.accent, 0.12 if colors.dark else 0.16)
        edge = None
    elif card.look in ("assistant", "run"):
        edge = None
    elif card.look == "break":
        fill = QColor(colors.danger_soft)
        edge = None
    elif card.look == "anchor":
        edge = QColor(colors.accent)
    elif card.look == "summary" or card.look in _QUIET_LOOKS:
        edge = QColor(colors.outline)
    elif card.look != "note":
        fill = QColor(colors.window)
    if card.item and card.item.is_error:
        edge = tint(colors.danger, 0.5)
    pen = QPen(edge, 1) if edge else QPen(Qt.PenStyle.NoPen)
    if card.look in _QUIET_LOOKS:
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
    """Return which of a heading's buttons would stand at `x`, counted from the right."""
    return int((box.right() - GRID - x) // _BUTTON_WIDTH)


def draw_heading(
    painter: QPainter, box: QRectF, card: Card, icons: list[str], *, hovered_icon: str
) -> None:
    """Draw a card's heading: buttons and facts from the right, then its words from the left."""
    colors = theme.colors()
    middle = box.center().y()
    alarming = card.look == "break" or bool(card.item and card.item.is_error)
    if alarming:
        color = colors.danger
    elif card.look in _ACCENTED_LOOKS:
        color = colors.accent_text
    else:
        color = colors.muted
    icon = "break" if alarming else card.icon or card.look
    draw_icon(painter, icon, color, box.left() + PADDING - 2, middle)

    room = box.adjusted(PADDING + ICON + 6, 0, -PADDING, 0)
    for slot, name in enumerate(icons, 1):
        left = box.right() - GRID - slot * _BUTTON_WIDTH
        button_color = colors.text if name == hovered_icon else colors.muted
        draw_icon(painter, name, button_color, left + 6, middle)
        room.setRight(left - GRID)
    caption_font = theme.font("caption")
    if card.item:
        facts = []
        if box.width() > 64 * GRID:
            if card.item.tokens >= _FEWEST_TOKENS_SHOWN:
                facts.append(_("{count} tokens").format(count=short_count(card.item.tokens)))
            facts.append(clock(card.item.time))
        facts.append(f"seq {card.item.seq}")
        text = " · ".join(facts)
        write(painter, room, text, caption_font, colors.muted, right=True, gap=2 * GRID)

    has_tinted_title = alarming or card.look in (*_ACCENTED_LOOKS, *_QUIET_LOOKS, "run")
    title_font = theme.font("body" if card.look == "run" else "heading")
    write(painter, room, card.title, title_font, color if has_tinted_title else colors.text)
    for mark in card.marks:
        _draw_mark(painter, room, mark, colors.danger if alarming else colors.muted)
    detail_font = theme.mono_font() if card.look == "tool" else theme.font()
    write(painter, room, card.detail, detail_font, colors.muted)
    if room.width() > 8 * GRID:
        write(painter, room, card.options, caption_font, colors.muted)
    if room.width() > ICON and card.sections and all(section.hidden for section in card.sections):
        draw_icon(painter, "more", colors.muted, room.left(), middle)


def draw_seam(painter: QPainter, box: QRectF, section: Section) -> None:
    """Draw what stands above a section: a dividing line and its title, or "Reasoning"."""
    colors = theme.colors()
    if section.form == "reasoning":
        room = box.adjusted(PADDING + 12, 0, 0, 0)
        write(painter, room, _("Reasoning"), theme.font("caption"), colors.muted)
    elif box.height():
        line = QRectF(box.left() + 1, box.top(), box.width() - 2, 1)
        painter.fillRect(line, QColor(colors.line))
        room = box.adjusted(PADDING, 4, -PADDING, 0)
        write(painter, room, section.title, theme.font("heading"), colors.accent_text)


def fitted(size: QSize, room: QSize) -> QSize:
    """Return this size, made smaller in proportion if it does not fit the room."""
    scaled = size.scaled(size.boundedTo(room), Qt.AspectRatioMode.KeepAspectRatio)
    return scaled.expandedTo(QSize(1, 1))


def draw_image(painter: QPainter, box: QRectF, image: QImage) -> None:
    """Draw an attached image at the left of its strip."""
    size = fitted(image.size(), box.adjusted(0, GRID, -PADDING, -GRID).size().toSize())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(QRectF(box.left(), box.top() + GRID, size.width(), size.height()), image)


def draw_reasoning_bar(painter: QPainter, box: QRectF) -> None:
    """Draw one strip's part of the line beside the model's reasoning."""
    painter.fillRect(
        QRectF(box.left() + PADDING, box.top(), 2, box.height()), QColor(theme.colors().line)
    )


def draw_fold(
    painter: QPainter, box: QRectF, section: Section, *, unfolded: bool, hovered: bool
) -> None:
    """Draw the line that unfolds a section, or folds it again."""
    color = theme.colors().accent_text if hovered else theme.colors().muted
    draw_icon(painter, "up" if unfolded else "down", color, box.left() - 3, box.center().y() + 2)
    if unfolded:
        text = _("Show less")
    elif section.lines > len(section.preview) + 1 and section.length < _LONG_LINE * section.lines:
        message = ngettext("Show {count:,} line", "Show all {count:,} lines", section.lines)
        text = message.format(count=section.lines)
    else:
        text = _("Show all {count:,} characters").format(count=section.length)
    write(painter, box.adjusted(ICON + 1, 4, 0, 0), text, theme.font("caption"), color)


def draw_placeholder(painter: QPainter, box: QRectF) -> None:
    """Draw an empty card in the place of one that is not loaded yet."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.colors().window))
    painter.drawRoundedRect(box, RADIUS, RADIUS)


def _draw_mark(painter: QPainter, room: QRectF, text: str, color: str) -> None:
    """Draw a word in a pill, and take that off the room."""
    font = theme.font("caption")
    metrics = QFontMetricsF(font)
    width = min(room.width(), metrics.horizontalAdvance(text) + 14)
    height = metrics.height() + 4
    if width > 3 * GRID:
        pill = QRectF(room.left(), room.center().y() - height / 2, width, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tint(color, 0.14))
        painter.drawRoundedRect(pill, height / 2, height / 2)
        write(painter, pill.adjusted(7, 0, -5, 0), text, font, color)
        room.setLeft(pill.right() + GRID)
