"""Adding our plugin to the text of a dsh patch file, and removing it again.

A patch file, `cordis.patch.yml`, is a YAML list of changes to dsh's plugins. dsh calls a plugin's
entry a row. Ours looks like this:

  # Context Tray. `ctxtray disconnect` removes this row.
  - insert: [{id: ctxtray, name: "/path/to/bridge.mjs", disabled: !!js "…"}]

People edit this file too, so every other byte must stay as it is. The YAML parser is therefore used
only to find positions. The edit is made on the text, and the result is parsed again to check that
nothing else has changed. Any function here may raise PatchError.
"""

import json
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, ReusedAnchorWarning, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.tokens import BlockEntryToken

ROW_ID = "ctxtray"
_OTHER_ROW_ID = "ctxtray-2"

_MAX_DEPTH = 64
_COMMENT = "# Context Tray. `ctxtray disconnect` removes this row."
_LINE_END = re.compile(r"\r\n?|\n")
_COMMENT_LINE = re.compile(rf" *{re.escape(_COMMENT)}(?:{_LINE_END.pattern})")
# dsh parses with js-yaml, which follows YAML 1.2, and ruamel.yaml 0.19 differs from that in two
# ways. First, it refuses tabs between tokens and before comments, as in `id:<tab>x`.
_SEPARATING_TABS = re.compile(
    r"(?<=[^ \t\r\n])[ \t]*\t"  # after a token
    r"|(?<![^\r\n])[ \t]++(?=[#\[\r\n]|\Z)"  # the indent of a comment, a bracket or an empty line
)
# Second, it ends a line at these characters, as YAML 1.1 did. In 1.2 they are ordinary text.
_OLD_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")
# A YAML document with no content.
_EMPTY_DOCUMENT = re.compile(
    r"""
    \ufeff?                                       # a byte order mark
    (?: \s | \#[^\r\n]*+ | --- )*                 # blanks, comments and start marks
    (?P<end> \.\.\. (?: \s | \#[^\r\n]*+ )* )?    # an end mark, with blanks and comments after it
    """,
    re.VERBOSE,
)


class PatchError(Exception):
    """The text is not a patch that we can edit safely."""


class _OurRow(NamedTuple):
    """The YAML nodes of `- insert: [{id: ctxtray, …}]`."""

    item: Any
    """The item of the top-level list."""
    inserted: Any
    """Its `insert` list."""
    row: Any
    """Our row in that list."""


def parse(text: str) -> list[Any]:
    """Return the items as lists, dicts and strings. Tags such as `!!js` are not evaluated."""
    root = _parse_nodes(text)
    return _to_python(root, seen=set()) if root else []


