"""The secrets in a workspace's .env files. Keeping up with them costs a few `stat` calls for each look.

A value counts for its name, as `API_KEY`'s does, or for its look, as a long random one does. In a URL or a connection
string only the secret part counts. A secret that could also be an ordinary word or name is masked only beside the text
that surrounds it in the file.
"""

import asyncio
import io
import os
import re
import stat
import threading
import time
from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from dotenv.parser import Binding, parse_stream

from handrail.base.repository import project_folders
from handrail.base.secret_files import is_env_file
from handrail.base.text import FoundSecret, secret_lines
from handrail.tools.walk import SKIPPED
from handrail.workspace.descriptors import children, open_file, status_of

_PASSWORD_NAME = re.compile(r"PASSW(OR)?D|PASSPHRASE|PASSCODE|(^|_)(PASS|PWD|PW|PIN)\d*(_|$)|^(DB|PG)PASS$", re.I)
_KEY_NAME = re.compile(
    r"SECRET|CREDENTIAL|(KEY|TOKEN|COOKIE|SALT|PEPPER)S?\d*(_|$)|(^|_)(AUTHORIZATION|PAT|JWT|CREDS|SIG)(_|$)", re.I
)
_AUTH_NAME = re.compile(r"(^|_)O?AUTH(_|$)", re.I)
"""A name with AUTH in it, which is a setting's as often as a secret's."""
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
_URL_NAMES = re.compile(r"[\w+.:-]+://([^\s:/@]*):[^\s@]+@([\w.-]*)[:\d]*/?([\w.-]*)")
"""The user, the host and the database in a URL that has a password."""
_PARAMETER = re.compile(r"(?:^|[?&;\s])(\w{1,50})=([^&;\s]+)")
_ASSIGNMENT = re.compile(r"\s*(?:export\s+)?([A-Za-z_][\w.-]*)(\s*=\s*)(.*)", re.S)
_COMMENTED = re.compile(r"^[ \t]*#+[ \t]*(?=(?:export )?[A-Za-z_]\w*[ \t]*=)(.*)", re.M)
_WORDS_OR_NUMBER = re.compile(r"[A-Za-z_. -]+|\d+")
_WORD_LIKE = re.compile(r"(?>(?:[A-Z]{0,5}[a-z]{2,20}+|[A-Z]{2,20}+|v?\d{1,4}+(?![a-z\d])|[_./\\, -])+)")
"""A value made of words, such as `app.middleware.auth`, `OAuth2Backend` or `acme-production-2`."""
_LONGEST_VALUE = 20_000
SHORTEST_GLOBAL = 8
"""A shorter secret is never masked outside its assignment or URL."""

NEAR_FOLDERS = 50
MAX_FOLDERS = 5000
MAX_ENV_BYTES = 200_000
MAX_SECRETS = 1000
_MAX_CHILDREN = 20_000
_MAX_MENTIONS = 50
_REST_FACTOR = 50
"""After a look at all folders, the next is not due until this many times its duration have passed."""
_SETTLED_SECONDS = 2.0
"""File systems round times, so a second change this soon after the first may leave the same timestamp."""

_MENTION = re.compile(r"\.env(?<!process\.env)(?<!meta\.env)(?:rc)?\b[\w.-]*")
_PATH_START = re.compile(r"[\w./@+-]*")

Secrets = list[tuple[str, FoundSecret]]
_Version = tuple[int, int, int] | None
"""What tells that a file has changed. None matches nothing."""


class Secret(NamedTuple):
    name: str
    """The name for its placeholder, which need not be unique."""
    in_place: FoundSecret
    """The secret with the text that surrounds it in the file."""
    anywhere: FoundSecret | None
    """The secret by itself. None if it could be ordinary text."""

    def to_mask(self, *ordinary: Container[str]) -> FoundSecret:
        """`ordinary` are the names that the project uses openly. A provider's key is a secret even among those."""
        value = self.anywhere
        if value is None:
            return self.in_place
        is_ordinary = any(value in names for names in ordinary)
        return self.in_place if is_ordinary and not (_KNOWN_KEY.match(value) and _looks_random(value)) else value


class EnvValues(NamedTuple):
    secrets: list[Secret]
    settings: set[str]
    """The values that are no secret where they stand."""


_UNREAD = EnvValues([], set())


