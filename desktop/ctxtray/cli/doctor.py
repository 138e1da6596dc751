"""The `doctor` command, which checks the installation and says how to fix each problem.

Each `_check_…` function yields the lines of one part of the report. The report is safe to paste
into a bug report: it holds no titles, no session text and no user name.
"""

import platform
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import click
from msgspec import Struct

from ctxtray import __version__
from ctxtray.archive import cache
from ctxtray.archive.catalog import every_copy
from ctxtray.archive.tracker import Tracker
from ctxtray.cli.common import json_option, print_json, setup, styled
from ctxtray.clock import moment, now_ms
from ctxtray.commands import client
from ctxtray.connection import install
from ctxtray.connection.engine_state import EngineState, Reason, read_state
from ctxtray.connection.homes import facts_of, find_homes
from ctxtray.connection.page import why_page_is_off
from ctxtray.connection.presence import Presence, is_loaded
from ctxtray.connection.state import Connection, read_connection, warnings
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.files import remove, write_atomic
from ctxtray.i18n import _
from ctxtray.live.status import all_statuses
from ctxtray.notes.notebook import deleted_sessions_with_notes
from ctxtray.paths import DshHome, config_file, log_dir
from ctxtray.rules.status import ACTIVE_MS
from ctxtray.rules.wording.status import count
from ctxtray.settings import Settings
from ctxtray.system import private_terms, tokenizer
from ctxtray.system.qt_preflight import check_desktop
from ctxtray.text import one_line

Verdict = Literal["ok", "warning", "problem"]

_MAX_LISTED = 5
_MAX_LISTED_ROLLOVERS = 3
_RECENT_LOGS_TO_VERIFY = 20
_ENGINE_START_SECONDS = 20
_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}
_CONNECTION_VERDICTS: dict[str, Verdict] = {
    "broken": "problem",
    "disconnected": "warning",
    "watching": "warning",
    "installed": "ok",
    "running": "ok",
}
# dsh names a project's folder of logs after its whole path, as in "/--home-alice-shop--/".
_PROJECT_FOLDER = re.compile(r"(?<=[/\\])--[\w.~-]*--(?![\w.~-])")


class Check(Struct):
    """One line of the report, with the user's folder shown as `~` and a project's as `*`."""

    name: str
    status: Verdict
    message: str

    def __post_init__(self) -> None:
        user_folder = Path.home()
        if len(user_folder.parts) > 1:  # a home of `/` would match in every path
            self.message = self.message.replace(str(user_folder), "~")
        self.message = _PROJECT_FOLDER.sub("*", self.message)


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check everything, and name each remedy. The report is safe to paste."""
    checks = list(_check_everything())
    problems = {check.name for check in checks if check.status == "problem"}
    if as_json:
        print_json({"ok": not problems, "checks": checks})
    else:
        for check in checks:
            mark, colour = _MARKS[check.status]
            click.echo(f"{styled(mark, fg=colour)} {styled(check.message)}")

    if "settings" in problems:
        sys.exit(UsageError.exit_code)
    if problems:
        sys.exit(1)


def _check_everything() -> Iterator[Check]:
    python = platform.python_version()
    system = platform.platform(terse=True)
    yield Check("version", "ok", f"Context Tray {__version__}, Python {python}, {system}")

    try:
        settings, homes = setup()
    except UsageError as error:
        yield Check("settings", "problem", str(error))
        settings = Settings()
        homes = find_homes()
    else:
        yield Check("settings", "ok", _("Settings: {path}").format(path=config_file()))

    for home in homes:
        yield from _check_home(home, settings)

    try:
        check_desktop()
    except CtxtrayError as error:  # no problem, since the command line needs no desktop
        yield Check("desktop", "warning", str(error))

    if tokenizer.have_ranks():
        message = _("likelyTokens uses tiktoken.")
    else:
        message = _(
            "likelyTokens uses the script-aware estimate. "
            "`ctxtray tokenizer fetch` gets tiktoken's ranks."
        )
    yield Check("tokenizer", "ok", message)

    stored_terms = private_terms.marker()
    if stored_terms:
        message = _("Private terms in the keyring: {count}").format(count=stored_terms.count)
        yield Check("private-terms", "ok", message)

    yield Check("log", "ok", _("Our own log: {path}").format(path=log_dir()))


def _check_home(home: DshHome, settings: Settings) -> Iterator[Check]:
    connection = read_connection(home)
    if connection.state == "no-home":
        yield Check("home", "problem", connection.message)
        return

    _drop_caches_of_damaged_logs(home, connection.engines)
    yield from _check_sessions(home, settings)
    yield from _check_connection(home, settings, connection)
    yield from _check_inbox(home)
    state = read_state(home)
    if state:
        yield from _describe_engine_state(state)


def _check_sessions(home: DshHome, settings: Settings) -> Iterator[Check]:
    """Count the sessions, and name those whose logs cannot be read in full."""
    statuses = all_statuses([home], settings)
    folder = home.moved_sessions or home.root
    message = _("Sessions in {path}: {count}").format(path=folder, count=len(statuses))
    yield Check("home", "ok", message)
    unhealthy = [status for status in statuses if status.health != "ok"]
    for status in unhealthy[:_MAX_LISTED]:
        yield Check("session", "warning", f"{one_line(status.session_id)}: {status.note}")
    deleted = deleted_sessions_with_notes(home, settings)
    # If dsh keeps its sessions where we cannot read them, as in SQLite, they all look deleted.
    if deleted and not facts_of(home).store_warning():
        message = _("Deleted sessions that left notes: {count}. See `ctxtray notes --deleted`.")
        yield Check("notes", "ok", message.format(count=len(deleted)))


def _check_connection(home: DshHome, settings: Settings, connection: Connection) -> Iterator[Check]:
    """Check that the engine can run in this home, and that nothing in dsh's setup hinders it."""
    yield Check("connection", _CONNECTION_VERDICTS[connection.state], connection.message)
    version_warning = facts_of(home).version_warning()
    if version_warning:
        yield Check("dsh", "warning", version_warning)
    if connection.takes_commands:
        yield from _check_disk(home)
        cause = _why_engine_cannot_start(home)
        if cause:
            message = _("The engine cannot start: {cause}. Run `ctxtray connect`.")
            yield Check("engine", "problem", message.format(cause=cause))
    # Only a running engine can tell whether the button is there, unless it is switched off anyway.
    if connection.engines or (connection.takes_commands and not settings.page_button):
        shown = _("The round button is in dsh's page.")
        yield Check("page", "ok", why_page_is_off(home, settings) or shown)

    reasons_not_to_act = [engine.standing_down for engine in connection.engines]
    for warning in dict.fromkeys([*warnings(home), *reasons_not_to_act]):  # without duplicates
        if warning and warning != connection.message:
            yield Check("profile", "warning", warning)


