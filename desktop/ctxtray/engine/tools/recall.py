"""The answers of `ctx_history`, the tool with which the model searches and reads the archive.

An exact hit holds the query as it was written, and a ranked hit holds some of its words. A hit is
in view if it is still in the model's window. Those are listed last, since the model has them.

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

# An anchor repeats other messages, and the system prompt is always in view.
_SEARCHED_ROLES: frozenset[Role] = frozenset(get_args(Role)) - {"anchor", "system"}

_MOST_EXACT = 200
_MOST_RANKED = 12
_MOST_RANKED_AFTER_EXACT = 3
_FETCHED_PER_SHOWN = 4  # since repeats are dropped, and a call is joined with its result

_RANKED_HEADING = "Ranked hits, which have some or all of the words:"
_HITS_WITH_LONG_EXCERPT = 12
# Lengths, in characters.
_WHOLE_LENGTH = 2000  # a shorter message can be given whole
_LONG_EXCERPT = 600
_SHORT_EXCERPT = 120

_MOST_LISTED = 2000
_MOST_REQUESTS = 6
_MOST_FILES = 20


class _Finding(Struct):
    """A hit, with the call or the result that belongs to it."""

    session_id: str
    hit: Hit
    message: Message
    exchange: Exchange | None
    """None unless the hit is in a call or a result."""
    in_view: bool

    def whole(self, home: Path) -> str:
        """Return all of the message, or all of the call and its result."""
        if self.exchange and self.exchange.result:
            call = _section(self.exchange.call_alone(), home)
            return f"\n{call}\n{_section(self.exchange.result, home)}"
        return message_text(self.message, home)

    def counterpart(self) -> str:
        """Return the text of a call's result, or of a result's call."""
        if not self.exchange:
            return ""
        if self.hit.role == "tool":
            return block_text(self.exchange.call)
        return self.exchange.result.text if self.exchange.result else ""


class Recall(Struct, frozen=True):
    """One call of the tool: from which session it comes, where it looks, and at which messages."""

    asker: SessionRef
    scope: str
    """Nothing for the asker's own session, PROJECT, or a session's id."""
    filters: Filters
    earlier: tuple[str, ...] = ()
    """The ids of the sessions that the asker continues, newest first. They count as its own."""

    def search(self, text: str) -> str:
        """Answer `search`: the hits for this text, or without one a list."""
        if not text.strip():
            if self.filters != Filters():
                return self._listing()
            if self.scope:
                return self.overview()
            raise CtxtrayError(
                "search needs a query, or a role, tool or window whose messages to list."
            )
        filters = replace(self.filters, roles=self.filters.roles or _SEARCHED_ROLES)
        query = Query(text, filters=filters, ranked=True, echoes=False, context=_LONG_EXCERPT)
        limit = _MOST_EXACT * _FETCHED_PER_SHOWN
        shortlists = shortlists_of(self._logs(), query, limit)
        sessions = best_hits(shortlists, query, limit, _MOST_RANKED * _FETCHED_PER_SHOWN)

        findings = _without_repeats(self._findings(sessions))
        lines = self._hit_lines(findings) if findings else [self._no_hits()]
        for name in dict.fromkeys(each.session_id for each in sessions if each.health != "ok"):
            lines.append(f"Session {name} is damaged: only what is readable was searched.")
        return "\n".join(lines)

    def read(self, seqs: Sequence[int]) -> str:
        """Answer `read`: these messages word for word, each call with its result."""
        if self.scope == PROJECT:
            raise CtxtrayError(
                "Each session has its own seqs: give read the session's id, "
                "as search or list shows it."
            )
        if not seqs:
            raise CtxtrayError("read needs seqs, such as [12, 15]. search and list give them.")
        history = History(self._logs()[0])
        messages = history.messages(seqs)
        remarks = list(_refusals(history, seqs))
        if self.earlier and not self.scope:
            remarks.append(f"These are this session's seqs. {self._about_earlier()}")
        refusals = "\n".join(remarks)
        if not messages:
            raise CtxtrayError(refusals)

        home = self.asker.home.root
        exchanges = exchanges_of(history, messages)
        sections = [refusals] if refusals else []  # first, so that paging cannot hide them
        for message in messages:
            calls = exchanges[message.seq]  # a result has at most one
            if message.role == "tool" and calls and calls[0].caller not in messages:
                sections.append(_section(calls[0].call_alone(), home))
            sections.append(_section(message, home))
            if message.role == "assistant":
                sections += [_section(each.result, home) for each in calls if each.result]
        return "\n\n".join(dict.fromkeys(sections))

    def overview(self) -> str:
        """Answer `list`: the windows of a session, or the sessions of the project."""
        if self.filters.roles or self.filters.tools:
            return self._listing()
        if self.scope == PROJECT:
            heading = "This project's sessions, newest first. Give an id as session to look inside."
            return "\n".join([heading, *map(self._session_line, self._logs())])
        history = History(self._logs()[0])
        number = self.filters.window_no
        windows = [history.window(number)] if number else history.windows
        lines = [line for window in windows for line in _window_lines(history, window)]
        if self.earlier and not self.scope:
            lines.append(self._about_earlier())
        return "\n".join(lines)

    def _about_earlier(self) -> str:
        ids = ", ".join(self.earlier)
        return f"It continues these, newest first, whose id you can give as session: {ids}"

    def _logs(self) -> list[LogFile]:
        """Return the logs in scope. Another project is reached only by a session's whole id."""
        if not self.scope:
            ids = () if self.filters.window_no else self.earlier  # each has its own window #1
            earlier = [find_log(self.asker.home.sessions, each) for each in ids]
            return [self.asker.log, *filter(None, earlier)]
        if self.scope == PROJECT:
            return project_logs(self.asker.log)
        log = find_log(self.asker.home.sessions, self.scope)
        if log:
            return [log]

        prefixes = (self.scope, f"session-{self.scope}")
        named = [log for log in project_logs(self.asker.log) if log.guessed_id.startswith(prefixes)]
        if len(named) != 1:
            cause = "Several sessions start with" if named else "There is no session"
            name = one_line(self.scope, 60)
            raise CtxtrayError(f'{cause} "{name}". list with session "{PROJECT}" gives the ids.')
        return named

    def _findings(self, sessions: Sequence[SessionHits]) -> list[_Finding]:
        """Join each hit with its call or its result, keeping the order."""
        ranked = [(session.log, hit) for session in sessions for hit in session.hits]
        findings = {}
        for log in dict.fromkeys(log for log, _hit in ranked):
            hits = [hit for other, hit in ranked if other == log]
            for finding in self._findings_in(current_history(log), hits):
                findings[log, finding.hit.row] = finding
        return [findings[log, hit.row] for log, hit in ranked]

    def _findings_in(self, history: History, hits: Sequence[Hit]) -> Iterator[_Finding]:
        items = {item.row: item for _window_no, item in history.all_items()}
        messages = history.load([items[hit.row] for hit in hits])
        exchanges = exchanges_of(history, messages)
        # A pruned or trimmed result is not in view: the window has its copy's seq.
        in_view = set(history.windows[-1].seqs) if history.log == self.asker.log else set()
        for hit, message in zip(hits, messages, strict=True):
            exchange = None
            for each in exchanges[message.seq]:
                if hit.role == "tool" or each.call is message.blocks[hit.match.block]:
                    exchange = each
            last = exchange.result if exchange and exchange.result else message
            yield _Finding(history.session.id, hit, message, exchange, last.seq in in_view)

    def _hit_lines(self, findings: Sequence[_Finding]) -> list[str]:
        exact = [each for each in findings if each.hit.exact]
        ranked = [each for each in findings if not each.hit.exact][:_MOST_RANKED]
        exact.sort(key=lambda each: each.in_view)
        ranked.sort(key=lambda each: each.in_view)
        if exact:
            del ranked[_MOST_RANKED_AFTER_EXACT:]
        shown = exact[:_MOST_EXACT] + ranked
        # If every exact hit is in view they stay first, or a mere guess would lead the answer.
        if exact and not exact[0].in_view:
            shown.sort(key=lambda each: each.in_view)

        how = "by seqs, with its session" if self.scope or self.earlier else "by seqs"
        lines = [f"Hits: {len(shown)}, best first. Read any {how}."]
        if not exact:
            lines.append("No message holds the query exactly.")
        if len(exact) > _MOST_EXACT:
            lines.append("There are more exact hits: add words or a filter.")
        previous = None
        for number, finding in enumerate(shown):
            if not previous or previous.hit.exact != finding.hit.exact:
                lines.append("Exact hits:" if finding.hit.exact else _RANKED_HEADING)
            lines.append(self._hit_text(finding, number))
            previous = finding
        return lines

    def _hit_text(self, finding: _Finding, number: int) -> str:
        """Word a hit: whole if it is the first and is short, or else as an excerpt."""
        hit = finding.hit
        exchange = finding.exchange
        place = self._place(finding.session_id, hit.window_no, hit)
        if finding.in_view:
            place += " [still in view]"
        if number == 0:
            whole = finding.whole(self.asker.home.root)
            if len(whole) >= _WHOLE_LENGTH and hit.role == "tool":
                whole = message_text(finding.message, self.asker.home.root)  # without its long call
            if len(whole) < _WHOLE_LENGTH:
                end = "\n[end of this hit, which is whole]" if "\n" in whole else ""
                return f"{place}: {whole}{end}"

        is_long = number < _HITS_WITH_LONG_EXCERPT
        line = f"{place}: {_excerpt(hit, _LONG_EXCERPT if is_long else _SHORT_EXCERPT)}"
        if exchange and exchange.result and is_long:
            other = "its call" if hit.role == "tool" else "its result"
            line += f" [{other}: {one_line(finding.counterpart(), _SHORT_EXCERPT)}]"
        return line

    def _no_hits(self) -> str:
        advice = ["other words"]
        if self.filters != Filters():
            advice.append("without the filters")
        if self.scope != PROJECT:
            advice.append(f'session "{PROJECT}" for the other sessions here')
        return f"No hits. Try {', or '.join(advice)}."

    def _listing(self) -> str:
        """List the messages that pass the filters, oldest first. The person's come at length."""
        lines: dict[object, str] = {}
        for log in reversed(self._logs()):
            history = History(log)
            if self.filters.window_no and self.scope != PROJECT:
                history.window(self.filters.window_no)  # refuses a number that is past the last
            admitted = self.filters.admitted(history.outline)
            items = [
                item
                for _window_no, item in admitted.values()
                if (item.role, item.label) != ("tool", HISTORY_TOOL)
            ]
            for item, message in history.stream(items[: _MOST_LISTED + 1]):
                text = message_text(message, self.asker.home.root)
                text = clip(text, _WHOLE_LENGTH) if item.role == "person" else one_line(text)
                window_no, _item = admitted[item.row]
                place = self._place(history.session.id, window_no, item)
                # A fork repeats its parent's messages, with their seqs and times.
                lines.setdefault((item.seq, item.time, text), f"{place}: {text}")
        if not lines:
            return "No message passes these filters."

        if len(lines) > _MOST_LISTED:
            count = f"The first {_MOST_LISTED} messages"
        else:
            count = f"Messages: {len(lines)}"
        heading = f"{count}, oldest first. One that ends in … is longer: read it by its seq."
        return "\n".join([heading, *list(lines.values())[:_MOST_LISTED]])

    def _place(self, session_id: str, window_no: int, message: Hit | Item) -> str:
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
        if log == self.asker.log:
            facts.append("this session")
        if not session.top_level:
            facts.append("subagent")
        return f"{session.id} ({', '.join(facts)}): {one_line(session.name)}"


