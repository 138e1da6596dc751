"""Finding secrets that have no label, by their prefix or by what stands around them."""

import base64
import re
import string
from collections.abc import Iterator

from ctxtray.rules.masking.spans import Span, is_preceded_by
from ctxtray.rules.masking.values import is_placeholder, looks_random

# Keys with an issuer's prefix. Most prefixes are from gitleaks' config/gitleaks.toml.

_PREFIXES = (
    r"[spr]k[-_]|gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt|ft|cbt|ffct|imt|agent|oas|soat)-"
    r"|GR1348941|glsa_|xox[a-z][-.]|xapp-|hf_|api_org_|npm_|pypi-|rubygems_|CLOJARS_|do[opr]_v1_"
    r"|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|sntryu_|pscale_|pplx-|lin_api_|ntn_|pnu_|pul-|rdme_"
    r"|sgp_|shippo_|duffel_|xkeysib-|p8e-|fo1_|fio-u-|ico-|tk-us-|sm_[aps]at_|PMAK-|HRKU-|FLWSECK"
    r"|AGE-SECRET-KEY-|dp\.[a-z]{2,5}\.(?:\w{2,12}\.)?|dt0c01\.|SG\.|hv[sbr]\.|sha256~|AKCp"
    r"|EAA[AMC]|EZ[AT]K|dapi(?=[0-9a-f]{32})|SK(?=[0-9a-f]{32})|whsec_|ATATT3"
    r"|AIza|GOCSPX-|ya29\.(?:[\w-]{1,15}\.)?|1//0|nvapi-|dckr_pat_|sbp_"
)
# These begin ids and digests, which look like keys but are not secret.
_ID_PREFIXES = r"sha\d+|md5|call|toolu|msg|req|resp|chatcmpl|cmpl|run|file|id|session|user|org|cs"
# A key's *body* is the random part after its prefix.
_KEY_WITH_PREFIX = rf"(?:{_PREFIXES})(?P<body>[A-Za-z0-9_-]{{16,}}+(?:\.[A-Za-z0-9_-]{{16,}})*)"
# An access key id of AWS, Alibaba Cloud or Tencent Cloud.
_CLOUD_KEY_ID = (
    r"(?P<cloud_id>(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])"
    r"|(?:LTAI|AKID)[A-Za-z0-9]{12,})"
)
_JWT = r"eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}"
# Keys whose body is base64, and so may also hold +, / and =.
_BASE64_KEY = r"(?:glc_|ops_eyJ|fm[12][ar]?_[a-z][A-Z]|sntrys_|ABSK|eyJrIjoi)[A-Za-z0-9+/=_]{32,}"
# A PEM block that was itself encoded in base64. The literal decodes to "-----BEGIN".
_ENCODED_PEM = r"(?P<encoded_pem>LS0tLS1CRUdJTi[A-Za-z0-9+/]{42})[A-Za-z0-9+/]*=*"
_KEY_OF_UNKNOWN_ISSUER = (
    rf"(?!(?:{_ID_PREFIXES})[_-])"
    r"[a-z][a-z0-9]{1,7}[_-](?:[a-z]{2,7}[_-])?"  # a short prefix, such as "abc_live_"
    r"(?=[a-z0-9]{0,28}[A-Z])(?=[A-Z0-9]{0,28}[a-z])"  # the body has both cases
    r"(?P<unknown>[A-Za-z0-9]{28,}+)(?![+/=_-])"
)
_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?<![A-Za-z0-9][_-])"  # not in the middle of a name
    rf"(?:{_KEY_WITH_PREFIX}|{_CLOUD_KEY_ID}|{_JWT}|{_BASE64_KEY}|{_ENCODED_PEM}"
    rf"|{_KEY_OF_UNKNOWN_ISSUER})"
)
_LONGER_THAN_A_WORD = 20
# The secret that follows a cloud's key id, in a row of a table or in the arguments of a call.
_SECRET_AFTER_ID = re.compile(r"""[\s,;:|"'`]{1,20}([A-Za-z0-9+/]{30,40})(?![\w+/])""")

