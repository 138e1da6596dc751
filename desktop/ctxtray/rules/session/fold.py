"""Applying events to a Session."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from ctxtray.i18n import _
from ctxtray.logs import events as ev
from ctxtray.rules.carry.layout import trigger_of
from ctxtray.rules.policy import trim
from ctxtray.rules.session import activity
from ctxtray.rules.session.counts import CountCheck
from ctxtray.rules.session.estimate import TokenCounter, by_script, weigh
from ctxtray.rules.session.meter import price, price_text
from ctxtray.rules.session.provider_errors import kind_of, named_window
from ctxtray.rules.session.state import Closing, Failure, Node, Point, Session, TrimRecord
from ctxtray.rules.session.subjects import as_answered, subject_of
from ctxtray.rules.usage.spending import Spending
from ctxtray.text import clip, one_line, well_formed

T = TypeVar("T")

OWN_TOOLS = frozenset(
    {
        "ctx_notes",
        "ctx_history",
        "get_context_remaining",
        "new_context",
        "context_pressure",
        "context_history",
    }
)
_KEPT_POINTS = 120
_KEPT_RECORDS = 8
_REQUEST_LENGTH = 80


def apply(
    session: Session, event: ev.Event, count_tokens: TokenCounter = by_script
) -> Sequence[Node]:
    """Change the session in place, and return the nodes that the event took off the surface."""
    if event.time > session.updated_at:
        session.updated_at = event.time
    if event.seq >= 0:
        session.next_seq = event.seq + 1
    if type(event) is ev.Message:
        return _message(session, event, count_tokens)
    if handler := _HANDLERS.get(type(event)):
        handler(session, event)
    if work_handler := activity.HANDLERS.get(type(event)):
        work_handler(session.work, event)
    return ()


def _message(session: Session, message: ev.Message, count_tokens: TokenCounter) -> Sequence[Node]:
    if message.usage:
        _usage(session, message, message.usage)
    # What comes back after each cut must weigh the same each time, also if a tokenizer was loaded in between.
    narrow, wide = weigh(
        message, by_script if message.source in ev.RESENT_AFTER_CUT else count_tokens
    )
    node = Node(message.seq, message.role, price(message), narrow, wide, 0, "", message.seq)
    if message.role == "assistant":
        _accepted(session)
        _reply(session, message, node)
    elif message.role == "tool":
        node.label = session.open_calls.get(message.call_id, "")
        if subject := session.open_subjects.get(message.call_id):
            node.subject = as_answered(subject, message)
        if session.work.waits:
            session.work.answered(message.call_id, message.time)
    elif message.role == "person":
        _name(session, message.text)
        session.worked_at = message.time
    else:
        node.label = well_formed(message.source)
        session.returning.pop(node.label, None)
    session.surface_seq = message.seq
    session.surface_tokens += node.tokens
    session.estimator.add(narrow, wide)
    if message.replaces:
        return _replace(session, message, node, *message.replaces)
    session.surface.append(node)
    session.meter.total += node.tokens
    return ()


def _reply(session: Session, message: ev.Message, node: Node) -> None:
    session.spending.reply(message.time, session.accepted_route)
    session.open_calls, session.open_subjects, reasoning = {}, {}, 0
    for block in message.blocks:
        if block.type == "reasoning":
            reasoning += len(block.text)
        elif block.type == "tool-call":
            call_id = well_formed(block.id)
            session.open_calls[call_id] = well_formed(block.name)
            session.open_subjects[call_id] = subject_of(block, session.cwd)
            node.calls += 1
            if block.name not in OWN_TOOLS:
                session.worked_at = message.time
    node.reasoning = reasoning // 4
    session.reasoning_tokens += node.reasoning


def _replace(
    session: Session, message: ev.Message, node: Node, first: int, last: int
) -> Sequence[Node]:
    start, stop = _span(session, message.seq, first, last)
    removed = session.surface[start:stop]
    session.surface[start:stop] = [node]
    removed_tokens = sum(old.tokens for old in removed)
    session.surface_tokens -= removed_tokens
    session.reasoning_tokens -= sum(old.reasoning for old in removed)
    session.estimator.remove(sum(old.narrow for old in removed), sum(old.wide for old in removed))
    shadow_seq, shadow_tokens, compaction_id = session.shadow or (None, 0, None)
    if shadow_seq == message.seq - 1:
        session.meter.total += node.tokens - shadow_tokens
        session.shadow_excess += shadow_tokens - removed_tokens
    else:
        shadow_tokens, compaction_id = removed_tokens, None
    if message.role == "tool" and removed:
        node.original, node.label, node.subject = (
            removed[0].original,
            removed[0].label,
            removed[0].subject,
        )
        if mark := trim.mark_of(message.text):
            node.trimmed = True
            _trimmed(session, mark, removed_tokens)
    elif message.role in ("anchor", "summary"):
        by: Literal["rollover", "summary"] = "rollover" if message.role == "anchor" else "summary"
        closing = Closing(
            session.window_no, by, compaction_id or "", message.time, len(removed), shadow_tokens
        )
        closing.automatic = by == "rollover" and trigger_of(message.text) not in (None, "manual")
        _keep(session.closings, closing, _KEPT_RECORDS)
        session.window_no += 1
        session.opening_prompt = session.refused = None
        session.summaries += by == "summary"
        gone = ev.RESENT_AFTER_CUT - {kept.label for kept in session.surface}
        session.returning |= {
            old.label: (old.narrow, old.wide) for old in removed if old.label in gone
        }
    return removed


def _trimmed(session: Session, mark: str, tokens: int) -> None:
    if not session.trims or session.trims[-1].mark != mark:
        _keep(session.trims, TrimRecord(mark), _KEPT_RECORDS)
    session.trims[-1].results += 1
    session.trims[-1].tokens += tokens


def _span(session: Session, seq: int, first: int, last: int) -> tuple[int, int]:
    """A range is by position: its first seq can be the larger."""
    seqs = [node.seq for node in session.surface]
    if first in seqs and last in seqs[(start := seqs.index(first)) :]:
        return start, seqs.index(last, start) + 1
    note = _(
        "Event {seq} replaces messages that the log does not hold. dsh will refuse to resume it."
    )
    _break(session, ev.Break(-1, 0, "damaged", note.format(seq=seq)))
    # An end of the range was lost with a frame, so take the nearest that is left.
    start = seqs.index(first) if first in seqs else int(session.head is not None)
    stop = max((index + 1 for index, found in enumerate(seqs) if found <= last), default=start)
    return start, max(start, stop)


def _usage(session: Session, event: ev.Event, usage: ev.Usage) -> None:
    earlier = session.meter.last_prompt or 0
    is_new = session.meter.report(usage)
    session.spending.request(event.time, session.route.key, usage, is_new=is_new)
    if is_new:
        if not session.challenged and earlier > session.unchallenged_prompt:
            session.unchallenged_prompt = earlier
        session.challenged = False
    elif session.points:
        session.points.pop()
    sent = (
        session.surface_tokens
        - session.reasoning_tokens
        + session.tools_tokens
        + session.hidden_system_tokens
    )
    # Without the tools' definitions the log does not hold the whole request, so no count is too high for it.
    window = session.route.context_window if session.tools_tokens else None
    if usage.step == 1:
        session.count_check.last = None  # some providers drop the reasoning of earlier turns here
    if believed := session.count_check.believes(usage.prompt, sent, session.estimator.wide, window):
        session.returning.clear()
        session.estimator.sample(usage.prompt, session.fixed_weight)
    prompt = usage.prompt if believed else session.likely_tokens
    _keep(session.points, Point(event.seq, event.time, prompt, session.window_no), _KEPT_POINTS)


def _accepted(session: Session) -> None:
    """The model has answered the surface as it stands."""
    estimator = session.estimator
    session.returning.clear()
    if estimator.last and not estimator.churn:
        prompt = estimator.last.prompt
    else:
        estimator.uncounted += 1
        prompt = session.likely_tokens
    session.refused, session.accepted_seq, session.accepted_route = (
        None,
        session.surface_seq,
        session.route.key,
    )
    session.opening_prompt = session.opening_prompt or prompt
    if prompt > session.accepted_prompt:
        session.accepted_prompt = prompt
    if session.too_large and prompt >= session.too_large.prompt:
        session.too_large = None


def _attempt(session: Session, attempt: ev.Attempt) -> None:
    if attempt.usage:
        _usage(session, attempt, attempt.usage)
    if attempt.failure is not None:
        session.refused = _failure(session, attempt.seq, "request", attempt.failure)
        if session.refused.kind == "too-large":
            _too_large(session, session.refused)


def _too_large(session: Session, failure: Failure) -> None:
    if not session.too_large or failure.prompt < session.too_large.prompt:
        session.too_large = failure
    if session.accepted_prompt > min(failure.prompt, failure.window or failure.prompt):
        session.accepted_prompt = 0  # the provider takes less than it did


def _failure(
    session: Session, seq: int, during: Literal["request", "compaction"], error: ev.RequestError
) -> Failure:
    route, words = session.route.key, _short(error.message)
    kind = kind_of(
        replace(error, message=words), model_has_answered=session.accepted_route == route
    )
    window = named_window(words) if kind == "too-large" else None
    failure = Failure(
        seq, during, route, words, kind, window, _short(error.code), session.likely_tokens
    )
    _keep(session.failures, failure, _KEPT_RECORDS)
    return failure


def _header(session: Session, header: ev.Header) -> None:
    session.id, session.version, session.created_at = (
        well_formed(header.id),
        header.version,
        header.time,
    )
    session.cwd, session.parent, session.origin = (
        text and well_formed(text) for text in (header.cwd, header.parent, header.origin)
    )
    session.project = session.cwd


def _break(session: Session, fault: ev.Break) -> None:
    if session.health == "ok":
        session.health, session.note = fault.health, well_formed(fault.note)


def _request(session: Session, header: ev.RequestHeader) -> None:
    provider, model = well_formed(header.provider), well_formed(header.model)
    route = replace(session.route, provider=provider, model=model, max_tokens=header.max_tokens)
    if route.key != session.route.key:
        session.estimator.change_tokenizer()
        session.accepted_prompt, session.too_large, session.count_check = 0, None, CountCheck()
        _challenge(session)
    session.route, session.switching = route, False
    session.tools_tokens, session.hidden_system_tokens = (
        price_text(header.tools),
        price_text(header.system),
    )
    weight = by_script(header.tools + header.system)
    if weight != session.header_weight:
        session.estimator.add(*weight)
        session.estimator.remove(*session.header_weight)
        session.estimator.churn -= 2 * min(
            sum(weight), sum(session.header_weight)
        )  # most of it stays
        session.header_weight = weight


def _context(session: Session, context: ev.RequestContext) -> None:
    session.route = replace(session.route, context_window=context.window)


def _selected(session: Session, _event: ev.ModelSelected) -> None:
    session.switching = True


def _challenge(session: Session) -> None:
    session.challenged, session.unchallenged_prompt = True, 0


def _start(session: Session, _event: ev.CompactionStart) -> None:
    session.compaction_count += 1
    session.compacting = True
    _challenge(session)


def _shadow(session: Session, shadow: ev.ReplacedTokens) -> None:
    session.shadow = (
        shadow.seq,
        shadow.tokens,
        shadow.compaction_id and well_formed(shadow.compaction_id),
    )
    if shadow.summarised_by:
        session.spending.summary(shadow.time, well_formed(shadow.summarised_by), shadow.usage)
    _challenge(session)


def _end(session: Session, end: ev.CompactionEnd) -> None:
    session.compacting = False
    if end.error is not None:
        session.compaction_errors += 1
        _failure(session, end.seq, "compaction", ev.RequestError(end.error))


def _seed_end(session: Session, event: ev.SeedEnd) -> None:
    session.compacting, session.unchallenged_prompt, session.too_large = False, 0, None
    if event.inherited:
        session.spending = Spending()
        session.inherited_until, session.last_error = event.seq, None


def _title(session: Session, event: ev.Title) -> None:
    session.title = well_formed(event.title)


def _goal(session: Session, goal: ev.GoalChanged) -> None:
    _name(session, goal.objective)


def _name(session: Session, request: str) -> None:
    session.request = session.request or one_line(request, _REQUEST_LENGTH) or None


def _directory(session: Session, event: ev.DirectoryChanged) -> None:
    session.cwd = well_formed(event.cwd)


def _turn_start(session: Session, event: ev.TurnStart) -> None:
    session.turn, session.last_error = event.turn, None


def _turn_end(session: Session, event: ev.TurnEnd) -> None:
    error = event.error or ev.RequestError()
    session.turn = None
    session.last_error = (
        _short(error.message or error.code or event.reason) if event.reason == "error" else None
    )


def _retry(session: Session, event: ev.RetryStarted) -> None:
    session.meter.retry(event.turn, event.step)


def _short(text: str) -> str:
    return well_formed(clip(text, 500))


def _keep(items: list[T], item: T, most: int) -> None:
    items.append(item)
    if len(items) > most:
        del items[0]


_HANDLERS: dict[type[ev.Event], Callable[[Session, Any], None]] = {
    ev.Attempt: _attempt,
    ev.Header: _header,
    ev.Break: _break,
    ev.RequestHeader: _request,
    ev.RequestContext: _context,
    ev.ModelSelected: _selected,
    ev.CompactionStart: _start,
    ev.ReplacedTokens: _shadow,
    ev.CompactionEnd: _end,
    ev.SeedEnd: _seed_end,
    ev.Title: _title,
    ev.GoalChanged: _goal,
    ev.DirectoryChanged: _directory,
    ev.TurnStart: _turn_start,
    ev.TurnEnd: _turn_end,
    ev.RetryStarted: _retry,
}