def _drop_caches_of_damaged_logs(home: DshHome, engines: Sequence[Presence]) -> None:
    """Read the recent and active logs from the start, and drop the cache of any that is damaged.

    With a cache, only the new end of a log is read, so damage to its earlier part would go
    unnoticed.
    """
    now = now_ms()
    for position, ref in enumerate(every_copy([home])):
        log = ref.log
        is_active = now - log.modified_ms() < ACTIVE_MS or is_loaded(engines, log.guessed_id)
        if is_active or position < _RECENT_LOGS_TO_VERIFY:
            tracker = Tracker(log)
            tracker.refresh()
            if tracker.session.health != "ok":
                cache.forget(log)


def _check_disk(home: DshHome) -> Iterator[Check]:
    """Report a problem if a file cannot be written to our folder in the home."""
    probe = home.shared / ".probe.tmp"
    try:
        write_atomic(probe, b"probe")
        remove(probe)
    except OSError as error:
        message = _("Commands and notes cannot be saved: {cause}")
        yield Check("disk", "problem", message.format(cause=f"{home.shared}: {error.strerror}"))


def _why_engine_cannot_start(home: DshHome) -> str | None:
    """Start the engine as the bridge would, and return its complaint if it fails."""
    launch = install.read_launch(home)
    if launch is None:
        return _("files are missing from {path}").format(path=home.shared)
    try:
        # With no home to serve, the engine only loads its code.
        result = subprocess.run(
            launch.command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ENGINE_START_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if result.returncode == 0:
        return None
    last_line = result.stderr.decode(errors="replace").strip().split("\n")[-1]
    return one_line(last_line or str(result.returncode))


def _check_inbox(home: DshHome) -> Iterator[Check]:
    """Report the commands that are waiting, and those that were rejected as malformed."""
    with suppress(OSError):  # a disk that takes no writes has a check of its own
        client.answer_abandoned(home)
    waiting = client.waiting(home)
    if waiting:
        yield Check("inbox", "ok", _("Commands waiting: {count}").format(count=len(waiting)))
    for rejected in sorted(home.outbox.glob("*.rejected"))[:_MAX_LISTED]:
        message = _(
            "A malformed command was set aside as {path}; its receipt says why. "
            "Delete it when you have looked."
        )
        yield Check("inbox", "warning", message.format(path=rejected))


def _describe_engine_state(state: EngineState) -> Iterator[Check]:
    """Report what the engines did recently: sessions' sizes, rollovers, refusals and incidents."""
    for measurement in reversed(state.sessions):
        message = _(
            "{session}, {time}: about {likely} tokens in window #{number}; rollover line {line}, "
            "next rollover at {trigger}, dsh's own line {host}; rollovers {rollovers}, "
            "summaries by others {summaries}."
        ).format(
            session=one_line(measurement.session_id or ""),
            time=moment(measurement.time),
            likely=count(measurement.likely_tokens),
            number=measurement.window_no,
            line=count(measurement.rollover_line),
            trigger=count(measurement.trigger_line),
            host=count(measurement.host_line),
            rollovers=measurement.rollovers,
            summaries=measurement.foreign_compactions,
        )
        yield Check("measurement", "ok", message)

    for rollover in state.rollovers[-_MAX_LISTED_ROLLOVERS:]:
        message = _(
            "Rollover at {time} ({trigger}): window #{number} opened, {tokens:,} tokens archived."
        ).format(
            time=moment(rollover.time),
            trigger=rollover.trigger,
            number=rollover.window_no,
            tokens=rollover.archived_tokens,
        )
        yield Check("rollover", "ok", message)

    if state.last_skip:
        template = _("Last step left to dsh, {time}: {message}")
        yield Check("skip", "ok", _format_reason(template, state.last_skip))
    if state.last_refusal:
        template = _("Last refusal, {time}: {message}")
        yield Check("refusal", "ok", _format_reason(template, state.last_refusal))
    for incident in state.incidents[-_MAX_LISTED:]:
        yield Check("incident", "warning", _format_reason("{time}: {message}", incident))


def _format_reason(template: str, reason: Reason) -> str:
    return template.format(time=moment(reason.time), message=one_line(reason.message, 400))
