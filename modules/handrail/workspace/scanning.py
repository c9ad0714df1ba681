"""Reading a folder into a checkpoint, at about the cost of one `lstat` for each file.

The first pass finds what has changed since the last scan, and gives up early on a workspace that is too large. The
second stores it. Commands may be changing the files meanwhile, so each name is opened from its folder's descriptor, and
no link is followed.
"""

import errno
import marshal
import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, cast

from handrail.base.repository import is_checkout
from handrail.workspace.descriptors import reach
from handrail.workspace.entries import MAX_FILE_BYTES, UNSTORED, Entry, read_listing, unstored_id, write_listing
from handrail.workspace.ignoring import Rules, repository_rules
from handrail.workspace.objects import Objects, id_of

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
_MAX_DEPTH = 200
_MAX_PATH_BYTES = 3800
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL, errno.ENXIO, errno.ESTALE)
"""What a call fails with if a path was removed, or replaced by another kind of thing, after it was listed."""

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_stamp = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")

Stamp = tuple[int, int, int, int]
Progress = Callable[[int, int], None]
"""Told how many files have been stored, and how many are to be. It may raise to end the scan."""


class TooLarge(Exception):
    pass


class Scan(NamedTuple):
    """What is remembered of one folder. A stamp is None if a second change in the same tick could leave it as it is."""

    stamp: Stamp | None = None
    rules: tuple[object, ...] = ()
    """What the sorting of its names into the next three fields depended on."""
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()
    """The files and folders that are in only because they are tracked."""
    has_rules: bool = False
    """It has a .gitignore or a .git."""
    stamps: list[Stamp | None] | None = None
    inner: tuple[tuple[int, str], ...] = ()
    """The mode and the id of each folder in it."""
    size: int = 0
    id: str = ""


def read_scan(data: bytes | None) -> Scan:
    return Scan(*marshal.loads(data)) if data else Scan()


@dataclass
class _Stale:
    """A folder whose listing has to be written anew."""

    path: str
    mode: int
    scan: Scan
    known: dict[str, Entry] = field(default_factory=dict)
    """The files that have not changed."""
    inner: dict[str, "Entry | _Stale"] = field(default_factory=dict)


