"""Finding secrets under a heading such as `Password`, in CSV, Markdown or a database's output."""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.labels import CHINESE_PASSWORD
from ctxtray.rules.masking.spans import Span
from ctxtray.rules.masking.values import MIN_SECRET_LENGTH, is_mixed, is_placeholder

# A quick first test: a telling word at the end of a column's name, as in `password,` or `key |`.
_COLUMN_END = re.compile(
    rf'(?:passw(?:or)?d|pwd|secret|key|{CHINESE_PASSWORD})"?(?:[,;\t][\w"]| *+\|| *+\r?\n)'
)
_SECRET_COLUMN = re.compile(
    rf'(?:passw(?:or)?d|pwd|secret|(?:secret(?: access)?|api)[ _]?key|{CHINESE_PASSWORD})"? *\Z'
)
_COLUMN_NAME = r' *+"?\w[\w ()-]*+"?'
# A line of names with only the table's delimiter between them.
_HEADING = re.compile(
    r"""(?:\d+[:\t] ?|.*[:=(] ?["'])?\ufeff?"""  # a line number, or the start of a string
    rf'"?(?P<names>\|?{_COLUMN_NAME}(?P<delimiter>[,;\t](?! )|\|){_COLUMN_NAME}'
    rf"(?:(?P=delimiter){_COLUMN_NAME})*+\|?)\r?"
)
# For each delimiter, one cell of a row. In a quoted cell, "" stands for a quote.
_CELLS = {
    delimiter: re.compile(
        rf'(?:^|[{delimiter}]) *+(?:"(?P<quoted>(?:[^"\n]|"")*+)"'
        rf'|(?P<bare>(?: *+[^{delimiter}" \r\n])*+))',
        re.MULTILINE,
    )
    for delimiter in ",;\t|"
}
_RULE = re.compile(r"(?:\d+: )?[-+|: ]++\r?")  # the line under a heading
_LONGEST_HEADING = 300
_NEXT_LINE = re.compile(r"\n(?P<line>.*)")


def find_in_tables(text: str, lower: str, positions: list[int]) -> Iterator[Span]:
    """Yield the span of each secret cell.

    `lower` is the text in lower case. Headings are sought only at `positions`, which are where it
    has a word such as "pass" or "key".
    """
    read_until = 0
    for position in positions:
        if position < read_until or not _COLUMN_END.match(lower, position):
            continue
        heading = _heading_around(lower, position)
        if not heading:
            continue
        names = heading["names"].split(heading["delimiter"])
        columns = [index for index, name in enumerate(names) if _SECRET_COLUMN.search(name)]
        if not columns:
            continue
        read_until = heading.end()
        for cells in _rows_below(text, heading, width=len(names)):
            for column in columns:
                yield from _secret_in(cells[column], heading["delimiter"])
            read_until = cells[-1].endpos  # the end of the row


def _heading_around(lower: str, position: int) -> re.Match[str] | None:
    earliest = max(0, position - _LONGEST_HEADING)
    line_start = max(earliest, lower.rfind("\n", earliest, position) + 1)
    line_end = lower.find("\n", position, position + _LONGEST_HEADING)
    return _HEADING.fullmatch(lower, line_start, line_end) if line_end >= 0 else None


def _rows_below(text: str, heading: re.Match[str], width: int) -> Iterator[list[re.Match[str]]]:
    """Yield the cells of each row, for as long as the lines have `width` cells."""
    for found in _NEXT_LINE.finditer(text, heading.end()):
        start, end = found.span("line")
        if _RULE.fullmatch(text, start, end):
            continue
        cells = list(_CELLS[heading["delimiter"]].finditer(text, start, end))
        if len(cells) != width:
            return
        yield cells


def _secret_in(cell: re.Match[str], delimiter: str) -> Iterator[Span]:
    group = "bare" if cell["quoted"] is None else "quoted"
    value = cell[group]
    if len(value) < MIN_SECRET_LENGTH or is_placeholder(value):
        return
    # A table with bars may be a manual's, whose cells say "required" or name a variable.
    if delimiter != "|" or is_mixed(value.strip("`")):
        yield cell.span(group)