def values_in(text: str) -> EnvValues:
    """The values in a .env file. An assignment that is commented out counts: it often holds a live key."""
    found = EnvValues([], set())
    for binding in _bindings(text):
        if written := _ASSIGNMENT.match(binding.original.string):
            name, sign, rest = written.groups()
            quote = rest[:1] if rest[:1] in ("'", '"', "`") else ""
            # `cat` prints the spelling in the file, and a program that loads the file prints the value.
            spelt = rest[1 : rest.rindex(quote) or None].strip() if quote else binding.value or ""
            for value in dict.fromkeys((spelt, binding.value or spelt)):
                secrets = list(_secrets_of(name, value[:_LONGEST_VALUE], f"{name}{sign}{quote}"))
                found.secrets.extend(secrets)
                if url := _URL_NAMES.match(value):
                    found.settings.update(part for part in url.groups() if not _looks_random(part))
                elif not secrets:
                    found.settings.add(value)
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


def _secrets_of(name: str, value: str, before: str) -> Iterator[Secret]:
    parts = list(_secret_parts(name, value))
    if _is_secret(name, value) and not (parts and _URL.match(value)):
        if "\n" in value:
            yield from (_bare(part, line) for part, line in secret_lines({name: value}).items())
        else:
            secret = _secret(name, value, before)
            yield secret._replace(anywhere=None) if _is_auth_setting(name, value) else secret
    yield from parts


def _secret_parts(name: str, value: str) -> Iterator[Secret]:
    for password in _URL_PASSWORD.findall(value):
        if not _NO_SECRET.fullmatch(password):
            for spelling in dict.fromkeys((password, unquote(password))):
                yield _secret(f"{name}_PASSWORD", spelling, ":", "@")
    for key, given in _PARAMETER.findall(value):
        if _has_secret_name(key, given):
            yield _secret(f"{name}_{key.upper()}", given, f"{key}=")
    if _URL.match(value):
        # Such as a webhook's last segment, or a token in place of a user's name.
        for part in re.split(r"[/?&=@:#]", value):
            if "." not in part and _looks_random(part):
                yield _bare(f"{name}_TOKEN", part)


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
    is_key_name = bool(_KEY_NAME.search(name) or _AUTH_NAME.search(name))
    return is_key_name and not (_PATH.fullmatch(value) or (value.isdigit() and len(value) < 8))


def _is_auth_setting(name: str, value: str) -> bool:
    """Whether it is a setting such as AUTH_MIDDLEWARE or AUTH_REALM. An AUTH_SECRET is always a secret."""
    if _KEY_NAME.search(name) or _PASSWORD_NAME.search(name) or _KNOWN_KEY.match(value) or _looks_random(value):
        return False
    return bool(_AUTH_NAME.search(name) and _WORD_LIKE.fullmatch(value))


def _looks_random(value: str) -> bool:
    return any(len(re.findall(r"\d+", run)) > 1 for run in _RUN.findall(value))


def _secret(name: str, value: str, before: str, after: str = "") -> Secret:
    could_be_text = len(value) < SHORTEST_GLOBAL or (len(value) < 12 and _WORDS_OR_NUMBER.fullmatch(value))
    return Secret(name, FoundSecret(value, before, after), None if could_be_text else FoundSecret(value))


def _bare(name: str, value: str) -> Secret:
    """A secret with no fixed text around it, which can only be masked everywhere."""
    return Secret(name, FoundSecret(value), FoundSecret(value))


class _Folder(NamedTuple):
    version: _Version
    folders: list[str]
    env_files: list[str]
    names: set[str]
    """The names of its files and folders, with and without their extensions."""


