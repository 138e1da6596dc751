"""Where a toast is decided: when it appears, and when it goes.

`pressure.advance` decides the yellow and red toasts of a window that fills up. `attention.attend`
decides those for a wait, a failure and the end of a long turn.
`ui.tray.toasts.content` words them, and adds the toast that answers a click.
"""
