"""Changes to what git ignores, such as `.venv` or `.env`. Checkpoints leave that out, so each has a digest instead.

A digest covers names, sizes and times. It includes the time of the last change of status, which no program can set
back. Caches are left out, so importing a package or running the tests changes no digest. Code that was put
in a cache is looked for separately.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from handrail.base.text import counted
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.descriptors import mode_of, open_file
from handrail.workspace.ignoring import CACHES, SOURCE
from handrail.workspace.walking import files_at

MAX_FILES = 300_000
"""In one ignored folder. Of a larger one it is only said that it was not compared."""
_NAMED = 5
_CACHE = re.compile(
    "|".join(map(re.escape, sorted(CACHES)))
    + r"|\.cache|\.coverage(\..+)?|\.nyc_output|\.(es|style)lintcache|\.vite(-temp|st)?|\.turbo|\.parcel-cache"
    r"|\.gradle|.+\.tsbuildinfo|\.git"
)

_BUNDLED = re.compile(r"\.[cm]?js\Z")
"""JavaScript's tools fill their caches with these."""
_UNCHECKED = b"\1\0\0\0"
"""The flags of bytecode that Python loads without looking at its source."""


class Digest(NamedTuple):
    hash: str
    """Empty if the folder has too many files."""
    files: int
    latest_ns: int
    """When the last of its files changed."""


def digests(checkpoints: Checkpoints, ignored: Iterable[str]) -> dict[str, Digest]:
    """`ignored` is `Checkpoint.ignored`. A cache gets no digest, and nor does a folder that holds nothing else."""
    found = {}
    for path in ignored:
        total = count = latest = 0
        for name, it in _files(checkpoints, path):
            line = f"{name}\0{it.st_mode}:{it.st_size}:{it.st_mtime_ns}:{it.st_ctime_ns}"
            total ^= int.from_bytes(hashlib.blake2b(os.fsencode(line), digest_size=12).digest())
            count, latest = count + 1, max(latest, it.st_ctime_ns)
            if count > MAX_FILES:
                break
        if count:
            found[path] = Digest(f"{total:x}" if count <= MAX_FILES else "", count, latest)
    return found


def changes(
    checkpoints: Checkpoints, before: Mapping[str, Digest], after: Mapping[str, Digest]
) -> Iterator[tuple[str, str, list[str]]]:
    """Each path that differs or may differ, how, and a few of the files that were written in it."""
    for path in sorted(before.keys() | after.keys()):
        old, new = before.get(path), after.get(path)
        if new is None:
            yield path, "deleted", []
        elif old is None:
            yield path, f"added, with {counted(new.files, 'file')}" if path.endswith("/") else "added", []
        elif not (old.hash and new.hash):
            yield path, f"not compared, since it has over {MAX_FILES:,} files", []
        elif old.hash != new.hash and not path.endswith("/"):
            yield path, "changed", []
        elif old.hash != new.hash:
            written = sorted(name for name, it in _files(checkpoints, path) if it.st_ctime_ns > old.latest_ns)
            count = f", now {new.files:,} in place of {old.files:,}" * (new.files != old.files)
            yield path, f"changed: {counted(len(written), 'file')} written{count}", written[:_NAMED]


def code_in_caches(checkpoints: Checkpoints, ignored: Iterable[str], since: float) -> list[tuple[str, str]]:
    """The files of code in cache folders that were written after that time, each with what it is."""
    found = []
    for path in ignored:
        for name, it in _files(checkpoints, path, skip=re.compile(r"\.git")):
            folders = name.split("/")[:-1]
            if it.st_ctime < since or not any(map(_CACHE.fullmatch, folders)):
                continue
            if name.endswith(".pyc") and not _has_source(checkpoints, name):
                found.append((name, "bytecode with no matching source"))
            elif SOURCE.search(name) and not (_BUNDLED.search(name) and CACHES.isdisjoint(folders)):
                found.append((name, "code in a cache folder"))
    return sorted(found)


def _has_source(checkpoints: Checkpoints, bytecode: str) -> bool:
    """Whether it is the cache of a file that exists, and Python would compare it with that file before loading it."""
    place = checkpoints.locate(bytecode)
    # As in `a.b.cpython-312.opt-1.pyc`, or `test_a.cpython-312-pytest-8.3.4.pyc`.
    stem = re.sub(r"\.[a-z]+-?\d+[^.]*(\.(\d\w*|dev\d+|opt-\d))*\.pyc\Z", "", place.name)
    if place.parent.name == "__pycache__" and mode_of(place.parent.parent / f"{stem}.py", exact=True):
        with suppress(OSError), open_file(place, exact=True) as file:
            return file.read(8)[4:] != _UNCHECKED
    return False


def _files(checkpoints: Checkpoints, path: str, skip: re.Pattern[str] = _CACHE) -> Iterator[tuple[str, os.stat_result]]:
    """The file at `path`, or those in that folder, without the names to `skip`. No link is followed."""
    if any(map(skip.fullmatch, path.split("/"))) or (place := checkpoints.locate(path)) == checkpoints.home:
        return iter(())
    home = checkpoints.name(str(checkpoints.home))
    found = files_at(place, path.rstrip("/"), lambda folder, name: skip.fullmatch(name) or folder + name == home)
    return ((name, it) for name, it in found if it and not name.endswith("/"))
