"""Colours, spacing and type, following the system's light or dark scheme.

Widgets that paint themselves call `colors()` as they paint. When the scheme changes, every widget
gets a `PaletteChange` event and is repainted.
"""

from dataclasses import asdict, dataclass
from string import Template
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication

from ctxtray.paths import resource

GRID = 8
"""The unit of spacing, in pixels."""
RADIUS = 8

TextRole = Literal["display", "title", "heading", "body", "caption"]
"""The sizes and weights of text, from the largest to the smallest."""
Tone = Literal["text", "muted", "accent", "danger", "good", "info"]
"""The colours that text can have, by their meaning."""


@dataclass(frozen=True)
class Colors:
    """One colour scheme. The style sheet uses the same names."""

    dark: bool
    window: str
    surface: str
    """Cards, fields and menus, which lie on `window`."""
    hover: str
    line: str
    """Hairlines and the edges of cards."""
    outline: str
    """The edge of a control."""
    text: str
    muted: str
    faint: str
    """Disabled text."""
    accent_text: str
    """The accent where it must be read, or seen as a thin line."""
    accent_soft: str
    """Each `_soft` colour is a background for text in the colour that it is named after."""
    danger: str
    danger_soft: str
    good: str
    good_soft: str
    info: str
    """Marks a session that waits for the user."""
    info_soft: str
    accent: str = "#f5a623"
    accent_hover: str = "#ffb73d"
    on_accent: str = "#271a00"

    def of(self, tone: Tone) -> str:
        """Return the colour of text in this tone."""
        return self.accent_text if tone == "accent" else str(getattr(self, tone))


LIGHT = Colors(
    dark=False,
    window="#f8f7f5",
    surface="#ffffff",
    hover="#eeece8",
    line="#e4e1dc",
    outline="#cbc7c0",
    text="#1f1d1a",
    muted="#6a665f",
    faint="#a19d96",
    accent_text="#985b00",
    accent_soft="#fdefd2",
    danger="#c92f2a",
    danger_soft="#fce8e6",
    good="#1d7a46",
    good_soft="#e2f3e8",
    info="#1668c7",
    info_soft="#e4effc",
)
DARK = Colors(
    dark=True,
    window="#1d1c1b",
    surface="#282725",
    hover="#343230",
    line="#3a3835",
    outline="#524f4a",
    text="#f1efec",
    muted="#a9a59e",
    faint="#736f69",
    accent_text="#f7b545",
    accent_soft="#3f321a",
    danger="#ff7168",
    danger_soft="#432624",
    good="#62cb8e",
    good_soft="#203729",
    info="#72b6ff",
    info_soft="#1f3044",
)

_TYPE_SCALE: dict[TextRole, tuple[float, QFont.Weight]] = {
    "display": (2.0, QFont.Weight.DemiBold),
    "title": (1.25, QFont.Weight.DemiBold),
    "heading": (1.0, QFont.Weight.DemiBold),
    "body": (1.0, QFont.Weight.Normal),
    "caption": (0.9, QFont.Weight.Normal),
}

_current = LIGHT


def colors() -> Colors:
    """Return the colour scheme in use."""
    return _current


def font(role: TextRole = "body") -> QFont:
    """Return the system's font at the size and weight of this role."""
    scale, weight = _TYPE_SCALE[role]
    result = QApplication.font()
    result.setPointSizeF(result.pointSizeF() * scale)
    result.setWeight(weight)
    return result


def mono_font() -> QFont:
    """Return the system's fixed-width font, sized to stand beside body text."""
    result = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    result.setStyleHint(QFont.StyleHint.Monospace)
    result.setPointSizeF(QApplication.font().pointSizeF() * 0.95)
    return result


def install(app: QApplication) -> None:
    """Style the application, now and whenever the system's scheme changes."""
    # Some desktops name no scheme, and say it only through their palette.
    by_palette = DARK if app.palette().window().color().lightness() < 128 else LIGHT
    by_scheme = {Qt.ColorScheme.Dark: DARK, Qt.ColorScheme.Light: LIGHT}
    app.setStyle("Fusion")
    app.styleHints().colorSchemeChanged.connect(
        lambda system_scheme: apply(app, by_scheme.get(system_scheme, LIGHT))
    )
    apply(app, by_scheme.get(app.styleHints().colorScheme(), by_palette))


def apply(app: QApplication, scheme: Colors) -> None:
    """Switch the whole application to this colour scheme."""
    global _current
    _current = scheme
    app.setPalette(_palette(scheme))
    sheet = Template(resource("style.qss").read_text("utf-8"))
    app.setStyleSheet(sheet.substitute(asdict(scheme), icons=resource("icons").as_posix()))


def _palette(scheme: Colors) -> QPalette:
    role = QPalette.ColorRole
    color_by_role = {
        role.Base: scheme.surface,
        role.ToolTipBase: scheme.surface,
        role.AlternateBase: scheme.window,
        role.WindowText: scheme.text,
        role.Text: scheme.text,
        role.ButtonText: scheme.text,
        role.ToolTipText: scheme.text,
        role.HighlightedText: scheme.text,
        role.PlaceholderText: scheme.muted,
        role.Highlight: scheme.accent_soft,
        role.Link: scheme.accent_text,
        role.LinkVisited: scheme.accent_text,
        role.Accent: scheme.accent,
    }
    palette = QPalette(QColor(scheme.surface), QColor(scheme.window))
    for color_role, color in color_by_role.items():
        palette.setColor(color_role, QColor(color))
    for color_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, color_role, QColor(scheme.faint))
    return palette
