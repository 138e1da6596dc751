"""Finding phone numbers.

A size of 13 to 20 GB in bytes has the same eleven digits as a Chinese mobile number, and
+2147483648 looks like an international one. So the text around plain digits is checked too.
"""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.spans import NUMBER_END, NUMBER_START, Span, is_preceded_by

# A stretch that may hold a phone number. The slower patterns are tried only there.
_DIGITS = re.compile(r"[0-9][0-9 ()（）./-]{5,}[0-9Xx]")

# Numbers that are known by their format.

_MOBILE = r"1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]\d{4})"  # a Chinese one: 138 1234 5678
_NOT_IN_HEX_DUMP = r"(?<![0-9a-f]{4} )"  # such as "7f45 0201 0100 0000"
_FORMATS = (
    rf"(?:(?:\+|00)?86[ -]?)?{_MOBILE}",  # +86 138 1234 5678
    r"\+1[ -]?\(?[2-9]\)?(?:[ -]?\(?\d\)?){9}",  # +1 212 555 0100
    r"\+[2-9](?:[ -]?\(?\d\)?){8,14}",  # any other country's code
    r"(?:\+?1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}",  # (212) 555-0100
    rf"{_NOT_IN_HEX_DUMP}0[1-9]\d\d?[ -]\d{{3,4}}[ -]?\d{{4}}",  # 010-1234 5678
    r"[(（]0\d{2,3}[)）] ?\d{3,4}[ -]?\d{4}",  # (010) 1234 5678
    r"07\d{3} \d{6}",  # a British mobile
)
# A slash is no boundary, except between two Chinese mobile numbers: 13812345678/13987654321.
_START = rf"(?:{NUMBER_START}|(?<=1[3-9]\d{{9}}/))"
_END = rf"(?:{NUMBER_END}|(?=/{_MOBILE}))"
_FORMATTED = re.compile(f"{_START}(?:{'|'.join(_FORMATS)}){_END}")

# Numbers that are known by their label.

_PUNCTUATION = r"""[ .:：=#"'是为]"""
# Such as "phone number: " or "电话：".
_LABEL = re.compile(
    rf"""
    (?: (?:phone|mobile|\btel|\bfax) (?:[ _-]?(?:number|num|no))? (?:[ ]is)? {_PUNCTUATION}{{1,5}}
      | (?:电话|手机|传真|座机|联系方式) (?:号码?)? {_PUNCTUATION}{{0,5}}
    ) \Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ANY_FORMAT = re.compile(rf"\d(?:[ -]?\d){{6,13}}{NUMBER_END}")  # 7 to 14 digits

# What shows that digits are no phone number.

# Such as "size: " or "x * ".
_QUANTITY_BEFORE = re.compile(
    r"(?:(?i:size|bytes|length|limit|total|offset|memory|seed|elapsed|duration|nonce|delta|drift"
    r"|skew)\w{0,12}|(?<![A-Za-z])(?:max|count|mem|free|used|time|diff)|大小|容量|内存|字节数|总数)"
    r"""["']?[ :：=是为]{1,4}\Z|[\w)] [*%<>]=? \Z"""
)
# Such as "job " or "userId=".
_ID_BEFORE = re.compile(
    r"""(?:(?<![A-Za-z])(?:run|job|view|watch|rerun|id|ID)|Id)["']?[ :：=是为]{1,4}\Z"""
)
# Such as " bytes", "ms" or " * 2".
_UNIT_AFTER = re.compile(
    r" ?(?:(?i:bytes?|bits?|[kmgt]?i?b|[pnuµμm]s|[num]?secs?|(?:nano|micro|milli)?seconds|s|ticks"
    r"|tokens|rows|records|items|lines|ops|cycles|instructions|[kmg]?hz)\b"
    r"|字节|[纳微毫]?秒|[*%] \d)"
)
_WITH_CHINA_CODE = re.compile(r"\+861\d{10}")
_PAGE_BYTES = 4096  # sizes of memory and of disks are multiples of this


def find_phones(text: str) -> Iterator[Span]:
    """Yield the span of each number that has a known phone format or a label such as "tel:"."""
    for digits in _DIGITS.finditer(text):
        number = _ANY_FORMAT.match(text, digits.start())
        if number and is_preceded_by(_LABEL, text, digits.start(), reach=24):
            yield number.span()
        # A leading "+" or "(" belongs to the number, and `_END` looks at the next two characters.
        for found in _FORMATTED.finditer(text, max(0, digits.start() - 1), digits.end() + 2):
            is_plain = found[0].removeprefix("+").isdecimal()
            if not is_plain or not _is_quantity(text, found):
                yield found.span()


def _is_quantity(text: str, found: re.Match[str]) -> bool:
    """Return whether plain digits, perhaps after a plus, are a size, a duration or an id."""
    if _UNIT_AFTER.match(text, found.end()):
        return True
    if _WITH_CHINA_CODE.fullmatch(found[0]):
        return False  # no quantity has this shape, whatever its label
    number = int(found[0])
    is_round = number % 10**7 == 0
    if is_round or is_preceded_by(_QUANTITY_BEFORE, text, found.start(), reach=30):
        return True
    # The last offset in something is one less than its size, so that counts as well.
    size_or_next = (number, number + 1)
    if found[0].startswith("+"):
        return any(size.bit_count() == 1 for size in size_or_next)  # a power of two
    is_whole_pages = any(size % _PAGE_BYTES == 0 for size in size_or_next)
    return is_whole_pages or is_preceded_by(_ID_BEFORE, text, found.start(), reach=30)
