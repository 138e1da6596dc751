"""Functions that draw the parts of a message card other than its text.

Each takes a painter and `box`, the rectangle of that part in the viewport. A heading reads:

    icon  title  marks     detail    options    facts                        buttons
    [>]   read   (failed)  src/a.py  limit=50   2.5k tokens · 14:02 · seq 7  [copy]
"""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen

from ctxtray.archive.outline import Item
from ctxtray.i18n import _, ngettext
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import clock, short_count
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.theme import GRID, RADIUS
from ctxtray.ui.viewer.transcript.scroller import PADDING
from ctxtray.ui.viewer.widgets import draw_text, fill_rounded, translucent
from ctxtray.viewer_backend.models import Card, Section

_BUTTON_WIDTH = 3 * GRID + 4
_WIDE_HEADING = 64 * GRID  # a narrower one omits the size and the time
_MARK_PADDING = 7  # at each side of a badge's text
_FEWEST_TOKENS_SHOWN = 1000
_LONG_LINE = 200  # if the average line has more characters, "Show all" counts those and not lines
# A card's category is its message's role, or a kind of our own: a "break" is damage or a failure,
# and a "run" is a series of tool calls that is collapsed into one line.
_MUTED_CATEGORIES = ("system", "developer", "injected")
_ACCENTED_CATEGORIES = ("person", "keep", "anchor", "link")
_TINTED_TITLE_CATEGORIES = (*_ACCENTED_CATEGORIES, *_MUTED_CATEGORIES, "run")


def text_color(card: Card, section: Section) -> str:
    """Return the colour of a section's unstyled text."""
    is_our_aside = section.form == "remark" and card.category != "break"
    if card.category in _MUTED_CATEGORIES or section.form == "reasoning" or is_our_aside:
        return theme.colors().muted
    return theme.colors().text


def draw_frame(painter: QPainter, box: QRectF, card: Card, *, current: bool, focused: bool) -> None:
    """Draw a card's background and edge, and a bar beside the current card."""
    colors = theme.colors()
    fill: QColor | None = None
    edge: QColor | None = None
    match card.category:
        case "person" | "keep":
            fill = translucent(colors.accent, 0.12 if colors.dark else 0.16)
        case "break":
            fill = QColor(colors.danger_soft)
        case "anchor":
            edge = QColor(colors.accent)
        case "summary" | "system" | "developer" | "injected":
            edge = QColor(colors.outline)
        case "note":
            edge = QColor(colors.line)
        case "tool" | "link" | "event":
            fill = QColor(colors.window)
            edge = QColor(colors.line)
    if card.item and card.item.is_error:
        edge = translucent(colors.danger, 0.5)
    pen = QPen(edge, 1) if edge else QPen(Qt.PenStyle.NoPen)
    if card.category in _MUTED_CATEGORIES:
        pen.setDashPattern([4, 4])
    painter.setPen(pen)
    painter.setBrush(fill or Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), RADIUS, RADIUS)
    if current:
        bar = QRectF(box.left() - 9, box.top() + GRID, 3, box.height() - 2 * GRID)
        fill_rounded(painter, bar, colors.accent if focused else colors.outline, radius=1.5)


