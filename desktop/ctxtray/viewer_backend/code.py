"""Syntax highlighting for code, diffs, checklists, JSON and tool output.

The text itself is never changed. Most functions return a `Styled` pair, which is the text's lines
as ranges, and a bytearray with one `Style` for each character. Pygments highlights source code.
"""

import re
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from ctxtray.archive.calls import BOXES
from ctxtray.viewer_backend.models import Line, LineKind, Style

if TYPE_CHECKING:
    from pygments.lexer import Lexer

Styled = tuple[list[Line], bytearray]
"""A text's lines, and one byte of `Style` for each of its characters."""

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
_FILE_MARKUP = re.compile(
    r"""
    ^(?: \d+:[ ]?             # a line's number
    | <(path|type)>.*</\1>$   # <path>src/a.py</path>
    | </?content>$ )
    """,
    re.MULTILINE | re.VERBOSE,
)
# Lines that hold only one of these tags are hidden.
_HIDDEN_TAGS = ("<type>file</type>", "<type>image</type>", "<content>", "</content>")
_DIFF = re.compile(r"^@@ -\d+(?:,\d+)? \+\d+", re.MULTILINE)  # @@ -12,3 +12
# The parts of a diff that are not code: the sign before a line, and hunk and file headers.
_DIFF_MARKUP = re.compile(r"^(?:[-+]|@@.*|\*\*\* .*)", re.MULTILINE)
_SIGNS: dict[str, tuple[LineKind, Style]] = {
    "+": ("added", Style.ADDED),
    "-": ("removed", Style.REMOVED),
}
_BOX_NAMES = {lead: name for name, lead in BOXES.items()}
_BOX_WIDTH = len(BOXES["pending"])
_ANCHOR_LABEL = re.compile(
    r"""
    ^(?: ▎.*                      # the line that names a speaker
    | \[seq[ ]\d[^\]\n]{0,80}\]   # the tag of a journal's entry, such as [seq 12]
    | (?:Reason|Task|Request|Focus|Last[ ]action|Keep[ ]\d+): )
    """,
    re.MULTILINE | re.VERBOSE,
)
_JSON_TOKEN = re.compile(
    r"""
    (?P<string> "(?:[^"\\]++|\\.)*+"? )  # a preview may end before the closing quote
    (?P<colon> \s*: )?                   # with a colon, the string is a key
    | (?P<scalar> -?\d[\d.eE+-]* | true | false | null )
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\.")  # \n or \"


def paint(styles: bytearray, start: int, end: int, style: int) -> None:
    """Set the style of the characters from `start` to `end`."""
    styles[start:end] = bytes([style]) * (end - start)


def plain_lines(text: str) -> list[Line]:
    """Return the text's lines, without their line ends."""
    lines = []
    start = 0
    for piece in text.removesuffix("\n").split("\n"):
        lines.append(Line(start, start + len(piece.removesuffix("\r"))))
        start += len(piece) + 1
    return lines


def highlight(text: str, language: str) -> bytearray:
    """Return the styles of source code. `language` is a name or a file's suffix."""
    styles = bytearray(len(text))
    lexer = _lexer(language)
    if lexer is None:
        return styles
    start = 0
    for _index, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        style = _token_style(str(token))
        if style:
            paint(styles, start, min(len(text), start + len(value)), style)
        start += len(value)
    return styles


def output(text: str, language: str) -> Styled:
    """Style a tool's result. `language` is that of the file which its call named, if any."""
    lines = plain_lines(text)
    is_wrapped = text.startswith("<path>")
    markup = list(_FILE_MARKUP.finditer(text)) if language or is_wrapped else []
    if not markup:
        return lines, highlight(text, "diff" if _DIFF.search(text) else "")
    styles = highlight(_blank_out(_FILE_MARKUP, text), language)
    for found in markup:
        paint(styles, *found.span(), Style.FAINT)
    if is_wrapped:
        tag_starts = {found.start() for found in markup if found[0] in _HIDDEN_TAGS}
        lines = [line for line in lines if line.start not in tag_starts]
    return lines, styles


def diff(text: str, language: str) -> Styled:
    """Mark a diff's added and removed lines, and colour them as the code that they are."""
    lines = plain_lines(text)
    styles = highlight(_blank_out(_DIFF_MARKUP, text), language)
    for line in lines:
        sign = text[line.start : line.start + 1]
        if sign in _SIGNS:
            kind, style = _SIGNS[sign]
            line.kind = kind
            styles[line.start] = style
        elif _DIFF_MARKUP.match(text, line.start):
            paint(styles, line.start, line.end, Style.COMMENT)
    return lines, styles


def checklist(text: str) -> Styled:
    """Style todos, or questions with their options. What is done, or was not chosen, is muted.

    An entry begins with a box, as in "[x] Write tests", and its further lines are indented.
    """
    lines = plain_lines(text)
    styles = bytearray(len(text))
    entry_box = ""  # the checkbox of the entry that this line begins or continues
    for line in lines:
        lead = text[line.start : min(line.start + _BOX_WIDTH, line.end)]
        line.checkbox = _BOX_NAMES.get(lead, "")
        if lead != " " * _BOX_WIDTH:
            entry_box = line.checkbox
        if entry_box:
            line.start += _BOX_WIDTH
            line.indent = 1
            if entry_box in ("completed", "offered"):
                paint(styles, line.start, line.end, Style.COMMENT)
        elif lead:  # a question
            paint(styles, line.start, line.end, Style.BOLD)
        else:
            line.kind = "gap"
    return lines, styles


def anchor_part(text: str) -> Styled:
    """Style a section of a rollover's opening message, by colouring its labels and speakers."""
    styles = bytearray(len(text))
    for label in _ANCHOR_LABEL.finditer(text):
        paint(styles, *label.span(), Style.NAME)
    return plain_lines(text), styles


def json_text(text: str, *, reflow: bool) -> Styled:
    """Style JSON. `reflow` starts a line at each key, and after each `\\n` inside a string."""
    styles = bytearray(len(text))
    breaks = []
    for token in _JSON_TOKEN.finditer(text):
        if token["colon"]:
            paint(styles, *token.span("string"), Style.NAME)
            before = text[max(0, token.start() - 2) : token.start()]
            if before.rstrip().endswith(","):  # an object's first key stays beside its brace
                breaks.append(token.start())
        elif token["scalar"]:
            paint(styles, *token.span(), Style.NUMBER)
        else:
            for escape in _ESCAPE.finditer(text, *token.span()):
                if escape[0] == "\\n":
                    paint(styles, *escape.span(), Style.FAINT)
                    breaks.append(escape.end())
    if not reflow or "\n" in text:  # JSON that has its own line breaks keeps them
        return plain_lines(text), styles
    lines = [Line(start, end) for start, end in pairwise([0, *breaks, len(text)])]
    return lines, styles


def _blank_out(markup: re.Pattern[str], text: str) -> str:
    """Replace the markup with spaces, so that a lexer sees only code and the offsets stay."""
    return markup.sub(lambda found: " " * len(found[0]), text)


@lru_cache(64)
def _lexer(language: str) -> "Lexer | None":
    """Return the Pygments lexer for a language's name or file suffix, or None if there is none."""
    if not language:
        return None
    # The UI imports this module too, and never highlights.
    from pygments.lexers import find_lexer_class, get_all_lexers

    language = language.lower()
    known = list(get_all_lexers(plugins=False))
    names = [name for name, aliases, _files, _types in known if language in aliases]
    names += [name for name, _aliases, files, _types in known if f"*.{language}" in files]
    lexer_class = find_lexer_class(names[0]) if names else None
    return lexer_class() if lexer_class else None


@lru_cache(256)
def _token_style(token: str) -> int:
    """Return the `Style` for a Pygments token type, or 0 for plain text."""
    return next((style for prefix, style in _TOKENS.items() if token.startswith(prefix)), 0)
