"""Finding e-mail addresses, phone numbers, payment card numbers and Chinese ID numbers.

Session logs are full of look-alikes, such as `icon@2x.png` or a file size with eleven digits. So
each finder matches the shape first, and then checks the surrounding text to rule those out.
"""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.decoding import Span, find_all, is_preceded_by

# Patterns spell out their boundaries, since `\b` sees none between 电话 and a digit.
LATIN = "A-Za-z0-9À-ÖØ-öø-ɏ"

# E-mail addresses.

_DOMAIN = re.compile(
    r"""
    @ (?! \dx\. | v?\d+\.\d )       # not icon@2x.png, nor a version such as pkg@1.2
    (?P<domain> (?:[A-Za-z0-9-]{1,63}\.){1,8} (?P<ending>[A-Za-z]{2,24}) )
    (?! [A-Za-z0-9_(] | :[/~\w] )   # not a call, nor a remote path such as host.com:repo
    """,
    re.VERBOSE,
)
# What stands before the @, such as "ann.lee" or "sean.o'brien".
_MAILBOX = re.compile(rf"(?<![{LATIN}._%+-])[{LATIN}._%+-]{{1,64}}+(?:'[{LATIN}.]{{1,64}}+)?\Z")
_LONGEST_MAILBOX = 130
# Domains that RFC 2606 reserves for examples. Others, such as .test, are not in _COMMON_ENDINGS.
_RESERVED = re.compile(r"(?:\A|\.)example\.(?:com|net|org)\Z")
_NOT_A_PERSON = re.compile(r"git|no-?reply")
# What stands before user@host in a command, such as "ssh -p 22 ".
_REMOTE_LOGIN = re.compile(r"\b(?:ssh|sftp|mosh|ssh-copy-id) (?:-\S+ (?:\S+ )?){0,4}\Z")
# A package at a branch or tag, such as `pkg@main.dev`, is known by the name or by the command.
_BRANCH = re.compile(r"(?:main|master|head|latest|next|dev|develop|release|beta|nightly)\.dev")
_INSTALL_COMMAND = re.compile(
    r"\b(?:pip[3x]?|uv|poetry|p?npm|yarn|bun|deno|go|cargo|gem|brew|conda) (?:install|i|add|get) "
    r"(?:(?!(?:and|then|or|to|for|ask|e?mail|--e?mail|--author) )[\w@/.:=+-]+ ){0,8}"
    r"[\"']?[\w@/.:+-]*\Z"
    r"|\b(?:npx|uvx|bunx|uses:) (?:-\S+ )?[\w@/.-]*\Z|git\+\w+://\S*/\Z"
)
_CERTAIN_MAIL_ENDINGS = ("com", "net", "org", "edu", "gov", "cn")
# `logo@dark.png` has an address's shape, so the ending must be one that mail goes to.
_COMMON_ENDINGS = re.compile(
    "com|net|org|edu|gov|mil|int|info|biz|name|pro|mobi|asia|app|dev|xyz|top|vip|ltd|site|online"
    "|tech|cloud|email|shop|store|club|work|live|life|world|space|website|blog|news|team|group"
    "|company|agency|studio|design|digital|global|systems|solutions|software|consulting|media|law"
    "|bank|health|one|ink|wang|xin|fun|art|icu|corp"
)
_FILE_ENDINGS = re.compile("js|ts|py|md|sh|rs|go|rb|cs|kt|gz|xz|db|so|mo|po|ui|tf|hs|el|ex")

# Numbers. Digits inside a path, a hash, a version or a decimal must not match, so the patterns
# check what comes before and after the number.

_NUMBER_START = (
    r"(?=[\d+(（])"
    r"(?:(?<![A-Za-z0-9_/\\])(?<![A-Za-z0-9][.-])"  # not after "a", "/" or "v1."
    r"|(?<=[Tt]el\.)|(?<=[Nn]o\.))"  # but after "Tel." or "No."
)
_NUMBER_END = r"(?![A-Za-z0-9_]|[.\-/\\][A-Za-z0-9])"
_BIRTH_DATE = r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_ID = re.compile(rf"{_NUMBER_START}[1-9]\d{{5}} ?{_BIRTH_DATE} ?\d{{3}}[\dXx]{_NUMBER_END}")
# To find candidates quickly, we search for the first two digits of the year of birth.
_CENTURIES = ("18", "19", "20")
_REGION_DIGITS = 6  # they stand before the date of birth

