"""Building the results of `ctx_history`, the tool with which the model searches its archive.

`Recall` has a method for each of the tool's actions: `search`, `read` and `overview` (for `list`).
Each returns plain text for the model, in which a message is named by its seq, the number of its
event in the log:

  Hits: 1, best first. Read any by seqs.
  Exact hits:
  seq 12 (window #1, person): Use port 8080.

An exact hit contains the query as it was written, and a ranked hit contains some of its words. A
hit is "in view" if it is still in the model's window. Those are listed last, since the model has
them.

A worker process imports this module, so it must not import the rest of the engine.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef, project_logs
from ctxtray.archive.content import block_text, message_text
from ctxtray.archive.history import History, current_history
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.readings import read_session
from ctxtray.archive.search.hits import Hit, SessionHits
from ctxtray.archive.search.query import Filters, Query
from ctxtray.archive.search.ranked import best_hits, shortlists_of
from ctxtray.archive.steps import Exchange, exchanges_of
from ctxtray.clock import moment
from ctxtray.errors import CtxtrayError
from ctxtray.logs.calls import CHANGING_TOOLS, HISTORY_TOOL, changed_files, read_call, read_outcome
from ctxtray.logs.discovery import LogFile, find_log, find_logs
from ctxtray.logs.events import Message, Role
from ctxtray.notes.notebook import Note
from ctxtray.paths import DshHome
from ctxtray.text import clip, one_line

PROJECT = "project"

# The anchor that opens a window repeats other messages, and the system prompt is always in view.
_SEARCHED_ROLES: frozenset[Role] = frozenset(get_args(Role)) - {"anchor", "system"}

_MAX_EXACT_HITS = 200
_MAX_RANKED_HITS = 12
_MAX_RANKED_AFTER_EXACT = 3
_FETCHED_PER_SHOWN = 4  # since repeats are dropped, and a call is joined with its result

_RANKED_HEADING = "Ranked hits, which have some or all of the words:"
_HITS_WITH_LONG_EXCERPT = 12
# Lengths, in characters.
_MAX_WHOLE_LENGTH = 2000  # a shorter message can be given whole
_LONG_EXCERPT = 600
_SHORT_EXCERPT = 120

_MAX_LISTED_MESSAGES = 2000
_MAX_LISTED_REQUESTS = 6
_MAX_LISTED_FILES = 20


class _Finding(Struct):
    """A search hit with its message and, for a tool's call or result, the other of the two."""

    session_id: str
    hit: Hit
    message: Message
    exchange: Exchange | None
    """None unless the hit is in a call or a result."""
    in_view: bool

    def full_text(self, home: Path) -> str:
        """Return all of the message, or all of the call and its result."""
        if self.exchange and self.exchange.result:
            call = _format_message(self.exchange.call_alone(), home)
            return f"\n{call}\n{_format_message(self.exchange.result, home)}"
        return message_text(self.message, home)

    def counterpart(self) -> str:
        """Return the text of a call's result, or of a result's call."""
        if not self.exchange:
            return ""
        if self.hit.role == "tool":
            return block_text(self.exchange.call)
        return self.exchange.result.text if self.exchange.result else ""


