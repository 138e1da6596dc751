"""Updating a `Session` with its requests to the model: their sizes, costs and errors.

A request has three sizes: the *count* that the provider reports, dsh's own figure (its *meter*, at
four characters to a token), and our estimate. A *compaction* is a rollover or dsh's summary.
"""

import re
from typing import Literal

from msgspec.structs import replace

from ctxtray.logs import events as ev
from ctxtray.rules.session.count_check import CountCheck, Reading, may_repeat_cached
from ctxtray.rules.session.estimate import weigh_text
from ctxtray.rules.session.meter import OVERHEAD, meter_text_tokens
from ctxtray.rules.session.provider_errors import kind_of, named_window
from ctxtray.rules.session.state import Failure, Replacement, RequestSize, Session, append_recent
from ctxtray.text import clip, well_formed

_MAX_REQUEST_SIZES = 120
_ERROR_LENGTH = 500
# The id of a compaction that is a rollover, and so asked no model: 32 hex digits, or a command's id
# and the window's number, as in "abc-w2". dsh's own ids are UUIDs.
_ROLLOVER_ID = re.compile(r"[0-9a-f]{32}|.+-w\d+")


def follow(session: Session, event: ev.Event) -> None:
    """Apply an event about the model, a request to it, or a compaction."""
    if type(event) is ev.RequestHeader:
        _change_header(session, event)
    elif type(event) is ev.RequestContext:
        session.route = replace(session.route, context_window=event.window)
    elif type(event) is ev.ModelSelected:
        session.switching = True
    elif type(event) is ev.Attempt:
        _record_attempt(session, event)
    elif type(event) is ev.RetryStarted:
        session.meter.retry(event.turn, event.step)
    elif type(event) is ev.CompactionStart:
        session.compaction_count += 1
        session.compacting = True
        _forget_uncompacted_size(session)
    elif type(event) is ev.ReplacedTokens:
        compaction_id = event.compaction_id and well_formed(event.compaction_id)
        session.next_replacement = Replacement(event.seq, event.tokens, compaction_id)
        if event.summarised_by:
            route = well_formed(event.summarised_by)
            session.spending.side_request(event.time, route, event.usage)
        _forget_uncompacted_size(session)
    elif type(event) is ev.CompactionEnd:
        session.compacting = False
        if event.error is not None:
            session.compaction_errors += 1
            if not _ROLLOVER_ID.fullmatch(event.id):
                session.spending.side_request(event.time, session.route.key)
            _record_failure(session, event.seq, "compaction", ev.RequestError(event.error))


def record_usage(session: Session, event: ev.Event, usage: ev.Usage) -> None:
    """Record the provider's count for a request, and update our estimate if it is plausible."""
    previous_tokens = session.meter.last_tokens or 0
    is_new = session.meter.report(usage)
    if may_repeat_cached(usage):
        usage = session.count_check.correct_double_count(
            usage, session.likely_tokens, has_all_text=session.tools_tokens > 0
        )
    session.spending.request(event.time, session.route.key, usage, is_new=is_new)
    if is_new:
        # dsh did not summarise after the previous request, so its line must be above that size.
        if not session.compaction_tried:
            session.max_uncompacted_tokens = max(session.max_uncompacted_tokens, previous_tokens)
        session.compaction_tried = False
    elif session.request_sizes:  # this report replaces the last
        session.request_sizes.pop()

    is_plausible = _check_count(session, usage)
    if is_plausible:
        session.resent_weights.clear()  # the count includes any context that dsh sent again
        session.estimator.sample(usage.prompt, session.fixed_weight)
        tokens = usage.prompt
    else:
        tokens = session.likely_tokens
    size = RequestSize(event.seq, event.time, tokens, session.window_no)
    append_recent(session.request_sizes, size, _MAX_REQUEST_SIZES)


