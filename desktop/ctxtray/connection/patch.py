"""Adding our row to the text of a dsh patch file, and taking it out, with every other byte left as it is."""

import json
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import ReusedAnchorWarning, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.tokens import BlockEntryToken

ROW_ID = "ctxtray"
_OTHER_ROW_ID = "ctxtray-2"

_DEEPEST = 64
_COMMENT = "# Context Tray. `ctxtray disconnect` removes this row."
_LINE_END = re.compile(r"\r\n?|\n")
# dsh parses with js-yaml, which follows YAML 1.2. ruamel.yaml 0.19 refuses tabs between tokens and before comments,
# and it breaks lines where only YAML 1.1 did.
_SEPARATING_TABS = re.compile(r"(?<=[^ \t\r\n])[ \t]*\t|(?<![^\r\n])[ \t]++(?=[#\[\r\n]|\Z)")
_OLD_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")
_NO_LIST = re.compile(r"\ufeff?(?:\s|#[^\r\n]*+|---)*(?P<end>\.\.\.(?:\s|#[^\r\n]*+)*)?")


class PatchError(Exception):
    """The text is not a patch that we can edit safely."""


def parse(text: str) -> list[Any]:
    """The rows as lists, dicts and strings. Tags such as `!!js` are never evaluated."""
    root = _compose(text)
    return _plain(root) if root else []


def walk(value: Any) -> Iterator[dict[str, Any]]:
    """Every mapping, at any depth."""
    if isinstance(value, dict):
        yield value
    for inner in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from walk(inner)


@lru_cache(maxsize=4)  # a tray that polls asks about the same text again and again
def bridge_in(text: str) -> str | None:
    """The file that our row loads."""
    found = _find(_compose(text))
    return str(_plain(found[2]).get("name")) if found else None


def unused_row_id(text: str) -> str:
    """Of our two ids, one that the text does not use. A running dsh imports a row's file only when its id is new."""
    found = _find(_compose(text))
    return _OTHER_ROW_ID if found and _field(found[2], "id").value == ROW_ID else ROW_ID


def with_row(text: str, bridge: str, row_id: str = ROW_ID) -> str:
    """`text` must not hold our row yet."""
    # dsh 0.1.5 will not start if a plugin's file is gone, so the row switches itself off then.
    guard = f"!process.getBuiltinModule('fs').existsSync({json.dumps(bridge)})"
    row = f"{{id: {row_id}, name: {json.dumps(bridge, ensure_ascii=False)}, disabled: !!js {json.dumps(guard)}}}"
    text = _ending_a_line(text)
    root, newline = _compose(text), _newline(text)
    if root and root.flow_style and root.value:
        start = text.index("[", root.start_mark.index) + 1
        edited = f"{text[:start]}{{insert: [{row}]}}, {text[start:]}"
        return _verified(edited, parse(edited)[1:], parse(text))
    before, after, indent = text, "", ""
    if root and root.flow_style:
        before, after = text[: root.start_mark.index], text[root.end_mark.index :].lstrip(" \t\r\n")
    elif root:
        before, after = text[: root.end_mark.index], text[root.end_mark.index :]
        indent = " " * _dash(text, root.value[0])[1]
    edited = f"{_ending_a_line(before)}{indent}{_COMMENT}{newline}{indent}- insert: [{row}]{newline}{after}"
    return _verified(edited, parse(edited)[:-1], parse(text))


def without_row(text: str) -> str:
    while found := _find(root := _compose(text)):
        item, inserted, row = found
        expected = parse(text)
        place = root.value.index(item)
        if len(inserted.value) == len(item.value) == 1:
            del expected[place]
            edited = _cut(text, root, item)
        else:
            del expected[place]["insert"][inserted.value.index(row)]
            edited = _cut(text, inserted, row)
        edited = re.sub(rf"[ ]*{re.escape(_COMMENT)}(?:{_LINE_END.pattern})", "", edited, count=1)
        text = _verified(edited, parse(edited), expected)
    return text


def startable(text: str) -> str:
    """dsh will not start on a patch file with no list in it."""
    if _compose(text) is not None:
        return text
    end = (
        empty["end"] or "" if (empty := _NO_LIST.fullmatch(text)) else ""
    )  # after `...` would be a second document
    return f"{_ending_a_line(text.removesuffix(end))}[]{_newline(text)}{end}"


def _newline(text: str) -> str:
    found = _LINE_END.search(text)
    return found[0] if found else "\n"


def _ending_a_line(text: str) -> str:
    return (
        text + _newline(text) if text.strip("\ufeff") and not text.endswith(("\n", "\r")) else text
    )


def _as_dsh_reads(text: str) -> str:
    """The text for our parser. Its length stays, so that every position holds for the original."""
    return _SEPARATING_TABS.sub(lambda found: " " * len(found[0]), _OLD_LINE_BREAKS.sub("_", text))


def _compose(text: str) -> Any:
    if _NO_LIST.fullmatch(text):
        return None
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = _DEEPEST
    try:
        with warnings.catch_warnings(action="ignore", category=ReusedAnchorWarning):
            root = yaml.compose(_as_dsh_reads(text))
    except MaxDepthExceededError:
        raise PatchError(f"it nests deeper than {_DEEPEST} levels") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise PatchError(
            f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error)
        ) from None
    if root is None or (isinstance(root, ScalarNode) and not root.value):
        return None
    if not isinstance(root, SequenceNode):
        raise PatchError("its top level is not a list")
    return root


def _plain(node: Node, seen: dict[int, Any] | None = None) -> Any:
    if isinstance(node, ScalarNode):
        return node.value
    seen = {} if seen is None else seen
    if id(node) in seen:
        return f"*{node.anchor}"  # an alias is not expanded, so that none can make the result huge
    seen[id(node)] = node
    if isinstance(node, MappingNode):
        return {str(_plain(key, seen)): _plain(value, seen) for key, value in node.value}
    return [_plain(item, seen) for item in node.value]


def _field(node: Node, name: str) -> Any:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for key, value in pairs if key.value == name), None)


def _find(root: Any) -> tuple[Any, Any, Any] | None:
    """Our row, after the top-level item and the `insert` list that hold it."""
    for item in root.value if root else ():
        inserted = _field(item, "insert")
        for row in inserted.value if isinstance(inserted, SequenceNode) else ():
            if (name := _field(row, "id")) and name.value in (ROW_ID, _OTHER_ROW_ID):
                return item, inserted, row
    return None


def _dash(text: str, item: Node) -> tuple[int, int]:
    """The position and the column of the dash that opens this item of a list."""
    tokens = YAML(typ="safe", pure=True).scan(_as_dsh_reads(text))
    marks = [token.start_mark for token in tokens if isinstance(token, BlockEntryToken)]
    dash = max(mark.index for mark in marks if mark.index < item.start_mark.index)
    return dash, dash - max(text.rfind(start, 0, dash) for start in "\r\n\ufeff") - 1


def _cut(text: str, parent: Any, item: Any) -> str:
    last = item
    while (
        not isinstance(last, ScalarNode) and not last.flow_style
    ):  # a block's own end lies after later comments
        last = last.value[-1][1] if isinstance(last, MappingNode) else last.value[-1]
    rest = text[last.end_mark.index :]
    if parent.flow_style:
        return text[: item.start_mark.index] + re.sub(r"\A\s*, ?", "", rest)
    dash, column = _dash(text, item)
    return text[: dash - column] + re.sub(r"\A[ \t]*\r?\n?", "", rest)


def _verified(edited: str, found: list[Any], expected: list[Any]) -> str:
    if found != expected:
        raise PatchError("its layout does not allow a safe edit")
    return edited
