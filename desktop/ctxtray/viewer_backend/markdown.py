"""Styles Markdown without changing the text.

In `**bold**`, the asterisks get the style HIDDEN and the word gets BOLD. Every character that is
shown thus keeps its offset in the logged text, which selection and search rely on. HTML, images and
links are not interpreted, and stay plain text.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, zip_longest
from typing import TYPE_CHECKING

from ctxtray.viewer_backend.code import Styled, highlight, paint, plain_lines
from ctxtray.viewer_backend.models import Line, LineKind, Style

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# markdown-it finds the blocks, but keeps no positions inside a line, so this finds those. A span's
# length is limited, so that a mark which is never closed costs little.
_INLINE = re.compile(
    r"""
    \\[\\`*_~|]                                                       # an escaped mark: \*
    | (?<!`)(?P<ticks>`++) (?P<code>.{1,400}?) (?<!`)(?P=ticks)(?!`)  # `code`
    # Emphasis, such as **bold**. It does not open in 2*3, snake_case, __init__ or "a * b".
    | (?P<mark> \*\*\* | \*\* | ~~ | (?<![A-Za-z0-9*])\* | (?<!\w)_(?!_) ) (?![\s*])
      # A code span is passed over whole, so that a mark inside it cannot end the emphasis.
      (?P<inner> (?> \\` | (?P<run>`++) (?: .{1,400}? (?<!`)(?P=run)(?!`) )? | . ){1,400}? )
      # The closing mark does not follow a space, and a closing _ is not inside a word.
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
_QUOTE = re.compile(r"\s*> ?")  # one level of quotation
_LEAD = re.compile(r"\s*(?:(?P<marker>[-+*]|\d{1,9}[.)])\s+)?")  # indentation, "- " or "1. "
_HASHES = re.compile(r"\s*#{1,6}\s+")  # "## "
_CELL = re.compile(
    r"""
    (?:\\.|[^|])+              # up to the next | that is not escaped
    | (?<=\|)(?<!\\\|) (?=\|)  # the empty cell in ||
    """,
    re.VERBOSE,
)
_HEADINGS: dict[str, LineKind] = {"h1": "h1", "h2": "h2"}
_TABLE_RULE_ROW = 1  # the row of dashes under a table's head
# A column's share of a table's width follows its longest cell. Both of these are in characters.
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
        first, stop = token.map or (0, 0)
        block = lines[first:stop]
        match token.type:
            case "blockquote_open":
                _mark_quote(text, block)
            case "list_item_open":
                item_starts.add(first)
                _indent_item(text, block)
            case "table_open":
                cells_by_line.update(enumerate(_table_cells(text, block), first))
            case "hr":
                block[0].kind = "rule"
                block[0].start = block[0].end
            case "heading_open":
                _mark_heading(text, block[0], token.tag)
            case "code_block":
                for line in block:
                    line.kind = "code"
            case "fence":
                _style_fence(text, block, token, styles)

    shown = []
    for number, whole_line in enumerate(lines):
        for line in cells_by_line.get(number, [whole_line]):
            if not line.kind.startswith("code"):
                _style_prose(text, line, styles, starts_item=number in item_starts)
            shown.append(line)
    return shown, styles


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # the UI imports this module too, and never parses

    parser = MarkdownIt("commonmark", {"html": False})
    parser.enable("table")
    # "reference" is a link's definition, and "lheading" is a heading that is underlined.
    parser.disable(["inline", "reference", "lheading"])
    return parser


def _mark_quote(text: str, block: Sequence[Line]) -> None:
    """Mark these lines as quoted, and hide one `>` before each. A nested quote hides the next."""
    for line in block:
        lead = _QUOTE.match(text, line.start, line.end)
        if lead:
            line.start = lead.end()
        line.quoted = True


def _indent_item(text: str, block: Sequence[Line]) -> None:
    for line in block:
        # In Markdown an unindented line continues the item, but a model seldom means that.
        if line is block[0] or text[line.start : line.start + 1].isspace():
            line.indent += 1


def _mark_heading(text: str, line: Line, tag: str) -> None:
    line.kind = _HEADINGS.get(tag, "h3")
    hashes = _HASHES.match(text, line.start, line.end)
    if hashes:
        line.start = hashes.end()


def _style_fence(text: str, block: Sequence[Line], token: "Token", styles: bytearray) -> None:
    """Highlight a fenced code block, and hide its fences. The closing one may be missing."""
    opening, *body = block
    last = block[-1]
    info = token.info.split()
    language = info[0] if info else ""
    styles[opening.end : last.end] = highlight(text[opening.end : last.end], language)
    opening.kind = "code-top"
    opening.start = text.index(token.markup, opening.start) + len(token.markup)
    paint(styles, opening.start, opening.end, Style.FAINT)
    for line in body:
        line.kind = "code"
    if body and text[last.start : last.end].strip().startswith(token.markup):
        last.kind = "code-end"
        last.start = last.end


def _table_cells(text: str, block: Sequence[Line]) -> list[list[Line]]:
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

    widths = []
    for cells in zip_longest(*rows):
        longest = max(cell.end - cell.start for cell in cells if cell)
        widths.append(min(longest + _COLUMN_PADDING, _WIDEST_COLUMN))
    total = sum(widths)
    for row in rows:
        for cell, width, right in zip(row, widths, accumulate(widths), strict=False):
            cell.columns = (right - width) / total, right / total
    return rows


def _style_prose(text: str, line: Line, styles: bytearray, *, starts_item: bool) -> None:
    """Style a line outside code blocks, after skipping its bullet or its indentation."""
    piece = text[line.start : line.end]
    lead = _LEAD.match(text, line.start, line.end)
    if starts_item and lead and lead["marker"]:
        marker = lead["marker"]
        line.start = lead.end()
        line.marker = marker if marker[0].isdigit() else "•"
    elif line.kind == "text" and not piece.strip():
        line.kind = "gap"
    elif line.indent or line.kind != "text":
        line.start = line.end - len(piece.lstrip())
    _style_inline(text, line.start, line.end, styles, outer_style=0)


def _style_inline(text: str, start: int, end: int, styles: bytearray, outer_style: int) -> None:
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
                _style_inline(text, *match.span("inner"), styles, style)
        else:
            styles[match.start()] = Style.HIDDEN  # the backslash of an escape
