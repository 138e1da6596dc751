"""Finding a company by its legal suffix and the name just before that.

Several suffixes are ordinary words too, as in "Fix PLC polling" or 集团客户, so they count only
where they end a phrase.
"""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.contacts import LATIN
from ctxtray.rules.masking.plain import Span, follows

_ORDINARY = ("Inc", "INC", "Corp", "CORP", "Incorporated", "Limited", "LLC", "LLP", "PLC")
_SUFFIX = re.compile(
    r"(?:Co\.,? ?Ltd\.?|Ltd\.?|LTD\.?|Inc\.|INC\.|Corp\.|CORP\.|Co\.|GmbH|Corporation"
    rf"|{'|'.join(_ORDINARY)})(?![A-Za-z0-9_(])(?<![Rr]ate Limited)"
)
_NAME = re.compile(rf"(?<![{LATIN}_])(?:\d?[A-ZÀ-Þ][{LATIN}'’-]{{0,30}}+,? (?:& )?){{1,4}}\Z")
# These have a capital only because they open a sentence.
_OPENERS = re.compile(
    r"(?:(?:Add|An?|And|Ask|Benchmark|Build|Call|Change|Check|Contact|Create|Debug|Define|Delete"
    r"|Document|Email|Explain|Fix|For|From|Handle|Implement|In|Invoice|Make|Model|Move|Optimi[sz]e"
    r"|Our|Parse|Please|Read|Reduce|Refactor|Remove|Rename|Replace|Review|Run|Support|Tell|Test"
    r"|The|This|To|Update|Use|With|Write),? )*"
)
_ARTICLE = re.compile(r"\b(?i:an?|the|each|this) \Z")
_ENDS_PHRASE = re.compile(
    r"[^ /\w-]|\Z|[^\x00-\x7f]| (?:[^A-Za-z]|\Z|(?:is|was|ha[sd]|will|and|[fo]+r|in|on"
    r"|to|at|as|by|with|about|that|which|today|yesterday|last|next|first|wants|needs|[a-z]+ed)\b)"
)

_HAN = r"\u4e00-\u9fff"
_LEGAL_FORMS = ("有限责任公司", "股份有限公司", "有限公司", "股份公司")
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
# A name starts after the last of these, since Chinese has no capitals and no spaces to show where.
_NOT_IN_NAME = re.compile(
    rf"[^{_HAN}A-Za-z0-9（）()]|对(?!外)"
    r"|[的了是在给把被让向从跟请我你他她们这那及或与并个些各某每该写做]"
    r"|一家|多家|大型|小型|所有|支持|实现|开发(?!有限)|联系|生成"
    r"|创建|注册|新增|添加|区分|包括|用于|关于|适用|针对|客户|类型"
)
# These are in many names too, but they open none.
_CHINESE_OPENERS = re.compile(
    "(?:为|和|设计|分析|查询|统计|优化|重构|修复|修改|删除|导出|导入|处理|管理"
    "|搭建|研究|介绍|列出|筛选|识别|增加|成立|股份|上市"
    "|跨国|中小|企业|母子|其他|不同)*"
)
_INTRODUCES_NAME = "是：:给与跟向"
_ENDS_CHINESE_PHRASE = re.compile(rf"[^{_HAN}A-Za-z]|[的和与及是在已签发]|\Z")


def find_western_companies(text: str) -> Iterator[Span]:
    """Yield each name that ends in Inc., Ltd, GmbH or the like, with that suffix."""
    done = 0
    for suffix in _SUFFIX.finditer(text):
        name = _NAME.search(text, max(done, suffix.start() - 150), suffix.start())
        done = suffix.start()
        if not name:
            continue
        openers = _OPENERS.match(text, name.start(), name.end())
        start = openers.end() if openers else name.start()
        if start == name.end():
            continue
        if suffix[0] in _ORDINARY:
            ends_phrase = _ENDS_PHRASE.match(text, suffix.end())
            if not ends_phrase or follows(_ARTICLE, text, start, 6):
                continue
        yield start, suffix.end()


def find_chinese_companies(text: str) -> Iterator[Span]:
    """Yield each name that ends in 有限公司, 集团 or the like, with that suffix."""
    if text.isascii():
        return
    done = 0
    for suffix in _CHINESE_SUFFIX.finditer(text):
        start = max(done, suffix.start() - 20)
        for stop in _NOT_IN_NAME.finditer(text, start, suffix.end()):
            if stop.end() <= suffix.start():
                start = stop.end()
        openers = _CHINESE_OPENERS.match(text, start, suffix.start())
        if openers:
            start = openers.end()

        if suffix[0] in _LEGAL_FORMS:
            is_company = True
            done = suffix.end()  # any other suffix, such as 集团, may be part of the next name
        else:
            is_named = suffix[0] in _TRADES or (start > 0 and text[start - 1] in _INTRODUCES_NAME)
            is_company = is_named and bool(_ENDS_CHINESE_PHRASE.match(text, suffix.end()))
        if is_company and suffix.start() - start >= 2:
            yield start, suffix.end()