# _KEY is slow, so it is only run on words that are long enough to hold a key. To find them quickly,
# the text is translated to one byte per character: `k` for a character of a key's body, `.` for
# other characters that a key may contain, and a space for the rest.
_CLASS_OF = dict.fromkeys(string.ascii_letters + string.digits + "_-", "k")
_CLASS_OF |= dict.fromkeys(".~+/=", ".")
_CLASSES = "".join(_CLASS_OF.get(chr(code), " ") for code in range(256)).encode()
# Sixteen characters of a body, and the rest of their word.
# They are spelled out, since a literal is searched for far faster than a repeat.
_BODY_AND_REST = re.compile(b"k" * 16 + b"[^ ]*")

# Private keys.

_PEM_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PEM_END = re.compile(r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_LONGEST_PEM_BODY = 20_000
_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}")
# Lines of base64, with anything but letters between them, such as quotes or line numbers.
_BASE64_LINES = re.compile(r"(?:[^A-Za-z]{0,40}?[A-Za-z0-9+/=]{16,}+)+")

# Secrets that are recognised by their context. The last group that matches is the secret.

_STRING = r"""(?:'([^'\n]{3,200})'|"([^"\n]{3,200})")"""
# A command's argument, in quotes or bare.
_SHELL_WORD = rf"""(?:{_STRING}(?![\w/.])|["']?([^\s"'`]{{3,200}})(?<!;))"""
# A call's argument: a string or a name.
_ARGUMENT = r"""\s*+(?:'[^'\n]*+'|"[^"\n]*+"|[\w.$]++)"""
# Each pattern opens with a literal, which makes the search for it fast. What comes before the
# literal is checked by looking behind, as in `hook(?<=/api/webhook)`.
_CONTEXT_PATTERNS = [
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
        # The token in a chat service's webhook URL.
        r"""hook(?:
            s\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{20,})
          | (?<=/api/webhook)s/\d{10,20}/([A-Za-z0-9_-]{20,})                         # Discord
          | (?:(?<=/bot/v2/hook)|(?<=/bot/hook))/([A-Za-z0-9_-]{16,})                 # Feishu, Lark
          | (?<=/cgi-bin/webhook)/\w+\?(?:[\w=]{1,20}&){0,3}key=([A-Za-z0-9_-]{16,})  # WeCom
          | (?<=/IncomingWebhook)/([0-9a-f]{32})                                      # Teams
          | (?<=/hook)s/([a-z0-9]{26})(?![\w-])                                       # Mattermost
        )""",
        r":(?<=\d{6}:)(AA[A-Za-z0-9_-]{30,})",  # a Telegram bot's 123456789:AA…
        # As in `curl -u bob:swordfish`.
        r"""curl\b (?:[^\n]|\\\n){0,300}? [ ](?:-u[ ]?|--user[ =])
            ["']?[^\s:"']{0,100} : ([^\s"']{3,200})""",
        # As in SQL's `IDENTIFIED BY 'swordfish'`.
        rf"IDENTIFIED[ ](?:WITH[ ]\w{{1,40}}[ ])?BY[ ](?:{_STRING}|(\w{{4,40}});)",
        rf"identified[ ](?:with[ ]\w{{1,40}}[ ])?by[ ](?:{_STRING}|([a-z]{{2,20}}\d\w{{0,20}});)",
        rf"PASSWORD[ ]FOR[ ]\S{{1,100}}[ ]?=[ ]?{_STRING}",
        # A call's third argument, after the database and the user's name.
        *(
            rf"{function}\({_ARGUMENT},{_ARGUMENT},\s{{0,40}}+{_STRING}"
            for function in ("getConnection", "mysqli?(?:_connect)?", "new[ ](?:PDO|Sequelize)")
        ),
        # Commands and files that take a password with no option of its own. In order:
        #   sqlplus bob/swordfish            htpasswd -b FILE bob swordfish
        #   echo bob:swordfish | chpasswd    echo swordfish | sudo -S
        #   ConvertTo-SecureString "swordfish" -AsPlainText
        #   openssl -passin pass:swordfish   machine HOST login bob password swordfish
        r"""sqlplus[ ](?:-\w[ ])?\w{1,30}/([^\s@"']{3,200})""",
        rf"htpasswd[ ]-\w{{0,4}}b\w{{0,4}}(?:[ ]\S{{1,100}}){{1,2}}[ ]{_SHELL_WORD}",
        r"""echo[ ]["']?\w{1,32}:([^\s"']{3,200})["']?[ ]?\|[ ]?(?:sudo[ ])?chpasswd""",
        rf"echo[ ]{_SHELL_WORD}[ ]?\|[ ]?sudo[ ]-S",
        rf"-SecureString[ ](?:-String[ ])?{_STRING}[ ]-AsPlainText",
        rf"pass:(?:(?<=-pass[ ]pass:)|(?<=-passin[ ]pass:)|(?<=-passout[ ]pass:)){_SHELL_WORD}",
        rf"machine[ ]\S{{1,100}}\s{{1,9}}login[ ]\S{{1,100}}\s{{1,9}}password[ ]{_SHELL_WORD}",
        # A property in XML, as in `<entry key="password">swordfish</entry>`.
        r'assword">([^\s<]{4,200})</(?:entry|prop|property|param|string|value)>',
        # The same in two elements, as in `<key>Password</key><string>swordfish</string>`.
        r"assword</(?:key|name)>\s{0,40}+<(?:string|value)>([^\s<]{4,200})</",
    )
]

