"""The rules for when a toast (a pop-up notification) appears and disappears.

- `pressure.update_alerts` decides the yellow and red toasts for a window that is filling up.
- `attention.update_attention` decides those for an agent that is waiting, has failed or is done.

Both take the previous state and a session's new status, and return the new state. The tray stores
that state, and `ui.tray.toasts.content` turns it into text.
"""