def notes_elsewhere(
    home: DshHome, project: str | None, notes: Mapping[str, Sequence[Note]]
) -> list[str]:
    """Return a line for each session with notes: this project's first, then the newest."""
    logs = {log.guessed_id: log for log in find_logs(home.sessions)}
    rows = []
    for name, session_notes in notes.items():
        written_at = session_notes[0].modified_at  # the newest note comes first
        about = "no log"
        same_project = False
        if name in logs:
            session = read_session(logs[name])
            about = f'"{one_line(session.name, 80)}" in {session.project}'
            same_project = session.project == project
        titles = clip(", ".join(note.title for note in session_notes), 200)
        line = f"{name} ({about}, {moment(written_at)}): {titles}"
        rows.append((same_project, written_at, line))
    return ["Other sessions with notes:", *(line for *_order, line in sorted(rows, reverse=True))]


def _without_repeats(findings: Iterable[_Finding]) -> list[_Finding]:
    """Keep one hit of a call and its result, and one of those that would read the same."""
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


def _section(message: Message, home: Path) -> str:
    return f"[seq {message.seq}, {message.role}]\n{message_text(message, home)}"


def _refusals(history: History, seqs: Sequence[int]) -> Iterator[str]:
    """Say why, for each of these seqs that `read` cannot give."""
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
    """Say what a window was about: its size, its first and last requests, and its changed files."""
    number = window.window_no
    seqs = window.seqs
    span = f"seqs {min(seqs)}-{max(seqs)}" if seqs else "empty"
    state = "live" if window.live else f"closed by {window.closed_by}"
    yield f"window #{number}: {span}, {len(seqs)} messages, {window.tokens} tokens, {state}"

    requests = [item for item in window.surface if item.role == "person"]
    left_out = len(requests) - _MOST_REQUESTS
    if left_out > 0:
        half = _MOST_REQUESTS // 2
        requests = requests[:half] + requests[-half:]
    for item, message in history.stream(requests):
        yield f"  request, seq {item.seq}: {one_line(message_text(message))}"
    if left_out > 0:
        advice = f'search with role "person" and window {number} lists all'
        yield f"  and {left_out} more requests: {advice}"

    files = _changed_files(history, window)
    if files:
        more = f", and {len(files) - _MOST_FILES} more" if len(files) > _MOST_FILES else ""
        yield f"  changed: {', '.join(one_line(path) for path in files[:_MOST_FILES])}{more}"


def _changed_files(history: History, window: Window) -> list[str]:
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
