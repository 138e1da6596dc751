"""Fitting the person's words into a number of tokens."""

from msgspec import Struct

from ctxtray.rules.carry.quoting import Quoter, common_cap
from ctxtray.rules.carry.scope import Scope
from ctxtray.rules.carry.words import PASTE_START, Utterance, Words
from ctxtray.rules.session.estimate import rough_tokens

_BARE_REPLY_TOKENS = 3  # such as "B"
_QUESTION_TOKENS, _BARE_REPLY_QUESTION_TOKENS, _SQUEEZED_QUESTION_TOKENS = 70, 200, 40
_SHORT_MESSAGE_CHARACTERS = 300
_USUAL_MESSAGE_TOKENS = 16  # or more, with the label
_NEWEST_SHARE = (
    0.75  # when some must be left out; the rest goes first to short messages, since rules are short
)
_NOTE_TOKENS = 70  # for the line that says what was left out

_EARLIER = (
    "Earlier messages, oldest first. They belong to earlier turns, so do not answer them again; "
    "the rules and decisions in them hold unless a later message changes them."
)
_LATEST = {
    None: "The request in progress:",
    "completed": "The latest request. You ended that turn with an answer:",
    "aborted": "The latest request. The person stopped that turn, so do not take it up again unless asked:",
}
_UNFINISHED = "The latest request. Its turn broke off, so it may be unfinished:"
_ENDING_NOTES = {"completed": "", "aborted": "the person stopped this turn"}
_REFUSED = "(Left out, because the provider refuses it. Do not read it; ask the person to put it differently.)"


class _Entry(Struct):
    """A message with the text that frames it, and the least and the most tokens that the message itself takes."""

    utterance: Utterance
    before: str
    after: str
    frame_tokens: int
    least: int
    full: int

    @property
    def smallest(self) -> int:
        return self.frame_tokens + self.least


