"""Updating a `Session` with the events of its log, one at a time.

    session = Session(session_id, version)
    for event in events:
        apply(session, event)

Most messages are appended to the surface, the list of messages that the model is sent. Three kinds
replace a range of it instead: dsh's summary, the anchor (the message that a rollover writes) and a
shortened tool result. See `state` for the other terms.

Every event of every log passes through here, so types are tested with `type(event) is`, which is
several times as fast as `match`.
"""

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

from msgspec.structs import replace

from ctxtray.i18n import _
from ctxtray.logs import events as ev
from ctxtray.logs.calls import OWN_TOOLS
from ctxtray.rules.carry.anchor_format import trigger_of
from ctxtray.rules.session.estimate import (
    CountCheck,
    TokenCounter,
    may_repeat_cached,
    weigh_message,
    weigh_text,
)
from ctxtray.rules.session.meter import (
    CHARACTERS_PER_TOKEN,
    OVERHEAD,
    meter_text_tokens,
    meter_tokens,
)
from ctxtray.rules.session.provider_errors import kind_of, named_window
from ctxtray.rules.session.state import (
    Closing,
    Failure,
    Node,
    Replacement,
    RequestSize,
    Session,
    TrimRecord,
)
from ctxtray.rules.session.subjects import subject_of, with_result
from ctxtray.rules.usage.spending import Spending
from ctxtray.rules.wording.notices import trim_mark_of
from ctxtray.text import clip, one_line, well_formed

T = TypeVar("T")

_MAX_REQUEST_SIZES = 120
_MAX_RECORDS = 8
_REQUEST_LENGTH = 80
_ERROR_LENGTH = 500
_REQUEST_SOURCES = (ev.CHAT_APP, ev.AGENT_MESSAGE, "schedule", "webhook")
# How dsh 0.2.1rc2 names a request whose usage it does not log: `session/title-llm-request` and
# `web/deepseek-search-llm-request`.
_SIDE_REQUEST_SUFFIX = "llm-request"
# The id of a compaction that is a rollover, and so asked no model. dsh's own ids are UUIDs.
_ROLLOVER_ID = re.compile(r"[0-9a-f]{32}|.+-w\d+")


def apply(
    session: Session, event: ev.Event, count_tokens: TokenCounter = weigh_text
) -> Sequence[Node]:
    """Update the session in place, and return the messages that the event removed from it.

    `count_tokens` weighs the text of a new message. The engine may pass a real tokenizer.
    """
    if event.time > session.updated_at:
        session.updated_at = event.time
    if event.seq >= 0:
        session.next_seq = event.seq + 1
    if type(event) is ev.Message:
        return _add_message(session, event, count_tokens)
    if type(event) is ev.Other:
        if event.type.endswith(_SIDE_REQUEST_SUFFIX):
            session.spending.side_request(event.time, session.route.key)
        return ()
    _follow_session(session, event)
    _follow_requests(session, event)
    session.work.follow(event)
    return ()


def _follow_session(session: Session, event: ev.Event) -> None:
    """Apply an event about the session's identity, folder or health, or about its turns."""
    if type(event) is ev.TurnStart:
        session.turn = event.turn
        session.last_error = None
    elif type(event) is ev.TurnEnd:
        session.turn = None
        session.spending.reported = False
        session.last_error = None
        if event.reason == "error":
            error = event.error or ev.RequestError()
            session.last_error = _shorten(error.message or error.code or event.reason)
    elif type(event) is ev.Header:
        session.id = well_formed(event.id)
        session.version = event.version
        session.created_at = event.time
        session.spending.inherited = event.is_fork or event.seed_length > 0
        session.cwd = event.cwd and well_formed(event.cwd)
        session.project = session.cwd
        session.parent = event.parent and well_formed(event.parent)
        session.origin = event.origin and well_formed(event.origin)
    elif type(event) is ev.Title:
        session.title = well_formed(event.title)
    elif type(event) is ev.GoalChanged:
        _set_first_request(session, event.objective)
    elif type(event) is ev.CommandRun and event.name == "handoff":
        # dsh makes no title from a command, and `/handoff resume` begins a session.
        _set_first_request(session, f"/{event.name} {event.words}")
    elif type(event) is ev.DirectoryChanged:
        session.cwd = well_formed(event.cwd)
    elif type(event) is ev.Break:
        _mark_unhealthy(session, event.health, event.note)
    elif type(event) is ev.SeedEnd:  # dsh has resumed or forked the session
        session.compacting = False
        session.uncompacted_prompt = 0
        session.too_large = None
        if event.inherited:  # the parent's costs and errors do not count as the fork's
            session.spending = Spending()
            session.inherited_until = event.seq
            session.work.stopped_short = None
            session.last_error = None