class Recall(Struct, frozen=True):
    """One call of the tool: which session made it, and which logs and messages it is about."""

    calling_session: SessionRef
    """The session whose model called the tool."""
    scope: str
    """Where to look: "" for the caller's own session, PROJECT, or a session's id."""
    filters: Filters
    earlier: tuple[str, ...] = ()
    """The ids of the sessions that the caller continues, newest first. They count as its own."""

    def search(self, text: str) -> str:
        """Return the hits for `text`. If it is empty, list the messages that pass the filters."""
        if not text.strip():
            if self.filters != Filters():
                return self._list_messages()
            if self.scope:
                return self.overview()
            raise CtxtrayError(
                "search needs a query, or a role, tool or window whose messages to list."
            )
        filters = replace(self.filters, roles=self.filters.roles or _SEARCHED_ROLES)
        query = Query(text, filters=filters, ranked=True, echoes=False, context=_LONG_EXCERPT)
        limit = _MAX_EXACT_HITS * _FETCHED_PER_SHOWN
        shortlists = shortlists_of(self._logs_in_scope(), query, limit)
        sessions = best_hits(shortlists, query, limit, _MAX_RANKED_HITS * _FETCHED_PER_SHOWN)

        findings = _without_repeats(self._findings(sessions))
        lines = self._hit_lines(findings) if findings else [self._no_hits_advice()]
        for name in dict.fromkeys(each.session_id for each in sessions if each.health != "ok"):
            lines.append(f"Session {name} is damaged: only what is readable was searched.")
        return "\n".join(lines)

    def read(self, seqs: Sequence[int]) -> str:
        """Return the full text of these messages. A tool's call and its result come together."""
        if self.scope == PROJECT:
            raise CtxtrayError(
                "Each session has its own seqs: give read the session's id, "
                "as search or list shows it."
            )
        if not seqs:
            raise CtxtrayError("read needs seqs, such as [12, 15]. search and list give them.")
        history = History(self._logs_in_scope()[0])
        messages = history.messages(seqs)
        remarks = list(_explain_unreadable_seqs(history, seqs))
        if self.earlier and not self.scope:
            remarks.append(f"These are this session's seqs. {self._earlier_sessions_hint()}")
        refusals = "\n".join(remarks)
        if not messages:
            raise CtxtrayError(refusals)

        home = self.calling_session.home.root
        exchanges = exchanges_of(history, messages)
        sections = [refusals] if refusals else []  # first, so that paging cannot hide them
        for message in messages:
            calls = exchanges[message.seq]  # a result has at most one
            if message.role == "tool" and calls and calls[0].caller not in messages:
                sections.append(_format_message(calls[0].call_alone(), home))
            sections.append(_format_message(message, home))
            if message.role == "assistant":
                sections += [_format_message(each.result, home) for each in calls if each.result]
        return "\n\n".join(dict.fromkeys(sections))

    def overview(self) -> str:
        """Return an outline of each window of the session, or a line for each project session."""
        if self.filters.roles or self.filters.tools:
            return self._list_messages()
        if self.scope == PROJECT:
            heading = "This project's sessions, newest first. Give an id as session to look inside."
            return "\n".join([heading, *map(self._session_line, self._logs_in_scope())])
        history = History(self._logs_in_scope()[0])
        number = self.filters.window_no
        windows = [history.window(number)] if number else history.windows
        lines = [line for window in windows for line in _window_lines(history, window)]
        if self.earlier and not self.scope:
            lines.append(self._earlier_sessions_hint())
        return "\n".join(lines)

    def _earlier_sessions_hint(self) -> str:
        ids = ", ".join(self.earlier)
        return f"It continues these, newest first, whose id you can give as session: {ids}"

    def _logs_in_scope(self) -> list[LogFile]:
        """Return the logs to look in. For one session, its own log comes first.

        A session of this project can be named by the start of its id, and any other only by its
        whole id.
        """
        if not self.scope:
            ids = () if self.filters.window_no else self.earlier  # each has its own window #1
            earlier = [find_log(self.calling_session.home.sessions, each) for each in ids]
            return [self.calling_session.log, *filter(None, earlier)]
        if self.scope == PROJECT:
            return project_logs(self.calling_session.log)
        log = find_log(self.calling_session.home.sessions, self.scope)
        if log:
            return [log]

        prefixes = (self.scope, f"session-{self.scope}")
        named = [
            log
            for log in project_logs(self.calling_session.log)
            if log.guessed_id.startswith(prefixes)
        ]
        if len(named) != 1:
            cause = "Several sessions start with" if named else "There is no session"
            name = one_line(self.scope, 60)
            raise CtxtrayError(f'{cause} "{name}". list with session "{PROJECT}" gives the ids.')
        return named

    def _findings(self, sessions: Sequence[SessionHits]) -> list[_Finding]:
        """Return a finding for each hit, in the same order. Each log is opened only once."""
        ranked = [(session.log, hit) for session in sessions for hit in session.hits]
        findings = {}
        for log in dict.fromkeys(log for log, _hit in ranked):
            hits = [hit for other, hit in ranked if other == log]
            for finding in self._findings_in(current_history(log), hits):
                findings[log, finding.hit.row] = finding
        return [findings[log, hit.row] for log, hit in ranked]

    def _findings_in(self, history: History, hits: Sequence[Hit]) -> Iterator[_Finding]:
        """Yield a finding for each of the hits in one log."""
        items = {item.row: item for _window_no, item in history.all_items()}
        messages = history.load([items[hit.row] for hit in hits])
        exchanges = exchanges_of(history, messages)
        # A pruned or trimmed result is not in view: the window has its copy's seq.
        in_view = (
            set(history.windows[-1].seqs) if history.log == self.calling_session.log else set()
        )
        for hit, message in zip(hits, messages, strict=True):
            exchange = None
            for each in exchanges[message.seq]:
                if hit.role == "tool" or each.call is message.blocks[hit.match.block]:
                    exchange = each
            last = exchange.result if exchange and exchange.result else message
            yield _Finding(history.session.id, hit, message, exchange, last.seq in in_view)

    def _hit_lines(self, findings: Sequence[_Finding]) -> list[str]:
        """Choose and order the findings to show, and return them with their headings."""
        exact = [each for each in findings if each.hit.exact]
        ranked = [each for each in findings if not each.hit.exact][:_MAX_RANKED_HITS]
        exact.sort(key=lambda each: each.in_view)
        ranked.sort(key=lambda each: each.in_view)
        if exact:
            del ranked[_MAX_RANKED_AFTER_EXACT:]
        shown = exact[:_MAX_EXACT_HITS] + ranked
        # If every exact hit is in view they stay first, or a mere guess would lead the answer.
        if exact and not exact[0].in_view:
            shown.sort(key=lambda each: each.in_view)

        how = "by seqs, with its session" if self.scope or self.earlier else "by seqs"
        lines = [f"Hits: {len(shown)}, best first. Read any {how}."]
        if not exact:
            lines.append("No message holds the query exactly.")
        if len(exact) > _MAX_EXACT_HITS:
            lines.append("There are more exact hits: add words or a filter.")
        previous = None
        for number, finding in enumerate(shown):
            if not previous or previous.hit.exact != finding.hit.exact:
                lines.append("Exact hits:" if finding.hit.exact else _RANKED_HEADING)
            lines.append(self._hit_text(finding, number))
            previous = finding
        return lines

    def _hit_text(self, finding: _Finding, number: int) -> str:
        """Format the hit at position `number`: in full if it is first and short, else in part."""
        hit = finding.hit
        exchange = finding.exchange
        place = self._location(finding.session_id, hit.window_no, hit)
        if finding.in_view:
            place += " [still in view]"
        if number == 0:
            whole = finding.full_text(self.calling_session.home.root)
            if len(whole) >= _MAX_WHOLE_LENGTH and hit.role == "tool":
                whole = message_text(
                    finding.message, self.calling_session.home.root
                )  # without its long call
            if len(whole) < _MAX_WHOLE_LENGTH:
                end = "\n[end of this hit, which is whole]" if "\n" in whole else ""
                return f"{place}: {whole}{end}"

        is_long = number < _HITS_WITH_LONG_EXCERPT
        line = f"{place}: {_excerpt(hit, _LONG_EXCERPT if is_long else _SHORT_EXCERPT)}"
        if exchange and exchange.result and is_long:
            other = "its call" if hit.role == "tool" else "its result"
            line += f" [{other}: {one_line(finding.counterpart(), _SHORT_EXCERPT)}]"
        return line

    def _no_hits_advice(self) -> str:
        advice = ["other words"]
        if self.filters != Filters():
            advice.append("without the filters")
        if self.scope != PROJECT:
            advice.append(f'session "{PROJECT}" for the other sessions here')
        return f"No hits. Try {', or '.join(advice)}."

    def _list_messages(self) -> str:
        """List the messages that pass the filters, oldest first.

        The user's messages are given at length, and the others as one line each.
        """
        lines: dict[object, str] = {}
        for log in reversed(self._logs_in_scope()):
            history = History(log)
            if self.filters.window_no and self.scope != PROJECT:
                history.window(self.filters.window_no)  # refuses a number that is past the last
            admitted = self.filters.admitted(history.outline)
            items = [
                item
                for _window_no, item in admitted.values()
                if (item.role, item.label) != ("tool", HISTORY_TOOL)
            ]
            for item, message in history.stream(items[: _MAX_LISTED_MESSAGES + 1]):
                text = message_text(message, self.calling_session.home.root)
                text = clip(text, _MAX_WHOLE_LENGTH) if item.role == "person" else one_line(text)
                window_no, _item = admitted[item.row]
                place = self._location(history.session.id, window_no, item)
                # A fork repeats its parent's messages, with their seqs and times.
                lines.setdefault((item.seq, item.time, text), f"{place}: {text}")
        if not lines:
            return "No message passes these filters."

        if len(lines) > _MAX_LISTED_MESSAGES:
            count = f"The first {_MAX_LISTED_MESSAGES} messages"
        else:
            count = f"Messages: {len(lines)}"
        heading = f"{count}, oldest first. One that ends in … is longer: read it by its seq."
        return "\n".join([heading, *list(lines.values())[:_MAX_LISTED_MESSAGES]])

    def _location(self, session_id: str, window_no: int, message: Hit | Item) -> str:
        """Return where a message is and who wrote it, such as `seq 12 (window #1, person)`."""
        who = message.label or message.role
        if message.role == "assistant" and message.label:
            who = f"assistant calling {who}"
        is_named = self.scope or session_id in self.earlier
        where = f", session {session_id}, {moment(message.time)}" if is_named else ""
        return f"seq {message.seq} (window #{window_no}, {who}{where})"

    def _session_line(self, log: LogFile) -> str:
        session = read_session(log)
        facts = [
            f"{moment(session.created_at)} to {moment(session.updated_at)}",
            f"windows: {session.window_no}",
        ]
        if log == self.calling_session.log:
            facts.append("this session")
        if not session.top_level:
            facts.append("subagent")
        return f"{session.id} ({', '.join(facts)}): {one_line(session.name)}"


