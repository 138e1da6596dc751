"""The line at which config.toml stops being TOML, and the likely cause where the parser's words hide it."""

import re
from collections.abc import Iterator

import tomlkit
from tomlkit.exceptions import KeyAlreadyPresent, ParseError, TOMLKitError

from ctxtray.i18n import _
from ctxtray.settings.spec import allowed, specs
from ctxtray.text import one_line

_LONGEST_SEARCHED = 20_000  # characters; tomlkit is slow, and tomllib's own message names the line


def show_fault(text: str) -> Iterator[str]:
    """The faulty line and a hint. tomlkit finds it, since tomllib gives its place only as English before 3.14."""
    if len(text) > _LONGEST_SEARCHED or (fault := _fault_in(text)) is None:
        return
    lines = text.rstrip().split("\n")
    number, is_repeat = min(fault.line, len(lines)), _is_repeated_key(fault)
    while is_repeat and _is_repeated_key(_fault_in("\n".join(lines[: number - 1]))):
        number -= 1  # a repeat is noticed only at the end of its statement or table
    yield f"  {number} | {one_line(lines[number - 1], 120)}"
    if (
        hint := _("This key is given twice. Keep one of the two.")
        if is_repeat
        else _hint(lines[number - 1])
    ):
        yield hint


def _fault_in(text: str) -> ParseError | None:
    try:
        tomlkit.parse(text)
    except ParseError as error:
        return error
    except (TOMLKitError, RecursionError):  # these have no line
        return None
    return None


def _is_repeated_key(fault: ParseError | None) -> bool:
    return fault is not None and isinstance(fault.__cause__, KeyAlreadyPresent)


def _hint(line: str) -> str | None:
    unquoted = re.sub(r"""("[^"]*"|'[^']*')|#.*""", "", line).strip(" \t")
    if "\0" in line:
        return _("Save it as UTF-8.")
    if odd := re.search(r"[^\t -~]", unquoted):
        message = _(
            "{character!r} is not plain ASCII. Type it again, or put it inside straight quotes."
        )
        return message.format(character=odd[0])
    if unquoted.startswith(("//", ";", "```")):
        return _("Delete this line, or start it with # to make it a comment.")
    if "\\" in unquoted or re.search(r'"[^"]*\\', line):
        return _("Put a path with backslashes in single quotes.")
    if "/" in unquoted:
        return _("Put paths and provider/model names in quotes.")
    if re.search(r"= *\d[\d.]*(?: *[%kKmM]|[, ]\d)", unquoted):
        return _("Write the bare number, such as 85, 0.75 or 128000, with no unit and no comma.")
    if spec := specs().get(re.split(r"\W", unquoted)[0]):
        return _("Write {key} = and then {wanted}. Text needs quotes.").format(
            key=spec.key, wanted=allowed(spec)
        )
    return None
