"""Finding secrets by their label, as in `password = "…"`, `--token …` or a CSV heading.

For `db_password = "swordfish"`, the steps are:

- Search the text for a stem, here `pass`.
- Extend the stem to the whole label, `db_password`, and read the separator after it, ` = `.
- Decide from the label and the separator how strong the `_Evidence` in the value must be. Almost
  anything after `password =` is a secret, but `key` has so many meanings that only a random value
  counts.
- Read the value, and check it against that requirement.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from ctxtray.rules.masking.decoding import Span, find_all, is_preceded_by
from ctxtray.rules.masking.values import (
    is_code,
    is_generated,
    is_mixed,
    is_placeholder,
    is_technical_term,
)


class _Evidence(Enum):
    """How much a value must look like a secret before it is masked, from least to most."""

    LITERAL = auto()
    """Anything but code or a placeholder."""
    MIXED = auto()
    """A literal that mixes letters with digits or symbols."""
    RANDOM = auto()
    """A long, generated value."""


# Finding a label and its separator, in lower-case text.

_CHINESE_STEMS = ("密码", "密碼", "口令", "密钥", "秘钥", "金鑰", "私钥", "令牌", "凭证", "授权码")
_STEMS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "bearer", "sig", "cookie")
_ANY_STEM = "|".join(_STEMS + _CHINESE_STEMS)
_REST_OF_LABEL = r"[a-z0-9_]{0,24}+ (?:-(?:data|base64|b64|base|pem|value|string)\b)?"
# The label and the value are two fields of a record, as in `name: API_KEY, value: …`.
_VALUE_FIELD = r"""["']?,?\s{1,40}["']?value["']?[ ]?[:=]"""
# Quotes, brackets or a remark in parentheses, as in `config["password"]` or `Password (prod):`.
_LABEL_CLOSERS = r"""(?:["'`*\]]|[ ]?[(（][^()（）\n]{1,20}[)）](?=[*:：])){0,4}"""
# A declared type, as in `password: str =`, `password string =` or `password[32] =`.
_TYPE = r"(?:\??:[ ]?[a-z&][\w\[\]|&'. ]{1,30}?[ ]?(?==)|[ ]string(?=[ ]=)|\[\d{0,4}\])"
# An assignment such as `=`, `:=` or `:`, a Chinese "is", or a comparison with a string.
_OPERATOR = r"""(?:=>|[:?.|]{0,3}=(?!=)|:-|:(?!:)|[是为]?：|[是为]:?|(?:[=!]==?|is)(?=[ ]?["']))"""
# The rest of an opening XML tag, as in `<password>…</password>`.
_REST_OF_TAG = r"""
    (?:[ ][\w:]{1,20}="[^"\n]{0,200}"){0,3}>\s{0,40}+
    (?:<!\[cdata\[|(?=[^<\n]{1,200}+\s{0,40}+</))
"""
_BEFORE_VALUE_ON_SAME_LINE = r"[ \t]{0,40}+(?![\r\n]|[|>]-?\r?\n)"
# White space or punctuation that may be prose or a list, as in "the password for bob is …".
_WEAK_SEPARATOR = r"""
    (?:["'`*\]]{0,3}(?!-)[\s:=,|>(?\[-]{1,40}+|(?<=[^\x00-\x7f]))
    (?:(?:for|of)[ ][^\n]{1,40}?[ ](?=is))?(?:(?:is|was|to|as):?[ ])?
"""
# Everything from a stem to the start of its value.
_LABELLED = re.compile(
    rf"""
    (?:{_ANY_STEM}) {_REST_OF_LABEL}
    (?P<separator>
        (?P<assigns>
            {_VALUE_FIELD}
          | {_LABEL_CLOSERS} {_TYPE}? [ \t]{{0,40}}+ {_OPERATOR} \*{{0,2}}
          | (?P<tag>{_REST_OF_TAG})
        )
        {_BEFORE_VALUE_ON_SAME_LINE}
      | {_WEAK_SEPARATOR}
    )
    (?:\*\*|[bnru@](?=["']))?                                      # bold type, or a string's prefix
    (?P<quote>["'`“‘「]?)["']{{0,2}}
    (?P<scheme>(?:basic|bearer|token|bot|apikey|ssws)[ ]{{1,4}})?  # as in an Authorization header
    (?=[!-~]{{4}})                                                 # the start of the value
    """,
    re.VERBOSE,
)
# The rest of the name that a stem is in, and the word before that. It is matched backwards.
_NAME_BEFORE_REVERSED = re.compile(r"[A-Za-z0-9_.-]*(?: [A-Za-z]{1,12})?")
_LONGEST_NAME_BEFORE = 40
_WORD = re.compile("|".join(("[A-Z]?[a-z]+", "[A-Z]+(?![a-z])", *_CHINESE_STEMS)))

# Judging a label by its words, in lower case with a space before each.

# Labels that always name a secret.
_PASSWORD = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|pwd| pw"
    r"|(?:db|user|admin|smtp|mail|mysql|pg|redis|root|ftp|ssh|store|key|require) ?pass"
    r"|secret|(?:api|secret|access|private|master|encryption|signing|license|app) ?key"
    r"|(?:access|auth|api|refresh|bot) ?token"
    r"|密码|密碼|口令|密钥|秘钥|金鑰|私钥|令牌|授权码)\Z"
)
# Labels that often name something else, such as a dictionary's key.
_MAYBE_SECRET = re.compile(
    r"(?:pass(?:word|wd)|secret|token|(?: |api|app)key| pass| auth(?:orization|entication)?"
    r"| cred(?:ential)?| bearer| sig| cookie|凭证)s?(?: |\Z)"
)
# Labels such as "public key" or "token file", which overrule the two patterns above.
_NOT_SECRET = re.compile(
    r" (?:public|pub|cache|primary|foreign|sort|partition|idempotency|row|object|host|gpg|page"
    r"|next) (?:key|token)"
    r"| (?:ids?|hash|sha|digest|name|path|file|dir|ur[il]|type|fingerprint|commit)\Z"
    r"| authority data\Z"
)
_OPTION = re.compile(r"--.*|-(?:password|storepass|keypass)")
_PASSWORD_SETTER = re.compile(r"(?i)(?:set_?|with_?|old_)?password")
_ENDS_CALL = re.compile(r"""[^"'\n]{1,200}+["']\)""")

# Reading a value.

_MIN_LENGTH = 4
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
_BARE = re.compile(
    rf"""
    (?: [!#-%(-+\--:=?-\[\]-_a-~]  # printable ASCII, except quotes and & , ; < > \ and the space
      | [&,;] (?![\w ]{{1,30}}=) (?=[A-Za-z0-9])  # a separator, unless another `name=` follows
    ){{1,{_MAX_LENGTH}}}
    """,
    re.VERBOSE,
)
_REST_OF_KEY = re.compile(r"[A-Za-z0-9+/=_.~%-]*")  # of a key that is longer than _MAX_LENGTH
_ENDS_STATEMENT = re.compile(r"""[ \t]*(?:[\r\n#&"'`，。；]|;\w|--?[a-z]|\Z)""")
_NEXT_PARAMETER = re.compile(r";| \w{1,30}=")  # in a connection string

# Judging a value in its context.

_SHORTEST_SETTING = 6
_LONGER_THAN_A_WORD = 16
_FIRST_CJK = "\u2e80"
# The start of another assignment, as when `password=` is empty and `user=bob` follows.
_ASSIGNMENT = re.compile(r"[A-Za-z_.-]{3,30}[=:][^=]")
# A URL, a path or a file name. It says where a secret is, and is not secret itself.
_LOCATION = re.compile(
    r"[a-z]+://|[A-Za-z]:\\|(?:~|\.{0,2})/|[\w./-]+\.(?:pem|key|json|txt|ya?ml|env)\Z"
)
# Words that describe a secret, as in `password: required`.
_NOT_A_VALUE = re.compile(
    r"(?i:pass|pwd|secret|token|key|required|optional|missing|invalid|incorrect|empty|hidden|unset"
    r"|expired|enabled|disabled|unknown|bytes|boolean|number|object|varchar|bcrypt|argon)"
)
_WORD_BREAKS = re.compile("[ _-]")
_DOTTED = re.compile(r"[A-Za-z]\w*(?:\.\w+)+!?")
_JOINED_WORDS = re.compile(r"[A-Za-z]+(?:[._-][A-Za-z]+)+\d?!?")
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

# Tables, as in a CSV file, in Markdown or from a database's shell. A heading is a line of names
# with only the table's delimiter between them.

_COLUMN_END = re.compile(r'(?:passw(?:or)?d|secret|key|密码)"?(?:[,;\t][\w"]| *+\|| *+\r?\n)')
_SECRET_COLUMN = re.compile(
    r'(?:passw(?:or)?d|secret|(?:secret(?: access)?|api)[ _]?key|密码)"? *\Z'
)
_COLUMN_NAME = r' *+"?\w[\w ()-]*+"?'
_HEADING = re.compile(
    r"""(?:\d+[:\t] ?|.*[:=(] ?["'])?\ufeff?"""  # a line number, or the start of a string
    rf'"?(?P<names>\|?{_COLUMN_NAME}(?P<delimiter>[,;\t](?! )|\|){_COLUMN_NAME}'
    rf"(?:(?P=delimiter){_COLUMN_NAME})*+\|?)\r?"
)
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


def find_labelled(text: str) -> Iterator[Span]:
    """Yield the span of each value whose label or column heading marks it as a secret."""
    lower = text.replace("İ", "I").lower()  # İ alone would become two characters
    stems = _STEMS if text.isascii() else _STEMS + _CHINESE_STEMS
    stem_positions = find_all(stems, lower)
    read_until = 0
    for position in stem_positions:
        labelled = _LABELLED.match(lower, position) if position >= read_until else None
        if not labelled:
            continue
        span = _secret_after(text, labelled)
        if span:
            yield span
            _start, read_until = span
        else:
            read_until = labelled.start("separator")  # the value may itself be the next label
    yield from _find_in_tables(text, lower, stem_positions)


def _secret_after(text: str, labelled: re.Match[str]) -> Span | None:
    """Return the span of the value after a match of `_LABELLED`, or None if it is not a secret."""
    label = _full_label(text, labelled)
    required = _required_evidence(label, labelled)
    if required is None:
        return None
    name = label.split()[-1]
    start = labelled.end()
    value, is_literal = _read_value(text, labelled, name)
    end = start + len(value)

    # Rule out values that are never secret.
    if len(value) < _MIN_LENGTH or is_placeholder(value) or is_technical_term(value):
        return None
    if not is_literal and _ASSIGNMENT.match(value):
        return None
    if required is _Evidence.RANDOM and name.lower() == "key" and _UUID.fullmatch(value):
        return None

    # Try the kinds of evidence, from the strongest to the weakest.
    if is_generated(value):
        rest = _REST_OF_KEY.match(text, end)
        if rest and len(value) == _MAX_LENGTH:
            end = rest.end()
        return start, end
    if required is _Evidence.RANDOM or _LOCATION.match(value):
        return None
    if not is_literal and is_code(value) and not _is_dotted_password(value):
        return None
    if is_mixed(value):
        return start, end

    # The value is plain words. They count only after a label that always names a secret.
    repeats_label = _WORD_BREAKS.sub("", value.lower()) in _WORD_BREAKS.sub("", label.lower())
    if required is not _Evidence.LITERAL or repeats_label:
        return None
    is_secret = (
        _is_passphrase(value) if is_literal else _is_config_value(text, labelled, name, value)
    )
    return (start, end) if is_secret else None


def _full_label(text: str, labelled: re.Match[str]) -> str:
    """Return the whole name that the stem is part of, with the word before it, as in `API key`."""
    stem = labelled.start()
    before = _NAME_BEFORE_REVERSED.match(text[max(0, stem - _LONGEST_NAME_BEFORE) : stem][::-1])
    start = stem - before.end() if before else stem
    return text[start : labelled.start("separator")]


def _required_evidence(label: str, labelled: re.Match[str]) -> _Evidence | None:
    """Return the evidence that a value needs after this label, or None if it is never secret."""
    words = " " + " ".join(_WORD.findall(label)).lower()
    if _NOT_SECRET.search(words):
        return None
    name = label.split()[-1]
    is_secret_variable = name.isupper() and (name == "TOKEN" or name.endswith(("_TOKEN", "_PASS")))
    if not _PASSWORD.search(words) and not is_secret_variable and name != "--pass":
        if not _MAYBE_SECRET.search(words):
            return None
        return _Evidence.MIXED if labelled["scheme"] and labelled["assigns"] else _Evidence.RANDOM

    separator = labelled["separator"]
    if labelled["assigns"] or _OPTION.fullmatch(name):
        return _Evidence.LITERAL
    if "\n" in separator or not re.search("pass|密码|口令", words):
        return _Evidence.RANDOM
    # As in SQL's `PASSWORD 'swordfish'`. A quote before punctuation closes a string instead.
    value_start = labelled.end()
    opens_string = labelled["quote"] in ("'", '"') and labelled.string[value_start].isalnum()
    if opens_string and separator.isspace():
        return _Evidence.LITERAL
    # As in `setPassword("swordfish")`.
    is_setter = separator == "(" and _PASSWORD_SETTER.fullmatch(name.rpartition(".")[2])
    if opens_string and is_setter and _ENDS_CALL.match(labelled.string, value_start):
        return _Evidence.LITERAL
    return _Evidence.MIXED


def _read_value(text: str, labelled: re.Match[str], name: str) -> tuple[str, bool]:
    """Return the value after a label, and whether it is certainly a literal rather than code.

    It is a literal if it is in quotes, in an XML element or in a shell assignment. `name` is the
    last word of the label.
    """
    start = labelled.end()
    quoted = _QUOTED[labelled["quote"]].match(text, start) if labelled["quote"] else None
    if quoted:
        return quoted[0], True
    in_tag = _IN_TAG.match(text, start) if labelled["tag"] else None
    if in_tag and (in_tag["name"] is None or in_tag["name"].endswith(name)):
        return in_tag[0], True
    bare = _BARE.match(text, start)
    if not bare:
        return "", False

    value = bare[0] if len(bare[0]) == _MAX_LENGTH else _strip_punctuation(bare[0])
    if ":" in labelled["separator"]:  # `${NAME:-value}`, `{Name: value}`
        value = value.partition("}")[0]
    # After a shell's `NAME=` or `--name=`, text needs no quotes.
    in_shell = labelled["separator"] == "=" and (name.isupper() or name.startswith("-"))
    if in_shell and is_code(value):  # `API_KEY=settings.API_KEY` may be an argument in a call
        return value, "." in value and "(" not in value and not _NOT_A_VALUE.search(value)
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
    if not _DOTTED.fullmatch(value) or _NOT_A_VALUE.search(value):
        return False
    if is_technical_term(value.rpartition(".")[2]):
        return False
    has_number = re.search(r"\d{3}", value)
    return bool(has_number) or not _PROGRAM_WORD.search(value)


def _is_passphrase(value: str) -> bool:
    """Return whether quoted words are a passphrase, and not a caption like "Enter a password"."""
    if " " not in value:
        return max(value) < _FIRST_CJK  # a caption in Chinese has no spaces
    is_words = value.islower() and value == value.strip() and not _NOT_A_VALUE.search(value)
    return is_words or is_mixed(value.replace(" ", "", 1))


def _is_config_value(text: str, labelled: re.Match[str], name: str, value: str) -> bool:
    """Return whether unquoted words are a value in a config file, and not a variable in code."""
    if len(value) < _SHORTEST_SETTING:
        return False
    if value.isalpha() and value.islower() and len(value) >= _LONGER_THAN_A_WORD:
        return True
    end = labelled.end() + len(value)
    separator = labelled["separator"]
    in_connection_string = separator == "=" and _NEXT_PARAMETER.match(text, end)
    if not _ENDS_STATEMENT.match(text, end) and not in_connection_string:
        return False
    may_be_variable = " =" in separator and not is_preceded_by(
        _INI_SECTION, text, labelled.start(), reach=600
    )

    if _JOINED_WORDS.fullmatch(value):
        if _NOT_A_VALUE.search(value) or _PROGRAM_WORD.search(value):
            return False
        return "-" in value or not may_be_variable
    if not value.isalpha():
        return False
    if name.isupper() and value.islower():  # `ROOT_PASSWORD: secretsauce` names no variable
        if _NOT_A_VALUE.fullmatch(value):
            return False
    elif _NOT_A_VALUE.search(value):
        return False
    return len(value) >= _LONGER_THAN_A_WORD or (value.islower() and not may_be_variable)


def _find_in_tables(text: str, lower: str, stem_positions: list[int]) -> Iterator[Span]:
    """Yield the span of each cell in a column with a heading such as `Password`.

    `lower` is the text in lower case, and `stem_positions` are the places where a heading may be.
    """
    read_until = 0
    for position in stem_positions:
        if position < read_until or not _COLUMN_END.match(lower, position):
            continue
        reach = max(0, position - _LONGEST_HEADING)
        start = max(reach, lower.rfind("\n", reach, position) + 1)
        end = lower.find("\n", position, position + _LONGEST_HEADING)
        heading = _HEADING.fullmatch(lower, start, end) if end >= 0 else None
        if not heading:
            continue
        delimiter = heading["delimiter"]
        names = heading["names"].split(delimiter)
        columns = [index for index, name in enumerate(names) if _SECRET_COLUMN.search(name)]
        if not columns:
            continue

        # The table goes on for as long as lines have as many cells as the heading.
        read_until = end
        while read_until < len(text):
            start = read_until + 1
            end = text.find("\n", start)
            if end < 0:
                end = len(text)
            if _RULE.fullmatch(text, start, end):
                read_until = end
                continue
            cells = list(_CELLS[delimiter].finditer(text, start, end))
            if len(cells) != len(names):
                break
            for column in columns:
                cell = cells[column]
                group = "bare" if cell["quoted"] is None else "quoted"
                if _is_secret_cell(cell[group], delimiter):
                    yield cell.span(group)
            read_until = end


def _is_secret_cell(value: str, delimiter: str) -> bool:
    """Return whether a cell under a secret's heading holds one."""
    if len(value) < _MIN_LENGTH or is_placeholder(value):
        return False
    # A table with bars may be a manual's, whose cells say "required" or name a variable.
    return delimiter != "|" or is_mixed(value.strip("`"))