def _check_count(session: Session, usage: ev.Usage) -> bool:
    """Compare the provider's count with dsh's own figure, and return whether it is plausible."""
    if usage.step == 1:
        # At a turn's start some providers drop earlier reasoning, so growth cannot be compared.
        session.count_check.last = None
    metered = session.surface_tokens - session.reasoning_tokens
    metered += session.tools_tokens + session.hidden_system_tokens
    # Without the tools' definitions the log lacks part of the request, so no count is too high.
    window = session.route.context_window if session.tools_tokens else None
    reading = Reading(usage.prompt, metered, session.estimator.cjk)
    return session.count_check.accepts(reading, window)


def record_acceptance(session: Session) -> None:
    """Record that the provider has accepted the current surface as a request."""
    estimator = session.estimator
    session.resent_weights.clear()
    if estimator.last and not estimator.changed_weight:  # the reply came with a plausible count
        tokens = estimator.last.count
    else:
        estimator.uncounted += 1
        tokens = session.likely_tokens
    session.refused = None
    session.accepted_seq = session.surface_seq
    session.accepted_route = session.route.key
    session.opening_tokens = session.opening_tokens or tokens
    session.max_accepted_tokens = max(session.max_accepted_tokens, tokens)
    if session.too_large and tokens >= session.too_large.request_tokens:
        session.too_large = None


def _record_attempt(session: Session, attempt: ev.Attempt) -> None:
    """Record a request that produced no reply, and what its error shows about the window's size."""
    if attempt.usage:
        record_usage(session, attempt, attempt.usage)
    if attempt.failure is None:
        return
    failure = _record_failure(session, attempt.seq, "request", attempt.failure)
    session.refused = failure
    # Some providers sign the model's thinking, and refuse it once an earlier message has changed.
    if failure.kind == "signature" and failure.route not in session.signing_routes:
        session.signing_routes.append(failure.route)
    if failure.kind != "too-large":
        return
    if not session.too_large or failure.request_tokens < session.too_large.request_tokens:
        session.too_large = failure
    if session.max_accepted_tokens > failure.cap(failure.request_tokens):
        session.max_accepted_tokens = 0  # the provider's limit has dropped


def _record_failure(
    session: Session, seq: int, during: Literal["request", "compaction"], error: ev.RequestError
) -> Failure:
    """Classify an error, add it to the recent failures, and return the record."""
    route = session.route.key
    message = shorten_error(error.message)
    has_answered = session.accepted_route == route
    kind = kind_of(replace(error, message=message), model_has_answered=has_answered)
    failure = Failure(
        seq=seq,
        during=during,
        route=route,
        message=message,
        kind=kind,
        window=named_window(message) if kind == "too-large" else None,
        code=shorten_error(error.code),
        request_tokens=session.likely_tokens,
    )
    append_recent(session.failures, failure)
    return failure


def _change_header(session: Session, header: ev.RequestHeader) -> None:
    """Record the model, the tools and the system prompt that the next requests will use."""
    route = replace(
        session.route,
        provider=well_formed(header.provider),
        model=well_formed(header.model),
        max_tokens=header.max_tokens,
    )
    if route.key != session.route.key:  # what we learnt of the last model no longer holds
        session.estimator.change_tokenizer()
        session.max_accepted_tokens = 0
        session.too_large = None
        session.count_check = CountCheck()
        _forget_uncompacted_size(session)
    session.route = route
    session.switching = False
    session.tools_tokens = _header_tokens(header.tools)
    session.hidden_system_tokens = _header_tokens(header.system)
    session.preamble.set_tools(header.tools, session.tools_tokens)

    weight = weigh_text(header.tools + header.system)
    if weight != session.header_weight:
        session.estimator.revise(session.header_weight, weight)
        session.header_weight = weight


def _header_tokens(text: str) -> int:
    return OVERHEAD + meter_text_tokens(text) if text else 0


def _forget_uncompacted_size(session: Session) -> None:
    """Forget how far dsh let the window grow without a summary, and skip the last request too."""
    session.compaction_tried = True
    session.max_uncompacted_tokens = 0


def shorten_error(text: str) -> str:
    return well_formed(clip(text, _ERROR_LENGTH))
