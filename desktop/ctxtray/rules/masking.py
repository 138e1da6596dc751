"""Masking personal data and secrets in text that we derive from a session.

Every repeat is bounded or consumes what it scans, so the time is linear in the text.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

# Patterns see full-width letters and digits, and typographic spaces and hyphens, as ASCII. Lengths stay the same.
_PLAIN = str.maketrans("\u00a0\u202f\u3000\u2010\u2011", "   --") | {
    code + 0xFEE0: code for code in range(128) if chr(code).isalnum() or chr(code) in "@+-."
}

# ASCII boundaries, because Chinese text has no spaces and `\b` sees no edge between 电话 and a digit.
# Tool arguments are JSON, where a line starts after a literal `\n`.
_ESCAPE = r"(?<=\\[nrt])"
_OPEN = rf"(?:(?<![A-Za-z0-9_])|{_ESCAPE})"
_CLOSE = r"(?![A-Za-z0-9_])"
_TOKEN_OPEN = rf"(?:(?<![A-Za-z0-9_\\-])|{_ESCAPE})"
# A number inside a path, hash, version or decimal is part of that.
_NUMBER_OPEN = rf"(?=[\d+(（])(?:(?<![A-Za-z0-9_/\\])(?<![A-Za-z0-9][.-])|{_ESCAPE}|(?<=[Tt]el\.)|(?<=[Nn]o\.))"
_NUMBER_CLOSE = r"(?![A-Za-z0-9_]|[.\-/][A-Za-z0-9]|\\[A-Za-mo-qsu-z0-9])"

_LATIN = "A-Za-z0-9À-ÖØ-öø-ɏ"
_HAN = r"\u4e00-\u9fff"
_SECRET_NAME = (
    r"(?i:api[_ -]?key|secret(?:[_-]?(?:access[_-]?)?key)?|(?:access|auth|api|[_-])token|passw(?:or)?d|密钥|密码|令牌)"
    r"""(?:\\?["'])?[ \t]{0,20}(?:[是为][:：]?|[:=：]|is )[ \t]{0,20}"""
)
_SECRET_CHARACTER = r"[!#-&*+\--:=?-Z^_a-z~]"
_BIRTH_DATE = r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_PHONE_NAME = r"""(?i:phone|mobile|\btel|\bfax|电话|手机号?|传真)[ .:：="'是为]{1,5}"""
_MOBILE = r"1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]\d{4})"
_PEM = "-----{} [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----"
_PEM_BODY = r"[A-Za-z0-9+/=\s\\:,]*+"  # not a possessive group, which Python 3.11.4 and earlier get wrong

# Where a pattern has groups, only they are masked.
_PATTERNS = {
    "key": (
        rf"{_PEM.format('BEGIN')}{_PEM_BODY}(?:-(?!-){_PEM_BODY})*(?:{_PEM.format('END')})?",
        rf"(?=[spr]k){_TOKEN_OPEN}(?<!/)(?:sk|pk|rk)[-_](?=[A-Za-z_-]{{0,200}}\d)[A-Za-z0-9_-]{{16,}}",
        rf"(?=[gxhnpA]){_TOKEN_OPEN}(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_|pypi-|AIza)"
        r"(?=[a-z_-]{0,200}[A-Z\d])[A-Za-z0-9_-]{20,}",
        rf"(?=[AL]){_OPEN}(?:AKIA|ASIA|LTAI|AKID)[A-Za-z0-9]{{12,}}",
        rf"(?=eyJ){_TOKEN_OPEN}eyJ[A-Za-z0-9_-]{{8,}}+\.[A-Za-z0-9_-]{{8,}}+\.[A-Za-z0-9_-]{{8,}}",
        r"(?:[Bb]earer|: Basic) {1,4}(?=[a-z._-]{0,200}[A-Z\d])([A-Za-z0-9._~+/=-]{16,})",
        rf"""{_SECRET_NAME}(?:\\?["'](?![/~.$])({_SECRET_CHARACTER}{{8,}})"""
        # With no quotes it may be code: a call, an attribute or a name with no digit is left alone.
        r"|(?![/~.$]|[a-z_]{1,40}\.[a-z_]|[\w.]{1,80}+[(\[])"
        rf"(?={_SECRET_CHARACTER}{{0,80}}\d)({_SECRET_CHARACTER}{{8,}}))",
        r"://[^\s/:@]{0,100}+:([^\s/@]{1,200}+)@",
    ),
    "email": (
        rf"(?<![{_LATIN}._%+-])(?!git@)[{_LATIN}._%+-]{{1,64}}+(?:'[{_LATIN}.]{{1,64}}+)?@(?!\dx\.|\d+\.\d)"
        rf"(?:[A-Za-z0-9-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}{_CLOSE}",
    ),
    "id": (rf"{_NUMBER_OPEN}[1-9]\d{{5}} ?{_BIRTH_DATE} ?\d{{3}}[\dXx]{_NUMBER_CLOSE}",),
    "phone": (
        rf"{_NUMBER_OPEN}(?:(?:\+|00)?86[ -]?)?{_MOBILE}{_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}({_MOBILE})/({_MOBILE}){_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}\+[1-9](?:[ -]?\(?\d\)?){{8,14}}{_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}(?:\+?1[ .-])?(?:\(\d{{3}}\) ?\d{{3}}[ .-]|\d{{3}}-\d{{3}}-|\d{{3}}\.\d{{3}}\.)"
        rf"\d{{4}}{_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}(?:0\d{{2,3}}[ -]|[(（]0\d{{2,3}}[)）] ?)\d{{3,4}}[ -]?\d{{4}}{_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}07\d{{3}} \d{{6}}{_NUMBER_CLOSE}",
        # Bare digits are a phone number only where the text says so.
        rf"{_PHONE_NAME}(\d(?:[ -]?\d){{6,13}}){_NUMBER_CLOSE}",
    ),
}

# A company is found by its suffix, and its name is then sought just before that.
_COMPANIES = (
    (
        r"(?:Co\.,? ?Ltd\.?|(?:Inc|Ltd|Corp|INC|LTD|CORP)\.?|Corporation|Incorporated|(?<![Rr]ate )Limited"
        rf"|LLC|LLP|GmbH|PLC|Co\.){_CLOSE}",
        rf"(?<![{_LATIN}_])(?:\d?[A-ZÀ-Þ][{_LATIN}'’-]{{0,30}}+,? (?:& )?){{1,4}}\Z",
        150,
    ),
    (
        "(?:有限责任|有限|股份|集团|科技|控股)公司|集团|事务所",
        rf"(?:对外|(?![的了是在给把被让向从对跟请我你他她们这那及或])[{_HAN}A-Za-z0-9（）()]){{2,}}+\Z",
        20,
    ),
)

_SEPARATORS = r"[\s_-]"

_Span = tuple[int, int, str]


class Masker:
    """Call it on text. `counts` tells how many of each kind it has masked, which is all that may be logged."""

    def __init__(self, private_terms: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._terms = [_words(term.translate(_PLAIN)) for term in private_terms if term.strip()]

    def __call__(self, text: str) -> str:
        """Every pattern sees the original text, so that masking one thing never uncovers part of another."""
        plain = text if text.isascii() else text.translate(_PLAIN)
        spans = [*_by_pattern(plain), *_companies(plain), *self._private(plain)]
        pieces, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                pieces += [text[done:start], f"[{kind}]"]
                self.counts[kind] += 1
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _private(self, text: str) -> Iterator[_Span]:
        folded = _fold(text) if self._terms else ""
        for words in self._terms:
            if all(_fold(word) in folded for word in words):  # far quicker than the pattern, and most terms are absent
                yield from ((*found.span(), "private") for found in _term_pattern(words).finditer(text))


def _by_pattern(text: str) -> Iterator[_Span]:
    for kind, rule in _rules():
        for found in rule.finditer(text):
            groups = range(1, rule.groups + 1) or [0]
            yield from ((*found.span(group), kind) for group in groups if found[group])


@cache
def _rules() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, re.compile(pattern)) for kind, patterns in _PATTERNS.items() for pattern in patterns]


def _companies(text: str) -> Iterator[_Span]:
    for suffix, name, reach in _COMPANIES:
        before, done = re.compile(name), 0
        for found in re.finditer(suffix, text):
            if named := before.search(text, max(done, found.start() - reach), found.start()):
                yield named.start(), found.end(), "company"
            done = found.start()


def _words(term: str) -> list[str]:
    return [word for word in re.split(_SEPARATORS, term) if word] or term.split()


def _term_pattern(words: list[str]) -> re.Pattern[str]:
    pattern = f"{_SEPARATORS}*+".join(map(re.escape, words))
    if re.fullmatch("[A-Za-z]{1,3}", "".join(words)):  # so short a name is inside many other words
        pattern = f"(?<![A-Za-z]){pattern}(?![A-Za-z])"
    return re.compile(pattern, re.IGNORECASE)


def _fold(text: str) -> str:
    return text.replace("İ", "I").upper()