def walk(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every mapping in a parsed value, at any depth."""
    if isinstance(value, dict):
        yield value
        for inner in value.values():
            yield from walk(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from walk(inner)


@lru_cache(maxsize=4)  # a tray that polls asks about the same text again and again
def bridge_in(text: str) -> str | None:
    """Return the path of the file that our row loads, or None if the text has no row of ours."""
    ours = _find_our_row(_parse_nodes(text))
    if ours is None:
        return None
    return str(_to_python(ours.row, seen=set()).get("name"))


def unused_row_id(text: str) -> str:
    """Return whichever of our two row ids the text does not use.

    A running dsh loads a row's file only when the row's id is new, so an upgrade alternates between
    the two.
    """
    ours = _find_our_row(_parse_nodes(text))
    if ours is None:
        return ROW_ID
    return _OTHER_ROW_ID if _field(ours.row, "id").value == ROW_ID else ROW_ID


def with_row(text: str, bridge: str, row_id: str = ROW_ID) -> str:
    """Return the text with a row that loads the file `bridge`. It must not have our row yet."""
    name = json.dumps(bridge, ensure_ascii=False)
    # dsh 0.1.5 will not start if a plugin's file is gone, so the row switches itself off then.
    # dsh runs a value that is tagged `!!js` as JavaScript.
    is_missing = f"!process.getBuiltinModule('fs').existsSync({json.dumps(bridge)})"
    row = f"{{id: {row_id}, name: {name}, disabled: !!js {json.dumps(is_missing)}}}"

    text = _with_final_newline(text)
    root = _parse_nodes(text)
    if root and root.flow_style and root.value:
        # A list in brackets: our item goes first.
        start = text.index("[", root.start_mark.index) + 1
        edited = f"{text[:start]}{{insert: [{row}]}}, {text[start:]}"
        _check_unchanged(parse(edited)[1:], parse(text))
        return edited

    indent = ""
    if root is None:
        before = text
        after = ""
    elif root.flow_style:
        # An empty `[]`: our item takes its place.
        before = text[: root.start_mark.index]
        after = text[root.end_mark.index :].lstrip(" \t\r\n")
    else:
        # A list of dashes: our item goes last.
        before = text[: root.end_mark.index]
        after = text[root.end_mark.index :]
        _position, column = _find_dash(text, root.value[0])
        indent = " " * column
    newline = _newline_of(text)
    our_lines = f"{indent}{_COMMENT}{newline}{indent}- insert: [{row}]{newline}"
    edited = _with_final_newline(before) + our_lines + after
    _check_unchanged(parse(edited)[:-1], parse(text))
    return edited


def without_row(text: str) -> str:
    """Return the text without our row and its comment. If there are several, all are removed."""
    while True:
        root = _parse_nodes(text)
        ours = _find_our_row(root)
        if ours is None:
            return text
        item, inserted, row = ours
        expected = parse(text)
        index = root.value.index(item)
        holds_only_our_row = len(item.value) == 1 and len(inserted.value) == 1
        if holds_only_our_row:
            del expected[index]
            text = _remove_item(text, root, item)
        else:
            del expected[index]["insert"][inserted.value.index(row)]
            text = _remove_item(text, inserted, row)
        text = _COMMENT_LINE.sub("", text, count=1)
        _check_unchanged(parse(text), expected)


def ensure_list(text: str) -> str:
    """Return the text with `[]` added if it holds no list, since dsh would not start on it."""
    if _parse_nodes(text) is not None:
        return text
    # The list must go before a closing `...`, or it would be a second document.
    empty_document = _EMPTY_DOCUMENT.fullmatch(text)
    end = empty_document["end"] if empty_document and empty_document["end"] else ""
    start = _with_final_newline(text.removesuffix(end))
    return f"{start}[]{_newline_of(text)}{end}"


def _newline_of(text: str) -> str:
    line_end = _LINE_END.search(text)
    return line_end[0] if line_end else "\n"


def _with_final_newline(text: str) -> str:
    is_empty = not text.strip("\ufeff")
    if is_empty or text.endswith(("\n", "\r")):
        return text
    return text + _newline_of(text)


def _normalize_for_parser(text: str) -> str:
    """Replace the characters that ruamel.yaml would read differently from dsh's parser.

    Each is replaced by one character, so positions in the result are valid in the original.
    """
    text = _OLD_LINE_BREAKS.sub("_", text)
    return _SEPARATING_TABS.sub(lambda match: " " * len(match[0]), text)


def _parse_nodes(text: str) -> Any:
    """Return the YAML node of the top-level list, or None if the text is empty."""
    if _EMPTY_DOCUMENT.fullmatch(text):
        return None
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = _MAX_DEPTH
    try:
        with warnings.catch_warnings(action="ignore", category=ReusedAnchorWarning):
            root = yaml.compose(_normalize_for_parser(text))
    except MaxDepthExceededError:
        raise PatchError(f"it nests deeper than {_MAX_DEPTH} levels") from None
    except YAMLError as error:
        if isinstance(error, MarkedYAMLError) and error.problem_mark:
            raise PatchError(f"line {error.problem_mark.line + 1}: {error.problem}") from None
        raise PatchError(str(error)) from None
    if root is None or (isinstance(root, ScalarNode) and not root.value):
        return None
    if not isinstance(root, SequenceNode):
        raise PatchError("its top level is not a list")
    return root


def _to_python(node: Node, seen: set[int]) -> Any:
    """Return a node as lists, dicts and strings. `seen` holds the ids of the nodes met so far."""
    if isinstance(node, ScalarNode):
        return node.value
    if id(node) in seen:
        return f"*{node.anchor}"  # an alias is not expanded, so that none can make the result huge
    seen.add(id(node))
    if isinstance(node, MappingNode):
        return {str(_to_python(key, seen)): _to_python(value, seen) for key, value in node.value}
    return [_to_python(item, seen) for item in node.value]


def _field(node: Node, name: str) -> Any:
    """Return the node that a mapping holds under this name, or None."""
    if isinstance(node, MappingNode):
        for key, value in node.value:
            if key.value == name:
                return value
    return None


def _find_our_row(root: Any) -> _OurRow | None:
    if root is None:
        return None
    for item in root.value:
        inserted = _field(item, "insert")
        if not isinstance(inserted, SequenceNode):
            continue
        for row in inserted.value:
            row_id = _field(row, "id")
            if row_id and row_id.value in (ROW_ID, _OTHER_ROW_ID):
                return _OurRow(item, inserted, row)
    return None


def _find_dash(text: str, item: Node) -> tuple[int, int]:
    """Return the position and the column of the dash that opens this item of a list."""
    tokens = YAML(typ="safe", pure=True).scan(_normalize_for_parser(text))
    dashes = [token.start_mark.index for token in tokens if isinstance(token, BlockEntryToken)]
    position = max(dash for dash in dashes if dash < item.start_mark.index)
    line_start = 1 + max(text.rfind(character, 0, position) for character in "\r\n\ufeff")
    return position, position - line_start


def _remove_item(text: str, parent: Any, item: Any) -> str:
    """Return the text without this item of the list `parent`."""
    # A block's own end lies after any comments that follow it, so use the end of its last value.
    last = item
    while not isinstance(last, ScalarNode) and not last.flow_style:
        if isinstance(last, MappingNode):
            _key, last = last.value[-1]
        else:
            last = last.value[-1]
    rest = text[last.end_mark.index :]

    if parent.flow_style:
        after_comma = re.sub(r"\A\s*, ?", "", rest)  # the comma that follows the item goes too
        return text[: item.start_mark.index] + after_comma
    position, column = _find_dash(text, item)
    after_line_end = re.sub(r"\A[ \t]*\r?\n?", "", rest)  # so that no empty line is left
    return text[: position - column] + after_line_end


def _check_unchanged(items: list[Any], expected: list[Any]) -> None:
    if items != expected:
        raise PatchError("its layout does not allow a safe edit")
