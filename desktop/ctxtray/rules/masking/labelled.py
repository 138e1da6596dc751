"""Finding secrets by their label, as in `password = "…"` or `--token …`.

Each label comes with the `Evidence` that its value needs: after `password =` any literal counts,
but after `key =` only a random value does. A *literal* is text that cannot be a variable's name,
because it is in quotes, in an XML element or after a shell's `NAME=`.
"""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.labels import LABEL, Evidence, Label, find_stems, read_label
from ctxtray.rules.masking.spans import Span, is_preceded_by
from ctxtray.rules.masking.tables import find_in_tables
from ctxtray.rules.masking.values import (
    MIN_SECRET_LENGTH,
    is_code,
    is_generated,
    is_mixed,
    is_placeholder,
    is_technical_term,
)

# Reading a value.

_MAX_LENGTH = 200
# For each opening quote, the text up to its closing one. A quote before a letter closes nothing.
_QUOTED = {
    opener: re.compile(
        rf"(?:[^{closer}\r\n]|{closer}(?=[A-Za-z0-9])){{1,{_MAX_LENGTH}}}(?={closer})"
    )
    for opener, closer in zip("\"'`“‘「", "\"'`”’」", strict=True)
}
# The content of an XML element, and the name in its closing tag.
_IN_TAG = re.compile(rf"[^<\r\n]{{1,{_MAX_LENGTH}}}?(?=\]\]>|\s{{0,40}}+</(?P<name>[\w:.-]+))")
# A value with no quotes around it.
_BARE = re.compile(
    rf"""
    (?: [!#-%(-+\--:=?-\[\]-_a-~]  # printable ASCII, except quotes and & , ; < > \ and the space
      | [&,;] (?![\w ]{{1,30}}=) (?=[A-Za-z0-9])  # a separator, unless another `name=` follows
    ){{1,{_MAX_LENGTH}}}
    """,
    re.VERBOSE,
)
_REST_OF_KEY = re.compile(r"[A-Za-z0-9+/=_.~%-]*")  # of a key that is longer than _MAX_LENGTH
# What may follow a whole value: the line's end, a comment, a quote, or the next setting or option.
_ENDS_STATEMENT = re.compile(r"""[ \t]*(?:[\r\n#&"'`，。；]|;\w|--?[a-z]|\Z)""")
_NEXT_PARAMETER = re.compile(r";| \w{1,30}=")  # in a connection string

# Judging a value in its context.

