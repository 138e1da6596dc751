"""Updating a `Session` with the events of its log, one at a time.

    session = Session(session_id, version)
    for event in events:
        apply(session, event)

Most messages are appended to the surface, the list of messages that the model is sent. Three kinds
replace a range of it instead: dsh's summary, a rollover's anchor and a shortened tool result.

The surface keeps a `Node` for each message, with two sizes. `tokens` is by dsh's *meter*, at four
characters to a token. The *weight* is our own guess, split into `cjk` (Chinese, Japanese and
Korean text) and `latin` (all the rest).

Every event of every log passes through here, so types are tested with `type(event) is`, which is
several times as fast as `match`.
"""

from collections.abc import Sequence

from ctxtray.i18n import _
from ctxtray.logs import events as ev
from ctxtray.logs.calls import OWN_TOOLS
from ctxtray.rules.carry.anchor_format import trigger_of
from ctxtray.rules.session import requests
from ctxtray.rules.session.estimate import TokenCounter, weigh_message, weigh_text
from ctxtray.rules.session.meter import CHARACTERS_PER_TOKEN, meter_tokens
from ctxtray.rules.session.state import (
    Closing,
    Node,
    Replacement,
    Session,
    TrimRecord,
    append_recent,
)
from ctxtray.rules.session.subjects import subject_of, with_result
from ctxtray.rules.usage.spending import Spending
from ctxtray.rules.wording.notices import trim_mark_of
from ctxtray.text import one_line, well_formed

_FIRST_PROMPT_LENGTH = 80
# A message from one of these sources can name a session that has no title, as the person's can.
_NAMING_SOURCES = (ev.CHAT_APP, ev.AGENT_MESSAGE, "schedule", "webhook")
# How dsh 0.2.1rc2 names a request whose usage it does not log: `session/title-llm-request` and
# `web/deepseek-search-llm-request`.
_SIDE_REQUEST_SUFFIX = "llm-request"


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
    requests.follow(session, event)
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
            session.last_error = requests.shorten_error(error.message or error.code or event.reason)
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
        _set_first_prompt(session, event.objective)
    elif type(event) is ev.CommandRun and event.name == "handoff":
        # dsh makes no title from a command, and `/handoff resume` begins a session.
        _set_first_prompt(session, f"/{event.name} {event.words}")
    elif type(event) is ev.DirectoryChanged:
        session.cwd = well_formed(event.cwd)
    elif type(event) is ev.Break:
        _mark_unhealthy(session, event.health, event.note)
    elif type(event) is ev.SeedEnd:  # dsh has resumed or forked the session
        session.compacting = False
        session.max_uncompacted_tokens = 0
        session.too_large = None
        if event.inherited:  # the parent's costs and errors do not count as the fork's
            session.spending = Spending()
            session.inherited_until = event.seq
            session.work.stopped_short = None
            session.last_error = None


def _add_message(
    session: Session, message: ev.Message, count_tokens: TokenCounter
) -> Sequence[Node]:
    """Put a message on the surface, and return the messages that it replaces."""
    if message.usage:
        requests.record_usage(session, message, message.usage)
    if message.source in ev.RESENT_AFTER_CUT:
        # This context is sent again in each window, and must weigh the same even if a tokenizer has
        # been loaded in between.
        count_tokens = weigh_text
    latin, cjk = weigh_message(message, count_tokens)
    tokens = meter_tokens(message)
    node = Node(
        message.seq, message.role, tokens, latin, cjk, calls=0, label="", original_seq=message.seq
    )

    if message.role == "assistant":
        # A session that continues another opens with a fixed reply of ours, which no model wrote.
        is_written_by_us = session.expects_canned_reply and not message.usage
        session.expects_canned_reply = False
        if not is_written_by_us:
            requests.record_acceptance(session)
            _record_reply(session, message, node)
    elif message.role == "tool":
        node.label = session.called_tools.get(message.call_id, "")
        subject = session.called_subjects.get(message.call_id)
        if subject:
            node.subject = with_result(subject, node.label, message)
    elif message.role == "person":
        _set_first_prompt(session, message.text)
        session.worked_at = message.time
        session.expects_canned_reply = False
    else:
        _record_context(session, message, node)

    session.work.follow_message(message)
    session.surface_seq = message.seq
    session.surface_tokens += node.tokens
    session.estimator.add(latin, cjk)
    if message.replaces:
        return _replace(session, message, node, *message.replaces)
    session.surface.append(node)
    session.meter.total += node.tokens
    return ()