class WordsWriter:
    """Writes the person's words for one anchor or checkpoint. Only `for_model` do they come with directions."""

    def __init__(self, words: Words, quote: Quoter, *, for_model: bool = True) -> None:
        self._words, self._quote, self._for_model, self._request = (
            words,
            quote,
            for_model,
            words.request,
        )
        self._marked_turn = self._request.turn if self._request and for_model else None
        """Its heading already says how it ended."""
        self._scope = Scope(0, ())
        """Of the draft in hand."""
        self._entries: dict[tuple[int, bool], _Entry] = {}
        """A second draft measures nothing again."""

    def write(self, scope: Scope, tokens: int) -> str:
        """All messages if they fit. Else long pastes are shortened in the middle, and then the oldest are left out."""
        words, request, self._scope = self._words, self._request, scope
        said = [utterance for utterance in words.said if not scope.in_tail(utterance.seq)]
        heading = (
            _LATEST.get(words.endings.get(request.turn), _UNFINISHED)
            if request and self._for_model
            else ""
        )
        texts = self._fit(said, tokens - self._quote.measure(_EARLIER + heading) - _NOTE_TOKENS)
        left_out = sorted(
            [*words.forgotten, *(utterance.seq for utterance in said if id(utterance) not in texts)]
        )
        lines = [_EARLIER] if self._for_model and said and said[0] is not request else []
        for utterance in said:
            if left_out and utterance.seq >= left_out[0]:
                lines.append(_left_out_note(left_out))
                left_out = []
            if text := texts.get(id(utterance)):
                lines += [heading, f"Request: {text}"] if utterance is request else [text]
        if request is None:
            lines.append(
                "Request: (none from the person; any goal or prompt from dsh is under the state)"
            )
        elif id(request) not in texts:
            where = (
                "It follows this message."
                if scope.in_tail(request.seq)
                else "Read it with ctx_history."
            )
            lines += [heading, f"Request: [seq {request.seq}] ({where})"]
        return "\n".join(filter(None, lines))

    def _fit(self, said: list[Utterance], tokens: int) -> dict[int, str]:
        """The text of each message that is shown, by the `id` of its utterance."""
        newest = (
            utterance.excerpt.text for utterance in said[-max(1, tokens // _USUAL_MESSAGE_TOKENS) :]
        )
        self._quote.prepare([text for text in newest if len(text) <= PASTE_START])
        foremost = [u for u in said if u is self._request or u is self._words.said[0]]
        entries = self._seat_foremost(foremost, tokens)
        seated_first = set(map(id, foremost))
        others = [utterance for utterance in reversed(said) if id(utterance) not in seated_first]
        room = tokens - sum(entry.smallest for entry in entries)
        seated = self._newest(others, room, squeezed=False)
        if len(seated) < len(others):
            seated = self._newest(others, room, squeezed=True)
        entries += (
            seated if len(seated) == len(others) else self._leave_some_out(others, seated, room)
        )
        free = tokens - sum(entry.frame_tokens for entry in entries)
        flexible = [(entry.least, entry.full) for entry in entries if entry.least < entry.full]
        cap = common_cap(
            flexible, free - sum(entry.full for entry in entries if entry.least == entry.full)
        )
        return {
            id(entry.utterance): self._text(entry, max(entry.least, min(entry.full, cap)))
            for entry in entries
        }

    def _seat_foremost(self, foremost: list[Utterance], tokens: int) -> list[_Entry]:
        """The opening request and the latest each get up to a quarter before any other message gets a word."""
        entries = [self._measure(utterance, squeezed=False) for utterance in foremost]
        for entry in entries:
            if not self._is_unread(entry.utterance):
                entry.least = min(entry.full, max(entry.least, tokens // 4))
            share = (
                tokens // 3 if len(self._words.said) > len(foremost) else tokens // len(foremost)
            )
            entry.least = min(entry.least, share - entry.frame_tokens)
        return [entry for entry in entries if entry.least >= min(entry.full, 40)]

    def _newest(self, newest_first: list[Utterance], room: int, *, squeezed: bool) -> list[_Entry]:
        entries = []
        for age, utterance in enumerate(newest_first):
            key = id(utterance), squeezed and age > 2 and bool(utterance.question)
            if (entry := self._entries.get(key)) is None:
                entry = self._entries[key] = self._measure(utterance, squeezed=key[1])
            if (room := room - entry.smallest) < 0:
                break
            entries.append(entry)
        return entries

    def _leave_some_out(
        self, newest_first: list[Utterance], seated: list[_Entry], room: int
    ) -> list[_Entry]:
        """Gives up the oldest of the seated, so that a few pastes cannot push out every earlier rule."""
        taken, entries = sum(entry.smallest for entry in seated), list(seated)
        while entries and taken > room * _NEWEST_SHARE:
            taken -= entries.pop().smallest
        older = newest_first[len(entries) :]
        short = [
            utterance
            for utterance in older
            if utterance.excerpt.length <= _SHORT_MESSAGE_CHARACTERS
        ]
        entries += self._newest(short, room - taken, squeezed=True)
        long = [
            utterance for utterance in older if utterance.excerpt.length > _SHORT_MESSAGE_CHARACTERS
        ]
        return entries + self._newest(
            long, room - sum(entry.smallest for entry in entries), squeezed=True
        )

    def _measure(self, utterance: Utterance, *, squeezed: bool) -> _Entry:
        quote, text = self._quote, utterance.excerpt.text
        before, after = self._frame(utterance, squeezed)
        if self._scope.withholds_words(utterance.seq):
            return _Entry(
                utterance, before + _REFUSED, "", quote.measure(before + _REFUSED) + 2, 0, 0
            )
        if len(text) <= 3 * PASTE_START:
            least = full = quote.measure(quote.mask(text)) if text else 0
        else:  # masking all of a long paste would be slow, and a masked value is seldom longer than the value
            least = full = round(quote.measure(text) * 1.02) + 10
        if (
            len(text) > PASTE_START
        ):  # a quarter goes to its end, and a line that is cut may be dropped
            least = min(full, 4 * quote.measure(text[: PASTE_START + 100]) // 3 + 40)
        frame_tokens = quote.measure(before + after) + 2
        return _Entry(
            utterance,
            before,
            after,
            frame_tokens,
            least,
            least if self._is_unread(utterance) else full,
        )

    def _frame(self, utterance: Utterance, squeezed: bool) -> tuple[str, str]:
        notes, after, quote = [utterance.note], "", self._quote
        if self._is_unread(utterance):
            notes.append("too large for the window, so you have not read it")
        elif (
            ending := self._words.endings.get(utterance.turn)
        ) and utterance.turn != self._marked_turn:
            notes.append(_ENDING_NOTES.get(ending, "this turn broke off unfinished"))
        if utterance.question:
            is_bare = (
                utterance.is_answer or rough_tokens(utterance.excerpt.text) <= _BARE_REPLY_TOKENS
            )
            most = _BARE_REPLY_QUESTION_TOKENS if is_bare else _QUESTION_TOKENS
            most = _SQUEEZED_QUESTION_TOKENS if squeezed else most
            if utterance.is_answer:
                notes.append(f'answering your question "{quote.line(utterance.question, most)}"')
            elif self._scope.may_quote(utterance.question_seq):
                after = f'\n  (just after you said: "{quote.line(utterance.question, most, from_end=True)}")'
        return f"[seq {utterance.seq}] " + "".join([f"({note}) " for note in notes if note]), after

    def _is_unread(self, utterance: Utterance) -> bool:
        return utterance.unread or utterance.seq in self._scope.unread

    def _text(self, entry: _Entry, tokens: int) -> str:
        excerpt, quote = entry.utterance.excerpt, self._quote
        if not entry.full:
            return entry.before + entry.after
        is_whole = tokens == entry.full and excerpt.length <= PASTE_START
        return (
            entry.before
            + (quote.mask(excerpt.text) if is_whole else quote.verbatim(excerpt, tokens))
            + entry.after
        )


def _left_out_note(seqs: list[int]) -> str:
    listed = ", ".join(map(str, seqs)) if len(seqs) <= 12 else f"{seqs[0]}-{seqs[-1]}"
    return (
        f"[… {len(seqs):,} of the person's messages are left out for room, at seqs {listed}. "
        'ctx_history search with role "person" lists them. …]'
    )