class EnvFiles:
    """A workspace's .env files. Each look covers the nearest folders and the known files, and at times all folders."""

    def __init__(self, workspace: Path, confined: bool, opened: Sequence[Path] = ()) -> None:
        """`opened` are the folders outside the workspace that the settings let commands read."""
        self._root = os.path.realpath(workspace)
        self._above = [] if confined else [str(folder) for folder in project_folders(workspace)[:-1]]
        """The folders from the repository's root down to the workspace. Commands can read their files too."""
        self._others = [] if confined else [*self._above[:1], *map(os.path.realpath, opened)]
        """The other trees that commands can read. They are looked at after the workspace."""
        self._exact = confined
        self._lock = threading.Lock()
        self._folders: dict[str, _Folder] = {}
        self._files: dict[str, tuple[_Version, EnvValues]] = {}
        self._names = Counter(Path(self._root).parts)
        """How many folders have each name in their `names`. The parts of the workspace's own path count too."""
        self._rest_until = 0.0

    async def secrets(self, about: str = "", *, near_only: bool = False) -> Secrets:
        """`about` is a call's arguments or its output. If it speaks of a .env file, all folders are looked at now."""
        return await asyncio.to_thread(self.secrets_now, about, near_only)

    def secrets_now(self, about: str = "", near_only: bool = False) -> Secrets:
        with self._lock:
            mentioned, began = list(self._mentioned(about)), time.monotonic()
            is_due = bool(mentioned) or (began >= self._rest_until and not near_only)
            for path in (*self._scan(MAX_FOLDERS if is_due else NEAR_FOLDERS), *filter(is_env_file, mentioned)):
                self._files.setdefault(path, (None, _UNREAD))
            if is_due:
                self._rest_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
            for path in list(self._files):
                self._read(path)
            nearest_first = sorted(
                self._files, key=lambda path: (not path.startswith(self._root), path.count("/"), path)
            )
            files = [self._files[path][1] for path in nearest_first]
            secrets = [secret for file in files for secret in file.secrets][:MAX_SECRETS]
            values = {secret.in_place.value for secret in secrets}
            settings = {value for file in files for value in values & file.settings}
            return [(secret.name, secret.to_mask(settings, self._names)) for secret in secrets]

    def _mentioned(self, text: str) -> Iterator[str]:
        for _, found in zip(range(_MAX_MENTIONS), _MENTION.finditer(text), strict=False):
            backwards = _PATH_START.match(text[max(found.start() - 1000, 0) : found.start()][::-1])
            path = os.path.normpath(os.path.join(self._root, (backwards[0][::-1] if backwards else "") + found[0]))
            if any(map(Path(path).is_relative_to, (self._root, *self._others))):
                yield path

    def _scan(self, limit: int) -> Iterator[str]:
        for path in self._above:
            with suppress(OSError):
                yield from self._listed(path).env_files
        for top in (self._root, *self._others):
            queue = deque([top])
            while queue and limit:
                limit -= 1
                with suppress(OSError):
                    folder = self._listed(queue.popleft())
                    queue += (path for path in folder.folders if path != self._root)
                    yield from folder.env_files

    def _listed(self, path: str) -> _Folder:
        version, known = _version(status_of(path, exact=self._exact)), self._folders.get(path)
        if not (known and version and known.version == version):
            found = children(path, exact=self._exact, limit=_MAX_CHILDREN)
            is_venv = path != self._root and any(child.name == "pyvenv.cfg" for child in found)
            folders = [] if is_venv else [it.path for it in found if it.folder and it.name not in SKIPPED]
            files = [it.path for it in found if not it.folder and is_env_file(it.name)]
            names = {name for it in found for name in (it.name, it.name.partition(".")[0])}
            names = {name for name in names if len(name) >= SHORTEST_GLOBAL}
            self._count(names, known.names if known else set())
            known = self._folders[path] = _Folder(version, folders, files, names)
        return known

    def _count(self, names: set[str], before: set[str]) -> None:
        self._names.update(names - before)
        for name in before - names:
            self._names[name] -= 1
            if not self._names[name]:
                del self._names[name]

    def _read(self, path: str) -> None:
        """A .env file is often a link. A confined user's is followed only within the workspace."""
        with suppress(OSError):
            target = os.path.realpath(path) if self._exact else path
            if not self._exact or Path(target).is_relative_to(self._root):
                status = status_of(target, exact=self._exact)
                version = _version(status)
                if version and version == self._files[path][0]:
                    return
                if stat.S_ISREG(status.st_mode):
                    with open_file(target, exact=self._exact) as file:
                        text = file.read(MAX_ENV_BYTES).decode("utf-8-sig", "surrogateescape")
                    self._files[path] = version, values_in(text)
                    return
        del self._files[path]


@lru_cache(maxsize=64)
def env_files(workspace: Path, confined: bool, opened: tuple[Path, ...]) -> EnvFiles:
    """The workspace's one `EnvFiles`, shared because a server takes a conversation up anew for every message."""
    return EnvFiles(workspace, confined, opened)


def _version(status: os.stat_result) -> _Version:
    is_settled = abs(time.time() - status.st_ctime) > _SETTLED_SECONDS
    return (status.st_ino, status.st_size, status.st_ctime_ns) if is_settled else None