class Scanner:
    def __init__(
        self,
        objects: Objects,
        *,
        confined: bool,
        skipped: str = "",
        only: Collection[str] | None = None,
        progress: Progress = lambda *_: None,
    ) -> None:
        """`skipped` is the data folder. `only` narrows the scan to those paths, and then nothing is remembered."""
        self.ignored: list[str] = []
        self._objects = objects
        self._confined = confined
        self._skipped = f"{skipped}/"
        self._progress = progress
        self._wanted = None if only is None else _by_folder(only)
        self._began = time.time_ns()
        self._files = self._bytes = self._stored = self._to_store = 0

    def scan(self, root: Path, rules: Rules | None) -> Entry | None:
        """With no rules nothing is ignored. None if there is no such folder. Raises `TooLarge`."""
        self._files = self._bytes = 0
        try:
            with self._opened(f"{root}/") as folder:
                found = self._visit(folder, f"{root}/", rules, 0)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return self._store(found)

    def _visit(self, folder: int, path: str, rules: Rules | None, depth: int) -> Entry | _Stale:
        status = os.stat(".", dir_fd=folder)  # Unlike `fstat`, this fails if the folder's files can't be reached.
        last = read_scan(self._objects.last_scan(path) if self._wanted is None else None)
        is_same = last.stamp == _stamp(status)
        if rules and (last.has_rules or not is_same):
            rules = self._rules_in(folder, path, rules, depth)
        if is_same and rules and last.rules != _depends_on(rules, last) and _still_sorted(last, path, rules):
            last = last._replace(rules=_depends_on(rules, last))
            self._remember(path, last)
        scan = last
        if not is_same or last.rules != _depends_on(rules, last):
            scan = self._list(folder, path, rules)._replace(stamp=self._settled(_stamp(status)))
        self.ignored += [path + name for name in scan.ignored]
        stamps = _stamps(folder, scan.files)
        is_same = scan is last and stamps == last.stamps
        size = last.size if is_same else sum(it[2] for it in stamps if it and it[2] <= MAX_FILE_BYTES)
        self._count(len(stamps), size)
        inner = {}
        for name in scan.folders:
            below = f"{path}{name}/"
            held = rules.for_tracked_only(below) if rules and name in scan.forced else rules
            if found := self._enter(folder, name, below, held, depth + 1):
                inner[name] = found
        if is_same and last.inner == tuple(it[:2] if isinstance(it, Entry) else None for it in inner.values()):
            return Entry(status.st_mode, last.id)
        then = read_listing(self._objects.get(last.id)) if last.id else {}
        kept = set(zip(last.files, last.stamps or (), strict=True)) & set(zip(scan.files, stamps, strict=True))
        known = {name: then[name] for name, stamp in kept if stamp and name in then}
        self._to_store += len(stamps) - len(known)
        scan = scan._replace(stamps=list(map(self._settled, stamps)), size=size)
        return _Stale(path, status.st_mode, scan, known, inner)

    def _enter(self, outer: int, name: str, path: str, rules: Rules | None, depth: int) -> Entry | _Stale | None:
        if depth > _MAX_DEPTH or len(os.fsencode(path)) > _MAX_PATH_BYTES:
            return Entry(stat.S_IFDIR, UNSTORED)
        ignored = len(self.ignored)
        try:
            folder = os.open(name, _OPEN_FOLDER, dir_fd=outer)
            try:
                found = self._visit(folder, path, rules, depth)
            finally:
                os.close(folder)
        except PermissionError:
            return Entry(stat.S_IFDIR, UNSTORED)
        except OSError as error:
            if error.errno not in _GONE:
                raise
            return None
        if len(self.ignored) > ignored and _is_empty(found) and f"{path}.gitignore" in self.ignored[ignored:]:
            self.ignored[ignored:] = [path]  # It ignores itself, as a virtual environment does.
            return None
        # The sandbox puts an empty one there while a command runs.
        return None if name == ".handrail" and _is_empty(found) else found

    def _rules_in(self, folder: int, path: str, rules: Rules, depth: int) -> Rules:
        if depth and not self._confined and _has(folder, ".git") and is_checkout(Path(path)):
            rules = repository_rules(Path(path))
        return rules.inside(path, exact=True) if _has(folder, ".gitignore") else rules

    def _list(self, folder: int, path: str, rules: Rules | None) -> Scan:
        files, folders, ignored, forced = (list[str]() for _ in range(4))
        has_rules = False
        for name, is_folder in sorted(self._names(folder, path)):
            has_rules |= name in (".git", ".gitignore")
            whole = f"{path}{name}{'/' * is_folder}"
            if name == ".git" or whole == self._skipped:
                continue
            if rules and rules.match(whole):
                if not rules.tracks(whole):
                    ignored.append(whole.removeprefix(path))
                    continue
                forced.append(name)
            (folders if is_folder else files).append(name)
        scan = Scan(None, (), tuple(files), tuple(folders), tuple(ignored), tuple(forced), has_rules)
        return scan._replace(rules=_depends_on(rules, scan))

    def _names(self, folder: int, path: str) -> Iterator[tuple[str, bool]]:
        """Each with whether it is a folder. Pipes, sockets and devices are no files."""
        if self._wanted is None:
            with os.scandir(folder) as entries:
                for count, it in enumerate(entries):
                    if count > MAX_FILES:
                        self._count(count, 0)
                    if (is_folder := it.is_dir(follow_symlinks=False)) or it.is_symlink() or it.is_file():
                        yield it.name, is_folder
            return
        for name in self._wanted.get(path, ()):
            with suppress(OSError):
                yield name, stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)

    def _count(self, files: int, size: int) -> None:
        self._files += files
        self._bytes += size
        if self._files > MAX_FILES:
            raise TooLarge(f"it has more than {MAX_FILES:,} files that git would not ignore")
        if self._bytes > MAX_BYTES:
            raise TooLarge(f"it has more than {MAX_BYTES / 1e9:g} GB in files that git would not ignore")
        self._progress(self._stored, self._to_store)

    def _settled(self, stamp: Stamp | None) -> Stamp | None:
        tick = 30_000_000 if stamp and stamp[0] % 1_000_000_000 else 2_000_000_000
        return stamp if stamp and stamp[0] < self._began - tick else None

    def _store(self, found: Entry | _Stale) -> Entry:
        if isinstance(found, Entry):
            return found
        inner, entries = {name: self._store(it) for name, it in found.inner.items()}, found.known
        stamps = dict(zip(found.scan.files, found.scan.stamps or (), strict=True))
        if unread := [name for name in found.scan.files if name not in entries]:
            with _unless_gone(), self._opened(found.path) as folder:
                for name in unread:
                    if read := self._read(folder, name):
                        entries[name] = read[0]
                        # What was read in its place must not be remembered as the file that was looked at.
                        stamps[name] = read[1] if read[1] == stamps[name] else None
                    self._stored += 1
                    self._progress(self._stored, self._to_store)
        name = self._objects.put(write_listing(entries | inner))
        if self._wanted is None:
            scan = found.scan._replace(stamps=[*stamps.values()], inner=tuple(it[:2] for it in inner.values()), id=name)
            if len(entries) < len(scan.files):
                scan = scan._replace(stamp=None)
            self._remember(found.path, scan)
        return Entry(found.mode, name)

    def _remember(self, path: str, scan: Scan) -> None:
        self._objects.remember_scan(path, marshal.dumps(cast(Any, scan[:]), 4))

    def _read(self, folder: int, name: str) -> tuple[Entry, Stamp] | None:
        """None if it has gone, or has become something else since it was listed."""
        with _unless_gone():
            status, data = os.lstat(name, dir_fd=folder), None
            if stat.S_ISLNK(status.st_mode):
                target = os.fsencode(os.readlink(name, dir_fd=folder))
                return Entry(stat.S_IFLNK | 0o777, self._objects.put(target), len(target)), _stamp(status)
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                with suppress(PermissionError):
                    status, data = _content(folder, name)
            if data is not None:
                return Entry(status.st_mode, self._objects.put(data), len(data)), _stamp(status)
            if stat.S_ISREG(status.st_mode):
                return Entry(status.st_mode, unstored_id(status), status.st_size), _stamp(status)
        return None

    @contextmanager
    def _opened(self, path: str) -> Iterator[int]:
        with reach(path, exact=True) as (outer, name):
            folder = os.open(name, _OPEN_FOLDER, dir_fd=outer)
        try:
            yield folder
        finally:
            os.close(folder)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _GONE:
            raise


