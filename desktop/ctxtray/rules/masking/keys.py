"""Finding secrets that show what they are by their shape, or by their place in a URL or command."""

import base64
import re
import string
from collections.abc import Iterator

from ctxtray.rules.masking.plain import Span, follows
from ctxtray.rules.masking.values import is_placeholder, looks_random

# Keys with an issuer's prefix. Most prefixes are from gitleaks' config/gitleaks.toml.

_PREFIXES = (
    r"[spr]k[-_]|gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt|ft|cbt|ffct|imt|agent|oas|soat)-"
    r"|GR1348941|glsa_|xox[a-z][-.]|xapp-|hf_|api_org_|npm_|pypi-|rubygems_|CLOJARS_|do[opr]_v1_"
    r"|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|sntryu_|pscale_|pplx-|lin_api_|ntn_|pnu_|pul-|rdme_"
    r"|sgp_|shippo_|duffel_|xkeysib-|p8e-|fo1_|fio-u-|ico-|tk-us-|sm_[aps]at_|PMAK-|HRKU-|FLWSECK"
    r"|AGE-SECRET-KEY-|dp\.[a-z]{2,5}\.(?:\w{2,12}\.)?|dt0c01\.|SG\.|hv[sbr]\.|sha256~|AKCp"
    r"|EAA[AMC]|EZ[AT]K|dapi(?=[0-9a-f]{32})|SK(?=[0-9a-f]{32})|whsec_|ATATT3"
    r"|AIza|GOCSPX-|ya29\.(?:[\w-]{1,15}\.)?|1//0"
)
_ID_PREFIXES = r"sha\d+|md5|call|toolu|msg|req|resp|chatcmpl|cmpl|run|file|id|session|user|org|cs"
_KEY = re.compile(
    rf"""
    (?<![A-Za-z0-9])(?<![A-Za-z0-9][_-])
    (?:
        (?:{_PREFIXES})(?P<body>[A-Za-z0-9_-]{{16,}}+(?:\.[A-Za-z0-9_-]{{16,}})*)
      | (?P<cloud_id>(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{{16}}(?![A-Za-z0-9])
                   | (?:LTAI|AKID)[A-Za-z0-9]{{12,}})
      | eyJ[A-Za-z0-9_-]{{8,}}+\.[A-Za-z0-9_-]{{8,}}+\.[A-Za-z0-9_-]{{8,}}  # a JWT
      | (?:glc_|ops_eyJ|fm[12][ar]?_[a-z][A-Z]|sntrys_|ABSK|eyJrIjoi)[A-Za-z0-9+/=_]{{32,}}
      | (?P<encoded_pem>LS0tLS1CRUdJTi[A-Za-z0-9+/]{{42}})[A-Za-z0-9+/]*=*  # -----BEGIN, in base64
      # Any other issuer: a short prefix that is no id's or digest's, and a long body in both cases.
      | (?!(?:{_ID_PREFIXES})[_-])[a-z][a-z0-9]{{1,7}}[_-](?:[a-z]{{2,7}}[_-])?
        (?=[a-z0-9]{{0,28}}[A-Z])(?=[A-Z0-9]{{0,28}}[a-z])
        (?P<unknown>[A-Za-z0-9]{{28,}}+)(?![+/=_-])
    )
    """,
    re.VERBOSE,
)
_LONGER_THAN_A_WORD = 20
# The secret that follows a cloud's key id, in a row of a table or in the arguments of a call.
_SECRET_AFTER_ID = re.compile(r"""[\s,;:|"'`]{1,20}([A-Za-z0-9+/]{30,40})(?![\w+/])""")

# To find where a key may be, each character is reduced to its class: `k` for one of a key's body,
# `.` for another that a key may hold, and a space for the rest.
_CLASS_OF = dict.fromkeys(string.ascii_letters + string.digits + "_-", "k")
_CLASS_OF |= dict.fromkeys(".~+/=", ".")
_CLASSES = "".join(_CLASS_OF.get(chr(code), " ") for code in range(256)).encode()
# Sixteen characters of a body, and the rest of their word.
# They are spelled out, since a literal is searched for far faster than a repeat.
_BODY_AND_REST = re.compile(b"k" * 16 + b"[^ ]*")

# Private keys.

_PEM_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_END = re.compile(r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_REACH = 20_000
_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}")
_BASE64_LINES = re.compile(r"(?:[^A-Za-z]{0,40}?[A-Za-z0-9+/=]{16,}+)+")

# Secrets in a known place. The last group of a pattern that takes part is the secret.

