"""Checking everything, and naming each remedy. The report is safe to paste: no titles, text or user name."""

import platform
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ctxtray import __version__
from ctxtray.clock import moment
from ctxtray.commands import client
from ctxtray.connection import install
from ctxtray.connection.engine_state import EngineState, Reason, read_state
from ctxtray.connection.homes import facts_of, find_homes
from ctxtray.connection.state import connection, warnings
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.files import remove, write_atomic
from ctxtray.i18n import _
from ctxtray.live.statuses import all_statuses
from ctxtray.paths import DshHome, config_file, log_dir
from ctxtray.rules.wording.status import count
from ctxtray.settings import Settings
from ctxtray.settings.file import load_settings
from ctxtray.system import private_terms, tokenizer
from ctxtray.system.qt_preflight import check_desktop
from ctxtray.text import one_line

Verdict = Literal["ok", "warning", "problem"]

_MOST_LISTED = 5
_VERDICTS: dict[str, Verdict] = {
    "no-home": "problem",
    "broken": "problem",
    "running": "ok",
    "installed": "ok",
}


class Check(Struct):
    """One line of the report, with the user's folder shortened to `~`."""

    name: str
    status: Verdict
    message: str

    def __post_init__(self) -> None:
        if len(Path.home().parts) > 1:
            self.message = self.message.replace(str(Path.home()), "~")


def run_checks() -> list[Check]:
    system = f"Context Tray {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}"
    checks = [Check("version", "ok", system)]
    try:
        settings = load_settings()
        checks.append(Check("settings", "ok", _("Settings: {path}").format(path=config_file())))
    except UsageError as error:
        settings = Settings()
        checks.append(Check("settings", "problem", str(error)))
    for home in find_homes(settings.homes):
        checks += _home(home, settings)
    try:
        check_desktop()
    except CtxtrayError as error:  # only the windows need one
        checks.append(Check("desktop", "warning", str(error)))
    if tokenizer.have_ranks():
        checks.append(Check("tokenizer", "ok", _("likelyTokens uses tiktoken.")))
    else:
        message = _(
            "likelyTokens uses the script-aware estimate. `ctxtray tokenizer fetch` gets tiktoken's ranks."
        )
        checks.append(Check("tokenizer", "ok", message))
    if marker := private_terms.marker():
        checks.append(
            Check(
                "private-terms",
                "ok",
                _("Private terms in the keyring: {count}").format(count=marker.count),
            )
        )
    return [*checks, Check("log", "ok", _("Our own log: {path}").format(path=log_dir()))]


def _home(home: DshHome, settings: Settings) -> Iterator[Check]:
    link = connection(home)
    if link.state == "no-home":
        yield Check("home", "problem", link.message)
        return
    statuses = all_statuses([home], settings)
    yield Check(
        "home",
        "ok",
        _("Sessions in {path}: {count}").format(
            path=home.moved_sessions or home.root, count=len(statuses)
        ),
    )
    for status in [status for status in statuses if status.health != "ok"][:_MOST_LISTED]:
        yield Check("session", "warning", f"{one_line(status.session_id)}: {status.note}")
    yield Check("connection", _VERDICTS.get(link.state, "warning"), link.message)
    if newer := facts_of(home).version_warning():
        yield Check("dsh", "warning", newer)
    if link.takes_commands and (cause := _cannot_write(home)):
        yield Check(
            "disk", "problem", _("Commands and notes cannot be saved: {cause}").format(cause=cause)
        )
    if link.takes_commands and (fault := _try_engine(home)):
        yield Check(
            "engine",
            "problem",
            _("The engine cannot start: {cause}. Run `ctxtray connect`.").format(cause=fault),
        )
    said = {link.message}
    for message in [*warnings(home), *(engine.standing_down for engine in link.engines)]:
        if message and message not in said:
            said.add(message)
            yield Check("profile", "warning", message)
    with suppress(OSError):  # a disk that takes no writes has a check of its own
        client.settle(home)
    if waiting := client.waiting(home):
        yield Check("inbox", "ok", _("Commands waiting: {count}").format(count=len(waiting)))
    for rejected in sorted(home.outbox.glob("*.rejected"))[:_MOST_LISTED]:
        message = _(
            "A malformed command was set aside as {path}; its receipt says why. Delete it when you have looked."
        )
        yield Check("inbox", "warning", message.format(path=rejected))
    if state := read_state(home):
        yield from _engine_state(state)


def _cannot_write(home: DshHome) -> str | None:
    probe = home.shared / ".probe.tmp"
    try:
        write_atomic(probe, b"probe")
        remove(probe)
    except OSError as error:
        return f"{home.shared}: {error.strerror}"
    return None


def _try_engine(home: DshHome) -> str | None:
    launch = install.read_launch(home)
    if launch is None:
        return _("files are missing from {path}").format(path=home.shared)
    try:
        # With no home to serve, the engine only loads its code.
        tried = subprocess.run(
            launch.command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    complaint = tried.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return one_line(complaint or str(tried.returncode)) if tried.returncode else None


def _engine_state(state: EngineState) -> Iterator[Check]:
    for found in reversed(state.sessions):
        message = _(
            "{session}, {time}: about {likely} tokens in window #{number}; rollover line {line}, next rollover at "
            "{trigger}, dsh's own line {host}; rollovers {rollovers}, summaries by others {summaries}."
        ).format(
            session=one_line(found.session_id or ""),
            time=moment(found.time),
            likely=count(found.likely_tokens),
            number=found.window_no,
            line=count(found.rollover_line),
            trigger=count(found.trigger_line),
            host=count(found.host_line),
            rollovers=found.rollovers,
            summaries=found.foreign_compactions,
        )
        yield Check("measurement", "ok", message)
    for rollover in state.rollovers[-3:]:
        message = _(
            "Rollover at {time} ({trigger}): window #{number} opened, {tokens:,} tokens archived."
        )
        values = {
            "trigger": rollover.trigger,
            "number": rollover.window_no,
            "tokens": rollover.archived_tokens,
        }
        yield Check("rollover", "ok", message.format(time=moment(rollover.time), **values))
    if state.last_skip:
        yield Check(
            "skip", "ok", _told(_("Last step left to dsh, {time}: {message}"), state.last_skip)
        )
    if state.last_refusal:
        yield Check(
            "refusal", "ok", _told(_("Last refusal, {time}: {message}"), state.last_refusal)
        )
    for incident in state.incidents[-_MOST_LISTED:]:
        yield Check("incident", "warning", _told("{time}: {message}", incident))


def _told(template: str, reason: Reason) -> str:
    return template.format(time=moment(reason.time), message=one_line(reason.message, 400))
