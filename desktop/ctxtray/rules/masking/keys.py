"""Finding secrets that show what they are by their own shape."""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.labelled import is_placeholder
from ctxtray.rules.masking.plain import Span
from ctxtray.rules.masking.randomness import looks_random

# What issuers put before their keys. The source is gitleaks' config/gitleaks.toml.
_PREFIXES = (
    r"[spr]k[-_]|gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt|ft|cbt|ffct|imt|agent|oas|soat)-|GR1348941|glsa_"
    r"|xox[a-z][-.]|xapp-|hf_|api_org_|npm_|pypi-|rubygems_|CLOJARS_|do[opr]_v1_|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-"
    r"|sntryu_|pscale_|pplx-|lin_api_|ntn_|pnu_|pul-|rdme_|sgp_|shippo_|duffel_|xkeysib-|p8e-|fo1_"
    r"|fio-u-|ico-|tk-us-|sm_[aps]at_|PMAK-|HRKU-|FLWSECK|AGE-SECRET-KEY-|dp\.[a-z]{2,5}\.(?:\w{2,12}\.)?|dt0c01\.|SG\."
    r"|hv[sbr]\.|sha256~|AIza|AKCp|EAA[AMC]|EZ[AT]K|dapi(?=[0-9a-f]{32})|SK(?=[0-9a-f]{32})"
)
_ID_PREFIXES = r"sha\d+|md5|call|toolu|msg|req|resp|chatcmpl|cmpl|run|file|id|session|user|org|cs"
_KEY = re.compile(
    rf"(?<![A-Za-z0-9])(?<![A-Za-z0-9][_-])(?:(?:{_PREFIXES})(?P<body>[A-Za-z0-9_-]{{16,}}+(?:\.[A-Za-z0-9_-]{{16,}})*)"
    r"|(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])|(?:LTAI|AKID)[A-Za-z0-9]{12,}"
    r"|eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}"
    r"|(?:glc_|ops_eyJ|fm[12][ar]?_[a-z][A-Z]|sntrys_|ABSK|eyJrIjoi)[A-Za-z0-9+/=_]{32,}"
    # Any other issuer: a short prefix that is not an id's or a digest's, and a long body in both cases.
    rf"|(?!(?:{_ID_PREFIXES})[_-])[a-z][a-z0-9]{{1,7}}[_-](?:[a-z]{{2,7}}[_-])?"
    r"(?=[a-z0-9]{0,28}[A-Z])(?=[A-Z0-9]{0,28}[a-z])(?P<unknown>[A-Za-z0-9]{28,}+)(?![+/=_-]))"
)
_KEY_BYTES = bytes(
    ord("k" if re.fullmatch(rb"[\w.~+/=-]", bytes([code])) else " ") for code in range(256)
)
_LONG_RUN = re.compile(
    b"k" * 16 + b"k*"
)  # spelled out, since a literal is searched for far faster than a repeat

_PEM_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_END = re.compile(r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_REACH = 20_000
_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}")
_BASE64_LINES = re.compile(r"(?:[^A-Za-z]{0,40}?[A-Za-z0-9+/=]{16,}+)+")

# Each has a literal that is looked for first, and a pattern whose group is the secret.
_IN_PLACE = [
    (literal, re.compile(pattern))
    for literal, pattern in (
        ("://", r"://[^\s/:@\"']{0,100}+:([^\s/\"']{1,200})@"),
        (
            "hooks.slack.com",
            r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{20,})",
        ),
        ("/api/webhooks/", r"/api/webhooks/\d{10,20}/([A-Za-z0-9_-]{20,})"),
        (":AA", r":(?<=\d{6}:)(AA[A-Za-z0-9_-]{30,})"),  # a Telegram bot
        (
            "curl",
            r"""curl\b(?:[^\n]|\\\n){0,300}? (?:-u ?|--user[ =])["']?[^\s:"']{0,100}:([^\s"']{3,200})""",
        ),
        ("mysql", r"""mysql(?:dump|admin)? (?:[^\n|;&]{0,200}? )?-p["']?([^\s"']{3,200})"""),
        ("IDENTIFIED", r"IDENTIFIED (?:WITH \w{1,40} )?BY '([^'\n]{3,200})'"),
        ("sshpass", r"""sshpass -p ?["']?([^\s"']{3,200})"""),
        ("redis-cli", r"""redis-cli (?:[^\n|;&]{0,200}? )?-a ["']?([^\s"']{3,200})"""),
        (" login ", r""" login (?:[^\n|;&]{0,200}? )?-p ["']?([^\s"']{6,200})"""),
    )
]


def find_keys(text: str) -> Iterator[Span]:
    yield from _prefixed(text)
    yield from private_keys(text)
    for literal, pattern in _IN_PLACE:
        if literal in text:
            yield from (
                found.span(1) for found in pattern.finditer(text) if not is_placeholder(found[1])
            )


def _prefixed(text: str) -> Iterator[Span]:
    for run in _LONG_RUN.finditer(text.encode("ascii", "replace").translate(_KEY_BYTES)):
        for found in _KEY.finditer(text, *run.span()):
            body = found["body"] or found["unknown"]
            if not body or looks_random(body) or (found["body"] and _has_long_part(body)):
                yield found.span()


def _has_long_part(body: str) -> bool:
    """A name such as `pk_customer_orders_2024_id` has no long part with a digit in it."""
    longest = max(re.split("[_.-]", body), key=len)
    return len(longest) >= 20 and not longest.isalpha()


def private_keys(text: str) -> Iterator[Span]:
    """Whatever stands between the lines goes too: quotes, `+`, line numbers. A header with no key after it stays."""
    for start in _PEM_START.finditer(text):
        dashes = text.find("-----", start.end(), start.end() + _PEM_REACH)
        end = _PEM_END.match(text, dashes) if dashes >= 0 else None
        if end and any(map(looks_random, _BASE64.findall(text, start.end(), dashes))):
            yield start.start(), end.end()
        elif cut_short := _BASE64_LINES.match(
            text, start.end(), dashes if dashes >= 0 else len(text)
        ):
            yield start.start(), cut_short.end()