_CARD = re.compile(
    rf"""
    [2-6]\d{{3}}
    (?: (?P<gap>[ -])
        (?: \d{{4}} (?P=gap) \d{{4}} (?P=gap) \d{{4}} (?:(?P=gap)\d{{3}})?  # 4-4-4-4 or 4-4-4-4-3
          | \d{{6}} (?P=gap) \d{{5}} )                                      # 4-6-5
      | \d{{11,15}} )                                                       # not grouped
    {_NUMBER_END} (?![ ]\d{{4}})  # not the start of a longer row of groups
    """,
    re.VERBOSE,
)
_CARD_START = re.compile(rf"{_NUMBER_START}(?<!\d{{4}} )")
# Such as "card number: " or "卡号是".
_CARD_LABEL = re.compile(
    r"(?:(?i:card|visa|amex|\bpan|\bcc)(?i:[ _-]?(?:number|num|no))?(?: is)?|卡号?)"
    r"""[ .:：=#"'是为]{0,5}\Z"""
)

# A stretch that may hold a phone number. The slower patterns are tried only there.
_DIGITS = re.compile(r"[0-9][0-9 ()（）./-]{5,}[0-9Xx]")
_MOBILE = r"1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]\d{4})"  # a Chinese one: 138 1234 5678
_PHONE_FORMATS = (
    rf"(?:(?:\+|00)?86[ -]?)?{_MOBILE}",  # +86 138 1234 5678
    r"\+1[ -]?\(?[2-9]\)?(?:[ -]?\(?\d\)?){9}",  # +1 212 555 0100
    r"\+[2-9](?:[ -]?\(?\d\)?){8,14}",  # any other country's code
    r"(?:\+?1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}",  # (212) 555-0100
    r"(?:(?<![0-9a-f]{4} )0[1-9]\d\d?[ -]|[(（]0\d{2,3}[)）] ?)\d{3,4}[ -]?\d{4}",  # 010-1234 5678
    r"07\d{3} \d{6}",  # a British mobile
)
# A slash may also separate two Chinese mobile numbers.
_PHONE = re.compile(
    rf"(?:{_NUMBER_START}|(?<=1[3-9]\d{{9}}/))"
    rf"(?:{'|'.join(_PHONE_FORMATS)})"
    rf"(?:{_NUMBER_END}|(?=/{_MOBILE}))"
)
_PHONE_LABEL = re.compile(
    r"""(?i:phone|mobile|\btel|\bfax|电话|手机号?|传真)[ .:：="'是为]{1,5}\Z"""
)
_ANY_PHONE = re.compile(rf"\d(?:[ -]?\d){{6,13}}{_NUMBER_END}")

# What shows that digits are no phone number: "size: " or "x * " before them, "job " or "userId="
# before them, or a unit after them.
_QUANTITY_BEFORE = re.compile(
    r"(?:(?i:size|bytes|length|limit|total|offset|memory|seed|elapsed|duration|nonce|delta|drift"
    r"|skew)\w{0,12}|(?<![A-Za-z])(?:max|count|mem|free|used|time|diff)|大小|容量|内存|字节数|总数)"
    r"""["']?[ :：=是为]{1,4}\Z|[\w)] [*%<>]=? \Z"""
)
_ID_BEFORE = re.compile(
    r"""(?:(?<![A-Za-z])(?:run|job|view|watch|rerun|id|ID)|Id)["']?[ :：=是为]{1,4}\Z"""
)
_UNIT_AFTER = re.compile(
    r" ?(?:(?i:bytes?|bits?|[kmgt]?i?b|[pnuµμm]s|[num]?secs?|(?:nano|micro|milli)?seconds|s|ticks"
    r"|tokens|rows|records|items|lines|ops|cycles|instructions|[kmg]?hz)\b"
    r"|字节|[纳微毫]?秒|[*%] \d)"
)
_PAGE_BYTES = 4096  # sizes of memory and of disks are multiples of this


