"""The answers for which tools read the archive. A worker imports this, so it needs nothing of the engine."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from ctxtray.archive.catalog import SessionRef, project_logs
from ctxtray.archive.content import message_text
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item, Window
from ctxtray.archive.readings import read_session
from ctxtray.archive.search.hits import Hit, SessionHits
from ctxtray.archive.search.query import RECALL_TOOL, Filters, Query
from ctxtray.archive.search.ranked import best_hits, shortlists_of
from ctxtray.clock import moment
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import LogFile, find_log, find_logs
from ctxtray.logs.events import Block
from ctxtray.notes.notebook import Note
from ctxtray.paths import DshHome
from ctxtray.rules.carry.calls import CHANGING_TOOLS, ToolUse
from ctxtray.text import clip, one_line

PROJECT = "project"

_MOST_EXACT, _MOST_RANKED, _MOST_LISTED = 200, 12, 2000
_FULL_HITS, _FULL_CONTEXT, _SHORT_CONTEXT = 12, 600, 120
_MOST_REQUESTS, _MOST_FILES = 6, 20


class Recall(Struct, frozen=True):
    """One call of the tool: from which session it comes, where it looks, and at which messages."""

    asker: SessionRef
    scope: str
    """Nothing for the asker's own session, PROJECT, or a session's id."""
    filters: Filters

    def search(self, text: str) -> str:
        if not text.strip():
            if self.filters != Filters():
                return self._messages()
            if self.scope:
                return self.overview()
            raise CtxtrayError(
                "search needs a query, or a role, tool or window whose messages to list."
            )
        query = Query(text, filters=self.filters, ranked=True, echoes=False, context=_FULL_CONTEXT)
        shortlists = shortlists_of(self._logs(), query, _MOST_EXACT + 1)
        found = best_hits(shortlists, query, _MOST_EXACT + 1, most_inexact=_MOST_RANKED)
        damaged = dict.fromkeys(each.session_id for each in found if each.health != "ok")
        warnings = [
            f"Session {name} is damaged: only what is readable was searched." for name in damaged
        ]
        return "\n".join([*(self._hit_lines(found) or [self._no_hits()]), *warnings])

    def read(self, seqs: Sequence[int]) -> str:
        if self.scope == PROJECT:
            raise CtxtrayError(
                "Each session has its own seqs: give read the session's id, as search or list shows it."
            )
        if not seqs:
            raise CtxtrayError("read needs seqs, such as [12, 15]. search and list give them.")
        history = History(self._logs()[0])
        for seq in seqs:
            if not 0 <= seq < history.session.next_seq:
                raise CtxtrayError(
                    f"seq {seq} is out of range: this session has 0 to {history.session.next_seq - 1}."
                )
        messages = history.messages(seqs)
        if not messages:
            nearest = history.nearest(seqs[0])
            raise CtxtrayError(
                f"No message has such a seq. The nearest is {nearest[1].seq if nearest else 'none'}."
            )
        home = self.asker.home.root
        return "\n\n".join(
            f"[seq {each.seq}, {each.role}]\n{message_text(each, home)}" for each in messages
        )

    def overview(self) -> str:
        if self.filters.roles or self.filters.tools:
            return self._messages()
        if self.scope == PROJECT:
            lines = [self._session_line(log) for log in self._logs()]
            return "\n".join(
                [
                    "This project's sessions, newest first. Give an id as session to look inside.",
                    *lines,
                ]
            )
        history = History(self._logs()[0])
        number = self.filters.window_no
        windows = [history.window(number)] if number else history.windows
        return "\n".join(line for window in windows for line in _about(history, window))

    def _logs(self) -> list[LogFile]:
        """Another project is reached only by a session's whole id."""
        if not self.scope:
            return [self.asker.log]
        if self.scope != PROJECT and (log := find_log(self.asker.home.sessions, self.scope)):
            return [log]
        logs = project_logs(self.asker.log)
        if self.scope == PROJECT:
            return logs
        named = [
            log for log in logs if log.guessed_id.startswith((self.scope, f"session-{self.scope}"))
        ]
        if len(named) != 1:
            cause = f'{"Several sessions start with" if named else "There is no session"} "{one_line(self.scope, 60)}"'
            raise CtxtrayError(f'{cause}. list with session "{PROJECT}" gives the ids.')
        return named

    def _hit_lines(self, found: Sequence[SessionHits]) -> list[str]:
        # A fork repeats its parent's messages, with their seqs and times.
        hits: dict[object, tuple[SessionHits, Hit]] = {}
        for session in found:
            for hit in session.hits:
                hits.setdefault((hit.seq, hit.time, hit.match.snippet), (session, hit))
        if not hits:
            return []
        shown = list(hits.values())[:_MOST_EXACT]
        exact = sum(hit.exact for _session, hit in shown)
        how = "by seqs, with its session" if self.scope else "by seqs"
        lines = [f"Hits: {len(shown)}, best first. Read any {how}."]
        for number, (session, hit) in enumerate(shown):
            if number == exact:
                lead = "Ranked hits" if exact else "No message holds the query exactly. Ranked hits"
                lines.append(f"{lead}, which have some or all of its words:")
            elif not number:
                more = sum(each.exact for session in found for each in session.hits) > _MOST_EXACT
                lines.append(
                    "Exact hits, of which there are more; add words or a filter:"
                    if more
                    else "Exact hits:"
                )
            text = _excerpt(
                hit, _FULL_CONTEXT if number < _FULL_HITS or not hit.exact else _SHORT_CONTEXT
            )
            lines.append(f"{self._place(session.session_id, hit.window_no, hit)}: {text}")
        return lines

    def _no_hits(self) -> str:
        wider = ["without the filters"] if self.filters != Filters() else []
        wider += (
            [] if self.scope == PROJECT else [f'session "{PROJECT}" for the other sessions here']
        )
        return f"No hits. Try {', or '.join(['other words', *wider])}."

    def _messages(self) -> str:
        """All that the filters admit, in the order in which it was said. The person's words are given at length."""
        lines: dict[object, str] = {}
        for log in reversed(self._logs()):
            history = History(log)
            if self.filters.window_no and self.scope != PROJECT:
                history.window(self.filters.window_no)  # refuses a number that is past the last
            admitted = self.filters.admitted(history)
            items = [
                item
                for _window, item in admitted.values()
                if (item.role, item.label) != ("tool", RECALL_TOOL)
            ]
            for item, message in history.stream(items[: _MOST_LISTED + 1]):
                text = message_text(message, self.asker.home.root)
                text = clip(text, 2000) if item.role == "person" else one_line(text)
                place = self._place(history.session.id, admitted[item.row][0], item)
                lines.setdefault((item.seq, item.time, text), f"{place}: {text}")
        if not lines:
            return "No message passes these filters."
        count = (
            f"The first {_MOST_LISTED} messages"
            if len(lines) > _MOST_LISTED
            else f"Messages: {len(lines)}"
        )
        heading = f"{count}, oldest first. One that ends in … is longer: read it by its seq."
        return "\n".join([heading, *list(lines.values())[:_MOST_LISTED]])

    def _place(self, session_id: str, window_no: int, message: Hit | Item) -> str:
        who = message.label or message.role
        who = f"assistant calling {who}" if message.role == "assistant" and message.label else who
        where = f", session {session_id}, {moment(message.time)}" if self.scope else ""
        return f"seq {message.seq} (window #{window_no}, {who}{where})"

    def _session_line(self, log: LogFile) -> str:
        session = read_session(log)
        marks = [(log == self.asker.log, "this session"), (not session.top_level, "subagent")]
        facts = [
            f"{moment(session.created_at)} to {moment(session.updated_at)}",
            f"windows: {session.window_no}",
        ]
        facts += [mark for applies, mark in marks if applies]
        return f"{session.id} ({', '.join(facts)}): {one_line(session.name)}"


