"""Masking personal data and secrets in text that we derive from a session."""

import re
from collections import Counter
from collections.abc import Iterable

# ASCII boundaries, because Chinese text has no spaces and `\b` sees no edge between 电话 and a digit.
_OPEN = r"(?<![A-Za-z0-9_])"
_CLOSE = r"(?![A-Za-z0-9_])"
# A number inside a path, hash, version or decimal is part of that.
_NUMBER_OPEN = r"(?<![A-Za-z0-9_/\\])(?<![A-Za-z0-9][.-])"
_NUMBER_CLOSE = r"(?![A-Za-z0-9_]|[.\-/\\][A-Za-z0-9])"

_HAN = r"\u4e00-\u9fff"
_NOT_IN_A_NAME = "的了是在给把被让向从对跟请我你他她们这那及或"
_SECRET_NAME = (
    r"(?i:api[_ -]?key|secret(?:[_-]?(?:access[_-]?)?key)?|(?:access|auth|api)[_-]?token|passw(?:or)?d|密钥|密码|令牌)"
)
_MOBILE = r"1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]\d{4})"

# Where a pattern has a group, only the group is masked.
_PATTERNS = {
    "key": (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
        r"(?<![A-Za-z0-9_/\\-])(?:sk|pk|rk)[-_](?=[A-Za-z_-]{0,200}\d)[A-Za-z0-9_-]{16,}",
        rf"{_OPEN}(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_|pypi-|AIza)"
        rf"(?=[a-z_-]{{0,200}}[A-Z\d])[A-Za-z0-9_-]{{20,}}",
        rf"{_OPEN}(?:AKIA|ASIA|LTAI|AKID)[A-Za-z0-9]{{12,}}",
        rf"{_OPEN}eyJ[A-Za-z0-9_-]{{8,2000}}\.[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_-]{{8,}}",
        r"Bearer +([A-Za-z0-9._~+/=-]{16,})",
        rf"""{_SECRET_NAME}(?:\\?["'])? ?[:=：是为] ?(?:\\?["'])?"""
        rf"""(?![/~.$])((?=[!-~]{{0,200}}\d)[!#-&*+\--:=?-Z^_a-z~]{{8,}})""",
        r"://[^\s/:@]{1,100}:([^\s/@]{1,200})@",
    ),
    "email": (
        r"(?<![A-Za-z0-9._%+-])(?!git@)[A-Za-z0-9._%+-]{1,64}@(?!\dx\.)(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}"
        + _CLOSE,
    ),
    "id": (
        rf"{_NUMBER_OPEN}[1-9]\d{{5}}(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])\d{{3}}[\dXx]{_NUMBER_CLOSE}",
    ),
    "phone": (
        rf"{_NUMBER_OPEN}(?:(?:\+|00)?86[ -]?)?{_MOBILE}{_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}\+[1-9](?:[ -]?\(?\d\)?){{8,14}}{_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}(?:\+?1[ .-])?(?:\(\d{{3}}\) ?\d{{3}}[ .-]|\d{{3}}-\d{{3}}-|\d{{3}}\.\d{{3}}\.)"
        rf"\d{{4}}{_NUMBER_CLOSE}",
        rf"{_NUMBER_OPEN}(?:0\d{{2,3}}[ -]|[(（]0\d{{2,3}}[)）] ?)\d{{3,4}}[ -]?\d{{4}}{_NUMBER_CLOSE}",
    ),
    "company": (
        rf"{_OPEN}(?:[A-Z][A-Za-z0-9'’-]{{0,30}},? (?:& )?){{1,4}}"
        rf"(?:Co\.,? ?Ltd\.?|(?:Inc|Ltd|Corp|INC|LTD)\.?|Corporation|Incorporated|Limited|LLC|LLP|GmbH|PLC|Co\.){_CLOSE}",
        rf"(?:(?![{_NOT_IN_A_NAME}])[{_HAN}A-Za-z0-9（）]){{2,20}}"
        "(?:有限责任公司|有限公司|股份公司|集团公司|集团|事务所)",
    ),
}
_RULES = [(kind, re.compile(pattern)) for kind, patterns in _PATTERNS.items() for pattern in patterns]


class Masker:
    """Call it on text. `counts` tells how many of each kind it has masked, which is all that may be logged."""

    def __init__(self, private_terms: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        spellings = [r"\s+".join(map(re.escape, term.split())) for term in sorted(private_terms, key=len, reverse=True)]
        self._private = re.compile("|".join(spellings), re.IGNORECASE) if spellings else None

    def __call__(self, text: str) -> str:
        """Every pattern sees the original text, so that masking one thing never uncovers part of another."""
        rules = [*_RULES, ("private", self._private)] if self._private else _RULES
        spans = [(*found.span(found.lastindex or 0), kind) for kind, rule in rules for found in rule.finditer(text)]
        pieces, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                pieces += [text[done:start], f"[{kind}]"]
                self.counts[kind] += 1
            done = max(done, end)
        return "".join([*pieces, text[done:]])
