"""Styles Markdown without changing the text.

In `**bold**`, the asterisks get the style HIDDEN and the word gets BOLD. Every character that is
shown thus keeps its offset in the logged text, which selection and search rely on. HTML, images and
links are not interpreted, and stay plain text.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from ctxtray.viewer_backend.code import Styled, highlight, paint, plain_lines
from ctxtray.viewer_backend.models import Line, LineKind, Style

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# markdown-it finds the blocks, but keeps no positions inside a line.
_INLINE = re.compile(
    r"""
    \\[\\`*_~|]                                                      # an escaped mark
    | (?<!`)(?P<ticks>`++) (?P<code>.{1,400}?) (?<!`)(?P=ticks)(?!`)  # `code`
    | (?P<mark> \*\*\* | \*\* | ~~ | (?<![A-Za-z0-9*])\* | (?<!\w)_(?!_) ) (?![\s*])  # emphasis
      (?P<inner>.{1,400}?)
      (?<![\s\\]) (?P=mark) (?! (?<=_)\w | \* )
    """,
    re.VERBOSE,
)
_MARKS = {
    "***": Style.BOLD | Style.ITALIC,
    "**": Style.BOLD,
    "~~": Style.STRUCK,
    "*": Style.ITALIC,
    "_": Style.ITALIC,
}
_QUOTE = re.compile(r"(?:\s*>)+ ?")  # "> > "
_LEAD = re.compile(r"\s*(?:([-+*]|\d{1,9}[.)])\s+)?")  # indentation, and any "- " or "1. "
_HASHES = re.compile(r"\s*#{1,6}\s+")  # "## "
_CELL = re.compile(r"(?:\\.|[^|])+")  # up to the next | that is not escaped
_HEADINGS: dict[str, LineKind] = {"h1": "h1", "h2": "h2"}
_TABLE_RULE_ROW = 1  # the row of dashes under a table's head
# A column's share of a table's width is in proportion to these numbers of characters.
_COLUMN_PADDING = 6
_WIDEST_COLUMN = 40


def markdown(text: str) -> Styled:
    """Return the lines of a Markdown text, and the style of each character."""
    lines = plain_lines(text)
    styles = bytearray(len(text))
    cells_by_line: dict[int, list[Line]] = {}
    item_starts = set()
    # A lone carriage return would end a line for the parser, but not for us.
    source = "\n".join(text[line.start : line.end].replace("\r", " ") for line in lines)
    for token in _parser().parse(source):
        first, last = token.map or (0, 0)
        block = lines[first:last]
        if token.type == "blockquote_open":
            _quote(text, block)
        elif token.type == "list_item_open":
            item_starts.add(first)
            for line in block:
                # In Markdown an unindented line continues the item, but a model seldom means that.
                if line is block[0] or text[line.start : line.start + 1].isspace():
                    line.indent += 1
        elif token.type == "table_open":
            cells_by_line.update(enumerate(_table(text, block), first))
        elif block:
            _leaf(text, token, block, styles)

    shown = []
    for number, whole_line in enumerate(lines):
        for line in cells_by_line.get(number, [whole_line]):
            if not line.kind.startswith("code"):
                _prose(text, line, styles, starts_item=number in item_starts)
            shown.append(line)
    return shown, styles


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # the UI imports this module too, and never parses

    parser = MarkdownIt("commonmark", {"html": False})
    parser.enable("table")
    parser.disable(["inline", "reference", "lheading"])
    return parser


def _quote(text: str, block: Sequence[Line]) -> None:
    """Mark these lines as quoted, and hide the `>` before them."""
    for line in block:
        lead = _QUOTE.match(text, line.start, line.end)
        if lead and not line.quoted:
            line.start = lead.end()
        line.quoted = True


def _leaf(text: str, token: "Token", block: Sequence[Line], styles: bytearray) -> None:
    """Set the kind of the lines of a rule, a heading or a code block, and hide their marks."""
    first = block[0]
    last = block[-1]
    if token.type == "hr":
        first.kind = "rule"
        first.start = first.end
    elif token.type == "heading_open":
        first.kind = _HEADINGS.get(token.tag, "h3")
        hashes = _HASHES.match(text, first.start, first.end)
        if hashes:
            first.start = hashes.end()
    elif token.type in ("fence", "code_block"):
        for line in block:
            line.kind = "code"
    if token.type == "fence":
        info = token.info.split()
        language = info[0] if info else ""
        styles[first.end : last.end] = highlight(text[first.end : last.end], language)
        if last is not first and text[last.start : last.end].strip().startswith(token.markup):
            last.kind = "code-end"
            last.start = last.end
        first.kind = "code-top"
        first.start = text.index(token.markup, first.start) + len(token.markup)
        paint(styles, first.start, first.end, Style.FAINT)


def _table(text: str, block: Sequence[Line]) -> list[list[Line]]:
    """Return each row's cells. A column's width follows its longest cell, within bounds."""
    rows: list[list[Line]] = []
    for number, line in enumerate(block):
        if number == _TABLE_RULE_ROW:
            rows.append([])
            continue
        row_text = text[line.start : line.end]
        start = line.end - len(row_text.lstrip())
        end = line.start + len(row_text.rstrip())
        kind: LineKind = "head-cell" if number == 0 else "cell"
        rows.append([Line(*cell.span(), kind) for cell in _CELL.finditer(text, start, end)])

    edges = [0]
    for column in range(max(map(len, rows))):
        longest = max(row[column].end - row[column].start for row in rows if column < len(row))
        edges.append(edges[-1] + min(_WIDEST_COLUMN, longest + _COLUMN_PADDING))
    for row in rows:
        for column, cell in enumerate(row):
            cell.columns = edges[column] / edges[-1], edges[column + 1] / edges[-1]
    return rows


def _prose(text: str, line: Line, styles: bytearray, *, starts_item: bool) -> None:
    """Style a line outside code blocks, after skipping its bullet or its indentation."""
    piece = text[line.start : line.end]
    lead = _LEAD.match(text, line.start, line.end)
    if starts_item and lead and lead[1]:
        marker = lead[1]
        line.start = lead.end()
        line.marker = marker if marker[0].isdigit() else "•"
    elif line.kind == "text" and not piece.strip():
        line.kind = "gap"
    elif line.indent or line.kind != "text":
        line.start = line.end - len(piece.lstrip())
    _inline(text, line.start, line.end, styles, outer_style=0)


def _inline(text: str, start: int, end: int, styles: bytearray, outer_style: int) -> None:
    """Style the code spans and the emphasis in a range, and hide their marks.

    `outer_style` is the style of any emphasis that encloses the range.
    """
    for match in _INLINE.finditer(text, start, end):
        if match["code"]:
            paint(styles, *match.span(), Style.HIDDEN)
            paint(styles, *match.span("code"), outer_style | Style.CODE)
        elif match["inner"]:
            style = outer_style | _MARKS[match["mark"]]
            paint(styles, *match.span(), Style.HIDDEN)
            paint(styles, *match.span("inner"), style)
            if style != outer_style:
                _inline(text, *match.span("inner"), styles, style)
        else:
            styles[match.start()] = Style.HIDDEN  # the backslash of an escape
