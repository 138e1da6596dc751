"""Classifying a provider's error, and reading the window size from its message.

Providers have no common error format, so the message is matched against known wordings. Unless a
comment names another source, a wording comes from `utils/overflow.js` of pi-ai, a library that
ships in dsh 0.2.1. The codes are those of dsh's own adapters. An "overflow" is a request that is
too large for the window. tests/rules/session/test_provider_errors.py has whole messages.
"""

import re
from typing import Literal

from ctxtray.logs.events import RequestError

ErrorKind = Literal["too-large", "content", "signature", "unknown", "other"]
"""What the provider objected to.

- `too-large`: the request does not fit in the window.
- `content`: a content filter refused it.
- `signature`: the model's signed thinking is invalid, because an earlier message has changed.
- `unknown`: it was called invalid for no known reason, by a model that has accepted others.
- `other`: a problem that changing the window would not fix, such as a wrong key.
"""

MAY_BE_CONTENT = ("content", "unknown")
"""The kinds of error that a content filter may have caused."""

_QUOTA_CODES = ("QUOTA", "ACCOUNT_QUOTA")
_OTHER_CODES = (
    "RATE_LIMIT",
    "ACCOUNT_SIGN_IN_REQUIRED",
    "ACCOUNT_TOKEN_INVALID",
    "INVALID_CREDENTIAL",
    "MISSING_CREDENTIAL",
)
_SMALLEST_WINDOW = 512  # a smaller number in a message is not taken for a window's size
_CHARACTERS_TO_CLASSIFY = 500  # a provider may go on to quote the request
_SIZE = r"(\d{1,3}(?:,\d{3})+|\d{3,9})(?!\d)"  # "131,072" or "131072"


def _any_of(*patterns: str) -> str:
    """Join patterns into one that ignores case.

    It is compiled only on first use, since every command imports this module and few meet an error.
    """
    return "(?i)" + "|".join(patterns)