def _follow_requests(session: Session, event: ev.Event) -> None:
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
        _reset_uncompacted_prompt(session)
    elif type(event) is ev.ReplacedTokens:
        compaction_id = event.compaction_id and well_formed(event.compaction_id)
        session.next_replacement = Replacement(event.seq, event.tokens, compaction_id)
        if event.summarised_by:
            route = well_formed(event.summarised_by)
            session.spending.side_request(event.time, route, event.usage)
        _reset_uncompacted_prompt(session)
    elif type(event) is ev.CompactionEnd:
        session.compacting = False
        if event.error is not None:
            session.compaction_errors += 1
            if not _ROLLOVER_ID.fullmatch(event.id):
                session.spending.side_request(event.time, session.route.key)
            _record_failure(session, event.seq, "compaction", ev.RequestError(event.error))


# Messages


def _add_message(
    session: Session, message: ev.Message, count_tokens: TokenCounter
) -> Sequence[Node]:
    """Put a message on the surface, and return the messages that it replaces."""
    if message.usage:
        _record_usage(session, message, message.usage)
    if message.source in ev.RESENT_AFTER_CUT:
        # This context is sent again in each window, and must weigh the same even if a tokenizer has
        # been loaded in between.
        count_tokens = weigh_text
    latin, cjk = weigh_message(message, count_tokens)
    tokens = meter_tokens(message)
    node = Node(
        message.seq, message.role, tokens, latin, cjk, calls=0, label="", original_seq=message.seq
    )

    if message.role == "assistant" and session.awaits_own_reply and not message.usage:
        session.awaits_own_reply = False  # no request was made, so nothing was spent or learnt
    elif message.role == "assistant":
        session.awaits_own_reply = False
        _record_acceptance(session)
        _record_reply(session, message, node)
    elif message.role == "tool":
        node.label = session.open_calls.get(message.call_id, "")
        subject = session.open_subjects.get(message.call_id)
        if subject:
            node.subject = with_result(subject, node.label, message)
    elif message.role == "person":
        _set_first_request(session, message.text)
        session.worked_at = message.time
        session.awaits_own_reply = False
    else:
        _record_context(session, message, node)

    session.work.follow_message(message)
    session.surface_seq = message.seq
    session.surface_tokens += node.tokens
    session.estimator.add(latin, cjk)
    if message.replaces:
        return _replace(session, message, node, message.replaces)
    session.surface.append(node)
    session.meter.total += node.tokens
    return ()


def _record_reply(session: Session, message: ev.Message, node: Node) -> None:
    """Record the calls that the model made in a reply, and the size of its reasoning."""
    session.spending.reply(message.time, session.accepted_route)
    session.open_calls = {}
    session.open_subjects = {}
    reasoning_length = 0
    for block in message.blocks:
        if block.type == "reasoning":
            reasoning_length += len(block.text)
        elif block.type == "tool-call":
            call_id = well_formed(block.id)
            session.open_calls[call_id] = well_formed(block.name)
            if session.with_subjects:
                session.open_subjects[call_id] = subject_of(block, session.cwd)
            node.calls += 1
            if block.name not in OWN_TOOLS:
                session.worked_at = message.time
    node.reasoning = reasoning_length // CHARACTERS_PER_TOKEN
    session.reasoning_tokens += node.reasoning


def _record_context(session: Session, message: ev.Message, node: Node) -> None:
    """Record a message from dsh or a plugin, such as instructions, a summary or an anchor."""
    continues = ev.Continues.of(message.id) if message.role == "anchor" else None
    if continues:
        session.continues = well_formed(continues.session_id)
        session.awaits_own_reply = True
    if message.source in _REQUEST_SOURCES:
        _set_first_request(session, message.text)
    node.label = well_formed(message.source)
    session.returning.pop(node.label, None)
    if message.role in ("injected", "developer"):
        is_before_work = session.accepted_seq < 0
        session.preamble.add_context(message, node.tokens, is_before_work=is_before_work)