def find_emails(text: str) -> Iterator[Span]:
    """Yield the span of each e-mail address, except SSH logins and `package@version`."""
    for found in _DOMAIN.finditer(text):
        domain = found["domain"].lower()
        ending = found["ending"].lower()
        if not _is_mail_domain(domain, ending):
            continue
        mailbox = _MAILBOX.search(text, max(0, found.start() - _LONGEST_MAILBOX), found.start())
        if not mailbox or _NOT_A_PERSON.fullmatch(mailbox[0]):
            continue
        start = mailbox.start()
        may_be_package = ending not in _CERTAIN_MAIL_ENDINGS
        if may_be_package and is_preceded_by(_INSTALL_COMMAND, text, start, reach=150):
            continue
        if not is_preceded_by(_REMOTE_LOGIN, text, start, reach=80):
            yield start, found.end()


def find_ids(text: str) -> Iterator[Span]:
    """Yield the span of each Chinese ID number: a region, a date of birth and four more digits."""
    for birth_year_at in find_all(_CENTURIES, text):
        start = birth_year_at - _REGION_DIGITS
        if text[birth_year_at - 1] == " ":
            start -= 1
        found = _ID.match(text, start) if start >= 0 else None
        if found:
            yield found.span()


def find_cards(text: str) -> Iterator[Span]:
    """Yield the span of each valid card number that is written in groups or has a label."""
    for found in _CARD.finditer(text):
        start = found.start()
        is_grouped_or_labelled = found["gap"] or is_preceded_by(_CARD_LABEL, text, start, reach=24)
        if is_grouped_or_labelled and _CARD_START.match(text, start) and _passes_luhn(found[0]):
            yield found.span()


def find_phones(text: str) -> Iterator[Span]:
    """Yield the span of each number that has a known phone format or a label such as "tel:"."""
    for digits in _DIGITS.finditer(text):
        # Bare digits in no known form are a phone number only where the text says so.
        bare = _ANY_PHONE.match(text, digits.start())
        if bare and is_preceded_by(_PHONE_LABEL, text, digits.start(), reach=12):
            yield bare.span()
        # Widen the range to include a leading `+` or bracket, and the characters after the number.
        for found in _PHONE.finditer(text, max(0, digits.start() - 1), digits.end() + 2):
            if not _is_quantity(text, found):
                yield found.span()


def _passes_luhn(number: str) -> bool:
    """Return whether a number has a valid Luhn check digit, as every card number does."""
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    doubled = [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _is_mail_domain(domain: str, ending: str) -> bool:
    """Return whether a domain could receive mail. `ending` is its last part, such as "com"."""
    if _RESERVED.search(domain) or _BRANCH.fullmatch(domain):
        return False
    if len(ending) == 2:  # a country's code
        return not _FILE_ENDINGS.fullmatch(ending)
    return bool(_COMMON_ENDINGS.fullmatch(ending))


def _is_quantity(text: str, found: re.Match[str]) -> bool:
    """Return whether a match of `_PHONE` is really a size, a duration or an id.

    For example, a size of 13 to 20 GB in bytes has the same eleven digits as a Chinese mobile
    number, and a difference such as +2147483648 looks like an international number.
    """
    digits = found[0].removeprefix("+")
    if not digits.isdecimal():
        return False
    if _UNIT_AFTER.match(text, found.end()):
        return True
    if found[0].startswith("+861") and len(digits) == 13:  # China's code and a mobile number
        return False
    if is_preceded_by(_QUANTITY_BEFORE, text, found.start(), reach=30):
        return True
    number = int(digits)
    if number % 10**7 == 0:  # a round number
        return True
    if found[0].startswith("+"):
        return number.bit_count() == 1 or (number + 1).bit_count() == 1  # 2**n or 2**n - 1
    is_whole_pages = number % _PAGE_BYTES in (0, _PAGE_BYTES - 1)
    return is_whole_pages or is_preceded_by(_ID_BEFORE, text, found.start(), reach=30)
