def settled(view):
    """Return whether a transcript has reached its target, and all on screen is loaded and set."""
    if view.navigator.target:
        return False
    for strip in view.scroller.visible():
        if strip.kind == "placeholder" or (strip.kind == "text" and not strip.layout):
            return False
    return True