def button_at(box: QRectF, x: float) -> int:
    """Return the index of the heading's button at `x`, counted from the right. It may not exist."""
    return int((box.right() - GRID - x) // _BUTTON_WIDTH)


def draw_heading(
    painter: QPainter, box: QRectF, card: Card, icons: list[str], *, hovered_icon: str
) -> None:
    """Draw a card's heading, with a button for each of `icons`.

    Each part shrinks the free area. Those at the right are drawn first, so they are never elided.
    """
    colors = theme.colors()
    middle = box.center().y()
    icon = "break" if _is_alarming(card) else card.icon or card.category
    draw_icon(painter, icon, _tint(card), box.left() + PADDING - 2, middle)

    area = box.adjusted(PADDING + ICON + 6, 0, -PADDING, 0)
    for slot, name in enumerate(icons, 1):
        left = box.right() - GRID - slot * _BUTTON_WIDTH
        color = colors.text if name == hovered_icon else colors.muted
        draw_icon(painter, name, color, left + 6, middle)
        area.setRight(left - GRID)
    if card.item:
        facts = _facts(card.item, brief=box.width() <= _WIDE_HEADING)
        font = theme.font("caption")
        draw_text(painter, area, facts, font, colors.muted, right=True, gap=2 * GRID)
    _draw_title(painter, area, card)


def _draw_title(painter: QPainter, area: QRectF, card: Card) -> None:
    """Draw a card's title, and as much as fits of its marks, its detail and its options."""
    colors = theme.colors()
    is_tinted = _is_alarming(card) or card.category in _TINTED_TITLE_CATEGORIES
    title_font = theme.font("body" if card.category == "run" else "heading")
    draw_text(painter, area, card.title, title_font, _tint(card) if is_tinted else colors.text)
    for mark in card.marks:
        _draw_mark(painter, area, mark, colors.danger if _is_alarming(card) else colors.muted)
    detail_font = theme.mono_font() if card.category == "tool" else theme.font()
    draw_text(painter, area, card.detail, detail_font, colors.muted)
    if area.width() > 8 * GRID:
        draw_text(painter, area, card.options, theme.font("caption"), colors.muted)
    is_all_hidden = card.sections and all(section.hidden for section in card.sections)
    if is_all_hidden and area.width() > ICON:
        draw_icon(painter, "more", colors.muted, area.left(), area.center().y())


def _is_alarming(card: Card) -> bool:
    return card.category == "break" or bool(card.item and card.item.is_error)


def _tint(card: Card) -> str:
    colors = theme.colors()
    if _is_alarming(card):
        return colors.danger
    return colors.accent_text if card.category in _ACCENTED_CATEGORIES else colors.muted


def _facts(item: Item, *, brief: bool) -> str:
    """Return a message's size, time and seq, or with `brief` only its seq."""
    seq = f"seq {item.seq}"
    if brief:
        return seq
    facts = [clock(item.time), seq]
    if item.tokens >= _FEWEST_TOKENS_SHOWN:
        facts.insert(0, _("{count} tokens").format(count=short_count(item.tokens)))
    return " · ".join(facts)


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
    size = fitted(image.size(), box.adjusted(0, GRID, -PADDING, -GRID).size().toSize())
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawImage(QRectF(box.left(), box.top() + GRID, size.width(), size.height()), image)


def draw_reasoning_bar(painter: QPainter, box: QRectF) -> None:
    """Draw a segment of the vertical line beside the model's reasoning."""
    bar = QRectF(box.left() + PADDING, box.top(), 2, box.height())
    painter.fillRect(bar, QColor(theme.colors().line))


def draw_expander(
    painter: QPainter, box: QRectF, section: Section, *, expanded: bool, hovered: bool
) -> None:
    """Draw the "Show all" or "Show less" line below a long section."""
    color = theme.colors().accent_text if hovered else theme.colors().muted
    draw_icon(painter, "up" if expanded else "down", color, box.left() - 3, box.center().y() + 2)
    hides_several_lines = section.lines > len(section.preview) + 1
    has_short_lines = section.length < _LONG_LINE * section.lines
    if expanded:
        text = _("Show less")
    elif hides_several_lines and has_short_lines:
        message = ngettext("Show {count:,} line", "Show all {count:,} lines", section.lines)
        text = message.format(count=section.lines)
    else:
        text = _("Show all {count:,} characters").format(count=section.length)
    draw_text(painter, box.adjusted(ICON + 1, 4, 0, 0), text, theme.font("caption"), color)


def _draw_mark(painter: QPainter, area: QRectF, text: str, color: str) -> None:
    """Draw a badge, such as "failed", at the left of `area`, and shrink `area` by its width."""
    font = theme.font("caption")
    metrics = QFontMetricsF(font)
    width = min(area.width(), metrics.horizontalAdvance(text) + 2 * _MARK_PADDING)
    height = metrics.height() + 4
    if width > 3 * GRID:
        pill = QRectF(area.left(), area.center().y() - height / 2, width, height)
        fill_rounded(painter, pill, translucent(color, 0.14), radius=height / 2)
        draw_text(painter, pill.adjusted(_MARK_PADDING, 0, -5, 0), text, font, color)
        area.setLeft(pill.right() + GRID)
