"""Styling code, diffs, checklists and tool output. A text's styles are one byte for each of its characters."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from ctxtray.archive.calls import BOXES
from ctxtray.viewer_backend.shapes import Kind, Line, Style

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_TOKENS = {
    "Token.Keyword": Style.KEYWORD,
    "Token.Operator.Word": Style.KEYWORD,
    "Token.Literal.String": Style.STRING,
    "Token.Literal.Number": Style.NUMBER,
    "Token.Name.Function": Style.NAME,
    "Token.Name.Class": Style.NAME,
    "Token.Name.Tag": Style.NAME,
    "Token.Name.Decorator": Style.NAME,
    "Token.Comment": Style.COMMENT,
    "Token.Generic.Inserted": Style.ADDED,
    "Token.Generic.Deleted": Style.REMOVED,
    "Token.Generic.Subheading": Style.NAME,
}
# dsh numbers the lines of a file that it reads, and wraps them in these tags.
_FRAME = re.compile(r"^(?:\d+: ?|<(path|type)>.*</\1>$|</?content>$)", re.MULTILINE)
_PLAIN_TAGS = (
    "<type>file</type>",
    "<type>image</type>",
    "<content>",
    "</content>",
)  # not worth a line each
_DIFF = re.compile(r"^@@ -\d+(?:,\d+)? \+\d+", re.MULTILINE)
_DIFF_MARKUP = re.compile(r"^(?:[-+]|@@.*|\*\*\* .*)", re.MULTILINE)
_SIGNS: dict[str, tuple[Kind, Style]] = {
    "+": ("added", Style.ADDED),
    "-": ("removed", Style.REMOVED),
}
_BOX_NAMES = {lead: name for name, lead in BOXES.items()}
_BOX_WIDTH = len(BOXES["pending"])
_ANCHOR_LABEL = re.compile(
    r"^(?:\[seq \d[^\]\n]{0,80}\]|(?:Reason|Task|Request|Focus|Last action|Keep \d+):)", re.M
)
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*:)?|(-?\d[\d.eE+-]*|true|false|null)')
_ESCAPE = re.compile(r"\\.")


def paint(styles: bytearray, start: int, end: int, style: int) -> None:
    styles[start:end] = bytes([style]) * (end - start)


def plain_lines(text: str) -> Iterator[Line]:
    start = 0
    for piece in text.removesuffix("\n").split("\n"):
        yield Line(start, start + len(piece.removesuffix("\r")))
        start += len(piece) + 1


def highlight(text: str, language: str) -> bytearray:
    """`language` is a name or a file's suffix."""
    styles = bytearray(len(text))
    if lexer := _lexer(language):
        at = 0
        for _index, token, value in lexer.get_tokens_unprocessed(text + "\n"):
            if style := _style(str(token)):
                paint(styles, at, min(len(text), at + len(value)), style)
            at += len(value)
    return styles


def output(text: str, language: str) -> tuple[list[Line], bytearray]:
    """A tool's result. `language` is that of the file which its call named, if any."""
    frames = list(_FRAME.finditer(text)) if language or text.startswith("<path>") else []
    if frames:
        styles = highlight(_FRAME.sub(lambda found: " " * len(found[0]), text), language)
    else:
        styles = highlight(text, "diff" if _DIFF.search(text) else "")
    for found in frames:
        paint(styles, *found.span(), Style.FAINT)
    tags = (
        {found.start() for found in frames if found[0] in _PLAIN_TAGS}
        if text.startswith("<path>")
        else set()
    )
    return [line for line in plain_lines(text) if line.start not in tags], styles


def diff(text: str, language: str) -> tuple[list[Line], bytearray]:
    """Added and removed lines, coloured as the code that they are."""
    lines = list(plain_lines(text))
    styles = highlight(_DIFF_MARKUP.sub(lambda found: " " * len(found[0]), text), language)
    for line in lines:
        if (sign := text[line.start : line.start + 1]) in _SIGNS:
            line.kind, styles[line.start] = _SIGNS[sign]
        elif _DIFF_MARKUP.match(text, line.start):
            paint(styles, line.start, line.end, Style.COMMENT)
    return lines, styles


def checklist(text: str) -> tuple[list[Line], bytearray]:
    """Todos, or questions with their options. What is done, or was not chosen, is muted."""
    lines, styles, box = list(plain_lines(text)), bytearray(len(text)), ""
    for line in lines:
        lead = text[line.start : min(line.start + _BOX_WIDTH, line.end)]
        line.box = _BOX_NAMES.get(lead, "")
        box = box if box and lead == " " * _BOX_WIDTH else line.box
        if box:
            line.start, line.indent = line.start + _BOX_WIDTH, 1
        elif not lead:
            line.kind = "gap"
        paint(
            styles,
            line.start,
            line.end,
            Style.COMMENT if box in ("completed", "offered") else 0 if box else Style.BOLD,
        )
    return lines, styles


def anchor_part(text: str) -> tuple[list[Line], bytearray]:
    """A part of an anchor as it is, with its labels coloured so that its entries can be told apart."""
    styles = bytearray(len(text))
    for found in _ANCHOR_LABEL.finditer(text):
        paint(styles, *found.span(), Style.NAME)
    return list(plain_lines(text)), styles


def json_text(text: str, *, reflow: bool) -> tuple[list[Line], bytearray]:
    """JSON as it is written. `reflow` starts a line at each key, and after each `\\n` inside a string."""
    styles, cuts = bytearray(len(text)), []
    for token in _JSON_TOKEN.finditer(text):
        if token[2]:
            paint(styles, *token.span(1), Style.NAME)
            if text[max(0, token.start() - 2) : token.start()].rstrip().endswith(","):
                cuts.append(token.start())
        elif token[3]:
            paint(styles, *token.span(), Style.NUMBER)
        else:
            for escape in _ESCAPE.finditer(text, *token.span()):
                if escape[0] == "\\n":
                    paint(styles, *escape.span(), Style.FAINT)
                    cuts.append(escape.end())
    if not reflow or "\n" in text:
        return list(plain_lines(text)), styles
    return [
        Line(start, end) for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)
    ], styles


@lru_cache(64)
def _lexer(language: str) -> "Lexer | None":
    if not language:
        return None
    from pygments.lexers import find_lexer_class, get_all_lexers

    language = language.lower()
    known = list(get_all_lexers(plugins=False))
    names = [name for name, aliases, _files, _types in known if language in aliases]
    names += [name for name, _aliases, files, _types in known if f"*.{language}" in files]
    found = find_lexer_class(names[0]) if names else None
    return found() if found else None


@lru_cache(256)
def _style(token: str) -> int:
    return next((style for prefix, style in _TOKENS.items() if token.startswith(prefix)), 0)
