"""Decides which events of the log an anchor may quote.

It must not repeat the *tail*, the newest messages, which stay in the window. Nor may it quote what
the provider has refused, since the next request would be refused too.
"""

from collections.abc import Container, Sequence

from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.rules.session.meter import meter_tokens
from ctxtray.rules.session.provider_errors import MAY_BE_CONTENT, kind_of
from ctxtray.rules.session.state import Node

# A request at most this many tokens above the largest accepted one is not suspected for its size.
_HARMLESS_GROWTH = 4000


class QuoteScope(Struct, frozen=True):
    """What one anchor may quote: every event but those in the tail or that were refused."""

    tail_from: int
    """The first seq of the tail, which stays in the model's view."""
    archived: Container[int]
    """The seqs that leave the window. One can be past `tail_from`, if only its stub stays."""
    refused_output: Sequence[range] = ()
    """The seqs of the model's and the tools' messages that the provider may object to."""
    refused_words: Sequence[range] = ()
    """The same for the prompts: what the person, another agent or a plugin sent to the agent."""
    unread: Container[int] = ()
    """The seqs of the person's long messages that are archived before the model has seen them."""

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
        """Tell whether the provider objects to the prompt at this seq."""
        return any(seq in seqs for seqs in self.refused_words)


class RefusedContent:
    """Follows a log to find the messages that a provider may have refused.

    A provider does not say which message it objects to, so each rollover widens the suspicion:

    1. The first leaves out what the model and its tools added since the last accepted request.
    2. If the request after it is refused too, the next also leaves out the prompts that were new in
       the first refused request. A prompt is a message to the agent, usually the person's.
    3. After that, all prompts since the last accepted request are left out.
    """

    def __init__(self) -> None:
        self._output: list[range] = []
        self._words: list[range] = []
        """With `_output`, what earlier rollovers have left out. It stays out for good."""
        self._last_seq = -1
        self._accepted_seq = -1
        """The last message of the last request that the provider accepted."""
        self._route = ("", "")
        """The provider and the model."""
        self._accepted_route: tuple[str, str] | None = None
        self._tokens = 0
        self._accepted_tokens = 0
        """The size of the largest request that this model has accepted."""
        self._clear_suspicion()

    def _clear_suspicion(self) -> None:
        self._first_refused = range(0)
        """The seqs that were new in the first refused request."""
        self._suspects = range(0)
        """The seqs whose prompts the next anchor leaves out."""
        self._rollovers = 0
        """How many rollovers have followed a refusal since the last accepted request."""
        self.is_refused = False
        """Whether the last request may have been refused for content still in the window."""

    def add(self, message: ev.Message, removed: Sequence[Node]) -> None:
        """Record a message that has entered the window in place of the `removed` ones."""
        if message.role == "assistant":  # a reply shows that the request was accepted
            self._accepted_seq = self._last_seq
            self._accepted_route = self._route
            self._accepted_tokens = max(self._accepted_tokens, self._tokens)
            self._clear_suspicion()
        elif message.role in ("anchor", "summary") and self.is_refused:
            self._output, self._words = self.ranges()
            self.is_refused = False
            if message.role == "anchor":  # a summary keeps the newest steps, which stay suspect
                self._rollovers += 1
        self._last_seq = message.seq
        self._tokens += meter_tokens(message) - sum(node.tokens for node in removed)

    def change_route(self, header: ev.RequestHeader) -> None:
        """Record the model of the coming requests. A new model has refused nothing yet."""
        route = (header.provider, header.model)
        if route != self._route:
            self._route = route
            self._accepted_tokens = 0
            self._rollovers = 0

    def refuse(self, error: ev.RequestError) -> None:
        """Record a failed request, and decide which prompts are now suspected."""
        kind = kind_of(error, model_has_answered=self._accepted_route == self._route)
        self.is_refused = kind in MAY_BE_CONTENT
        if not self.is_refused:
            return
        if not self._first_refused:
            self._first_refused = self._unaccepted_seqs()
        failed_rollovers = self._rollovers
        if kind == "unknown" and self._tokens > self._accepted_tokens + _HARMLESS_GROWTH:
            # The request's size may be the cause, and only a second rollover rules that out.
            failed_rollovers -= 1
        if failed_rollovers <= 0:
            self._suspects = range(0)
        elif failed_rollovers == 1:
            self._suspects = self._first_refused
        else:
            self._suspects = self._unaccepted_seqs()

    def ranges(self) -> tuple[list[range], list[range]]:
        """Return the refused seqs of the model and its tools, and those of the prompts."""
        if not self.is_refused:
            return self._output, self._words
        return [*self._output, self._unaccepted_seqs()], [*self._words, self._suspects]

    def _unaccepted_seqs(self) -> range:
        return range(self._accepted_seq + 1, self._last_seq + 1)
