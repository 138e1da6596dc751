"""A transcript of any length, of which only the part near the screen is loaded and laid out.

`view` is the widget. `strips` cuts the cards into horizontal slices, `scroller` places those on
screen, and `loader` fetches what they lack. `navigator` keeps the reader's place, and `pointer`
moves it by mouse. `canvas` paints, with `drawing` for frames and `typeset` for text.
"""
