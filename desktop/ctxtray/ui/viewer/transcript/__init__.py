"""A scrolling list of message cards, of which only those near the screen are loaded and laid out.

`view` has the widget, which the other modules serve. `strips` divides the cards into horizontal
slices, `scroller` positions those, and `loader` fetches their content. `navigator` tracks the
current card and the selection, and `pointer` handles the mouse. `canvas` paints, using `drawing`
for frames and headings, and `text_layout` for text.
"""
