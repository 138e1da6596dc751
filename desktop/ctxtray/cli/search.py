"""`search`."""

import json
from contextlib import closing, suppress
from typing import get_args

import click

from ctxtray.archive.catalog import list_and_sweep, pick, require_homes
from ctxtray.archive.search.hits import Hit, SessionHits
from ctxtray.archive.search.query import Filters, Query
from ctxtray.archive.search.runner import Search
from ctxtray.cli.common import complete_session, json_option, say, setup, styled
from ctxtray.cli.progress import ProgressLine
from ctxtray.i18n import _
from ctxtray.logs.events import Role
from ctxtray.text import clip, inert, one_line

_SPACES = str.maketrans("\n\r\t", "   ")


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
    type=click.Choice(get_args(Role)),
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
    """Find text in every window of every session, ignoring case. The newest session comes first."""
    _settings, homes = setup()
    query = Query(text, regex, Filters(frozenset(roles), frozenset(tools), window), ranked)
    require_homes(homes)
    entries = list_and_sweep(homes) if session is None else [pick(homes, session)]
    # One hit more than is shown tells whether there are more.
    job = Search(
        [ref.log for ref in entries],
        query,
        limit=limit + 1 if limit else None,
        inline=len(entries) == 1,
    )
    with closing(job):
        count = _print_hits(job, limit, as_json)
        if not count and not (as_json or ranked or regex) and len(text.split()) > 1:
            click.echo(
                _("--ranked finds messages that have some of these words, in any order."), err=True
            )
        with (
            ProgressLine(_("Indexing for later searches (Ctrl-C skips it)…"), at_once=True) as line,
            suppress(KeyboardInterrupt),
        ):
            for share in job.index():
                line.show(share)


def _print_hits(job: Search, limit: int, as_json: bool) -> int:
    count, warned = 0, set()
    with ProgressLine(_("Searching…")) as line:
        try:
            for update in job.run():
                for found in update.sessions:
                    line.clear()
                    if found.health != "ok" and found.log not in warned:
                        warned.add(found.log)
                        _warn(found)
                    _print(
                        found,
                        found.hits[: max(0, limit - count) if limit else None],
                        as_json,
                        first=not count,
                    )
                    count += len(found.hits)
                line.show(update.progress)
        finally:
            if as_json and count:
                click.echo("]")
    if not count:
        say("[]" if as_json else _("No message matches."))
    elif 0 < limit < count:
        click.echo(
            _("There are more hits than {limit}. --limit 0 shows all.").format(limit=limit),
            err=True,
        )
    return count


def _warn(found: SessionHits) -> None:
    from ctxtray.rules.wording import status as words  # slow to import, and seldom needed

    message = _(
        "Session {id} is {health}: only what is readable was searched. `ctxtray status` says why."
    )
    click.echo(
        message.format(id=one_line(found.session_id), health=words.health(found.health)), err=True
    )


def _print(found: SessionHits, hits: list[Hit], as_json: bool, *, first: bool) -> None:
    if not hits:
        return
    if as_json:
        click.echo(
            ("[" if first else ", ") + ", ".join(_json(found, hit) for hit in hits), nl=False
        )
        return
    say(("" if first else "\n") + one_line(f"{found.session_id}  {found.title or ''}"), bold=True)
    click.echo("\n".join(map(_row, hits)))


def _json(found: SessionHits, hit: Hit) -> str:
    where = {"sessionId": found.session_id, "windowNo": hit.window_no, "seq": hit.seq}
    return json.dumps(
        {
            **where,
            "role": hit.role,
            "snippet": hit.match.snippet,
            "match": "exact" if hit.exact else "ranked",
        }
    )


def _row(hit: Hit) -> str:
    before, match, after = (piece.translate(_SPACES) for piece in hit.match.pieces)
    place = styled(f"  #{hit.window_no:<3} seq {hit.seq:<6} {hit.role:<9}", dim=True)
    kind = "" if hit.exact else styled("[" + _("ranked") + "] ", dim=True)
    lead = "…" if hit.match.snippet_start else ""
    return f"{place} {kind}{lead}{inert(before)}{styled(clip(match, 120), fg='yellow', bold=True)}{inert(clip(after, 60))}"
