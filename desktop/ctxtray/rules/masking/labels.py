"""Reads a label such as `db_password =`, and judges how surely a secret follows it.

A label is found by its *stem*, here `pass`. Almost anything after `password =` is a secret, but
`key` has so many meanings that only a random value counts.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from ctxtray.rules.masking.spans import find_all

# Finding a label and its separator, in lower-case text.

_CHINESE_STEMS = ("密码", "密碼", "口令", "密钥", "秘钥", "金鑰", "私钥", "令牌", "凭证", "授权码")
CHINESE_PASSWORD = "密码|密碼|口令"
"""A pattern for those of the Chinese stems that mean "password"."""
_STEMS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "bearer", "sig", "cookie")
_ANY_STEM = "|".join(_STEMS + _CHINESE_STEMS)
# What follows the stem in the same name: "word_2" in `password_2`, or "-data" in `key-data`.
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
# Spaces, unless the line ends there or a YAML block (`|` or `>`) begins.
_BEFORE_VALUE_ON_SAME_LINE = r"[ \t]{0,40}+(?![\r\n]|[|>]-?\r?\n)"
# White space or punctuation that may be prose or a list, as in "the password for bob is …".
_WEAK_SEPARATOR = r"""
    (?:["'`*\]]{0,3}(?!-)[\s:=,|>(?\[-]{1,40}+|(?<=[^\x00-\x7f]))
    (?:(?:for|of)[ ][^\n]{1,40}?[ ](?=is))?(?:(?:is|was|to|as):?[ ])?
"""
# Everything from a stem to the start of its value.
LABEL = re.compile(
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
# The start of the name that a stem is in, and the word before that: "my db_" in `my db_password`.
# It is matched against the reversed text, since a pattern cannot search leftwards.
_NAME_BEFORE_REVERSED = re.compile(r"[A-Za-z0-9_.-]*(?: [A-Za-z]{1,12})?")
_LONGEST_NAME_BEFORE = 40
# The words of "dbAPIKey" are db, API and Key.
_WORD = re.compile("|".join(("[A-Z]?[a-z]+", "[A-Z]+(?![a-z])", *_CHINESE_STEMS)))

# Judging a label by its words, in lower case with a space before each: " db api key".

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
_COMMAND_OPTION = re.compile(r"--.*|-(?:password|storepass|keypass)")
_PASSWORD_SETTER = re.compile(r"(?i)(?:set_?|with_?|old_)?password")
_ENDS_CALL = re.compile(r"""[^"'\n]{1,200}+["']\)""")  # the `swordfish")` of such a call


class Evidence(Enum):
    """How much a value must look like a secret before it is masked, from least to most."""

    LITERAL = auto()
    """Anything but code or a placeholder."""
    MIXED = auto()
    """A value that mixes letters with digits or symbols, such as `hunter2`."""
    RANDOM = auto()
    """A long, generated value."""


class Label(NamedTuple):
    """A label that may name a secret."""

    phrase: str  # "API key" in `API key: …`
    name: str  # the phrase after its last space, such as "key" or "db_password"
    required: Evidence
    match: re.Match[str]  # of LABEL; it ends where the value starts


def find_stems(lower: str) -> list[int]:
    """Return the position of each stem in a lower-case text."""
    return find_all(_STEMS if lower.isascii() else _STEMS + _CHINESE_STEMS, lower)


def read_label(text: str, match: re.Match[str]) -> Label | None:
    """Extend a match of `LABEL` to the whole label. Return None if that never names a secret."""
    stem = match.start()
    before = _NAME_BEFORE_REVERSED.match(text[max(0, stem - _LONGEST_NAME_BEFORE) : stem][::-1])
    start = stem - before.end() if before else stem
    phrase = text[start : match.start("separator")]
    words = " " + " ".join(_WORD.findall(phrase)).lower()
    if _NOT_SECRET.search(words):
        return None
    name = phrase.split()[-1]
    is_secret_variable = name.isupper() and (name == "TOKEN" or name.endswith(("_TOKEN", "_PASS")))
    if _PASSWORD.search(words) or is_secret_variable or name == "--pass":
        return Label(phrase, name, _evidence_after_password(name, words, match), match)
    if _MAYBE_SECRET.search(words):
        is_header = match["scheme"] and match["assigns"]  # `Authorization: Basic …`
        return Label(phrase, name, Evidence.MIXED if is_header else Evidence.RANDOM, match)
    return None


def _evidence_after_password(name: str, words: str, match: re.Match[str]) -> Evidence:
    """Return what a value needs after a label that always names a secret."""
    separator = match["separator"]
    if match["assigns"] or _COMMAND_OPTION.fullmatch(name):
        return Evidence.LITERAL
    # Nothing is assigned, so this may be prose. Only a word for "password" is trusted there.
    if "\n" in separator or not re.search(f"pass|{CHINESE_PASSWORD}", words):
        return Evidence.RANDOM
    # A quote before punctuation closes a string instead.
    opens_string = match["quote"] in ("'", '"') and match.string[match.end()].isalnum()
    if opens_string and separator.isspace():  # SQL's `PASSWORD 'swordfish'`
        return Evidence.LITERAL
    is_setter = separator == "(" and _PASSWORD_SETTER.fullmatch(name.rpartition(".")[2])
    if opens_string and is_setter and _ENDS_CALL.match(match.string, match.end()):
        return Evidence.LITERAL  # `setPassword("swordfish")`
    return Evidence.MIXED
