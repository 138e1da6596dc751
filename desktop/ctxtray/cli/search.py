"""The `search` command, which finds text in the logs and prints the hits as they arrive.

After printing, it indexes the logs that it had to scan, so that the next search is faster.
"""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import get_args

import click

from ctxtray.archive.catalog import list_and_drop_stale_caches, pick, require_homes
from ctxtray.archive.search.hits import Hit, SessionHits
from ctxtray.archive.search.query import Filters, Query
from ctxtray.archive.search.runner import Search
from ctxtray.cli.common import complete_session, json_option, say, setup, styled
from ctxtray.cli.progress import ProgressLine
from ctxtray.i18n import _
from ctxtray.logs.events import Role
from ctxtray.text import clip, inert, one_line

_MAX_MATCH_LENGTH = 120
_MAX_LENGTH_AFTER_MATCH = 60
_BREAKS_TO_SPACES = str.maketrans("\n\r\t", "   ")


@click.command()
@click.argument("text")
@click.option(
    "--session",
    metavar="SESSION",
    shell_complete=complete_session,
    help="Search this session only.",
)
@click.option("--window", type=click.IntRange(1), metavar="N", help="Search this window only.")
@click.option("--regex", is_flag=True, help="TEXT is a regular expression.")
@click.option(
    "--ranked", is_flag=True, help="Best first: exact hits, then messages with some of the words."
)
@click.option(
    "--role",
    "roles",
    type=click.Choice(get_args(Role), case_sensitive=False),
    multiple=True,
    help="Only messages of this role.",
)
@click.option(
    "--tool", "tools", metavar="NAME", multiple=True, help="Only this tool's calls and results."
)
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=50,
    show_default=True,
    metavar="N",
    help="Most hits; 0 for all.",
)
@json_option
def search(
    text: str,
    session: str | None,
    window: int | None,
    regex: bool,
    ranked: bool,
    roles: tuple[Role, ...],
    tools: tuple[str, ...],
    limit: int,
    as_json: bool,
) -> None:
    """Find text in every window of every session, ignoring case.

    The newest session comes first.
    """
    _settings, homes = setup()
    filters = Filters(frozenset(roles), frozenset(tools), window)
    query = Query(text, regex=regex, filters=filters, ranked=ranked)
    require_homes(homes)
    refs = list_and_drop_stale_caches(homes) if session is None else [pick(homes, session)]
    logs = [ref.log for ref in refs]
    fetched = limit + 1 if limit else None  # one more than is shown tells whether there are more
    # One log is searched in this process, and several in forked workers.
    with closing(Search(logs, query, limit=fetched, inline=len(logs) == 1, fork=True)) as job:
        count = _print_hits(job, limit, as_json)
        may_suggest_ranked = not (as_json or ranked or regex)
        if not count and may_suggest_ranked and len(text.split()) > 1:
            hint = _("--ranked finds messages that have some of these words, in any order.")
            click.echo(hint, err=True)

        label = _("Indexing for later searches (Ctrl-C skips it)…")
        with ProgressLine(label, at_once=True) as line, suppress(KeyboardInterrupt):
            for share in job.index():
                line.show(share)


def _print_hits(job: Search, limit: int, as_json: bool) -> int:
    """Print up to `limit` hits as they arrive, or all if it is 0. Return how many were found."""
    print_session = _print_as_json if as_json else _print_as_text
    count = 0
    try:
        for session in _sessions_found(job):
            room = max(0, limit - count) if limit else None
            shown = session.hits[:room]
            if shown:
                print_session(session, shown, first=count == 0)
            count += len(session.hits)
    finally:
        if as_json and count:
            click.echo("]")
    if not count:
        say("[]" if as_json else _("No message matches."))
    elif 0 < limit < count:
        message = _("There are more hits than {limit}. --limit 0 shows all.")
        click.echo(message.format(limit=limit), err=True)
    return count


def _sessions_found(job: Search) -> Iterator[SessionHits]:
    """Run the search, showing its progress between sessions. Warn once of each damaged log."""
    warned = set()
    with ProgressLine(_("Searching…")) as line:
        for update in job.run():
            for session in update.sessions:
                line.clear()
                if session.health != "ok" and session.log not in warned:
                    warned.add(session.log)
                    _warn_of_damage(session)
                yield session
            line.show(update.progress)


def _warn_of_damage(session: SessionHits) -> None:
    from ctxtray.rules.wording.status import health  # slow to import, and seldom needed

    message = _(
        "Session {id} is {health}: only what is readable was searched. `ctxtray status` says why."
    )
    warning = message.format(id=one_line(session.session_id), health=health(session.health))
    click.echo(warning, err=True)


def _print_as_json(session: SessionHits, hits: list[Hit], *, first: bool) -> None:
    """Print the next part of one JSON array, which the caller closes."""
    objects = [
        {
            "sessionId": session.session_id,
            "windowNo": hit.window_no,
            "seq": hit.seq,
            "role": hit.role,
            "snippet": hit.match.snippet,
            "match": "exact" if hit.exact else "ranked",
        }
        for hit in hits
    ]
    opening = "[" if first else ", "
    click.echo(opening + ", ".join(map(json.dumps, objects)), nl=False)


def _print_as_text(session: SessionHits, hits: list[Hit], *, first: bool) -> None:
    """Print a session's heading and its hits. `first` says that nothing has been printed yet."""
    if not first:
        say()
    say(one_line(f"{session.session_id}  {session.title or ''}"), bold=True)
    click.echo("\n".join(map(_format_hit, hits)))


def _format_hit(hit: Hit) -> str:
    """Return a hit as one line, with its window, seq and role, and the match highlighted."""
    before, match, after = (piece.translate(_BREAKS_TO_SPACES) for piece in hit.match.pieces)
    place = styled(f"  #{hit.window_no:<3} seq {hit.seq:<6} {hit.role:<9}", dim=True)
    kind = "" if hit.exact else styled("[" + _("ranked") + "] ", dim=True)
    ellipsis = "…" if hit.match.snippet_start else ""
    highlighted = styled(clip(match, _MAX_MATCH_LENGTH), fg="yellow", bold=True)
    after = clip(after, _MAX_LENGTH_AFTER_MATCH)
    return f"{place} {kind}{ellipsis}{inert(before)}{highlighted}{inert(after)}"