def _record_reply(session: Session, message: ev.Message, node: Node) -> None:
    """Record the calls that the model made in a reply, and the size of its reasoning."""
    session.spending.reply(message.time, session.accepted_route)
    session.called_tools = {}
    session.called_subjects = {}
    reasoning_length = 0
    for block in message.blocks:
        if block.type == "reasoning":
            reasoning_length += len(block.text)
        elif block.type == "tool-call":
            call_id = well_formed(block.id)
            session.called_tools[call_id] = well_formed(block.name)
            if session.with_subjects:
                session.called_subjects[call_id] = subject_of(block, session.cwd)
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
        session.expects_canned_reply = True
    if message.source in _NAMING_SOURCES:
        _set_first_prompt(session, message.text)
    node.label = well_formed(message.source)
    session.resent_weights.pop(node.label, None)  # it has come, so stop counting it in advance
    if message.role in ("injected", "developer"):
        is_before_work = session.accepted_seq < 0
        session.preamble.add_context(message, node.tokens, is_before_work=is_before_work)


def _replace(
    session: Session, message: ev.Message, node: Node, first_seq: int, last_seq: int
) -> Sequence[Node]:
    """Replace the messages from `first_seq` to `last_seq` with `node`, and return them."""
    span = _find_span(session, message.seq, first_seq, last_seq)
    removed = session.surface[span]
    session.surface[span] = [node]
    removed_tokens = sum(old.tokens for old in removed)
    session.surface_tokens -= removed_tokens
    session.reasoning_tokens -= sum(old.reasoning for old in removed)
    session.estimator.remove(sum(old.latin for old in removed), sum(old.cjk for old in removed))

    # dsh logs the size of what is replaced in the event just before. Without that, its meter
    # ignores the replacement, and so must our copy of it.
    announced = session.next_replacement
    if announced and announced.seq == message.seq - 1:
        session.meter.total += node.tokens - announced.tokens
        session.replaced_excess += announced.tokens - removed_tokens
    else:
        announced = Replacement(message.seq, removed_tokens, compaction_id=None)

    if message.role == "tool" and removed:  # dsh shortened a result, or we trimmed it
        node.original_seq = removed[0].original_seq
        node.label = removed[0].label
        node.subject = removed[0].subject
        mark = trim_mark_of(message.text)
        if mark:
            node.trimmed = True
            _record_trim(session, mark, removed_tokens)
    elif message.closes_window:
        _close_window(session, message, removed, announced)
    return removed


def _find_span(session: Session, seq: int, first: int, last: int) -> slice:
    """Return the slice of the surface from the message with seq `first` to the one with `last`.

    If either is missing, the log is marked as damaged at `seq`, the replacing event.
    """
    seqs = [node.seq for node in session.surface]
    has_system_message = session.system_message is not None
    span, is_found = ev.replaced_range(seqs, first, last, has_system_message=has_system_message)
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
        append_recent(session.trims, TrimRecord(mark))
    session.trims[-1].results += 1
    session.trims[-1].tokens += tokens


def _close_window(
    session: Session, first_message: ev.Message, removed: list[Node], replacement: Replacement
) -> None:
    """Record a compaction. `first_message` is the anchor or the summary of the new window."""
    is_rollover = first_message.role == "anchor"
    closing = Closing(
        window_no=session.window_no,
        by="rollover" if is_rollover else "summary",
        compaction_id=replacement.compaction_id or "",
        time=first_message.time,
        events=len(removed),
        tokens=replacement.tokens,
        automatic=is_rollover and trigger_of(first_message.text) not in (None, "manual"),
    )
    append_recent(session.closings, closing)
    session.window_no += 1
    session.opening_tokens = None
    session.refused = None
    if not is_rollover:
        session.summaries += 1

    # dsh sends context such as AGENTS.md again once it has left the window, so that already counts
    # towards the next request.
    missing = ev.RESENT_AFTER_CUT - {kept.label for kept in session.surface}
    for old in removed:
        if old.label in missing:
            session.resent_weights[old.label] = (old.latin, old.cjk)


def _mark_unhealthy(session: Session, health: ev.Health, cause: str) -> None:
    if session.health == "ok":
        session.health = health
        session.note = well_formed(cause)


def _set_first_prompt(session: Session, text: str) -> None:
    if not session.first_prompt:
        session.first_prompt = one_line(text, _FIRST_PROMPT_LENGTH) or None
