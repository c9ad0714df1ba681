"""Finding a workspace's .env files, and keeping up with them, at the cost of a few `stat` calls for each look."""

import asyncio
import os
import re
import stat
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from handrail.base.repository import project_folders
from handrail.base.secret_files import is_env_file
from handrail.base.text import FoundSecret
from handrail.tools.descriptors import children, open_file, status_of
from handrail.tools.env_secrets import SHORTEST_GLOBAL, EnvValues, values_in
from handrail.tools.walk import CACHES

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
_UNREAD = EnvValues([], set())
_Version = tuple[int, int, int] | None
"""What tells that a file has changed. None matches nothing."""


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
        return await asyncio.to_thread(self._secrets, about, near_only)

    def _secrets(self, about: str, near_only: bool) -> Secrets:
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
            folders = [] if is_venv else [it.path for it in found if it.folder and it.name not in CACHES]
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
