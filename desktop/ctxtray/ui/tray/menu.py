"""The tray icon's menu, which the panel and the floating button also show.

It has at most ten rows, and the rest is in submenus. Every action is reachable from it, because
some desktops never pass a left click on the icon to us.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMenu

from ctxtray.i18n import _
from ctxtray.monitor.button import button_state
from ctxtray.monitor.snapshot import HomeView, SessionView
from ctxtray.text import one_line
from ctxtray.ui.common.widgets import menu_text
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.overlay import can_float
from ctxtray.ui.tray.wording import gauge_line, name_of, needs_user_line

if TYPE_CHECKING:
    from ctxtray.ui.tray.controller import Tray

_ASSUMED_OPEN_SECONDS = 15
"""How long we assume that the menu stays open if the desktop does not tell us that it closed."""
_NAME_LENGTH = 32
_MOST_SESSIONS = 8
"""GNOME opens a submenu in place, and on a screen 768 pixels high cuts off all past 18 rows."""


class _MenuItem(NamedTuple):
    """One row of the menu."""

    text: str
    on_click: Callable[[], object] | None
    """What a click does. None disables the item."""
    checked: bool | None = None
    name: str = ""
    """What identifies the item, if its text may change."""


_Row = _MenuItem | QMenu | None
"""An item, a submenu, or None for a separator."""


class _ItemMenu(QMenu):
    """A menu whose whole content is set from a list, with as few changes as possible."""

    def __init__(self, parent: QMenu | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Context Tray submenu" if parent else "Context Tray menu")
        self._items: dict[QAction, _MenuItem] = {}

    def set_rows(self, rows: Sequence[_Row]) -> None:
        """Show these rows, reusing the QAction of each row that was already there.

        A desktop that draws the menu itself refers to each action by an id. If we replaced the
        actions while the menu is open, a click would be lost.
        """
        old_actions = {item.name or item.text: action for action, item in self._items.items()}
        old_separators = [action for action in self.actions() if action.isSeparator()]
        self._items = {}
        actions = []
        for row in rows:
            if row is None:
                action = old_separators.pop(0) if old_separators else self.addSeparator()
            elif isinstance(row, QMenu):
                action = row.menuAction()
            else:
                key = row.name or row.text
                action = old_actions.pop(key) if key in old_actions else self._new_action()
                self._items[action] = row
                _configure_action(row, action)
            actions.append(action)
        self._arrange(actions)

    def submenu(self, title: str, items: Sequence[_MenuItem]) -> list[_Row]:
        """Fill this menu as a submenu. Return `[self]` to add to the parent, or `[]` if empty."""
        self.setTitle(menu_text(title))
        self.set_rows(items)
        return [self] if items else []

    def _arrange(self, actions: list[QAction]) -> None:
        """Show these actions in order. Few are moved, as GNOME takes a second to redraw a menu."""
        for action in self.actions():
            if action not in actions:
                self.removeAction(action)
                if action.parent() is self:
                    action.deleteLater()
        for place, action in enumerate(actions):
            rest = self.actions()[place:]
            if not rest:
                self.addAction(action)
            elif rest[0] is not action:
                self.insertAction(rest[0], action)

    def _new_action(self) -> QAction:
        action = QAction(self)
        action.triggered.connect(partial(self._run, action))
        return action

    def _run(self, action: QAction, _checked: bool = False) -> None:
        item = self._items.get(action)
        if item and item.on_click:
            _configure_action(item, action)  # undoes Qt's flip of the check mark
            item.on_click()


class TrayMenu(_ItemMenu):
    """The menu for the model's current state. It does not switch sessions while it is open."""

    def __init__(self, model: TrayModel, tray: "Tray") -> None:
        super().__init__()
        self._model = model
        self._tray = tray
        self._view: SessionView | None = None
        self._needing_user_menu = _ItemMenu(self)
        self._session_menu = _ItemMenu(self)
        self._pin_menu = _ItemMenu(self)
        self._more_menu = _ItemMenu(self)
        self._open_until = 0.0
        self.aboutToShow.connect(self._on_show)
        self.aboutToHide.connect(self._on_hide)
        model.changed.connect(self._update)
        self._update()

    def show_for(self, view: SessionView | None) -> None:
        """Fill the menu, with actions that apply to this session."""
        self._view = view
        # The gauge is first, since GNOME's icon has no tooltip and opens this menu on a click.
        gauge = gauge_line(view) if view else _("No active session")
        rows: list[_Row] = [
            _MenuItem(gauge, None, name="reading"),
            _MenuItem(_("Open panel"), self._tray.open_panel),
            *self._needing_user_rows(),
            None,
        ]
        if view:
            rows += self._session_items(view)
            rows += self._session_menu.submenu(_("More for this session"), self._extra_items(view))
            rows += self._pin_menu.submenu(_("Pin a session"), self._pin_items())
            rows.append(None)
        rows.append(_MenuItem(_("Archive…"), partial(self._tray.open_viewer, view)))
        rows += self._more_menu.submenu(_("More"), self._general_items())
        rows.append(_MenuItem(_("Quit"), QApplication.exit))
        self.set_rows(rows)

    def _on_show(self) -> None:
        # A menu that the desktop draws for us is never `isVisible`,
        # and not every desktop says when it closes.
        self._open_until = time.monotonic() + _ASSUMED_OPEN_SECONDS

    def _on_hide(self) -> None:
        self._open_until = 0.0
        QTimer.singleShot(0, self, self._update)  # after the chosen item has run

    def _update(self) -> None:
        """Refill the menu, keeping to the same session if the menu may be open."""
        if self.isVisible():
            return
        if self._view and time.monotonic() < self._open_until:
            self.show_for(self._model.snapshot.session(self._view.key))
        else:
            self.show_for(self._model.session_to_show())

    def _needing_user_rows(self) -> Sequence[_Row]:
        """Return a row for the session that needs the user, or a submenu for several."""
        views = self._model.snapshot.sessions_needing_user()
        items = []
        for view in views[:_MOST_SESSIONS]:
            show = partial(self._tray.open_panel, view.key)
            items.append(_MenuItem(needs_user_line(view), show, name=view.key))
        if len(items) < 2:
            return items
        title = _("{count} sessions need you").format(count=len(views))
        return self._needing_user_menu.submenu(title, items)

    def _session_items(self, view: SessionView) -> list[_MenuItem]:
        """Return an item with the session's name, and one that rolls over or cancels."""
        model = self._model
        window = _("Window #{number}").format(number=view.status.window_no)
        name = _MenuItem(f"{name_of(view, _NAME_LENGTH)} · {window}", None)
        state = button_state(view, model.clock())
        if view.pending_command and state.phase == "waiting":
            return [name, self._cancel_item(view)]
        roll_over = partial(model.send_command, view, "rollover")
        return [name, _MenuItem(_("Roll over"), roll_over if state.phase == "ready" else None)]

    def _cancel_item(self, view: SessionView) -> _MenuItem:
        return _MenuItem(_("Cancel the waiting command"), partial(self._model.cancel, view))

    def _extra_items(self, view: SessionView) -> list[_MenuItem]:
        """Return the items of the submenu "More for this session"."""
        model = self._model
        phase = button_state(view, model.clock()).phase
        notes_first = partial(model.send_command, view, "notes-then-rollover")
        can_start_clean = button_state(view, model.clock(), fresh=True).phase == "ready"
        start_clean = partial(self._tray.start_clean, view)
        muted = view.key in model.state.muted
        toggle_mute = partial(model.mute, view.key, muted=not muted)
        items = [
            _MenuItem(_("Open in dsh"), partial(model.open_in_dsh, view)),
            _MenuItem(_("Preview…"), partial(self._tray.open_preview, view)),
            _MenuItem(_("Write notes, then roll over"), notes_first if phase == "ready" else None),
            _MenuItem(_("Start clean…"), start_clean if can_start_clean else None),
            self._continue_item(view),
            _MenuItem(_("Hand off…"), partial(self._tray.hand_off, view)),
            _MenuItem(_("Copy /compact"), self._tray.copy_compact),
            _MenuItem(_("Mute this session"), toggle_mute, checked=muted),
        ]
        # Other waiting commands turn "Roll over" into "Cancel". A trim does not, so it is here.
        if view.pending_command and phase != "waiting":
            items.append(self._cancel_item(view))
        return items

    def _continue_item(self, view: SessionView) -> _MenuItem:
        """Return the item that continues this session or, if it is unused, the last one used."""
        model = self._model
        used = [each for each in model.snapshot.sessions if each.can_continue]
        if view.blank and used:
            last = max(used, key=lambda each: each.status.updated_at)
            name = name_of(last, _NAME_LENGTH)
            text = _("Continue {session} in a new session").format(session=name)
            return _MenuItem(text, partial(model.send_command, last, "continue"))
        on_click = partial(model.send_command, view, "continue") if view.can_continue else None
        return _MenuItem(_("Continue in a new session"), on_click)

    def _pin_items(self) -> list[_MenuItem]:
        """Return an item to pin each active session, up to `_MOST_SESSIONS`."""
        pinned = self._model.state.pinned
        sessions = self._model.snapshot.sessions
        views = [view for view in sessions if view.active or view.key == pinned]
        # The pinned one first and subagents last, which decides who is left out.
        views.sort(key=lambda view: (view.key != pinned, not view.status.top_level, view.key))
        items = []
        for view in sorted(views[:_MOST_SESSIONS], key=lambda view: view.key):  # a steady order
            is_pinned = view.key == pinned
            text = _("Pin “{session}”").format(session=name_of(view, _NAME_LENGTH))
            toggle = partial(self._model.pin, None if is_pinned else view.key)
            items.append(_MenuItem(text, toggle, checked=is_pinned, name=view.key))
        return items

    def _general_items(self) -> list[_MenuItem]:
        """Return the items that are not about one session."""
        model = self._model
        paused = not model.snapshot.settings.auto
        toggle_pause = partial(model.pause_automation, not paused)
        items = [_MenuItem(_("Pause automation"), toggle_pause, checked=paused)]
        if can_float():
            floating = model.state.floating
            toggle_floating = partial(model.update_state, floating=not floating)
            items.append(_MenuItem(_("Floating button"), toggle_floating, checked=floating))
        items += [
            _MenuItem(_("Usage…"), self._tray.open_usage),
            _MenuItem(_("Settings…"), self._tray.open_settings),
        ]
        for home in model.snapshot.homes:
            if home.state != "no-home":
                items.append(self._connection_item(home))
        return items

    def _connection_item(self, view: HomeView) -> _MenuItem:
        """Return the item that connects this dsh home, or disconnects it."""
        several_homes = len(self._model.snapshot.homes) > 1
        home = one_line(str(view.home.root), 48) if several_homes else "dsh"
        if view.state in ("disconnected", "broken"):
            text = _("Connect to {home}").format(home=home)
            on_click = partial(self._model.connect_home, view.home)
        else:
            text = _("Disconnect from {home}").format(home=home)
            on_click = partial(self._model.disconnect_home, view.home)
        return _MenuItem(text, on_click, name=f"connection {view.home.root}")


def _configure_action(item: _MenuItem, action: QAction) -> None:
    action.setText(menu_text(item.text))
    action.setEnabled(item.on_click is not None)
    action.setCheckable(item.checked is not None)
    action.setChecked(bool(item.checked))
