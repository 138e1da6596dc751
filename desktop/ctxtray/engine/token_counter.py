"""Counting tokens with tiktoken, which is loaded in the background when first needed.

Wide characters, such as Chinese ones, are counted apart from narrow ones, since models differ in
what each kind costs.
"""

import os
import re
import threading
from collections.abc import Callable

from ctxtray.app_log import log_crash
from ctxtray.engine.publisher import Publisher
from ctxtray.rules.session.estimate import ScriptTokens, TokenCounter, by_script
from ctxtray.system import tokenizer

_WIDE = re.compile("[\u0800-\U0010ffff]+")
# A long text is counted by a sample of slices, which make up about a tenth of it.
_SAMPLE_ONE_IN = 10
_SLICE = 400  # characters
_FEWEST_SLICES = 8
_MOST_SLICES = 64


class TokenizerLoader:
    """Holds the token counter in use: the script-aware one until tiktoken has loaded."""

    def __init__(self, publisher: Publisher) -> None:
        self.count_tokens: TokenCounter = by_script
        self._publisher = publisher
        self._tried_mtime: float | None = None
        """When the ranks file that we last tried to load was modified."""

    def start_loading(self) -> None:
        """Start to load tiktoken if its ranks have been downloaded, and were not tried yet."""
        if self.count_tokens is not by_script:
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
            count_tokens = load_counter()
            if count_tokens:
                self.count_tokens = count_tokens
                self._publisher.change(lambda state: setattr(state, "tokenizer", "tiktoken"))
        except Exception as error:  # the script-aware estimate goes on serving
            log_crash(error)


def load_counter() -> TokenCounter | None:
    """Return the counter that uses tiktoken, or None if its ranks are missing."""
    if not tokenizer.have_ranks():
        return None
    os.environ["TIKTOKEN_CACHE_DIR"] = str(tokenizer.ranks_path().parent)
    import tiktoken

    return counter_of(tiktoken.get_encoding(tokenizer.ENCODING).encode_ordinary)


def counter_of(encode: Callable[[str], list[int]]) -> TokenCounter:
    """Return a counter that weighs narrow and wide text with this tokenizer."""

    def count_tokens(text: str) -> ScriptTokens:
        sample = _sample(text)
        wide = 0 if sample.isascii() else len(encode("".join(_WIDE.findall(sample))))
        narrow = max(0, len(encode(sample)) - wide)
        scale = len(text) / max(1, len(sample))
        return round(narrow * scale), round(wide * scale)

    return count_tokens


def _sample(text: str) -> str:
    """Return even slices of a long text. They weigh it within a few percent, in bounded time."""
    count = min(_MOST_SLICES, max(_FEWEST_SLICES, len(text) // (_SAMPLE_ONE_IN * _SLICE)))
    if len(text) <= count * _SLICE:
        return text
    stride = len(text) // count
    return "".join(text[start : start + _SLICE] for start in range(0, count * stride, stride))