# Wordings that give the window's size, such as "maximum context length is 16384 tokens".
_NAMED_WINDOW = _any_of(
    # OpenAI, DeepSeek, OpenRouter, LiteLLM, Together, DS4, llama.cpp; vLLM (vllm-project/vllm,
    # issues 20409 and 12165); LM Studio (lmstudio-ai/lmstudio-bug-tracker, issue 546); and
    # can1357/oh-my-pi, issue 1618
    rf"context (?:size|length|window)(?: is only| is| of only| of|:)? \(?{_SIZE}",
    # xAI; vLLM (xorbitsai/inference, issue 3785)
    rf"maximum (?:prompt length is|model length of) {_SIZE}",
    rf"n_ctx:? \(?{_SIZE}",  # LM Studio: anomalyco/opencode, issue 11141
    rf"context limit: \d+ \+ \d+ > {_SIZE}",  # Anthropic: continuedev/continue, issue 6080
    rf"tokens > {_SIZE}",  # Anthropic
    rf"tokens allowed \({_SIZE}",  # Google
    rf"allowed input length of {_SIZE}",  # OpenRouter
    # GitHub Copilot; OpenAI (cline/cline, issue 5474); vLLM (vllm-project/vllm, issue 10440)
    rf"token.{{0,40}}exceeds? (?:the )?(?:configured )?limit of {_SIZE}",
    rf"token limit: {_SIZE}",  # Kimi
    rf"model with {_SIZE} maximum context length",  # Mistral
    rf"range of input length should be \[1, ?{_SIZE}",  # Alibaba
    # Text Generation Inference: huggingface/text-generation-inference, issues 695 and 835
    rf"inputs\W.{{0,40}}must (?:be <=|have less than) {_SIZE}",
    rf"less than max_seq_len \({_SIZE}",  # SiliconFlow: langgenius/dify, issue 19394
)
# To catch new wordings too, look for a word for the input near a word for "too much", as in
# "prompt is too long" or "Prompt 超长". The Chinese words mean much the same as the English ones.
_INPUT = (
    r"(?:\b(?:inputs?|prompts?|context|messages|conversation|history|total tokens|sequence length"
    r"|(?:request|message) (?:size|body)|content.length)(?![a-z])"
    r"|输入|上下文|提示词|对话|消息|tokens? ?(?:数|总数|长度))"
)
_TOO_MUCH = (
    r"(?:exceed|too (?:long|large|big)|overflow|(?:longer|larger|greater) than"
    r"|(?:over|above|beyond) the (?:\w+ )?(?:limit|max)|超[长过出限]|[过太]长"
    r"|(?:at most|up to|(?:less|fewer|more) than) [\d,]{4,} tokens|supports up to \d{4})"
)
_TOO_LARGE = _any_of(
    r"context[ _](?:length|window|size)",  # Ollama says by how much, and so names no window
    rf"{_INPUT}.{{0,60}}{_TOO_MUCH}|{_TOO_MUCH}.{{0,40}}{_INPUT}",
    r"(?:token count|number of tokens).{0,40}exceed",
    r"reduce the length of the messages|too many tokens|token limit",
    r"max_tokens must be at least 1, got -",  # no room is left: vllm-project/vllm, issue 5700
    r"^413\b|(?:request|payload|entity|body)[ _]too[ _]large|length limit exceeded",
)
_CONTENT_FILTER = _any_of(
    r"content exists risk",  # DeepSeek: deepseek-ai/awesome-deepseek-integration, issue 13
    # Alibaba: CommandCodeAI/command-code, issue 813
    r"data_?inspection_?failed|inappropriate content",
    r"content violates",  # xAI: UKGovernmentBEIS/inspect_ai, pull request 2267
    r"content was flagged",  # OpenAI: CyberStrikeus/CyberStrike, issue 111
    r"considered high risk",  # Kimi: 666ghj/BettaFish, issue 228
    r"(?:text|image) is sensitive",  # NousResearch/hermes-agent, pull request 41110
    r"content[ _](?:filter|(?:management )?policy)|(?:unsafe|sensitive) (?:content|information)",
    r"(?:prompt|input) was flagged|(?:不安全|敏感)(?:内容|信息|词)",
)
# Anthropic: anomalyco/opencode, issue 48637
_SIGNATURE = _any_of(
    # "Invalid `signature` in `thinking` block"
    r"signature.{0,40}(?:thinking|thought)|(?:thinking|thought).{0,40}signature",
    r"thinking.{0,80}(?:cannot be modified|bound to a different|must match)",
    r"invalid .data. in .redacted_thinking",  # anthropics/claude-code, issue 56708
)
_THROTTLED = _any_of(
    r"throttling|rate.?limit|too many requests|per (?:min|hour|day)|\bTPM\b|please wait",
    r"\b(?:hour|dai|week|month)ly\b.{0,30}limit|usage limit",
)
_ACCOUNT = _any_of(
    r"balance|credit|quota|billing|arrearage|api.key|budget has|subscription|余额|额度|欠费",
    r"(?:account|organi[sz]ation).{0,30}(?:disabled|suspended)|(?:location|region).{0,30}supported",
)
_MISCONFIGURED = _any_of(
    r"model.{0,80}(?:not.(?:exist|found|supported|available|a valid)|deprecated|decommissioned)",
    r"(?:unknown|invalid|unsupported|no such|not a valid|supported(?: API)?).(?:model|parameter)",
    r"模型.{0,40}不存在",  # "the model does not exist"
    r"\b(?:temperature|top_p|reasoning_effort)\b",
    # "Invalid max_tokens value". A message that also mentions the input may be an overflow.
    r"^(?!.*(?:input|prompt|context)).*\bmax_\w*tokens\b",
)
# These also say that something is exceeded, but not the window.
_OTHER_LIMIT = _any_of(
    r"deadline|timed? ?out",  # "context deadline exceeded"
    # "Input image exceeds 5 MB", but not "Total tokens of image and text exceed…", which is an
    # overflow: bytedance/deer-flow, issue 583.
    r"\b(?:image|file|tool name)s?\b(?! and text).{0,40}(?:exceed|too (?:long|large|big))",
    # "`max_new_tokens` must be <= 1920", but not the "got -160" of a full window
    r"^\W*max_\w*tokens\b(?!.{0,30}got -)",
    r"[._](?:id|name|key)\W{1,4}string too long",  # "'input[4].call_id': string too long"
)


def kind_of(error: RequestError, *, model_has_answered: bool) -> ErrorKind:
    """Classify an error. `model_has_answered` is true if this model has accepted a request.

    The order of the checks matters: "Too many tokens, please wait" is throttling, not an overflow.
    """
    message = error.message[:_CHARACTERS_TO_CLASSIFY]
    if error.code == "CONTEXT_WINDOW_EXCEEDED" or error.status == 413:
        return "too-large"
    if error.code == "CONTENT_REFUSED":  # new in dsh 0.2.2
        return "content"
    if error.code in _OTHER_CODES or re.search(_THROTTLED, message):
        return "other"
    # DeepSeek's overflow can carry a quota's code: deepseek-ai/deepseek-harness, discussion 3399.
    may_be_overflow = error.status == 400 and not re.search(_ACCOUNT, message)
    if error.code in _QUOTA_CODES and not may_be_overflow:
        return "other"
    if re.search(_SIGNATURE, message):
        return "signature"
    says_too_large = re.search(_TOO_LARGE, message) and not re.search(_OTHER_LIMIT, message)
    if says_too_large or named_window(message):
        return "too-large"
    if re.search(_CONTENT_FILTER, message):
        return "content"
    has_other_cause = re.search(_ACCOUNT, message) or re.search(_MISCONFIGURED, message)
    if error.code != "INVALID_REQUEST" or has_other_cause:
        return "other"
    return "unknown" if model_has_answered else "other"


def named_window(message: str) -> int | None:
    """Return the window size in tokens that an error's message gives, if any."""
    found = re.search(_NAMED_WINDOW, message)
    if found is None:
        return None
    digits = found[found.lastindex or 0]  # each pattern has one group, and one pattern matched
    size = int(digits.replace(",", ""))
    return size if size >= _SMALLEST_WINDOW else None
