"""How a card looks: its frame, its heading, and the lines between its sections."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen

from ctxtray.i18n import _, ngettext
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import clock, short_count
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.theme import GRID, RADIUS
from ctxtray.ui.viewer.style import tint, write
from ctxtray.ui.viewer.transcript.images import fitted
from ctxtray.ui.viewer.transcript.scroller import PADDING
from ctxtray.viewer_backend.shapes import Card, Section

_BUTTON_WIDTH = 3 * GRID + 4
_QUIET = ("system", "developer", "injected")


def text_color(card: Card, section: Section) -> str:
    quiet = (
        card.look in _QUIET
        or section.form == "reasoning"
        or (section.form == "remark" and card.look != "break")
    )
    return theme.colors().muted if quiet else theme.colors().text


def draw_frame(painter: QPainter, box: QRectF, card: Card, *, current: bool, focused: bool) -> None:
    colors = theme.colors()
    fill: QColor | None = None
    edge: QColor | None = QColor(colors.line)
    if card.look in ("person", "keep"):
        fill, edge = tint(colors.accent, 0.12 if colors.dark else 0.16), None
    elif card.look in ("assistant", "run"):
        edge = None
    elif card.look == "break":
        fill, edge = QColor(colors.danger_soft), None
    elif card.look == "anchor":
        edge = QColor(colors.accent)
    elif card.look == "summary" or card.look in _QUIET:
        edge = QColor(colors.outline)
    elif card.look != "note":
        fill = QColor(colors.window)
    if card.item and card.item.is_error:
        edge = tint(colors.danger, 0.5)
    pen = QPen(edge, 1) if edge else QPen(Qt.PenStyle.NoPen)
    if card.look in _QUIET:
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
    """Which of a heading's buttons would stand at `x`, counted from the right."""
    return int((box.right() - GRID - x) // _BUTTON_WIDTH)


def draw_heading(
    painter: QPainter, box: QRectF, card: Card, icons: list[str], *, hovered_icon: str
) -> None:
    colors, item, middle = theme.colors(), card.item, box.center().y()
    alarming = card.look == "break" or bool(item and item.is_error)
    accented = card.look in ("person", "keep", "anchor", "link")
    color = colors.danger if alarming else colors.accent_text if accented else colors.muted
    draw_icon(
        painter,
        "break" if alarming else card.icon or card.look,
        color,
        box.left() + PADDING - 2,
        middle,
    )
    room = box.adjusted(PADDING + ICON + 6, 0, -PADDING, 0)
    if icons:
        for slot, name in enumerate(icons, 1):
            left = box.right() - GRID - slot * _BUTTON_WIDTH
            draw_icon(
                painter,
                name,
                colors.text if name == hovered_icon else colors.muted,
                left + 6,
                middle,
            )
        room.setRight(box.right() - 2 * GRID - len(icons) * _BUTTON_WIDTH)
    if item:
        size = (
            _("{count} tokens").format(count=short_count(item.tokens))
            if item.tokens >= 1000
            else ""
        )
        facts = [size, clock(item.time)] if box.width() > 64 * GRID else []
        text = " · ".join([*filter(None, facts), f"seq {item.seq}"])
        write(painter, room, text, theme.font("caption"), colors.muted, right=True, gap=2 * GRID)
    title_color = color if accented or alarming or card.look in (*_QUIET, "run") else colors.text
    write(
        painter,
        room,
        card.title,
        theme.font("body" if card.look == "run" else "heading"),
        title_color,
    )
    for mark in card.marks:
        _draw_mark(painter, room, mark, colors.danger if alarming else colors.muted)
    write(
        painter,
        room,
        card.detail,
        theme.mono_font() if card.look == "tool" else theme.font(),
        colors.muted,
    )
    if room.width() > 8 * GRID:
        write(painter, room, card.options, theme.font("caption"), colors.muted)
    if room.width() > ICON and card.sections and all(section.hidden for section in card.sections):
        draw_icon(painter, "more", colors.muted, room.left(), middle)


def draw_seam(painter: QPainter, box: QRectF, section: Section) -> None:
    if section.form == "reasoning":
        write(
            painter,
            box.adjusted(PADDING + 12, 0, 0, 0),
            _("Reasoning"),
            theme.font("caption"),
            theme.colors().muted,
        )
    elif box.height():
        painter.fillRect(
            QRectF(box.left() + 1, box.top(), box.width() - 2, 1), QColor(theme.colors().line)
        )
        room = box.adjusted(PADDING, 4, -PADDING, 0)
        write(painter, room, section.title, theme.font("heading"), theme.colors().accent_text)


def draw_image(painter: QPainter, box: QRectF, image: QImage) -> None:
    size = fitted(image.size(), box.adjusted(0, GRID, -PADDING, -GRID).size().toSize())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(QRectF(box.left(), box.top() + GRID, size.width(), size.height()), image)


def draw_reasoning_bar(painter: QPainter, box: QRectF) -> None:
    painter.fillRect(
        QRectF(box.left() + PADDING, box.top(), 2, box.height()), QColor(theme.colors().line)
    )


def draw_fold(
    painter: QPainter, box: QRectF, section: Section, *, unfolded: bool, hovered: bool
) -> None:
    color = theme.colors().accent_text if hovered else theme.colors().muted
    draw_icon(painter, "up" if unfolded else "down", color, box.left() - 3, box.center().y() + 2)
    if unfolded:
        text = _("Show less")
    elif section.lines > len(section.preview) + 1 and section.length < 200 * section.lines:
        text = ngettext("Show {count:,} line", "Show all {count:,} lines", section.lines).format(
            count=section.lines
        )
    else:
        text = _("Show all {count:,} characters").format(count=section.length)
    write(painter, box.adjusted(ICON + 1, 4, 0, 0), text, theme.font("caption"), color)


def draw_placeholder(painter: QPainter, box: QRectF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.colors().window))
    painter.drawRoundedRect(box, RADIUS, RADIUS)


def _draw_mark(painter: QPainter, room: QRectF, text: str, color: str) -> None:
    font = theme.font("caption")
    metrics = QFontMetricsF(font)
    width, height = min(room.width(), metrics.horizontalAdvance(text) + 14), metrics.height() + 4
    if width > 3 * GRID:
        pill = QRectF(room.left(), room.center().y() - height / 2, width, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tint(color, 0.14))
        painter.drawRoundedRect(pill, height / 2, height / 2)
        write(painter, pill.adjusted(7, 0, -5, 0), text, font, color)
        room.setLeft(pill.right() + GRID)