def _replace(
    session: Session, message: ev.Message, node: Node, seqs: tuple[int, int]
) -> Sequence[Node]:
    """Replace the messages from the first to the last of `seqs` with `node`, and return them."""
    span = _find_span(session, message.seq, *seqs)
    removed = session.surface[span]
    session.surface[span] = [node]
    removed_tokens = sum(old.tokens for old in removed)
    session.surface_tokens -= removed_tokens
    session.reasoning_tokens -= sum(old.reasoning for old in removed)
    session.estimator.remove(sum(old.latin for old in removed), sum(old.cjk for old in removed))

    # dsh's meter moves only if the event just before said how many tokens are replaced.
    declared_tokens = removed_tokens
    compaction_id = None
    if session.next_replacement and session.next_replacement.seq == message.seq - 1:
        declared_tokens = session.next_replacement.tokens
        compaction_id = session.next_replacement.compaction_id
        session.meter.total += node.tokens - declared_tokens
        session.replaced_excess += declared_tokens - removed_tokens

    if message.role == "tool" and removed:  # a result was pruned or trimmed
        node.original_seq = removed[0].original_seq
        node.label = removed[0].label
        node.subject = removed[0].subject
        mark = trim_mark_of(message.text)
        if mark:
            node.trimmed = True
            _record_trim(session, mark, removed_tokens)
    elif message.closes_window:
        _close_window(session, message, removed, declared_tokens, compaction_id or "")
    return removed


def _find_span(session: Session, seq: int, first: int, last: int) -> slice:
    """Return the slice of the surface from the message with seq `first` to the one with `last`.

    If either is missing, the log is marked as damaged at `seq`, the replacing event.
    """
    seqs = [node.seq for node in session.surface]
    span, is_found = ev.replaced_range(seqs, first, last, has_system_message=bool(session.head))
    if not is_found:
        cause = _(
            "Event {seq} replaces messages that the log does not hold. "
            "dsh will refuse to resume it."
        )
        _mark_unhealthy(session, "damaged", cause.format(seq=seq))
    return span


def _record_trim(session: Session, mark: str, tokens: int) -> None:
    """Count one trimmed result of this size towards the trim with this mark."""
    if not session.trims or session.trims[-1].mark != mark:
        _append_recent(session.trims, TrimRecord(mark), _MAX_RECORDS)
    session.trims[-1].results += 1
    session.trims[-1].tokens += tokens


def _close_window(
    session: Session,
    first_message: ev.Message,
    removed: list[Node],
    tokens: int,
    compaction_id: str,
) -> None:
    """Record a compaction, which has replaced the `removed` messages of `tokens` in total.

    `first_message` is the anchor or the summary that starts the new window.
    """
    is_rollover = first_message.role == "anchor"
    closing = Closing(
        window_no=session.window_no,
        by="rollover" if is_rollover else "summary",
        compaction_id=compaction_id,
        time=first_message.time,
        events=len(removed),
        tokens=tokens,
        automatic=is_rollover and trigger_of(first_message.text) not in (None, "manual"),
    )
    _append_recent(session.closings, closing, _MAX_RECORDS)
    session.window_no += 1
    session.opening_prompt = None
    session.refused = None
    if not is_rollover:
        session.summaries += 1

    # dsh will inject this context again, so it already counts towards the next request.
    missing = ev.RESENT_AFTER_CUT - {kept.label for kept in session.surface}
    for old in removed:
        if old.label in missing:
            session.returning[old.label] = (old.latin, old.cjk)


# Requests


def _record_usage(session: Session, event: ev.Event, usage: ev.Usage) -> None:
    """Record the provider's count for a request, and update our estimate if it is plausible."""
    earlier_prompt = session.meter.last_prompt or 0
    is_new = session.meter.report(usage)
    if may_repeat_cached(usage):
        usage = session.count_check.correct_double_count(
            usage, session.likely_tokens, has_all_text=session.tools_tokens > 0
        )
    session.spending.request(event.time, session.route.key, usage, is_new=is_new)
    if is_new:
        if not session.compaction_tried and earlier_prompt > session.uncompacted_prompt:
            session.uncompacted_prompt = earlier_prompt
        session.compaction_tried = False
    elif session.request_sizes:  # this report replaces the last
        session.request_sizes.pop()

    # Check the count against dsh's figure for what was sent.
    metered = session.surface_tokens - session.reasoning_tokens
    metered += session.tools_tokens + session.hidden_system_tokens
    # Without the tools' definitions the log lacks part of the request, so no count is too high.
    window = session.route.context_window if session.tools_tokens else None
    if usage.step == 1:
        session.count_check.last = None  # some providers drop the reasoning of earlier turns here
    is_plausible = session.count_check.accepts(usage.prompt, metered, session.estimator.cjk, window)
    if is_plausible:
        session.returning.clear()
        session.estimator.sample(usage.prompt, session.fixed_weight)
    prompt = usage.prompt if is_plausible else session.likely_tokens
    size = RequestSize(event.seq, event.time, prompt, session.window_no)
    _append_recent(session.request_sizes, size, _MAX_REQUEST_SIZES)


