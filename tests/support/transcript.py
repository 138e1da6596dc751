def settled(view):
    """Whether a transcript has reached its target, and all that is on screen is loaded and set."""
    rows = view.scroller.visible()
    return not view.navigator.target and all(
        row.kind != "wait" and (row.kind != "text" or row.typeset) for row in rows
    )