def notes_elsewhere(
    home: DshHome, project: str | None, notes: Mapping[str, Sequence[Note]]
) -> list[str]:
    """For `ctx_notes list`, a line for each session with its notes: those of this project first, then the newest."""
    logs = {log.guessed_id: log for log in find_logs(home.sessions)}
    rows = []
    for name, found in notes.items():
        session = read_session(logs[name]) if name in logs else None
        about = (
            f'"{one_line(session.name, 80)}" in {session.project}' if session else "its log is gone"
        )
        titles = clip(", ".join(note.title for note in found), 200)
        line = f"{name} ({about}, {moment(found[0].modified_at)}): {titles}"
        rows.append((bool(session and session.project == project), found[0].modified_at, line))
    return ["Other sessions with notes:", *(line for *_order, line in sorted(rows, reverse=True))]


def _excerpt(hit: Hit, context: int) -> str:
    before, match, after = hit.match.pieces
    kept = before[-(context // 3) :]
    lead = "…" if hit.match.snippet_start or kept != before else ""
    return lead + " ".join(f"{kept}{match}{clip(after, context * 2 // 3 - 1)}".split())


def _about(history: History, window: Window) -> Iterator[str]:
    span = f"seqs {min(window.seqs)}-{max(window.seqs)}" if window.seqs else "empty"
    state = "live" if window.live else f"closed by {window.closed_by}"
    yield f"window #{window.window_no}: {span}, {len(window.seqs)} messages, {window.tokens} tokens, {state}"
    requests = [item for item in window.surface if item.role == "person"]
    left_out = max(0, len(requests) - _MOST_REQUESTS)
    del requests[_MOST_REQUESTS // 2 : _MOST_REQUESTS // 2 + left_out]
    for item, message in history.stream(requests):
        yield f"  request, seq {item.seq}: {one_line(message_text(message))}"
    if left_out:
        yield f'  and {left_out} more requests: search with role "person" and window {window.window_no} lists all'
    if files := _changed_files(history, window):
        more = f", and {len(files) - _MOST_FILES} more" if len(files) > _MOST_FILES else ""
        yield f"  changed: {', '.join(one_line(path) for path in files[:_MOST_FILES])}{more}"


def _changed_files(history: History, window: Window) -> list[str]:
    changing = (item for item in window.surface if not set(item.tools).isdisjoint(CHANGING_TOOLS))
    calls: dict[str, tuple[int, Block]] = {}
    files: dict[str, None] = {}
    for _item, message in history.stream(changing):
        calls |= {call.id: (message.seq, call) for call in message.calls}
        if message.call_id in calls:
            seq, call = calls.pop(message.call_id)
            use = ToolUse(
                message.seq, seq, call.name, call.arguments, message.text, failed=message.is_error
            )
            files |= dict.fromkeys(use.changed_files)
    return list(files)