_SHORTEST_CONFIG_VALUE = 6
_LONGER_THAN_A_WORD = 16
_FIRST_CJK = "\u2e80"  # where Chinese, Japanese and Korean characters begin in Unicode
# The start of another assignment, as when `password=` is empty and `user=bob` follows.
_ASSIGNMENT = re.compile(r"[A-Za-z_.-]{3,30}[=:][^=]")
# A URL, a path or a file name. It says where a secret is, and is not secret itself.
_LOCATION = re.compile(
    r"[a-z]+://|[A-Za-z]:\\|(?:~|\.{0,2})/|[\w./-]+\.(?:pem|key|json|txt|ya?ml|env)\Z"
)
# Words that describe a secret, as in `password: required`.
_DESCRIPTIVE_WORD = re.compile(
    r"(?i:pass|pwd|secret|token|key|required|optional|missing|invalid|incorrect|empty|hidden|unset"
    r"|expired|enabled|disabled|unknown|bytes|boolean|number|object|varchar|bcrypt|argon)"
)
_WORD_BREAKS = re.compile("[ _-]")
_DOTTED = re.compile(r"[A-Za-z]\w*(?:\.\w+)+!?")  # john.smith2024, form.value2
_JOINED_WORDS = re.compile(r"[A-Za-z]+(?:[._-][A-Za-z]+)+\d?!?")  # blue-sky, db_pass2
# A value with one of these words is a variable (`self.pw`) or a remark (`not-set`).
_PROGRAM_WORD = re.compile(
    r"(?i)(?<![a-z])(?:self|this|cls|ctx|config|conf|cfg|settings?|env|os|process|args?|opts"
    r"|options|params?|props|req|request|body|data|form|input|payload|state|user|account|creds?"
    r"|credentials|auth|db|var|local|values?|text|str|string|types?|field|pw|hash(?:ed|lib)?|plain"
    r"|raw|default|not|no|auto|only|same|too|[a-z](?=\.))(?![a-z])"
)
# An INI file's heading, and only settings or comments after it. Each line may have a number.
_INI_SECTION = re.compile(
    r"""(?:^|["'])(?:\d+[:\t] ?)?\ufeff?\[[\w .:/-]{1,60}\]\r?\n"""
    r"(?:(?:\d+[:\t] ?)?+[ \t]*+(?:[#;].*+|[\w.-]++ *+=.*+|[\w-]*+\r?)\n)*+.*+\Z",
    re.MULTILINE,
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def find_labelled(text: str) -> Iterator[Span]:
    """Yield the span of each value whose label or column heading marks it as a secret."""
    lower = text.replace("İ", "I").lower()  # İ alone would become two characters
    stem_positions = find_stems(lower)
    read_until = 0
    for position in stem_positions:
        match = LABEL.match(lower, position) if position >= read_until else None
        if not match:
            continue
        label = read_label(text, match)
        secret = _secret_after(text, label) if label else ""
        if secret:
            read_until = match.end() + len(secret)
            yield match.end(), read_until
        else:
            read_until = match.start("separator")  # the value may itself be the next label
    yield from find_in_tables(text, lower, stem_positions)


def _secret_after(text: str, label: Label) -> str:
    """Return the value after a label if it is a secret, and otherwise ""."""
    value, is_literal = _read_value(text, label)
    if len(value) < MIN_SECRET_LENGTH or is_placeholder(value) or is_technical_term(value):
        return ""
    if not is_literal and _ASSIGNMENT.match(value):
        return ""
    if label.required is Evidence.RANDOM and label.name.lower() == "key" and _UUID.fullmatch(value):
        return ""  # a record's id
    if is_generated(value):  # if reading stopped at _MAX_LENGTH, take the rest of the key too
        rest = _REST_OF_KEY.match(text, label.match.end() + len(value))
        return value + rest[0] if rest and len(value) == _MAX_LENGTH else value
    return value if _is_chosen_password(text, label, value, is_literal=is_literal) else ""


def _is_chosen_password(text: str, label: Label, value: str, *, is_literal: bool) -> bool:
    """Return whether a value that is not random is a password, such as `hunter2`."""
    if label.required is Evidence.RANDOM or _LOCATION.match(value):
        return False
    if not is_literal and is_code(value) and not _is_dotted_password(value):
        return False
    if is_mixed(value):
        return True
    # The value is plain words. They count only after a label that always names a secret.
    letters = _WORD_BREAKS.sub("", value.lower())
    repeats_label = letters in _WORD_BREAKS.sub("", label.phrase.lower())
    if label.required is not Evidence.LITERAL or repeats_label:
        return False
    return _is_passphrase(value) if is_literal else _is_config_value(text, label, value)


def _read_value(text: str, label: Label) -> tuple[str, bool]:
    """Return the value after a label, and whether quotes, XML or a shell make it a literal."""
    start = label.match.end()
    quote, tag, separator = label.match.group("quote", "tag", "separator")
    quoted = _QUOTED[quote].match(text, start) if quote else None
    if quoted:
        return quoted[0], True
    in_tag = _IN_TAG.match(text, start) if tag else None
    if in_tag and (in_tag["name"] is None or in_tag["name"].endswith(label.name)):
        return in_tag[0], True
    bare = _BARE.match(text, start)
    if not bare:
        return "", False

    value = bare[0] if len(bare[0]) == _MAX_LENGTH else _strip_punctuation(bare[0])
    if ":" in separator:  # `${NAME:-value}`, `{Name: value}`
        value = value.partition("}")[0]
    # After a shell's `NAME=` or `--name=`, text needs no quotes.
    in_shell = separator == "=" and (label.name.isupper() or label.name.startswith("-"))
    if in_shell and is_code(value):  # `API_KEY=settings.API_KEY` may be an argument in a call
        is_dotted = "." in value and "(" not in value
        return value, is_dotted and not _DESCRIPTIVE_WORD.search(value)
    return value, in_shell


def _strip_punctuation(value: str) -> str:
    """Strip trailing punctuation and unmatched closing brackets from an unquoted value."""
    value = value.rstrip(".:*|?")
    unopened = sum(map(value.count, ")]}")) - sum(map(value.count, "([{"))
    while unopened > 0 and value.endswith((")", "]", "}")):
        value = value[:-1]
        unopened -= 1
    return value


def _is_dotted_password(value: str) -> bool:
    """Return whether a value is like `john.smith2024`, and not an attribute like `form.value2`."""
    if not _DOTTED.fullmatch(value) or _DESCRIPTIVE_WORD.search(value):
        return False
    if is_technical_term(value.rpartition(".")[2]):
        return False
    has_number = re.search(r"\d{3}", value)
    return bool(has_number) or not _PROGRAM_WORD.search(value)


def _is_passphrase(value: str) -> bool:
    """Return whether quoted words are a passphrase, and not a caption like "Enter a password"."""
    if " " not in value:
        return max(value) < _FIRST_CJK  # a caption in Chinese has no spaces
    is_words = value.islower() and value == value.strip() and not _DESCRIPTIVE_WORD.search(value)
    # One space may be part of a password, as in "Summer 2024".
    return is_words or is_mixed(value.replace(" ", "", 1))


def _is_config_value(text: str, label: Label, value: str) -> bool:
    """Return whether unquoted words are a value in a config file, and not a variable in code."""
    if len(value) < _SHORTEST_CONFIG_VALUE:
        return False
    is_long = len(value) >= _LONGER_THAN_A_WORD
    if is_long and value.isalpha() and value.islower():
        return True
    end = label.match.end() + len(value)
    in_connection_string = label.match["separator"] == "=" and _NEXT_PARAMETER.match(text, end)
    if not _ENDS_STATEMENT.match(text, end) and not in_connection_string:
        return False

    if _JOINED_WORDS.fullmatch(value):
        if _DESCRIPTIVE_WORD.search(value) or _PROGRAM_WORD.search(value):
            return False
        # A variable's name has no hyphen.
        return "-" in value or not _may_assign_variable(text, label)
    # `ROOT_PASSWORD: secretsauce` names no variable, so there only the whole word describes it.
    is_environment = label.name.isupper() and value.islower()
    describes = (
        _DESCRIPTIVE_WORD.fullmatch(value) if is_environment else _DESCRIPTIVE_WORD.search(value)
    )
    if describes or not value.isalpha():
        return False
    return is_long or (value.islower() and not _may_assign_variable(text, label))


def _may_assign_variable(text: str, label: Label) -> bool:
    """Return whether this may be code, as in `password = other`, and is not in an INI file."""
    is_spaced = " =" in label.match["separator"]
    return is_spaced and not is_preceded_by(_INI_SECTION, text, label.match.start(), reach=600)
