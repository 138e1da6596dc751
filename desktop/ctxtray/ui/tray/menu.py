"""The menu. It has every action, since some desktops deliver no left click."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction, QGuiApplication
from PySide6.QtWidgets import QMenu

from ctxtray.commands.inbox import Action
from ctxtray.i18n import _
from ctxtray.monitor.snapshot import HomeView, SessionView
from ctxtray.system.gnome import menu_room
from ctxtray.text import one_line
from ctxtray.ui.common.widgets import menu_text
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.overlay import can_float
from ctxtray.ui.tray.wording import button_state, name_of, need_of, reading

_HELD_SECONDS = 15
_MOST_SESSIONS = 12
_MOST_NEEDS, _MOST_NEEDS_WHEN_SHORT = 4, 2
_PINS_IN_LINE = 3


class Windows(Protocol):
    """What the menu and the toasts can open."""

    def open_panel(self, key: str | None = None) -> None: ...
    def open_viewer(self, view: SessionView | None) -> None: ...
    def open_usage(self) -> None: ...
    def open_settings(self) -> None: ...
    def open_preview(self, view: SessionView) -> None: ...
    def hand_off(self, view: SessionView) -> None: ...
    def copy_compact(self) -> None: ...
    def quit(self) -> None: ...


class _MenuItem(NamedTuple):
    """One line of the menu."""

    text: str
    act: Callable[[], object] | None
    """None greys it out."""
    checked: bool | None = None
    name: str = ""
    """Tells that a line is the same one when its text has changed."""

    @property
    def key(self) -> str:
        return self.name or self.text


_Line = _MenuItem | QMenu | None
"""An item, a submenu, or None for a separator."""


class _ItemMenu(QMenu):
    """A menu that is given all its lines anew at each change."""

    def __init__(self, parent: QMenu | None = None) -> None:
        super().__init__(parent)
        self._items: dict[QAction, _MenuItem] = {}

    def set_lines(self, lines: Sequence[_Line]) -> None:
        # A desktop that draws the menu for us names an action by its number, so one that stays must keep it.
        spare = {item.key: action for action, item in self._items.items()}
        separators = [action for action in self.actions() if action.isSeparator()]
        self._items, actions = {}, []
        for line in lines:
            if line is None:
                actions.append(separators.pop(0) if separators else self.addSeparator())
            elif isinstance(line, QMenu):
                actions.append(line.menuAction())
            else:
                actions.append(spare.pop(line.key) if line.key in spare else self._new_action())
                self._items[actions[-1]] = line
                _apply(line, actions[-1])
        self._arrange(actions)

    def offer(self, title: str, items: Sequence[_MenuItem], *, folded: bool) -> Sequence[_Line]:
        """The lines that put these items in the parent menu: this submenu if `folded`, else the items themselves."""
        self.setTitle(title)
        self.set_lines(items if folded else [])
        return [self] if folded else items

    def _arrange(self, actions: list[QAction]) -> None:
        """Move only what must move, since GNOME takes a second to draw a whole menu again."""
        for action in self.actions():
            if action not in actions:
                self.removeAction(action)
                if action.parent() is self:
                    action.deleteLater()
        for place, action in enumerate(actions):
            if not (rest := self.actions()[place:]):
                self.addAction(action)
            elif rest[0] is not action:
                self.insertAction(rest[0], action)

    def _new_action(self) -> QAction:
        action = QAction(self)
        action.triggered.connect(partial(self._run, action))
        return action

    def _run(self, action: QAction, _checked: bool = False) -> None:
        if (item := self._items.get(action)) and item.act:
            _apply(item, action)  # Qt has flipped the check mark, which only the model may do
            item.act()


class TrayMenu(_ItemMenu):
    """Shows the model as a menu. While it is open, it keeps its lines and its session."""

    def __init__(self, model: TrayModel, windows: Windows, *, on_icon: bool = False) -> None:
        """`on_icon` says that it is the icon's menu, which the desktop may draw."""
        super().__init__()
        self._model, self._windows, self._on_icon = model, windows, on_icon
        self._view: SessionView | None = None
        self.setWindowTitle("Context Tray menu")
        self._extras, self._pins, self._more = _ItemMenu(self), _ItemMenu(self), _ItemMenu(self)
        self._held_until = 0.0
        self.aboutToShow.connect(self._hold)
        self.aboutToHide.connect(self._release)
        model.changed.connect(self._update)
        self._update()

    def show_for(self, view: SessionView | None) -> None:
        """Make the actions apply to this session."""
        self._view, pins, general = view, self._pin_items(), self._general_items()
        # First, since GNOME's icon has no tooltip and opens this menu on a click.
        gauge = _MenuItem(reading(view) if view else _("No active session"), None, name="reading")
        openers, needs = (
            [gauge, _MenuItem(_("Open panel"), self._windows.open_panel)],
            self._need_items(),
        )
        own, extras = (self._session_items(view), self._extra_items(view)) if view else ([], [])
        leave, fold_pins = _MenuItem(_("Quit"), self._windows.quit), len(pins) > _PINS_IN_LINE
        short = not self._has_room(
            len([*openers, *needs, *own, *extras, *pins, *general, leave]) + fold_pins
        )
        if short:
            needs, fold_pins = needs[:_MOST_NEEDS_WHEN_SHORT], len(pins) > 1
        # GNOME opens a submenu in place, so the lines that stay must leave room for it.
        choices = [
            *self._extras.offer(_("More for this session"), extras, folded=short),
            *self._pins.offer(_("Pin a session"), pins, folded=fold_pins),
        ]
        others = self._more.offer(_("More"), general, folded=short)
        self.set_lines(
            [*openers, *needs, None, *([*own, *choices, None] if view else []), *others, leave]
        )

    def _has_room(self, lines: int) -> bool:
        room = menu_room(min(screen.geometry().height() for screen in QGuiApplication.screens()))
        return not self._on_icon or room is None or lines <= room

    def _hold(self) -> None:
        # A menu that the desktop draws for us is never `isVisible`, and not every desktop says when it closes.
        self._held_until = time.monotonic() + _HELD_SECONDS

    def _release(self) -> None:
        self._held_until = 0.0
        QTimer.singleShot(0, self, self._update)  # after the chosen item has run

    def _update(self) -> None:
        if not self.isVisible():
            held = self._view if time.monotonic() < self._held_until else None
            self.show_for(self._model.snapshot.session(held.key) if held else self._model.subject())

    def _need_items(self) -> list[_MenuItem]:
        """The sessions that need the person."""
        needy = self._model.snapshot.needing_person()[:_MOST_NEEDS]
        return [
            _MenuItem(need_of(view), partial(self._windows.open_panel, view.key)) for view in needy
        ]

    def _session_items(self, view: SessionView) -> list[_MenuItem]:
        model = self._model
        ready = button_state(view, model.clock()).phase == "ready"

        def asking(action: Action) -> Callable[[], None] | None:
            return partial(model.ask, view, action) if ready else None

        cancel = (
            [_MenuItem(_("Cancel the waiting command"), partial(model.cancel, view))]
            if view.waiting
            else []
        )
        return [
            _MenuItem(
                f"{name_of(view, 32)} · "
                + _("Window #{number}").format(number=view.status.window_no),
                None,
            ),
            _MenuItem(_("Roll over"), asking("rollover")),
            _MenuItem(_("Write notes, then roll over"), asking("notes-then-rollover")),
            *cancel,
        ]

    def _extra_items(self, view: SessionView) -> list[_MenuItem]:
        """The session's less urgent actions."""
        model = self._model
        clean, muted = (
            button_state(view, model.clock(), fresh=True).phase == "ready",
            view.key in model.state.muted,
        )
        return [
            _MenuItem(
                _("Start clean"),
                partial(model.ask, view, "rollover", fresh=True) if clean else None,
            ),
            _MenuItem(_("Preview…"), partial(self._windows.open_preview, view)),
            _MenuItem(_("Hand off…"), partial(self._windows.hand_off, view)),
            _MenuItem(_("Copy /compact"), self._windows.copy_compact),
            _MenuItem(_("Mute this session"), partial(model.mute, view.key, not muted), muted),
        ]

    def _pin_items(self) -> list[_MenuItem]:
        pinned = self._model.state.pinned
        views = [
            view for view in self._model.snapshot.sessions if view.active or view.key == pinned
        ]
        views.sort(key=lambda view: (view.key != pinned, not view.status.top_level, view.key))
        return [
            _MenuItem(
                _("Pin “{session}”").format(session=name_of(view, 32)),
                partial(self._model.pin, None if view.key == pinned else view.key),
                view.key == pinned,
            )
            for view in sorted(views[:_MOST_SESSIONS], key=lambda view: view.key)
        ]

    def _general_items(self) -> list[_MenuItem]:
        model, windows = self._model, self._windows
        auto, floating = model.snapshot.settings.auto, model.state.floating
        button = _MenuItem(
            _("Floating button"), partial(model.remember, floating=not floating), floating
        )
        return [
            _MenuItem(_("Pause automation"), partial(model.pause_automation, auto), not auto),
            *([button] if can_float() else []),
            _MenuItem(_("Archive…"), partial(windows.open_viewer, self._view)),
            _MenuItem(_("Usage…"), windows.open_usage),
            _MenuItem(_("Settings…"), windows.open_settings),
            *(
                self._connection_item(home)
                for home in model.snapshot.homes
                if home.state != "no-home"
            ),
        ]

    def _connection_item(self, view: HomeView) -> _MenuItem:
        name = one_line(str(view.home.root), 48) if len(self._model.snapshot.homes) > 1 else "dsh"
        item = partial(_MenuItem, name=f"connection {view.home.root}")
        if view.state in ("disconnected", "broken"):
            return item(
                _("Connect to {home}").format(home=name),
                partial(self._model.connect_home, view.home),
            )
        return item(
            _("Disconnect from {home}").format(home=name),
            partial(self._model.disconnect_home, view.home),
        )


def _apply(item: _MenuItem, action: QAction) -> None:
    action.setText(menu_text(item.text))
    action.setEnabled(item.act is not None)
    action.setCheckable(item.checked is not None)
    action.setChecked(bool(item.checked))
