"""Finding company names, in English and in Chinese.

Both finders search for a legal suffix, such as "Ltd", and then look backwards for the start of the
name. Some suffixes are also ordinary words, as in "Fix PLC polling" or 集团客户 ("group
customers"). Those count only at the end of a phrase.
"""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.spans import LATIN, Span, is_preceded_by

# These suffixes are ordinary words or abbreviations too.
_AMBIGUOUS_SUFFIXES = ("Inc", "INC", "Corp", "CORP", "Incorporated", "Limited", "LLC", "LLP", "PLC")
_SUFFIX = re.compile(
    rf"""
    (?: Co\.,?[ ]?Ltd\.? | Ltd\.? | LTD\.? | Inc\. | INC\. | Corp\. | CORP\. | Co\.
      | GmbH | Corporation | {"|".join(_AMBIGUOUS_SUFFIXES)} )
    (?![A-Za-z0-9_(])           # not "Include", nor a call such as "Inc("
    (?<![Rr]ate[ ]Limited)
    """,
    re.VERBOSE,
)
# The words just before a suffix, such as "3M ", "Acme Tools, " or "Smith & Jones ".
_NAME = re.compile(
    rf"""
    (?<![{LATIN}_])             # at the start of a word
    (?: \d? [A-ZÀ-Þ] [{LATIN}'’-]{{0,30}}+ ,? [ ] (?:&[ ])? ){{1,4}}  # capitalised words
    \Z
    """,
    re.VERBOSE,
)
_LONGEST_NAME = 150
# Words that are capitalised because they start a sentence, and are not part of the name.
_SENTENCE_STARTERS = re.compile(
    r"(?:(?:Add|An?|And|Ask|Benchmark|Build|Call|Change|Check|Contact|Create|Debug|Define|Delete"
    r"|Document|Email|Explain|Fix|For|From|Handle|Implement|In|Invoice|Make|Model|Move|Optimi[sz]e"
    r"|Our|Parse|Please|Read|Reduce|Refactor|Remove|Rename|Replace|Review|Run|Support|Tell|Test"
    r"|The|This|To|Update|Use|With|Write),? )*"
)
# After an article, an ambiguous suffix is an ordinary noun, as in "a Siemens PLC".
_ARTICLE = re.compile(r"\b(?i:an?|the|each|this) \Z")
# What follows the suffix in "Acme LLC, who" or "Acme LLC signed", but not in "Fix PLC polling".
_ENDS_PHRASE = re.compile(
    r"""
      \Z | [^ /\w-] | [^\x00-\x7f]      # the end, punctuation, or another script
    | [ ] (?: \Z | [^A-Za-z] )          # a space with no word after it
    | [ ] (?: is|was|has|had|will|and|for|or|in|on|to|at|as|by|with|about|that|which
            | today|yesterday|last|next|first|wants|needs|[a-z]+ed ) \b  # a word that is no noun
    """,
    re.VERBOSE,
)

_HAN = r"\u4e00-\u9fff"  # the Chinese characters
# The ways to write "Co., Ltd."
_LEGAL_FORMS = ("有限责任公司", "股份有限公司", "有限公司", "股份公司")
# Kinds of firm, such as "holding group", "technology company" and "law office".
_TRADES = (
    "控股集团",
    "科技集团",
    "实业集团",
    "控股公司",
    "科技公司",
    "实业公司",
    "律师事务所",
    "会计师事务所",
)
_CHINESE_SUFFIX = re.compile("|".join((*_LEGAL_FORMS, *_TRADES, "集团公司", "集团", "事务所")))
_LONGEST_CHINESE_NAME = 20
# Chinese has no capitals or spaces to show where a name starts. So it starts after the last of
# these: punctuation, particles and pronouns, and common words such as "all" or "create".
_NOT_IN_NAME = re.compile(
    rf"[^{_HAN}A-Za-z0-9（）()]|对(?!外)"
    r"|[的了是在给把被让向从跟请我你他她们这那及或与并个些各某每该写做]"
    r"|一家|多家|大型|小型|所有|支持|实现|开发(?!有限)|联系|生成"
    r"|创建|注册|新增|添加|区分|包括|用于|关于|适用|针对|客户|类型"
)
# Words such as "design" or "listed" can stand inside a name, but do not begin one.
_CHINESE_LEADING_WORDS = re.compile(
    "(?:为|和|设计|分析|查询|统计|优化|重构|修复|修改|删除|导出|导入|处理|管理"
    "|搭建|研究|介绍|列出|筛选|识别|增加|成立|股份|上市"
    "|跨国|中小|企业|母子|其他|不同)*"
)
_INTRODUCES_NAME = "是：:给与跟向"  # "is", a colon, "for", "with", "to"
# Punctuation, a word such as "of", "and" or "is", or the end of the text.
_ENDS_CHINESE_PHRASE = re.compile(rf"[^{_HAN}A-Za-z]|[的和与及是在已签发]|\Z")


def find_western_companies(text: str) -> Iterator[Span]:
    """Yield the span of each name that ends in a suffix such as Inc., Ltd or GmbH."""
    search_from = 0
    for suffix in _SUFFIX.finditer(text):
        name = _NAME.search(text, max(search_from, suffix.start() - _LONGEST_NAME), suffix.start())
        search_from = suffix.start()
        if not name:
            continue
        leading_words = _SENTENCE_STARTERS.match(text, name.start(), name.end())
        start = leading_words.end() if leading_words else name.start()
        if start == name.end():
            continue
        if suffix[0] in _AMBIGUOUS_SUFFIXES:
            ends_phrase = _ENDS_PHRASE.match(text, suffix.end())
            if not ends_phrase or is_preceded_by(_ARTICLE, text, start, reach=6):
                continue
        yield start, suffix.end()


def find_chinese_companies(text: str) -> Iterator[Span]:
    """Yield the span of each name that ends in a suffix such as 有限公司 (Co., Ltd.)."""
    if text.isascii():
        return
    search_from = 0
    for suffix in _CHINESE_SUFFIX.finditer(text):
        start = _chinese_name_start(text, suffix, search_from)
        if _is_chinese_company(text, suffix, start):
            yield start, suffix.end()
        if suffix[0] in _LEGAL_FORMS:  # any other suffix may be part of the next name
            search_from = suffix.end()


def _chinese_name_start(text: str, suffix: re.Match[str], search_from: int) -> int:
    """Return where the name before this suffix begins, which is not before `search_from`."""
    start = max(search_from, suffix.start() - _LONGEST_CHINESE_NAME)
    for stop in _NOT_IN_NAME.finditer(text, start, suffix.end()):
        if stop.end() <= suffix.start():
            start = stop.end()
    leading_words = _CHINESE_LEADING_WORDS.match(text, start, suffix.start())
    return leading_words.end() if leading_words else start


def _is_chinese_company(text: str, suffix: re.Match[str], start: int) -> bool:
    """Return whether the text from `start` to the end of the suffix names a company."""
    if suffix.start() - start < 2:  # one character is too short for a name
        return False
    if suffix[0] in _LEGAL_FORMS:
        return True
    # Other suffixes are ordinary words too, such as 集团 ("group"), so they need more signs.
    is_introduced = start > 0 and text[start - 1] in _INTRODUCES_NAME
    ends_phrase = _ENDS_CHINESE_PHRASE.match(text, suffix.end()) is not None
    return ends_phrase and (is_introduced or suffix[0] in _TRADES)
