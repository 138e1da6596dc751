"""tiktoken's ranks. They are downloaded only when the user asks, and loaded only by the engine."""

import os
from hashlib import sha1, sha256
from pathlib import Path
from time import monotonic

from ctxtray.errors import CtxtrayError
from ctxtray.files import write_atomic
from ctxtray.i18n import _
from ctxtray.paths import cache_dir

ENCODING = "o200k_base"
URL = "https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken"
SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

_MAX_BYTES = 8 << 20


def ranks_path() -> Path:
    """Where tiktoken looks before it downloads."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR") or cache_dir() / "tiktoken"
    return Path(folder, sha1(URL.encode(), usedforsecurity=False).hexdigest())


def have_ranks() -> bool:
    """tiktoken would replace a damaged file by a download with no time limit, so it must never meet one."""
    try:
        return sha256(ranks_path().read_bytes()).hexdigest() == SHA256
    except OSError:
        return False


def fetch_ranks(url: str = URL, seconds: float = 60) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    deadline, data = monotonic() + seconds, b""
    try:
        with urlopen(url, timeout=min(seconds, 15)) as response:
            while len(data) <= _MAX_BYTES and (piece := response.read1(1 << 18)):
                data += piece
                if monotonic() > deadline:
                    raise TimeoutError(_("it took more than {seconds:g} seconds").format(seconds=seconds))
    except (OSError, ValueError, HTTPException) as error:
        message = _("The tokenizer could not be downloaded: {cause}. The script-aware estimate stays in use.")
        raise CtxtrayError(message.format(cause=getattr(error, "reason", error))) from None
    if sha256(data).hexdigest() != SHA256:
        raise CtxtrayError(_("The download is not the expected file, so it was dropped."))
    write_atomic(ranks_path(), data)