def _content(folder: int, name: str) -> tuple[os.stat_result, bytes | None]:
    """There is none if the file has grown too large, or is no longer an ordinary one."""
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        status, data = os.fstat(descriptor), b""
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            return status, None
        while len(data) < status.st_size and (more := os.read(descriptor, status.st_size - len(data))):
            data += more
        return status, data
    finally:
        os.close(descriptor)


def _depends_on(rules: Rules | None, scan: Scan) -> tuple[object, ...]:
    return (rules.key, rules.index_stamp if scan.ignored or scan.forced else ()) if rules else ()


def _still_sorted(scan: Scan, path: str, rules: Rules) -> bool:
    """Whether git's index is all that has changed, and in no way that matters to this folder."""
    forced = (path + name + "/" * (name in scan.folders) for name in scan.forced)
    ignored = (path + name for name in scan.ignored)
    return scan.rules[:1] == (rules.key,) and all(map(rules.tracks, forced)) and not any(map(rules.tracks, ignored))


def _stamps(folder: int, names: tuple[str, ...]) -> list[Stamp | None]:
    look = partial(os.lstat, dir_fd=folder)
    with suppress(OSError):
        return list(map(_stamp, map(look, names)))
    return [_stamp(status) if (status := _status(folder, name)) else None for name in names]


def _status(folder: int, name: str) -> os.stat_result | None:
    with suppress(OSError):
        return os.lstat(name, dir_fd=folder)
    return None


def _has(folder: int, name: str) -> bool:
    return _status(folder, name) is not None


def _is_empty(found: Entry | _Stale) -> bool:
    return found.id == id_of(b"") if isinstance(found, Entry) else not (found.scan.files or found.inner)


def _by_folder(paths: Collection[str]) -> dict[str, set[str]]:
    wanted: dict[str, set[str]] = {}
    for path in paths:
        while path:
            path, _, name = path.rpartition("/")
            wanted.setdefault(f"{path}/", set()).add(name)
    return wanted
