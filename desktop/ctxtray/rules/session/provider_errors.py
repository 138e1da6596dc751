"""Reading a provider's error: what it objects to, and the window that it names.

Unless a comment says otherwise, a wording comes from the list in pi-ai's `utils/overflow.js`,
which ships in dsh 0.2.1. The codes are those of dsh's own adapters.
"""

import re
from typing import Literal

from ctxtray.logs.events import RequestError

ErrorKind = Literal["too-large", "content", "other"]

_SMALLEST_WINDOW = 512
_SIZE = r"(\d{1,3}(?:,\d{3})+|\d{3,9})(?!\d)"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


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
)
_TOO_LARGE = _any_of(
    r"context[ _](?:length|window|size)",  # Ollama says by how much, and so names no window
    r"(?:prompt|input) (?:is )?too long|prompt exceeds max length",
    r"token count.{0,40}exceeds",
    r"reduce the length of the messages|too many tokens|token limit",
    r"^413\b|(?:request|payload|entity|body)[ _]too[ _]large|length limit exceeded",
)
_CONTENT_FILTER = _any_of(
    r"content exists risk",  # DeepSeek: deepseek-ai/awesome-deepseek-integration, issue 13
    # Alibaba: CommandCodeAI/command-code, issue 813
    r"data_?inspection_?failed|inappropriate content",
    r"content violates",  # xAI: UKGovernmentBEIS/inspect_ai, pull request 2267
    r"content was flagged",  # OpenAI: CyberStrikeus/CyberStrike, issue 111
    r"content[ _](?:filter|policy)",
)
_THROTTLED = _any_of(r"throttling|rate.?limit|too many requests")
_ACCOUNT = _any_of(r"balance|credit|quota|billing|arrearage|api.key")


def kind_of(error: RequestError, *, model_has_answered: bool) -> ErrorKind:
    """Return what the provider objects to.

    A request that a model calls invalid after it accepted earlier ones is taken to be refused for
    the content that came since.
    """
    if error.code == "CONTEXT_WINDOW_EXCEEDED" or error.status == 413:
        return "too-large"
    if error.code in ("QUOTA", "RATE_LIMIT") or _THROTTLED.search(error.message):
        return "other"
    if _TOO_LARGE.search(error.message) or named_window(error.message):
        return "too-large"
    if _CONTENT_FILTER.search(error.message):
        return "content"
    invalid = error.code == "INVALID_REQUEST" and not _ACCOUNT.search(error.message)
    return "content" if invalid and model_has_answered else "other"


def named_window(message: str) -> int | None:
    """Return the window size in tokens that an error's message gives, if any."""
    found = _NAMED_WINDOW.search(message)
    if found is None:
        return None
    digits = found[found.lastindex or 0]  # each pattern has one group, and one pattern matched
    size = int(digits.replace(",", ""))
    return size if size >= _SMALLEST_WINDOW else None