def notes_elsewhere(
    home: DshHome, project: str | None, notes: Mapping[str, Sequence[Note]]
) -> list[str]:
    """Return the lines with which `ctx_notes` lists the other sessions that have notes.

    `notes` holds each session's notes, newest first, by session id. The sessions of `project` are
    listed first, and then the most recently written.
    """
    logs = {log.guessed_id: log for log in find_logs(home.sessions)}
    rows = []
    for session_id, session_notes in notes.items():
        written_at = session_notes[0].modified_at
        about = "no log"
        same_project = False
        if session_id in logs:
            session = read_session(logs[session_id])
            about = f'"{one_line(session.name, 80)}" in {session.project}'
            same_project = session.project == project
        titles = clip(", ".join(note.title for note in session_notes), 200)
        line = f"{session_id} ({about}, {moment(written_at)}): {titles}"
        rows.append((same_project, written_at, line))
    rows.sort(reverse=True)
    return ["Other sessions with notes:"] + [line for _same_project, _written_at, line in rows]


def _without_repeats(findings: Iterable[_Finding]) -> list[_Finding]:
    """Remove duplicates: hits in both a call and its result, and hits with the same text."""
    joined: dict[tuple[str, int], _Finding] = {}
    for finding in findings:
        hit = finding.hit
        result = finding.exchange.result if finding.exchange else None
        key = (finding.session_id, result.seq if result else hit.seq)
        # Where both match, the result's passage tells more than the call's.
        if key not in joined or (hit.role == "tool" and hit.exact == joined[key].hit.exact):
            joined[key] = finding

    distinct: dict[tuple[str, str, str], _Finding] = {}
    for finding in joined.values():
        wording = (finding.hit.role, finding.hit.match.snippet, finding.counterpart())
        distinct.setdefault(wording, finding)
    return list(distinct.values())


