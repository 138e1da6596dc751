"""Building the results of `ctx_history`, the tool with which the model searches its archive.

The archive is every message in the logs, including those that a rollover took out of the window.
`Recall` has a method for each of the tool's actions: `search`, `read` and `overview` (for `list`).
Each returns plain text for the model:

  Hits: 1, best first. Read any by seqs.
  Exact hits:
  seq 12 (window #1, person): Use port 8080.

An `Item` holds the facts about a message, such as its seq and role. The `Message`, with the text,
is read from the log only when it is needed.

A worker process imports this module, so it must not import the rest of the engine.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef, project_logs
from ctxtray.archive.content import message_text
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.readings import read_session
from ctxtray.archive.search.hits import Hit
from ctxtray.archive.search.query import Filters, Query
from ctxtray.archive.search.ranked import best_hits, shortlists_of
from ctxtray.archive.steps import exchanges_of
from ctxtray.clock import moment
from ctxtray.engine.tools import findings
from ctxtray.errors import CtxtrayError
from ctxtray.logs.calls import CHANGING_TOOLS, HISTORY_TOOL, changed_files, read_call, read_outcome
from ctxtray.logs.discovery import LogFile, find_log, find_logs
from ctxtray.logs.events import Message, Role
from ctxtray.notes.notebook import Note
from ctxtray.paths import DshHome
from ctxtray.text import clip, one_line

PROJECT = "project"
_RANKED_HEADING = "Ranked hits, which have some or all of the words:"

# The anchor that opens a window repeats other messages, and the system prompt is always in view.
_SEARCHED_ROLES: frozenset[Role] = frozenset(get_args(Role)) - {"anchor", "system"}

_FETCHED_PER_SHOWN = 4  # since repeats are dropped, and a call is joined with its result
_MAX_LISTED_MESSAGES = 2000
_MAX_LISTED_REQUESTS = 6
_MAX_LISTED_FILES = 20


class Recall(Struct, frozen=True):
    """One call of the tool: which session made it, and which logs and messages it is about."""

    calling_session: SessionRef
    """The session whose model called the tool."""
    scope: str
    """The tool's `session` argument: "" for the caller's own, PROJECT, or a session's id."""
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
        excerpt_length = findings.LONG_EXCERPT_CHARACTERS
        # Echoes are this tool's own calls and results, which only repeat earlier searches.
        query = Query(text, filters=filters, ranked=True, echoes=False, context=excerpt_length)
        max_exact = findings.MAX_EXACT_HITS * _FETCHED_PER_SHOWN
        max_ranked = findings.MAX_RANKED_HITS * _FETCHED_PER_SHOWN
        shortlists = shortlists_of(self._logs_in_scope(), query, max_exact)
        sessions = best_hits(shortlists, query, max_exact, max_ranked)

        found = findings.from_hits(sessions, own_log=self.calling_session.log)
        lines = self._hit_lines(found) if found else [self._no_hits_advice()]
        damaged_ids = [session.session_id for session in sessions if session.health != "ok"]
        for session_id in dict.fromkeys(damaged_ids):
            lines.append(f"Session {session_id} is damaged: only what is readable was searched.")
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
        preface = "\n".join(remarks)
        if not messages:
            raise CtxtrayError(preface)

        home = self.calling_session.home.root
        sections = [preface] if preface else []  # first, so that paging cannot hide it
        for message in _with_counterparts(history, messages):
            sections.append(findings.format_message(message, home))
        return "\n\n".join(dict.fromkeys(sections))  # a result may have been asked for as well

    def overview(self) -> str:
        """Return an outline of each window of the session, or a line for each project session.

        With a filter by role or tool, list the messages that pass it instead.
        """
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
        own_log = self.calling_session.log
        root = self.calling_session.home.sessions
        if not self.scope:
            if self.filters.window_no:
                return [own_log]  # an earlier session has a window #1 of its own
            earlier = [find_log(root, session_id) for session_id in self.earlier]
            return [own_log, *filter(None, earlier)]
        if self.scope == PROJECT:
            return project_logs(own_log)
        log = find_log(root, self.scope)
        if log:
            return [log]

        prefixes = (self.scope, f"session-{self.scope}")
        named = [log for log in project_logs(own_log) if log.guessed_id.startswith(prefixes)]
        if len(named) != 1:
            cause = "Several sessions start with" if named else "There is no session"
            name = one_line(self.scope, 60)
            raise CtxtrayError(f'{cause} "{name}". list with session "{PROJECT}" gives the ids.')
        return named

    def _hit_lines(self, found: Sequence[findings.Finding]) -> list[str]:
        """Return a heading, and the hits to show, with a subheading for the exact and the rest."""
        shown = findings.choose(found)
        how = "by seqs, with its session" if self.scope or self.earlier else "by seqs"
        lines = [f"Hits: {len(shown)}, best first. Read any {how}."]
        exact_count = sum(finding.hit.exact for finding in found)
        if exact_count == 0:
            lines.append("No message holds the query exactly.")
        elif exact_count > findings.MAX_EXACT_HITS:
            lines.append("There are more exact hits: add words or a filter.")

        for position, finding in enumerate(shown):
            hit = finding.hit
            if position == 0 or hit.exact != shown[position - 1].hit.exact:
                lines.append("Exact hits:" if hit.exact else _RANKED_HEADING)
            place = self._location(finding.session_id, hit.window_no, hit)
            if finding.in_view:
                place += " [still in view]"
            lines.append(f"{place}: {finding.text(position, self.calling_session.home.root)}")
        return lines

    def _no_hits_advice(self) -> str:
        advice = ["other words"]
        if self.filters != Filters():
            advice.append("without the filters")
        if self.scope != PROJECT:
            advice.append(f'session "{PROJECT}" for the other sessions here')
        return f"No hits. Try {', or '.join(advice)}."

    def _list_messages(self) -> str:
        """Return a line for each message in scope that passes the filters, oldest first."""
        distinct: dict[object, str] = {}
        for log in reversed(self._logs_in_scope()):
            history = History(log)
            for window_no, item, text in self._filtered_messages(history):
                place = self._location(history.session.id, window_no, item)
                # A fork repeats its parent's messages, with their seqs and times.
                distinct.setdefault((item.seq, item.time, text), f"{place}: {text}")
        lines = list(distinct.values())
        if not lines:
            return "No message passes these filters."

        count = f"Messages: {len(lines)}"
        if len(lines) > _MAX_LISTED_MESSAGES:
            count = f"The first {_MAX_LISTED_MESSAGES} messages"
        heading = f"{count}, oldest first. One that ends in … is longer: read it by its seq."
        return "\n".join([heading, *lines[:_MAX_LISTED_MESSAGES]])

    def _filtered_messages(self, history: History) -> Iterator[tuple[int, Item, str]]:
        """Yield the window's number, the item and the shortened text of each listed message."""
        if self.filters.window_no and self.scope != PROJECT:
            history.window(self.filters.window_no)  # refuses a number that is past the last
        admitted = self.filters.admitted(history.outline)
        items = [item for _window_no, item in admitted.values() if not _is_history_result(item)]
        # One more than the limit is read, to learn whether the list is complete.
        for item, message in history.stream(items[: _MAX_LISTED_MESSAGES + 1]):
            text = message_text(message, self.calling_session.home.root)
            window_no, _item = admitted[item.row]
            if item.role == "person":
                yield window_no, item, clip(text, findings.MAX_WHOLE_CHARACTERS)
            else:
                yield window_no, item, one_line(text)

    def _location(self, session_id: str, window_no: int, message: Hit | Item) -> str:
        """Return where a message is and who wrote it, such as `seq 12 (window #1, person)`."""
        who = message.label or message.role
        if message.role == "assistant" and message.label:
            who = f"assistant calling {who}"
        needs_session = self.scope or session_id in self.earlier
        where = f", session {session_id}, {moment(message.time)}" if needs_session else ""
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


def _is_history_result(item: Item) -> bool:
    return item.role == "tool" and item.label == HISTORY_TOOL


def _with_counterparts(history: History, messages: Sequence[Message]) -> Iterator[Message]:
    """Yield the messages, with each result's call before it and each call's result after it."""
    exchanges_by_seq = exchanges_of(history, messages)
    for message in messages:
        exchanges = exchanges_by_seq[message.seq]  # an exchange is one call with its result
        if message.role == "tool":
            # The calling message may hold other calls too. Show only this one, unless the whole
            # message was asked for.
            yield from (each.call_alone() for each in exchanges if each.caller not in messages)
        yield message
        if message.role == "assistant":
            yield from (each.result for each in exchanges if each.result)


def _explain_unreadable_seqs(history: History, seqs: Sequence[int]) -> Iterator[str]:
    """Yield a sentence for each of these seqs that is not the seq of a message."""
    items = [item for _window_no, item in history.all_items()]
    # A tool result that was shortened has a second seq, that of the copy which the model saw.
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
        line = "  changed: " + ", ".join(one_line(path) for path in files[:_MAX_LISTED_FILES])
        unlisted = files[_MAX_LISTED_FILES:]
        yield f"{line}, and {len(unlisted)} more" if unlisted else line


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
