"""The wordings are those of the sources named in rules/session/provider_errors.py."""

import pytest

from ctxtray.logs.events import RequestError
from ctxtray.rules.session.provider_errors import kind_of, named_window

OVERFLOWS = {
    "request (30412 tokens) exceeds the available context size (30000 tokens)": 30_000,
    "the request exceeds the available context size, try increasing it": None,
    "This model's maximum context length is 16384 tokens. "
    "However, you requested 122946 tokens": 16_384,
    "The decoder prompt (length 21535) is longer than the maximum model length of 16384.": 16_384,
    "The prompt (total length 25938) is too long to fit into the model "
    "(context length 4096).": 4096,
    "Input prompt (35247 tokens) is too long and exceeds limit of 1000": 1000,
    "prompt too long; exceeded max context length by 7232 tokens": None,
    "The prompt is too long: 267657, model maximum context length: 262143": 262_143,
    "Trying to keep the first 111490 tokens when context the overflows. "
    "However, the model is loaded with context length of only 32768 tokens, "
    "which is not enough.": 32_768,
    "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)": 7424,
    "The number of tokens to keep from the initial prompt is greater than the context length "
    "(n_keep: 13055>= n_ctx: 4096).": 4096,
    "prompt is too long: 213462 tokens > 200000 maximum": 200_000,
    "input length and `max_tokens` exceed context limit: 199759 + 8192 > 200000, "
    "decrease input length": 200_000,
    "Input tokens exceed the configured limit of 272000 tokens. "
    "Your messages resulted in 289650 tokens.": 272_000,
    "Your input exceeds the context window of this model": None,
    "Requested token count exceeds the model's maximum context length of 131,072 tokens": 131_072,
    "Input length (265330) exceeds model's maximum context length (262144).": 262_144,
    "The input token count (1196265) exceeds the maximum number of tokens "
    "allowed (1048575)": 1_048_575,
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens": 131_072,
    "Input length 140000 exceeds the maximum allowed input length of 131072 tokens.": 131_072,
    "The input (9000 tokens) is longer than the model's context length (8192 tokens).": 8192,
    "prompt token count of 130000 exceeds the limit of 128000": 128_000,
    "Your request exceeded model token limit: 262144 (requested: 291351)": 262_144,
    "Prompt contains 40000 tokens, too large for model with 32768 maximum context length": 32_768,
    "Range of input length should be [1, 129024]": 129_024,
    "413 status code (no body)": None,
    "Failed to buffer the request body: length limit exceeded": None,
    "Input token exceed the limit (request id: 2026091410)": None,
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 32768. "
    "Given: 40000 `inputs` tokens and 60 `max_new_tokens`": 32_768,
    "Input validation error: `inputs` must have less than 4096 tokens. Given: 4545": 4096,
    "Total tokens of multi-modal content and text exceed max message tokens": None,
    "Prompt tokens limit exceeded: 270000 > 163840": None,
    "Prompt 超长": None,
    "length of prompt_tokens (51353) must be less than max_seq_len (32768).": 32_768,
    "Total tokens of image and text exceed max message tokens": None,
    "max_tokens must be at least 1, got -160": None,
}


@pytest.mark.parametrize(("words", "window"), OVERFLOWS.items())
def test_an_overflow_is_known_by_its_words_and_gives_the_window_that_it_names(words, window):
    assert kind_of(RequestError(words, "INVALID_REQUEST"), model_has_answered=True) == "too-large"
    assert named_window(words) == window


@pytest.mark.parametrize(
    ("error", "answered", "kind"),
    [
        (
            RequestError("DeepSeek Messages request failed (413)", "INVALID_REQUEST", 413),
            True,
            "too-large",
        ),
        (
            RequestError("Too many tokens, please wait before trying again.", "RATE_LIMIT", 429),
            True,
            "other",
        ),
        (RequestError("Throttling error: Too many tokens", "PI_AI_ERROR"), True, "other"),
        (RequestError("Content Exists Risk", "INVALID_REQUEST", 400), False, "content"),
        (RequestError("Content violates usage guidelines.", "AUTH", 403), True, "content"),
        (RequestError("bad request", "INVALID_REQUEST", 400), True, "unknown"),
        (RequestError("Model Not Exist", "INVALID_REQUEST", 400), True, "other"),
        (RequestError("Invalid model name: m2", "INVALID_REQUEST", 400), True, "other"),
        (RequestError("Input token exceed the limit", "QUOTA", 400), True, "too-large"),
        (RequestError("Input tokens exceed your quota", "QUOTA", 400), True, "other"),
        (RequestError("context deadline exceeded", "SERVER", 500), True, "other"),
        (RequestError("Input image exceeds 5 MB", "INVALID_REQUEST", 400), True, "unknown"),
        (RequestError("`max_new_tokens` must be <= 1920", "INVALID_REQUEST"), False, "other"),
        (RequestError("Input tokens per minute exceeded", "INVALID_REQUEST"), True, "other"),
        (RequestError("messages.1: Invalid `signature` in `thinking` block"), True, "signature"),
        (RequestError("bad request", "INVALID_REQUEST", 400), False, "other"),
        (RequestError("Your credit balance is too low", "INVALID_REQUEST", 400), True, "other"),
        (RequestError("Insufficient Balance", "QUOTA", 402), True, "other"),
        (RequestError("Bad gateway", "SERVER", 502), True, "other"),
    ],
)
def test_the_kind_of_an_error(error, answered, kind):
    assert kind_of(error, model_has_answered=answered) == kind


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("messages.23.content.2: Invalid `data` in `redacted_thinking` block", "signature"),
        ("The request was rejected because it was considered high risk", "content"),
        # The rest are made up, in the manner of real ones.
        ("total message size 5943865 exceeds limit 2097152", "too-large"),
        ("Prompt must be fewer than 32768 tokens", "too-large"),
        ("请求的token长度超出模型最大限制", "too-large"),
        ("The input may contain sensitive information.", "content"),
        ("You exceeded your monthly token limit", "other"),
        ("Invalid max_tokens value, the valid range is [1, 8192]", "other"),
        ("This organization has been disabled.", "other"),
        ("Invalid 'input[4].call_id': string too long.", "unknown"),
    ],
)
def test_other_wordings_of_a_400(words, kind):
    assert kind_of(RequestError(words, "INVALID_REQUEST", 400), model_has_answered=True) == kind
