"""The rules for when a toast (a pop-up notification) appears and disappears.

- `pressure.advance` decides the yellow and red toasts for a window that is filling up.
- `attention.attend` decides the toasts for an agent that is waiting, has failed or has finished.

Both take the previous state and a session's new status, and return the new state. The tray stores
that state, and `ui.tray.toasts.content` turns it into text.
"""
