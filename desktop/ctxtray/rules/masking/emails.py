"""Finding e-mail addresses.

Session logs are full of look-alikes, such as `icon@2x.png`, `ssh root@db.com` and `x@w.to(gpu)`. So
we find the @ and the domain first, and then check the text on both sides.
"""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.spans import LATIN, Span, is_preceded_by

# The domain.

_DOMAIN = re.compile(
    r"""
    @ (?! \dx\. | v?\d+\.\d )  # not icon@2x.png, nor a version such as pkg@1.2
    (?P<domain> (?:[A-Za-z0-9-]{1,63}\.){1,8} [A-Za-z]{2,24} ) (?![A-Za-z0-9])
    """,
    re.VERBOSE,
)
# These endings never belong to a file, a method or a package's tag.
_CERTAIN_ENDINGS = ("com", "net", "org", "edu", "gov", "cn")
# The other long endings that mail goes to. Any ending of two letters may be a country's…
_COMMON_ENDINGS = re.compile(
    "mil|int|info|biz|name|pro|mobi|asia|app|dev|xyz|top|vip|ltd|site|online"
    "|tech|cloud|email|shop|store|club|work|live|life|world|space|website|blog|news|team|group"
    "|company|agency|studio|design|digital|global|systems|solutions|software|consulting|media|law"
    "|bank|health|one|ink|wang|xin|fun|art|icu|corp"
)
# …but these far more often end a file's name.
_FILE_ENDINGS = re.compile("js|ts|py|md|sh|rs|go|rb|cs|kt|gz|xz|db|so|mo|po|ui|tf|hs|el|ex")
_EXAMPLE_DOMAIN = re.compile(r"(?:\A|\.)example\.(?:com|net|org)\Z")  # reserved by RFC 2606
# A branch or a tag that reads like a domain, as in "pkg@main.dev".
_BRANCH = re.compile(r"(?:main|master|head|latest|next|dev|develop|release|beta|nightly)\.dev")

# The mailbox, which is searched for in the text that ends at the @.

_MAILBOX = re.compile(
    rf"""
    (?<![{LATIN}._%+-]) [{LATIN}._%+-]{{1,64}}+  # all of "ann.lee"
    (?: '[{LATIN}.]{{1,64}}+ )? \Z               # and the end of "sean.o'brien"
    """,
    re.VERBOSE,
)
_LONGEST_MAILBOX = 130  # both parts of the pattern, and the apostrophe
_NOT_A_PERSON = re.compile(r"git|no-?reply")

# The text around a look-alike.

# "ssh -p 22 " before user@host.
_LOGIN_COMMAND = re.compile(r"\b(?:ssh|sftp|mosh|ssh-copy-id) (?:-\S+ (?:\S+ )?){0,4}\Z")
# "scp -r dist " before user@host:site.
_COPY_COMMAND = re.compile(r"\b(?:scp|rsync|git) [^\n]*\Z")
# ":22", ":/srv", ":~" or ":team/repo" after user@host.
_PORT_OR_PATH = re.compile(r":(?:\d{1,5}\b|[/~]|[\w.-]{1,100}(?:/|\.git\b))")
# What stands before package@tag.
_INSTALL_COMMAND = re.compile(
    r"""
    (?: \b (?:pip[3x]?|uv|poetry|p?npm|yarn|bun|deno|go|cargo|gem|brew|conda)
        [ ] (?:install|i|add|get) [ ]                      # "npm install "
        (?: (?!(?:and|then|or|to|for|ask|e?mail|--e?mail|--author)[ ])
            [\w@/.:=+-]+ [ ] ){0,8}                        # arguments, unless a sentence goes on
        ["']? [\w@/.:+-]*                                  # "@scope/"
      | \b (?:npx|uvx|bunx|uses:) [ ] (?:-\S+[ ])? [\w@/.-]*  # "npx -y ", "uses: actions/"
      | git\+ \w+ :// \S* /                                # "git+https://host/team/"
    ) \Z
    """,
    re.VERBOSE,
)


def find_emails(text: str) -> Iterator[Span]:
    """Yield the span of each e-mail address."""
    for found in _DOMAIN.finditer(text):
        domain = _without_trailing_word(found["domain"]).lower()
        if not _is_mail_domain(domain):
            continue
        mailbox = _MAILBOX.search(text, max(0, found.start() - _LONGEST_MAILBOX), found.start())
        if not mailbox or _NOT_A_PERSON.fullmatch(mailbox[0]):
            continue
        start = mailbox.start()
        end = found.start("domain") + len(domain)
        may_be_code = _ending_of(domain) not in _CERTAIN_ENDINGS
        if may_be_code and _is_code(text, start, end):
            continue
        if not _is_login(text, start, end):
            yield start, end


def _without_trailing_word(domain: str) -> str:
    """Drop the last part of "acme.com.pem", or of "acme.io.Please" with its missing space."""
    rest, _dot, last = domain.rpartition(".")
    if "." not in rest or _is_mail_domain(domain.lower()):
        return domain
    return rest if last.istitle() or _ending_of(rest) in _CERTAIN_ENDINGS else domain


def _ending_of(domain: str) -> str:
    return domain.rpartition(".")[2].lower()


def _is_mail_domain(domain: str) -> bool:
    if _EXAMPLE_DOMAIN.search(domain) or _BRANCH.fullmatch(domain):
        return False
    ending = _ending_of(domain)
    if len(ending) == 2:
        return not _FILE_ENDINGS.fullmatch(ending)
    return ending in _CERTAIN_ENDINGS or bool(_COMMON_ENDINGS.fullmatch(ending))


def _is_code(text: str, start: int, end: int) -> bool:
    """Return whether this range is a matrix product, such as `x@w.to(gpu)`, or a package's tag."""
    # A bracket before Chinese opens a remark on an address, and is no call.
    is_call_or_name = text.startswith(("(", "_"), end) and text[end + 1 : end + 2].isascii()
    return is_call_or_name or is_preceded_by(_INSTALL_COMMAND, text, start, reach=150)


def _is_login(text: str, start: int, end: int) -> bool:
    """Return whether this range names a user on a server."""
    if _PORT_OR_PATH.match(text, end) or is_preceded_by(_LOGIN_COMMAND, text, start, reach=80):
        return True
    return text.startswith(":", end) and is_preceded_by(_COPY_COMMAND, text, start, reach=150)
