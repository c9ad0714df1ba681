"""Which values in a .env file are secrets.

A value counts for its name, as `API_KEY`'s does, or for its look, as a long random one does. In a URL or a connection
string only the secret part counts. A secret that could also be an ordinary word is masked only beside the text that
surrounds it in the file.
"""

import io
import re
from collections.abc import Iterator
from urllib.parse import unquote

from dotenv.parser import Binding, parse_stream

from handrail.base.text import FoundSecret, secret_lines

_PASSWORD_NAME = re.compile(r"PASSW(OR)?D|PASSPHRASE|PASSCODE|(^|_)(PASS|PWD|PW|PIN)\d*(_|$)|^(DB|PG)PASS$", re.I)
_KEY_NAME = re.compile(
    r"SECRET|CREDENTIAL|(KEY|TOKEN|COOKIE|SALT|PEPPER)S?\d*(_|$)|(^|_)(O?AUTH|AUTHORIZATION|PAT|JWT|CREDS|SIG)(_|$)",
    re.I,
)
_SETTING_NAME = re.compile(
    r"""
      _(ALGORITHM|ALG|AUDIENCE|BACKEND|DAYS|DIR|DOMAIN|EMAIL|ENABLED|ENDPOINT|EXPIRATION|EXPIRES|EXPIRY|FIELD|FILE|HEADER
       |HOST|IN|ISSUER|LENGTH|LIFETIME|LIMIT|METHOD|MINUTES|MODE|NAME|PATH|PORT|PREFIX|PROVIDER|REGION|ROUNDS|SCOPES?
       |SECONDS|SIZE|STRATEGY|TIMEOUT|TTL|TYPE|URI|URL|USER|USERNAME|VERSION|ID|SHA|COMMIT|BUCKET)$
    | (^|_)(SORT|PARTITION|PRIMARY|FOREIGN|CACHE)_KEY$
    """,
    re.I | re.X,
)
_NO_SECRET = re.compile(
    r"""
      true|false|yes|no|on|off|none|null | \$\{[^}]*\} | \$\(.*\) | (?-i:\$[A-Z_]+) | <.*> | x+ | \*+ | \.+
    | \[secret:.*\] | your[-_ ][a-z_ -]* | (change|replace)[-_ ]?(me|this|it) | todo | placeholder
    """,
    re.I | re.X,
)
_PATH = re.compile(r"(\.{1,2}|~)/\S*|/([a-z0-9_.-]+/)+[\w.-]*|/(Users|Volumes)/.*|[\w./-]+\.(json|pem|key|crt|p12)")
_KNOWN_KEY = re.compile(
    r"([spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox.-|hf_|whsec_|AKIA|AIza|eyJ)\S{12,}|-----BEGIN [A-Z ]*PRIVATE KEY"
)
_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_URL = re.compile(r"[\w+.:-]+://")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:(?!\d+/)([^\s/]{1,2000}|\S{1,2000}?)@")
_PARAMETER = re.compile(r"(?:^|[?&;\s])(\w{1,50})=([^&;\s]+)")
_ASSIGNMENT = re.compile(r"\s*(?:export\s+)?([A-Za-z_][\w.-]*)(\s*=\s*)(.*)", re.S)
_COMMENTED = re.compile(r"^[ \t]*#+[ \t]*(?=(?:export )?[A-Za-z_]\w*[ \t]*=)(.*)", re.M)
_WORDS_OR_NUMBER = re.compile(r"[A-Za-z_. -]+|\d+")
_LONGEST_VALUE = 20_000


def secrets_in(text: str) -> list[tuple[str, FoundSecret]]:
    """With their names, which may repeat. An assignment that is commented out counts: it often holds a live key."""
    found: list[tuple[str, FoundSecret]] = []
    for binding in _bindings(text):
        if written := _ASSIGNMENT.match(binding.original.string):
            name, sign, rest = written.groups()
            quote = rest[:1] if rest[:1] in ("'", '"', "`") else ""
            # `cat` prints the spelling in the file, and a program that loads the file prints the value.
            spelt = rest[1 : rest.rindex(quote) or None].strip() if quote else binding.value or ""
            for value in dict.fromkeys((spelt, binding.value or spelt)):
                found += _secrets_of(name, value[:_LONGEST_VALUE], f"{name}{sign}{quote}")
    return found


def _bindings(text: str) -> Iterator[Binding]:
    for source in (text, *_COMMENTED.findall(text)):
        for binding in parse_stream(io.StringIO(source)):
            if not binding.error:
                yield binding
                continue
            # A quote that is not closed swallows the lines after it.
            for line in binding.original.string.splitlines():
                yield from parse_stream(io.StringIO(line))


def _secrets_of(name: str, value: str, before: str) -> Iterator[tuple[str, FoundSecret]]:
    parts = list(_secret_parts(name, value))
    if _is_secret(name, value) and not (parts and _URL.match(value)):
        if "\n" in value:
            yield from ((part, FoundSecret(line)) for part, line in secret_lines({name: value}).items())
        else:
            yield name, _secret(value, before)
    yield from parts


def _secret_parts(name: str, value: str) -> Iterator[tuple[str, FoundSecret]]:
    for password in _URL_PASSWORD.findall(value):
        if not _NO_SECRET.fullmatch(password):
            for spelling in dict.fromkeys((password, unquote(password))):
                yield f"{name}_PASSWORD", _secret(spelling, ":", "@")
    for key, given in _PARAMETER.findall(value):
        if _has_secret_name(key, given):
            yield f"{name}_{key.upper()}", _secret(given, f"{key}=")
    if _URL.match(value):
        # Such as a webhook's last segment, or a token in place of a user's name.
        for part in re.split(r"[/?&=@:#]", value):
            if "." not in part and _looks_random(part):
                yield f"{name}_TOKEN", FoundSecret(part)


def _is_secret(name: str, value: str) -> bool:
    if _URL.match(value):
        return "WEBHOOK" in name.upper() and value.startswith("https://")
    if _has_secret_name(name, value) or _KNOWN_KEY.match(value):
        return True
    return _looks_random(value) and not (_SETTING_NAME.search(name) or _PATH.fullmatch(value) or " " in value)


def _has_secret_name(name: str, value: str) -> bool:
    if not value.strip() or _SETTING_NAME.search(name) or _NO_SECRET.fullmatch(value):
        return False
    if _PASSWORD_NAME.search(name):
        return True
    return bool(_KEY_NAME.search(name)) and not (_PATH.fullmatch(value) or (value.isdigit() and len(value) < 8))


def _looks_random(value: str) -> bool:
    return any(len(re.findall(r"\d+", run)) > 1 for run in _RUN.findall(value))


def _secret(value: str, before: str, after: str = "") -> FoundSecret:
    could_be_text = len(value) < 8 or (len(value) < 12 and _WORDS_OR_NUMBER.fullmatch(value))
    return FoundSecret(value, before, after) if could_be_text else FoundSecret(value)
