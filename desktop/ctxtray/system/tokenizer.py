"""Downloading and checking the vocabulary file of tiktoken, which tiktoken calls its "ranks".

The file is downloaded only when the user runs `ctxtray tokenizer fetch`, and only the engine loads
it.
"""

import os
import threading
from collections.abc import Callable
from hashlib import sha1, sha256
from pathlib import Path

from ctxtray.errors import CtxtrayError
from ctxtray.files import write_atomic
from ctxtray.i18n import _
from ctxtray.paths import cache_dir
from ctxtray.system.macos import tls_context
from ctxtray.text import one_line

ENCODING = "o200k_base"
URL = "https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken"
SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

_MAX_BYTES = 8 << 20
_PIECE_BYTES = 256 << 10


def ranks_path() -> Path:
    """Return the path at which tiktoken looks for the file. It names it by the hash of the URL."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR") or cache_dir() / "tiktoken"
    return Path(folder, sha1(URL.encode(), usedforsecurity=False).hexdigest())


def have_ranks() -> bool:
    """Return whether the file exists and has the right checksum.

    Check this before loading tiktoken, which would otherwise download the file itself, with no time
    limit.
    """
    try:
        return sha256(ranks_path().read_bytes()).hexdigest() == SHA256
    except OSError:
        return False


def fetch_ranks(
    url: str = URL, seconds: float = 60, progress: Callable[[float], object] = lambda _share: None
) -> None:
    """Download the file from `url`, which may also be a local path, verify it and store it.

    `seconds` limits the whole download. A socket's timeout would not cover the name lookup and the
    headers, so a thread does the work. `progress` is called with a number from 0 to 1. Raise
    CtxtrayError on failure.
    """
    from concurrent.futures import Future
    from http.client import HTTPException
    from urllib.error import URLError

    download: Future[bytes] = Future()
    abandoned = threading.Event()

    def run() -> None:
        try:
            download.set_result(_download(url, seconds, progress, abandoned))
        except Exception as error:
            download.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        data = download.result(seconds)
    except (OSError, ValueError, HTTPException) as error:
        cause = error.reason if type(error) is URLError else error
        if isinstance(cause, TimeoutError):
            cause = _("it took more than {seconds:g} seconds").format(seconds=seconds)
        message = _("The tokenizer could not be downloaded: {cause}. Try again, or use a mirror.")
        raise CtxtrayError(message.format(cause=one_line(str(cause)))) from None
    finally:
        abandoned.set()
    if sha256(data).hexdigest() != SHA256:
        message = _(
            "The download is not the expected file, so it was dropped. Try again, or use a mirror."
        )
        raise CtxtrayError(message)
    write_atomic(ranks_path(), data)


def _download(
    url: str, seconds: float, progress: Callable[[float], object], abandoned: threading.Event
) -> bytes:
    """Return the bytes at `url`. Stop early once `abandoned` is set, and refuse a huge file."""
    from urllib.request import urlopen

    data = bytearray()
    address = url if "://" in url else Path(url).expanduser().absolute().as_uri()
    with urlopen(address, timeout=seconds, context=tls_context()) as response:
        length = int(response.headers.get("Content-Length", 0))
        while max(length, len(data)) <= _MAX_BYTES:
            piece = response.read1(_PIECE_BYTES)
            if not piece or abandoned.is_set():
                return bytes(data)
            data += piece
            if length:
                progress(len(data) / length)
    raise ValueError(_("the file is larger than 8 MiB"))
