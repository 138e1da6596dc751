"""Installing the plugin that adds our button to dsh's web page, and linking to a session there.

The plugin is copied from `resources/page` into the home, to a folder named `page-<hash>` after the
hash of its files. The bridge loads it only if the files match that hash, since a damaged script
would blank dsh's whole page.
"""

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
from ctxtray.logs.follow import read_ancestors, read_header
from ctxtray.paths import DshHome, resource
from ctxtray.settings import Settings

_FILES = ("client.js", "host.mjs", "package.json")
"""The plugin's files. The bridge hashes them in the same order."""
_TEMPORARY_FOLDER = "page-draft"
"""The plugin is written and deleted under this name, so that dsh never sees half of it."""


def install_page(home: DshHome) -> bool:
    """Install this release's plugin in place of any other. Return whether anything changed."""
    source = resource("page")
    folder = home.shared / _folder_name(source)
    if _page_folders(home) == [folder] and _is_intact(folder):
        return False
    remove_page(home)
    temporary = home.shared / _TEMPORARY_FOLDER
    for name in _FILES:
        write_atomic(temporary / name, (source / name).read_bytes())
    rename(temporary, folder)
    return True


def remove_page(home: DshHome) -> bool:
    """Remove the plugin, and return whether it was there."""
    folders = _page_folders(home)
    temporary = home.shared / _TEMPORARY_FOLDER
    if temporary in folders:  # left by an installation that was killed
        shutil.rmtree(temporary)
    for folder in set(folders) - {temporary}:
        rename(folder, temporary)
        shutil.rmtree(temporary)
    return bool(folders)


def why_page_is_off(home: DshHome, settings: Settings) -> str | None:
    """Return why our button is not in dsh's page, and how to get it. Return None if it is there."""
    engines = live_engines(home)
    if any(engine.page_url for engine in engines):
        return None
    if not settings.page_button:
        return _("Context Tray is switched off in dsh's page. Set pageButton = true.")
    if not any(_is_intact(folder) for folder in _page_folders(home)):
        return _("Context Tray is not installed in dsh's page. Run `ctxtray connect`.")
    if not engines:
        return _("dsh is not running. Start it with `dsh web`.")
    return _("This dsh has no page that Context Tray can use. That needs `dsh web`, version 0.2.")


def session_address(ref: SessionRef, settings: Settings) -> str:
    """Return the URL that opens a session in dsh's page. Raise CtxtrayError if there is no page.

    The URL never holds dsh's login token, and relies on the browser being logged in. The agent can
    run our commands, and with the token it could approve its own requests.
    """
    session_id = _top_session_id(ref)
    engines = live_engines(ref.home)
    owners = [engine for engine in engines if session_id in engine.sessions]
    for engine in owners or engines:
        if engine.page_url and engine.page_url.startswith(("http://", "https://")):
            return f"{engine.page_url}#ctxtray={quote(session_id, safe='')}"
    elsewhere = _("A dsh with no page has this session. Go to that dsh, or stop it and try again.")
    raise CtxtrayError(why_page_is_off(ref.home, settings) or elsewhere)


def no_browser_message(address: str) -> str:
    return _("No browser could be started. Open {address} in yours.").format(address=address)


def _top_session_id(ref: SessionRef) -> str:
    """Return the session's id or, for a subagent, the id of the top-level session above it."""
    header = read_header(ref.log)
    if header is None:
        return ref.log.guessed_id
    ids = [header.id]
    if header.origin == "subagent" and header.parent:
        ids.extend(read_ancestors(ref.home.sessions, header.id, header.parent))
    return ids[-1]


def _page_folders(home: DshHome) -> list[Path]:
    return [path for path in home.shared.glob("page-*") if path.is_dir()]


def _folder_name(folder: Path) -> str:
    """Return the name that a folder with these plugin files must have."""
    content = b"".join((folder / name).read_bytes() for name in _FILES)
    return f"page-{sha256(content).hexdigest()[:12]}"


def _is_intact(folder: Path) -> bool:
    with suppress(OSError):
        return folder.name == _folder_name(folder)
    return False