# A password as the last argument of a call, after the user's name: `auth=("bob", "swordfish")`.
_LAST_ARGUMENT = re.compile(rf",\s{{0,40}}+b?{_STRING},?\s{{0,40}}+[)\]]")
_LOGIN_CALL = re.compile(
    rf"""(?:(?i:auth|authentication|authenticate)|Credentials?|\.login)["']?(?: ?[=:] ?)?"""
    rf"\({_ARGUMENT}\Z|_auth ?= ?\[{_ARGUMENT}\Z|Credentials\.basic\({_ARGUMENT}\Z"
)

# A database's address with no scheme, such as `root:swordfish@tcp(db)` in Go.
_AT_DATABASE = re.compile(
    r"@(?!sha256:)(?:(?:tcp[46]?|udp|unix)\(|\([\w.:-]+\)/|/\w|[\w.-]+:\d{2,5}\b)"
)
# The `root:swordfish` that ends at that @.
_USER_AND_PASSWORD = re.compile(
    r"""(?<![\w./:@-])(?!mailto:|sips?:)[\w.-]{1,64}+:(?!//)([^\s"'`]{3,200})\Z"""
)
_LONGEST_LOGIN = 120

# Options that take a password, each with the programs for which it does. The trailing space
# matters: "-p" is for `mysql -pswordfish`, and "-p " for `mongosh -p swordfish`.
_OPTION = re.compile(rf"(?P<option>-(?<= -)(?:[pPaw] ?|-password ))(?!-){_SHELL_WORD}")
_PROGRAMS = {
    "-p": r"(?:mysql|mariadb)(?:-?(?:dump|admin|import|check|show))?|mongosh|7za?",
    "-p ": r"mongo(?:sh|dump|restore|export|import|stat|top|files)?|cqlsh|cypher-shell"
    r"|(?i:psexec)|(?<= )login",
    "--password ": r"mongo\w*|cqlsh|(?<= )login",
    "-P": r"sqlcmd",
    "-P ": r"sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|(?:un)?zip",
    "-a ": r"(?:redis|valkey)-cli",
    "-w ": r"ldap(?:search|add|modify|delete|whoami|passwd)",
}
# A command goes on after a backslash, or on a line that starts with an option.
_NEXT_LINE = r"\\\n|\n(?=[ \t]*(?:--?\w|\Z))"  # decoding JSON takes a line's backslash away
_REST_OF_COMMAND = rf"""(?: (?:"[^"\n]*"|'[^'\n]*'|{_NEXT_LINE}|[^\n|;&])*+)?"""
_COMMAND_BEFORE = {
    # `--name mysql` runs no mysql, and the options after sshpass's first are another program's.
    option: re.compile(
        rf"(?<![\w-])(?<!name )(?:(?:{programs})(?:\.exe)?{_REST_OF_COMMAND}|sshpass)\Z"
    )
    for option, programs in _PROGRAMS.items()
}
# Docker's -p takes ports: a mapping such as 8080:80, or MySQL's or MongoDB's own port.
_PORTS = re.compile(
    r"(?:(?:(?:[\d.-]+|\$\w+):){1,2}\d{2,5}(?:-\d+)?|33060?|27017)(?:/(?:tcp|udp))?[,.)]?"
)