_STRING = r"""(?:'([^'\n]{3,200})'|"([^"\n]{3,200})")"""
# A command's argument, in quotes or bare.
_SHELL_WORD = rf"""(?:{_STRING}(?![\w/.])|["']?([^\s"'`]{{3,200}})(?<!;))"""
# Each pattern opens with a literal, which makes the search for it fast.
_IN_PLACE = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # A password in a URL, as in `https://bob:swordfish@host`. The second form is a password
        # with a slash in it, which must not be a port or a drive that a path follows.
        r"""://(?:
            [^\s/:"'\[]{0,100}+ : ([^\s/"']{1,200}) @(?!sha256:)
          | [^\s/:@"'\[]{0,100}+ : (?!(?:\d{1,5}|\$\w+|<\w+>|%[sd]|(?i:\w*port))[/?#]|(?<=/\w:)/)
            ([^\s/"']{0,100}+ / [^\s@"']{0,100}+ (?:@[^\s/"']{0,100})?)
            (?<!./)@(?!sha256:|v?\d+\.\d+(?:\.\d+)?(?![\d.]))[\w\[]
        )""",
        # A database's URL has no @ in its path, so there even `12/ab` is a password.
        r"""://(?:(?<=sql://)|(?<=postgres://)|(?<=mongodb://)|(?<=redis://)|(?<=amqp://))
            [^\s/:@"']{0,100}+ : (\d{1,5}/[^\s@?;"']{1,100}+)@""",
        r"""hook(?:
            s\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{20,})
          | (?<=/api/webhook)s/\d{10,20}/([A-Za-z0-9_-]{20,})                         # Discord
          | (?:(?<=/bot/v2/hook)|(?<=/bot/hook))/([A-Za-z0-9_-]{16,})                 # Feishu, Lark
          | (?<=/cgi-bin/webhook)/\w+\?(?:[\w=]{1,20}&){0,3}key=([A-Za-z0-9_-]{16,})  # WeCom
        )""",
        r":(?<=\d{6}:)(AA[A-Za-z0-9_-]{30,})",  # a Telegram bot
        # As in `curl -u bob:swordfish`.
        r"""curl\b (?:[^\n]|\\\n){0,300}? [ ](?:-u[ ]?|--user[ =])
            ["']?[^\s:"']{0,100} : ([^\s"']{3,200})""",
        # As in SQL's `IDENTIFIED BY 'swordfish'`.
        rf"IDENTIFIED[ ](?:WITH[ ]\w{{1,40}}[ ])?BY[ ](?:{_STRING}|(\w{{4,40}});)",
        rf"identified[ ](?:with[ ]\w{{1,40}}[ ])?by[ ]{_STRING}",
        # A property in XML, as in `<entry key="password">swordfish</entry>`.
        r'assword">([^\s<]{4,200})</(?:entry|prop|property|param|string|value)>',
    )
]

# A password as the last argument of a call, after the user's name: `auth=("bob", "swordfish")`.
_LAST_ARGUMENT = re.compile(rf",\s{{0,40}}+b?{_STRING},?\s{{0,40}}+\)")
_ARGUMENT = r"""\s*+(?:'[^'\n]*+'|"[^"\n]*+"|[\w.$]++)"""
_LOGIN_CALL = re.compile(
    rf"""(?:(?i:auth|authentication|authenticate)|Credentials?|\.login)["']?(?: ?[=:] ?)?"""
    rf"\({_ARGUMENT}\Z|getConnection\({_ARGUMENT},{_ARGUMENT}\Z"
)

# A database's address with no scheme, such as `root:swordfish@tcp(db)` in Go.
_AT_DATABASE = re.compile(
    r"@(?!sha256:)(?:(?:tcp[46]?|udp|unix)\(|\([\w.:-]+\)/|/\w|[\w.-]+:\d{2,5}\b)"
)
_USER_AND_PASSWORD = re.compile(
    r"""(?<![\w./:@-])(?!mailto:|sips?:)[\w.-]{1,64}+:(?!//)([^\s"'`]{3,200})\Z"""
)
_LONGEST_LOGIN = 120

