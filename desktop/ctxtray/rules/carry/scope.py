"""Which events an anchor may quote."""

from collections.abc import Container, Sequence

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.session.provider_errors import kind_of


class Scope(Struct, frozen=True):
    """The events behind one cut. Those of the tail are still in view, and those that the provider refused stay out."""

    tail_from: int
    archived: Container[int]
    """The seqs that this cut takes. After an edit, one of them can be higher than `tail_from`."""
    refused_output: Sequence[range] = ()
    refused_words: Sequence[range] = ()
    unread: Container[int] = ()
    """The pastes that this cut takes before the model has seen them."""

    def in_tail(self, seq: int) -> bool:
        return seq >= self.tail_from and seq not in self.archived

    def may_quote(self, seq: int) -> bool:
        """Whether what the model or a tool wrote at this seq belongs in the anchor."""
        return not self.in_tail(seq) and not any(seq in seqs for seqs in self.refused_output)

    def withholds_words(self, seq: int) -> bool:
        return any(seq in seqs for seqs in self.refused_words)


class RefusedContent:
    """What a provider's content filter objects to. Quoting it in any later anchor would block the session again."""

    def __init__(self) -> None:
        self._output: list[range] = []
        self._words: list[range] = []
        self._last_seq = self._accepted_seq = -1
        self._start_over()

    def _start_over(self) -> None:
        self._prompts: list[int] = []
        """The person's messages that the provider has not accepted."""
        self._suspects: list[int] = []
        self._refusals = 0
        self._has_results = self._cut_in_vain = False
        self.is_refused = False
        """The last request was refused for its content, and no cut has come since."""

    def add(self, message: ev.Message) -> None:
        if message.role == "assistant":
            self._accepted_seq = self._last_seq
            self._start_over()
        elif message.role == "person":
            self._prompts.append(message.seq)
        elif message.role in ("anchor", "summary") and self.is_refused:
            self._output, self._words = self.ranges()
            self._cut_in_vain, self.is_refused = True, False
        self._has_results |= message.role == "tool"
        self._last_seq = message.seq

    def refuse(self, error: ev.RequestError) -> None:
        self.is_refused = kind_of(error, model_has_answered=self._accepted_seq >= 0) == "content"
        self._refusals += self.is_refused
        # The person's own words are the last to be blamed: one unexplained refusal may be the provider's fault.
        names_a_filter = kind_of(error, model_has_answered=False) == "content"
        if self._cut_in_vain:
            self._suspects = list(self._prompts)
        elif not self._has_results and (names_a_filter or self._refusals > 1):
            self._suspects = self._prompts[:-1] or list(self._prompts)

    def ranges(self) -> tuple[list[range], list[range]]:
        """The refused seqs of the model and its tools, and those of the person."""
        if not self.is_refused:
            return self._output, self._words
        output = range(self._accepted_seq + 1, self._last_seq + 1)
        return [*self._output, output], [
            *self._words,
            *(range(seq, seq + 1) for seq in self._suspects),
        ]
