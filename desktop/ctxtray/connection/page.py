"""Our part of dsh's page: its copy in a home, and the address that opens a session in it."""

import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from ctxtray.archive.catalog import SessionRef
from ctxtray.connection.presence import live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.files import rename, write_atomic
from ctxtray.i18n import _
from ctxtray.logs.discovery import find_log
from ctxtray.logs.follow import read_header
from ctxtray.paths import DshHome, resource
from ctxtray.settings import Settings

_FILES = ("client.js", "host.mjs", "package.json")
"""The bridge hashes them in this order too."""
_DRAFT = "page-draft"
"""The part comes and goes through this folder, so that a running dsh never sees half of it."""


def install_page(home: DshHome) -> bool:
    """Put this release's part in place of any other, and return whether anything had to change.

    The folder is named by the hash of its files. The bridge loads it only if they match, since a
    broken file would blank dsh's whole page.
    """
    source = resource("page")
    folder = home.shared / _folder_name(source)
    if _folders(home) == [folder] and _is_whole(folder):
        return False
    remove_page(home)
    draft = home.shared / _DRAFT
    for name in _FILES:
        write_atomic(draft / name, (source / name).read_bytes())
    rename(draft, folder)
    return True


def remove_page(home: DshHome) -> bool:
    """Remove the part, and return whether it was there."""
    folders = _folders(home)
    draft = home.shared / _DRAFT
    if draft in folders:
        shutil.rmtree(draft)
    for folder in set(folders) - {draft}:
        rename(folder, draft)
        shutil.rmtree(draft)
    return bool(folders)


def why_page_is_off(home: DshHome, settings: Settings) -> str | None:
    """Return why no dsh of this home shows our part, with the remedy, or None if one does."""
    engines = live_engines(home)
    if any(engine.page_url for engine in engines):
        return None
    if not settings.page_button:
        return _("Context Tray is switched off in dsh's page. Set pageButton = true.")
    if not any(_is_whole(folder) for folder in _folders(home)):
        return _("Context Tray is not installed in dsh's page. Run `ctxtray connect`.")
    if not engines:
        return _("dsh is not running. Start it with `dsh web`.")
    return _("This dsh has no page that Context Tray can use. That needs `dsh web`, version 0.2.")


def session_address(ref: SessionRef, settings: Settings) -> str:
    """Return the address of a session in dsh's page, or raise CtxtrayError with what to do.

    It never holds dsh's token: the agent can run our commands, and could then approve its own
    requests. The browser's own login does the rest.
    """
    session_id = _top_session_id(ref)
    engines = live_engines(ref.home)
    owners = [engine for engine in engines if session_id in engine.sessions]
    for engine in owners or engines:
        if engine.page_url and engine.page_url.startswith(("http://", "https://")):
            return f"{engine.page_url}#ctxtray={quote(session_id, safe='')}"
    elsewhere = _("A dsh with no page has this session. Go to that dsh, or stop it and try again.")
    raise CtxtrayError(why_page_is_off(ref.home, settings) or elsewhere)


def login_hint() -> str:
    """Return what to do if the browser has not logged in to dsh."""
    return _("If the page asks for a login, first open the address that dsh printed at its start.")


def no_browser(address: str) -> str:
    """Return what to do if no browser starts."""
    return _("No browser could be started. Open {address} in yours.").format(address=address)


def _top_session_id(ref: SessionRef) -> str:
    """Return the session's id or, for a subagent, that of the session in which people answer it."""
    ids = [ref.log.guessed_id]
    header = read_header(ref.log)
    while header:
        ids[-1] = header.id
        if header.origin != "subagent" or not header.parent or header.parent in ids:
            break
        ids.append(header.parent)
        log = find_log(ref.home.sessions, header.parent)
        header = read_header(log) if log else None
    return ids[-1]


def _folders(home: DshHome) -> list[Path]:
    return [path for path in home.shared.glob("page-*") if path.is_dir()]


def _folder_name(folder: Path) -> str:
    content = b"".join((folder / name).read_bytes() for name in _FILES)
    return f"page-{sha256(content).hexdigest()[:12]}"


def _is_whole(folder: Path) -> bool:
    with suppress(OSError):
        return folder.name == _folder_name(folder)
    return False