# Options that take a password, each with the programs for which it does.
_OPTION = re.compile(rf"(?P<option>-(?<= -)(?:[pPaw] ?|-password ))(?!-){_SHELL_WORD}")
_PROGRAMS = {
    "-p": r"(?:mysql|mariadb)(?:-?(?:dump|admin|import|check|show))?|mongosh|7za?",
    "-p ": r"mongo(?:sh|dump|restore|export|import|stat|top|files)?|cqlsh|(?i:psexec)|(?<= )login",
    "--password ": r"mongo\w*|cqlsh|(?<= )login",
    "-P": r"sqlcmd",
    "-P ": r"sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|(?:un)?zip",
    "-a ": r"(?:redis|valkey)-cli",
    "-w ": r"ldap(?:search|add|modify|delete|whoami|passwd)",
}
# A command goes on after a backslash, or on a line that starts with an option.
_NEXT_LINE = r"\\\n|\n(?=[ \t]*(?:--?\w|\Z))"  # decoding JSON takes a line's backslash away
_ARGUMENTS = rf"""(?: (?:"[^"\n]*"|'[^'\n]*'|{_NEXT_LINE}|[^\n|;&])*+)?"""
_COMMAND_BEFORE = {
    # `--name mysql` runs no mysql, and the options after sshpass's first are another program's.
    option: re.compile(rf"(?<![\w-])(?<!name )(?:(?:{programs})(?:\.exe)?{_ARGUMENTS}|sshpass)\Z")
    for option, programs in _PROGRAMS.items()
}
# What Docker's -p takes: a mapping, or a database's own port.
_PORTS = re.compile(
    r"(?:(?:(?:[\d.-]+|\$\w+):){1,2}\d{2,5}(?:-\d+)?|33060?|27017)(?:/(?:tcp|udp))?[,.)]?"
)


def find_keys(text: str) -> Iterator[Span]:
    """Yield each secret that needs no label to be known."""
    yield from _prefixed(text)
    yield from private_keys(text)
    yield from _in_known_places(text)
    yield from _in_options(text)


def private_keys(text: str) -> Iterator[Span]:
    """Yield each private key in PEM form, whole or cut short. A header with no key stays.

    Whatever stands between the key's lines goes with it: quotes, `+`, line numbers.
    """
    for header in _PEM_START.finditer(text):
        body_start = header.end()
        body_end = text.find("-----", body_start, body_start + _PEM_REACH)
        if body_end < 0:
            body_end = len(text)
        footer = _PEM_END.match(text, body_end)
        if footer and any(map(looks_random, _BASE64.findall(text, body_start, body_end))):
            yield header.start(), footer.end()
            continue
        cut_short = _BASE64_LINES.match(text, body_start, body_end)
        if cut_short:
            yield header.start(), cut_short.end()


def _prefixed(text: str) -> Iterator[Span]:
    """Yield each key that starts with an issuer's prefix."""
    classes = text.encode("ascii", "replace").translate(_CLASSES)
    for run in _BODY_AND_REST.finditer(classes):
        start = classes.rfind(b" ", 0, run.start()) + 1
        for found in _KEY.finditer(text, start, run.end()):
            if _is_key(found):
                yield found.span()
            secret = _SECRET_AFTER_ID.match(text, found.end()) if found["cloud_id"] else None
            if secret and looks_random(secret[1]):
                yield secret.span(1)


def _is_key(found: re.Match[str]) -> bool:
    """Tell a key from a name with a key's prefix, such as `pk_customer_orders_2024_id`."""
    if found["encoded_pem"]:
        return b"PRIVATE KEY" in base64.b64decode(found["encoded_pem"])
    if found["unknown"]:
        return looks_random(found["unknown"])
    if found["body"]:
        longest = max(re.split("[_.-]", found["body"]), key=len)
        is_long_run = len(longest) >= _LONGER_THAN_A_WORD and not longest.isalpha()
        return looks_random(found["body"]) or is_long_run
    return True


def _in_known_places(text: str) -> Iterator[Span]:
    """Yield the secrets in addresses, in calls and in SQL."""
    for pattern in _IN_PLACE:
        for found in pattern.finditer(text):
            secret = found.lastindex or 0
            if not is_placeholder(found[secret]):
                yield found.span(secret)
    for found in _LAST_ARGUMENT.finditer(text):
        secret = found.lastindex or 0
        is_login = follows(_LOGIN_CALL, text, found.start(), reach=150)
        if is_login and not is_placeholder(found[secret]):
            yield found.span(secret)
    for host in _AT_DATABASE.finditer(text):
        login = _USER_AND_PASSWORD.search(text, max(0, host.start() - _LONGEST_LOGIN), host.start())
        if login and not is_placeholder(login[1]):
            yield login.span(1)


def _in_options(text: str) -> Iterator[Span]:
    """Yield the passwords that commands are given with an option, as in `mysql -pPW`."""
    for found in _OPTION.finditer(text):
        command = _COMMAND_BEFORE.get(found["option"])
        secret = found.lastindex or 0
        if not command or is_placeholder(found[secret]) or _PORTS.fullmatch(found[secret]):
            continue
        if follows(command, text, found.start() - 1, reach=220):
            yield found.span(secret)
