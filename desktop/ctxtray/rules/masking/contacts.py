"""Finding e-mail addresses, phone numbers and Chinese ID numbers."""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.plain import Span

# ASCII boundaries, because Chinese text has no spaces and `\b` sees no edge between 电话 and a digit.
LATIN = "A-Za-z0-9À-ÖØ-öø-ɏ"

_DOMAIN = re.compile(
    r"@(?!\dx\.|v?\d+\.\d)((?:[A-Za-z0-9-]{1,63}\.){1,8}([A-Za-z]{2,24}))(?![A-Za-z0-9_(]|:[/~\w])"
)
_MAILBOX = re.compile(rf"(?<![{LATIN}._%+-])[{LATIN}._%+-]{{1,64}}+(?:'[{LATIN}.]{{1,64}}+)?\Z")
_RESERVED = re.compile(
    r"(?:\A|\.)example\.(?:com|net|org)\Z"
)  # RFC 2606; its other names fail the test of the ending
_NOBODY = re.compile(r"git|no-?reply")
_REMOTE_LOGIN = re.compile(r"\b(?:ssh|sftp|mosh|ssh-copy-id) (?:-\S+ (?:\S+ )?){0,4}\Z")
# `logo@dark.png` and `openvpn@client.service` have an address's shape, so the ending must be one that mail goes to.
_COMMON_ENDINGS = re.compile(
    "com|net|org|edu|gov|mil|int|info|biz|name|pro|mobi|asia|app|dev|xyz|top|vip|ltd|site|online|tech|cloud|email"
    "|shop|store|club|work|live|life|world|space|website|blog|news|team|group|company|agency|studio|design|digital"
    "|global|systems|solutions|software|consulting|media|law|bank|health|one|ink|wang|xin|fun|art|icu|corp"
)
_FILE_ENDINGS = re.compile("js|ts|py|md|sh|rs|go|rb|cs|kt|gz|xz|db|so|mo|po|ui|tf|hs|el|ex")

_DIGITS = re.compile(r"[0-9][0-9 ()（）./-]{5,}[0-9Xx]")
# A number inside a path, hash, version or decimal is part of that.
_OPEN = r"(?=[\d+(（])(?:(?<![A-Za-z0-9_/\\])(?<![A-Za-z0-9][.-])|(?<=[Tt]el\.)|(?<=[Nn]o\.))"
_CLOSE = r"(?![A-Za-z0-9_]|[.\-/\\][A-Za-z0-9])"
_BIRTH_DATE = r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_ID = re.compile(rf"{_OPEN}[1-9]\d{{5}} ?{_BIRTH_DATE} ?\d{{3}}[\dXx]{_CLOSE}")
_LONG_NUMBER = re.compile(r"[1-9]\d{5} ?\d{8} ?\d{3}")
_MOBILE = r"1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]\d{4})"
_PHONE = re.compile(
    rf"(?:{_OPEN}|(?<=1[3-9]\d{{9}}/))(?:(?:(?:\+|00)?86[ -]?)?{_MOBILE}"
    r"|\+[1-9](?:[ -]?\(?\d\)?){8,14}"
    r"|(?:\+?1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}"
    r"|(?:(?<![0-9a-f]{4} )0[1-9]\d\d?[ -]|[(（]0\d{2,3}[)）] ?)\d{3,4}[ -]?\d{4}"
    rf"|07\d{{3}} \d{{6}})(?:{_CLOSE}|(?=/{_MOBILE}))"
)
_PHONE_LABEL = re.compile(
    r"""(?i:phone|mobile|\btel|\bfax|电话|手机号?|传真)[ .:：="'是为]{1,5}\Z"""
)
_ANY_PHONE = re.compile(rf"\d(?:[ -]?\d){{6,13}}{_CLOSE}")
_QUANTITY_BEFORE = re.compile(
    r"(?:(?i:size|bytes|length|limit|total|offset|memory|seed|elapsed|duration|nonce)\w{0,12}"
    r"|(?<![A-Za-z])(?:max|count|mem|free|used|time|run|job|view|watch|rerun|id|ID)|Id|大小|容量|内存|字节数|总数)"
    r"""["']?[ :：=是为]{1,4}\Z|[\w)] [*%<>]=? \Z"""
)
_UNIT_AFTER = re.compile(
    r" ?(?:(?i:bytes?|bits?|[kmg]?i?b|[num]s|tokens|rows|cycles|hz)\b|字节|[纳微毫]秒|[*%] \d)"
)


def find_emails(text: str) -> Iterator[Span]:
    for domain in _DOMAIN.finditer(text):
        if not _takes_mail(domain[1].lower(), domain[2].lower()):
            continue
        mailbox = _MAILBOX.search(text, max(0, domain.start() - 130), domain.start())
        if (
            mailbox
            and not _NOBODY.fullmatch(mailbox[0])
            and not _follows(_REMOTE_LOGIN, text, mailbox.start(), 80)
        ):
            yield mailbox.start(), domain.end()


def find_ids(text: str) -> Iterator[Span]:
    for digits in _LONG_NUMBER.finditer(text):
        if found := _ID.match(text, digits.start()):
            yield found.span()


def find_phones(text: str) -> Iterator[Span]:
    for digits in _DIGITS.finditer(text):
        # Bare digits in no known form are a phone number only where the text says so.
        if _follows(_PHONE_LABEL, text, digits.start(), 12) and (
            found := _ANY_PHONE.match(text, digits.start())
        ):
            yield found.span()
        # The margins hold a `+` or a bracket before the digits, and what tells that they have ended.
        for found in _PHONE.finditer(text, max(0, digits.start() - 1), digits.end() + 2):
            if not _is_quantity(text, found):
                yield found.span()


def _takes_mail(domain: str, ending: str) -> bool:
    known = (
        not _FILE_ENDINGS.fullmatch(ending)
        if len(ending) == 2
        else bool(_COMMON_ENDINGS.fullmatch(ending))
    )
    return known and not _RESERVED.search(domain)


def _is_quantity(text: str, found: re.Match[str]) -> bool:
    """Sizes from 13 to 20 GB, and many ids, have a mobile number's eleven digits."""
    if not found[0].isdecimal():
        return False
    number = int(found[0])
    is_round = number % 4096 in (0, 4095) or number % 10**7 == 0
    return (
        is_round
        or bool(_UNIT_AFTER.match(text, found.end()))
        or _follows(_QUANTITY_BEFORE, text, found.start(), 30)
    )


def _follows(pattern: re.Pattern[str], text: str, position: int, reach: int) -> bool:
    return pattern.search(text, max(0, position - reach), position) is not None