def _excerpt(hit: Hit, length: int) -> str:
    """Return about this many characters around a match, of which a third come before it."""
    before, match, after = hit.match.pieces
    kept = before[-(length // 3) :]
    lead = "…" if hit.match.snippet_start or kept != before else ""
    return lead + " ".join(f"{kept}{match}{clip(after, length * 2 // 3 - 1)}".split())


def _format_message(message: Message, home: Path) -> str:
    return f"[seq {message.seq}, {message.role}]\n{message_text(message, home)}"


def _explain_unreadable_seqs(history: History, seqs: Sequence[int]) -> Iterator[str]:
    """Yield a sentence for each of these seqs that is not the seq of a message."""
    items = [item for _window_no, item in history.all_items()]
    known = {item.seq for item in items} | {item.surface_seq for item in items}
    last = history.session.next_seq - 1
    for seq in dict.fromkeys(seqs):
        if not 0 <= seq <= last:
            yield f"seq {seq} is out of range: this session has 0 to {last}."
        elif seq not in known:
            nearest = min(known, key=lambda other: abs(other - seq), default="none")
            yield f"seq {seq} is no message. The nearest is {nearest}."


def _window_lines(history: History, window: Window) -> Iterator[str]:
    """Yield a window's outline: its size, the user's first and last requests, the changed files."""
    number = window.window_no
    seqs = window.seqs
    span = f"seqs {min(seqs)}-{max(seqs)}" if seqs else "empty"
    state = "live" if window.live else f"closed by {window.closed_by}"
    yield f"window #{number}: {span}, {len(seqs)} messages, {window.tokens} tokens, {state}"

    requests = [item for item in window.surface if item.role == "person"]
    left_out = len(requests) - _MAX_LISTED_REQUESTS
    if left_out > 0:
        half = _MAX_LISTED_REQUESTS // 2
        requests = requests[:half] + requests[-half:]
    for item, message in history.stream(requests):
        yield f"  request, seq {item.seq}: {one_line(message_text(message))}"
    if left_out > 0:
        advice = f'search with role "person" and window {number} lists all'
        yield f"  and {left_out} more requests: {advice}"

    files = _changed_files(history, window)
    if files:
        more = (
            f", and {len(files) - _MAX_LISTED_FILES} more" if len(files) > _MAX_LISTED_FILES else ""
        )
        yield f"  changed: {', '.join(one_line(path) for path in files[:_MAX_LISTED_FILES])}{more}"


def _changed_files(history: History, window: Window) -> list[str]:
    """Return the paths of the files that tools changed in this window, each once."""
    results = [
        item for item in window.surface if item.role == "tool" and item.label in CHANGING_TOOLS
    ]
    files: list[str] = []
    for exchanges in exchanges_of(history, history.load(results)).values():
        for each in exchanges:
            if each.result:
                call = read_call(each.call.name, each.call.arguments)
                outcome = read_outcome(call, each.result.text, is_error=each.result.is_error)
                files += changed_files(call, outcome)
    return list(dict.fromkeys(files))
