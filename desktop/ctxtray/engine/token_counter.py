"""Counting tokens with tiktoken, which is loaded in the background when it is first needed.

tiktoken needs its vocabulary, the "ranks" file, which the user may have downloaded. Without it, the
engine estimates tokens from the number of characters (`weigh_text`).

A counter returns the pair (Latin tokens, CJK tokens), since models differ in what each kind costs.
CJK stands for Chinese, Japanese and Korean, and Latin for the rest.
"""

import os
import re
import threading
from collections.abc import Callable

from ctxtray.app_log import log_crash
from ctxtray.engine.publisher import Publisher
from ctxtray.rules.session.estimate import TokenCounter, Weight, weigh_text
from ctxtray.system import tokenizer

# As in `weigh_text`, all that takes three or more bytes in UTF-8 counts as CJK, even an emoji.
_CJK = re.compile("[\u0800-\U0010ffff]+")
# A long text is counted by a sample of slices, which make up about a tenth of it.
_SAMPLE_ONE_IN = 10
_SLICE_LENGTH = 400  # characters
_MIN_SLICES = 8
_MAX_SLICES = 64


class TokenizerLoader:
    """Holds the counter in use, and switches it to tiktoken once that has loaded."""

    def __init__(self, publisher: Publisher) -> None:
        self.count_tokens: TokenCounter = weigh_text
        self._publisher = publisher
        self._tried_mtime: float | None = None
        """When the ranks file that we last tried to load was modified."""

    def start_loading(self) -> None:
        """Start loading tiktoken in a thread, unless the ranks file is missing or was tried."""
        if self.count_tokens is not weigh_text:
            return
        try:
            mtime = tokenizer.ranks_path().stat().st_mtime
        except OSError:
            return
        if mtime != self._tried_mtime:
            self._tried_mtime = mtime
            threading.Thread(target=self._load, daemon=True).start()

    def _load(self) -> None:
        try:
            if not tokenizer.have_ranks():
                return
            os.environ["TIKTOKEN_CACHE_DIR"] = str(tokenizer.ranks_path().parent)
            import tiktoken

            encoding = tiktoken.get_encoding(tokenizer.ENCODING)
            self.count_tokens = counter_of(encoding.encode_ordinary)
            self._publisher.change(lambda state: setattr(state, "tokenizer", "tiktoken"))
        except Exception as error:  # the estimate from characters stays in use
            log_crash(error)


def counter_of(encode: Callable[[str], list[int]]) -> TokenCounter:
    """Return a counter of Latin and CJK tokens that uses the tokenizer function `encode`."""

    def count_tokens(text: str) -> Weight:
        sample = _sample(text)
        cjk = 0 if sample.isascii() else len(encode("".join(_CJK.findall(sample))))
        latin = max(0, len(encode(sample)) - cjk)
        scale = len(text) / max(1, len(sample))
        return round(latin * scale), round(cjk * scale)

    return count_tokens


def _sample(text: str) -> str:
    """Return a short text whole, and of a long one some evenly spaced slices, joined.

    Counting the slices takes bounded time, and scales up to within a few percent of the true count.
    """
    slices_in_text = len(text) // _SLICE_LENGTH
    slice_count = min(_MAX_SLICES, max(_MIN_SLICES, slices_in_text // _SAMPLE_ONE_IN))
    if len(text) <= slice_count * _SLICE_LENGTH:
        return text
    stride = len(text) // slice_count
    starts = range(0, slice_count * stride, stride)
    return "".join(text[start : start + _SLICE_LENGTH] for start in starts)
