"""Session text made fit to repeat: masked first, then cut to a budget."""

from ctxtray.rules.estimate import fitting_length
from ctxtray.rules.masking import Masker
from ctxtray.rules.recap import Excerpt
from ctxtray.text import well_formed

WITHHELD = "(withheld: the private terms cannot be read)"

_MASKING_MARGIN = 2000


class Quoter:
    """With no masker, because the private terms cannot be read, all free text is withheld."""

    def __init__(self, masker: Masker | None) -> None:
        self._masker = masker

    def line(self, text: str, tokens: int) -> str:
        return " ".join(self.block(text, tokens).split())

    def block(self, text: str, tokens: int, *, keep_end: bool = False) -> str:
        """`keep_end` leaves out the middle instead of the end, for text that grows by appending."""
        if self._masker is None:
            return WITHHELD
        reach = tokens * 4 + _MASKING_MARGIN
        if len(text) > 2 * reach:
            text = f"{text[:reach]}\n{text[-reach:]}"
        text = self._masker(well_formed(text.strip()))
        if fitting_length(text, tokens) == len(text):
            return text
        if not keep_end:
            return text[: fitting_length(text, tokens)] + "…"
        head, tail = fitting_length(text, tokens // 3), fitting_length(text[::-1], tokens - tokens // 3)
        return f"{text[:head]}\n[…]\n{text[len(text) - tail :]}"

    def cite(self, excerpt: Excerpt, tokens: int) -> str:
        return f"[seq {excerpt.seq}] {self.line(excerpt.text, tokens)}"

    def items(self, texts: list[str], tokens: int) -> list[str]:
        """As many as fit, and a count of the rest."""
        if self._masker is None:
            return [WITHHELD] if texts else []
        lines: list[str] = []
        for text in texts:
            lines.append(self.line(text, 50))
            if fitting_length(joined := " - ".join(lines), tokens) < len(joined):
                return [*lines[:-1], f"… and {len(texts) - len(lines) + 1} more"]
        return lines
