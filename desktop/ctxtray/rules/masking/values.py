"""Tells secrets from placeholders, source code and ordinary words, by their characters alone."""

import re

MIN_SECRET_LENGTH = 4

# The pieces of "getOAuth2Token" are get, O, Auth, 2 and Token.
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
# Letters in an order that words hardly have, such as six consonants in a row, "qk" or "vt".
_UNPRONOUNCEABLE = re.compile(
    r"[^aeiouy]{6}|[jq][^aeiouls]|[^aeiouybdnrsz][jqz]|[^aeiouyn]x|[vz][^aeiouyz]"
)
_VOWEL = re.compile("[aeiouy]")
_SEPARATORS = re.compile(r"[^A-Za-z0-9]+")
_SAMPLE_LENGTH = 200  # how many characters of a value are judged
# "Noise" is the characters that are not part of a word. A random value reaches both minimums.
_MIN_NOISE = 6
_MIN_NOISE_SHARE = 0.4
_LONGEST_ABBREVIATION = 6
_SHORTEST_MIXED = 6

_PLACEHOLDER = re.compile(
    r"""
      \$\( | .*\$\{ | \$[A-Za-z_:]+\d?\Z                      # a shell's substitution
    | \{\{ | [#%]?\{[\w.!\[\]]*\} | %\(?\w+[%)] | %[sv]\Z     # a template's field
    | <.*>\Z | \[\w+\]                                        # <password>, [key]
    | [xX*•.…_-]+\Z | .*(?:\.\.\.|…|\*{3})                    # blanked out
    | (?=[A-Z]+(?:_[A-Z]+)+\Z)                                # DB_PASSWORD, but not MY_DOG_REX
      (?:[A-Z]+_)*
      (?:[A-Z]*(?:PASSW|SECRET|TOKEN|CREDENTIAL)
        | (?:PASS|PWD?|(?:API)?KEY|AUTH|HERE|CHANGE|REPLACE|VALUE|ENV|NOT|TODO)(?:_|\Z))
    | (?i:
        (?:\w+[_-])?your (?:[ ._-] | [a-z]*\d{0,3}\Z | \w*(?:key|token|secret|pass))  # your-key
      | (?:example|dummy|fake|mock|test|placeholder|redacted)(?:[ _-][a-z _-]+)?\Z
      | (?:none|null|nil|undefined|true|false|string)\Z
    )
    """,
    re.VERBOSE,
)
_KEY_BITS = "(?:128|192|224|256|384|512|1024|2048|3072|4096)"
# Names of algorithms and encodings, alone or combined, as in "AES-256-GCM" or "salted SHA-1".
_TECHNICAL_TERMS = re.compile(
    rf"""
    (?:[/+_ -]?(?:
        (?:aes|rsa|sha3?|shake|blake2[bs]|[hrep]s|p)[_ -]?{_KEY_BITS}(?:/256)?
      | sha-?[123] | md-?5 | sm[234]
      | aes | rsa | 3?des | rc4 | x?chacha20 | poly1305 | (?:ed|x|curve)25519 | ecdsa | hmac
      | (?:[bs]|yes)?crypt | argon2(?:id|i|d)? | pbkdf2 | scram | ntlm(?:v[12])? | crc-?32
      | gcm | cbc | ecb | ctr | cfb | pkcs\#?\d\d?(?:padding)? | x\.?509 | oauth[ ]?2(?:\.[01])?
      | tls[ v]?1\.[0-3] | base-?(?:32|58|64)(?:url)? | ascii | hex
      | utf-?(?:8|16|32)(?:[lb]e)? | iso-8859-\d\d?
      | \d{{1,4}}(?:[-~]\d{{1,4}}|\+)?-(?:bit|byte|char|character|digit)s?
      | with | salt(?:ed)? | hash(?:ed)? | encoded | encrypted | based | protected
    )){{1,8}}
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CODE = re.compile(
    r"""
      [*&!$(\[{]* [A-Za-z_]+\d{0,2} (?:(?:\??\.|::|->)\w+)* [(\[{]        # a call or an index
    | [*&!$(\[{]* [A-Za-z_]\w* (?:(?:\??\.|::|->)[A-Za-z_]\w*)+ !?\Z      # an attribute
    | [*&!$(\[{]+ [A-Za-z_]*\Z                                            # a name with a sigil
    | --?[a-z]                                                            # the next option
    | \d{1,5}\Z                                                           # a small number
    """,
    re.VERBOSE,
)
# Sixteen or more characters that a key may hold, and that do not form a URL or a file path.
_GENERATED = re.compile(
    r"(?![a-z]+://|[\w./-]*/[\w-]+\.[a-z]{1,4}\Z)[A-Za-z0-9_+/=.~%:|!@#$^&*?-]{16,}"
)


def is_placeholder(value: str) -> bool:
    """Return whether a value is a placeholder, such as `${TOKEN}` or `your-key-here`."""
    return bool(_PLACEHOLDER.match(value))


def is_technical_term(value: str) -> bool:
    """Return whether a value names an algorithm or encoding, such as `AES-256` or `base64`."""
    return bool(_TECHNICAL_TERMS.fullmatch(value))


def is_code(value: str) -> bool:
    """Return whether a value reads as an expression, such as `read(path)` or `self.password`."""
    code = _CODE.match(value)
    if code is None or looks_random(code[0]):
        return False
    return not re.search(r"\)[A-Za-z0-9]", value)  # in code, no letter follows a ")"


def is_generated(value: str) -> bool:
    """Return whether a value is long and random enough to be a key, whatever its label."""
    if not _GENERATED.fullmatch(value) or is_code(value):
        return False
    has_scattered_digits = value.isalnum() and len(re.findall(r"\d+", value)) >= 3
    return has_scattered_digits or looks_random(value)


def is_mixed(value: str) -> bool:
    """Return whether a value contains digits, symbols or random letters, as passwords often do.

    This is true of `hunter2` and `dXNlcjpwYXNz`, but not of the plain word `swordfish` or the
    variable name `new_password2`.
    """
    if " " in value or len(value) < _SHORTEST_MIXED or not value.isascii():
        return False
    if re.fullmatch(r"[a-z]+(?:_[a-z]+)+_?\d?", value):  # a name in snake case
        return False
    if re.search(r"[0-9]|[!@#$%^&*+=].", value):  # a final symbol may be punctuation
        return True
    return value.isalpha() and looks_random(value)


def looks_random(value: str) -> bool:
    """Return whether a value looks machine-generated, because little of it consists of words.

    This is true of `x7Kq92LmPa0Zr4Tb` and of hexadecimal strings, but not of
    `pk_customer_orders_2024_id` or `getOAuth2Token`.
    """
    parts = _SEPARATORS.split(value[:_SAMPLE_LENGTH])
    noise = sum(map(_count_noise, parts))
    return noise >= _MIN_NOISE and noise >= _MIN_NOISE_SHARE * sum(map(len, parts))


def _count_noise(part: str) -> int:
    """Count the characters in an alphanumeric string that are not part of a word."""
    pieces = _PIECE.findall(part)
    if len(pieces) == 1 and len(part) <= _LONGEST_ABBREVIATION:  # or a small number
        return 0
    # Among many pieces of one or two characters, a short word is likely to be there by chance.
    is_fragmented = len(pieces) > 3 and len(part) < 3 * len(pieces)
    shortest_word = 5 if is_fragmented else 3
    return sum(
        len(piece) for piece in pieces if len(piece) < shortest_word or not _is_word(piece.lower())
    )


def _is_word(piece: str) -> bool:
    """Return whether a lower-case string is pronounceable and not hexadecimal."""
    is_hex = not piece.strip("abcdef")
    return not is_hex and bool(_VOWEL.search(piece)) and not _UNPRONOUNCEABLE.search(piece)
