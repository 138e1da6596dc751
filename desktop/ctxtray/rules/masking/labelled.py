"""Finding secrets by the label before them, as in `password = "…"`, `--token …` or `密码：…`.

The label and what joins it to the value decide how much the value itself must look like a secret. Anything may be a
password, but `key` labels so many things that only a random value counts.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from ctxtray.rules.masking.plain import Span, lowered
from ctxtray.rules.masking.randomness import looks_random


class _Needs(Enum):
    """What a value must be, to be taken for a secret."""

    LITERAL = auto()
    """Anything but code or a placeholder."""
    NO_WORD = auto()
    """A literal that mixes letters with digits or symbols."""
    RANDOM = auto()


_CHINESE_LABELS = "密码|密碼|口令|密钥|秘钥|金鑰|私钥|令牌|凭证|授权码"
_STEMS = rf"pass|pw|secret|token|key|auth|cred|bearer|sig|cookie|{_CHINESE_LABELS}"
_CLOSERS = r"""(?:["'`*\]]|[ ]?[(（][^()（）\n]{1,20}[)）](?=[*:：]))"""
_TYPE = r"(?:\??:[ ]?[a-z&][\w\[\]|&'. ]{1,30}?[ ]?(?==)|[ ]string(?=[ ]=)|\[\d{0,4}\])"
_ASSIGNS = r"(?:=>|[:?.|]{0,3}=(?!=)|:-|:(?!:)|[是为]?：|[是为]:?|(?:[=!]==?|is)(?=[ ]?[\"']))"
_NAMED_VALUE = r"""["']?,?\s{1,40}["']?value["']?[ ]?[:=]"""
_SCHEME = r"(?:basic|bearer|token|bot|apikey|ssws)[ ]{1,4}"
# Matched against lower case. A `firm` joint assigns; a `loose` one may be mere prose or a list.
_LABELLED = re.compile(
    rf"(?:{_STEMS})[a-z0-9_]{{0,24}}+(?P<joint>"
    rf"(?P<firm>{_NAMED_VALUE}|{_CLOSERS}{{0,4}}{_TYPE}?[ \t]{{0,40}}+{_ASSIGNS}\*{{0,2}}|>(?=[^<\n]{{1,200}}</))"
    r"""[ \t]{0,40}+(?![\r\n]|[|>]-?\r?\n)"""
    r"""|(?:["'`*\]]{0,3}(?!-)[\s:=,|>(?\[-]{1,40}+|(?<=[^\x00-\x7f]))"""
    r"(?:(?:for|of)[ ][^\n]{1,40}?[ ](?=is))?(?:(?:is|was|to|as):?[ ])?)"
    rf"""(?:\*\*|[bru@](?=["']))?(?P<quote>["'`“‘「]?)["']{{0,2}}(?P<scheme>{_SCHEME})?(?=[!-~]{{4}})"""
)
_NAME_BEFORE = re.compile(r"(?:[A-Za-z]{1,12} )?[A-Za-z0-9_.-]{0,40}\Z")
_WORD = re.compile(rf"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|{_CHINESE_LABELS}")

# These are matched against the label's words, in lower case with a space before each.
_PASSWORD = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|pwd| pw|(?:db|user|admin|smtp|mail|mysql|pg|redis|root|ftp|ssh) ?pass"
    r"|密码|密碼|口令|secret|(?:api|secret|access|private|master|encryption|signing|license|app) ?key"
    r"|(?:access|auth|api|refresh|bot) ?token|密钥|秘钥|金鑰|私钥|令牌|授权码)\Z"
)
_MAYBE_SECRET = re.compile(
    r"(?:pass(?:word|wd)|secret|token|(?: |api|app)key| pass| auth(?:orization|entication)?| cred(?:ential)?| bearer"
    r"| sig| cookie|凭证)s?(?: |\Z)"
)
_NO_SECRET = re.compile(
    r" (?:public|pub|cache|primary|foreign|sort|partition|idempotency|row|object|host|gpg|page|next) (?:key|token)"
    r"| (?:ids?|hash|sha|digest|name|path|file|dir|ur[il]|type|fingerprint|commit)\Z"
)

_LONGEST = 200
_QUOTED = {
    opener: re.compile(rf"(?:[^{closer}\r\n]|{closer}(?=[A-Za-z0-9])){{1,{_LONGEST}}}(?={closer})")
    for opener, closer in zip("\"'`“‘「", "\"'`”’」", strict=True)
}
_BARE = re.compile(
    rf"(?:[!#-%(-+\--:=?-\[\]-_a-~]|[&,;](?![\w ]{{1,30}}=)(?=[A-Za-z0-9])){{1,{_LONGEST}}}"
)
_REST = re.compile(r"[A-Za-z0-9+/=_.~%-]*")
_ENDS_STATEMENT = re.compile(r"""[ \t]*(?:[\r\n#&"'`，。；]|;\w|--?[a-z]|\Z)""")

_PLACEHOLDER = re.compile(
    r"\$\(|.*\$\{|\$[A-Za-z_:]+\d?\Z|\{\{|[#%]?\{[\w.!\[\]]*\}|<.*>\Z|\[\w+\]"
    r"|%\(?\w+[%)]|%[sv]\Z|[xX*•.…_-]+\Z|.*(?:\.\.\.|…|\*{3})|[A-Z]+(?:_[A-Z]+)+\Z"
    r"|(?i:(?:\w+[_-])?your|(?:example|dummy|fake|mock|test|placeholder|redacted)(?:[ _-][a-z _-]+)?\Z"
    r"|(?:none|null|nil|undefined|true|false|string)\Z)"
)
_CODE = re.compile(
    r"[*&!$(\[{]*(?:[A-Za-z_]+\d{0,2}(?:(?:\??\.|::|->)\w+)*[(\[{]|[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?\Z)"
    r"|[*&!$(\[{]+[A-Za-z_]*\Z|--?[a-z]|\d{1,5}\Z"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_.-]{3,30}[=:][^=]")
_LOCATION = re.compile(
    r"[a-z]+://|[A-Za-z]:\\|(?:~|\.{0,2})/|[\w./-]+\.(?:pem|key|json|txt|ya?ml|env)\Z"
)
_NOT_A_VALUE = re.compile(
    r"(?i:pass|pwd|secret|token|key|required|optional|missing|invalid|incorrect|empty|hidden|unset|expired|enabled"
    r"|disabled|unknown|bytes|boolean|number|object|varchar|bcrypt|argon)"
)
_GENERATED = re.compile(
    r"(?![a-z]+://|[\w./-]*/[\w-]+\.[a-z]{1,4}\Z)[A-Za-z0-9_+/=.~%:|!@#$^&*?-]{16,}"
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_placeholder(value: str) -> bool:
    """True of what only stands for a secret, such as `${TOKEN}`, `<password>` or `your-key-here`."""
    return bool(_PLACEHOLDER.match(value))


def find_labelled(text: str) -> Iterator[Span]:
    lower, position = lowered(text), 0
    while found := _LABELLED.search(lower, position):
        position = found.start("joint")  # what is no secret may be the next label
        if span := _secret_after(text, found):
            yield span
            position = span[1]


def _secret_after(text: str, found: re.Match[str]) -> Span | None:
    start, quote = found.end(), found["quote"]
    quoted = _QUOTED[quote].match(text, start) if quote else None
    if not (matched := quoted or _BARE.match(text, start)):
        return None
    value = matched[0] if quoted else _trimmed(matched[0])
    if not quoted and ":" in found["joint"]:  # `${NAME:-value}`, `{Name: value}`
        value = value.partition("}")[0]
    if len(value) < 4 or is_placeholder(value):
        return None
    label = _label(text, found)
    is_literal = bool(quoted) or _is_shell_value(label, found, value)
    if not is_literal and _ASSIGNMENT.match(value):
        return None
    needs, end = _needs(label, found), start + len(value)
    if needs is None or (
        _UUID.fullmatch(value) and label.split()[-1].lower() == "key" and needs is _Needs.RANDOM
    ):
        return None
    if _is_generated(value):
        rest = _REST.match(text, end) if len(matched[0]) == _LONGEST else None
        return start, rest.end() if rest else end
    if needs is _Needs.RANDOM or _LOCATION.match(value) or (not is_literal and _is_code(value)):
        return None
    if _is_mixed(value):
        return start, end
    if needs is not _Needs.LITERAL or _letters(value) in _letters(label):
        return None
    is_secret = _is_phrase(value) if is_literal else _is_setting(text, found, label, value)
    return (start, end) if is_secret else None


def _letters(text: str) -> str:
    return re.sub("[ _-]", "", text.lower())


def _label(text: str, found: re.Match[str]) -> str:
    """The whole name that the stem is part of, with the word before it, as in `API key`."""
    before = _NAME_BEFORE.search(text, max(0, found.start() - 40), found.start())
    return text[before.start() if before else found.start() : found.start("joint")]


def _needs(label: str, found: re.Match[str]) -> _Needs | None:
    words = "".join(f" {word.lower()}" for word in _WORD.findall(label))
    name = label.split()[-1]
    if _NO_SECRET.search(words):
        return None
    if _PASSWORD.search(words) or (
        name.isupper() and f"_{name}".endswith(("_TOKEN", "_PASS")) and name != "PASS"
    ):
        if found["firm"] or name.startswith("--"):
            return _Needs.LITERAL
        said = re.search("pass|密码|口令", words)
        return _Needs.NO_WORD if said and "\n" not in found["joint"] else _Needs.RANDOM
    if not _MAYBE_SECRET.search(words):
        return None
    return _Needs.NO_WORD if found["scheme"] and found["firm"] else _Needs.RANDOM


def _trimmed(value: str) -> str:
    """Without the punctuation of the sentence, or the bracket of the call, that it stands in."""
    value = value.rstrip(".:*|?")
    while value.endswith(tuple(")]}")) and sum(map(value.count, ")]}")) > sum(
        map(value.count, "([{")
    ):
        value = value[:-1]
    return value


def _is_generated(value: str) -> bool:
    if not _GENERATED.fullmatch(value) or _is_code(value):
        return False
    return looks_random(value) or (value.isalnum() and len(re.findall(r"\d+", value)) >= 3)


def _is_code(value: str) -> bool:
    code = _CODE.match(value)
    return code is not None and not looks_random(code[0]) and not re.search(r"\)[A-Za-z0-9]", value)


def _is_mixed(value: str) -> bool:
    """True of `hunter2` and `dXNlcjpwYXNz`, false of words and of names such as `new_password2`."""
    if (
        " " in value
        or len(value) < 6
        or not value.isascii()
        or re.fullmatch(r"[a-z]+(?:_[a-z]+)+_?\d?", value)
    ):
        return False
    return bool(re.search(r"[0-9]|[!@#$%^&*+=].", value)) or (
        value.isalpha() and looks_random(value)
    )


def _is_phrase(value: str) -> bool:
    """Words in quotes are a passphrase, unless they are a caption such as "Enter your password"."""
    if " " in value:
        is_words = value.islower() and value == value.strip() and not _NOT_A_VALUE.search(value)
        return is_words or _is_mixed(value.replace(" ", "", 1))
    return max(value) < "\u2e80"


def _is_shell_value(label: str, found: re.Match[str], value: str) -> bool:
    """After `NAME=` or `--name=`, text needs no quotes."""
    name = label.split()[-1]
    is_shell = found["joint"] == "=" and (name.isupper() or name.startswith("-"))
    return is_shell and not (
        _is_code(value) and ("." not in value or _NOT_A_VALUE.search(value) or "(" in value)
    )


def _is_setting(text: str, found: re.Match[str], label: str, value: str) -> bool:
    """A word with no quotes is a literal in a settings file, and a variable's name in a program."""
    if not value.isalpha() or len(value) < 6:
        return False
    if value.islower() and len(value) >= 16:
        return True
    end, joint = found.end() + len(value), found["joint"]
    if not _ENDS_STATEMENT.match(text, end) and not (joint == "=" and text.startswith(";", end)):
        return False
    if (
        _NOT_A_VALUE.fullmatch
        if label.split()[-1].isupper() and value.islower()
        else _NOT_A_VALUE.search
    )(value):
        return False
    return len(value) >= 16 or (value.islower() and " =" not in joint)
