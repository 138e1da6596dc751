def settled(view):
    """Return whether a transcript has reached its target, and all on screen is loaded and set."""
    if view.navigator.target:
        return False
    for strip in view.scroller.visible():
        if strip.kind == "wait" or (strip.kind == "text" and not strip.typeset):
            return False
    return True