def _record_acceptance(session: Session) -> None:
    """Record that the provider has accepted the current surface as a request."""
    estimator = session.estimator
    session.returning.clear()
    if estimator.last and not estimator.changed_weight:
        prompt = estimator.last.prompt
    else:
        estimator.uncounted += 1
        prompt = session.likely_tokens
    session.refused = None
    session.accepted_seq = session.surface_seq
    session.accepted_route = session.route.key
    session.opening_prompt = session.opening_prompt or prompt
    if prompt > session.accepted_prompt:
        session.accepted_prompt = prompt
    if session.too_large and prompt >= session.too_large.prompt:
        session.too_large = None


def _record_attempt(session: Session, attempt: ev.Attempt) -> None:
    """Record a request that produced no reply, and what its error shows about the window's size."""
    if attempt.usage:
        _record_usage(session, attempt, attempt.usage)
    if attempt.failure is None:
        return
    failure = _record_failure(session, attempt.seq, "request", attempt.failure)
    session.refused = failure
    if failure.kind == "signature" and failure.route not in session.signing_routes:
        session.signing_routes.append(failure.route)
    if failure.kind != "too-large":
        return
    if not session.too_large or failure.prompt < session.too_large.prompt:
        session.too_large = failure
    if session.accepted_prompt > min(failure.prompt, failure.window or failure.prompt):
        session.accepted_prompt = 0  # the provider's limit has dropped


def _record_failure(
    session: Session, seq: int, during: Literal["request", "compaction"], error: ev.RequestError
) -> Failure:
    """Classify an error, add it to the recent failures, and return the record."""
    route = session.route.key
    message = _shorten(error.message)
    has_answered = session.accepted_route == route
    kind = kind_of(replace(error, message=message), model_has_answered=has_answered)
    failure = Failure(
        seq=seq,
        during=during,
        route=route,
        message=message,
        kind=kind,
        window=named_window(message) if kind == "too-large" else None,
        code=_shorten(error.code),
        prompt=session.likely_tokens,
    )
    _append_recent(session.failures, failure, _MAX_RECORDS)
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
        session.accepted_prompt = 0
        session.too_large = None
        session.count_check = CountCheck()
        _reset_uncompacted_prompt(session)
    session.route = route
    session.switching = False
    session.tools_tokens = OVERHEAD + meter_text_tokens(header.tools) if header.tools else 0
    session.hidden_system_tokens = (
        OVERHEAD + meter_text_tokens(header.system) if header.system else 0
    )
    session.preamble.set_tools(header.tools, session.tools_tokens)

    weight = weigh_text(header.tools + header.system)
    if weight != session.header_weight:
        session.estimator.add(*weight)
        session.estimator.remove(*session.header_weight)
        # Most of the text is as it was, so only the difference counts as change.
        session.estimator.changed_weight -= 2 * min(sum(weight), sum(session.header_weight))
        session.header_weight = weight


def _reset_uncompacted_prompt(session: Session) -> None:
    """Forget how far dsh let the window grow, after a compaction or a change of model."""
    session.compaction_tried = True
    session.uncompacted_prompt = 0


# Helpers


def _mark_unhealthy(session: Session, health: ev.Health, cause: str) -> None:
    """Record a problem with the log, unless an earlier one is recorded already."""
    if session.health == "ok":
        session.health = health
        session.note = well_formed(cause)


def _set_first_request(session: Session, request: str) -> None:
    """Store the start of this prompt as `session.request`, unless that is set already."""
    if not session.request:
        session.request = one_line(request, _REQUEST_LENGTH) or None


def _shorten(text: str) -> str:
    return well_formed(clip(text, _ERROR_LENGTH))


def _append_recent(items: list[T], item: T, max_length: int) -> None:
    """Append an item, and drop the oldest if there are too many."""
    items.append(item)
    if len(items) > max_length:
        del items[0]