def find_private_keys(text: str) -> Iterator[Span]:
    """Yield the span of each PEM private key, including one that is truncated.

    The span covers everything between the key's lines, such as quotes or line numbers. A BEGIN line
    with no key after it is ignored.
    """
    for header in _PEM_START.finditer(text):
        body_start = header.end()
        body_end = text.find("-----", body_start, body_start + _LONGEST_PEM_BODY)
        if body_end < 0:
            body_end = len(text)
        footer = _PEM_END.match(text, body_end)
        if footer and any(map(looks_random, _BASE64.findall(text, body_start, body_end))):
            yield header.start(), footer.end()
            continue
        cut_short = _BASE64_LINES.match(text, body_start, body_end)
        if cut_short:
            yield header.start(), cut_short.end()


def find_prefixed_keys(text: str) -> Iterator[Span]:
    """Yield the span of each key with an issuer's prefix, and of a secret after a cloud key id."""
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
    """Return whether a match of `_KEY` is a key, and not a name like `pk_customer_orders_id`."""
    if found["encoded_pem"]:
        return b"PRIVATE KEY" in base64.b64decode(found["encoded_pem"])
    if found["unknown"]:
        return looks_random(found["unknown"])
    if found["body"]:
        longest = max(re.split("[_.-]", found["body"]), key=len)
        is_long_run = len(longest) >= _LONGER_THAN_A_WORD and not longest.isalpha()
        return looks_random(found["body"]) or is_long_run
    return True


def find_keys_by_context(text: str) -> Iterator[Span]:
    """Yield the span of each secret in a URL, a database address, a login call or SQL."""
    for pattern in _CONTEXT_PATTERNS:
        for found in pattern.finditer(text):
            yield from _secret_in(found)
    for found in _LAST_ARGUMENT.finditer(text):
        if is_preceded_by(_LOGIN_CALL, text, found.start(), reach=150):
            yield from _secret_in(found)
    for host in _AT_DATABASE.finditer(text):
        login = _USER_AND_PASSWORD.search(text, max(0, host.start() - _LONGEST_LOGIN), host.start())
        if login:
            yield from _secret_in(login)


def find_password_options(text: str) -> Iterator[Span]:
    """Yield the span of each password that is a command-line option, as in `mysql -pSECRET`."""
    for found in _OPTION.finditer(text):
        command = _COMMAND_BEFORE.get(found["option"])
        if not command or _PORTS.fullmatch(found[found.lastindex or 0]):
            continue
        if is_preceded_by(command, text, found.start() - 1, reach=220):
            yield from _secret_in(found)


def _secret_in(found: re.Match[str]) -> Iterator[Span]:
    """Yield the span of the last group that matched, unless it holds a placeholder."""
    group = found.lastindex or 0
    if not is_placeholder(found[group]):
        yield found.span(group)
