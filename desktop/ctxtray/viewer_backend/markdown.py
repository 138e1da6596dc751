"""Markdown as styles on the logged text itself, so that every character shown knows where it came from.

Marks are hidden, never replaced. HTML, images and links get no meaning at all: they stay the text that they are.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

from ctxtray.viewer_backend.code import highlight, paint, plain_lines
from ctxtray.viewer_backend.shapes import Kind, Line, Style

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# markdown-it finds the blocks, but keeps no positions inside a line.
_INLINE = re.compile(
    r"\\[\\`*_~|]"
    r"|(?<!`)(?P<ticks>`++)(?P<code>.{1,400}?)(?<!`)(?P=ticks)(?!`)"
    r"|(?P<mark>\*\*\*|\*\*|~~|(?<![A-Za-z0-9*])\*|(?<!\w)_(?!_))(?![\s*])(?P<inner>.{1,400}?)(?<![\s\\])(?P=mark)"
    r"(?!(?<=_)\w|\*)"
)
_MARKS = {
    "***": Style.BOLD | Style.ITALIC,
    "**": Style.BOLD,
    "~~": Style.STRUCK,
    "*": Style.ITALIC,
    "_": Style.ITALIC,
}
_QUOTE = re.compile(r"(?:\s*>)+ ?")
_LEAD = re.compile(r"\s*(?:([-+*]|\d{1,9}[.)])\s+)?")
_HASHES = re.compile(r"\s*#{1,6}\s+")
_CELL = re.compile(r"(?:\\.|[^|])+")
_HEADINGS: dict[str, Kind] = {"h1": "h1", "h2": "h2"}


def markdown(text: str) -> tuple[list[Line], bytearray]:
    lines, styles = list(plain_lines(text)), bytearray(len(text))
    tables: dict[int, list[Line]] = {}
    bullets = set()
    # A lone carriage return would end a line for the parser, but not for us.
    for token in _parser().parse(
        "\n".join(text[line.start : line.end].replace("\r", " ") for line in lines)
    ):
        first, last = token.map or (0, 0)
        block = lines[first:last]
        if token.type == "blockquote_open":
            for line in block:
                if not line.quoted and (found := _QUOTE.match(text, line.start, line.end)):
                    line.start = found.end()
                line.quoted = True
        elif token.type == "list_item_open":
            bullets.add(first)
            for line in block:
                # Markdown counts an unindented line to the item before it, which a model seldom means.
                line.indent += line is block[0] or text[line.start : line.start + 1].isspace()
        elif token.type == "table_open":
            tables |= dict(enumerate(_table(text, block), first))
        elif block:
            _leaf(text, token, block, styles)
    shown = []
    for number, whole in enumerate(lines):
        for line in tables.get(number, [whole]):
            if not line.kind.startswith("code"):
                _prose(text, line, styles, bullet=number in bullets)
            shown.append(line)
    return shown, styles


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return (
        MarkdownIt("commonmark", {"html": False})
        .enable("table")
        .disable(["inline", "reference", "lheading"])
    )


def _leaf(text: str, token: "Token", block: Sequence[Line], styles: bytearray) -> None:
    first, last = block[0], block[-1]
    if token.type == "hr":
        first.kind, first.start = "rule", first.end
    elif token.type == "heading_open":
        first.kind = _HEADINGS.get(token.tag, "h3")
        if found := _HASHES.match(text, first.start, first.end):
            first.start = found.end()
    elif token.type in ("fence", "code_block"):
        for line in block:
            line.kind = "code"
        if token.type == "fence":
            styles[first.end : last.end] = highlight(
                text[first.end : last.end], "".join(token.info.split()[:1])
            )
            if last is not first and text[last.start : last.end].strip().startswith(token.markup):
                last.kind, last.start = "code-end", last.end
            first.kind, first.start = (
                "code-top",
                text.index(token.markup, first.start) + len(token.markup),
            )
            paint(styles, first.start, first.end, Style.FAINT)


def _table(text: str, block: Sequence[Line]) -> list[list[Line]]:
    """Each row's cells. A column's width follows its longest cell, within bounds."""
    rows = []
    for number, line in enumerate(block):
        row = text[line.start : line.end]
        cells = _CELL.finditer(text, line.end - len(row.lstrip()), line.start + len(row.rstrip()))
        kind: Kind = "cell" if number else "head-cell"
        rows.append([] if number == 1 else [Line(*cell.span(), kind) for cell in cells])
    count = max(map(len, rows))
    longest = [
        max(row[at].end - row[at].start for row in rows if at < len(row)) for at in range(count)
    ]
    edges = [0, *accumulate(min(40, length + 6) for length in longest)]
    for cells_of_row in rows:
        for at, cell in enumerate(cells_of_row):
            cell.columns = edges[at] / edges[-1], edges[at + 1] / edges[-1]
    return rows


def _prose(text: str, line: Line, styles: bytearray, *, bullet: bool) -> None:
    piece = text[line.start : line.end]
    if bullet and (lead := _LEAD.match(text, line.start, line.end)) and lead[1]:
        line.start, line.marker = lead.end(), lead[1] if lead[1][0].isdigit() else "•"
    elif line.kind == "text" and not piece.strip():
        line.kind = "gap"
    elif line.indent or line.kind != "text":
        line.start = line.end - len(piece.lstrip())
    _inline(text, line.start, line.end, styles, 0)


def _inline(text: str, start: int, end: int, styles: bytearray, around: int) -> None:
    for found in _INLINE.finditer(text, start, end):
        if not (found["code"] or found["inner"]):
            styles[found.start()] = Style.HIDDEN
            continue
        inner = found.span("code" if found["code"] else "inner")
        style = around | (Style.CODE if found["code"] else _MARKS[found["mark"]])
        paint(styles, *found.span(), Style.HIDDEN)
        paint(styles, *inner, style)
        if found["inner"] and style != around:
            _inline(text, *inner, styles, style)
