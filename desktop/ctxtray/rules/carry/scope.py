"""Which events an anchor may quote."""

from collections.abc import Container, Sequence

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.session.provider_errors import kind_of


class Scope(Struct, frozen=True):
    """The events behind one cut, less those that are still in view or that the provider refused."""

    tail_from: int
    archived: Container[int]
    """The seqs that this cut takes. After an edit, one of them can be higher than `tail_from`."""
    refused_output: Sequence[range] = ()
    refused_words: Sequence[range] = ()
    unread: Container[int] = ()
    """The pastes that this cut takes before the model has seen them."""

    def in_tail(self, seq: int) -> bool:
        """Tell whether the event at this seq stays in the model's view."""
        return seq >= self.tail_from and seq not in self.archived

    def is_refused(self, seq: int) -> bool:
        """Tell whether the provider objects to what the model or a tool wrote at this seq."""
        return any(seq in seqs for seqs in self.refused_output)

    def may_quote(self, seq: int) -> bool:
        """Tell whether what the model or a tool wrote at this seq belongs in the anchor."""
        return not self.in_tail(seq) and not self.is_refused(seq)

    def withholds_words(self, seq: int) -> bool:
        """Tell whether the provider objects to what the person wrote at this seq."""
        return any(seq in seqs for seqs in self.refused_words)


class RefusedContent:
    """Tracks what a provider's filter objects to. Quoting that would block the session again."""

    def __init__(self) -> None:
        self._output: list[range] = []
        self._words: list[range] = []
        self._last_seq = -1
        self._accepted_seq = -1
        self._start_over()

    def _start_over(self) -> None:
        self._prompts: list[int] = []
        """The person's messages that the provider has not accepted."""
        self._suspects: list[int] = []
        self._refusals = 0
        self._has_results = False
        self._cut_in_vain = False
        self.is_refused = False
        """The last request was refused for its content, and no cut has come since."""

    def add(self, message: ev.Message) -> None:
        """Follow a message that has joined the surface."""
        if message.role == "assistant":
            self._accepted_seq = self._last_seq
            self._start_over()
        elif message.role == "person":
            self._prompts.append(message.seq)
        elif message.role == "tool":
            self._has_results = True
        elif message.role in ("anchor", "summary") and self.is_refused:
            self._output, self._words = self.ranges()
            self._cut_in_vain = True
            self.is_refused = False
        self._last_seq = message.seq

    def refuse(self, error: ev.RequestError) -> None:
        """Follow a request that has failed."""
        self.is_refused = kind_of(error, model_has_answered=self._accepted_seq >= 0) == "content"
        if self.is_refused:
            self._refusals += 1
        # The person's words are blamed last: one unexplained refusal may be the provider's fault.
        names_a_filter = kind_of(error, model_has_answered=False) == "content"
        if self._cut_in_vain:
            self._suspects = list(self._prompts)
        elif not self._has_results and (names_a_filter or self._refusals > 1):
            self._suspects = self._prompts[:-1] or list(self._prompts)

    def ranges(self) -> tuple[list[range], list[range]]:
        """Return the refused seqs of the model and its tools, and those of the person."""
        if not self.is_refused:
            return self._output, self._words
        output = range(self._accepted_seq + 1, self._last_seq + 1)
        words = [range(seq, seq + 1) for seq in self._suspects]
        return [*self._output, output], [*self._words, *words]
